"""The DDPG agent at work: it decides, weighs its own shadow trades, and learns."""

import math

import numpy as np

from trader.agents.ddpg import actions as act
from trader.agents.ddpg import probation
from trader.agents.ddpg.evidence import BLOCK_BARS, Evidence
from trader.agents.ddpg.history import History
from trader.agents.ddpg.networks import new_learner
from trader.agents.ddpg.online import OnlineLearning
from trader.agents.ddpg.orders import Sizer
from trader.agents.ddpg.record import Record
from trader.agents.ddpg.settings import DdpgSettings
from trader.agents.ddpg.shadow import Shadow
from trader.agents.ddpg.simulator import Simulator
from trader.agents.ddpg.state import LAYOUTS, WARM_UP_BARS, WINDOW_BARS
from trader.agents.model_file import Model
from trader.agents.protocol import Decision, Health, Notice, Review, Situation
from trader.market.bars import Bars, iso_time
from trader.rules.limits import RiskSettings
from trader.rules.reasons import Reason
from trader.rules.terms import Terms

_MOST_WEIGHED_BARS = 2400
"""Of a gap since the last review."""
_WATCHED_BARS = 240
_CHECK_OUTPUTS_EVERY_BLOCKS = 5
_NOTHING = Review()


class DdpgAgent:
    def __init__(self, model: Model, settings: DdpgSettings, terms: Terms, risk: RiskSettings) -> None:
        self._info, self._settings = model.info, settings
        self._record = Record.of(model)
        self._reviewed_time = self._record.reviewed_time
        self._trained_to = model.info.trained_to
        self._learner = new_learner(settings, self._record.trained_bars, model.info.seed)
        self._learner.import_state(model.tensors)
        self._last_good = model.tensors
        self._learning_stopped = False
        self._history = History(LAYOUTS[settings.network], model.info.timeframe, self.history_bars)
        self._simulator = Simulator(self._history, settings, terms, risk)
        self._history.use(self._record.forecast)
        self._online = OnlineLearning(self._learner, self._simulator, model.info.seed)
        self._shadow = Shadow(self._learner, self._simulator)
        self._sizer = Sizer(terms, settings.max_hold_bars, self._simulator.risk_limit)
        self._block_seconds = BLOCK_BARS * model.info.timeframe.seconds
        self._share = self._earned_share()
        self._shift: dict[int, tuple[list[float], bool]] = {}
        """On probation, for the known bars of one shift: the action, and whether it is the one to trade."""

    @property
    def history_bars(self) -> int:
        settings = self._settings
        return max(settings.memory_bars, _MOST_WEIGHED_BARS) + WINDOW_BARS + 2 * settings.max_hold_bars + 1000

    @property
    def reviewed_time(self) -> int:
        return self._reviewed_time

    def observe(self, bars: Bars) -> None:
        self._history.extend(bars)
        self._shadow.forget()

    def decide(self, bar_time: int, situation: Situation) -> Decision:
        index, sizer = self._history.find(bar_time), self._sizer
        if index < WARM_UP_BARS:
            return Decision(reason=Reason.WARMING_UP)
        if not self._simulator.may_enter_after(bar_time):  # Such as before gold's nightly break.
            return Decision(reason=Reason.ROLLOVER)
        if not situation.trade_budget > 0:
            return Decision(reason=Reason.TRADE_RISK)
        sizer.prepare(situation, self._history.deviation.item(index), self._share)
        if not self._share:
            return self._probation_decision(bar_time, index, situation.account.is_real)
        action = self._learner.act(self._history.rows[index], sizer.side_input(), target=True)
        return sizer.decision(action.tolist(), self._settings.min_size)

    def review(self, bar_time: int, situation: Situation | None, learn: bool) -> Review:
        if bar_time <= self._reviewed_time:
            return _NOTHING
        block = bar_time // self._block_seconds
        is_new_block = block != self._reviewed_time // self._block_seconds
        self._reviewed_time, learn = bar_time, learn and not self._learning_stopped
        index = self._history.find(bar_time)
        review = self._close_block(index, block, learn) if is_new_block else _NOTHING
        if learn and self._online.step(self._record, bar_time // self._info.timeframe.seconds):
            self._trained_to = bar_time
            self._forget_actions()
            if not self._learner.is_finite():
                return Review(notices=[*review.notices, self._stop_learning()])
        return review

    def standing(self) -> str:
        return self._record.standing(self._settings.probation)

    def sync_targets(self) -> None:
        self._learner.soft_sync(self._settings.tau)
        self._forget_actions()

    def model(self) -> Model:
        state = self._record.changed(reviewed_time=self._reviewed_time).model_dump(mode="json")
        info = self._info.model_copy(update={"state": state, "trained_to": self._trained_to})
        return Model(info, self._learner.export_state())

    def _earned_share(self) -> float:
        return self._record.evidence.size if self._settings.probation else 1.0

    def _forget_actions(self) -> None:
        self._shift = {}
        self._shadow.forget()

    def _probation_decision(self, bar_time: int, index: int, is_real: bool) -> Decision:
        action, is_strongest = self._shift.get(bar_time) or self._probation_action(index)
        signal = action[act.BUY] - action[act.SELL]
        if math.isfinite(signal) and (is_real or not is_strongest):
            return Decision((), Reason.PROBATION if is_real else Reason.WEAK_SIGNAL, signal)
        if abs(signal) < self._settings.min_size:
            # The actor has not learned how long to hold what it would not trade, and a short trade risks least.
            action = [*action[: act.HOLD], 0.0, *action[act.HOLD + 1 :]]
        return self._sizer.decision(action, None)

    def _probation_action(self, index: int) -> tuple[list[float], bool]:
        time, timeframe = self._history.bars.time, self._info.timeframe
        seconds = probation.shift_seconds(timeframe)
        start_time = time.item(index) // seconds * seconds
        start, end = time.searchsorted([start_time, start_time + seconds]).tolist()
        start = max(WARM_UP_BARS, start)
        first = max(WARM_UP_BARS, start - probation.past_bars(timeframe))
        # Later bars of the shift come along in a replay, but no row's action or choice depends on a later one.
        actions = self._shadow.actions(first, end)
        chosen = first + probation.strongest(time[first:end] // seconds, np.abs(act.signals(actions)))
        bars = zip(range(start, end), time[start:end].tolist(), actions[start - first :].tolist(), strict=True)
        self._shift = {bar_time: (action, bar == chosen) for bar, bar_time, action in bars}
        return self._shift[time.item(index)]

    def _close_block(self, index: int, block: int, learn: bool) -> Review:
        """Add the shadow trades that have ended to the evidence."""
        simulator, bars, was_earned = self._simulator, self._history.bars, bool(self._share)
        end = index - simulator.outcome_bars + 1
        first = max(bars.count_before(self._record.weighed_time + 1), WARM_UP_BARS, end - _MOST_WEIGHED_BARS)
        if first >= end:
            return _NOTHING
        outcomes = self._shadow.outcomes(first, end)
        evidence = self._record.evidence.after(outcomes, bars.time[first:end], self._settings.max_hold_bars)
        self._record = self._record.changed(evidence=evidence, weighed_time=bars.time.item(end - 1))
        notices = [self._start_afresh()] if evidence.has_ended else []
        self._share = self._earned_share()
        if bool(self._share) != was_earned and not notices:
            notices.append(Notice("size_earned" if self._share else "probation", self.standing(), not self._share))
        if block % _CHECK_OUTPUTS_EVERY_BLOCKS == 0 and index >= WARM_UP_BARS + _WATCHED_BARS:
            notices += self._check_outputs(index)
        if not learn:
            return Review(notices=notices)
        actions = self._shadow.actions(first, end)
        self._record, self._last_good = self._online.refit(self._record, block), self._learner.export_state()
        self._forget_actions()
        predicted = float(simulator.predicted_results(self._learner, first, actions).mean())
        spread = float(act.signals(actions).std())
        return Review(Health(self._learner.critic_loss(), predicted, outcomes[0].mean(), spread), notices)

    def _start_afresh(self) -> Notice:
        skill, profit = self._record.evidence.skill, self._record.evidence.profit
        self._record = self._record.changed(evidence=Evidence())
        if not skill.has_ended:
            message = f"Simulated trades have not paid their costs since about {iso_time(profit.doubt_since)}."
            return Notice("probation", f"{message} {self.standing()}", is_warning=True)
        self._record = self._record.changed(changed_time=skill.doubt_since)
        message = (
            f"The model's signals have stopped predicting prices since about {iso_time(skill.doubt_since)}, "
            f"so only the bars since then are learned from. {self.standing()}"
        )
        return Notice("market_changed", message, is_warning=True)

    def _check_outputs(self, index: int) -> list[Notice]:
        fault = act.output_fault(self._shadow.raw_actions(index - _WATCHED_BARS, index))
        is_news = fault and fault != self._record.output_fault
        self._record = self._record.changed(output_fault=fault)
        message = f"Over the last {_WATCHED_BARS} bars {fault}. Train it again, or use `trader rollback`."
        return [Notice("degenerate_outputs", message, is_warning=True)] if is_news else []

    def _stop_learning(self) -> Notice:
        self._learner.import_state(self._last_good)
        self._learning_stopped = True
        message = (
            "Learning produced non-finite values. The last good model is restored and trades on, "
            "without learning until the next start. If this recurs, lower `[ddpg] online_rate`."
        )
        return Notice("learning_stopped", message, is_warning=True)
