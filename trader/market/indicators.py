"""MetaTrader's indicators. Each result is as long as its input, with zeros while it warms up, as in the terminal.

Nothing is a running total, so a window of recent bars gives the values that the whole history gives: exactly for ATR
and CCI, and to rounding after 500 bars for RSI and MACD at their default periods.
"""

import numpy as np

from trader.market.bars import Floats

_NEGLIGIBLE_WEIGHT = 1e-16


def rsi(close: Floats, period: int = 14) -> Floats:
    """Wilder's relative strength index, from 0 to 100; 50 where the price has not moved."""
    result = np.zeros(len(close))
    if len(close) > period:
        change = close[1:] - close[:-1]
        gain, movement = (
            _smooth(values[:period].mean(), values[period:], 1 / period)
            for values in (np.maximum(change, 0), np.abs(change))
        )
        result[period:] = 100 * np.divide(gain, movement, out=np.full(len(gain), 0.5), where=movement > 0)
    return result


def cci(high: Floats, low: Floats, close: Floats, period: int = 14) -> Floats:
    """The commodity channel index of the typical price."""
    result = np.zeros(len(close))
    if len(close) >= period:
        typical = (high + low + close) / 3
        mean = moving_average(typical, period)[period - 1 :]
        deviation = np.zeros(len(mean))
        for lag in range(period):
            deviation += np.abs(typical[lag : lag + len(mean)] - mean)
        moved = deviation > 1e-12 * np.abs(mean) * period  # The mean of equal prices differs from them by rounding.
        np.divide(typical[period - 1 :] - mean, deviation * (0.015 / period), out=result[period - 1 :], where=moved)
    return result


def atr(high: Floats, low: Floats, close: Floats, period: int = 14) -> Floats:
    """The average true range: a simple mean in MetaTrader, not Wilder's smoothing."""
    result = np.zeros(len(close))
    result[1:] = moving_average(np.maximum(high[1:], close[:-1]) - np.minimum(low[1:], close[:-1]), period)
    return result


def macd(close: Floats, fast: int = 12, slow: int = 26, signal: int = 9) -> tuple[Floats, Floats]:
    """The main line and its signal line, which is a simple mean in MetaTrader."""
    main = exponential_average(close, fast) - exponential_average(close, slow)
    return main, moving_average(main, signal)


def moving_average(values: Floats, period: int) -> Floats:
    """The mean of the last `period` values."""
    result = np.zeros(len(values))
    if len(values) >= period:
        result[period - 1 :] = np.convolve(values, np.ones(period), "valid") / period
    return result


def exponential_average(values: Floats, period: int) -> Floats:
    """The exponential mean with weight 2 / (period + 1), seeded with the first value."""
    return _smooth(values[0], values[1:], 2 / (period + 1)) if len(values) else np.zeros(0)


def _smooth(seed: float, values: Floats, weight: float) -> Floats:
    """`seed`, then `previous + weight * (value - previous)` for each value. Each pass doubles how far back it sums."""
    result = np.concatenate(([seed], weight * values))
    reach, decay = 1, 1 - weight
    while reach < len(result) and decay > _NEGLIGIBLE_WEIGHT:
        result[reach:] += decay * result[:-reach]
        reach, decay = 2 * reach, decay * decay
    return result
