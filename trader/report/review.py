"""A daemon's record beside the simulator's: its real fills, and what its learning was worth."""

from dataclasses import dataclass

import numpy as np

from trader.report.curves import AccountCurves
from trader.report.fills import Fills
from trader.report.wording import counted, percent

FEWEST_DAYS = 20
"""Below this, daily differences are too few to judge."""


@dataclass(frozen=True)
class FrozenRun:
    """The models that the folder began with, replayed over its bars without learning."""

    account: AccountCurves
    trades: int
    missed_orders: int
    """Bars at which they wanted to trade while the daemon was down, late or paused. They sit these out too."""


@dataclass(frozen=True)
class Review:
    actual: AccountCurves
    fills: Fills | None = None
    frozen: FrozenRun | None = None
    why_missing: str = ""
    """Said in place of whichever of those two is missing."""

    def learning_verdict(self) -> str:
        """Both sides are judged on simulated fills, so that slippage is not blamed on learning."""
        if self.fills is None or self.frozen is None:
            return self.why_missing
        ours, frozen = self.fills.account, self.frozen.account
        ours_daily, frozen_daily = ours.returns_by("D"), frozen.returns_by("D")
        gaps = np.array([ours_daily.get(day, 0.0) - frozen_daily.get(day, 0.0) for day in ours_daily | frozen_daily])
        returns = (percent(each.index()[-1] - 1, 2, signed=True) for each in (ours, frozen))
        comparison = "The daemon's orders returned {}, and those of its first model, frozen, {}.".format(*returns)
        if not np.abs(gaps).max(initial=0) > 1e-9:
            return f"{comparison} Learning has made no difference."
        if len(gaps) < FEWEST_DAYS:
            return f"{comparison} After {counted(len(gaps), 'day')}, it is too early to say whether learning helps."
        if abs(gaps.mean()) < 2 * gaps.std(ddof=1) / len(gaps) ** 0.5:
            return f"{comparison} Luck could explain that difference."
        return f"{comparison} Learning has {'helped' if gaps.mean() > 0 else 'hurt'}, by more than luck explains."
