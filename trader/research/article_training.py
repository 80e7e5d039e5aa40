"""Trains the `article` preset as the article does: by trading the same bars again and again, learning as it goes."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from trader.agents.article.agent import WATCHED_BARS, ArticleAgent, untrained_tensors
from trader.agents.article.state import WARM_UP_BARS
from trader.agents.jobs import fingerprint, model_info, unfinished_work
from trader.agents.model_file import Model
from trader.agents.protocol import Progress, TrainingJob, no_progress
from trader.errors import InputError
from trader.market.bars import Bars
from trader.settings import Settings
from trader.trading.config import TradingConfig
from trader.trading.markets import Market
from trader.trading.replay import replay
from trader.trading.results import read_results

DEFAULT_BAR_STEPS = 50_000
MIN_BARS = 2 * WATCHED_BARS
_HELD_OUT_SHARE = 0.2
_BEST = "best."


class Run(Settings):
    """What one replay came to."""

    trades: int
    net_profit: float
    corrections: int
    """Bars on which an output was out of range."""
    halted: bool
    """The guard stopped its trading for good."""


class _Milestone(Settings):
    """Where unfinished training stands."""

    job: str
    passes: tuple[Run, ...] = ()
    best_pass: int = 0
    best: Run | None = None
    """On the held-out bars."""


def train(job: TrainingJob, config: TradingConfig) -> Model:
    """The model's state lists every pass, as `passes`."""
    return _Training(job, config).run()


class _Training:
    def __init__(self, job: TrainingJob, config: TradingConfig) -> None:
        self._job, self._config, self._settings = job, config, config.article
        bars = job.bars
        first = max(bars.count_before(job.start_time), WARM_UP_BARS)
        if len(bars) - first < MIN_BARS:
            raise InputError(
                f"Training needs {MIN_BARS} bars after {WARM_UP_BARS} of warm-up, and has "
                f"{max(len(bars) - first, 0)}. Use a longer history, or widen --from and --to."
            )
        self._first = first
        self._end = len(bars) - (int(_HELD_OUT_SHARE * (len(bars) - first)) if job.keep == "best" else 0)
        self._pass_count = self._settings.passes or max(1, DEFAULT_BAR_STEPS // (self._end - first))
        # More passes carry on from fewer, so their number is no part of the job.
        self._milestone = _Milestone(job=fingerprint(job, self._settings.model_copy(update={"passes": None})))
        self._tensors = untrained_tensors(self._settings, job.seed)
        self._best_tensors: dict[str, Any] = {}

    def run(self) -> Model:
        self._resume()
        diverged = False
        while len(self._milestone.passes) < self._pass_count and not diverged:
            diverged = not self._run_pass()
        if not self._milestone.passes:
            raise InputError("Training produced non-finite values. Lower `[article] learning_rate`.")
        return self._finish(diverged)

    def _run_pass(self) -> bool:
        """Returns False, and keeps nothing of the pass, if it produced non-finite values."""
        agent = self._agent(self._tensors)
        run = self._replay(agent, self._job.bars[: self._end], self._first, learn=True, progress=self._report)
        agent.sync_targets()
        tensors = agent.model().tensors
        if agent.learning_stopped:
            return False
        self._tensors, best = tensors, self._milestone.best
        changes: dict[str, Any] = {"passes": (*self._milestone.passes, run)}
        if self._job.keep == "best":
            judged = self._replay(self._agent(tensors), self._job.bars, self._end, learn=False)
            # Not trading at all would beat every loser, and teach the user nothing.
            if best is None or (judged.trades > 0, judged.net_profit) >= (best.trades > 0, best.net_profit):
                changes |= {"best": judged, "best_pass": len(changes["passes"])}
                self._best_tensors = tensors
        self._milestone = self._milestone.model_copy(update=changes)
        if self._job.resume_path:
            both = tensors | {_BEST + name: tensor for name, tensor in self._best_tensors.items()}
            info = model_info(self._job, self._settings, self._milestone.model_dump(mode="json"))
            Model(info, both).save(self._job.resume_path)
        return True

    def _agent(self, tensors: dict[str, Any]) -> ArticleAgent:
        return ArticleAgent(Model(model_info(self._job, self._settings, {}), tensors), self._settings, self._job.terms)

    def _replay(
        self, agent: ArticleAgent, bars: Bars, first: int, *, learn: bool, progress: Progress = no_progress
    ) -> Run:
        market, start_time = Market(self._job.terms.spec, bars), bars.time.item(first)
        journal = replay(self._config, [market], [agent], start_time=start_time, learn=learn, progress=progress)
        with closing(journal):
            summary, halt = read_results(journal.connection).summary, journal.meta("engine")["guard"]["halt"]
        trades, profit = summary["trades"], summary["net_profit"]
        return Run(trades=trades, net_profit=profit, corrections=agent.corrections, halted=bool(halt))

    def _report(self, done: int, total: int, note: str) -> None:
        passes = len(self._milestone.passes)
        self._job.progress(passes * total + done, self._pass_count * total, f"pass {passes + 1}, {note}")

    def _finish(self, diverged: bool) -> Model:
        milestone, tensors = self._milestone, self._best_tensors or self._tensors
        agent = self._agent(tensors)
        frozen = self._replay(agent, self._job.bars[: self._end], self._first, learn=False)
        count = len(milestone.passes)
        sentences = [f"Made {count:,} pass{'es' * (count > 1)} over {self._end - self._first:,} bars."]
        if diverged:
            sentences.append("The next produced non-finite values, so training stopped at the last good model.")
        if milestone.best:
            sentences.append(
                f"Kept pass {milestone.best_pass:,}, the best on the last {len(self._job.bars) - self._end:,} bars, "
                f"which were held out: there {_describe(milestone.best)}."
            )
        sentences += [f"On the bars that it trained on, without learning, {_describe(frozen)}.", agent.standing()]
        model = agent.model()
        state = {"passes": milestone.model_dump(mode="json")["passes"], "faults": model.info.state["faults"]}
        return replace(model, info=model_info(self._job, self._settings, state, " ".join(sentences)))

    def _resume(self) -> None:
        saved = unfinished_work(self._job, self._milestone.job)
        if saved and len(saved.info.state["passes"]) <= self._pass_count:
            self._milestone, tensors = _Milestone(**saved.info.state), saved.tensors
            self._tensors = {name: tensors[name] for name in tensors if not name.startswith(_BEST)}
            self._best_tensors = {name.removeprefix(_BEST): tensors[name] for name in tensors if name.startswith(_BEST)}


def _describe(run: Run) -> str:
    if not run.trades:
        return "it makes no trades"
    return f"it makes {run.trades:,} trades for {run.net_profit:+,.2f}" + ", until the guard halts it" * run.halted
