"""k-means on the OpenCL device: greedy k-means++ seeding, then Lloyd's iterations."""

from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from trader.compute.device import Device, current_device
from trader.compute.parameters import Floats
from trader.compute.product import best_columns
from trader.compute.runtime import build_program, cl
from trader.errors import InputError

Array = NDArray[Any]
Labels = NDArray[np.intp]

_RUN = 128
"""Points to a work-item."""
_TRIALS = 8
"""Candidates for each seed. scikit-learn tries 2 + ln(clusters), which is 8 at 500."""
_GROUP = 16
_FAR = 1e15
"""Where the unused places of a group lie; its square is still finite."""
_CHUNK_ROWS = 8192


class Clustering(NamedTuple):
    centres: Floats
    labels: Labels
    """As `nearest_centres` gives them."""
    inertia: float
    """The sum of squared distances from points to their centres."""
    iterations: int


def nearest_centres(points: Array, centres: Floats, device: Device | None = None) -> Labels:
    """Through the matrix kernel, since |x − c|² is least where x·c − |c|²/2 is greatest."""
    middle = centres.mean(axis=0)  # Far from the origin, float32 products would lose the differences.
    centred = centres - middle
    return best_columns(points - middle, centred.T, -(centred**2).sum(axis=1) / 2, device)


def fit_kmeans(
    points: Array,
    clusters: int | Array,
    seed: int = 0,
    *,
    max_iterations: int = 300,
    tolerance: float = 1e-4,
    device: Device | None = None,
) -> Clustering:
    """Group rows into so many `clusters`, or start from those centres. No cluster is empty; with too few distinct
    points there are fewer.

    Stops as scikit-learn does: when no point changes cluster, or the centres' squared moves sum to at most
    `tolerance` times the features' mean variance.
    """
    points, device = np.asarray(points, np.float32), device or current_device()
    if not (points.size and np.abs(points).max() < _FAR / 1000):
        raise InputError("k-means needs at least one point, and finite values below 1e12. Check and scale the data.")
    padded = np.concatenate([points, np.broadcast_to(points[0], (-len(points) % _RUN, points.shape[1]))])
    if isinstance(clusters, int):
        centres = points[_seed_rows(device, padded, len(points), clusters, np.random.default_rng(seed))]
    else:
        centres = np.array(clusters, np.float32)
    lloyd = _Lloyd(device, padded, len(points), centres)
    variance = _squared_distances(points, points.mean(axis=0, keepdims=True), np.zeros(len(points), int)).mean()
    iterations, least_move = 0, tolerance * variance / points.shape[1]
    while iterations < max_iterations:
        iterations += 1
        if lloyd.step() <= least_move:
            break
    centres, labels = _without_empty_clusters(points, lloyd.centres(), device)
    return Clustering(centres, labels, float(_squared_distances(points, centres, labels).sum()), iterations)


def _seed_rows(device: Device, padded: Floats, count: int, clusters: int, rng: np.random.Generator) -> list[int]:
    """Draws candidates in proportion to their squared distance from any seed, and keeps the most useful."""
    runs, features, queue = len(padded) // _RUN, padded.shape[1], device.queue
    columns = _upload(device, padded.reshape(-1, 16, features).transpose(0, 2, 1))
    squares = np.zeros((_TRIALS, len(padded)), np.float32)
    squares[:, :count] = np.inf
    sums, trials = np.empty((_TRIALS, runs), np.float32), np.empty((features, _TRIALS), np.float32)
    before, after, sums_dev, trials_dev = (_upload(device, each) for each in (squares, squares, sums, trials))
    kernel, nearest = cl.Kernel(_program(device), "try_centres"), squares[0]
    rows: list[int] = []
    candidates, best = np.full(_TRIALS, rng.integers(count)), 0
    while True:
        trials[:] = padded[candidates].T
        cl.enqueue_copy(queue, trials_dev, trials)
        _launch(device, kernel, runs, columns, np.int32(features), before, after, sums_dev, trials_dev, np.int32(best))
        cl.enqueue_copy(queue, sums, sums_dev)
        best = int(sums.sum(axis=1, dtype=float).argmin())
        rows.append(int(candidates[best]))
        if len(rows) >= clusters or not sums[best].any():
            return rows
        cl.enqueue_copy(queue, nearest, after, src_offset=best * nearest.nbytes)
        drawn_runs = _draw(np.broadcast_to(sums[best], sums.shape), rng)
        candidates = drawn_runs * _RUN + _draw(nearest.reshape(runs, _RUN)[drawn_runs], rng)
        before, after = after, before


def _draw(weights: Floats, rng: np.random.Generator) -> Array:
    """A column for each row, in proportion to its weight."""
    running = weights.cumsum(axis=1, dtype=float)
    return np.asarray((running <= rng.random((len(weights), 1)) * running[:, -1:]).sum(axis=1))


class _Lloyd:
    """The device assigns points; the host keeps each cluster's sum, which only the points that moved change."""

    def __init__(self, device: Device, padded: Floats, count: int, centres: Floats) -> None:
        self._device, self._points, self._runs = device, padded[:count], len(padded) // _RUN
        self._order = _neighbours_together(centres)
        self._centres = centres[self._order]
        self._sums, self._sizes = np.zeros(centres.shape), np.zeros(len(centres))
        self._labels = np.full(count, -1, np.int32)
        groups, features = -(-len(centres) // _GROUP), centres.shape[1]
        self._slots = np.full((groups * _GROUP, features), _FAR, np.float32)
        self._drifts = np.zeros(groups * (_GROUP + 1), np.float32)
        self._inputs = [_upload(device, each) for each in (self._slots, self._slots, self._drifts)]
        self._labels_dev = _upload(device, np.zeros(len(padded), np.int32))
        upper, lower = np.full(len(padded), np.inf, np.float32), np.zeros(len(padded) * groups, np.float32)
        self._kernel = cl.Kernel(_program(device), "assign")
        self._arguments = (
            *(_upload(device, padded), np.int32(features), *self._inputs[:2], np.int32(groups), self._inputs[2]),
            *(self._labels_dev, _upload(device, upper), _upload(device, lower)),
        )

    def centres(self) -> Floats:
        """In the order that they were given."""
        return self._centres[self._order.argsort()]

    def step(self) -> float:
        """Assign, then move the centres. Returns the sum of their squared moves."""
        self._take(self._assign())
        centres = self._means()
        moves = ((centres - self._centres) ** 2).sum(axis=1)
        self._centres, slots = centres, len(self._slots)
        self._drifts[: len(moves)] = np.sqrt(moves)
        self._drifts[slots:] = self._drifts[:slots].reshape(-1, _GROUP).max(axis=1)
        return float(moves.sum())

    def _assign(self) -> NDArray[np.int32]:
        queue, labels = self._device.queue, np.empty_like(self._labels)
        self._slots[: len(self._centres)] = self._centres
        groups = self._slots.reshape(-1, _GROUP, self._slots.shape[1]).transpose(0, 2, 1).copy()
        for buffer, values in zip(self._inputs, (self._slots, groups, self._drifts), strict=True):
            cl.enqueue_copy(queue, buffer, values)
        _launch(self._device, self._kernel, self._runs, *self._arguments)
        cl.enqueue_copy(queue, labels, self._labels_dev)
        return labels

    def _take(self, labels: NDArray[np.int32]) -> None:
        moved, clusters = np.flatnonzero(labels != self._labels), len(self._centres)
        for first in range(0, len(moved), _CHUNK_ROWS):
            rows = moved[first : first + _CHUNK_ROWS]
            left = self._labels[rows]
            signs = np.column_stack([np.ones(len(rows)), -1.0 * (left >= 0)]).ravel()
            places = np.column_stack([labels[rows], np.maximum(left, 0)]).ravel()
            change = sparse.csc_array((signs, places, 2 * np.arange(len(rows) + 1)), (clusters, len(rows)))
            self._sums += change @ self._points[rows]
            self._sizes += np.bincount(places, signs, clusters)
        self._labels = labels

    def _means(self) -> Floats:
        """An empty cluster takes the point that is furthest from its own centre."""
        sums, sizes = self._sums, self._sizes
        if len(empty := np.flatnonzero(sizes == 0)):
            sums, sizes = sums.copy(), sizes.copy()
            furthest = np.argsort(-_squared_distances(self._points, self._centres, self._labels), kind="stable")
            for cluster, row in zip(empty, furthest, strict=False):
                sums[cluster], sizes[cluster] = self._points[row], 1
                sums[self._labels[row]] -= self._points[row]
                sizes[self._labels[row]] -= 1
        means = np.divide(sums, sizes[:, None], out=self._centres.astype(float), where=sizes[:, None] > 0)
        return np.asarray(means, np.float32)


def _neighbours_together(centres: Floats) -> Labels:
    """An order in which each run of 16 is compact, so that one bound can rule the whole group out."""
    groups = -(-len(centres) // _GROUP)
    if groups < 2:
        return np.arange(len(centres))
    centred = centres - centres.mean(axis=0)
    along = centred[:, centred.var(axis=0).argmax()]
    for _ in range(8):  # Power iteration toward the direction of greatest spread, without waking BLAS's threads.
        along = np.einsum("cf,f", centred, np.einsum("cf,c", centred, along / (np.abs(along).max() or 1)))
    halves = np.split(along.argsort(kind="stable"), [groups // 2 * _GROUP])
    return np.concatenate([half[_neighbours_together(centres[half])] for half in halves])


def _without_empty_clusters(points: Floats, centres: Floats, device: Device) -> tuple[Floats, Labels]:
    """The last move can leave a centre with no points. It goes to a far point or, if that fails, is dropped."""
    labels = nearest_centres(points, centres, device)
    if len(empty := np.setdiff1d(np.arange(len(centres)), labels)[: len(points)]):
        centres[empty] = points[np.argsort(-_squared_distances(points, centres, labels), kind="stable")[: len(empty)]]
        labels = nearest_centres(points, centres, device)
        while len(used := np.unique(labels)) < len(centres):
            centres = centres[used]
            labels = nearest_centres(points, centres, device)
    return centres, labels


def _squared_distances(points: Floats, centres: Floats, labels: Array) -> NDArray[np.float64]:
    squares = np.empty(len(points))
    for first in range(0, len(points), 1024):
        rows = slice(first, first + 1024)
        gaps = points[rows] - centres[labels[rows]]
        squares[rows] = np.einsum("pf,pf->p", gaps, gaps)
    return squares


@cache
def _program(device: Device) -> cl.Program:
    source = resources.files("trader.cl").joinpath("kmeans.cl").read_text("utf-8")
    return build_program(device.context, source, [f"-DRUN={_RUN}", f"-DTRIALS={_TRIALS}"])


def _upload(device: Device, values: Array) -> cl.Buffer:
    if values.nbytes > device.largest_buffer_bytes:
        raise InputError(f"k-means needs more memory than {device.name} has. Use fewer points, features or clusters.")
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(device.context, flags, hostbuf=np.ascontiguousarray(values))


def _launch(device: Device, kernel: cl.Kernel, runs: int, *arguments: Any) -> None:
    for index, argument in enumerate(arguments):
        kernel.set_arg(index, argument)
    cl.enqueue_nd_range_kernel(device.queue, kernel, (runs,), None if device.gpu_tiling else (1,))
