"""What the actor's outputs mean.

Distances are in deviations of the price over the holding time. A trade of size 1 loses the guard's whole budget for
one trade over `FULL_SIZE_STOP` of them, so every trade of one size has the same variance.
"""

import numpy as np

from trader.agents.ddpg.state import Rows
from trader.market.bars import Floats
from trader.rules.values import Values

BUY, SELL, HOLD, STOP, TARGET = range(5)
ACTION_SIZE = 5
FULL_SIZE_STOP = 2.0
_STOPS = (1.5, 2.5)
_TARGETS = (1.5, 5.0)
_HORIZONS = 5
SIDE_SIZE = _HORIZONS + 1


def holding_time(output: Values, max_hold_bars: int) -> Values:
    """In bars, not yet rounded, on a log scale."""
    return max_hold_bars**output


def distances(stop_output: Values, target_output: Values, deviation: Values) -> tuple[Values, Values]:
    """The stop's and the target's, given the price's deviation over the holding time."""
    return (
        (_STOPS[0] + (_STOPS[1] - _STOPS[0]) * stop_output) * deviation,
        (_TARGETS[0] + (_TARGETS[1] - _TARGETS[0]) * target_output) * deviation,
    )


def overlap_shares(max_hold_bars: int) -> Floats:
    """What exposure on each coming bar (columns) adds to the covariance with a new buy of a few lengths (rows)."""
    horizons = holding_time(np.linspace(0, 1, _HORIZONS), max_hold_bars)[:, None]
    return np.asarray(np.clip(horizons - np.arange(max_hold_bars), 0, 1) / horizons**0.5)


def signals(actions: Rows) -> Rows:
    """The net size of each action, from -1 (sell) to 1 (buy). Only that is traded, so never both sides at once."""
    return actions[:, BUY] - actions[:, SELL]


def output_fault(actions: Rows) -> str:
    """What is wrong with the actor's outputs over many bars, if anything."""
    if not np.isfinite(actions).all():
        return "the actor's outputs were not finite"
    if (actions[:, [BUY, SELL]].max(axis=1) > 0.99).mean() > 0.9:
        return "the actor's outputs were saturated at full size"
    return "the actor's outputs were constant" if np.ptp(actions, axis=0).max() < 1e-6 else ""
