"""Learning while trading: slowly from all history while the market holds, quickly from recent bars once it changes."""

import numpy as np

from trader.agents.ddpg.evidence import BLOCK_BARS
from trader.agents.ddpg.networks import K, set_rate
from trader.agents.ddpg.record import Record
from trader.agents.ddpg.simulator import Simulator, rows_of
from trader.agents.ddpg.state import WARM_UP_BARS
from trader.agents.learner import Learner, Transitions

_MIN_BARS = 200
_CATCH_UP_BARS = 4000
_CATCH_UP_UPDATES = 3
_RECENT_BARS = 6000
_SEARCH_EVERY_BLOCKS = 20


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

    def search(self, record: Record, block_number: int) -> Record:
        """Now and then, while the model has no edge, look for one in products of its inputs."""
        first, end = self._window(record)
        if not record.evidence.size and block_number % _SEARCH_EVERY_BLOCKS == 0 and end - first >= _MIN_BARS:
            self._simulator.search_products(first, end)
        return record.changed(pairs=self._simulator.pairs)

    def _window(self, record: Record) -> tuple[int, int]:
        bars, simulator = self._simulator.history.bars, self._simulator
        end = bars.count_before(record.weighed_time + 1) - simulator.outcome_bars
        return max(WARM_UP_BARS, end - simulator.settings.memory_bars, bars.count_before(record.changed_time)), end

    def _prepare(self, record: Record) -> Transitions | None:
        settings = self._simulator.settings
        first, end = self._window(record)
        count, updates = end - first, settings.updates_per_bar
        if count < _MIN_BARS or not updates:
            return None
        if record.changed_time:
            speed_up = min(K["maxup"], max(1.0, K["upbars"] / count))
            updates *= _CATCH_UP_UPDATES if count < _CATCH_UP_BARS else 1
        else:  # A short history must not overwrite what a long one taught.
            speed_up = min(1.0, count / min(record.trained_bars, settings.memory_bars))
        rng = np.random.default_rng([self._seed, abs(record.weighed_time)])
        ages = rng.integers(count, size=BLOCK_BARS * updates * settings.batch_size)
        if settings.probation and not record.evidence.size and not record.changed_time:
            # With no edge to erode, watch for a new one.
            ages[::2] %= _RECENT_BARS
            speed_up *= 4
        set_rate(self._learner, settings.online_rate * speed_up)
        self._learner.tune(lasso_scale=(record.trained_bars / count) ** 0.5)
        return self._simulator.explore(end - 1 - ages, rng)
