"""The one process that loads the MetaTrader5 package, which freezes its whole process while it waits."""

from __future__ import annotations

import contextlib
import importlib
import json
import logging
import math
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .credentials import PASSWORD, TOKEN, variable_of
from .operations import Operations
from .wire import INVALID, UNAVAILABLE, UNKNOWN, BridgeError, Json

QUEUE_SECONDS = 2.0
MAX_BACK_OFF_SECONDS = 60.0
WATCH_SECONDS = 0.2

log = logging.getLogger("bridge")


@dataclass(frozen=True)
class WorkerOptions:
    package: str = "MetaTrader5"
    path: str | None = None
    portable: bool = False
    login: int | None = None
    server: str | None = None
    password: str = field(default="", repr=False)
    allow_real_account: bool = False
    call_seconds: float = 15.0
    start_seconds: float = 90.0


class Worker:
    """Passes calls to the child process one at a time, and replaces it when it hangs or loses the terminal."""

    def __init__(self, options: WorkerOptions) -> None:
        self._options = options
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._problem = "The bridge is attaching to the terminal."
        self._back_off_seconds = 0.0
        self._next_start = 0.0
        self._deadline = math.inf

    def call(self, operation: str, arguments: Json) -> Json:
        if not self._turn.acquire(timeout=QUEUE_SECONDS):
            return BridgeError(UNAVAILABLE, self._problem or "The terminal is busy with another request.").answer()
        try:
            if self._process is not None and self._process.poll() is not None:
                self._discard("The worker process ended.")
            # An order does not wait for a start, which can take minutes.
            if self._process is None and operation != "order" and time.monotonic() >= self._next_start:
                self._start()
            if self._process is None:
                return BridgeError(UNAVAILABLE, self._problem).answer()
            return self._exchange(operation, arguments, self._options.call_seconds)
        finally:
            self._turn.release()

    def stop(self) -> None:
        """Safe to call from a signal handler while a call hangs."""
        self._next_start = math.inf
        process = self._process
        if process is not None:
            process.kill()

    def _start(self) -> None:
        root = Path(__file__).parents[__name__.count(".")]  # The folder, or the single file, that holds this package.
        program = f"import sys; sys.path[0] = sys.argv[1]; from {__name__} import serve; serve()"
        secrets = variable_of(TOKEN), variable_of(PASSWORD)
        self._process = subprocess.Popen(
            [sys.executable, "-c", program, str(root)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name not in secrets},
        )
        threading.Thread(target=self._watch, args=(self._process,), daemon=True).start()
        if "result" in self._exchange("initialize", asdict(self._options), self._options.start_seconds):
            log.info("Attached to the terminal.")
            self._problem, self._back_off_seconds = "", 0.0
        else:
            self._back_off_seconds = min(max(1.0, 2 * self._back_off_seconds), MAX_BACK_OFF_SECONDS)
            self._next_start = max(self._next_start, time.monotonic() + self._back_off_seconds)

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        """One thread for the child's life, as a timer for each call would double the call's time."""
        while self._process is process:
            if time.monotonic() > self._deadline:
                process.kill()
            time.sleep(WATCH_SECONDS)

    def _exchange(self, operation: str, arguments: Json, seconds: float) -> Json:
        process = self._process
        assert process is not None
        assert process.stdin is not None
        assert process.stdout is not None
        self._deadline = time.monotonic() + seconds
        answer: Json
        try:
            process.stdin.write(json.dumps([operation, arguments]).encode() + b"\n")
            process.stdin.flush()
            answer, is_attached = json.loads(process.stdout.readline())
        except (OSError, ValueError):
            message = f"The terminal gave no answer to {operation} within {seconds:g} s, so the worker is replaced."
            answer, is_attached = _failure(operation, message), False
        finally:
            self._deadline = math.inf
        if not is_attached:
            self._discard(answer.get("message", "The terminal was lost."))
        return answer

    def _discard(self, problem: str) -> None:
        if problem != self._problem:
            log.warning(problem)
        process, self._process, self._problem = self._process, None, problem
        assert process is not None
        with contextlib.suppress(OSError), process:  # Leaving closes the pipes and waits.
            process.kill()


def _failure(operation: str, message: str) -> Json:
    return BridgeError(UNKNOWN if operation == "order" else UNAVAILABLE, message).answer()


def serve() -> None:
    """The child's loop, which ends when the bridge closes its pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Private copies: a terminal that the package starts must not inherit the pipes and hold them open.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    operations = None
    for line in requests:
        operation, arguments = json.loads(line)
        answer: Json = {"result": None}
        try:
            if operations is None:
                operations = _attached(WorkerOptions(**arguments))
            else:
                answer = {"result": getattr(operations, operation)(**arguments)}
        except BridgeError as error:
            answer = error.answer()
        except Exception as error:
            message = f"{operation} failed: {type(error).__name__}: {error}"
            misused = isinstance(error, (TypeError, ValueError)) and operation != "order"
            answer = BridgeError(INVALID, message).answer() if misused else _failure(operation, message)
        try:
            answers.write(json.dumps([answer, operations is not None and operations.is_attached]).encode() + b"\n")
            answers.flush()
        except OSError:  # The bridge has been killed.
            os._exit(0)


def _attached(options: WorkerOptions) -> Operations:
    operations = Operations(importlib.import_module(options.package), options.login, options.allow_real_account)
    operations.attach(
        options.path,
        login=options.login,
        password=options.password,
        server=options.server,
        portable=options.portable,
        timeout=int(options.start_seconds * 1000 * 2 / 3),  # The package should give up before it is killed.
    )
    return operations
