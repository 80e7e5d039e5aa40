"""Runs jobs on this machine's cores or on a Dask cluster, and keeps each result so that none is worked out twice."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, as_completed
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

import loky
import safetensors.numpy

from trader.agents.protocol import Progress
from trader.compute.device_settings import DeviceSettings
from trader.errors import InputError
from trader.files import write_atomically
from trader.research.fold_job import FoldJob, Outcome
from trader.research.settings import EvaluateSettings
from trader.trading.journal import JOURNAL_NAME

GPU_WORKERS = 2
CONNECT_SECONDS = 10
_ONE_THREAD = dict.fromkeys(("TRADER_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_KEPT = "Finished jobs are kept, so the same command carries on."
_device_lock = threading.Lock()


class Workers:
    """A context manager. Nothing is started until a job has to be run."""

    def __init__(
        self, settings: EvaluateSettings, device: DeviceSettings, folder: Path | None, total: int, progress: Progress
    ) -> None:
        """Results are kept under `folder`. `total` is how many jobs there will be, over all calls of `run`."""
        if folder and (folder / JOURNAL_NAME).exists():
            raise InputError(f"{folder} holds a journal, whose report would be replaced. Choose another --out.")
        self._settings, self._device, self._total, self._progress = settings, device, total, progress
        self._folder = folder and folder / "jobs"
        self._done, self._reused, self._started = 0, 0, ExitStack()
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._started.close()

    def run(self, jobs: Sequence[FoldJob]) -> list[Outcome]:
        """The jobs' outcomes, in their order."""
        # Later folds train on more bars. Starting with them leaves no core idle at the end.
        unique = {job.key: job for job in sorted(jobs, key=lambda job: -job.fold.test_time)}
        outcomes = {key: kept for key in unique if (kept := self._kept(key))}
        self._reused += len(outcomes)
        self._advance(len(jobs) - len(unique) + len(outcomes))
        futures = {self._executor.submit(_run_alone, job): key for key, job in unique.items() if key not in outcomes}
        for future in as_completed(futures):
            key = futures[future]
            outcomes[key] = _result(future)
            if self._folder:
                write_atomically(self._folder / f"{key}.safetensors", safetensors.numpy.save(outcomes[key]))
            self._advance(1)
        return [outcomes[job.key] for job in jobs]

    @cached_property
    def _executor(self) -> Executor:
        if self._settings.cluster:
            return self._started.enter_context(_cluster(self._settings.cluster, self._tell))
        count = min(self._settings.workers or _usual_workers(self._device), self._total - self._done)
        # loky starts fresh interpreters, as OpenCL needs, without running the user's script again in each.
        pool = loky.ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD)
        self._started.callback(pool.shutdown, kill_workers=True)
        executor: Executor = pool
        return executor

    def _kept(self, key: str) -> Outcome | None:
        try:
            return safetensors.numpy.load_file(self._folder / f"{key}.safetensors") if self._folder else None
        except FileNotFoundError, safetensors.SafetensorError:
            return None

    def _advance(self, jobs: int) -> None:
        self._done += jobs
        self._tell(f"{self._done} of {self._total} jobs" + (f", {self._reused} from before" if self._reused else ""))

    def _tell(self, note: str) -> None:
        self._progress(self._done, self._total, note)


def _run_alone(job: FoldJob) -> Outcome:
    """A Dask worker may have several threads, but a process has one OpenCL queue."""
    with _device_lock:
        return job.run()


def _result(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except loky.BrokenProcessPool as error:
        raise InputError(f"A worker died, perhaps short of memory. Try fewer --workers. {_KEPT}") from error
    except CancelledError as error:
        raise InputError(f"The cluster dropped a job. Check that its scheduler is running. {_KEPT}") from error


def _usual_workers(settings: DeviceSettings) -> int:
    from trader.compute.device import select_device

    is_gpu = select_device(settings).gpu_tiling
    cores: int = loky.cpu_count()
    return min(cores, GPU_WORKERS if is_gpu else int(os.environ.get("TRADER_THREADS") or settings.threads) or cores)


def _follow_parent(parent_id: int) -> None:
    """End this worker if the command is killed outright."""

    def watch() -> None:
        while os.getppid() == parent_id:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str, tell: Callable[[str], None]) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A cluster needs Dask. Install it with `pip install distributed`.") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check the address, or run `dask scheduler`."
        ) from error
    with client:
        if not client.nthreads():  # type: ignore[no-untyped-call]
            tell("waiting for a worker to join the cluster")
        yield client.get_executor(pure=False)  # type: ignore[no-untyped-call]
