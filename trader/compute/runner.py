"""Launching plans over one buffer of parameters."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trader.compute.device import BLOCK_ROWS, Device
from trader.compute.parameters import Floats, Layout
from trader.compute.plan import PANEL, Plan
from trader.compute.runtime import cl
from trader.compute.tables import Mailbox, Table, allocate

_OP, _JOB = struct.Struct("16i2f"), struct.Struct("7i2f")
_BATCH, _SCHEDULE = struct.Struct("5I12x"), struct.Struct("14f8x")
_QUERY_ROWS = 2048

# The public set_arg finds an argument's type by throwing C++ exceptions, which takes longer than a launch.
_set_bytes = cl.Kernel._set_arg_buf  # type: ignore[attr-defined]


class Runner:
    """Holds the parameters, and the scratch memory that its routines share. Launches run in order."""

    def __init__(self, device: Device, layout: Layout) -> None:
        self.device, self.layout = device, layout
        self.parameters = Table(device, layout.floats, 1)
        self._scratch: dict[str, tuple[int, cl.Buffer]] = {}
        self._last_launch: cl.Event | None = None

    def scratch(self, name: str, floats: int) -> cl.Buffer:
        if name not in self._scratch or self._scratch[name][0] < floats:
            self._scratch[name] = floats, allocate(self.device, floats)
        return self._scratch[name][1]

    def launch(self, kernel: cl.Kernel, groups: int) -> None:
        self._last_launch = self.device.launch(kernel, groups)

    def wait(self) -> None:
        if self._last_launch is not None:
            self._last_launch.wait()
            self._last_launch = None

    def read(self) -> Floats:
        return self.parameters.read(0, self.layout.floats).ravel()

    def write(self, flat: Floats) -> None:
        self.parameters.write(0, flat)

    def take_meter(self) -> float:
        """What has been summed onto the meter since the last call."""
        total = self.parameters.read(self.layout.meter, 1)
        self.parameters.write(self.layout.meter, np.zeros(1, np.float32))
        return float(total[0, 0])

    def soft_update(self, tau: float) -> None:
        kernel = self.device.kernel("soft_update", BLOCK_ROWS)
        _set_arguments(kernel, self.parameters.memory, np.int32(self.layout.section // PANEL), np.float32(tau))
        self.launch(kernel, self.device.parallel_groups if self.device.gpu_tiling else 1)
        self.wait()


class Routine:
    """A plan on the device, over the rows of one table, up to `capacity` at a time."""

    def __init__(self, runner: Runner, plan: Plan, table: Table | Mailbox, capacity: int) -> None:
        device = runner.device
        self._runner, self._block_rows = runner, device.block_rows(capacity)
        blocks = -(-capacity // self._block_rows)
        width = device.blocks_at_once(self._block_rows)
        self._groups, self._job_groups = min(blocks, device.parallel_groups), -(-len(plan.jobs) // width)
        self._batch: tuple[int, ...] = ()
        self.results = Mailbox(device, capacity, plan.result_width)
        two_cores = plan.for_two_cores() if self._block_rows == 1 and device.parallel_groups > 1 else None
        carried = 2 if two_cores else self._groups * width
        work = runner.scratch("work", carried * plan.slots * self._block_rows)
        kept = runner.scratch("kept", blocks * plan.kept_slots * self._block_rows)
        parameters = runner.parameters.memory
        self._in_use: list[object] = [work, kept, table]  # A kernel does not keep its arguments alive.
        self._launches: list[tuple[cl.Kernel, int]] = []
        """Each kernel, and how many lists of steps it runs side by side."""
        for lists in two_cores or [[plan.ops]]:
            length = max(map(len, lists))
            ops = _upload(device, b"".join(_packed(_OP, steps, length) for steps in lists))
            sizes = np.array([length, plan.slots, table.width, plan.result_width, len(lists) > 1, 0, 0, 0], np.int32)
            kernel = device.kernel("run_rows", self._block_rows)
            _set_arguments(kernel, ops, parameters, work, kept, table.memory, self.results.memory, sizes)
            self._launches.append((kernel, len(lists)))
            self._in_use.append(ops)
        if plan.jobs:
            jobs = _upload(device, _packed(_JOB, plan.jobs, self._job_groups * width))
            self._weights_kernel = device.kernel("step_weights", self._block_rows)
            sizes = np.array([runner.layout.section // PANEL, blocks], np.int32)
            _set_arguments(self._weights_kernel, jobs, parameters, kept, sizes)
            self._in_use.append(jobs)

    def run_rows(self, count: int, first_row: int = 0, population: int = 0, seed: int = 0, draw: int = 0) -> None:
        """Queue the plan for `count` rows: from `first_row` on, or drawn from the first `population`."""
        self._choose_rows((first_row, count, population, seed, draw & 0xFFFFFFFF))
        for kernel, lists in self._launches:
            self._runner.launch(kernel, lists * min(self._groups, -(-count // self._block_rows)))

    def answer(self, count: int) -> Floats:
        """Run the plan for the first `count` rows. The results are a view, good until the next call."""
        if count > self._block_rows or len(self._launches) > 1:
            self.run_rows(count)
            self._runner.wait()
        else:
            self._choose_rows((0, count, 0, 0, 0))
            self._runner.wait()
            self._runner.device.run_one_group(self._launches[0][0])
        return self.results.receive(count)

    def _choose_rows(self, batch: tuple[int, ...]) -> None:
        if batch != self._batch:
            for kernel, _ in self._launches:
                _set_bytes(kernel, 7, _BATCH.pack(*batch))
            self._batch = batch

    def step_weights(self, rates: Sequence[float], steps: Sequence[int], tau: float, drift: float) -> None:
        """Queue the jobs, after `run_rows` at full capacity. Each group has its rate and its number of Adam steps."""
        numbers = [0.0] * 12
        for group, (rate, step) in enumerate(zip(rates, steps, strict=True)):
            if step:
                numbers[3 * group : 3 * group + 3] = rate, rate / (1 - 0.9**step), (1 - 0.999**step) ** -0.5
        _set_bytes(self._weights_kernel, 4, _SCHEDULE.pack(*numbers, tau, drift))
        self._runner.launch(self._weights_kernel, self._job_groups)


class Query:
    """A plan that only answers: host arrays in, one host array out."""

    def __init__(self, runner: Runner, plan: Plan, width: int, capacity: int = _QUERY_ROWS) -> None:
        self._runner = runner
        self.inbox = Mailbox(runner.device, capacity, width)
        self._routine = Routine(runner, plan, self.inbox, capacity)

    def answer_inbox(self, count: int) -> Floats:
        """A view, good until the next call."""
        self.inbox.send(count)
        return self._routine.answer(count)

    def answer(self, *parts: NDArray[Any]) -> Floats:
        """For any number of rows, whose columns are those of the parts in turn."""
        answers = np.empty((len(parts[0]), self._routine.results.width), np.float32)
        capacity = len(self.inbox.rows)
        for first in range(0, len(answers), capacity):
            chunk = answers[first : first + capacity]
            np.concatenate([part[first : first + capacity] for part in parts], 1, self.inbox.rows[: len(chunk)])
            chunk[:] = self.answer_inbox(len(chunk))
        return answers


def _packed(form: struct.Struct, items: Sequence[tuple[Any, ...]], count: int) -> bytes:
    """Filled up to `count` with items of code 0, which do nothing."""
    return b"".join(form.pack(*item) for item in items).ljust(count * form.size, b"\0")


def _upload(device: Device, content: bytes) -> cl.Buffer:
    return cl.Buffer(device.context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=content)


def _set_arguments(kernel: cl.Kernel, *arguments: Any) -> None:
    for index, argument in enumerate(arguments):
        kernel.set_arg(index, argument)
