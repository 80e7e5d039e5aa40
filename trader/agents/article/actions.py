"""The article's six outputs: lots, target distance and stop distance for a buy, then for a sell."""

from collections.abc import Sequence

import numpy as np

from trader.agents.protocol import Proposal
from trader.market.bars import Floats
from trader.market.symbols import SymbolSpec
from trader.rules.values import Side


def proposals_of(action: Sequence[float], spec: SymbolSpec) -> list[Proposal]:
    """For a finite action. Both sides may trade at once."""
    stop_level = spec.stops_level_points * spec.point
    return [
        Proposal(side, round(lots / spec.min_lots) * spec.min_lots, stop, target)
        for side, (lots, target, stop) in ((Side.BUY, action[:3]), (Side.SELL, action[3:]))
        if lots > spec.min_lots and min(target, stop) > stop_level
    ]


def is_out_of_range(action: Sequence[float], spec: SymbolSpec) -> bool:
    limits = (1.0, 5000 * spec.point, 2000 * spec.point) * 2
    return not all(0 <= value <= limit for value, limit in zip(action, limits, strict=True))


def random_action(rng: np.random.Generator, spec: SymbolSpec) -> Floats:
    """What an action that is out of range is corrected toward."""
    stop_level = spec.stops_level_points * spec.point
    least = np.array([spec.min_lots, stop_level, stop_level])
    return np.asarray((least + rng.random((2, 3)) * (5 * spec.min_lots, 500 * spec.point, 200 * spec.point)).ravel())


def are_constant(actions: np.ndarray, spec: SymbolSpec) -> bool:
    """Whether these actions, a row each, differ by less than a tenth of a lot step and by less than a point."""
    return bool((np.ptp(actions, axis=0) < (spec.lot_step / 10, spec.point, spec.point) * 2).all())
