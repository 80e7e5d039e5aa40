"""Assembles a daemon's engine: its feed and broker, its models, and the account that the folder belongs to."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trader.agents.model_file import Model
from trader.agents.protocol import FROZEN_HISTORY_BARS, Progress
from trader.broker.protocol import Broker, Feed
from trader.broker.simulated import SimulatedBroker
from trader.errors import InputError
from trader.market.bar_file import symbol_from_name
from trader.market.bars import Timeframe
from trader.market.export import write_bars
from trader.service.logs import log
from trader.service.model_store import ModelStore
from trader.service.settings import ServiceConfig
from trader.trading.agents import load_agent
from trader.trading.engine import Engine
from trader.trading.events import Event
from trader.trading.journal import Journal
from trader.trading.lane import Lane
from trader.trading.markets import Market, read_market, unlike_training
from trader.trading.replay import play_back
from trader.trading.run_info import RunInfo, SymbolInfo, recorded_settings

MOST_TRAINING_BARS = 50_000
UNTRAINED_FEED_SHARE = 0.7
"""With no model and no start date, this much of a file is history to train on, and the rest is played."""


@dataclass(frozen=True)
class RunRequest:
    mode: Literal["paper", "live"]
    state_dir: Path
    learn: bool = True
    model_paths: Sequence[Path] = ()
    """Each seeds its symbol, if the folder has no model for that yet."""
    markets: Sequence[Market] = ()
    """Bars to play in place of the terminal's."""
    start_time: int | None = None
    bar_seconds: float = 0.0


def read_feeds(
    config: ServiceConfig,
    files: Sequence[Path],
    model_paths: Sequence[Path],
    state_dir: Path,
    symbol: str | None,
    end_time: int | None,
) -> list[Market]:
    """The files to play, each at the timeframe of the model that will trade it."""
    paths = [*model_paths, *(store.first for store in ModelStore.all_in(state_dir) if store.first.exists())]
    timeframes = {info.symbol: info.timeframe for info in (Model.load(path).info for path in paths if files)}
    only_symbol = next(iter(timeframes)) if len(timeframes) == 1 else None
    names = [symbol or symbol_from_name(file) or only_symbol for file in files]
    return [
        read_market(config, file, name, end_time, timeframes.get(name or ""))
        for file, name in zip(files, names, strict=True)
    ]


def assemble(
    config: ServiceConfig,
    request: RunRequest,
    journal: Journal,
    listener: Callable[[Event], None],
    progress: Progress,
    standing_in: Callable[[Engine, RunInfo], AbstractContextManager[Progress]],
) -> tuple[Engine, RunInfo]:
    """Raises `BrokerUnavailableError` while the terminal cannot be reached; it can then be called again.

    `standing_in` looks after the account, with the engine that it is given, while a missing model is trained.
    """
    symbols = list(dict.fromkeys([market.spec.name for market in request.markets] or config.symbols))
    stores = {symbol: ModelStore(request.state_dir, symbol) for symbol in symbols}
    earlier = RunInfo(**fields) if (fields := journal.meta("run")) else None
    _check_folder(request, earlier, journal, symbols)
    models = _stored_or_given_models(stores, request.model_paths)
    broker, feed, account = _connect(config, request, journal, symbols, has_models=len(models) == len(symbols))
    if earlier and earlier.account != account:
        raise InputError(f"{request.state_dir} belongs to {earlier.account}, not {account}. Use another --state-dir.")

    timeframes = {market.spec.name: market.bars.timeframe for market in request.markets}
    lanes: dict[str, Lane] = {}
    described = dict(earlier.symbols if earlier else {})
    for symbol in sorted(symbols, key=lambda symbol: symbol not in models):
        store, terms, model = stores[symbol], broker.terms(symbol), models.get(symbol)
        timeframe = timeframes.get(symbol, config.timeframe)
        if model is None:
            meanwhile: AbstractContextManager[Progress] = nullcontext(progress)
            if earlier and not request.markets:  # Positions may be open, and the market moves on.
                engine = Engine(config, broker, feed, journal, list(lanes.values()), earlier.magic, listener)
                meanwhile = standing_in(engine, earlier)
            with meanwhile as on_progress:
                model = _train_on_history(config, broker, feed, store, timeframe, on_progress)
        elif request.markets or "timeframe" in config.model_fields_set:
            model.require(symbol, timeframe, f"The {symbol} model")
        lanes[symbol] = Lane(symbol, model.info.timeframe, load_agent(model, config, terms))
        history = feed.closed_bars(symbol, model.info.timeframe, 0, FROZEN_HISTORY_BARS)
        for difference in unlike_training(model, history):
            log.warning("unlike_training_data", symbol=symbol, message=difference)
        store.seed(model)
        if symbol not in described:
            described[symbol] = SymbolInfo.of(model.info, terms)
            # So that a report can replay the daemon's bars.
            write_bars(history, store.folder / "history.csv", terms.spec.digits)

    info = RunInfo(
        mode=request.mode,
        account=account,
        magic=earlier.magic if earlier else 1 + secrets.randbelow(2**31 - 1),
        currency=broker.terms(symbols[0]).account.currency,
        learn=request.learn,
        generated=any(market.generated for market in request.markets),
        symbols=described,
        settings=recorded_settings(config),
    )
    journal.put_meta("run", info.model_dump(mode="json"))
    return Engine(config, broker, feed, journal, [lanes[symbol] for symbol in symbols], info.magic, listener), info


def _check_folder(request: RunRequest, earlier: RunInfo | None, journal: Journal, symbols: list[str]) -> None:
    if request.markets and request.mode == "live":
        raise InputError("--feed plays a file on the simulated broker. Leave it out, or use --mode paper.")
    if earlier and earlier.mode != request.mode:
        raise InputError(
            f"{request.state_dir} belongs to a {earlier.mode} run, not a {request.mode} one. Use another --state-dir."
        )
    for (symbol,) in journal.connection.execute("SELECT DISTINCT symbol FROM orders WHERE state IN ('sent', 'open')"):
        if symbol not in symbols:
            raise InputError(f"A {symbol} position is still open. Keep {symbol} among the symbols until it is closed.")


def _stored_or_given_models(stores: dict[str, ModelStore], paths: Sequence[Path]) -> dict[str, Model]:
    models = {}
    for symbol, store in stores.items():
        # An installed model comes first, so that a rollback mends a damaged current one.
        if path := next((path for path in (store.incoming, store.current) if path.exists()), None):
            models[symbol] = Model.load(path)
    stored = set(models)
    for path in paths:
        model = Model.load(path)
        symbol = model.info.symbol
        if symbol not in stores:
            raise InputError(f"{path} was trained on {symbol}, not {', '.join(stores)}. Add it to `symbols`.")
        if symbol in stored:
            log.info("model_kept", symbol=symbol, message=f"To replace it with {path}, run `trader models install`.")
        else:
            models[symbol] = model
    return models


def _connect(
    config: ServiceConfig, request: RunRequest, journal: Journal, symbols: list[str], *, has_models: bool
) -> tuple[Broker, Feed, str]:
    snapshot = journal.meta("simulated_broker")
    if request.markets:
        times = request.markets[0].bars.time
        start_time = request.start_time or (0 if has_models else int(times[int(len(times) * UNTRAINED_FEED_SHARE)]))
        if saved := journal.meta("engine"):
            start_time = saved["synced_time"]
        playback = play_back(config, request.markets, start_time, snapshot)
        if not saved and not len(playback):
            raise InputError("The feed has no bars to play. Choose an earlier --from or a later --to.")
        return playback.broker, playback, "file"

    from trader.broker.client import TerminalClient
    from trader.broker.paper import PaperFeed

    terminal = TerminalClient(config.terminal, symbols, config.costs, may_trade=request.mode == "live")
    terminal.connect()
    if request.mode == "live":
        return terminal, terminal, terminal.identity
    broker = SimulatedBroker(config.account, [config.terms(terminal.spec(symbol)) for symbol in symbols])
    if snapshot:
        broker.restore(snapshot)
    return broker, PaperFeed(terminal, broker), terminal.identity


def _train_on_history(
    config: ServiceConfig, broker: Broker, feed: Feed, store: ModelStore, timeframe: Timeframe, progress: Progress
) -> Model:
    from trader.research.training import train

    history = feed.closed_bars(store.symbol, timeframe, 0, MOST_TRAINING_BARS)
    log.info("training", symbol=store.symbol, message=f"There is no model, so one is trained on {len(history):,} bars.")
    terms = broker.terms(store.symbol)
    config = config.model_copy(update={"account": terms.account})
    model = train(config, terms.spec, history, progress=progress, resume_path=store.folder / "training.resume")
    log.info("trained", symbol=store.symbol, message=model.info.summary)
    return model
