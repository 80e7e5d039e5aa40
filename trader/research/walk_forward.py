"""The walk-forward test: runs every fold and seed, joins what they earned, and judges it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from trader.agents.protocol import Progress, no_progress
from trader.market.bars import DAY_SECONDS, Floats, Ints, iso_time
from trader.research.baselines import buy_and_hold_returns
from trader.research.evaluation import Breach, Evaluation, Figures, FoldResult, SeedResult, Verdict, save_evaluation
from trader.research.fold_job import Outcome, fold_jobs, joined
from trader.research.folds import Fold, days_a_year, walk_forward_folds
from trader.research.settings import EvaluateSettings, Mode
from trader.research.significance import (
    MIN_DAYS,
    MIN_TRADES,
    Significance,
    breach_chances,
    give_verdict,
    measure,
    sharpe_ratio,
)
from trader.research.workers import Workers
from trader.rules.reasons import Reason
from trader.trading.config import TradingConfig
from trader.trading.markets import Market
from trader.trading.run_info import recorded_settings

MODES: tuple[Mode, ...] = ("learning", "frozen")
_OWN_CHOICE = (Reason.ORDERED, Reason.NO_SIGNAL, Reason.WEAK_SIGNAL, Reason.END_OF_DATA, Reason.ROLLOVER)


def evaluate(
    config: TradingConfig,
    settings: EvaluateSettings,
    markets: Sequence[Market],
    folder: Path | None = None,
    *,
    start_time: int = 0,
    progress: Progress = no_progress,
) -> tuple[Evaluation, pd.DataFrame]:
    """The result and its curves. With a `folder` they are saved there, as is each job when it finishes."""
    folds = walk_forward_folds(config, settings, markets, start_time)
    with Workers(settings, config.device, folder, len(folds) * settings.seeds, progress) as workers:
        return judge_folds(config, settings, markets, folds, workers, folder)


def judge_folds(
    config: TradingConfig,
    settings: EvaluateSettings,
    markets: Sequence[Market],
    folds: Sequence[Fold],
    workers: Workers,
    folder: Path | None,
) -> tuple[Evaluation, pd.DataFrame]:
    outcomes = workers.run(fold_jobs(config, markets, folds, settings.seeds, MODES))
    record = TrackRecord(config, settings, markets, folds, outcomes)
    evaluation, curves = record.evaluation(), record.curves()
    if folder:
        save_evaluation(folder, evaluation, curves)
    return evaluation, curves


@dataclass(frozen=True)
class TrackRecord:
    """The folds' outcomes, end to end. Seeds share one price history, so they are averaged into one series."""

    config: TradingConfig
    settings: EvaluateSettings
    markets: Sequence[Market]
    folds: Sequence[Fold]
    outcomes: Sequence[Outcome]

    def evaluation(self) -> Evaluation:
        config, settings, returns = self.config, self.settings, self._series[self.settings.judge]
        found = measure(returns, self._days_a_year, settings.attempts)
        verdict, reason = self._verdict(found)
        results = {name: self._figures(series, None) for name, series in self._series.items()}
        results |= self._both_modes(self.outcomes, settings.seeds)
        return Evaluation(
            verdict=verdict,
            reason=reason,
            judged=settings.judge,
            symbols=[market.spec.name for market in self.markets],
            timeframe=self.markets[0].bars.timeframe,
            preset=config.preset,
            generated=any(market.generated for market in self.markets),
            currency=config.account.currency,
            deposit=config.account.balance,
            first=_date(self._days.item(0)),
            last=_date(self._days.item(-1)),
            days=len(self._days),
            gap_bars=self.folds[0].gap_bars,
            sharpe=results[settings.judge].sharpe,
            sharpe_interval=(found.low, found.high) if found else None,
            deflated_sharpe=found.deflated if found else None,
            attempts=settings.attempts,
            worthwhile_sharpe=settings.worthwhile_sharpe,
            random_beaten=float((_growth(self._random)[:, -1] < _growth(returns)[-1]).mean()),
            results=results,
            folds=[self._fold_result(index) for index in range(len(self.folds))],
            seeds=[self._seed_result(index) for index in range(settings.seeds)],
            breaches=self._breaches(),
            notes=self._notes(results),
            settings=recorded_settings(config),
        )

    def curves(self) -> pd.DataFrame:
        growth = {name: _growth(series) for name, series in self._series.items()}
        growth["random_low"], growth["random_high"] = np.quantile(_growth(self._random), [0.05, 0.95], axis=0)
        growth |= {f"seed_{self.config.seed + i}": row for i, row in enumerate(_growth(self._judged("returns")))}
        dates = pd.to_datetime(np.append(self._days[0] - DAY_SECONDS, self._days), unit="s").rename("date")
        return pd.DataFrame(growth, dates) * self.config.account.balance

    @cached_property
    def _days(self) -> Ints:
        return np.concatenate([fold.days for fold in self.folds])

    @cached_property
    def _days_a_year(self) -> float:
        return days_a_year(self.folds)

    @cached_property
    def _random(self) -> Floats:
        runs: Floats = self._judged("random").mean(axis=0)
        return runs

    @cached_property
    def _series(self) -> dict[str, Floats]:
        """Daily returns. Of the random runs, the one whose result is in the middle stands for all."""
        middle = _growth(self._random)[:, -1].argsort()[len(self._random) // 2]
        return {
            **{mode: joined(self.outcomes, self.settings.seeds, f"{mode}.returns").mean(axis=0) for mode in MODES},
            "doubled_costs": (self._judged("returns") - self._judged("costs")).mean(axis=0),
            "random": self._random[middle],
            "buy_and_hold": np.concatenate([buy_and_hold_returns(self.markets, fold) for fold in self.folds]),
            "flat": np.zeros(len(self._days)),
        }

    @cached_property
    def _hindrance(self) -> Reason | None:
        """What kept the models from trading more often than they traded."""
        totals = sum(outcome[f"{self.settings.judge}.reasons"] for outcome in self.outcomes)
        counts = dict(zip(Reason, np.asarray(totals).tolist(), strict=False))
        commonest = max((reason for reason in counts if reason not in _OWN_CHOICE), key=counts.__getitem__)
        return commonest if counts[commonest] > counts[Reason.ORDERED] else None

    def _judged(self, name: str) -> Floats:
        return joined(self.outcomes, self.settings.seeds, f"{self.settings.judge}.{name}")

    def _verdict(self, found: Significance | None) -> tuple[Verdict, str]:
        settings, days = self.settings, len(self._days)
        trades = self._trades(settings.judge, self.outcomes) // settings.seeds
        if days < MIN_DAYS:
            return "inconclusive", f"Only {days} days were tested, and a verdict needs {MIN_DAYS}."
        if not found and not self._hindrance and days >= self._days_a_year:
            return "no edge", f"The models found nothing worth its costs in {days:,} unseen days."
        if not found or trades < MIN_TRADES:
            return "inconclusive", f"A seed made only {trades} trades, and a verdict needs {MIN_TRADES}."
        earning_seeds = float((_growth(self._judged("returns"))[:, -1] > 1).mean())
        return give_verdict(found, settings.worthwhile_sharpe, settings.attempts, earning_seeds)

    def _figures(self, returns: Floats, trades: int | None) -> Figures:
        growth = _growth(returns)
        return Figures(
            sharpe=sharpe_ratio(returns) * math.sqrt(self._days_a_year) if returns.std() > 0 else None,
            total_return=growth[-1] - 1,
            annual_return=growth[-1] ** (self._days_a_year / len(returns)) - 1,
            drawdown=(1 - growth / np.maximum.accumulate(growth)).max(),
            trades=trades,
        )

    def _fold_result(self, index: int) -> FoldResult:
        fold, seeds = self.folds[index], self.settings.seeds
        outcomes = self.outcomes[index * seeds : (index + 1) * seeds]
        trained = [fold.training_bars(market.bars).between(fold.start_time, None).time for market in self.markets]
        return FoldResult(
            trained_from=_date(min(times.item(0) for times in trained)),
            trained_to=_date(max(times.item(-1) for times in trained)),
            first=_date(fold.test_time),
            last=_date(fold.days.item(-1)),
            halts=sum(self._days_traded(outcome) < len(fold.days) for outcome in outcomes),
            **self._both_modes(outcomes, seeds),
        )

    def _seed_result(self, index: int) -> SeedResult:
        outcomes = self.outcomes[index :: self.settings.seeds]
        return SeedResult(seed=self.config.seed + index, **self._both_modes(outcomes, 1))

    def _both_modes(self, outcomes: Sequence[Outcome], seeds: int) -> dict[str, Figures]:
        return {
            mode: self._figures(
                joined(outcomes, seeds, f"{mode}.returns").mean(axis=0), self._trades(mode, outcomes) // seeds
            )
            for mode in MODES
        }

    def _breaches(self) -> list[Breach]:
        """From single seeds, since an average is smoother than any model that a user would run."""
        returns, lowest = (
            np.concatenate([each[f"{self.settings.judge}.{name}"][: self._days_traded(each)] for each in self.outcomes])
            for name in ("returns", "lowest")
        )
        return breach_chances(returns, lowest, self._days_a_year, self.config.risk)

    def _notes(self, results: dict[str, Figures]) -> list[str]:
        judged, notes = results[self.settings.judge], []
        if judged.total_return > 0 >= results["doubled_costs"].total_return:
            notes.append("The profit is gone at doubled costs. Put your broker's own in [costs].")
        if self.settings.judge == "learning" and (results["frozen"].sharpe or 0) > max(judged.sharpe or 0, 0) + 1:
            notes.append("The models did clearly better frozen than learning.")
        daily = f"{self.settings.judge}.returns"
        if halts := sum(self._days_traded(outcome) < len(outcome[daily]) for outcome in self.outcomes):
            notes.append(f"A loss limit ended {halts} of {len(self.outcomes)} runs early; their later days are flat.")
        if self._hindrance:
            notes.append(f"Many bars went untraded for `{self._hindrance}`. {self._hindrance.meaning}")
        return notes

    def _days_traded(self, outcome: Outcome) -> int:
        return int(outcome[f"{self.settings.judge}.days_traded"][0])

    @staticmethod
    def _trades(mode: Mode, outcomes: Sequence[Outcome]) -> int:
        return sum(int(outcome[f"{mode}.trades"][0]) for outcome in outcomes)


def _growth(returns: Floats) -> Floats:
    """Equity from a start of 1, along the last axis."""
    return np.cumprod(np.insert(np.maximum(1 + returns, 0), 0, 1, axis=-1), axis=-1, dtype=np.float64)


def _date(time: int) -> str:
    return iso_time(time)[:10]
