"""What the actor would do with nothing open, and what each such trade would come to."""

import numpy as np

from trader.agents.ddpg import actions as act
from trader.agents.ddpg.history import AHEAD_BARS
from trader.agents.ddpg.simulator import Simulator
from trader.agents.ddpg.state import Rows
from trader.agents.learner import Learner
from trader.market.bars import Floats


class Shadow:
    """While the model stands still, a replay works these out many bars at a time. No row depends on another."""

    def __init__(self, learner: Learner, simulator: Simulator) -> None:
        self._learner, self._simulator = learner, simulator
        self.forget()

    def forget(self) -> None:
        """To be called when the model or the history changes."""
        self._acted = self._traded = range(0)
        self._actions: Rows = np.empty((2, 0, act.ACTION_SIZE), np.float32)
        self._outcomes: Floats = np.empty((2, 0))

    def actions(self, first: int, end: int) -> Rows:
        """Nothing where entries are barred."""
        return np.asarray(self._both(first, end)[1])

    def raw_actions(self, first: int, end: int) -> Rows:
        return np.asarray(self._both(first, end)[0])

    def _both(self, first: int, end: int) -> Rows:
        if first not in self._acted or end > self._acted.stop:
            self._acted = self._span(first, end, self._acted, len(self._simulator.history.bars))
            raw = self._simulator.flat_actions(self._learner, first, self._acted.stop)
            self._actions = np.array([raw, self._simulator.masked(first, raw)])
        return self._actions[:, first - self._acted.start : end - self._acted.start]

    def outcomes(self, first: int, end: int) -> Floats:
        """As `Simulator.shadow_trade` gives them."""
        if first not in self._traded or end > self._traded.stop:
            simulator = self._simulator
            self._traded = self._span(first, end, self._traded, len(simulator.history.bars) - simulator.outcome_bars)
            self._outcomes = simulator.shadow_trade(first, self.actions(first, self._traded.stop))
        return self._outcomes[:, first - self._traded.start : end - self._traded.start]

    def _span(self, first: int, end: int, earlier: range, limit: int) -> range:
        return range(first, max(end, min(first + AHEAD_BARS, limit)) if earlier else end)
