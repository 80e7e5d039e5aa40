"""Keeps the daemon's models on disk, and takes up those that the operator installs."""

import time
from pathlib import Path

from trader.agents.model_file import Model
from trader.errors import InputError
from trader.service.model_store import ModelStore
from trader.service.settings import ServiceConfig
from trader.trading.agents import load_agent
from trader.trading.engine import Engine
from trader.trading.lane import MOST_MISSED_BARS, Lane

MOST_UNSAVED_BARS = MOST_MISSED_BARS // 4
"""A fast feed is saved by bars rather than minutes, so that a restart can always review all that was not saved."""


class Checkpoints:
    def __init__(self, config: ServiceConfig, engine: Engine, state_dir: Path) -> None:
        self._config, self._engine = config, engine
        self._stores = {symbol: ModelStore(state_dir, symbol) for symbol in engine.lanes}
        self._saved_at = time.monotonic()
        self._saved_bar_counts = {
            symbol: lane.bar_count - len(lane.unreviewed) for symbol, lane in engine.lanes.items()
        }
        self._is_failing = False

    def save_if_due(self) -> None:
        is_time = time.monotonic() - self._saved_at >= 60 * self._config.daemon.checkpoint_minutes
        for symbol, lane in self._engine.lanes.items():
            unsaved_bars = lane.bar_count - len(lane.unreviewed) - self._saved_bar_counts[symbol]
            if unsaved_bars >= (1 if is_time else MOST_UNSAVED_BARS):
                self._save(lane)
        if is_time:
            self._saved_at = time.monotonic()

    def save_at_shutdown(self, *, learned: bool) -> None:
        for lane in self._engine.lanes.values():
            if learned:
                lane.agent.sync_targets()
            self._save(lane)

    def take_up_installed(self) -> None:
        engine = self._engine
        for symbol, store in self._stores.items():
            if not store.incoming.exists() or self._is_failing:
                continue
            lane = engine.lanes[symbol]
            try:
                lane.agent = load_agent(Model.load(store.incoming), self._config, engine.broker.terms(symbol))
            except InputError as error:
                store.incoming.replace(store.incoming.with_stem("refused"))
                engine.announce("error", "model_refused", str(error), symbol)
                continue
            lane.load_history(engine.feed)
            while lane.unreviewed:  # Learning from these bars again would undo a rollback.
                engine.review(lane, learn=False)
            if self._save(lane, archive=True):
                store.incoming.unlink()
            engine.announce("info", "model_installed", lane.agent.standing(), symbol)

    def _save(self, lane: Lane, *, archive: bool = False) -> bool:
        self._saved_bar_counts[lane.symbol] = lane.bar_count - len(lane.unreviewed)
        try:
            self._stores[lane.symbol].save(lane.agent.model(), self._config.daemon.models_kept, archive=archive)
        except OSError as error:
            if not self._is_failing:
                self._engine.announce("error", "model_unsaved", f"The model cannot be saved: {error}", lane.symbol)
            self._is_failing = True
            return False
        self._is_failing = False
        return True
