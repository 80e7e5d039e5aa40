"""Folders for the report to read, made by the real engine."""

import json
import sqlite3
from contextlib import closing
from unittest import mock

from tests.support import EURUSD, coin_tosser, random_bars
from trader.trading import replay as replays
from trader.trading.config import TradingConfig
from trader.trading.journal import JOURNAL_NAME
from trader.trading.markets import Market

NO_LIMITS = {"daily_loss": 0.9, "drawdown": 0.9}
MARKUP = "<img src=x onerror=alert(1)></script><b>&amp;"
FORMULA = '=HYPERLINK("x","y")'


def replay_into(folder, markets, agents=None, transfers=None, **settings):
    """`markets` are bars of EURUSD or a list of markets; `transfers` maps a bar's time to a deposit made then."""
    markets = markets if isinstance(markets, list) else [Market(EURUSD, markets)]
    agents = agents or [coin_tosser(seed) for seed in range(len(markets))]
    folder.mkdir(parents=True, exist_ok=True)
    play_back = replays.play_back

    def with_transfers(*arguments):
        playback = play_back(*arguments)
        advance = playback.advance

        def advance_and_transfer():
            more = advance()
            if amount := (transfers or {}).get(playback.now()):
                playback.broker.transfer(playback.now(), amount)
            return more

        playback.advance = advance_and_transfer
        return playback

    with mock.patch.object(replays, "play_back", with_transfers):
        replays.replay(TradingConfig(**settings), markets, agents, journal_path=folder / JOURNAL_NAME).close()
    return folder


def large_folder(folder):
    """100,000 bars and a little over 20,000 trades."""
    return replay_into(folder, random_bars(100_000, start="2008-01-01"), [coin_tosser(chance=0.212)], risk=NO_LIMITS)


def execute(folder, statement, *values):
    with closing(sqlite3.connect(folder / JOURNAL_NAME)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def change_run(folder, **fields):
    """Relabel a replay, as with `mode="live"`."""
    [(stored,)] = execute(folder, "SELECT json FROM meta WHERE key = 'run'")
    execute(folder, "UPDATE meta SET json = ? WHERE key = 'run'", json.dumps(json.loads(stored) | fields))
    return folder


def hostile_folder(folder, bars):
    """A live journal with markup and formulas wherever a broker's text can reach."""
    markets = [Market(EURUSD.model_copy(update={"name": name}), bars) for name in (MARKUP, FORMULA)]
    change_run(replay_into(folder, markets), mode="live", account=MARKUP)
    execute(folder, "UPDATE deals SET comment = iif(ticket % 2, ?, ?) WHERE kind = 'exit'", MARKUP, "@SUM(A1)")
    execute(folder, "UPDATE decisions SET detail = ?", MARKUP)
    execute(folder, "UPDATE orders SET close_reason = ? WHERE close_reason = 'end_of_data'", MARKUP)
    execute(folder, "INSERT INTO events VALUES (?, 'warning', 'rejected', ?, ?)", bars.time.item(-1), MARKUP, MARKUP)
    return folder
