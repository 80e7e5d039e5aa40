"""Every rule takes plain floats (the broker's few positions) or arrays (the learner's thousands) alike.

Floats never reach NumPy, because a NumPy call on one float costs twenty times the arithmetic.
"""

from enum import IntEnum
from math import floor
from typing import Any

import numpy as np

type Values = Any
"""A number, or an array that broadcasts with the other arguments."""


class Side(IntEnum):
    """A position's direction, and the sign of its gain when the price rises."""

    BUY = 1
    SELL = -1

    @property
    def opposite(self) -> Side:
        return _OPPOSITES[self]


_OPPOSITES = {Side.BUY: Side.SELL, Side.SELL: Side.BUY}


def choose(condition: Values, if_true: Values, if_false: Values) -> Values:
    if type(condition) is bool:
        return if_true if condition else if_false
    chosen: Values = np.where(condition, if_true, if_false)
    return chosen[()]  # A NumPy scalar stays one.


def larger(first: Values, second: Values) -> Values:
    return choose(first <= second, second, first)


def floor_to(value: Values, step: float) -> Values:
    """Round down to a multiple of `step`, forgiving binary error: 0.29 stays 0.29."""
    steps = value / step + 1e-7
    return (steps // 1.0 if type(steps) is float else np.floor(steps)) * step


def ceil_to(value: Values, step: float) -> Values:
    return -floor_to(-value, step)


def cents(money: float) -> float:
    """Round as the terminal does, halves away from zero."""
    return floor(money * 100.0 + (0.50001 if money > 0.0 else 0.49999)) / 100.0


def tidy(value: float) -> float:
    """Shed the binary error of a sum of prices or lots. The same as `round(value, 8)`, in a fifth of the time."""
    return (value * 1e8 + 0.5) // 1.0 / 1e8
