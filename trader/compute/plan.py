"""A plan: what happens to each row (cl/rows.cl), then to each panel of weights (cl/weights.cl).

Plans are data, so the kernels are compiled once for all networks and settings.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

PANEL = 16

OpCode = IntEnum(
    "OpCode",
    "LOAD STORE KEEP KEEP_PANELS DENSE DENSE_BACK CONVOLVE CONVOLVE_BACK CONVOLVE_GRADIENT NORMALISE ACTIVATE"
    " ACTIVATE_BACK COPY COMBINE LOWER BOUND NOISE BEST_INDEX",
)
JobCode = IntEnum("JobCode", "PANEL VECTOR STATISTICS METER")
ActivationCode = IntEnum("ActivationCode", "LEAKY SIGMOID TANH")


def kernel_codes() -> dict[str, int]:
    """The codes, as the kernels name them."""
    families = {"OP": OpCode, "JOB": JobCode, "ACTIVATION": ActivationCode}
    return {f"{prefix}_{code.name}": code.value for prefix, codes in families.items() for code in codes}


def padded(size: int, multiple: int = PANEL) -> int:
    return -(-size // multiple) * multiple


class Op(NamedTuple):
    """Mirrors the struct in cl/tiling.cl."""

    code: int
    out: int = 0
    x: int = 0
    y: int = 0
    z: int = 0
    inputs: int = 0
    outputs: int = 0
    first: int = 0
    weights: int = 0
    bias: int = 0
    window: int = 0
    step: int = 0
    filters: int = 0
    x_step: int = 0
    y_step: int = 0
    z_step: int = 0
    a: float = 0.0
    b: float = 0.0


class Job(NamedTuple):
    """Mirrors the struct in cl/weights.cl."""

    code: int
    weights: int
    size: int
    x: int = 0
    error: int = 0
    group: int = 0
    variance: int = 0
    decay: float = 0.0
    lasso: float = 0.0


@dataclass(frozen=True)
class Span:
    """Consecutive values of a row: slots of a plan, or columns of a table."""

    start: int
    size: int

    def part(self, first: int, size: int = 1) -> Span:
        return Span(self.start + first, size)


NOTHING = Span(0, 0)
ZERO = Span(0, 1)
ONE = Span(1, 1)
SHARE = Span(2, 1)
"""A row's share of a mean over the batch. Every error carries it, which silences the rows that fill up a block."""


class Plan:
    """Each method appends steps and returns where their result will be. A span of one value broadcasts."""

    def __init__(self) -> None:
        self.ops: list[Op] = []
        self.jobs: list[Job] = []
        self.slots = self._next_slot = PANEL
        self.kept_slots = 0
        self.result_width = 0
        self._aside_end = self._meeting = 0
        self._handed_over = NOTHING

    def allocate(self, size: int) -> Span:
        span = Span(self._next_slot, size)
        self._next_slot += padded(size + 8)  # Kernels write whole vectors.
        self.slots = max(self.slots, self._next_slot + PANEL)
        return span

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Slots allocated inside are used again afterwards, which keeps a block in the cache."""
        first_free = self._next_slot
        yield
        self._next_slot = first_free

    def set_aside(self, result: Span) -> None:
        """The steps so far only make `result`, which is not needed until `meet`."""
        self._aside_end, self._handed_over = len(self.ops), result

    def meet(self) -> None:
        self._meeting = len(self.ops)

    def for_two_cores(self) -> list[list[list[Op]]] | None:
        """Two launches, each with a list of steps for each core: up to the meeting, and from it on."""
        if not 0 < self._aside_end < self._meeting:
            return None
        start, size = self._handed_over.start, self._handed_over.size
        fetch = Op(OpCode.COPY, start, self.slots + start, outputs=size, x_step=1)  # The second core's slots follow.
        return [
            [self.ops[self._aside_end : self._meeting], self.ops[: self._aside_end]],
            [[fetch, *self.ops[self._meeting :]]],
        ]

    def load(self, columns: Span) -> Span:
        out = self.allocate(columns.size)
        if columns.size:
            self.ops.append(Op(OpCode.LOAD, out.start, outputs=columns.size, first=columns.start))
        return out

    def store(self, x: Span) -> None:
        """Append to the row's results."""
        self.ops.append(Op(OpCode.STORE, x=x.start, outputs=x.size, first=self.result_width))
        self.result_width += x.size

    def keep(self, x: Span, *, as_panels: bool = False) -> int:
        """Keep for the jobs; returns the first kept slot."""
        first = self.kept_slots
        self.kept_slots += padded(x.size)
        self.ops.append(Op(OpCode.KEEP_PANELS if as_panels else OpCode.KEEP, first, x.start, outputs=x.size))
        return first

    def each(
        self,
        code: OpCode,
        x: Span,
        y: Span = ONE,
        z: Span = ZERO,
        *,
        a: float = 0.0,
        b: float = 0.0,
        first: int = 0,
        out: Span | None = None,
    ) -> Span:
        """An operation on each value by itself."""
        out = out or self.allocate(max(x.size, y.size, z.size))
        x_step, y_step, z_step = (int(operand.size > 1) for operand in (x, y, z))
        op = Op(code, out.start, x.start, y.start, z.start, outputs=out.size, first=first, a=a, b=b)
        self.ops.append(op._replace(x_step=x_step, y_step=y_step, z_step=z_step))
        return out

    def multiply(
        self, x: Span, y: Span = ONE, scale: float = 1.0, *, plus: Span = ZERO, out: Span | None = None
    ) -> Span:
        """scale × x × y + plus."""
        return self.each(OpCode.COMBINE, x, y, plus, a=scale, b=1.0, out=out)

    def add_to(self, total: Span, x: Span, y: Span = ONE, scale: float = 1.0) -> None:
        self.multiply(x, y, scale, plus=total, out=total)

    def subtract(self, x: Span, y: Span) -> Span:
        return self.multiply(y, scale=-1.0, plus=x)

    def zeros(self, size: int) -> Span:
        return self.each(OpCode.COPY, ZERO, out=self.allocate(size))

    def join(self, *parts: Span) -> Span:
        out, first = self.allocate(sum(part.size for part in parts)), 0
        for part in parts:
            self.each(OpCode.COPY, part, out=out.part(first, part.size))
            first += part.size
        return out

    def lower(self, x: Span, y: Span) -> Span:
        return self.each(OpCode.LOWER, x, y)

    def bound(self, x: Span, low: float, high: float) -> Span:
        return self.each(OpCode.BOUND, x, a=low, b=high)

    def noise(self, size: int, deviation: float) -> Span:
        """Normal, and fixed by the launch's seed and draw number."""
        return self.each(OpCode.NOISE, ZERO, a=deviation, out=self.allocate(size))

    def best_index(self, x: Span) -> Span:
        out = self.allocate(1)
        self.ops.append(Op(OpCode.BEST_INDEX, out.start, x.start, inputs=x.size))
        return out

    def sum_over_batch(self, code: JobCode, x: Span, offset: int, group: int = 0, decay: float = 0.0) -> None:
        """Sum x over the batch, as the gradient of the parameters at `offset` or onto the meter there."""
        self.sum_kept(code, Span(self.keep(x), x.size), offset, group, decay)

    def sum_kept(self, code: JobCode, kept: Span, offset: int, group: int = 0, decay: float = 0.0) -> None:
        self.jobs += [
            Job(code, offset + i, min(PANEL, kept.size - i), error=kept.start + i, group=group, decay=decay)
            for i in range(0, kept.size, PANEL)
        ]
