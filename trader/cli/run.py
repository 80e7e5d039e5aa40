"""`trader run`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from trader.cli import common
from trader.errors import InputError

app = typer.Typer()
FROM_FILE = "Playing a file"


@app.command(rich_help_panel="Daemon", epilog="Example: trader run --mode live --config config.toml --state-dir state")
@common.reads_bars
def run(
    mode: Annotated[Literal["paper", "live"], typer.Option(help="Paper mode cannot send an order.")] = "paper",
    model_paths: Annotated[
        list[Path] | None, typer.Option("--model", help="Seeds a state folder that has no model for its symbol.")
    ] = None,
    state_dir: common.StateDirOption = common.DEFAULT_STATE_DIR,
    no_learn: Annotated[bool, typer.Option("--no-learn", help="Keep the models frozen.")] = False,
    preset: common.PresetOption = None,
    seed: common.SeedOption = None,
    symbol: common.SymbolOption = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonOption = False,
    feeds: Annotated[
        list[Path] | None,
        typer.Option("--feed", help="Play this file, from where it last stopped.", rich_help_panel=FROM_FILE),
    ] = None,
    bar_seconds: Annotated[float, typer.Option(min=0, help="Time for each bar.", rich_help_panel=FROM_FILE)] = 0.0,
    start: common.FromOption = None,
    end: common.ToOption = None,
    *,
    data: common.Reading,
) -> None:
    """Run the daemon: trade each closed bar, and learn from it. With no model, it first trains one."""
    from trader.service.daemon import run_daemon
    from trader.service.logs import configure_logs
    from trader.service.startup import RunRequest, read_feeds

    if not feeds and (start or end):
        raise InputError("--from and --to choose part of a file. Give one with --feed, or leave them out.")
    config = common.load_config(
        config_path, preset=preset, seed=seed, symbols=symbol, timeframe=data["timeframe"], data=data
    )
    configure_logs()
    markets = read_feeds(config, feeds or [], model_paths or [], state_dir, symbol, common.parse_time(end))
    request = RunRequest(
        mode, state_dir, not no_learn, model_paths or (), markets, common.parse_time(start), bar_seconds
    )
    if run_daemon(config, request):
        from trader.cli.results import print_results

        print_results(state_dir, as_json=as_json, write_report=False)
