"""Reads the Strategy Tester's reports, whatever their language, by the places of their cells."""

import re
import warnings
from dataclasses import dataclass
from functools import cache

import lxml.html
import numpy as np
import openpyxl

from trader.broker.protocol import Deal, DealKind

REPORTS = (
    "tester_XAUUSD_2021-2023_grid.xlsx",
    "tester_EURUSD+CAD_2019-2023_grid.xlsx",
    "tester_XAUUSD_2025-2026_commission.html",
    "tester_USDJPY_2013-2025.html",
    "tester_EURUSD_M15_2025_xm_japanese.html",
)

# The numbers in each line of the results, from "Total Net Profit" on. A "-" is one that deals alone do not give.
_RESULTS = """
net_profit balance_drawdown_absolute -
gross_profit balance_drawdown_maximal balance_drawdown_maximal_share - -
gross_loss balance_drawdown_relative_share balance_drawdown_relative - -
profit_factor expected_payoff -
- - z_score -
ahpr - lr_correlation -
ghpr - lr_standard_error
trades short_trades short_win_rate long_trades long_win_rate
deals wins win_rate losses -
largest_win largest_loss
average_win average_loss
longest_win_streak longest_win_streak_profit longest_loss_streak longest_loss_streak_profit
largest_win_streak_profit largest_win_streak largest_loss_streak_profit largest_loss_streak
average_win_streak average_loss_streak
"""


@dataclass(frozen=True)
class Report:
    deposit: float
    deals: list[Deal]
    balances: list[float]
    levels: dict[int, tuple[float, float]]
    """The stop and target of each deal's order, by the deal's ticket."""
    figures: dict[str, tuple[float, float]]
    """Each printed figure, and half a unit of its last digit."""


def seconds(text):
    return int(np.datetime64(text.replace(".", "-"), "s").astype(np.int64))


def _number(cell):
    return float(cell.replace(" ", "") or 0)


def _rows(path):
    if path.suffix == ".xlsx":
        with warnings.catch_warnings(action="ignore"):
            sheet = openpyxl.load_workbook(path).active
        return [["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
    return [[cell.text_content().strip() for cell in row] for row in lxml.html.parse(path).iter("tr")]


def _figures(rows):
    labelled = [[cell for cell in row if cell] for row in rows]
    labelled = [row for row in labelled if row and row[0].endswith(":")]
    labelled = labelled[next(at for at, row in enumerate(labelled) if len(row) == 6) + 1 :]
    labelled = [row for row in labelled if "MFE" not in row[0] and ":" not in row[1]]
    figures = {}
    for names, row in zip(_RESULTS.strip().splitlines(), labelled, strict=True):
        numbers = re.findall(r"(-?\d+(?:\.(\d+))?)(%?)", "|".join(row[1::2]).replace(" ", ""))
        for name, (text, decimals, percent) in zip(names.split(), numbers, strict=True):
            scale = 0.01 if percent else 1
            places = len(decimals) if name.startswith("average") or len(decimals) > 2 else 2
            figures[name] = (float(text) * scale, 0.5 * 10.0**-places * scale)
    del figures["-"]
    return figures


@cache
def read_report(path):
    rows = _rows(path)
    dated = [row for row in rows if row and re.fullmatch(r"[\d.]{10} [\d:]{8}", row[0])]
    orders = {row[1]: (_number(row[6]), _number(row[7])) for row in dated if "/" in row[4] and path.suffix == ".html"}
    deposit, *trades = (row for row in dated if "/" not in row[4])
    deals = [
        Deal(
            int(row[1]),
            seconds(row[0]),
            {"in": DealKind.ENTRY, "out": DealKind.EXIT}[row[4]],
            symbol=row[2],
            side={"buy": 1, "sell": -1}[row[3]],
            lots=_number(row[5]),
            price=_number(row[6]),
            commission=_number(row[8]),
            swap=_number(row[9]),
            profit=_number(row[10]),
            comment=row[12],
        )
        for row in trades
    ]
    levels = {int(row[1]): orders[row[7]] for row in trades if row[7] in orders}
    return Report(_number(deposit[10]), deals, [_number(row[11]) for row in trades], levels, _figures(rows))
