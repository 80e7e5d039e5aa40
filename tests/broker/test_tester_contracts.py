"""Cross pairs, index CFDs and crypto, from specifications that terminals recorded. Sums are worked by hand."""

import json

import pytest

from tests.broker.tester_reports import seconds
from trader.broker.protocol import Order, Status
from trader.broker.simulated import SimulatedBroker
from trader.errors import InputError
from trader.market.symbols import SymbolSpec, built_in_spec
from trader.rules.terms import AccountSettings, CostSettings, Terms
from trader.rules.values import Side

MONDAY = seconds("2024.01.08 12:00:00")
DAY = 86_400


def recorded(shared_data, name, **changes):
    info = json.loads((shared_data / "terminal" / f"symbol_info_tickmill_{name}.json").read_text())
    return SymbolSpec.from_terminal(info | changes, "USD")


def broker_for(*specs, spread_points=None, **account):
    settings = AccountSettings(balance=1_000_000, **account)
    costs = CostSettings(spread_points=spread_points)
    return SimulatedBroker(settings, [Terms(spec, settings, costs) for spec in specs])


def round_trip(broker, symbol, side, lots, bids, spread_points, opened=MONDAY, days=0):
    """The margin while the trade is open, and its exit."""
    broker.on_quote(symbol, opened, bids[0], spread_points)
    assert broker.open(Order("", symbol, side, lots, bids[0], 0, 0, 1)).status == Status.DONE
    margin = broker.account().margin
    broker.on_quote(symbol, opened + days * DAY + 60, bids[1], spread_points)
    broker.close(broker.positions()[0])
    return margin, broker.new_deals()[-1]


def test_an_index_pays_its_points_and_triples_swap_on_friday(shared_data):
    broker = broker_for(recorded(shared_data, "ustec"), spread_points=80)
    margin, deal = round_trip(broker, "USTEC", Side.BUY, 2.5, (20_000.0, 20_100.8), 80, MONDAY + 3 * DAY, days=4)
    assert margin == 50_002.0  # 2.5 lots at the ask; a specification alone gives no margin rate
    assert deal.profit == 250.0
    assert deal.swap == -47.0  # Thursday once and Friday three times, at 4.70 a lot


def test_a_short_in_an_index_earns_its_swap(shared_data):
    broker = broker_for(recorded(shared_data, "ustec"), spread_points=80)
    _, deal = round_trip(broker, "USTEC", Side.SELL, 2, (20_000.0, 20_010.0), 80, days=1)
    assert (deal.profit, deal.swap) == (-21.6, 1.9)


def test_crypto_trades_on_a_weekend_and_pays_swap_as_interest(shared_data):
    broker = broker_for(recorded(shared_data, "btcusd", swap_short=-18.0))
    margin, deal = round_trip(broker, "BTCUSD", Side.SELL, 0.5, (80_000.0, 78_990.0), 1000, MONDAY - DAY, days=2)
    assert margin == 40_000.0
    assert deal.profit == 500.0
    assert deal.swap == -20.0  # Monday night alone: 18% of 40,000 over 360 days


def test_gold_agrees_with_the_terminals_own_calculators(shared_data):
    folder = shared_data / "terminal"
    calculated = json.loads((folder / "metaquotesdemo_order_calc.json").read_text())
    broker = broker_for(built_in_spec("XAUUSD"), spread_points=0)
    margin, deal = round_trip(broker, "XAUUSD", Side.BUY, 0.01, (2000.0, 2001.5), 0)
    assert (margin, deal.profit) == (calculated["order_calc_margin"]["value"], calculated["order_calc_profit"]["value"])


@pytest.mark.parametrize("name", ["eurusd", "xauusd", "ustec", "btcusd"])
def test_one_tick_is_worth_what_the_terminal_says(shared_data, name):
    spec = recorded(shared_data, name)
    assert Terms(spec).profit(Side.BUY, 100.0, 100.0 + spec.tick_size) == pytest.approx(spec.tick_value)


def test_a_cross_pair_converts_at_live_prices():
    broker = broker_for(*map(built_in_spec, ("EURGBP", "GBPUSD", "EURUSD")), spread_points=0)
    broker.on_quote("GBPUSD", MONDAY, 1.25, 0)
    margin, deal = round_trip(broker, "EURGBP", Side.BUY, 1, (0.86, 0.862), 0)
    assert margin == 1075.0  # 1,000 EUR at 0.86 × 1.25
    assert deal.profit == 250.0  # 200 GBP


def test_a_cross_pair_converts_at_a_set_rate():
    broker = broker_for(built_in_spec("EURJPY"), spread_points=0, rates={"EUR": 1.1})
    margin, deal = round_trip(broker, "EURJPY", Side.SELL, 1, (161.0, 160.0), 0)
    assert (margin, deal.profit) == (1100.0, 687.5)  # 100,000 JPY are 625 EUR


def test_a_cross_pair_converts_by_its_recorded_tick_value():
    spec = built_in_spec("EURGBP").model_copy(update={"tick_value": 1.3, "tick_value_currency": "USD"})
    _, deal = round_trip(broker_for(spec, spread_points=0), "EURGBP", Side.BUY, 1, (0.86, 0.861), 0)
    assert deal.profit == 130.0


def test_a_cross_pair_without_a_rate_names_the_setting():
    with pytest.raises(InputError, match="rates"):
        round_trip(broker_for(built_in_spec("EURGBP")), "EURGBP", Side.BUY, 1, (0.86, 0.861), 10)


def test_a_euro_account_converts_an_index_in_dollars(shared_data):
    broker = broker_for(recorded(shared_data, "ustec"), spread_points=0, currency="EUR", rates={"USD": 0.9})
    margin, deal = round_trip(broker, "USTEC", Side.BUY, 1, (20_000.0, 20_100.0), 0, days=1)
    assert (margin, deal.profit, deal.swap) == (18_000.0, 90.0, -4.23)
