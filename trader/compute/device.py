"""Choosing the OpenCL device, and the kernels compiled for it."""

import os
import platform
import sys
from importlib import resources
from typing import Any

from trader.compute.device_settings import DeviceSettings
from trader.compute.plan import kernel_codes
from trader.compute.runtime import build_program, cl, list_devices
from trader.errors import InputError

BLOCK_ROWS = 16
_SOURCES = ("tiling", "dense", "convolution", "transfer", "rows", "weights")
_GPU_GROUPS_PER_UNIT = 4
_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL: Any = 1 << 31


class Device:
    """A context, a queue and the kernels. Making one raises cl.Error if the device cannot compile them."""

    def __init__(
        self, device: cl.Device, threads: int = 0, *, gpu_tiling: bool | None = None, tile: int | None = None
    ) -> None:
        """The device's type chooses the tiling, and its registers the tile, unless they are given."""
        self.name = _describe(device)
        self.gpu_tiling = not device.type & cl.device_type.CPU if gpu_tiling is None else gpu_tiling
        # A tile of 6 × 16 sums fills 12 of AVX2's 16 registers; AVX-512 holds 16 sums in each.
        self.tile = tile or (12 if device.native_vector_width_float >= 16 else 6)
        self._is_real_cpu = not device.type & cl.device_type.GPU  # Oclgrind claims every type, and cannot prefetch.
        self.group_shape = (16, 16) if self.gpu_tiling else (1, 1)
        units: int = device.max_compute_units
        self.parallel_groups = units * _GPU_GROUPS_PER_UNIT if self.gpu_tiling else min(units, threads or units)
        self.largest_buffer_bytes: int = device.max_mem_alloc_size
        self.shares_memory = not self.gpu_tiling and _has_fine_grained_memory(device)
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self._local_queue = None
        if "cl_intel_exec_by_local_thread" in device.extensions:
            self._local_queue = cl.CommandQueue(self.context, properties=_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL)
        self._programs: dict[int, cl.Program] = {}
        self.kernel("run_rows", BLOCK_ROWS)

    def block_rows(self, rows: int) -> int:
        """Rows that are carried together. A CPU has kernels of their own for a lone row."""
        return 1 if rows == 1 and not self.gpu_tiling else BLOCK_ROWS

    def blocks_at_once(self, block_rows: int) -> int:
        """AVX-512's 32 registers hold the sums of two blocks."""
        return 2 if self.tile == 12 and block_rows > 1 and not self.gpu_tiling else 1

    def kernel(self, name: str, block_rows: int) -> cl.Kernel:
        """A new instance, with arguments of its own."""
        if block_rows not in self._programs:
            source = "\n".join(
                resources.files("trader.cl").joinpath(f"{file}.cl").read_text("utf-8") for file in _SOURCES
            )
            defines = {"ROWS": block_rows, "TILE": self.tile, "GPU": int(self.gpu_tiling), **kernel_codes()}
            defines |= {"REAL_CPU": int(self._is_real_cpu), "WIDTH": self.blocks_at_once(block_rows)}
            options = ["-cl-denorms-are-zero", *(f"-D{key}={value}" for key, value in defines.items())]
            self._programs[block_rows] = build_program(self.context, source, options)
        return cl.Kernel(self._programs[block_rows], name)

    def launch(self, kernel: cl.Kernel, groups: int) -> cl.Event:
        lanes, workers = self.group_shape
        return cl.enqueue_nd_range_kernel(self.queue, kernel, (groups * lanes, workers), self.group_shape)

    def run_one_group(self, kernel: cl.Kernel) -> None:
        """For an idle queue. Intel's runtime can run it on this thread, which is quicker than waking another."""
        shape = self.group_shape
        if self._local_queue is None:
            cl.enqueue_nd_range_kernel(self.queue, kernel, shape, shape).wait()
        else:
            cl.enqueue_nd_range_kernel(self._local_queue, kernel, shape, shape)


_selected: tuple[DeviceSettings, Device] | None = None


def select_device(settings: DeviceSettings) -> Device:
    """Choose the device for this process: the first, GPUs before CPUs, that matches and really compiles."""
    global _selected
    settings = _with_environment(settings)
    if _selected is None or _selected[0] != settings:
        _selected = settings, _open(settings)
    return _selected[1]


def current_device() -> Device:
    """The selected device, or the default one."""
    return _selected[1] if _selected else select_device(DeviceSettings())


def matching_devices(settings: DeviceSettings) -> list[cl.Device]:
    """Best first."""
    name = settings.name.lower()
    kinds = {"auto": cl.device_type.ALL, "gpu": cl.device_type.GPU, "cpu": cl.device_type.CPU}
    devices = [
        device
        for device in list_devices(settings.threads)
        if (device.type & kinds[name] if name in kinds else name in _describe(device).lower())
    ]
    return sorted(
        devices, key=lambda d: (not d.type & cl.device_type.GPU, _is_intel(d) == bool(d.type & cl.device_type.GPU))
    )


def _with_environment(settings: DeviceSettings) -> DeviceSettings:
    threads = os.environ.get("TRADER_THREADS") or str(settings.threads)
    if not threads.isdecimal():
        raise InputError(f"TRADER_THREADS is {threads!r}. Set it to a whole number, or to 0 for every core.")
    return DeviceSettings(name=os.environ.get("TRADER_DEVICE") or settings.name, threads=int(threads))


def _open(settings: DeviceSettings) -> Device:
    failures = ""
    for device in matching_devices(settings):
        try:
            return Device(device, settings.threads)
        except cl.Error as error:
            lines = str(error).splitlines()
            cause = next((line for line in lines if "error:" in line), lines[0])
            failures += f" {_describe(device)} cannot compile: {cause.strip()[:160]}."
    if not failures and (present := list_devices(settings.threads)):
        raise InputError(
            f"No OpenCL device matches {settings.name!r}. Set [device] name or TRADER_DEVICE to auto, or to part of"
            f" one of these: {'; '.join(map(_describe, present))}."
        )
    raise InputError(f"No working OpenCL device.{failures} {_remedy()}")


def _remedy() -> str:
    if sys.platform == "win32":
        return "Install your graphics card's driver, or Intel's CPU Runtime for OpenCL."
    if sys.platform == "linux" and platform.machine() == "x86_64":
        return "Run `pip install --force-reinstall intel-opencl-rt intel-cmplr-lib-rt`, or install your GPU's driver."
    return "Install PoCL (on Debian or Ubuntu: `sudo apt install pocl-opencl-icd`), or your GPU's OpenCL driver."


def _describe(device: cl.Device) -> str:
    runtime = device.platform.name.replace("Portable Computing Language", "PoCL")
    return f"{device.name.strip()} on {runtime}"


def _is_intel(device: cl.Device) -> bool:
    """Among CPU runtimes Intel's is the quickest; among GPUs its own are mostly the small, built-in ones."""
    return "Intel" in device.platform.name


def _has_fine_grained_memory(device: cl.Device) -> bool:
    try:
        return bool(device.svm_capabilities & cl.device_svm_capabilities.FINE_GRAIN_BUFFER)
    except cl.Error, AttributeError:  # OpenCL 1.2 does not know the question.
        return False
