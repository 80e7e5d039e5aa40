"""The cross-entropy agent at work: a predicted top sells, and a predicted bottom buys."""

import numpy as np

from trader.agents.cem.fractals import BOTTOM, NONE, TOP, fractal_labels, learn_policy
from trader.agents.cem.settings import CemSettings
from trader.agents.cem.state import WARM_UP_BARS, States, typical_range
from trader.agents.ddpg.history import History
from trader.agents.ddpg.state import WINDOW_BARS, Rows, StateLayout
from trader.agents.ddpg.volatility import Volatility
from trader.agents.model_file import Model
from trader.agents.protocol import Decision, Proposal, Review, Situation
from trader.errors import InputError
from trader.market.bars import Bars
from trader.rules.reasons import Reason
from trader.rules.terms import Terms
from trader.rules.values import Side

_REFRESH_ITERATIONS = 20
"""At the default update weight this leaves a poorer action under 0.1% likely."""
_NOTHING = Review()


def standing(settings: CemSettings) -> str:
    where = "it never trades on a real account" if settings.probation else "probation is off"
    return f"Predicting fractals is no evidence of an edge, and {where}."


class CemAgent:
    """Implements `Agent`. The clusters stay as trained; the counts of fractals, and so the table, keep learning."""

    history_bars = WINDOW_BARS + WARM_UP_BARS

    def __init__(self, model: Model, settings: CemSettings, terms: Terms) -> None:
        self._info, self._settings, self._spec = model.info, settings, terms.spec
        _check_shapes(model, settings)
        self._states = States(*(model.tensors[name] for name in States._fields))
        self._counts, self._policy = model.tensors["counts"].copy(), model.tensors["policy"].copy()
        self._unused = model.tensors["unused"].copy()
        """For each cluster, the bars counted since the table was refreshed."""
        self._trained_to = model.info.trained_to
        self.reviewed_time: int = model.info.state.get("reviewed_time", model.info.trained_to)
        self._history = History(StateLayout(("cluster", "ATR"), self._rows), model.info.timeframe, self.history_bars)

    def observe(self, bars: Bars) -> None:
        self._history.extend(bars)

    def decide(self, bar_time: int, situation: Situation) -> Decision:
        index, settings = self._history.find(bar_time), self._settings
        if index < WARM_UP_BARS:
            return Decision(reason=Reason.WARMING_UP)
        cluster, atr = self._history.rows[index].tolist()
        counts, answer = self._counts[int(cluster)].tolist(), self._policy[int(cluster)].argmax()
        signal = (counts[BOTTOM] - counts[TOP]) / max(sum(counts), 1)
        if answer == NONE:
            return Decision(signal=signal)
        if settings.probation and situation.account.is_real:
            return Decision(reason=Reason.PROBATION, signal=signal)
        side, lots = Side.SELL if answer == TOP else Side.BUY, settings.lots or self._spec.min_lots
        proposal = Proposal(side, lots, settings.stop_atr * atr, settings.target_atr * atr, settings.hold_bars)
        return Decision((proposal,), signal=signal)

    def review(self, bar_time: int, situation: Situation | None, learn: bool) -> Review:
        """This bar settles the label of the one before it."""
        index = self._history.find(bar_time)
        if bar_time > self.reviewed_time and learn and index > WARM_UP_BARS:
            cluster = int(self._history.rows[index - 1, 0])
            self._counts[cluster, fractal_labels(self._history.bars[index - 2 : index + 1])[0]] += 1
            self._unused[cluster] += 1
            self._trained_to = bar_time
            if self._unused.sum() >= self._settings.refresh_bars:
                self._refresh()
        self.reviewed_time = max(self.reviewed_time, bar_time)
        return _NOTHING

    def standing(self) -> str:
        return standing(self._settings)

    def sync_targets(self) -> None:
        """It has none."""

    def model(self) -> Model:
        changes = {"state": {"reviewed_time": self.reviewed_time}, "trained_to": self._trained_to}
        learned = {"counts": self._counts.copy(), "policy": self._policy.copy(), "unused": self._unused.copy()}
        return Model(self._info.model_copy(update=changes), self._states._asdict() | learned)

    def _rows(self, bars: Bars, _: Volatility, first: int) -> Rows:
        columns = self._states.clusters(bars, self._settings), typical_range(bars)
        return np.column_stack(columns)[first:].astype(np.float32)

    def _refresh(self) -> None:
        """From uniform again, as a settled policy no longer tries the other answers."""
        changed, rng = self._unused > 0, np.random.default_rng([self._info.seed, int(self._counts.sum())])
        iterations = min(self._settings.iterations, _REFRESH_ITERATIONS)
        self._policy[changed] = learn_policy(self._counts[changed], self._settings, iterations, rng)
        self._unused[:] = 0


def _check_shapes(model: Model, settings: CemSettings) -> None:
    shapes = {name: tensor.shape for name, tensor in model.tensors.items()}
    clusters, features = (shapes.get(name, ())[:1] or (0,) for name in ("centres", "mean"))
    table, centres = (*clusters, 3), (*clusters, settings.state_bars * features[0])
    expected = {"mean": features, "deviation": features, "centres": centres, "counts": table, "policy": table}
    if shapes != expected | {"unused": clusters}:
        raise InputError(f"The {model.info.symbol} model's tables do not fit its settings. Train a new one.")
