"""Each command as a user calls it, from start to exit, on a usual input and on ten times as much.

python -m benchmarks.commands
"""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.live.rig import Rig
from tests.support import TRADER, random_bars
from trader.market.bars import Timeframe, iso_time
from trader.market.export import write_bars

USUAL_BARS = 20_000
SYMBOLS = ["EURUSD", "GBPUSD", "AUDUSD", "NZDUSD", "USDCAD", "USDCHF", "EURGBP", "AUDNZD", "EURCHF", "GBPCHF"]


def timed(folder, *words, repeats=1):
    """The best wall time in seconds, and the peak memory."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen([*TRADER, *map(str, words)], cwd=folder, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            times.append(time.perf_counter() - started)
            output.seek(0)
            assert status == 0, output.read().decode()
    return f"{min(times):.2f} s, {usage.ru_maxrss / 1024:,.0f} MB"


def write_markets(folder, count):
    for seed, symbol in enumerate(SYMBOLS):
        write_bars(random_bars(count // 10, seed, start="2001-01-01"), folder / f"{symbol}_H1.csv")
    write_bars(random_bars(count, start="2001-01-01"), folder / "long" / "EURUSD_H1.csv")
    gold = random_bars(10 * count, price=2000, digits=2, gap_chance=0)
    prices = {name: (2000 * (getattr(gold, name) / 2000) ** 0.1).round(2) for name in ("open", "high", "low", "close")}
    minutes = replace(gold, timeframe=Timeframe.M1, time=gold.time[0] + 60 * np.arange(len(gold)), **prices)
    write_bars(minutes, folder / "XAUUSD_M1.csv", 2)


def work(folder, count):
    file, model = "long/EURUSD_H1.csv", ("--model", "long.safetensors")
    yield "`data inspect`", timed(folder, "data", "inspect", file)
    yield "`train`", timed(folder, "train", file, "--out", "long.safetensors")
    yield "`train --preset cem`", timed(folder, "train", file, "--preset", "cem", "--out", "cem.safetensors")
    yield "`replay`", timed(folder, "replay", file, *model)
    yield "`report`", timed(folder, "report", "runs/replay")
    yield "`train`, gold M1, 10 × the bars", timed(folder, "train", "XAUUSD_M1.csv")
    joined = "XAUUSD_M1.csv", "--timeframe", "H1", "--out", "gold.safetensors"
    yield "The same, joined into H1", timed(folder, "train", *joined)
    yield "`replay` of that, minute by minute", timed(folder, "replay", "XAUUSD_M1.csv", "--model", "gold.safetensors")
    (folder / "brief.toml").write_text("[ddpg]\nupdates = 200\n[account.rates]\nGBP = 1.3\nEUR = 1.1\nAUD = 0.7")
    for symbol in SYMBOLS:
        timed(folder, "train", f"{symbol}_H1.csv", "--config", "brief.toml", "--to", "2001-02-15")
    everything = [word for symbol in SYMBOLS for word in (f"{symbol}_H1.csv", "--model", f"{symbol}_H1.safetensors")]
    yield "`replay`, ten symbols sharing the bars", timed(folder, "replay", *everything, "--config", "brief.toml")
    short = "EURUSD_H1.csv", "--model", "EURUSD_H1.safetensors"
    yield "`replay --learn`, a tenth of the bars", timed(folder, "replay", *short, "--learn")
    yield "`run --feed`, the same", timed(folder, "run", "--feed", *short)
    yield "`evaluate`, the same, 2 folds of 1 seed", timed(folder, "evaluate", short[0], "--folds", 2, "--seeds", 1)
    (folder / "search.toml").write_text("[search]\nfolds = 1\n[evaluate]\nfolds = 1\nseeds = 1")
    yield "`search`, the same, 2 trials", timed(folder, "search", short[0], "--trials", 2, "--config", "search.toml")
    last_day = iso_time(random_bars(count, start="2001-01-01").time.item(-1))[:10]
    with Rig(folder / "long", ["EURUSD_H1.csv"], last_day) as rig:
        rig.client()
        yield "`data fetch`", timed(rig.folder, "data", "fetch")
        yield "`doctor`", timed(rig.folder, "doctor")
    for words in (["models"], ["pause"], ["units", "root"], ["init"], ["status"], ["--help"]):
        repeats = 1 if words == ["init"] else 5  # It keeps a config that is there.
        yield f"`{words[0]}`", timed(folder, *words, repeats=repeats).partition(",")[0]


def main():
    columns = []
    for count in (USUAL_BARS, 10 * USUAL_BARS):
        with tempfile.TemporaryDirectory() as name:
            (Path(name) / "long").mkdir()
            with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts from its parent's.
                apart.submit(write_markets, Path(name), count).result()
            columns.append(dict(work(Path(name), count)))
    print(f"| Command | {USUAL_BARS:,} bars | {10 * USUAL_BARS:,} bars |\n|---|---|---|")
    for label, usual in columns[0].items():
        print(f"| {label} | {usual} | {columns[1][label]} |")


if __name__ == "__main__":
    main()
