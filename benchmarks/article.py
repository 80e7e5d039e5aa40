"""Train the `article` preset on January to May 2023, then replay it frozen there and on the next five months.

python benchmarks/article.py EURUSD_H1.csv MODEL [--passes 300]

An interrupted run carries on. If MODEL is there already, it is only reported on.
"""

import argparse
import sys
import time
from pathlib import Path

import pandas as pd

from trader.agents.model_file import Model
from trader.research.training import train_to_file
from trader.trading.agents import load_agent
from trader.trading.config import TradingConfig
from trader.trading.markets import read_market
from trader.trading.replay import replay
from trader.trading.results import take_results

START, END, LATER_END = (int(pd.Timestamp(day).timestamp()) for day in ("2023-01-01", "2023-06-01", "2023-11-01"))
FIGURES = ("trades", "win_rate", "return", "profit_factor", "recovery_factor", "equity_drawdown", "reasons")


def log(done, total, note):
    print(f"{done / total:6.1%} {time.process_time():7.0f} s of CPU  {note}", file=sys.stderr, flush=True)


def describe_passes(passes):
    table = pd.DataFrame(passes, index=range(1, len(passes) + 1))
    groups = table.groupby((table.index - 1) // 50)
    print("| Passes | With trades | Trades a pass | Profit a pass | Best pass | In profit | Halted | Bars corrected |")
    print("|---|---|---|---|---|---|---|---|")
    for _, group in groups:
        profit = group.net_profit
        print(
            f"| {group.index[0]}–{group.index[-1]} | {(group.trades > 0).sum()} | {group.trades.mean():.1f} "
            f"| {profit.mean():+.2f} | {profit.max():+.2f} | {(profit > 0).sum()} | {group.halted.sum()} "
            f"| {group.corrections.mean():,.0f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bars", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--passes", type=int, default=300)
    arguments = parser.parse_args()
    config = TradingConfig(preset="article", article={"passes": arguments.passes})
    market = read_market(config, arguments.bars)

    def until(end_time):
        return market._replace(bars=market.bars.between(None, end_time))

    if not arguments.model.exists():
        train_to_file(config, until(END), arguments.model, START, "last", log)
    model = Model.load(arguments.model)
    print(model.info.summary, end="\n\n")
    describe_passes(model.info.state["passes"])
    for name, start_time, end_time in (("January to May", START, END), ("June to October", END, LATER_END)):
        agent = load_agent(model, config, config.terms(market.spec))
        summary = take_results(replay(config, [until(end_time)], [agent], start_time=start_time)).summary
        print(f"\n{name}:", {key: summary[key] for key in FIGURES})


if __name__ == "__main__":
    main()
