"""Learning while trading: from all history while the market holds, and from the bars since then once it changes."""

import numpy as np

from trader.agents.ddpg.evidence import BLOCK_BARS
from trader.agents.ddpg.forecast import strength
from trader.agents.ddpg.networks import set_rate
from trader.agents.ddpg.record import Record
from trader.agents.ddpg.simulator import Simulator, rows_of
from trader.agents.ddpg.state import WARM_UP_BARS
from trader.agents.learner import Learner, Transitions

_MIN_BARS = 200
_CATCH_UP_BARS, _LONG_BARS = 3000, 30_000
_REFIT_BLOCKS, _CATCH_UP_REFIT_BLOCKS = 20, 4
_RATE_WITH_NO_EDGE = 5
"""Times the usual rate, as there is then nothing to erode."""


class OnlineLearning:
    """A block of bars is prepared at once, from the record alone, so a restart within it draws the same batches."""

    def __init__(self, learner: Learner, simulator: Simulator, seed: int) -> None:
        self._learner, self._simulator, self._seed = learner, simulator, seed
        self._prepared_for: int | None = None
        self._transitions: Transitions | None = None

    def step(self, record: Record, bar_number: int) -> bool:
        """Make one bar's updates. Returns whether there was anything to learn from."""
        if self._prepared_for != record.weighed_time:
            self._prepared_for, self._transitions = record.weighed_time, self._prepare(record)
        if self._transitions is None:
            return False
        rows = len(self._transitions.state) // BLOCK_BARS
        first = bar_number % BLOCK_BARS * rows
        self._learner.learn(rows_of(self._transitions, slice(first, first + rows)), self._simulator.settings.batch_size)
        return True

    def refit(self, record: Record, block_number: int) -> Record:
        """Now and then, renew the forecast."""
        first, end = self._window(record)
        is_catching_up = record.changed_time and end - first < _CATCH_UP_BARS
        if block_number % (_CATCH_UP_REFIT_BLOCKS if is_catching_up else _REFIT_BLOCKS) or end - first < _MIN_BARS:
            return record
        forecast = self._simulator.fit_forecast(first, end)
        # A short history must not overwrite what a long one taught.
        is_short = end - first < min(record.trained_bars, _LONG_BARS)
        if is_short and not record.changed_time and strength(forecast) <= strength(record.forecast):
            return record
        self._simulator.history.use(forecast)
        return record.changed(forecast=forecast)

    def _window(self, record: Record) -> tuple[int, int]:
        bars, simulator = self._simulator.history.bars, self._simulator
        end = bars.count_before(record.weighed_time + 1) - simulator.outcome_bars
        return max(WARM_UP_BARS, end - simulator.settings.memory_bars, bars.count_before(record.changed_time)), end

    def _prepare(self, record: Record) -> Transitions | None:
        settings = self._simulator.settings
        first, end = self._window(record)
        if end - first < _MIN_BARS or not settings.updates_per_bar:
            return None
        rng = np.random.default_rng([self._seed, abs(record.weighed_time)])
        ages = rng.integers(end - first, size=BLOCK_BARS * settings.updates_per_bar * settings.batch_size)
        set_rate(self._learner, settings.online_rate * (1 if record.evidence.size else _RATE_WITH_NO_EDGE))
        return self._simulator.explore(end - 1 - ages, rng)
