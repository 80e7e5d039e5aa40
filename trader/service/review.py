"""Replays a daemon's bars with the models that it began with, to show what its learning has been worth."""

from copy import replace
from pathlib import Path
from typing import Any, cast

import pandas as pd

from trader.agents.model_file import Model
from trader.agents.protocol import Agent, Decision, Progress, Situation, no_progress
from trader.errors import InputError
from trader.market.bar_file import read_bars
from trader.market.bars import Bars, Timeframe
from trader.report.curves import AccountCurves, journal_bars
from trader.report.fills import compare_fills, simulator_config
from trader.report.review import FrozenRun, Review
from trader.rules.reasons import Reason
from trader.service.model_store import ModelStore
from trader.trading.agents import load_agent
from trader.trading.journal import read_journal
from trader.trading.markets import Market
from trader.trading.replay import replay
from trader.trading.results import Results, read_results, take_results

ABSENCES = (Reason.STALE_BAR, Reason.STALE_QUOTE, Reason.PAUSED, Reason.TRADING_DISABLED, Reason.JOURNAL_UNWRITABLE)


def load_reviewed(
    folder: Path, *, replay_frozen: bool, progress: Progress = no_progress
) -> tuple[Results, Review | None]:
    """A folder's results and, if they are a daemon's and it has seen a bar, their review."""
    with read_journal(folder) as connection:
        results = read_results(connection)
        if results.info.mode == "replay" or not len(results.decisions):
            return results, None
        orders = pd.read_sql_query("SELECT * FROM orders ORDER BY time", connection)
    return results, _review(results, orders, folder if replay_frozen else None, progress)


def _review(results: Results, orders: pd.DataFrame, folder: Path | None, progress: Progress) -> Review:
    frozen, why_not = None, "To compare it with the frozen model that it began with, run `trader report`."
    try:
        fills = compare_fills(results, orders)
    except InputError as error:
        return Review(AccountCurves.of(results), why_missing=f"The simulator cannot trade this account. {error}")
    if folder is not None:
        try:
            frozen = _replay_frozen(results, folder, progress)
        except InputError as error:
            why_not = f"The model that it began with cannot be replayed. {error}"
    return Review(AccountCurves.of(results), fills, frozen, why_not)


def _replay_frozen(results: Results, folder: Path, progress: Progress) -> FrozenRun:
    config = simulator_config(results, max(float(results.equity["equity"].iloc[0]), 0.01))
    markets, agents, decisions = [], [], results.decisions
    for symbol, bars in journal_bars(results).items():
        store, spec = ModelStore(folder, symbol), results.info.symbols[symbol].spec
        agent = load_agent(Model.load(store.first), config, config.terms(spec))
        history = _history(store.folder / "history.csv", bars.timeframe)
        markets.append(Market(spec, history.between(None, bars.time.item(0)) + bars))
        own = decisions[decisions["symbol"] == symbol]
        absences = set(own["bar_time"][own["reason"].isin(ABSENCES)].tolist())
        agents.append(_Shadow(agent, bars.time.item(0), absences, Reason.PROBATION in results.summary["reasons"]))
    start_time = int(decisions["bar_time"].min())
    frozen = take_results(replay(config, markets, cast(list[Agent], agents), start_time=start_time, progress=progress))
    return FrozenRun(AccountCurves.of(frozen), len(frozen.trades), sum(agent.missed_orders for agent in agents))


def _history(path: Path, timeframe: Timeframe) -> Bars:
    """The bars from before the first start. A daemon that began at a file's first bar had none."""
    if path.is_file() and path.read_bytes().count(b"\n") <= 2:
        return Bars.empty(timeframe)
    return read_bars(path, timeframe=timeframe)


class _Shadow:
    """An agent that may trade only when the daemon could have, so that downtime is not blamed on learning."""

    def __init__(self, agent: Agent, first_bar_time: int, absences: set[int], is_real: bool) -> None:
        self._agent, self._first_bar_time, self._absences, self._is_real = agent, first_bar_time, absences, is_real
        self.missed_orders = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)

    def decide(self, bar_time: int, situation: Situation) -> Decision:
        if bar_time < self._first_bar_time:
            return Decision()
        account = replace(situation.account, is_real=self._is_real)
        decision = self._agent.decide(bar_time, replace(situation, account=account))
        if bar_time not in self._absences:
            return decision
        self.missed_orders += len(decision.proposals)
        return Decision()
