"""The cem preset, and the article's full job, trained on 15 years of H1 and judged on the years after.

python benchmarks/cem.py EURUSD_H1_2003-2022.csv.gz

Time and memory are those of a whole `trader train` process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from trader.agents.cem.fractals import NONE, accuracy, count_labels, fractal_labels, learn_policy
from trader.agents.cem.settings import CemSettings
from trader.agents.cem.state import States
from trader.agents.model_file import Model
from trader.trading.agents import load_agent
from trader.trading.config import TradingConfig
from trader.trading.markets import read_market
from trader.trading.replay import replay
from trader.trading.results import take_results

CONFIGS = {"article's state": '[cem]\nfeatures = "article"\nstate_bars = 20\n', "preset": ""}


def train(bars_path, end, config_text):
    with tempfile.TemporaryDirectory() as folder:
        config, out = Path(folder, "config.toml"), Path(folder, "model.safetensors")
        config.write_text(config_text or "format = 1\n")
        options = ["--preset", "cem", "--to", end, "--config", config, "--out", out]
        start = time.perf_counter()
        command = [sys.executable, "-m", "trader", "train", bars_path, *options]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit("Training failed.")
        seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        print(f"  trains in {seconds:.1f} s ({cpu_seconds:.1f} of CPU) and {usage.ru_maxrss / 1024:.0f} MB")
        return Model.load(out)


def share_of_best(policy, counts):
    """The table's gain over chance, as a share of the best possible table's. Reward is linear in accuracy."""
    return (accuracy(policy, counts) - 1 / 3) / (counts.max(axis=1).sum() / counts.sum() - 1 / 3)


def judge(model, market, config):
    settings, rng = CemSettings(**model.info.settings), np.random.default_rng(0)
    policy, counts, bars = model.tensors["policy"], model.tensors["counts"], market.bars
    permuted = rng.permuted(counts, axis=1)
    print(
        f"  {counts.sum():,} training bars: {accuracy(policy, counts):.1%} right, commonest label "
        f"{counts.sum(axis=0).max() / counts.sum():.1%}; {share_of_best(policy, counts):.2%} of the best table, "
        f"{share_of_best(learn_policy(permuted, settings, settings.iterations, rng), permuted):.2%} if permuted"
    )
    split = bars.count_before(model.info.trained_to + 1)
    clusters = States(*(model.tensors[name] for name in States._fields)).clusters(bars, settings)
    later = count_labels(clusters[split:-1], fractal_labels(bars[split - 1 :]), len(counts))
    print(
        f"  {later.sum():,} later bars: {accuracy(policy, later):.1%} right, commonest label "
        f"{later.sum(axis=0).max() / later.sum():.1%}; signals on "
        f"{later[policy.argmax(axis=1) != NONE].sum() / later.sum():.1%}"
    )
    agent = load_agent(model, config, config.terms(market.spec))
    summary = take_results(replay(config, [market], [agent], start_time=bars.time.item(split))).summary
    print("  traded there:", {key: summary[key] for key in ("trades", "net_profit", "spread_cost", "profit_factor")})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bars", type=Path)
    path, config = parser.parse_args().bars, TradingConfig()
    market = read_market(config, path)
    end = f"{pd.Timestamp(market.bars.time[0], unit='s') + pd.DateOffset(years=15):%Y-%m-%d}"
    for name, config_text in CONFIGS.items():
        print(f"{name}, to {end}:", flush=True)
        judge(train(path, end, config_text), market, config)


if __name__ == "__main__":
    main()
