"""k-means beside scikit-learn's, in float32, on the cem preset's states: 15 years of H1 in 500 clusters.

python benchmarks/kmeans.py EURUSD_H1_2003-2022.csv.gz [--repeats 3]

Both use every core, greedy k-means++ with 8 candidates, one start, at most 300 iterations and a tolerance of 1e-4.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_info

from trader.agents.cem.settings import CemSettings
from trader.agents.cem.state import WARM_UP_BARS, bar_features, scaled_states
from trader.compute.device import current_device
from trader.compute.kmeans import fit_kmeans
from trader.market.bar_file import DataSettings, read_bars

CLUSTERS = 500
STATES = {"article": CemSettings(features="article", state_bars=20), "preset": CemSettings()}


def timed(work, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def describe_blas():
    left, right = np.ones((4096, 1024), np.float32), np.ones((1024, 1024), np.float32)
    seconds = min(timed(np.matmul, left, right)[1] for _ in range(5))
    pools = [
        f"{pool['internal_api']} {pool.get('architecture', '')} × {pool['num_threads']}" for pool in threadpool_info()
    ]
    print(f"{current_device().name}; {', '.join(pools)}; BLAS makes {2 * left.size * 1024 / seconds / 1e9:.0f} GFLOP/s")


def compare(points, repeats):
    start = points[np.random.default_rng(0).choice(len(points), CLUSTERS, replace=False)]
    ours, theirs = fit_kmeans(points, start), KMeans(CLUSTERS, init=start, n_init=1).fit(points)
    print(
        f"  same start: inertia {ours.inertia:,.0f} against {theirs.inertia_:,.0f} "
        f"({ours.inertia / theirs.inertia_ - 1:+.4%}), {ours.iterations} and {theirs.n_iter_} iterations"
    )
    ratios = []
    for seed in range(repeats):
        ours, our_wall, our_cpu = timed(fit_kmeans, points, CLUSTERS, seed)
        theirs, wall, cpu = timed(KMeans(CLUSTERS, n_init=1, random_state=seed).fit, points)
        ratios.append(wall / our_wall)
        print(
            f"  seed {seed}: ours {our_wall:.2f} s ({our_cpu:.2f} of CPU, {ours.iterations} iterations), scikit-learn "
            f"{wall:.2f} s ({cpu:.2f}, {theirs.n_iter_}); inertia {ours.inertia / theirs.inertia_ - 1:+.3%}"
        )
    print(f"  a whole fit is {statistics.median(ratios):.1f} times as fast (median)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bars", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    bars = read_bars(arguments.bars, DataSettings())
    bars = bars.between(None, int((pd.Timestamp(bars.time[0], unit="s") + pd.DateOffset(years=15)).timestamp()))
    describe_blas()
    for name, settings in STATES.items():
        features = bar_features(bars, settings)
        known = features[WARM_UP_BARS:]
        points = scaled_states(features, known.mean(axis=0), known.std(axis=0), settings)[WARM_UP_BARS:].copy()
        print(f"{name} states: {points.shape[0]:,} × {points.shape[1]}")
        compare(points, arguments.repeats)


if __name__ == "__main__":
    main()
