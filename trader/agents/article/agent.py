"""The article's agent: it learns from each bar once, from what happened to the account that it trades."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from trader.agents.article import actions
from trader.agents.article.settings import ArticleSettings
from trader.agents.article.state import BAR_LAYOUT, WARM_UP_BARS, account_state, market_state
from trader.agents.ddpg.history import History
from trader.agents.ddpg.state import WINDOW_BARS, Rows
from trader.agents.learner import Array, Learner, Transitions
from trader.agents.learner_settings import LearnerSettings, article_networks
from trader.agents.model_file import Model
from trader.agents.protocol import Decision, Health, Notice, Review, Situation
from trader.market.bars import Bars
from trader.rules.reasons import Reason
from trader.rules.terms import Terms

WATCHED_BARS = 120
_IDLE_PENALTY = 1.0
_VALUE_ERROR_SCALE = 1e-4
_FAULTS = {
    "constant_outputs": "its outputs are constant: they do not respond to the market",
    "not_trading": "it asks for no trade: a lot or a distance is too small or negative on both sides",
}


class _Step(NamedTuple):
    """What was seen and chosen on one bar. It is saved as JSON."""

    bar_time: int
    balance: float
    equity: float
    account: list[float]
    action: list[float]


def untrained_tensors(settings: ArticleSettings, seed: int) -> dict[str, Array]:
    """The targets start from random weights of their own."""
    trained, other = (_new_learner(settings, 2 * seed + offset).export_state() for offset in (0, 1))
    return trained | {name: tensor for name, tensor in other.items() if name.startswith("target.")}


def _new_learner(settings: ArticleSettings, seed: int = 0) -> Learner:
    rate = settings.learning_rate
    return Learner(
        article_networks(as_published=True), LearnerSettings(discount=1, actor_rate=rate, critic_rate=rate), seed
    )


class ArticleAgent:
    """Implements `Agent`, except that a missed bar teaches it nothing: its lessons need the account as it then was."""

    history_bars = WINDOW_BARS + WATCHED_BARS

    def __init__(self, model: Model, settings: ArticleSettings, terms: Terms) -> None:
        self._info, self._settings, self._spec = model.info, settings, terms.spec
        self._learner = _new_learner(settings)
        self._learner.import_state(model.tensors)
        self._last_good, self._trained_to = model.tensors, model.info.trained_to
        self._history = History(BAR_LAYOUT, model.info.timeframe, self.history_bars)
        self.reviewed_time: int = model.info.state.get("reviewed_time", model.info.trained_to)
        self._previous = _Step(*saved) if (saved := model.info.state.get("previous")) else None
        self._decided: _Step | None = None
        self._recent: deque[tuple[Rows, _Step, float]] = deque(maxlen=WATCHED_BARS)
        self._faults: list[str] = model.info.state.get("faults", [])
        self._unsaid: list[Notice] = []
        self.learning_stopped = False
        self.corrections = 0
        """Bars since it was loaded on which an output was out of range."""

    def observe(self, bars: Bars) -> None:
        self._history.extend(bars)

    def decide(self, bar_time: int, situation: Situation) -> Decision:
        index = self._history.find(bar_time)
        if index < WARM_UP_BARS:
            return Decision(reason=Reason.WARMING_UP)
        self._decided = step = self._look(index, situation)
        if not math.isfinite(sum(step.action)):
            return Decision(reason=Reason.INVALID_ACTION)
        proposals = actions.proposals_of(step.action, self._spec)
        signal = sum(each.side * each.lots for each in proposals) / (sum(each.lots for each in proposals) or 1)
        if proposals and self._settings.probation and situation.account.is_real:
            return Decision(reason=Reason.PROBATION, signal=signal)
        return Decision(proposals, signal=signal)

    def review(self, bar_time: int, situation: Situation | None, learn: bool) -> Review:
        index, health = self._history.find(bar_time), None
        self.reviewed_time = max(self.reviewed_time, bar_time)
        if situation is not None and index >= WARM_UP_BARS:
            decided = self._decided
            step = decided if decided and decided.bar_time == bar_time else self._look(index, situation)
            health = self._take(index, step, bool(situation.positions), learn and not self.learning_stopped)
        notices, self._unsaid = self._unsaid, []
        return Review(health, notices)

    def standing(self) -> str:
        where = "it never trades on a real account" if self._settings.probation else "probation is off"
        faults = "".join(f" On the latest bars {_FAULTS[code]}." for code in self._faults)
        return f"The article's method gathers no evidence of an edge, and {where}.{faults}"

    def sync_targets(self) -> None:
        """The article saves the targets alone, and loads both pairs from them; so the trained pair becomes them."""
        self._learner.soft_sync(self._settings.tau)
        state = self._learner.export_state()
        targets = {name: tensor for name, tensor in state.items() if name.startswith("target.")}
        self._learner.import_state(state | {name.replace("target", "online", 1): targets[name] for name in targets})

    def model(self) -> Model:
        if not self._learner.is_finite():
            self._stop_learning()
        self._last_good = self._learner.export_state()
        running = {"reviewed_time": self.reviewed_time, "previous": self._previous, "faults": self._faults}
        info = self._info.model_copy(update={"state": self._info.state | running, "trained_to": self._trained_to})
        return Model(info, self._last_good)

    def _before(self, index: int) -> _Step | None:
        """The last step, if it was on the bar just before this one."""
        step = self._previous
        return step if step and step.bar_time == self._history.bars.time.item(index - 1) else None

    def _look(self, index: int, situation: Situation) -> _Step:
        now, before = (situation.account.balance, situation.account.equity), self._before(index)
        then = (before.balance, before.equity) if before else now
        account = account_state(now, then, situation.positions, situation.quote.time)
        action = self._learner.act(market_state(self._history.rows, index), account)
        return _Step(self._history.bars.time.item(index), *now, account.tolist(), action.tolist())

    def _take(self, index: int, step: _Step, has_position: bool, learn: bool) -> Health | None:
        before, self._previous = self._before(index), step
        if not math.isfinite(sum(step.action)):
            self._stop_learning()
            return None
        reward = step.balance - before.balance if before else 0.0
        if before and not reward and not has_position:
            reward -= _IDLE_PENALTY
        state = market_state(self._history.rows, index)
        if learn:
            self._learn(index, state[None], before, step, reward)
        self._recent.append((state, step, reward))
        return self._watch(learn) if len(self._recent) == WATCHED_BARS else None

    def _learn(self, index: int, state: Rows, before: _Step | None, step: _Step, reward: float) -> None:
        learner, account = self._learner, np.array([step.account])
        if before:
            last_state = market_state(self._history.rows, index - 1)[None]
            action, last_account = np.array([before.action]), np.array([before.account])
            learner.step_critic_through_actor(
                Transitions(last_state, action, np.array([reward]), state, last_account, account)
            )
        learner.raise_value(state, account, _VALUE_ERROR_SCALE)
        if actions.is_out_of_range(step.action, self._spec):
            rng = np.random.default_rng([self._info.seed, learner.updates])
            learner.imitate(state, account, actions.random_action(rng, self._spec)[None])
            self.corrections += 1
        self._trained_to = max(self._trained_to, step.bar_time)

    def _watch(self, learn: bool) -> Health | None:
        """Today's weights are asked about all the recent bars, as learning alone moves even a blind actor's outputs."""
        state_rows, steps, rewards = zip(*self._recent, strict=True)
        self._recent.clear()
        states, accounts = np.array(state_rows), np.array([step.account for step in steps])
        outputs, values = self._learner.act_many(states, accounts), self._learner.values(states, accounts)[:, 0]
        loss = self._learner.critic_loss()
        if not (np.isfinite(outputs).all() and np.isfinite(values).all()):
            self._stop_learning()
            return None
        found = {
            "constant_outputs": actions.are_constant(outputs, self._spec),
            "not_trading": not any(actions.proposals_of(step.action, self._spec) for step in steps),
        }
        known, self._faults = self._faults, [code for code in found if found[code]]
        self._unsaid += [
            Notice(code, f"Over the last {WATCHED_BARS} bars {_FAULTS[code]}. Try the default preset.", is_warning=True)
            for code in self._faults
            if code not in known
        ]
        spread = float(outputs.std(axis=0).mean())
        return Health(loss, float(values.mean()), sum(rewards) / len(rewards), spread) if learn else None

    def _stop_learning(self) -> None:
        self._learner.import_state(self._last_good)
        self._previous = self._decided = None
        if not self.learning_stopped:
            message = (
                "The networks produced non-finite values. The last saved model is restored, and does not learn until "
                "the next start. If this recurs, lower `[article] learning_rate`."
            )
            self._unsaid.append(Notice("learning_stopped", message, is_warning=True))
        self.learning_stopped = True
