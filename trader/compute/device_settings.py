"""The user's choice of device, apart from the device itself so that reading a config does not load OpenCL."""

from pydantic import NonNegativeInt

from trader.settings import Settings


class DeviceSettings(Settings):
    """Which OpenCL device runs the networks. TRADER_DEVICE and TRADER_THREADS override these."""

    name: str = "auto"
    """auto (a GPU if there is one, else the CPU), gpu, cpu, or part of a device's or runtime's name, such as pocl."""
    threads: NonNegativeInt = 0
    """Threads that a CPU device may use; 0 is every core. Results do not depend on it."""
