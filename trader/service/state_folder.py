"""A daemon's folder: its lock, and the operator's commands. Light to import, so that `status` answers at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from trader.errors import InputError

Command = Literal["pause", "resume", "flatten"]


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for one daemon. The system frees the lock when the process dies, however it dies."""
        import filelock

        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / "daemon.lock").acquire(timeout=0.5)
        except filelock.Timeout as error:
            raise InputError(
                f"A daemon is already running in {self.path}. Stop it, or use another --state-dir."
            ) from error
        with lock:
            yield

    def send(self, command: Command) -> None:
        """Leave a command, in place of any that it contradicts. An empty file can be made even on a full disk."""
        for other in ("pause", "flatten") if command == "resume" else ("resume",):
            self._command_path(other).unlink(missing_ok=True)
        self._command_path(command).touch()

    def waiting_commands(self) -> list[Command]:
        return [command for command in get_args(Command) if self._command_path(command).exists()]

    def acknowledge(self, command: Command) -> None:
        self._command_path(command).unlink(missing_ok=True)

    def _command_path(self, command: str) -> Path:
        return self.path / f"{command}.command"
