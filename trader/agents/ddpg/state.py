"""What the networks see of the market: one row a bar, in units of recent volatility.

A row depends on the last `WINDOW_BARS` bars alone, so it is the same live as in training.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trader.agents.ddpg.volatility import RANGE_PER_DEVIATION, Volatility, recent_mean
from trader.market.bars import DAY_SECONDS, Bars, Floats, Ints
from trader.market.indicators import atr, cci, macd, moving_average, rsi

Rows = NDArray[np.float32]

WARM_UP_BARS = 100
"""Rows before this many bars mean little."""
WINDOW_BARS = 896
_SHORT_WINDOW_BARS = 104
"""Enough for all but the indicators."""
_CLIP = 4.0
_LAGS = range(1, 25)
_SPANS = (2, 3, 4, 6, 8, 12, 16, 24, 48, 96)
_ARTICLE_BARS = 20


class StateLayout(NamedTuple):
    names: tuple[str, ...]
    rows: Callable[[Bars, Volatility, int], Rows]
    """For the bars from that index on."""
    has_forecast: bool = False

    @property
    def size(self) -> int:
        return len(self.names) + self.has_forecast


def _lagged(values: Floats, count: int) -> Floats:
    """A column for each of the last `count` values, newest first."""
    padded = np.concatenate([np.zeros(count - 1), values])
    return np.lib.stride_tricks.sliding_window_view(padded, count)[:, ::-1]


def _relative_volume(bars: Bars) -> Floats:
    logs = np.log1p(bars.tick_volume)
    return (logs - recent_mean(logs, 96)) / 0.45


def _indicators(bars: Bars, deviation: Floats) -> list[Floats]:
    """RSI, CCI, ATR and MACD's two lines, each with a deviation near 1."""
    main, signal = macd(bars.close)
    return [
        (rsi(bars.close) - 50) / 12,
        cci(bars.high, bars.low, bars.close) / 110,
        (atr(bars.high, bars.low, bars.close) / deviation / RANGE_PER_DEVIATION - 1) * 8,
        main / deviation / 1.2,
        signal / deviation / 1.2,
    ]


def _weekday(time: Ints) -> Ints:
    return (time // DAY_SECONDS + 3) % 7


_HOURS = np.eye(24) * 4
_DAYS = np.eye(5)[[0, 1, 2, 3, 4, 0, 0]] * 2  # The bar that follows Friday's last is Monday's first.
_ANGLES = np.outer(np.arange(24), (1, 2, 3)) * np.pi / 12
_DAY_WAVES = np.hstack([np.sin(_ANGLES), np.cos(_ANGLES)]) * 2**0.5
_CLOCK = np.hstack([_DAY_WAVES, _HOURS - _HOURS.mean()])


def _compact_rows(bars: Bars, volatility: Volatility, first: int) -> Rows:
    indicators, start = _indicators(bars, volatility.level), max(0, first - _SHORT_WINDOW_BARS)
    bars, deviation = bars[start:], volatility.usual[start:]
    returns = np.clip(np.diff(bars.close, prepend=bars.close[:1]) / deviation, -_CLIP, _CLIP)
    volume = _relative_volume(bars)
    coming = bars.time + bars.timeframe.seconds
    columns = [
        _lagged(returns, len(_LAGS)),
        *(moving_average(returns, span) * span**0.5 for span in _SPANS),
        _lagged(volume, 3),
        moving_average(volume, 6) * 2,
        *(indicator[start:] for indicator in indicators),
        (bars.high - np.maximum(bars.open, bars.close)) / deviation * 3 - 1,
        (np.minimum(bars.open, bars.close) - bars.low) / deviation * 3 - 1,
        (np.abs(returns) - 0.8) / 0.6,
        _CLOCK[coming % DAY_SECONDS // 3600],
        _DAYS[_weekday(coming)] - _DAYS[:5].mean(),
    ]
    rows: Floats = np.column_stack(columns)[first - start :]
    return rows.clip(-_CLIP, _CLIP).astype(np.float32)


def _article_rows(bars: Bars, volatility: Volatility, first: int) -> Rows:
    deviation = volatility.level
    month = bars.time.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12
    columns = [
        *((price - bars.open) / deviation for price in (bars.close, bars.high, bars.low)),
        _relative_volume(bars),
        (bars.time % DAY_SECONDS // 3600 - 11.5) / 7,
        (_weekday(bars.time) - 2) / 1.4,
        (month - 5.5) / 3.5,
        *_indicators(bars, deviation),
    ]
    by_bar = np.stack([_lagged(np.clip(column, -_CLIP, _CLIP), _ARTICLE_BARS)[first:] for column in columns], axis=2)
    return by_bar.reshape(len(by_bar), -1).astype(np.float32)


_INDICATOR_NAMES = ("RSI", "CCI", "ATR", "MACD", "MACD signal")
_ARTICLE_NAMES = ("close", "high", "low", "volume", "hour", "weekday", "month", *_INDICATOR_NAMES)
LAYOUTS = {
    "compact": StateLayout(
        (
            *(f"return {lag}" for lag in _LAGS),
            *(f"{span}-bar move" for span in _SPANS),
            *(f"volume {lag}" for lag in (1, 2, 3)),
            "6-bar volume",
            *_INDICATOR_NAMES,
            *("upper wick", "lower wick", "size of return"),
            *(f"day {wave} {harmonic}" for wave in ("sine", "cosine") for harmonic in (1, 2, 3)),
            *(f"hour {hour}" for hour in range(24)),
            *("Monday", "Tuesday", "Wednesday", "Thursday", "Friday"),
        ),
        _compact_rows,
        has_forecast=True,
    ),
    "article": StateLayout(
        tuple(f"{name} {lag + 1}" for lag in range(_ARTICLE_BARS) for name in _ARTICLE_NAMES), _article_rows
    ),
}
