"""Reconciliation, downtime and the journal."""

import sqlite3
from copy import replace

import numpy as np
import pytest

from tests.support import EURUSD, at, bars_from, coin_tosser, random_bars, replayed
from tests.trading.rig import MAGIC, Rig, buyer
from trader.broker.protocol import BrokerUnavailableError, Cause, Deal, DealKind, Order, Reply, Status
from trader.errors import InputError
from trader.market.bars import Bars, Timeframe
from trader.market.symbols import built_in_spec
from trader.rules.values import Side
from trader.trading.config import TradingConfig
from trader.trading.journal import Journal
from trader.trading.markets import Market
from trader.trading.replay import play_back, replay
from trader.trading.results import take_results

FLAT = [1.1] * 60


class Remote:
    """Passes for a real broker, so that intents are committed before they are sent."""

    def __init__(self, broker):
        self.real = broker

    def __getattr__(self, name):
        return getattr(self.real, name)


def test_every_bar_is_journalled_and_the_trades_add_up_to_the_balance():
    results = replayed(random_bars(600), coin_tosser(), costs={"commission_per_lot": 7})
    assert results.summary["bars"] == len(results.decisions) == 600
    assert results.summary["trades"] == results.summary["reasons"]["ordered"] > 200
    assert results.equity["equity"].iloc[-1] == pytest.approx(10_000 + results.trades["profit"].sum())
    assert results.summary["net_profit"] == pytest.approx(results.trades["profit"].sum())


def test_holding_time_counts_bars_not_the_weekend():
    trade = replayed(bars_from(FLAT, "2024-01-05 21:00"), buyer(0.01, hold_bars=4)).trades.iloc[0]
    assert (trade["close_time"] - trade["open_time"], trade["exit_reason"]) == (52 * 3600, "holding_time")


def test_after_downtime_overdue_positions_close_and_missed_bars_are_not_traded():
    rig = Rig(bars_from(FLAT), buyer(hold_bars=3))
    rig.step()
    rig.skip(5)
    rig.restart()
    assert rig.column("SELECT reason FROM decisions") == ["ordered", *["stale_bar"] * 4, "ordered"]
    assert rig.column("SELECT exit_reason FROM trades") == ["holding_time"]
    assert len(rig.engine.lanes["EURUSD"].unreviewed) == 5


def test_an_intent_is_on_disk_before_it_is_sent_and_a_crash_then_repeats_nothing():
    rig = Rig(bars_from(FLAT), buyer(hold_bars=2), wrap=Remote)

    def fill_then_crash(order):
        assert rig.column("SELECT id FROM orders") == [order.id]
        rig.broker.open(replace(order, id="cut by the broker"))
        raise KeyboardInterrupt

    rig.engine_broker.open = fill_then_crash
    with pytest.raises(KeyboardInterrupt):
        rig.step()
    del rig.engine_broker.open
    rig.restart()
    assert len(rig.broker.positions()) == 1
    rig.step(2)
    assert rig.column("SELECT exit_reason FROM trades") == ["holding_time"]


def test_an_unanswered_order_counts_as_open_until_it_is_given_up_and_may_still_turn_up():
    rig, held_back = Rig(bars_from(FLAT), buyer(hold_bars=9), wrap=Remote), []
    rig.engine_broker.open = lambda order: held_back.append(order) or Reply(Status.UNKNOWN, "timeout")
    rig.step()
    assert rig.engine.book.risks() == pytest.approx([24.5])
    rig.agent.script = lambda *_: []
    rig.step()
    assert (len(held_back), rig.column("SELECT state FROM orders")) == (1, ["lost"])
    rig.broker.open(held_back[0])
    rig.step(8)
    assert rig.column("SELECT exit_reason FROM trades") == ["holding_time"]


def test_with_a_full_disk_nothing_opens_but_exits_go_on_and_no_row_is_lost():
    rig = Rig(bars_from(FLAT), buyer(hold_bars=2), wrap=Remote)
    rig.step()
    rig.journal.connection.execute("PRAGMA query_only = ON")
    assert rig.step(3) == "journal_unwritable"
    assert not rig.broker.positions()
    rig.journal.connection.execute("PRAGMA query_only = OFF")
    assert rig.step() == "ordered"
    assert rig.column("SELECT count(*) FROM decisions") == [5]
    assert rig.column("SELECT exit_reason FROM trades") == ["holding_time"]
    assert rig.codes().count("journal_unwritable") == 1


def test_a_missing_stop_is_restored_or_else_the_position_is_closed():
    rig = Rig(bars_from([1.1] * 3 + [1.09] * 9), buyer())
    rig.step()
    rig.agent.script = lambda *_: []
    (position,) = rig.broker.positions()
    rig.broker.set_stops(position, 0.0, 0.0)
    rig.step()
    assert (position.stop_loss, position.take_profit) == (1.0952, 1.1501)
    rig.broker.set_stops(position, 0.0, 0.0)
    rig.step()
    assert rig.column("SELECT exit_reason FROM trades") == ["no_stop"]


def test_manual_closes_are_reconciled():
    rig = Rig(bars_from(FLAT), buyer())
    rig.step()
    rig.agent.script = lambda *_: []
    rig.broker.close(rig.broker.positions()[0], 0.02, Cause.MANUAL)
    rig.step()
    assert rig.column("SELECT open_lots FROM orders") == [0.03]
    rig.broker.close(rig.broker.positions()[0], cause=Cause.MANUAL)
    rig.restart()
    assert rig.journal.connection.execute("SELECT lots, exit_reason, profit FROM trades").fetchall() == [
        (0.05, "manual", -0.5)
    ]


def test_a_position_that_the_broker_reopens_at_rollover_stays_ours():
    rig = Rig(bars_from(FLAT), buyer(), wrap=Remote)
    rig.step()
    rig.agent.script = lambda *_: []
    (held,), now = rig.broker.positions(), rig.playback.now()
    reopening = [
        Deal(90, now, DealKind.EXIT, held.id, "EURUSD", -1, held.lots, 1.2, -0.5, magic=MAGIC, cause=Cause.BROKER),
        Deal(91, now, DealKind.ENTRY, held.id, "EURUSD", 1, held.lots, 1.2, magic=MAGIC, cause=Cause.BROKER),
    ]
    rig.engine_broker.new_deals = lambda _: [reopening.pop(0) for _ in tuple(reopening)]
    rig.step(2)
    assert (rig.column("SELECT state FROM orders"), rig.broker.positions()) == (["open"], [held])

    del rig.engine_broker.new_deals
    rig.broker.close(held)
    rig.step()
    trade = rig.journal.connection.execute("SELECT lots, open_price, close_price, profit FROM trades").fetchone()
    assert trade == pytest.approx((held.lots, held.open_price, 1.1, rig.broker.balance - 10_000 - 0.5))


@pytest.mark.parametrize("reply_names_the_position", [True, False])
def test_an_exit_that_shows_before_its_entry_still_closes_the_order(reply_names_the_position):
    rig = Rig(bars_from(FLAT), buyer(), wrap=Remote)

    def open_and_lose(order):
        reply = rig.broker.open(order)
        rig.broker.close(rig.broker.positions()[0], cause=Cause.STOP_LOSS)
        return reply if reply_names_the_position else Reply(Status.DONE)

    rig.engine_broker.open, rig.engine_broker.new_deals = open_and_lose, lambda _: rig.broker.new_deals()[::-1]
    rig.step()
    assert rig.journal.connection.execute("SELECT state, open_lots, close_reason FROM orders").fetchall() == [
        ("closed", 0, "stop_loss")
    ]


def test_a_symbol_without_bars_does_not_stop_supervision():
    def no_bars(*_):
        raise BrokerUnavailableError("no history")

    rig = Rig(bars_from(FLAT), buyer())
    rig.step()
    rig.playback.closed_rows, rig.engine.guard.state.flattening = no_bars, True
    with pytest.raises(BrokerUnavailableError):
        rig.engine.step()
    assert not rig.broker.positions()


@pytest.mark.parametrize("start", ["2024-01-02 00:00", "2024-01-04 08:00"], ids=["first", "last"])
def test_a_restart_inside_a_slower_symbols_bar_still_plays_that_bar_and_keeps_unread_deals(start):
    hours = bars_from(FLAT, start="2024-01-02 00:00")
    slow = replace(hours[::4], timeframe=Timeframe.H4, low=np.full(15, 1.09))
    config, markets = TradingConfig(), [Market(EURUSD, hours), Market(built_in_spec("GBPUSD"), slow)]
    playback = play_back(config, markets, at(start))
    playback.broker.open(Order("a", "GBPUSD", Side.BUY, 0.1, 1.1, 1.095, 0, MAGIC))
    playback.advance()
    restarted = play_back(config, markets, playback.now(), playback.broker.snapshot())
    for _ in range(3):
        restarted.advance()
    assert [deal.cause for deal in restarted.broker.new_deals()] == ["program", "stop_loss"]


def test_a_position_with_our_magic_and_no_order_is_closed():
    rig = Rig(bars_from(FLAT), buyer(0.0))
    rig.broker.open(Order("?", "EURUSD", Side.SELL, 0.1, 0, 0, 0, MAGIC))
    rig.step()
    assert rig.column("SELECT exit_reason FROM trades") == ["unplanned"]


def test_symbols_share_one_guard():
    markets = [Market(built_in_spec(symbol), bars_from([1.1] * 12)) for symbol in ("EURUSD", "GBPUSD")]
    trades = take_results(replay(TradingConfig(), markets, [buyer(), buyer()])).trades
    assert trades.groupby("symbol")["lots"].sum().to_dict() == pytest.approx({"EURUSD": 0.21, "GBPUSD": 0.2})


def test_minute_bars_settle_what_an_hour_leaves_ambiguous():
    bars = bars_from([1.1, (1.1, 1.16, 1.09, 1.1), 1.1])
    prices = np.array([1.1, 1.1, 1.1, 1.1, 1.1, 1.16, 1.1, 1.1, 1.1, 1.1, 1.09, 1.1]).reshape(3, 4).T
    minutes = Bars(Timeframe.M1, bars.time[1] + np.array([0, 60, 120]), *prices, np.ones(3), np.full(3, 10.0))
    coarse = replayed(bars, buyer())
    fine = take_results(replay(TradingConfig(), [Market(EURUSD, bars, minutes)], [buyer()]))
    assert (coarse.trades["exit_reason"][0], coarse.ambiguous_trades) == ("stop_loss", 1)
    assert (fine.trades["exit_reason"][0], fine.ambiguous_trades) == ("take_profit", 0)
    assert fine.trades["close_time"][0] == bars.time[1] + 119


def test_a_bars_own_spread_does_not_reach_its_first_quote():
    bars = bars_from([1.1] * 3)
    wide = replace(bars, spread_points=np.array([10.0, 25.0, 10.0]))
    assert replayed(wide, buyer()).trades["open_price"][0] == replayed(bars, buyer()).trades["open_price"][0]


def test_a_later_or_damaged_journal_is_refused_and_left_alone(tmp_path):
    later, damaged = tmp_path / "later.sqlite", tmp_path / "damaged.sqlite"
    sqlite3.connect(later).execute("PRAGMA user_version = 99").connection.close()
    damaged.write_bytes(b"not a database" * 100)
    for path, words in ((later, "format 99"), (damaged, r"damaged\.sqlite cannot be used")):
        before = path.read_bytes()
        with pytest.raises(InputError, match=words):
            Journal(path, durable=True)
        assert path.read_bytes() == before
