"""`trader bridge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trader.cli import common
from trader.errors import InputError

if TYPE_CHECKING:
    from trader.config import Config

app = typer.Typer()
REAL, SIMULATED = "The real terminal", "A simulated terminal"


@app.command(rich_help_panel="Terminal", epilog="Example: trader bridge --simulate EURUSD_H1.csv --bar-seconds 5")
@common.reads_bars
def bridge(
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the bridge as one file, for a Windows Python.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Else that of the config's terminal.url.")] = None,
    state_dir: Annotated[Path, typer.Option(help="For the record of orders.")] = Path("bridge-state"),
    token_file: Annotated[Path | None, typer.Option(help="Else the token that the daemon would use.")] = None,
    allow_real_account: Annotated[bool, typer.Option("--allow-real-account", help="Pass orders to one.")] = False,
    call_seconds: Annotated[float, typer.Option(min=0.1, help="A call that takes longer has hung.")] = 15.0,
    start_seconds: Annotated[float, typer.Option(min=0.1, help="The same, for attaching to the terminal.")] = 90.0,
    config_path: common.ConfigOption = None,
    terminal: Annotated[str | None, typer.Option(help="The path of terminal64.exe.", rich_help_panel=REAL)] = None,
    portable: Annotated[bool, typer.Option("--portable", help="Its portable mode.", rich_help_panel=REAL)] = False,
    login: Annotated[int | None, typer.Option(help="Log in, and trade no other account.", rich_help_panel=REAL)] = None,
    server: Annotated[str | None, typer.Option(help="The trade server of --login.", rich_help_panel=REAL)] = None,
    password_file: Annotated[Path | None, typer.Option(help="Else the saved password.", rich_help_panel=REAL)] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--simulate", metavar="FILE", help="Play these bars; once a symbol.", rich_help_panel=SIMULATED),
    ] = None,
    bar_seconds: Annotated[
        float, typer.Option(min=0, help="Time for each bar; 0 stops the clock.", rich_help_panel=SIMULATED)
    ] = 5.0,
    symbol: common.SymbolOption = None,
    start: common.FromOption = None,
    *,
    data: common.Reading,
) -> None:
    """Serve a MetaTrader 5 terminal, or a simulated one, to the daemon."""
    from urllib.parse import urlsplit

    from trader.bridge.credentials import PASSWORD, read_secret, read_token
    from trader.bridge.main import serve
    from trader.bridge.wire import DEFAULT_PORT, BridgeError
    from trader.bridge.worker import WorkerOptions

    if write:
        _write(write)
        return
    config = common.load_config(config_path, data=data)
    port = (urlsplit(config.terminal.url).port or DEFAULT_PORT) if port is None else port
    token_file, package = token_file or config.terminal.token_file, WorkerOptions.package
    try:
        token_file = _rehearsal_token(token_file, state_dir) if files else token_file
        token, password = read_token(token_file, "--token-file"), read_secret(PASSWORD, password_file)
        if files:
            from trader.broker.terminal.process import RECORD_FOLDER

            terminal = _simulate(config, files, symbol, common.parse_time(start), bar_seconds, state_dir)
            package, state_dir = "trader.broker.terminal.package", state_dir / RECORD_FOLDER
            _show_rehearsal_config(f"http://{host}:{port}", token_file)
        options = WorkerOptions(
            package, terminal, portable, login, server, password, allow_real_account, call_seconds, start_seconds
        )
        serve(host, port, state_dir, token, options)
    except BridgeError as error:
        raise InputError(str(error)) from error


def _write(path: Path) -> None:
    from trader.bridge.single_file import single_file
    from trader.files import write_atomically

    write_atomically(path, single_file())
    typer.echo(f"Wrote {path}. Run it beside the terminal, on a Windows Python 3.9 to 3.12:")
    typer.echo(f"  python -m pip install MetaTrader5 numpy==1.26.4 waitress\n  python {path.name} --token-file FILE")


def _rehearsal_token(token_file: Path | None, state_dir: Path) -> Path | None:
    """A rehearsal makes its own token, if it is given none."""
    import secrets

    from trader.bridge.credentials import TOKEN, read_secret

    if token_file or read_secret(TOKEN, None):
        return token_file
    path = state_dir / TOKEN
    if not path.exists():
        state_dir.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(24))
    return path


def _simulate(
    config: Config, files: list[Path], symbol: str | None, start_time: int | None, bar_seconds: float, state_dir: Path
) -> str:
    """Start the simulated terminal, and return its address."""
    from trader.broker.terminal.process import launch
    from trader.broker.terminal.setup import Setup
    from trader.market.bar_file import symbol_from_name

    named = {symbol or symbol_from_name(file) or "": file.resolve() for file in files}
    if "" in named or len(named) < len(files):
        raise InputError("Each file must hold a symbol of its own. Name it as in EURUSD_H1.csv, or give --symbol.")
    sections = {"account": config.account, "costs": config.costs, "data": config.data, "zone": config.terminal.zone}
    return launch(Setup(files=named, start_time=start_time, bar_seconds=bar_seconds, **sections), state_dir)


def _show_rehearsal_config(url: str, token_file: Path | None) -> None:
    import tomli_w

    from trader.broker.terminal.setup import LOGIN

    section = {"url": url, "login": LOGIN} | ({"token_file": str(token_file.resolve())} if token_file else {})
    typer.echo(
        f"The terminal is simulated. To reach it, put this in config.toml:\n\n{tomli_w.dumps({'terminal': section})}"
    )
