"""The simulated terminal's process. Like the real one, it outlives the bridge."""

import contextlib
import json
import os
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from trader.bridge.order_record import FILE_NAME
from trader.bridge.wire import TAIL_BARS
from trader.broker.terminal.connection import Connection, address_of
from trader.broker.terminal.controls import Controls
from trader.broker.terminal.faults import Faults
from trader.broker.terminal.functions import CallError, Functions
from trader.broker.terminal.setup import Setup
from trader.broker.terminal.state import State
from trader.errors import InputError

LONELY_SECONDS = 120
"""It ends once nothing has been attached for this long."""
RECORD_FOLDER = "simulated"
"""Within the bridge's folder, so that a rehearsal never touches the record of real orders."""
_READY = "ready"


def launch(setup: Setup, state_dir: Path) -> str:
    """Start the terminal for a bridge's folder, unless one with this setup is running. Returns its address."""
    address = address_of(state_dir)
    with contextlib.suppress(OSError), contextlib.closing(Connection(address)) as running:
        if running.control("setup") == setup.model_dump(mode="json"):
            return address
        running.control("quit")
    # Its account starts afresh, so orders from an earlier rehearsal must not count as repeats.
    for path in (state_dir / RECORD_FOLDER).glob(f"{FILE_NAME}*"):
        path.unlink()
    command = [sys.executable, "-m", __name__, address, setup.model_dump_json()]
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    )
    assert process.stdout is not None
    with process.stdout:
        said = process.stdout.read().decode().strip()
    if not said.endswith(_READY):
        process.wait()
        raise InputError(said)
    threading.Thread(target=process.wait, daemon=True).start()
    return address


class Terminal(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, setup: Setup, address: str) -> None:
        self._changed = threading.Condition()
        self._begin(setup)
        self._address, self._callers, self._last_call = address, 0, time.monotonic()
        Path(address).unlink(missing_ok=True)
        super().__init__(address, socketserver.BaseRequestHandler)

    def keep_time(self) -> None:
        bar_seconds = self._state.setup.bar_seconds
        while self._callers or time.monotonic() - self._last_call < LONELY_SECONDS:
            time.sleep(bar_seconds or 1)
            if bar_seconds:
                with self._changed:
                    self._controls.step()
        self._quit()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with self._changed:
            self._callers += 1
        try:
            with contextlib.suppress(OSError), request.makefile("rb") as lines:
                for line in lines:
                    request.sendall(self._answer(request, *json.loads(line)) + b"\n")
        finally:
            with self._changed:
                self._callers, self._last_call = self._callers - 1, time.monotonic()

    def _begin(self, setup: Setup) -> None:
        self._state, self._faults = State(setup), Faults()
        self._functions = Functions(self._state)
        self._controls = Controls(self._state, self._functions, self._faults, self._changed)

    def _answer(self, caller: socket.socket, function: str, arguments: list[Any], options: dict[str, Any]) -> bytes:
        with self._changed:
            if function == "control.quit":
                self._quit()
            if function == "control.reset":  # Start afresh, with these changes to the setup.
                self._begin(Setup.model_validate(self._controls.setup() | options))
                function, options = "control.setup", {}
            if function.startswith("control."):
                return json.dumps([getattr(self._controls, function[8:])(*arguments, **options), []]).encode()
            if function == "copy_rates_from_pos" and arguments[::3] == [next(iter(self._state.bars)), TAIL_BARS]:
                self._controls.on_poll()  # Each of the daemon's polls begins with this call.
            fault = self._faults.take(function, arguments)
            self._functions.fault = fault
            is_answered = fault is None or fault.kind not in ("hang", "none")
            answer = self._call(function, arguments, options) if is_answered or (fault and fault.carried_out) else b""
            if fault is None:
                return answer
            self._changed.notify_all()
        if fault.kind == "none":
            return json.dumps([None, [int(fault.amount), "Injected failure"]]).encode()
        if fault.kind == "hang" and select.select([caller], [], [], fault.amount)[0]:
            raise ConnectionResetError("the caller was killed while it waited")
        return answer or self._answer(caller, function, arguments, options)

    def _call(self, function: str, arguments: list[Any], options: dict[str, Any]) -> bytes:
        try:
            return json.dumps([getattr(self._functions, function)(*arguments, **options), [1, "Success"]]).encode()
        except CallError as error:
            return json.dumps([None, error.args]).encode()

    def _quit(self) -> None:
        Path(self._address).unlink(missing_ok=True)
        os._exit(0)


def main(address: str, setup_json: str) -> None:
    os.umask(0o077)
    try:
        terminal = Terminal(Setup.model_validate_json(setup_json), address)
    except (InputError, OSError) as error:
        sys.exit(str(error))
    print(_READY, flush=True)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # Closing the pipe lets `launch` go on.
        os.dup2(nowhere, stream)
    threading.Thread(target=terminal.keep_time, daemon=True).start()
    terminal.serve_forever(poll_interval=60)


if __name__ == "__main__":
    main(*sys.argv[1:])
