"""The simulated broker, and a whole frozen replay, against backtesting.py placing one bracket order a bar.

Usage: python -m benchmarks.replay [BARS]
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import backtesting.backtesting
import pandas as pd
from backtesting import Backtest, Strategy

from trader.broker.protocol import Order
from trader.market.generated import generate_market
from trader.market.symbols import built_in_spec
from trader.research.training import train
from trader.rules.values import Side
from trader.trading.config import TradingConfig
from trader.trading.journal import read_journal
from trader.trading.markets import Market
from trader.trading.replay import play_back, replay_to_folder

DISTANCE = 0.002
ROUNDS = 5
EURUSD = built_in_spec("EURUSD")


class Brackets(Strategy):
    def init(self):
        pass

    def next(self):
        close = self.data.Close[-1]
        if len(self.data) % 2:
            self.buy(size=1000, sl=close - DISTANCE, tp=close + DISTANCE)
        else:
            self.sell(size=1000, sl=close + DISTANCE, tp=close - DISTANCE)


def peer(bars):
    columns = {"Open": bars.open, "High": bars.high, "Low": bars.low, "Close": bars.close}
    table = pd.DataFrame(columns, index=pd.to_datetime(bars.time, unit="s"))
    return Backtest(table, Brackets, cash=1e6, spread=0.7e-4, margin=0.01, hedging=True).run()["# Trades"]


def broker_alone(bars):
    playback = play_back(TradingConfig(account={"balance": 1e6}), [Market(EURUSD, bars)], 0)
    broker, side = playback.broker, Side.BUY
    while playback.advance():
        bid, side = broker.quote("EURUSD").bid, side.opposite
        broker.open(Order("", "EURUSD", side, 0.01, bid, bid - side * DISTANCE, bid + side * DISTANCE, 1))
        broker.account()
    return sum(deal.kind == "exit" for deal in broker.new_deals())


def frozen_replay(config, kind, count, folder):
    """Trains a model, and returns the work to time."""
    bars, _ = generate_market(kind, 0)
    model = train(config, EURUSD, bars[:-count])

    def run():
        replay_to_folder(config, [Market(EURUSD, bars)], [model], folder, start_time=bars.time.item(-count))
        with read_journal(folder) as journal:
            return journal.execute("SELECT count(*) FROM orders").fetchone()[0]

    return run


def main(count=12_000):
    warnings.simplefilter("ignore")
    backtesting.backtesting._tqdm = lambda steps, **_: steps  # Its progress bar is no part of the work.
    config, bars = TradingConfig(), generate_market("trend", 0)[0][-count:]
    with tempfile.TemporaryDirectory() as folder:
        work = {
            "backtesting.py": lambda: peer(bars),
            "Simulated broker": lambda: broker_alone(bars),
            "Frozen replay, on probation": frozen_replay(config, "noise", count, Path(folder)),
            "Frozen replay, at full size": frozen_replay(config, "trend", count, Path(folder)),
        }
        seconds, trades = {name: [] for name in work}, {}
        for _ in range(ROUNDS):
            for name, run in work.items():
                start = time.perf_counter()
                trades[name] = run()
                seconds[name].append(time.perf_counter() - start)
    print(f"| {count:,} bars, best of {ROUNDS} | Trades | Bars a second | Ratio |\n|---|---|---|---|")
    for name, times in seconds.items():
        ratio = min(seconds["backtesting.py"]) / min(times)
        print(f"| {name} | {trades[name]:,} | {count / min(times):,.0f} | {ratio:.2f}× |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
