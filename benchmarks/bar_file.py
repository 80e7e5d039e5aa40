"""Time the bar reader against pandas on a headerless M1 export, and at ten times the size.

Usage: python benchmarks/bar_file.py [FILE]

FILE has the columns date, time, open, high, low, close, tick volume, volume and spread, and may be gzipped. Without
one, 738,492 generated bars are used. Each reading runs in a process of its own, after its imports.
"""

import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import trader.market.bar_rows
import trader.market.table_file  # noqa: F401  # The reader imports these on first use.
from trader.market.bar_file import DataSettings, read_bars
from trader.market.bars import Bars, Timeframe
from trader.market.export import write_bars

REPEATS = 3


def read_with_pandas(path: Path) -> pd.Series:
    table = pd.read_csv(path, header=None)
    return pd.to_datetime(table[0] + " " + table[1], format="%Y.%m.%d %H:%M:%S")


def measure(reader: str, path: Path) -> dict[str, float]:
    DataSettings()  # pydantic finishes loading here, as it does when a command reads its config.
    before_bytes, wall, cpu = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
    bars = len({"trader": read_bars, "pandas": read_with_pandas}[reader](path))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"bars": bars, "seconds": wall, "cpu_seconds": cpu, "megabytes": (peak_bytes - before_bytes) / 1e6}


def prepare(folder: Path, source: str = "") -> None:
    """Write `1x`, and `10x`: ten copies of it, each four years after the last, so that leap days stay valid."""
    if source:
        content = Path(source).read_bytes()
    else:
        closes = 1.1 * np.exp(np.random.default_rng(0).normal(0, 1e-4, 738_492).cumsum())
        times, ones = 1_672_617_600 + 60 * np.arange(len(closes)), np.ones(len(closes))
        bars = Bars(Timeframe.M1, times, closes, closes + 1e-4, closes - 1e-4, closes, 50 * ones, 8 * ones)
        write_bars(bars, folder / "export.csv")
        content = (folder / "export.csv").read_bytes().partition(b"\n")[2].replace(b"\t", b",")
    suffix, opener = (".csv.gz", gzip.open) if source.endswith(".gz") else (".csv", open)
    (folder / f"1x{suffix}").write_bytes(content)
    lines = (gzip.decompress(content) if opener is gzip.open else content).splitlines()
    with opener(folder / f"10x{suffix}", "wb", **({"compresslevel": 4} if opener is gzip.open else {})) as file:
        for copy in range(10):
            file.write(b"".join(b"%d%s\n" % (int(line[:4]) + 4 * copy, line[4:]) for line in lines))


def in_own_process(*arguments: object) -> dict[str, float]:
    command = [sys.executable, __file__, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main(source: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        in_own_process("--prepare", folder, source)  # A child's peak memory starts from its parent's.
        small, large = (next(Path(folder).glob(f"{size}.*")) for size in ("1x", "10x"))
        cases = {"pandas": ("pandas", small), "trader": ("trader", small), "trader, 10x": ("trader", large)}
        runs = [{name: in_own_process("--measure", *case) for name, case in cases.items()} for _ in range(REPEATS)]
    best = pd.concat(pd.DataFrame(run).T for run in runs).groupby(level=0).min()
    best.loc["trader / pandas"] = best.loc["trader"] / best.loc["pandas"]
    best.loc["10x / 1x"] = best.loc["trader, 10x"] / best.loc["trader"]
    print(best.to_string(float_format="%.2f"))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--measure", reader, path]:
            print(json.dumps(measure(reader, Path(path))))
        case ["--prepare", folder, source]:
            print(json.dumps(prepare(Path(folder), source)))
        case arguments:
            main(*arguments)
