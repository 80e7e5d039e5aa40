"""`trader demo` and `trader init`."""

from pathlib import Path
from typing import Annotated

import typer

from trader.cli import common
from trader.cli.results import print_results
from trader.errors import InputError

app = typer.Typer()
PANEL = "Getting started"


@app.command(rich_help_panel=PANEL, epilog="Example: trader demo --out runs/demo")
def demo(
    out: Annotated[Path | None, typer.Option(help="Where its files go; else a new temporary folder.")] = None,
    as_json: common.JsonOption = False,
) -> None:
    """Train on a generated market, then run the daemon on its unseen part."""
    import logging
    import tempfile

    from trader.service.demo import run_demo
    from trader.service.logs import configure_logs

    folder = out or Path(tempfile.mkdtemp(prefix="trader-demo-"))
    configure_logs(logging.WARNING)
    typer.echo("This market is generated, with a trend built in. It shows the machinery, not a real edge.", err=True)
    with common.progress_bar("Training") as progress:
        state_dir = run_demo(folder, progress, lambda message: typer.echo(message, err=True))
    print_results(state_dir, as_json=as_json)


@app.command(rich_help_panel=PANEL, epilog="Example: trader init /etc/trader/config.toml")
def init(path: Annotated[Path, typer.Argument(help="Where to write it.")] = common.DEFAULT_CONFIG) -> None:
    """Write a config with every setting explained."""
    from trader.config import commented_config
    from trader.files import write_atomically

    if path.exists():
        raise InputError(f"{path} is already there, and is left as it is. Name another file, or remove it first.")
    write_atomically(path, commented_config().encode())
    typer.echo(f"Wrote {path}.")
    common.suggest("doctor", *([] if path == common.DEFAULT_CONFIG else ["--config", path]))
