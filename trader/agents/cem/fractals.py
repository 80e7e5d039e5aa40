"""The task: say whether the bar that just closed will turn out to be a top, a bottom or neither."""

import numpy as np

from trader.agents.cem.method import improve, uniform_policy
from trader.agents.cem.settings import CemSettings
from trader.market.bars import Bars, Floats, Ints

NONE, TOP, BOTTOM = range(3)
"""None comes first, so that a state with no preference does not trade."""


def fractal_labels(bars: Bars) -> Ints:
    """For all bars but the first and the last. A label reads the next bar, so it must never reach a state."""
    high, low = bars.high, bars.low
    is_top = (high[1:-1] > high[:-2]) & (high[1:-1] >= high[2:])
    is_bottom = (low[1:-1] < low[:-2]) & (low[1:-1] <= low[2:])
    return np.where(is_top, TOP, np.where(is_bottom, BOTTOM, NONE))


def count_labels(clusters: Ints, labels: Ints, cluster_count: int) -> Ints:
    """A row for each cluster, a column for each label."""
    return np.bincount(3 * clusters + labels, minlength=3 * cluster_count).reshape(-1, 3)


def learn_policy(counts: Ints, settings: CemSettings, iterations: int, rng: np.random.Generator) -> Floats:
    """A right answer earns 1 and a wrong one -1, so a pass's reward in each cluster follows from the counts."""
    rewards, rows = (2 * counts - counts.sum(axis=1, keepdims=True)).astype(float), np.arange(len(counts))
    policy = uniform_policy(len(counts), 3)
    for _ in range(iterations):
        policy = improve(policy, lambda actions: rewards[rows, actions], settings, rng)
    return policy


def accuracy(policy: Floats, counts: Ints) -> float:
    return float(counts[np.arange(len(counts)), policy.argmax(axis=1)].sum() / counts.sum())
