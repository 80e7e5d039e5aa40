"""Edges that lie in two inputs together.

A sparse network drops inputs that say nothing alone. So every product of two is tested against the next bar's return,
and the few that pass join the state.
"""

import numpy as np

from trader.agents.ddpg.state import Rows
from trader.market.bars import Floats

PRODUCT_SLOTS = 4
Pairs = tuple[tuple[int, int], ...]

_MIN_T = 5.0
"""Chance takes one of the 3,300 products this far about once in 500 searches."""


def with_products(rows: Rows, pairs: Pairs) -> Rows:
    """The rows followed by a column for each slot, 0 where it is unused."""
    states = np.zeros((len(rows), rows.shape[1] + PRODUCT_SLOTS), np.float32)
    states[:, :-PRODUCT_SLOTS] = rows
    for slot, (first, second) in enumerate(pairs, rows.shape[1]):
        states[:, slot] = _product(rows[:, first], rows[:, second])
    return states


def find_products(rows: Rows, next_returns: Floats, known: Pairs = ()) -> Pairs:
    """`known`, then one by one the products that best explain what the inputs so far leave unexplained."""
    pairs, bounded = known, _bounded(rows)
    squares = bounded**2
    while len(pairs) < PRODUCT_SLOTS:
        states = with_products(rows, pairs)
        gram = (states.T @ states).astype(float) + np.eye(states.shape[1]) * (1 + 1e-3 * len(rows))
        returns = (next_returns - next_returns.mean()).astype(np.float32)
        left = returns - states @ np.linalg.solve(gram, states.T @ returns).astype(np.float32)
        sums = bounded.T @ (bounded * left[:, None])
        t = np.abs(sums) / np.sqrt(squares.T @ (squares * left[:, None] ** 2) + 1e-9)
        first, second = sorted(int(index) for index in np.unravel_index(t.argmax(), t.shape))
        if t.max() < _MIN_T or (first, second) in pairs:
            break
        pairs += ((first, second),)
    return pairs


def _bounded(values: Rows) -> Rows:
    """Halfway between a value and its sign, so that a product serves for rules on either."""
    return np.clip(values * 1.5, -1.5, 1.5)


def _product(first: Rows, second: Rows) -> Rows:
    return _bounded(first) * _bounded(second)
