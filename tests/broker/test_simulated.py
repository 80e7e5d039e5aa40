"""The simulated broker, against amounts worked out by hand."""

import json

import pytest

from tests.support import EURUSD, HOUR, at
from trader.broker.protocol import Cause, DealKind, Order, Reply, Status
from trader.broker.simulated import SimulatedBroker
from trader.market.symbols import built_in_spec
from trader.rules.terms import AccountSettings, CostSettings, Terms
from trader.rules.values import Side

TUESDAY = at("2024-01-02 10:00")
BUY, SELL = Side.BUY, Side.SELL


def broker_at(bid=1.1, spec=EURUSD, time=TUESDAY, costs=None, spread_points=10, **account):
    settings = AccountSettings(**account)
    broker = SimulatedBroker(settings, [Terms(spec, settings, CostSettings(**costs or {}))])
    broker.on_quote(spec.name, time, bid, spread_points)
    return broker


def send(broker, side, lots=1.0, stop_loss=0.0, take_profit=0.0, symbol="EURUSD"):
    return broker.open(Order("id", symbol, side, lots, 0.0, stop_loss, take_profit, 7))


@pytest.mark.parametrize(
    ("side", "stop", "target", "bar", "price", "cause"),
    [
        (BUY, 1.099, 1.102, (1.1, 1.101, 1.099, 1.1), 1.099, Cause.STOP_LOSS),
        (BUY, 1.099, 1.102, (1.1, 1.102, 1.0995, 1.1), 1.102, Cause.TAKE_PROFIT),
        (BUY, 1.099, 1.102, (1.1, 1.103, 1.098, 1.103), 1.099, Cause.STOP_LOSS),  # both: the stop
        (BUY, 1.099, 1.102, (1.097, 1.103, 1.096, 1.1), 1.097, Cause.STOP_LOSS),  # gap
        (BUY, 1.099, 1.102, (1.104, 1.104, 1.096, 1.1), 1.104, Cause.TAKE_PROFIT),  # gap past the target comes first
        (SELL, 1.101, 1.098, (1.1, 1.1009, 1.1, 1.1), 1.101, Cause.STOP_LOSS),  # the ask reaches it, not the bid
        (SELL, 1.101, 1.098, (1.1, 1.1, 1.0979, 1.1), 1.098, Cause.TAKE_PROFIT),
        (SELL, 1.101, 1.098, (1.103, 1.103, 1.102, 1.102), 1.1031, Cause.STOP_LOSS),
    ],
)
def test_levels_trigger_on_the_closing_side_and_gap_to_the_first_quote(side, stop, target, bar, price, cause):
    broker = broker_at()
    send(broker, side, 1.0, stop, target)
    broker.on_bar("EURUSD", TUESDAY + HOUR - 1, *bar, 10)
    entry, exit_ = broker.new_deals()
    assert (entry.price, exit_.price, exit_.cause) == (1.1001 if side is BUY else 1.1, price, cause)
    assert exit_.profit == round(side * (price - entry.price) * 100_000, 2)


def test_a_shorts_target_needs_the_ask():
    broker = broker_at()
    send(broker, SELL, 1.0, 1.101, 1.098)
    broker.on_bar("EURUSD", TUESDAY + HOUR - 1, 1.1, 1.1, 1.098, 1.099, 10)
    assert [position.profit for position in broker.positions()] == pytest.approx([90.0])


@pytest.mark.parametrize(
    ("lots", "stop", "detail"),
    [
        (0.015, 1.09, "invalid volume"),
        (0.001, 1.09, "invalid volume"),
        (float("nan"), 1.09, "invalid volume"),
        (0.1, 1.0999, "invalid stops"),
        (50.0, 1.09, "not enough money"),
    ],
)
def test_refusals(lots, stop, detail):
    broker = broker_at(spec=EURUSD.model_copy(update={"stops_level_points": 20}))
    assert send(broker, BUY, lots, stop) == Reply(Status.REJECTED, detail)
    assert not broker.positions()


@pytest.mark.parametrize(
    ("costs", "loss"),
    [
        ({}, 8.0),  # 0.7 basis points of 1.1, in whole points
        ({"slippage_points": 1}, 10.0),
        ({"commission_per_lot": 0}, 8.0),
        ({"commission_per_lot": 6}, 6.0),
        ({"spread_points": 2}, 2.0),
        ({"multiplier": 2}, 16.0),
    ],
)
def test_a_zero_spread_is_not_free(costs, loss):
    broker = broker_at(spread_points=0, costs=costs)
    send(broker, BUY)
    broker.close(broker.positions()[0])
    assert broker.balance == 10_000 - loss


@pytest.mark.parametrize(
    ("opened", "closed", "nights"),
    [("02", "03", 1), ("03", "04", 3), ("04", "05", 1), ("05", "08", 1), ("02", "09", 7), ("02", "02", 0)],
)
def test_swap_is_triple_after_wednesday_and_single_over_the_weekend(opened, closed, nights):
    broker = broker_at(spec=EURUSD.model_copy(update={"swap_long": -6.8}), time=at(f"2024-01-{opened} 10:00"))
    send(broker, BUY, 0.5)
    broker.on_quote("EURUSD", at(f"2024-01-{closed} 11:00"), 1.1, 10)
    broker.close(broker.positions()[0])
    assert broker.new_deals()[-1].swap == pytest.approx(-3.4 * nights)


def test_yen_profit_is_converted_at_the_closing_price():
    broker = broker_at(150.0, built_in_spec("USDJPY"), spread_points=20)
    send(broker, BUY, symbol="USDJPY")
    assert broker.account().margin == 1000
    broker.on_quote("USDJPY", TUESDAY + 1, 151.02, 20)
    assert broker.account().equity == round(10_000 + 100_000 / 151.02, 2)


def test_stop_out_closes_the_worst_position_at_the_bars_worst_price():
    broker = broker_at(balance=2500)
    send(broker, BUY, 1.5)
    send(broker, BUY, 0.5)
    broker.on_bar("EURUSD", TUESDAY + HOUR - 1, 1.1, 1.1, 1.092, 1.1, 10)
    last = broker.new_deals()[-1]
    assert (last.lots, last.price, last.profit) == (1.5, 1.092, -1215.0)
    assert [position.lots for position in broker.positions()] == [0.5]
    assert broker.account().lowest_equity == 880


def test_netting_merges_reduces_and_reverses():
    broker = broker_at(mode="netting")
    send(broker, BUY, 1.0, 1.09, 1.12)
    broker.on_quote("EURUSD", TUESDAY + 1, 1.102, 10)
    send(broker, BUY, 1.0, 1.095)
    (held,) = broker.positions()
    assert (held.lots, round(held.open_price, 5), held.stop_loss, held.take_profit) == (2.0, 1.1011, 1.095, 0.0)
    send(broker, SELL, 0.5)
    send(broker, SELL, 2.0)
    (reversed_,) = broker.positions()
    assert (reversed_.id, reversed_.side, reversed_.lots) == (held.id, SELL, 0.5)
    assert [(deal.kind, deal.profit) for deal in broker.new_deals()[2:]] == [
        (DealKind.EXIT, 45),
        (DealKind.REVERSAL, 135),
    ]


def test_a_snapshot_restores_the_books():
    broker, restored = broker_at(), broker_at(bid=2.0)
    send(broker, SELL, 0.3, 1.2, 1.0)
    restored.restore(json.loads(json.dumps(broker.snapshot())))
    for each in (broker, restored):
        each.on_quote("EURUSD", TUESDAY + 48 * HOUR, 1.09, 10)
    assert (restored.account(), restored.snapshot()) == (broker.account(), broker.snapshot())
