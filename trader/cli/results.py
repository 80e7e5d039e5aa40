"""Prints the result of a replay or a daemon's run."""

from pathlib import Path
from typing import Any

from trader.cli import common


def print_results(folder: Path, *, as_json: bool, write_report: bool = True) -> None:
    from trader.trading.results import load_results

    results = load_results(folder)
    if as_json:
        common.print_json(results.summary)
        return
    common.print_table(_rows(results.summary))


def _rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    return [(key, str(summary[key])) for key in ("bars", "trades", "net_profit", "sharpe", "reasons")]
