"""Generated EURUSD-like H1 markets whose edge is known, as a yardstick for learning."""

import math
from collections.abc import Callable
from datetime import datetime

import numpy as np

from trader.errors import InputError
from trader.market.bars import Bars, Floats, Timeframe

DIGITS = 5
SPREAD_POINTS = 8
_TICKS_A_BAR = 30
_BARS_A_YEAR = 6240
_MEMORY_BARS = 24
_UNSEEN_YEAR = 2022

Drift = Callable[[Floats, Floats, datetime], float]
"""The coming bar's expected return, in units of its volatility.

It is given the last 24 returns in the same units (newest last), their relative volumes and the coming bar's time.
"""

DRIFTS: dict[str, Drift] = {
    "noise": lambda returns, volumes, time: 0.0,
    "trend": lambda returns, volumes, time: 0.16 * np.tanh(returns[-12:].sum() / 3),
    "revert": lambda returns, volumes, time: -0.20 * np.tanh(returns[-3:].sum() / 1.5),
    "clock": lambda returns, volumes, time: 0.2 * ((8 <= time.hour < 12) - (14 <= time.hour < 18)),
    "flip": lambda returns, volumes, time: DRIFTS["trend" if time.year < _UNSEEN_YEAR else "revert"](
        returns, volumes, time
    ),
}


def generate_market(
    kind: str | Drift, seed: int = 0, *, start: str = "2016-01-04", end: str = "2023-12-30", oracle_from: str = "2022"
) -> tuple[Bars, float]:
    """Weekday bars from `start` up to `end`, with clustered volatility, and the size of their edge.

    `kind` names one of `DRIFTS`, or is a drift of your own. The edge is the annual Sharpe ratio, after the spread, of
    holding a position in proportion to the drift from `oracle_from` on (over all bars, if they end before that).
    """
    if isinstance(kind, str) and kind not in DRIFTS:
        raise InputError(f"There is no generated market called {kind!r}. Choose from {', '.join(DRIFTS)}.")
    hours = np.arange(np.datetime64(start, "h"), np.datetime64(end, "h"))
    times = hours[np.is_busday(hours.astype("datetime64[D]"))].astype("datetime64[s]")
    prices, volumes, drifts = _walk(DRIFTS[kind] if isinstance(kind, str) else kind, times.tolist(), seed)
    opens, highs, lows, closes = prices
    spreads = np.full(len(times), float(SPREAD_POINTS))
    bars = Bars(Timeframe.H1, times.astype(np.int64), opens, highs, lows, closes, np.floor(3000 * volumes), spreads)

    costs = np.abs(np.diff(drifts, prepend=0)) * SPREAD_POINTS * 10.0**-DIGITS / 2
    profits = drifts * (closes - opens) - costs
    if (scored := times >= np.datetime64(oracle_from)).any():
        profits = profits[scored]
    return bars, round(float(profits.mean() / profits.std()) * _BARS_A_YEAR**0.5, 2) if profits.any() else 0.0


def _walk(drift: Drift, times: list[datetime], seed: int) -> tuple[Floats, Floats, Floats]:
    """Each bar's open, high, low and close (as rows), relative volume and drift."""
    rng = np.random.default_rng(seed)
    returns, volumes = np.zeros(len(times) + _MEMORY_BARS), np.ones(len(times) + _MEMORY_BARS)
    drifts, prices = np.zeros(len(times)), np.zeros((4, len(times)))
    price, log_volatility = 1.1, 0.0
    for bar, time in enumerate(times):
        now = bar + _MEMORY_BARS
        log_volatility = 0.99 * log_volatility + 0.04 * rng.normal()
        volatility = 0.001 * math.exp(log_volatility) * (1 + 0.3 * math.sin((time.hour - 8) * math.pi / 12))
        drifts[bar] = drift(returns[bar:now], volumes[bar:now], time)
        path = rng.normal(drifts[bar] / _TICKS_A_BAR, _TICKS_A_BAR**-0.5, _TICKS_A_BAR).cumsum()
        ticks = (price * (1 + volatility * path)).round(DIGITS).tolist()
        prices[:, bar] = price, max(price, *ticks), min(price, *ticks), ticks[-1]
        price, returns[now], volumes[now] = ticks[-1], path[-1], rng.lognormal(0, 0.4)
    return prices, volumes[_MEMORY_BARS:], drifts
