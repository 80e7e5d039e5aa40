"""Tables of float32 rows that kernels read and write."""

from typing import Any

import numpy as np

from trader.compute.device import Device
from trader.compute.parameters import Floats
from trader.compute.plan import PANEL
from trader.compute.runtime import cl
from trader.errors import InputError

_HUGE_PAGE = 2 << 20


def allocate(device: Device, floats: int) -> cl.Buffer:
    size = 4 * _with_padding(device, floats)
    if size < _HUGE_PAGE // 8 or not device.shares_memory:
        return cl.Buffer(device.context, cl.mem_flags.READ_WRITE, size)
    # NumPy asks Linux for huge pages for an array of two or more, which spares the CPU most address translations.
    pages = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    aligned = pages[-pages.ctypes.data % _HUGE_PAGE :][:size]
    return cl.Buffer(device.context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=aligned)


def _with_padding(device: Device, floats: int) -> int:
    """Kernels read whole vectors, so up to a panel past the end."""
    if 4 * (floats + PANEL) > device.largest_buffer_bytes:
        raise InputError(
            f"A buffer of {floats >> 18} MB is needed, but {device.name} allows {device.largest_buffer_bytes >> 20} MB."
            " Use smaller networks, batches or replay buffer."
        )
    return floats + PANEL


class Table:
    """Rows that stay on the device."""

    def __init__(self, device: Device, rows: int, width: int) -> None:
        self._queue, self.width = device.queue, width
        self.memory: Any = allocate(device, rows * width)

    def write(self, first_row: int, rows: Floats) -> None:
        if rows.size:
            cl.enqueue_copy(self._queue, self.memory, rows, dst_offset=4 * first_row * self.width)

    def read(self, first_row: int, count: int) -> Floats:
        rows = np.empty((count, self.width), np.float32)
        if rows.size:
            cl.enqueue_copy(self._queue, rows, self.memory, src_offset=4 * first_row * self.width)
        return rows


class Mailbox:
    """Rows that pass between host and device, with no copy where the two share memory.

    The host may touch `rows` only while no launch that uses them is under way.
    """

    def __init__(self, device: Device, rows: int, width: int) -> None:
        self._queue, self._shared, self.width = device.queue, device.shares_memory, width
        self.memory: Any
        flat: Floats
        if self._shared:
            flat = cl.fsvm_empty(device.context, _with_padding(device, rows * width), np.dtype("f"), alignment=64)
            self.memory = cl.SVM(flat)
        else:
            flat = np.empty(rows * width, np.float32)
            self.memory = allocate(device, rows * width)
        self.rows: Floats = flat[: rows * width].reshape(rows, width)

    def send(self, count: int) -> None:
        if not self._shared:
            cl.enqueue_copy(self._queue, self.memory, self.rows[:count])

    def receive(self, count: int) -> Floats:
        """A view, good until the next launch."""
        if not self._shared:
            cl.enqueue_copy(self._queue, self.rows[:count], self.memory)
        return self.rows[:count]

    def __del__(self) -> None:
        self._queue.finish()  # Unlike a buffer, shared memory is freed even while a kernel uses it.
