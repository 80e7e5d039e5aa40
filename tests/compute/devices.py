"""The runtimes and tilings that the kernels are tested on."""

import functools
import os

import pytest

from trader.compute.device import Device, matching_devices
from trader.compute.device_settings import DeviceSettings

VARIANTS = {
    "intel": ("Intel(R) OpenCL", {"tile": 6}),
    "pocl": ("PoCL", {}),
    "intel-gpu-tiling": ("Intel(R) OpenCL", {"gpu_tiling": True}),
    "intel-wide-tile": ("Intel(R) OpenCL", {"tile": 12}),
    "pocl-gpu-tiling": ("PoCL", {"gpu_tiling": True}),
    "gpu": ("gpu", {}),
    "oclgrind-gpu-tiling": ("Oclgrind", {"gpu_tiling": True}),
    "oclgrind-cpu-tiling": ("Oclgrind", {"gpu_tiling": False}),
    "oclgrind-wide-tile": ("Oclgrind", {"gpu_tiling": False, "tile": 12}),
}

# The Oclgrind test runs the same tests again, in a process that it instruments.
if chosen := os.environ.get("TEST_VARIANT"):
    _names = [chosen]
else:
    _names = [name for name in VARIANTS if not name.startswith("oclgrind")]
on_each_device = pytest.mark.parametrize("variant", _names)


@functools.cache
def open_variant(variant):
    name, options = VARIANTS[variant]
    found = matching_devices(DeviceSettings(name=name))
    if not found:
        pytest.skip(f"no OpenCL device matching {name!r} is installed")
    device = Device(found[0], **options)
    device.parallel_groups = max(2, device.parallel_groups)  # Work is split as for two cores even when one runs it.
    return device
