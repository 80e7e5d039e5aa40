"""Each retcode gets the treatment that it calls for."""

import pytest

from tests.live.rig import order_at
from trader.broker.protocol import Status
from trader.rules.values import Side

UNKNOWN = (10008, 10011, 10012, 10023, 10028, 10031, 10039, 10099)
FINAL = (10006, 10007, 10013, 10014, 10018, 10019, 10022, 10033, 10034, 10035, 10040, 10041, 10042, 10043, 10044, 10046)
PASSING = (10004, 10020, 10021, 10024, 10029)


def retcodes(terminal):
    return [request["retcode"] for request in terminal["requests"]]


def opened(client, **changes):
    reply = client.open(order_at(client, **changes))
    return next(held for held in client.positions() if held.id == reply.position_id)


def test_unknown_and_final_answers_are_never_followed_by_another_request(terminal, client):
    for retcode in (*UNKNOWN, *FINAL):
        terminal.inject("order_send", "retcode", retcode)
        reply = client.open(order_at(client))
        assert reply.status is (Status.UNKNOWN if retcode in UNKNOWN else Status.REJECTED)
        assert str(retcode) in reply.detail
    assert retcodes(terminal) == [*UNKNOWN, *FINAL]


def test_passing_refusals_are_retried_a_bounded_number_of_times(terminal, client):
    for retcode in PASSING:
        terminal.inject("order_send", "retcode", retcode, times=4 + 2)
        assert client.open(order_at(client)).status is Status.REJECTED
        assert client.open(order_at(client)).status is Status.DONE
    assert retcodes(terminal) == [each for retcode in PASSING for each in [retcode] * 6 + [10009]]


@pytest.mark.parametrize("side", Side)
@pytest.mark.parametrize("points", [-60, 60])
def test_a_requote_never_widens_the_risk(terminal, client, side, points):
    order = order_at(client, side, lots=1.0)
    terminal.inject("order_send", "requote", points)
    assert client.open(order).status is Status.DONE
    (held,) = client.positions()
    assert held.stop_loss == pytest.approx(order.stop_loss)
    assert held.lots == (0.83 if side * points > 0 else 1.0)  # 300 points at 1 lot, or 360 at 0.83.


def test_the_minimum_lot_is_dropped_at_a_worse_price(terminal, client):
    terminal.inject("order_send", "requote", 5)
    assert "risk more" in client.open(order_at(client, lots=0.01)).detail
    assert terminal["positions"] == []


def test_instant_execution_requotes_a_stale_price_and_fills_the_fresh_one(rig, terminal):
    terminal.change("EURUSD", trade_exemode=1)
    client = rig.client()
    order = order_at(client)
    terminal.move("EURUSD", -7)
    assert client.open(order).status is Status.DONE
    assert retcodes(terminal) == [10004, 10009]


def test_a_changed_specification_is_read_again_once(terminal, client):
    terminal.change("EURUSD", filling_mode=1)
    assert client.open(order_at(client)).status is Status.DONE
    terminal.inject("order_send", "retcode", 10015, times=2)
    assert client.open(order_at(client)).status is Status.REJECTED
    terminal.change("EURUSD", trade_stops_level=400)
    assert client.open(order_at(client)).status is Status.REJECTED
    assert retcodes(terminal) == [10030, 10009, 10015, 10015, 10016]
    assert client.spec("EURUSD").stops_level_points == 400


def test_a_partial_entry_is_kept_and_a_partial_exit_is_finished(terminal, client):
    terminal.inject("order_send", "partial", 0.4, times=2)
    held = opened(client, lots=1.0)
    assert held.lots == 0.4
    assert client.close(held).status is Status.DONE
    assert [deal["volume"] for deal in terminal["deals"]] == [0.4, 0.16, 0.24]


@pytest.mark.parametrize("is_late", [False, True])
def test_stops_are_set_at_once_where_an_entry_may_not_carry_them(terminal, client, is_late):
    terminal.change("server", takes_stops_on_entry=False)
    opened(client)
    if is_late:
        terminal.inject("order_send", "late", 3)
    order = order_at(client, Side.SELL)
    assert client.open(order).status is Status.DONE
    assert retcodes(terminal) == [10016, 10016, 10009, 10009, 10009, 10009]
    assert [held["sl"] > 0 for held in terminal["positions"]] == [True, True]
    assert client.positions()[-1].take_profit == pytest.approx(order.take_profit)


def test_a_position_whose_stops_cannot_be_set_is_closed(terminal, client):
    terminal.change("server", takes_stops_on_entry=False)
    terminal.inject("order_send", "retcode", 10006, only="stops")
    assert "it was closed" in client.open(order_at(client)).detail
    assert (len(terminal["deals"]), terminal["positions"]) == (2, [])


def test_an_entry_without_a_stop_or_on_an_old_quote_is_not_sent(terminal, client):
    for stop_loss in (0.0, float("nan"), float("inf")):
        assert client.open(order_at(client, stop_loss=stop_loss)).status is Status.REJECTED
    terminal.move("EURUSD", None, seconds=600)
    assert "600 s old" in client.open(order_at(client)).detail
    assert terminal["requests"] == []


def test_an_entry_that_reaches_the_terminal_late_is_dropped(terminal, client):
    order = order_at(client)
    terminal.move("EURUSD", 0, seconds=600)
    assert "too late" in client.open(order).detail
    assert terminal["requests"] == []


def test_closing_follows_a_new_ticket_a_smaller_volume_and_a_closed_position(terminal, client):
    held = opened(client, lots=1.0)
    terminal.close_by_hand(held.id, 0.25)
    assert client.close(held).status is Status.DONE
    held = opened(client)
    terminal.change("server", ticket_shift=5000)
    assert client.close(held).status is Status.DONE
    assert client.close(held).status is Status.REJECTED
    assert retcodes(terminal) == [10009, 10038, 10009, 10009, 10036, 10009]
    assert terminal["positions"] == []


def test_exits_in_a_row_need_no_reading_between_and_still_follow_changes(terminal, client, monkeypatch):
    held = [opened(client, lots=1.0) for _ in range(4)]
    calls, call = [], client.session.link.call
    monkeypatch.setattr(client.session.link, "call", lambda verb, **given: calls.append(verb) or call(verb, **given))
    assert [client.close(each).status for each in held[:2]] == [Status.DONE] * 2
    assert calls == ["order", "order"]
    terminal.close_by_hand(held[2].id)
    terminal.close_by_hand(held[3].id, 0.25)
    assert [client.close(each).status for each in held[2:]] == [Status.REJECTED, Status.DONE]
    assert terminal["positions"] == []


def test_stops_already_in_place_count_as_set(terminal, client):
    held = opened(client)
    assert client.set_stops(held, held.stop_loss, held.take_profit).status is Status.DONE
    assert retcodes(terminal)[-1] == 10025


def test_a_frozen_position_is_left_until_it_thaws(rig, terminal):
    terminal.change("EURUSD", trade_freeze_level=50)
    client = rig.client()
    held = opened(client)
    terminal.move("EURUSD", 290)
    assert "freeze level" in client.close(held).detail
    assert "freeze level" in client.set_stops(held, held.stop_loss, 0.0).detail
    terminal.move("EURUSD", -100)
    client.now()
    assert client.close(held).status is Status.DONE
    assert retcodes(terminal) == [10009, 10029, 10009]


def test_fifo_closes_our_older_positions_first_but_never_another_persons(terminal, client):
    terminal.change("account", fifo_close=True)
    first, second, third = opened(client), opened(client), opened(client)
    assert client.account().one_position_per_symbol
    assert client.close(second).status is Status.DONE
    assert [deal["position_id"] for deal in terminal["deals"] if deal["entry"]] == [first.id, second.id]
    foreign = terminal.open_by_hand("EURUSD", 1, 0.3)
    fourth = opened(client)
    assert "not ours" in client.close(fourth).detail
    assert [held["identifier"] for held in terminal["positions"]] == [third.id, foreign, fourth.id]


@pytest.mark.parametrize(
    ("kind", "code"), [*(("retcode", code) for code in (10017, 10026, 10027, 10032)), ("none", -8)]
)
def test_a_ban_on_trading_halts_entries_but_not_exits_until_the_next_day(terminal, client, kind, code):
    held = opened(client, stop_points=3000)
    terminal.inject("order_send", kind, code)
    assert client.open(order_at(client)).status is Status.REJECTED
    terminal.step()
    assert client.open(order_at(client)).status is Status.REJECTED
    assert "refused" in client.account().trading_disabled
    assert client.close(held).status is Status.DONE
    terminal.step(24)
    assert client.open(order_at(client)).status is Status.DONE
