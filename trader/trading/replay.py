"""Runs the engine over recorded bars, as fast as it goes."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trader.agents.model_file import Model
from trader.agents.protocol import FROZEN_HISTORY_BARS, Agent, Progress, no_progress
from trader.broker.playback import Playback
from trader.broker.simulated import SimulatedBroker
from trader.errors import InputError
from trader.market.bars import iso_time
from trader.trading.agents import load_agent
from trader.trading.config import TradingConfig
from trader.trading.engine import Engine
from trader.trading.journal import JOURNAL_NAME, Journal, read_journal, read_meta
from trader.trading.lane import MOST_MISSED_BARS, Lane
from trader.trading.markets import Market
from trader.trading.run_info import RunInfo, SymbolInfo, recorded_settings

REPLAY_MAGIC = 1
BARS_A_COMMIT = 500


def play_back(config: TradingConfig, markets: Sequence[Market], start_time: int, snapshot: Any = None) -> Playback:
    """The markets' bars behind a simulated broker, which is new unless `snapshot` holds an earlier one's books."""
    broker = SimulatedBroker(config.account, [config.terms(market.spec) for market in markets])
    if snapshot:
        broker.restore(snapshot)
    bars = {market.spec.name: market.bars for market in markets}
    finer_bars = {market.spec.name: market.finer_bars for market in markets if market.finer_bars}
    return Playback(broker, bars, start_time, finer_bars)


def replay(
    config: TradingConfig,
    markets: Sequence[Market],
    agents: Sequence[Agent],
    *,
    start_time: int = 0,
    learn: bool = False,
    journal_path: Path | None = None,
    progress: Progress = no_progress,
) -> Journal:
    """Trade each market with its agent, from `start_time` to the last bar, where what is still open is closed.

    Returns the open journal, for `take_results`. With no path it is in memory.
    """
    playback = play_back(config, markets, start_time)
    if not len(playback):
        raise InputError(f"There are no bars from {iso_time(start_time)} on. Choose an earlier --from or a later --to.")
    lanes, symbols = [], {}
    for market, agent in zip(markets, agents, strict=True):
        past_bars = agent.history_bars + MOST_MISSED_BARS if learn else FROZEN_HISTORY_BARS + MOST_MISSED_BARS
        agent.observe(market.bars[max(market.bars.count_before(start_time) - past_bars, 0) :])
        lanes.append(Lane(market.spec.name, market.bars.timeframe, agent, observed_time=market.bars.time.item(-1)))
        symbols[market.spec.name] = SymbolInfo.of(agent.model().info, config.terms(market.spec))
    info = RunInfo(
        mode="replay",
        account="file",
        magic=REPLAY_MAGIC,
        currency=config.account.currency,
        learn=learn,
        generated=any(market.generated for market in markets),
        symbols=symbols,
        settings=recorded_settings(config),
    )
    journal = Journal(journal_path, durable=False)
    journal.put_meta("run", info.model_dump(mode="json"))

    engine = Engine(config, playback.broker, playback, journal, lanes, REPLAY_MAGIC)
    for done in range(1, len(playback) + 1):
        while engine.review_next(learn=learn):
            pass
        engine.step(is_last=not playback.advance(), settle=False)
        if done % BARS_A_COMMIT == 0 or playback.finished:
            if not engine.commit():
                raise InputError(f"{journal_path} cannot be written. Free some space, or choose another --out.")
            progress(done, len(playback), f"equity {engine.book.account.equity:,.0f}")
    return journal


def replay_to_folder(
    config: TradingConfig,
    markets: Sequence[Market],
    models: Sequence[Model],
    folder: Path,
    *,
    start_time: int = 0,
    learn: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Replay into `folder`, in place of an earlier replay. A daemon's journal is never replaced."""
    if (folder / JOURNAL_NAME).exists():
        with read_journal(folder) as connection:
            if read_meta(connection, "run")["mode"] != "replay":
                raise InputError(f"{folder} holds a daemon's journal, which must be kept. Choose another --out.")
    agents = [load_agent(model, config, config.terms(each.spec)) for model, each in zip(models, markets, strict=True)]
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        path = Path(scratch, JOURNAL_NAME)
        journal = replay(
            config, markets, agents, start_time=start_time, learn=learn, journal_path=path, progress=progress
        )
        journal.close()
        path.replace(folder / JOURNAL_NAME)
