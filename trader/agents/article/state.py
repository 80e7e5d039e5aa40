"""What the article's networks see: 20 bars of 12 unscaled values, and 8 values of the account."""

from collections.abc import Sequence

import numpy as np

from trader.agents.ddpg.state import Rows, StateLayout
from trader.agents.ddpg.volatility import Volatility
from trader.broker.protocol import Position
from trader.market.bars import DAY_SECONDS, Bars, Floats
from trader.market.indicators import atr, cci, macd, rsi

STATE_BARS = 20
WARM_UP_BARS = STATE_BARS + 35
"""MACD's signal line needs 26 + 9."""
_AGE_UNIT_SECONDS = 10 * 3600


def indicators(bars: Bars) -> list[Floats]:
    """RSI, CCI, ATR and MACD's two lines, as both articles use them."""
    prices = bars.high, bars.low, bars.close
    return [rsi(bars.close), cci(*prices), atr(*prices), *macd(bars.close)]


def _bar_rows(bars: Bars, _: Volatility, first: int) -> Rows:
    """Weekdays and months are numbered as in MQL5: Sunday is 0 and January is 1."""
    columns = [
        *(price - bars.open for price in (bars.close, bars.high, bars.low)),
        bars.tick_volume / 1000,
        bars.time % DAY_SECONDS // 3600,
        (bars.time // DAY_SECONDS + 4) % 7,
        bars.time.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12 + 1,
        *indicators(bars),
    ]
    return np.column_stack(columns)[first:].astype(np.float32)


BAR_LAYOUT = StateLayout(
    ("close", "high", "low", "volume", "hour", "weekday", "month", "RSI", "CCI", "ATR", "MACD", "MACD signal"),
    _bar_rows,
)


def market_state(rows: Rows, index: int) -> Rows:
    """The bar at `index` and those before it, newest first."""
    return rows[index : index - STATE_BARS : -1].ravel()


def account_state(
    now: tuple[float, float], before: tuple[float, float], positions: Sequence[Position], time: int
) -> Rows:
    """From the balance and equity now and a bar ago."""
    (balance, equity), (last_balance, last_equity) = now, (max(before[0], 0.01), max(before[1], 0.01))
    lots, profits, aged_profit = [0.0, 0.0], [0.0, 0.0], 0.0
    for position in positions:
        is_short = position.side < 0
        lots[is_short] += position.lots
        profits[is_short] += position.profit / last_balance
        aged_profit += position.profit - abs(position.profit) * (time - position.open_time) / _AGE_UNIT_SECONDS
    changes = balance / last_balance - 1, equity / last_balance, equity / last_equity - 1
    return np.array([*changes, *lots, *profits, aged_profit / last_balance], np.float32)
