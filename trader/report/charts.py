"""What the page's script needs to draw each chart. Numbers travel as packed arrays, which are quick at both ends."""

import base64
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from trader.market.bars import Bars, Floats, Ints
from trader.report.wording import words

Chart = dict[str, Any]
Unit = Literal["money", "percent", "number"]
MOST_STRETCHES = 2000
TRADE_NUMBERS = ("lots", "open_time", "open_price", "stop_loss", "take_profit", "close_time", "close_price", "profit")


class Line(NamedTuple):
    name: str
    time: Ints
    values: Floats
    colour: str = "accent"
    """The name of a colour in the style sheet."""
    style: Literal["bold", "thin", "hair", "area"] = "bold"
    """Hairs are background, and may share a name."""


def line_chart(lines: Sequence[Line], unit: Unit, group: str = "") -> Chart:
    """Charts of one `group` zoom together."""
    series = []
    for name, time, values, colour, style in lines:
        rows = extremes(values)
        series.append(
            {"name": name, "colour": colour, "style": style, "x": _pack(time[rows]), "y": _pack(values[rows])}
        )
    return {"kind": "lines", "unit": unit, "group": group, "series": series}


def market_chart(bars: Bars, trades: pd.DataFrame, digits: int) -> Chart:
    codes, reasons = pd.factorize(trades["exit_reason"])
    return {
        "kind": "market",
        "digits": digits,
        "barSeconds": bars.timeframe.seconds,
        "bars": {name: _pack(getattr(bars, name)) for name in ("time", "open", "high", "low", "close")},
        "trades": {
            **{name: _pack(trades[name]) for name in TRADE_NUMBERS},
            "side": _pack(np.where(trades["side"] == "buy", 1, -1)),
            "reason": _pack(codes),
        },
        "reasons": [words(reason) for reason in reasons],
    }


def extremes(values: Floats) -> Ints:
    """The rows that keep a long curve's shape: its ends, and the highest and lowest of each short stretch."""
    length = -(-len(values) // MOST_STRETCHES)
    if length <= 2:
        return np.arange(len(values))
    stretches = np.pad(values, (0, -len(values) % length), "edge").reshape(-1, length)
    starts = length * np.arange(len(stretches))
    return np.unique(np.concatenate([[0, len(values) - 1], starts + stretches.argmin(1), starts + stretches.argmax(1)]))


def _pack(values: ArrayLike) -> dict[str, str]:
    return {"packed": base64.b64encode(np.asarray(values, "<f8").tobytes()).decode()}
