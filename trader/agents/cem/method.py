"""The cross-entropy method on a table of action probabilities. Knows nothing of trading."""

from collections.abc import Callable

import numpy as np

from trader.agents.cem.settings import CemSettings
from trader.market.bars import Floats, Ints

Play = Callable[[Ints], Floats]
"""Given an action for each pass (row) and state (column), the reward that each is credited with."""


def uniform_policy(states: int, actions: int) -> Floats:
    return np.full((states, actions), 1 / actions)


def improve(policy: Floats, play: Play, settings: CemSettings, rng: np.random.Generator) -> Floats:
    """One iteration. Each pass keeps to one action a state, and each state has its own elite.

    One elite for whole passes would be picked mostly by the luck of the other states.
    """
    draws = rng.random((settings.passes, len(policy), 1))
    actions = (draws >= policy.cumsum(axis=1)[:, :-1]).sum(axis=2)
    rewards = play(actions)
    threshold = np.percentile(rewards, settings.percentile, axis=0, method="lower")
    # Passes that tie at the percentile count only if none beats them; else a commonly drawn poor action never goes.
    elite = (rewards > threshold) | (rewards == rewards.max(axis=0))
    counts = np.column_stack([(elite & (actions == action)).sum(axis=0) for action in range(policy.shape[1])])
    # Where every pass is elite, as in a state never seen, nothing was learned.
    weight = settings.update_weight * ~elite.all(axis=0)[:, None]
    return np.asarray(policy + weight * (counts / counts.sum(axis=1, keepdims=True) - policy))
