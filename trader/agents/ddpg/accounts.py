"""Many simulated accounts at once, each known by what its open trades will hold on each coming bar."""

from typing import NamedTuple

import numpy as np

from trader.agents.ddpg import actions as act
from trader.market.bars import Floats, Ints


class Accounts(NamedTuple):
    """A row for each coming bar, up to the longest holding time, and a column for each account."""

    exposure: Floats
    """The sum of signed sizes, each over the root of its holding time, which is in proportion to lots."""
    risk: Floats
    """In budgets for one trade."""

    @classmethod
    def flat(cls, max_hold_bars: int, count: int) -> Accounts:
        return cls(*np.zeros((2, max_hold_bars, count)))

    def overlap(self, hold_bars: Ints) -> Floats:
        """The covariance of each account's trades with a new buy of size 1."""
        return np.asarray((self.exposure * self._held(hold_bars)).sum(axis=0) / hold_bars**0.5)

    def room(self, risk_limit: float, one_position: bool) -> Floats:
        """The largest size that each account's guard would let through."""
        return np.asarray((self.risk[0] == 0) * 1.0 if one_position else np.clip(risk_limit - self.risk[0], 0, 1))

    def side_input(self, room: Floats) -> Floats:
        """The overlap at a few holding times, and the room used. All zeros with nothing open."""
        return np.vstack([act.overlap_shares(len(self.exposure)) @ self.exposure, 1 - room]).T

    def a_bar_after(self, size: Floats, hold_bars: Ints) -> Accounts:
        """With a new trade on each; a size of 0 is none."""
        held, after = self._held(hold_bars)[1:], Accounts.flat(*self.exposure.shape)
        for total, before, added in zip(after, self, (size / hold_bars**0.5, np.abs(size)), strict=True):
            np.multiply(held, added, out=total[:-1])
            total[:-1] += before[1:]
        return after

    def _held(self, hold_bars: Ints) -> Floats:
        return np.asarray(np.arange(len(self.exposure))[:, None] < hold_bars)
