"""Searches settings on the earlier bars, and judges the winner once on a final stretch that no trial saw."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import optuna
import pandas as pd
from optuna.distributions import BaseDistribution

from trader.agents.protocol import Progress, no_progress
from trader.files import write_atomically
from trader.research.evaluation import Evaluation
from trader.research.fold_job import fold_jobs, joined
from trader.research.folds import cut_at, days_a_year, gap_bars, lay_folds, shared_days, walk_forward_folds
from trader.research.search_space import distributions, with_values
from trader.research.settings import EvaluateSettings, SearchSettings
from trader.research.significance import sharpe_ratio
from trader.research.walk_forward import judge_folds
from trader.research.workers import Workers
from trader.trading.config import TradingConfig
from trader.trading.markets import Market

TRIALS_NAME = "trials.csv"
BATCH_TRIALS = 8
"""Trials chosen together. It is fixed, so that the result does not depend on the number of workers."""


class Trial(NamedTuple):
    values: dict[str, Any]
    """What it changes in the config."""
    sharpe: float


class Found(NamedTuple):
    trials: list[Trial]
    best: Trial
    evaluation: Evaluation
    """Of the best trial, on the final stretch."""


def search(
    config: TradingConfig,
    settings: SearchSettings,
    judging: EvaluateSettings,
    markets: Sequence[Market],
    folder: Path,
    *,
    start_time: int = 0,
    final_time: int | None = None,
    progress: Progress = no_progress,
) -> Found:
    """The final stretch begins at `final_time`, or else is the last `final_share` of the days."""
    space, days = distributions(config, settings.space), shared_days(markets, start_time)
    first = round(len(days) * (1 - settings.final_share)) if final_time is None else days.searchsorted(final_time)
    [final] = lay_folds(markets, start_time, days[first:], 1, gap_bars(config, judging))
    trying = judging.model_copy(update={"folds": settings.folds, "seeds": settings.seeds})
    total = settings.trials * settings.folds * settings.seeds + judging.seeds
    with Workers(judging, config.device, folder, total, progress) as workers:
        earlier = _Trials(config, trying, cut_at(markets, final.test_time), start_time, workers)
        trials = earlier.optimise(space, settings.trials)
        table = pd.DataFrame([{"sharpe": trial.sharpe, **trial.values} for trial in trials], dtype=object)
        write_atomically(folder / TRIALS_NAME, table.to_csv(index_label="trial").encode())

        best = max(trials, key=lambda trial: trial.sharpe)
        winner = with_values(config, best.values)
        judging = judging.model_copy(update={"attempts": judging.attempts - 1 + len(trials)})
        folds = lay_folds(markets, start_time, final.days, 1, gap_bars(winner, judging))
        evaluation, _ = judge_folds(winner, judging, markets, folds, workers, folder)
    return Found(trials, best, evaluation)


class _Trials(NamedTuple):
    """Short walk-forward tests. An interrupted search asks for the same trials again, and finds their jobs done."""

    config: TradingConfig
    settings: EvaluateSettings
    markets: Sequence[Market]
    start_time: int
    workers: Workers

    def optimise(self, space: dict[str, BaseDistribution], count: int) -> list[Trial]:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(n_startup_trials=BATCH_TRIALS - 1, seed=self.config.seed % 2**32)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        trials: list[Trial] = []
        while len(trials) < count:
            unchanged: list[dict[str, Any]] = [] if trials else [{}]
            asked = [study.ask(space) for _ in range(min(BATCH_TRIALS, count - len(trials)) - len(unchanged))]
            batch = self._score([*unchanged, *(each.params for each in asked)])
            for each, trial in zip(asked, batch[len(unchanged) :], strict=True):
                study.tell(each, trial.sharpe)
            trials += batch
        return trials

    def _score(self, batch: Sequence[dict[str, Any]]) -> list[Trial]:
        settings, jobs = self.settings, []
        for values in batch:
            config = with_values(self.config, values)
            folds = walk_forward_folds(config, settings, self.markets, self.start_time)
            jobs += fold_jobs(config, self.markets, folds, settings.seeds, (settings.judge,))
        outcomes, size, trials = self.workers.run(jobs), settings.folds * settings.seeds, []
        for index, values in enumerate(batch):
            returns = joined(outcomes[index * size : (index + 1) * size], settings.seeds, f"{settings.judge}.returns")
            trials.append(Trial(values, sharpe_ratio(returns.mean(axis=0)) * math.sqrt(days_a_year(folds))))
        return trials
