"""Training on recorded bars: first on the earlier ones, judged on the rest, and at the end on all."""

import math
from typing import Any

import numpy as np

from trader.agents.ddpg import actions as act
from trader.agents.ddpg.evidence import Evidence
from trader.agents.ddpg.forecast import Forecast, describe
from trader.agents.ddpg.history import History
from trader.agents.ddpg.networks import new_learner, set_rate
from trader.agents.ddpg.record import Record
from trader.agents.ddpg.settings import DdpgSettings
from trader.agents.ddpg.simulator import Simulator
from trader.agents.ddpg.state import LAYOUTS, WARM_UP_BARS, WINDOW_BARS
from trader.agents.jobs import fingerprint, model_info, unfinished_work
from trader.agents.model_file import Model
from trader.agents.protocol import TrainingJob
from trader.errors import InputError
from trader.settings import Settings

MIN_BARS = 300
"""To learn from, beside those that the indicators and the longest trade need."""
_STAGES = 20
"""A checkpoint is judged, and the work saved, after each."""
_FINISHING_STAGES = 5
_FIRST_JUDGED_STAGE = 10
_CHUNK_ROWS = 2048
_MOST_REFILL_UPDATES = 500
_DRAWS_A_ROW = 3
"""Scoring a trade costs more than learning from it."""
_RATE_UPDATES = 25
_LAST_RATE_SHARE = 0.02
_BEST = "best."


class _Milestone(Settings):
    """Where unfinished training stands."""

    job: str
    stages_done: int = 0
    forecast: Forecast = ()
    best_stage: int = 0
    best: Evidence = Evidence()


def train(job: TrainingJob, settings: DdpgSettings) -> Model:
    return _Training(job, settings).run()


class _Training:
    def __init__(self, job: TrainingJob, settings: DdpgSettings) -> None:
        self._job, self._settings = job, settings
        self._bars = bars = job.bars[max(0, job.bars.count_before(job.start_time) - WINDOW_BARS) :]
        history = History(LAYOUTS[settings.network], bars.timeframe, 0)
        self._simulator = simulator = Simulator(history, settings, job.terms, job.risk)
        self._first = max(WARM_UP_BARS, bars.count_before(job.start_time))
        self._end = len(bars) - simulator.outcome_bars
        count, needed = self._end - self._first, MIN_BARS + 2 * simulator.outcome_bars
        if count < needed:
            raise InputError(
                f"Training needs {needed - count:,} more bars than the {len(job.bars.between(job.start_time, None)):,} "
                "that it was given, and some years of them to find an edge. Use a longer history, or widen --from "
                "and --to."
            )
        history.extend(bars)
        history.find(bars.time.item(-1))
        self._held_out = self._end - int(count * settings.held_out)
        updates = min(settings.updates, settings.max_passes * count // settings.batch_size)
        self._stage_updates = max(1, updates // _STAGES)
        self._refill_updates = min(self._stage_updates, _MOST_REFILL_UPDATES)
        replay_rows = self._refill_updates * settings.batch_size // _DRAWS_A_ROW
        self._learner = new_learner(settings, count, job.seed, replay_rows)
        self._milestone = _Milestone(job=fingerprint(job, settings))
        self._best_tensors: dict[str, Any] = {}

    def run(self) -> Model:
        self._resume()
        for stage in range(self._milestone.stages_done, _STAGES):
            self._run_stage(stage)
            self._save(stages_done=stage + 1)
        if self._job.resume_path:
            self._job.resume_path.unlink(missing_ok=True)
        return self._model()

    def _run_stage(self, stage: int) -> None:
        judged_stages, simulator, learner = _STAGES - _FINISHING_STAGES, self._simulator, self._learner
        holds_out = self._held_out < self._end and stage < judged_stages
        end = self._held_out - simulator.outcome_bars if holds_out else self._end
        if stage in (0, judged_stages):
            self._milestone = self._milestone.model_copy(update={"forecast": simulator.fit_forecast(self._first, end)})
        simulator.history.use(self._milestone.forecast)
        if stage == judged_stages and self._best_tensors:
            learner.import_state(self._best_tensors)

        rng, total = np.random.default_rng([self._job.seed, stage]), _STAGES * self._stage_updates
        updates = range(stage * self._stage_updates, (stage + 1) * self._stage_updates)
        for done in updates[:: self._refill_updates]:
            # Every bar as often as any other, so that sampling adds no noise to the market's own.
            index = np.resize(rng.permutation(np.arange(self._first, end)), learner.settings.replay_rows)
            for first in range(0, len(index), _CHUNK_ROWS):
                learner.remember(simulator.explore(index[first : first + _CHUNK_ROWS], rng))
            last = min(done + self._refill_updates, updates.stop)
            for step in range(done, last, _RATE_UPDATES):
                set_rate(learner, self._settings.learning_rate * _rate_share(step / total))
                learner.update(min(_RATE_UPDATES, last - step))
                self._job.progress(min(step + _RATE_UPDATES, last), total, self._note())
        if not learner.is_finite():
            raise InputError("Training produced non-finite values. Lower `[ddpg] learning_rate`, and check the bars.")
        if holds_out and stage + 1 >= (_FIRST_JUDGED_STAGE if self._job.keep == "best" else judged_stages):
            self._judge(stage + 1)

    def _judge(self, stage: int) -> None:
        first, simulator = self._held_out, self._simulator
        actions = simulator.masked(first, simulator.flat_actions(self._learner, first, self._end))
        outcomes = simulator.shadow_trade(first, actions)
        evidence = Evidence().after(outcomes, self._bars.time[first : self._end], self._settings.max_hold_bars)
        if not self._best_tensors or evidence.profit.t >= self._milestone.best.profit.t:
            self._milestone = self._milestone.model_copy(update={"best": evidence, "best_stage": stage})
            self._best_tensors = self._learner.export_state()

    def _note(self) -> str:
        return f"held-out t = {self._milestone.best.profit.t:.1f}" if self._best_tensors else "learning"

    def _model(self) -> Model:
        best, time = self._milestone.best, self._bars.time
        record = Record(
            trained_bars=self._end - self._first,
            reviewed_time=time.item(-1),
            weighed_time=time.item(-2),
            evidence=best.less_selection() if self._job.keep == "best" else best,
            forecast=self._milestone.forecast,
        )
        info = model_info(self._job, self._settings, record.model_dump(mode="json"), self._summary(record))
        return Model(info, self._learner.export_state())

    def _summary(self, record: Record) -> str:
        settings, stage = self._settings, self._milestone.best_stage
        sentences = [f"Made {_STAGES * self._stage_updates:,} updates on {record.trained_bars:,} bars."]
        if record.forecast:
            sentences.append(describe(record.forecast, LAYOUTS[settings.network].names))
        if stage:
            which = "did best" if self._job.keep == "best" else "was judged"
            sentences.append(
                f"The checkpoint after {stage * self._stage_updates:,} {which} on the last "
                f"{self._end - self._held_out:,} bars, which were held out; it was then finished on all."
            )
        actions = self._simulator.flat_actions(self._learner, max(self._first, self._end - 5000), self._end)
        if not (np.abs(act.signals(actions)) >= settings.min_size).any():
            outcome = "so only probation's trades are made" if settings.probation else "so it will not trade"
            sentences.append(f"It finds no trade that is worth its costs, {outcome}.")
        if self._least_risk() > self._job.risk.per_trade * self._job.terms.account.balance:
            sentences.append(
                "Even the minimum lot would now risk more than `[risk] per_trade` of `[account] balance`, so most "
                "orders will be refused. Use faster bars or a larger account."
            )
        if fault := act.output_fault(actions):
            sentences.append(f"On the latest bars {fault}.")
        return " ".join([*sentences, record.standing(settings.probation)])

    def _least_risk(self) -> float:
        """What the minimum lot loses at the nearest stop, on the latest bars."""
        terms, deviation = self._job.terms, np.median(self._simulator.history.deviation[-WARM_UP_BARS:])
        stop, _ = act.distances(0, 0, deviation)
        return float(terms.spec.min_lots * stop * terms.money_per_price(self._bars.close[-1]))

    def _save(self, **changes: Any) -> None:
        self._milestone = self._milestone.model_copy(update=changes)
        if self._job.resume_path:
            tensors = self._learner.export_state() | {_BEST + name: best for name, best in self._best_tensors.items()}
            info = model_info(self._job, self._settings, self._milestone.model_dump(mode="json"))
            Model(info, tensors).save(self._job.resume_path)

    def _resume(self) -> None:
        if saved := unfinished_work(self._job, self._milestone.job):
            self._milestone = _Milestone(**saved.info.state)
            tensors = saved.tensors
            self._learner.import_state({name: tensors[name] for name in tensors if not name.startswith(_BEST)})
            self._best_tensors = {name.removeprefix(_BEST): tensors[name] for name in tensors if name.startswith(_BEST)}


def _rate_share(done: float) -> float:
    """Falls along a cosine. Late, small steps let the penalty on inputs settle those that matter from the rest."""
    return _LAST_RATE_SHARE + (1 - _LAST_RATE_SHARE) * (1 + math.cos(math.pi * done)) / 2
