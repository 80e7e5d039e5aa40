"""Things that happen, for the journal, the log and alerts."""

from collections.abc import Callable
from typing import Literal, NamedTuple

Level = Literal["trade", "info", "warning", "error"]


class Event(NamedTuple):
    time: int
    level: Level
    code: str
    message: str
    symbol: str = ""


Announce = Callable[[Level, str, str, str], None]
"""Takes an event's level, code, message and symbol, and dates it."""
