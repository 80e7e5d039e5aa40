"""A sparse forecast of the next bar's move, which tells a trade's skill from its luck.

A trade's result is some ten parts luck to one of skill, and a critic that is taught by raw results learns the luck.
One bar ahead is where a drift shows most clearly, so it is found there, by stepwise regression.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from trader.agents.ddpg.state import Rows
from trader.market.bars import Floats

Shape = Literal["value", "level", "sign", "extremes", "size"]
_SHAPES: dict[Shape, Callable[[Rows], Rows]] = {
    "value": lambda values: values,
    "level": lambda values: np.clip(values, -1, 1),
    "sign": np.sign,
    "extremes": lambda values: np.trunc(values / 1.4).clip(-1, 1),
    "size": lambda values: np.abs(values) - np.float32(0.8),
}
_PRODUCT_SHAPES: tuple[Shape, ...] = ("level", "sign")
_MIN_T = (3.5, 4.7)
"""For one input, of which there are about 400 to choose from, and for a product, of which there are 6,600."""
_MOST_TERMS = 24
_RECENT_BARS = 6000
_PRODUCTS_A_SCAN, _SCANS = 8, 3
_CHUNK_ROWS = 4096


class Term(NamedTuple):
    """One shaped input, or the product of two."""

    shape: Shape
    inputs: tuple[int, ...]
    weight: float = 0.0
    t: float = 0.0

    @property
    def min_t(self) -> float:
        return _MIN_T[len(self.inputs) - 1]

    def values(self, rows: Rows) -> Rows:
        first, *second = (_SHAPES[self.shape](rows[:, column]) for column in self.inputs)
        return first * second[0] if second else first


Forecast = tuple[Term, ...]


def predict(forecast: Forecast, rows: Rows) -> Rows:
    """In deviations of one bar's move."""
    return sum((term.weight * term.values(rows) for term in forecast), np.zeros(len(rows), np.float32))


def fit(rows: Rows, next_moves: Floats) -> Forecast:
    """From all these bars, unless the latest ones clearly follow another rule."""
    moves = next_moves.astype(np.float32)
    whole = _fit(rows, moves)
    if len(rows) < 1.5 * _RECENT_BARS:
        return whole
    rows, moves = rows[-_RECENT_BARS:], moves[-_RECENT_BARS:]
    recent, misses = _fit(rows, moves), moves - predict(whole, rows)
    explained = float((moves**2 - misses**2).sum() / (moves.var() + 1e-9))
    return recent if strength(recent) > max(explained, 0) + _MIN_T[0] ** 2 else whole


def _fit(rows: Rows, moves: Rows) -> Forecast:
    """The terms that chance cannot explain; failing those the likeliest one, so that probation has signals to rank."""
    singles = [Term(shape, (column,)) for shape in _SHAPES for column in range(rows.shape[1])]
    forecast = _select(singles, lambda part: np.hstack([shape(part) for shape in _SHAPES.values()]), rows, moves)
    # Neither input of a product need say anything alone, so all pairs are tried on what is left unexplained.
    for _ in range(_SCANS):
        known = {term[:2] for term in forecast}
        products = [term for term in _scan(rows, moves - predict(forecast, rows)) if term[:2] not in known]
        if not products:
            break
        pool = [*forecast, *products]
        forecast = _select(pool, lambda part, pool=pool: np.column_stack([t.values(part) for t in pool]), rows, moves)  # type: ignore[misc]
    # Having been picked flatters a term, the more the nearer it is to the bar. Rounding sheds BLAS's last bits.
    return tuple(
        term._replace(weight=round(term.weight * max(0.25, 1 - (term.min_t / term.t) ** 2 / 2), 4), t=round(term.t, 1))
        for term in forecast
        if term.t
    )


def strength(forecast: Forecast) -> float:
    """How far beyond chance it goes, as a sum of squared standard errors."""
    return sum(max(0.0, term.t**2 - term.min_t**2) for term in forecast)


def describe(forecast: Forecast, names: Sequence[str]) -> str:
    terms = sorted((term for term in forecast if abs(term.t) >= term.min_t), key=lambda term: -abs(term.t))
    if not terms:
        return "No input foretold the next bar's move better than chance."
    words = [f"{' × '.join(names[column] for column in term.inputs)} (t = {term.t:.1f})" for term in terms[:3]]
    more = f" and {len(terms) - 3} more" if terms[3:] else ""
    return f"On those bars the next move was best foretold by {', '.join(words)}{more}."


def _select(pool: Sequence[Term], columns_of: Callable[[Rows], Rows], rows: Rows, moves: Rows) -> Forecast:
    """Add the term that explains most of what is left, drop any that it makes idle, and repeat."""
    gram, sums = np.zeros((len(pool), len(pool))), np.zeros(len(pool))
    for first in range(0, len(rows), _CHUNK_ROWS):
        columns = columns_of(rows[first : first + _CHUNK_ROWS])
        gram += columns.T @ columns
        sums += moves[first : first + _CHUNK_ROWS] @ columns
    gram += np.diag(1e-3 * gram.diagonal() + 1)  # Shapes of a two-valued input are copies of each other.
    deviation, bars = float(moves.std()) + 1e-9, np.array([term.min_t for term in pool])

    def solve(chosen: list[int]) -> tuple[Floats, Floats]:
        inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)])
        weights = inverse @ sums[chosen]
        return weights, weights / (deviation * np.sqrt(inverse.diagonal()))

    chosen: list[int] = []
    for _ in range(_MOST_TERMS):
        overlap = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen])
        left = np.maximum(gram.diagonal() - (overlap * gram[chosen]).sum(axis=0), 1)
        gains = (sums - sums[chosen] @ overlap) ** 2 / (left * deviation**2) - bars**2
        if chosen and gains.max() <= 0:
            break
        chosen.append(int(gains.argmax()))
        while len(chosen) > 1 and (spare := np.abs(solve(chosen)[1]) - bars[chosen]).min() < 0:
            del chosen[spare.argmin()]
    found = zip(chosen, *(part.tolist() for part in solve(chosen)), strict=True)
    return tuple(pool[index]._replace(weight=weight, t=t) for index, weight, t in found)


def _scan(rows: Rows, unexplained: Rows) -> list[Term]:
    """The products that go best with what is unexplained, if any passes its bar."""
    found = []
    for shape in _PRODUCT_SHAPES:
        sums, variances = np.zeros((2, rows.shape[1], rows.shape[1]))
        for first in range(0, len(rows), _CHUNK_ROWS):
            values = _SHAPES[shape](rows[first : first + _CHUNK_ROWS])
            weighted = values * unexplained[first : first + _CHUNK_ROWS, None]
            sums += values.T @ weighted
            variances += (values**2).T @ weighted**2
        t = np.triu(np.abs(sums) / np.sqrt(variances + 1e-9))
        best = [divmod(int(place), len(t)) for place in np.argsort(-t, axis=None, kind="stable")[:_PRODUCTS_A_SCAN]]
        found += [Term(shape, pair) for pair in best if t[pair] >= _MIN_T[1]]
    return found
