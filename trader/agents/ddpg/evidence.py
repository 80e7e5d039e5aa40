"""What shadow trades on unseen bars say about a model, and so what size it may trade."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from trader.market.bars import Floats, Ints

BLOCK_BARS = 24
"""Results are summed over this many bars, since trades that overlap are not independent."""
EARNING_T, FULL_T = 2.5, 3.5
_FIRST_SIZE = 0.3
_MIN_TRADES = 50
_DECAY = 0.5 ** (BLOCK_BARS / 12_000)
_DOUBT_CUTS_SIZE, _DOUBT_ENDS_EDGE = 5.0, 8.0


@dataclass(frozen=True)
class Tally:
    """Sums of one figure over blocks of bars, in which older blocks fade."""

    total: float = 0.0
    squares: float = 0.0
    weight: float = 0.0
    variance: float = 0.0
    """Of `total`, were blocks independent."""
    covariance: float = 0.0
    """What trades that run into the next block add to that."""
    last: float = 0.0
    doubt: float = 0.0
    """Page's CUSUM: the log-likelihood that a positive mean has gone, since the likeliest time for that."""
    doubt_since: int = 0

    @property
    def error(self) -> float:
        return float((self.variance + max(0.0, self.covariance)) ** 0.5)

    @property
    def t(self) -> float:
        """The mean in standard errors."""
        return self.total / self.error if self.variance else 0.0

    @property
    def has_ended(self) -> bool:
        return self.doubt >= _DOUBT_ENDS_EDGE

    def after(self, value: float, start_time: int, reach: float = 1.0) -> Tally:
        """`reach` widens the error, for trades that last longer than `covariance` allows for."""
        doubt = 0.0
        if (self.doubt or self.t >= EARNING_T) and self.t > 1:
            mean = (self.total - self.error) / self.weight  # The estimate itself may be flattering.
            doubt = max(0.0, self.doubt + mean * (mean / 2 - value) / (self.squares / self.weight))
        return Tally(
            total=_DECAY * self.total + value,
            squares=_DECAY * self.squares + value**2,
            weight=_DECAY * self.weight + 1,
            variance=_DECAY**2 * self.variance + reach * value**2,
            covariance=_DECAY**2 * self.covariance + reach * 2 * _DECAY * value * self.last,
            last=value,
            doubt=doubt,
            doubt_since=self.doubt_since if self.doubt else start_time,
        )


@dataclass(frozen=True)
class Evidence:
    profit: Tally = Tally()
    """Shadow trades' results after costs. They alone earn size."""
    skill: Tally = Tally()
    """The signal times the next bar's return, which shows a changed market weeks sooner."""
    bars: int = 0
    trades: int = 0

    @property
    def has_ended(self) -> bool:
        return self.profit.has_ended or self.skill.has_ended

    @property
    def size(self) -> float:
        """The share of full size that is earned; 0 is probation."""
        if self.trades < _MIN_TRADES or self.profit.t < EARNING_T or self.has_ended:
            return 0.0
        support = (self.profit.t - EARNING_T) / (FULL_T - EARNING_T)
        trust = (_DOUBT_ENDS_EDGE - max(self.profit.doubt, self.skill.doubt)) / (_DOUBT_ENDS_EDGE - _DOUBT_CUTS_SIZE)
        return _FIRST_SIZE + (1 - _FIRST_SIZE) * max(0.0, min(1.0, support, trust))

    def after(self, outcomes: Floats, times: Ints, max_hold_bars: int) -> Evidence:
        """With the shadow trades decided at these times. A result is 0 where there was no trade."""
        results, reach = outcomes[0], max(1.0, max_hold_bars / (2 * BLOCK_BARS))
        profit, skill, blocks = self.profit, self.skill, max(1, round(len(results) / BLOCK_BARS))
        for first, end in pairwise(len(results) * block // blocks for block in range(blocks + 1)):
            (earned, foreseen), time = outcomes[:, first:end].sum(axis=1).tolist(), times.item(first)
            profit, skill = profit.after(earned, time, reach), skill.after(foreseen, time)
        return Evidence(profit, skill, self.bars + len(results), self.trades + int(np.count_nonzero(results)))

    def less_selection(self) -> Evidence:
        """For the best of several checkpoints, which owes up to one standard error to having been picked."""
        return replace(self, profit=replace(self.profit, total=self.profit.total - self.profit.error))

    def describe(self) -> str:
        if not self.trades:
            return f"no simulated trades on {self.bars:,} unseen bars" if self.bars else "no results on unseen bars yet"
        return f"t = {self.profit.t:.1f} over {self.trades:,} simulated trades on {self.bars:,} unseen bars"
