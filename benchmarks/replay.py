"""The simulated broker, and a whole frozen replay, against backtesting.py placing one bracket order a bar.

Usage: python -m benchmarks.replay [BARS]
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
from backtesting import Backtest, Strategy

from trader.broker.protocol import Order
from trader.market.generated import generate_market
from trader.market.symbols import built_in_spec
from trader.research.training import train
from trader.rules.values import Side
from trader.trading.config import TradingConfig
from trader.trading.markets import Market
from trader.trading.replay import play_back, replay_to_folder
from trader.trading.results import load_results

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


def main(count=12_000):
    warnings.simplefilter("ignore")
    history, _ = generate_market("trend", 0)
    config, bars = TradingConfig(), history[-count:]
    model = train(config, EURUSD, history[:-count])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        work = {
            "backtesting.py": lambda: peer(bars),
            "Simulated broker": lambda: broker_alone(bars),
            "Whole frozen replay": lambda: replay_to_folder(
                config, [Market(EURUSD, history)], [model], folder, start_time=int(bars.time[0])
            ),
        }
        seconds, trades = {name: [] for name in work}, {}
        for _ in range(ROUNDS):
            for name, run in work.items():
                start = time.perf_counter()
                trades[name] = run()
                seconds[name].append(time.perf_counter() - start)
        trades["Whole frozen replay"] = len(load_results(folder).trades)
    print(f"| {count:,} bars, best of {ROUNDS} | Trades | Bars a second | Ratio |\n|---|---|---|---|")
    for name, times in seconds.items():
        ratio = min(seconds["backtesting.py"]) / min(times)
        print(f"| {name} | {trades[name]:,} | {count / min(times):,.0f} | {ratio:.1f}× |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
