"""The account through time, beside simply holding its markets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trader.market.bars import COLUMNS, Bars, Floats, Ints
from trader.trading.results import Results
from trader.trading.statistics import falls, growth


@dataclass(frozen=True)
class AccountCurves:
    """A value for the start, then one for each bar."""

    time: Ints
    balance: Floats
    equity: Floats
    lowest_equity: Floats
    transfers: Floats
    """Deposits less withdrawals so far."""

    @classmethod
    def of(cls, results: Results) -> Self:
        table = results.equity
        money = (table[name].to_numpy(float) for name in ("balance", "equity", "lowest_equity", "transfers"))
        return cls(table["time"].to_numpy(np.int64), *money)

    def index(self) -> Floats:
        """What 1 at the start has become. Deposits and withdrawals do not move it."""
        return growth(self.equity[0], self.equity, self.transfers).cumprod()

    def drawdown(self) -> Floats:
        """The share of its peak that equity had lost, at each bar's worst."""
        return falls(self.equity[0], self.equity, self.lowest_equity, self.transfers)[1]

    def holding(self, markets: list[Bars]) -> AccountCurves:
        """The same deposits, split equally between `markets` and held with no leverage and no costs."""
        index = np.mean([_price_index(bars, self.time) for bars in markets] or [np.ones(len(self.time))], axis=0)
        paid_in = np.diff(self.equity[0] + self.transfers, prepend=0.0)
        worth = (paid_in / index).cumsum() * index
        return AccountCurves(self.time, worth, worth, worth, self.transfers)

    def returns_by(self, unit: str) -> dict[str, float]:
        """For each month (`M`), year (`Y`) or day (`D`), under its ISO name."""
        # A row is written as a bar closes, so one at midnight belongs to the day that has just ended.
        periods = (self.time[1:] - 1).astype("datetime64[s]").astype(f"datetime64[{unit}]")
        names, counts = np.unique(periods, return_counts=True)
        ends = np.append(1.0, self.index()[counts.cumsum()])
        changes = np.divide(ends[1:], ends[:-1], out=np.ones(len(names)), where=ends[:-1] > 0) - 1
        return dict(zip(names.astype(str).tolist(), changes.tolist(), strict=True))


def journal_bars(results: Results) -> dict[str, Bars]:
    """The bars that the run saw, for each symbol that has any."""
    return {
        str(symbol): Bars(
            results.info.symbols[str(symbol)].timeframe,
            rows["bar_time"].to_numpy(np.int64),
            *(rows[name].to_numpy(float) for name in COLUMNS[1:]),
        )
        for symbol, rows in results.decisions.groupby("symbol")
    }


def _price_index(bars: Bars, times: Ints) -> Floats:
    closed = (bars.time + bars.timeframe.seconds - 1).searchsorted(times, "right")
    index: Floats = np.append(bars.open[0], bars.close)[closed] / bars.open[0]
    return index
