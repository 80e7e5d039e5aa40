"""`trader data fetch`."""

from pathlib import Path
from typing import Annotated

import typer

from trader.cli import common
from trader.errors import InputError


def fetch(
    symbols: Annotated[list[str] | None, typer.Option("--symbol", help="Else the config's symbols.")] = None,
    timeframe: Annotated[str | None, typer.Option(help="Such as H1; else the config's.")] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="DATE", help="Else all that there is.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for SYMBOL_TIMEFRAME.csv.")] = Path("data"),
    config_path: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Download history and the symbol's specification from the terminal. Run it again to add the newer bars."""
    from trader.broker.client import TerminalClient
    from trader.broker.protocol import BrokerUnavailableError
    from trader.market.bars import iso_time
    from trader.research import fetch as download

    config = common.load_config(config_path, symbols=symbols and " ".join(symbols), timeframe=timeframe)
    start_time = common.parse_time(start)
    terminal = TerminalClient(config.terminal, config.symbols, config.costs, may_trade=False)
    try:
        terminal.connect()
        results = [download.fetch(terminal, symbol, config.timeframe, out, start_time) for symbol in config.symbols]
    except BrokerUnavailableError as error:
        raise InputError(f"{error} `trader doctor` checks the whole chain.") from error
    files = [
        {
            "symbol": symbol,
            "path": str(path),
            "bars": len(bars),
            "new_bars": new_bars,
            "first": iso_time(bars.time.item(0)),
            "last": iso_time(bars.time.item(-1)),
        }
        for symbol, path, bars, new_bars, _ in results
    ]
    for note in (note for result in results for note in result.notes):
        common.warn(note)
    if as_json:
        common.print_json({"files": files})
        return
    common.print_table([list(file.values())[1:] for file in files], ("File", "Bars", "New", "First", "Last"))
    common.suggest("evaluate", results[0].path, "--symbol", results[0].symbol, "--out", "evaluation")
