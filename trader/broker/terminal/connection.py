"""The line to a simulated terminal's process: one JSON array out, one back."""

import hashlib
import json
import socket
import tempfile
from pathlib import Path
from typing import Any


def address_of(state_dir: Path) -> str:
    """The socket of the terminal behind a bridge. It is not in that folder, as a socket's path must be short."""
    name = hashlib.sha256(bytes(state_dir.resolve())).hexdigest()[:16]
    return str(Path(tempfile.gettempdir(), f"trader-terminal-{name}.socket"))


class Connection:
    def __init__(self, address: str) -> None:
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(address)
            self._stream = line.makefile("rwb")  # It keeps the socket open until it is closed itself.

    def call(self, function: str, *arguments: Any, **options: Any) -> tuple[Any, list[Any]]:
        """The result, and what `last_error` would say."""
        self._stream.write(json.dumps([function, arguments, options]).encode() + b"\n")
        self._stream.flush()
        line = self._stream.readline()
        if not line:
            raise ConnectionResetError("the simulated terminal hung up")
        result, error = json.loads(line)
        return result, error

    def control(self, command: str, *arguments: Any, **options: Any) -> Any:
        """Call a method of the terminal's `Controls`."""
        return self.call(f"control.{command}", *arguments, **options)[0]

    def close(self) -> None:
        self._stream.close()
