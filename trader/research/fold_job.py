"""One unit of work: train with one seed on a fold's past, then trade its days through the engine."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trader.agents.model_file import Model
from trader.market.bars import COLUMNS, Floats
from trader.research.baselines import RANDOM_RUNS, costs_paid, random_profits
from trader.research.folds import Fold, cut_at
from trader.research.settings import Mode
from trader.research.training import train
from trader.rules.reasons import Reason
from trader.trading.agents import load_agent
from trader.trading.config import TradingConfig
from trader.trading.markets import Market
from trader.trading.replay import replay
from trader.trading.results import Results, read_results
from trader.trading.run_info import recorded_settings

JOB_FORMAT = 1
HALTS = (Reason.DRAWDOWN, Reason.TOTAL_LOSS)

type Outcome = dict[str, NDArray[Any]]
"""Arrays named as in `learning.returns`: a mode, and one of the names that `FoldJob._describe` gives."""


@dataclass(frozen=True)
class FoldJob:
    """Holds all that it needs, so a worker reads no file. It holds no bar from after its fold."""

    config: TradingConfig
    markets: Sequence[Market]
    fold: Fold
    modes: tuple[Mode, ...]

    @cached_property
    def key(self) -> str:
        """The same for the same bars, settings and release."""
        # Which settings were given matters too, since a preset has defaults of its own for the rest.
        idle = {"symbols", "timeframe", "data", "device"}
        settings = [self.config.model_dump(mode="json", exclude=idle, exclude_unset=given) for given in (True, False)]
        specs = [market.spec.model_dump() for market in self.markets]
        fold = self.fold.start_time, self.fold.days.tolist(), self.fold.gap_bars
        described = JOB_FORMAT, version("trader"), settings, specs, fold, self.modes
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        for market in self.markets:
            for bars in filter(None, (market.bars, market.finer_bars)):
                digest.update(bars.timeframe.encode())
                for column in COLUMNS:
                    digest.update(getattr(bars, column).tobytes())
        return digest.hexdigest()[:32]

    def run(self) -> Outcome:
        models = [
            train(self.config, market.spec, self.fold.training_bars(market.bars), start_time=self.fold.start_time)
            for market in self.markets
        ]
        outcome: Outcome = {}
        for mode in self.modes:
            described = self._describe(self._trade(models, learn=mode == "learning"))
            outcome |= {f"{mode}.{name}": np.ascontiguousarray(values) for name, values in described.items()}
        return outcome

    def _trade(self, models: Sequence[Model], *, learn: bool) -> Results:
        config, markets = self.config, self.markets
        agents = [load_agent(each, config, config.terms(m.spec)) for each, m in zip(models, markets, strict=True)]
        with closing(replay(config, markets, agents, start_time=self.fold.test_time, learn=learn)) as journal:
            return read_results(journal.connection)

    def _describe(self, results: Results) -> Outcome:
        """Daily values are shares of the equity at that day's start."""
        fold, rng = self.fold, np.random.default_rng([self.config.seed, self.fold.days.item(0) % 2**32])
        opening, final, lowest = self._daily_equity(results.equity)
        costs, random = np.zeros(len(fold.days)), np.zeros((RANDOM_RUNS, len(fold.days)))
        for market in self.markets:
            trades, terms = results.trades[results.trades["symbol"] == market.spec.name], self.config.terms(market.spec)
            costs += costs_paid(trades, terms, fold)
            random += random_profits(trades, terms, market.bars, fold, rng)
        reasons = results.decisions["reason"]
        halted = results.decisions.loc[reasons.isin(HALTS), "bar_time"].to_numpy(np.int64)
        changes = {"returns": final - opening, "lowest": lowest - opening, "costs": costs, "random": random}
        per_equity = np.divide(1, opening, out=np.zeros(len(opening)), where=opening > 0)
        return {name: change * per_equity for name, change in changes.items()} | {
            "trades": np.array([len(results.trades)]),
            "days_traded": np.array([fold.day_of(halted).min(initial=len(fold.days) - 1) + 1]),
            "reasons": reasons.value_counts().reindex(list(Reason), fill_value=0).to_numpy(),
        }

    def _daily_equity(self, equity: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
        """At each day's start, at its end, and at its worst."""
        # A row is written as the next bar opens, so one at midnight closes the day before.
        by_day = equity.groupby(self.fold.day_of(equity["time"].to_numpy() - 1))
        days, deposit = range(len(self.fold.days)), self.config.account.balance
        final = by_day["equity"].last().reindex(days).ffill().fillna(deposit).to_numpy()
        lowest = np.fmin(by_day["lowest_equity"].min().reindex(days).to_numpy(), final)
        return np.append(deposit, final[:-1]), final, lowest


def fold_jobs(
    config: TradingConfig, markets: Sequence[Market], folds: Sequence[Fold], seeds: int, modes: tuple[Mode, ...]
) -> list[FoldJob]:
    """Fold by fold, with each seed in turn. Settings of the bridge and the daemon never leave this process."""
    trading = TradingConfig(**recorded_settings(config))
    return [
        FoldJob(trading.changed(seed=seed, device={"threads": 1}), cut_at(markets, fold.end_time), fold, modes)
        for fold in folds
        for seed in range(config.seed, config.seed + seeds)
    ]


def joined(outcomes: Sequence[Outcome], seeds: int, name: str) -> Floats:
    """The folds' daily values end to end, with a row for each seed. `outcomes` are in the order of `fold_jobs`."""
    return np.array([np.concatenate([each[name] for each in outcomes[seed::seeds]], axis=-1) for seed in range(seeds)])
