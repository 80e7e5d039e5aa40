"""What the client reads, and whom it refuses."""

import json

import numpy as np
import pytest

from tests.bridge.conftest import BARS, FIRST
from tests.bridge.engines import LiveEngine, buyer
from tests.live.rig import free_port, order_at
from tests.support import at
from trader.broker import history
from trader.broker.protocol import BrokerUnavailableError, Cause, DealKind, Status
from trader.broker.records import deal_of, is_real, terms_of, timeframe_code
from trader.broker.zone_check import CheckedClock
from trader.errors import InputError
from trader.market.bars import Timeframe
from trader.market.resample import resample
from trader.market.symbols import built_in_spec, write_spec
from trader.rules.terms import CostSettings


@pytest.mark.parametrize(
    ("settings", "account", "words"),
    [
        ({"login": None}, {}, "login"),
        ({"login": 5}, {}, "1001@Simulated-Demo, but the config names 5"),
        ({"server": "Other"}, {}, "1001@Other"),
        ({}, {"trade_mode": 2}, "allow_real_account"),
        ({}, {"trade_mode": None}, "allow_real_account"),
        ({"allow_real_account": True}, {"trade_mode": 2}, "start the bridge with --allow-real-account"),
    ],
)
def test_live_trading_needs_the_named_account_and_permission_for_a_real_one(rig, terminal, settings, account, words):
    terminal.change("account", **account)
    with pytest.raises(InputError, match=words):
        rig.client(**settings)
    reader = rig.client(may_trade=False, **settings)
    assert reader.open(order_at(reader)).status is Status.REJECTED
    assert terminal["requests"] == []


def test_mistakes_are_told_from_outages(rig, tmp_path):
    (tmp_path / "token").write_text("another-token-altogether")
    with pytest.raises(InputError, match="refused the token"):
        rig.client(token_file=tmp_path / "token")
    with pytest.raises(InputError, match="Cannot read"):
        rig.client(token_file=tmp_path / "missing")
    with pytest.raises(InputError, match=r"no symbol 'eurusd\.r'.*It has EURUSD"):
        rig.client(["eurusd.r"])
    with pytest.raises(BrokerUnavailableError, match="No bridge answers"):
        rig.client(url=f"http://127.0.0.1:{free_port()}", connect=False).connect()


@pytest.mark.parametrize(
    ("target", "wrong", "right"),
    [("account", {"login": 2}, {"login": 1001}), ("terminal", {"connected": False}, {"connected": True})],
)
def test_on_another_account_or_offline_every_read_fails_and_nothing_is_sent(terminal, client, target, wrong, right):
    client.open(order_at(client))
    order, held = order_at(client), client.positions()[0]
    terminal.change(target, **wrong)
    assert {client.open(order).status, client.close(held).status} == {Status.REJECTED}
    reads = client.now, client.account, client.positions, lambda: client.quote("EURUSD"), lambda: client.new_deals(0)
    for read in (*reads, lambda: client.closed_bars("EURUSD", Timeframe.H1, 0, 5)):
        with pytest.raises(BrokerUnavailableError):
            read()
    terminal.change(target, **right)
    assert (client.now(), client.positions(), len(terminal["requests"])) == (BARS.time[FIRST], (held,), 1)


@pytest.mark.parametrize("zone", ["UTC+2", "UTC+4", "Europe/Athens"])
def test_a_wrong_zone_is_named_and_never_trades(rig, terminal, zone):
    # In mid-March New York is on summer time and Europe is not, so the server is at UTC+3 and Athens at UTC+2.
    live, reader = LiveEngine(rig, buyer(), zone=zone), rig.client(may_trade=False, zone=zone)
    live.play(2)
    assert terminal["requests"] == []
    assert "ticks are at UTC+3" in live.client.account().trading_disabled
    assert any("UTC+3" in event.message for event in live.events)
    with pytest.raises(BrokerUnavailableError, match="zone"):
        reader.now()


def test_an_old_tick_says_nothing_about_the_zone():
    clock, friday = CheckedClock("NY+7"), at("2024-01-05 23:59")
    assert [clock.now(at("2024-01-06 10:00"), tick) for tick in (0, friday, friday)] == [at("2024-01-06 12:00")] * 3
    assert not clock.problem
    assert clock.now(at("2024-01-07 21:59:58"), at("2024-01-08 00:00")) == at("2024-01-08 00:00")
    assert (clock.problem, clock.agrees) == ("", True)


def test_deals_of_every_origin_come_once_even_when_one_shows_after_a_later_one(terminal, client):
    start = client.now()
    assert client.new_deals(start) == []
    terminal.inject("order_send", "late", 3)
    assert client.open(order_at(client, stop_points=100)).position_id == 0
    terminal.transfer(-250.0)
    terminal.close_by_hand(terminal.open_by_hand("EURUSD", -1, 0.5))
    terminal.move("EURUSD", -120)
    deals = [deal for _ in range(6) for deal in (client.now() and client.new_deals(start))]
    assert [(deal.kind, deal.cause) for deal in deals] == [
        (DealKind.TRANSFER, Cause.MANUAL),
        (DealKind.ENTRY, Cause.MANUAL),
        (DealKind.EXIT, Cause.MANUAL),
        (DealKind.ENTRY, Cause.PROGRAM),
        (DealKind.EXIT, Cause.STOP_LOSS),
    ]
    assert 10_000 + sum(deal.net for deal in deals) == pytest.approx(client.account().balance)


def test_a_poll_is_one_request(rig, monkeypatch):
    live, calls = LiveEngine(rig, buyer()), []
    live.play()
    call = live.client.session.link.call
    monkeypatch.setattr(
        live.client.session.link, "call", lambda name, **given: calls.append(name) or call(name, **given)
    )
    live.poll()
    live.play()
    assert calls == ["snapshot", "snapshot", "order", "books"]


def test_long_history_comes_in_pages_and_in_any_timeframe(client, monkeypatch):
    monkeypatch.setattr(history, "MAX_PAGE_BARS", 100)
    for limit in (98, 99, 100, 198, 1201, 1202, 5000):
        np.testing.assert_array_equal(
            client.closed_bars("EURUSD", Timeframe.H1, 0, limit).time, BARS.time[:FIRST][-limit:]
        )
    days = client.closed_bars("EURUSD", Timeframe.D1, 0, 30)
    np.testing.assert_array_equal(days.high, resample(BARS[:FIRST], Timeframe.D1).high[-30:])


def test_terms_carry_the_accounts_currency_rates_and_margin_rate(rig, terminal, tmp_path):
    (tmp_path / "EURJPY_H1.csv").symlink_to(rig.folder / "EURJPY_H1.csv")
    write_spec(tmp_path, built_in_spec("EURJPY").model_copy(update={"margin_rate": 2.5}))
    account = {"currency": "GBP", "leverage": 30, "rates": {"JPY": 0.0052}}
    terminal.reset(files={"EURJPY": str(tmp_path / "EURJPY_H1.csv")}, account=account)
    terms = rig.client(["EURJPY"]).terms("EURJPY")
    assert (terms.account.currency, terms.account.leverage, terms.spec.margin_rate) == ("GBP", 30, 2.5)
    assert terms.profit(1, 160.0, 161.0) == pytest.approx(100_000 * 0.0052)
    assert terms.margin(160.0) == pytest.approx(100_000 / 30 * 2.5 * 160 * 0.0052)


def test_replies_recorded_from_real_terminals_are_understood(shared_data):
    def recorded(name):
        return json.loads((shared_data / "terminal" / f"{name}.json").read_text())

    account = recorded("metaquotesdemo_account_info")["object"]
    sample = {"price": 2000.0, "margin_per_lot": 20.0 / 0.01, "money_per_price": 1.5 / 0.01 / 1.5}
    gold = {"account": account, "info": recorded("metaquotesdemo_xauusd_symbol")["object"], "sample": sample}
    terms = terms_of(gold, CostSettings())
    assert (is_real(account), terms.margin(2000.0), terms.profit(1, 2000.0, 2001.5)) == (False, 2000.0, 150.0)
    for name in ("eurusd", "xauusd", "ustec", "btcusd"):
        info = recorded(f"symbol_info_tickmill_{name}")
        terms = terms_of(gold | {"info": info}, CostSettings())
        assert terms.profit(1, 100.0, 100.0 + info["trade_tick_size"]) == pytest.approx(info["trade_tick_value"])
        assert terms.margin(2000.0) == pytest.approx(2000.0, rel=1e-3)
    deals = [deal_of(record) for record in recorded("metaquotesdemo_history_deals")["objects"]]
    entries = {deal.position_id: deal for deal in deals if deal.kind is DealKind.ENTRY}
    exits = [deal for deal in deals if deal.kind is DealKind.EXIT and deal.position_id in entries]
    assert len(exits) > 30
    for deal in exits:
        entry = entries[deal.position_id]
        assert deal.profit == pytest.approx(entry.side * (deal.price - entry.price) * deal.lots * 100, abs=0.006)


def test_timeframe_codes_match_the_real_package(shared_data):
    surface = json.loads((shared_data.parent / "mt5-package-surface.json").read_text())
    assert {each: timeframe_code(each) for each in Timeframe} == {
        each: surface["constants"][f"TIMEFRAME_{each}"] for each in Timeframe
    }
