"""`trader data`: bar files."""

from collections.abc import Iterator
from typing import Any

import typer

from trader.cli import common
from trader.cli.fetch import fetch

app = typer.Typer()
data_app = typer.Typer(help="Describe a bar file, or download one.", no_args_is_help=True)
app.add_typer(data_app, name="data", rich_help_panel="Getting started")
data_app.command(epilog="Example: trader data fetch --symbol EURUSD --timeframe H1 --from 2018 --out data")(fetch)


@data_app.command(epilog="Example: trader data inspect EURUSD_H1.csv")
@common.reads_bars
def inspect(
    file: common.BarFileArgument,
    config_path: common.ConfigOption = None,
    as_json: common.JsonOption = False,
    *,
    data: common.Reading,
) -> None:
    """Describe a bar file: its range, timeframe, gaps, duplicates and spreads."""
    from trader.market.inspection import inspect_bar_file

    config = common.load_config(config_path, data=data)
    facts = inspect_bar_file(file, config.data, config.terminal.zone)
    if as_json:
        common.print_json(facts)
        return
    common.print_table(_lines(facts))
    for note in facts["notes"]:
        common.warn(note)


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def extent(bars: dict[str, Any]) -> str:
        return f"{bars['bars']:,} {bars['timeframe']}, {_minute(bars['first'])} to {_minute(bars['last'])}"

    yield "Symbol", facts["symbol"] or "not in the file's name; other commands need --symbol"
    yield "Bars", extent(facts)
    if extent(facts["traded"]) != extent(facts):
        yield "As traded", extent(facts["traded"])
    yield "Clock", "moved to the server's" if facts["zone_known"] else "taken as the server's (else give --zone)"
    yield "Last close", f"{facts['last_close']:.{facts['digits']}f}"
    yield "Spread", _coverage(f"median {facts['median_spread_points']:g} points", facts["zero_spreads"], facts["bars"])
    yield "Volume", _coverage("given", facts["zero_volumes"], facts["bars"])
    yield "Duplicates", f"{facts['duplicates']:,}"
    yield "Coarser bars", f"{facts['coarser_bars']:,}"
    yield "Gaps", f"{facts['gaps']:,}, apart from weekends and daily breaks"
    for rank, gap in enumerate(facts["longest_gaps"]):
        yield "" if rank else "Longest gaps", f"{_minute(gap['from'])} to {_minute(gap['to'])}"


def _coverage(summary: str, zeros: int, bars: int) -> str:
    if zeros == bars:
        return "none"
    return f"{summary}, but zero on {zeros:,} bars ({zeros / bars:.0%})" if zeros else summary


def _minute(iso_time: str) -> str:
    return iso_time[:16].replace("T", " ")
