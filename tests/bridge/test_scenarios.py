"""Failures that other MetaTrader bots have had in public, each against the simulated terminal."""

import time
from datetime import datetime

import numpy as np
import pytest

from tests.bridge.conftest import BARS, FIRST
from tests.bridge.engines import LiveEngine, buyer
from tests.live.rig import Rig, order_at
from tests.support import ScriptedAgent, wait_for
from trader.bridge.wire import BridgeError
from trader.broker.protocol import BrokerUnavailableError, DealKind, Status
from trader.broker.terminal import package
from trader.market.bars import Timeframe

H1 = Timeframe.H1


def send(client, **request):
    """A request as it is given, past the client's own care."""
    account = {"login": client.session.login, "server": client.session.server, "until_utc_time": 2**40}
    request = {"action": 1, "symbol": "EURUSD", "type": 0, "volume": 0.1, "type_filling": 1} | request
    return client.session.link.call("order", id=str(time.time_ns()), request=request, **account)


@pytest.mark.parametrize(("mask", "execution", "filling"), [(2, 2, 1), (1, 2, 0), (3, 2, 0), (0, 1, 2), (4, 3, 2)])
def test_the_filling_mode_is_right_at_the_first_attempt(rig, terminal, mask, execution, filling):
    terminal.change("EURUSD", filling_mode=mask, trade_exemode=execution)
    client = rig.client()
    assert client.open(order_at(client)).status is Status.DONE
    assert [(request["type_filling"], request["retcode"]) for request in terminal["requests"]] == [(filling, 10009)]
    if execution == 2:
        assert send(client, type_filling=2)["retcode"] == 10030


def test_the_latest_deal_is_seen_once_whatever_the_zones(rig, terminal, monkeypatch):
    terminal.reset(zone="UTC+3")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        client = rig.client(zone="UTC+3")
        start = client.now()
        client.open(order_at(client))
        client.close(client.positions()[0])
        kinds = [deal.kind for _ in range(3) for deal in (client.now() and client.new_deals(start))]
    time.tzset()
    assert start == BARS.time[FIRST]
    assert kinds == [DealKind.ENTRY, DealKind.EXIT]


def test_history_that_fails_is_an_error_and_not_an_empty_list(terminal, client):
    assert package.initialize(terminal.address)
    assert package.history_deals_get(date_from=0, date_to=2**31 - 1) is None
    assert package.last_error()[0] == -2
    client.open(order_at(client))
    terminal.inject("history_deals_get", "none", -2)
    with pytest.raises(BrokerUnavailableError, match="history_deals_get"):
        client.new_deals(0)
    assert [deal.kind for deal in client.new_deals(0)] == [DealKind.ENTRY]


def test_an_order_whose_stop_the_price_has_passed_is_skipped_and_levels_lie_on_the_grid(rig, terminal):
    terminal.change("EURUSD", trade_tick_size=0.00005)
    client = rig.client()
    order = order_at(client, stop_points=101.37)
    terminal.move("EURUSD", -150)
    reply = client.open(order)
    assert (reply.status, terminal["positions"]) == (Status.REJECTED, [])
    assert [request["retcode"] for request in terminal["requests"]] == [10016]
    assert client.open(order_at(client, stop_points=101.37)).status is Status.DONE
    levels = [request[level] for request in terminal["requests"] for level in ("sl", "tp")]
    assert all(level == round(level, 5) and round(level * 1e5) % 5 == 0 for level in levels)


def test_netting_merges_entries_so_the_engine_caps_volume(rig, terminal):
    terminal.reset(account={"mode": "netting", "rates": {"JPY": 0.0068}})
    client = rig.client()
    client.open(order_at(client, stop_points=300))
    second = order_at(client, stop_points=500)
    client.open(second)
    (position,) = client.positions()
    assert (position.lots, position.stop_loss) == (0.2, pytest.approx(second.stop_loss))
    client.close(position)

    live = LiveEngine(rig, buyer())
    live.play(3)
    assert [position["volume"] for position in terminal["positions"]] == [0.05]
    assert live.column("SELECT reason FROM decisions") == ["ordered", "position_open", "position_open"]


def test_closing_names_the_position_so_it_opens_no_opposite_one(terminal, client):
    client.open(order_at(client))
    assert client.close(client.positions()[0]).status is Status.DONE
    assert terminal["positions"] == []
    send(client, type=0)
    send(client, type=1)
    assert len(terminal["positions"]) == 2


@pytest.mark.parametrize("filled", [True, False])
@pytest.mark.parametrize(("kind", "amount"), [("none", -10001), ("retcode", 10012)])
def test_an_entry_of_unknown_outcome_is_reconciled_and_never_resent(rig, terminal, kind, amount, filled):
    agent = buyer()
    live = LiveEngine(rig, agent)
    terminal.inject("order_send", kind, amount, carried_out=filled)
    terminal.step()
    live.poll()
    agent.script = lambda *_: []
    live.play(2)
    assert len(terminal["positions"]) == filled
    assert len(terminal["requests"]) <= 1
    assert live.column("SELECT state FROM orders") == ["open" if filled else "lost"]


def test_with_algo_trading_off_the_setting_is_named_and_nothing_is_tried(rig, terminal):
    terminal.change("terminal", trade_allowed=False)
    live = LiveEngine(rig, buyer())
    live.poll()
    assert ["Algo Trading" in event.message for event in live.events] == [True]
    live.play(3)
    assert terminal["requests"] == []
    assert live.column("SELECT DISTINCT reason FROM decisions") == ["trading_disabled"]
    terminal.change("terminal", trade_allowed=True)
    live.play()
    assert len(terminal["positions"]) == 1


def test_an_initialize_that_hangs_is_replaced_with_back_off_and_sigterm_is_prompt(rig, tmp_path):
    with Rig(tmp_path, [rig.folder / "EURUSD_H1.csv"], "2024-02-01") as own:
        own.client()  # Once this bridge has attached, every hang is the next one's.
        own.terminal.inject("initialize", "hang", 600, times=100)
        own.stop(own.bridge)
        own.start_bridge("--start-seconds", 1)
        client, refusals = own.client(connect=False), []

        def has_tried_twice():
            with pytest.raises(BrokerUnavailableError) as refusal:
                client.connect()
            refusals.append(str(refusal.value))
            return own.terminal["fired"].get("hang", 0) >= 2

        wait_for(has_tried_twice)
        assert "no answer to initialize" in refusals[-1]
        assert len(refusals) > own.terminal["fired"]["hang"] + 2  # Most requests fell in a pause, and started nothing.

        own.stop(own.bridge)
        hangs = own.terminal["fired"]["hang"]
        own.start_bridge("--start-seconds", 600)
        wait_for(lambda: own.terminal["fired"]["hang"] > hangs)
        assert own.stop(own.bridge) == 0  # It would otherwise wait ten minutes, and `stop` one.


def test_symbols_are_selected_at_start_and_after_reconnecting(terminal, client):
    assert client.quote("EURUSD").bid == BARS.open[FIRST]
    terminal.change("terminal", connected=False)
    with pytest.raises(BrokerUnavailableError, match="trade server"):
        client.now()
    terminal.change("terminal", connected=True)
    assert terminal.connection.call("symbol_info_tick", "EURUSD")[0] is None
    terminal.step()
    client.now()
    assert client.quote("EURUSD").bid == BARS.open[FIRST + 1]


def test_values_cross_the_bridge_exactly_or_are_refused(terminal, client):
    comment = """a'b"c\\d %s {0} é€"""
    order = order_at(client, id=comment, lots=np.float64(0.07), magic=np.uint64(2**64 - 1))
    assert client.open(order).status is Status.DONE
    assert [(held.comment, held.lots, held.magic) for held in client.positions()] == [(comment, 0.07, 2**64 - 1)]
    assert len(client.closed_bars("EURUSD", H1, BARS.time[FIRST - 4], np.int64(10))) == 3
    with pytest.raises(BridgeError, match="2024"):
        client.session.link.call("books", deals=[datetime(2024, 1, 1), 0, 0])
    with pytest.raises(BridgeError, match="since_time"):
        client.session.link.call("books", deals=["datetime(2024, 1, 1)", 0, 0])


def test_request_fields_are_converted_or_named(terminal, client):
    assert send(client, sl=0, volume=1)["retcode"] == 10009
    ticket = np.int64(terminal["positions"][0]["ticket"])
    assert send(client, type=1, volume=1, position=ticket)["retcode"] == 10009
    wrong = [
        ("sl", None),
        ("sl", float("nan")),
        ("comment", "x" * 30),
        ("comment", "😀" * 15),
        ("magic", -1),
        ("s1", 1.0),
    ]
    for name, value in wrong:
        with pytest.raises(BridgeError, match=name):
            send(client, **{name: value})
    assert (len(terminal["requests"]), terminal["positions"]) == (2, [])


def test_repeated_and_disordered_bars_reach_the_agent_in_order(rig, terminal):
    agent, seen = ScriptedAgent(lambda *_: []), []
    agent.observe = lambda bars: seen.extend(zip(bars.time.tolist(), bars.close.tolist(), strict=True))
    terminal.inject("copy_rates_from_pos", "disorder", times=1000)
    LiveEngine(rig, agent).play(3)
    assert seen == list(zip(BARS.time[: FIRST + 3].tolist(), BARS.close[: FIRST + 3].tolist(), strict=True))


def test_the_forming_bar_and_later_ones_never_change_what_was_seen(terminal, client):
    before = client.closed_bars("EURUSD", H1, 0, 5000)
    terminal.move("EURUSD", 400)
    client.now()
    assert len(client.closed_bars("EURUSD", H1, before.time[-1], 5000)) == 0
    assert client.forming_since("EURUSD") == BARS.time[FIRST]
    during = client.closed_bars("EURUSD", H1, 0, 5000)
    terminal.step(50)
    client.now()
    after = client.closed_bars("EURUSD", H1, 0, 5000)
    for column in ("time", "open", "high", "low", "close", "tick_volume", "spread_points"):
        for bars, count in ((before, FIRST), (during, FIRST), (after, FIRST + 50)):
            np.testing.assert_array_equal(getattr(bars, column), getattr(BARS, column)[:count])


def test_no_request_reaches_max_bars(terminal, client):
    terminal.change("terminal", maxbars=1000)
    assert terminal.connection.call("copy_rates_from_pos", "EURUSD", 16385, 0, 1000)[1][0] == -2
    bars = client.closed_bars("EURUSD", H1, 0, 50_000)
    assert (len(bars), bars.time[-1], client.history.is_capped) == (998, BARS.time[FIRST - 1], True)


def test_stale_and_partial_first_answers_are_asked_for_again(terminal, client):
    terminal.inject("copy_rates_from_pos", "stale", 30, times=2, only="download")
    terminal.inject("copy_rates_from_pos", "partial", 0.2, only="download")
    terminal.inject("copy_rates_from_pos", "partial", 0.6, only="download")
    np.testing.assert_array_equal(client.closed_bars("EURUSD", H1, 0, 50_000).time, BARS.time[:FIRST])


def test_a_tick_without_prices_is_not_traded(rig, terminal):
    live = LiveEngine(rig, buyer())
    live.poll()
    terminal.inject("symbol_info_tick", "zero")
    live.play(2)
    assert live.column("SELECT reason FROM decisions") == ["stale_quote", "ordered"]
    assert [request["price"] > 1 for request in terminal["requests"]] == [True]
