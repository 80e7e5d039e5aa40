"""Finding the OpenCL runtimes, and compiling for them with a cache on disk."""

import contextlib
import hashlib
import os
import tempfile
import warnings
from importlib import metadata
from pathlib import Path

from trader.files import write_atomically

# pyopencl's own caches need a writable home, and their lock files outlive a killed process. It reads this on import.
os.environ["PYOPENCL_NO_CACHE"] = "1"

import pyopencl as cl
from pyopencl.characterize import has_src_build_cache

__all__ = ["build_program", "cache_folder", "cl", "list_devices"]

_CACHE_FORMAT = "1"
_THREAD_LIMITS = ("CL_CONFIG_CPU_TBB_NUM_WORKERS", "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT")


def cache_folder() -> Path:
    """systemd's CacheDirectory, else the user's cache."""
    if from_systemd := os.environ.get("CACHE_DIRECTORY"):
        return Path(from_systemd.split(":")[0]) / "kernels"
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "trader" / "kernels"  # noqa: PTH111 (Path's raises with no home)


def list_devices(threads: int) -> list[cl.Device]:
    """Every device of every runtime. The runtimes read the limit on threads once a process, when they load."""
    _register_intel_runtime()
    _give_pocl_a_cache()
    if threads:
        os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
    devices: list[cl.Device] = []
    with contextlib.suppress(cl.Error):  # Having no runtime at all is an error to the loader.
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                devices += platform.get_devices()
    return devices


def _register_intel_runtime() -> None:
    """Add the runtime that pip installed to the system's; OCL_ICD_VENDORS would replace them."""
    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        return
    ours = [str(Path(file.locate()).resolve()) for file in files if file.name == "libintelocl.so"]
    given = filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep))
    os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(dict.fromkeys([*given, *ours]))


def _give_pocl_a_cache() -> None:
    """PoCL compiles through files, so it cannot work without a folder to write in."""
    folder = cache_folder() / "pocl"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if "POCL_CACHE_DIR" not in os.environ:
        os.environ["POCL_CACHE_DIR"] = str(folder) if os.access(folder, os.W_OK) else tempfile.mkdtemp(prefix="pocl-")


def build_program(context: cl.Context, source: str, options: list[str]) -> cl.Program:
    """Compile, or load what an earlier process compiled. A damaged or unwritable cache only costs time."""
    device = context.devices[0]
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):  # Intel's reports every success.
        if has_src_build_cache(device):
            return _built(cl.Program(context, source), options)
        identity = [_CACHE_FORMAT, device.platform.version, device.name, device.driver_version, source, *options]
        path = cache_folder() / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}.bin"
        with contextlib.suppress(OSError, cl.Error):
            content = path.read_bytes()
            digest, binary = content[:32], content[32:]
            if hashlib.sha256(binary).digest() == digest:
                return _built(cl.Program(context, [device], [binary]), options)
        program = _built(cl.Program(context, source), options)
        with contextlib.suppress(OSError):
            binary = bytes(program.binaries[0])
            write_atomically(path, hashlib.sha256(binary).digest() + binary)
        return program


def _built(program: cl.Program, options: list[str]) -> cl.Program:
    program.build([*options, "-w"])  # PoCL would print a count of its warnings.
    return program
