"""What shadow trades on unseen bars say about a model, and so what size it may trade."""

from itertools import pairwise
from typing import Self

import numpy as np

from trader.market.bars import Floats, Ints
from trader.settings import Settings

BLOCK_BARS = 24
"""Results are summed over this many bars, since trades that overlap are not independent."""
EARNING_T, FULL_T = 2.5, 4.0
_FIRST_SIZE = 0.3
_MIN_TRADES = 50
_DECAY = 0.5 ** (BLOCK_BARS / 12_000)
_DOUBT_CUTS_SIZE, _DOUBT_MEANS_CHANGE = 4.0, 7.0


class Evidence(Settings):
    """Sums over blocks of bars, in which older blocks fade."""

    total: float = 0.0
    squares: float = 0.0
    weight: float = 0.0
    variance: float = 0.0
    """Of `total`, were blocks independent."""
    covariance: float = 0.0
    """What trades that run into the next block add to that."""
    last: float = 0.0
    bars: int = 0
    trades: int = 0
    doubt: float = 0.0
    """Page's CUSUM: the log-likelihood that the edge has gone, since the likeliest time for that."""
    doubt_since: int = 0

    @property
    def t(self) -> float:
        """The mean result in standard errors."""
        return self.total / self._error if self._error else 0.0

    @property
    def size(self) -> float:
        """The share of full size that is earned; 0 is probation."""
        if not self._shows_edge:
            return 0.0
        support = (self.t - EARNING_T) / (FULL_T - EARNING_T)
        trust = (_DOUBT_MEANS_CHANGE - self.doubt) / (_DOUBT_MEANS_CHANGE - _DOUBT_CUTS_SIZE)
        return _FIRST_SIZE + (1 - _FIRST_SIZE) * max(0.0, min(1.0, support, trust))

    @property
    def edge_has_gone(self) -> bool:
        return self.doubt >= _DOUBT_MEANS_CHANGE

    def with_results(self, results: Floats, times: Ints) -> Self:
        """With the results of the shadow trades decided at these times; 0 where there was none."""
        evidence, blocks = self, max(1, round(len(results) / BLOCK_BARS))
        for first, end in pairwise(len(results) * block // blocks for block in range(blocks + 1)):
            part = results[first:end]
            evidence = evidence._with_block(
                float(part.sum()), len(part), int(np.count_nonzero(part)), times.item(first)
            )
        return evidence

    def _with_block(self, result: float, bars: int, trades: int, start_time: int) -> Self:
        doubt = 0.0
        if self._shows_edge or self.doubt:
            # The edge that is doubted is the least that the evidence supports, as its estimate may be flattering.
            edge = max(0.0, self.total - self._error) / self.weight
            doubt = max(0.0, self.doubt + edge * (edge / 2 - result) / (self.squares / self.weight)) if edge else 0.0
        changes = {
            "total": _DECAY * self.total + result,
            "squares": _DECAY * self.squares + result**2,
            "weight": _DECAY * self.weight + 1,
            "variance": _DECAY**2 * self.variance + result**2,
            "covariance": _DECAY**2 * self.covariance + 2 * _DECAY * result * self.last,
            "last": result,
            "bars": self.bars + bars,
            "trades": self.trades + trades,
            "doubt": doubt,
            "doubt_since": self.doubt_since if self.doubt else start_time,
        }
        return self.model_copy(update=changes)

    def less_selection(self) -> Self:
        """For the best of several checkpoints, which owes about one standard error to having been picked."""
        return self.model_copy(update={"total": self.total - self._error, "doubt": 0.0})

    def describe(self) -> str:
        if not self.trades:
            return f"no simulated trades on {self.bars:,} unseen bars" if self.bars else "no results on unseen bars yet"
        return f"t = {self.t:.1f} over {self.trades:,} simulated trades on {self.bars:,} unseen bars"

    @property
    def _error(self) -> float:
        return float((self.variance + max(0.0, self.covariance)) ** 0.5)

    @property
    def _shows_edge(self) -> bool:
        return self.trades >= _MIN_TRADES and self.t >= EARNING_T
