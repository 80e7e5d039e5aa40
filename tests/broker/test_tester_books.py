"""Whatever is traded, the simulated broker's books agree with books kept here from its deals alone."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from trader.broker.protocol import Cause, DealKind, Order
from trader.broker.simulated import SimulatedBroker
from trader.market.symbols import built_in_spec
from trader.rules.terms import AccountSettings, CostSettings, Terms
from trader.rules.values import Side

DEPOSIT = 5_000.0
FIRST_PRICES = {"EURUSD": 1.1, "USDJPY": 150.0, "XAUUSD": 2000.0}
UNITS = {"EURUSD": 100_000, "USDJPY": 100_000, "XAUUSD": 100}


def random_step(broker, rng, time):
    """Move one price, then make one request."""
    symbol = str(rng.choice(list(FIRST_PRICES)))
    digits, bid = broker.terms(symbol).spec.digits, broker.quote(symbol).bid
    path = (bid * np.exp(rng.normal(0, 0.003, 4).cumsum())).round(digits).tolist()
    if rng.random() < 0.5:
        broker.on_quote(symbol, time, path[0], int(rng.integers(30)))
    else:
        broker.on_bar(symbol, time, path[0], max(path), min(path), path[-1], int(rng.integers(30)))
    bid, positions, action = broker.quote(symbol).bid, broker.positions(), rng.random()
    if action < 0.5:
        side = Side(int(rng.choice([-1, 1])))
        stop, target = (round(bid * (1 + sign * rng.uniform(0.001, 0.02)), digits) for sign in (-side, side))
        levels = (stop, target) if rng.random() < 0.6 else (0.0, 0.0)
        broker.open(Order("", symbol, side, int(rng.integers(1, 90)) / 100, bid, *levels, 1))
    elif action < 0.7 and positions:
        position = positions[rng.integers(len(positions))]
        broker.close(position, int(rng.integers(1, round(position.lots * 100) + 1)) / 100)
    elif action > 0.98:
        broker.transfer(time, int(rng.integers(-300, 3000)))


def floating_profit(position, quote):
    price = quote.bid + (quote.spread if position.side == Side.SELL else 0)
    money = position.side * (price - position.open_price) * position.lots * UNITS[position.symbol]
    return money / price if position.symbol == "USDJPY" else money


@pytest.mark.parametrize("mode", ["hedging", "netting"])
def test_balance_is_the_deposit_plus_deals_and_equity_adds_floating_profit(mode):
    seen = Counter()
    for seed in range(12):
        rng, settings = np.random.default_rng(seed), AccountSettings(balance=DEPOSIT, mode=mode, leverage=200)
        costs = CostSettings(commission_per_lot=7, slippage_points=seed % 3)
        broker = SimulatedBroker(settings, [Terms(built_in_spec(symbol), settings, costs) for symbol in FIRST_PRICES])
        time, balance, net_lots, cash, paid = 1_700_000_000, DEPOSIT, *(defaultdict(float) for _ in range(3))
        for symbol, price in FIRST_PRICES.items():
            broker.on_quote(symbol, time, price, 10)
        for step in range(300):
            time += int(rng.integers(60, 30_000))
            random_step(broker, rng, time)
            for deal in broker.new_deals():
                seen.update([deal.kind, deal.cause, "swap" if deal.swap else "no swap"])
                balance += deal.profit + deal.commission + deal.swap
                net_lots[deal.symbol] += deal.side * deal.lots
                cash[deal.symbol] -= deal.side * deal.lots * deal.price
                paid[deal.symbol] += deal.profit
            account, positions = broker.account(), broker.positions()
            floating = sum(floating_profit(each, broker.quote(each.symbol)) + each.swap for each in positions)
            assert account.balance == pytest.approx(balance, abs=1e-6)
            assert account.equity == pytest.approx(balance + floating, abs=0.005 * len(positions) + 1e-6)
            assert account.lowest_equity <= account.equity
            assert (account.margin > 0) == bool(positions)
            for symbol in FIRST_PRICES:
                held = [each for each in positions if each.symbol == symbol]
                assert sum(each.side * each.lots for each in held) == pytest.approx(net_lots[symbol], abs=1e-6)
                assert mode == "hedging" or len(held) <= 1
                if symbol != "USDJPY":  # Profit in dollars is all that was sold less all that was bought.
                    at_cost = cash[symbol] + sum(each.side * each.lots * each.open_price for each in held)
                    assert paid[symbol] == pytest.approx(at_cost * UNITS[symbol], abs=0.005 * (step + 1))
    expected = [DealKind.TRANSFER, Cause.STOP_LOSS, Cause.TAKE_PROFIT, Cause.STOP_OUT, "swap"]
    assert all(seen[event] for event in expected), seen
    assert bool(seen[DealKind.REVERSAL]) == (mode == "netting")
