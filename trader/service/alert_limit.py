"""Keeps a run of alerts from flooding a phone, without ever holding back the last word for good."""

import contextlib
import os
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path

from trader.service.alert_rules import Alert

BURST = 5
MOST_GATHERED = 10
_SAME_KIND = {
    "terminal_back": "terminal_lost",
    "bars_back": "stale_bars",
    "resumed": "halted",
    "trading_enabled": "trading_disabled",
    "closed": "opened",
}
"""Good news waits behind the bad that it ends, so that the last message is always the present state."""


@dataclass
class _Kind:
    rested_at: float = float("-inf")
    """When a whole burst is allowed again."""
    waiting: deque[Alert] = field(default_factory=lambda: deque(maxlen=MOST_GATHERED))
    count: int = 0

    def gather(self) -> Alert:
        left_out = self.count - len(self.waiting)
        lines = [f"{left_out:,} earlier ones are left out."] if left_out else []
        alert = self.waiting[-1]._replace(lines=(*lines, *(line for held in self.waiting for line in held.lines)))
        self.waiting.clear()
        self.count = 0
        return alert


class RateLimit:
    """A token bucket for each kind of alert, so that a run of rejections never delays news of a halt."""

    def __init__(self, spacing_seconds: float) -> None:
        self._spacing_seconds = spacing_seconds
        self._kinds: defaultdict[str, _Kind] = defaultdict(_Kind)

    def add(self, alert: Alert) -> None:
        kind = self._kinds[_SAME_KIND.get(alert.code, alert.code)]
        kind.waiting.append(alert)
        kind.count += 1

    def take_due(self, now: float) -> list[Alert]:
        due = []
        for kind in self._kinds.values():
            if kind.waiting and kind.rested_at <= now + (BURST - 1) * self._spacing_seconds:
                kind.rested_at = max(kind.rested_at, now) + self._spacing_seconds
                due.append(kind.gather())
        return due

    def take_all(self) -> list[Alert]:
        return [kind.gather() for kind in self._kinds.values() if kind.waiting]


class Stamp:
    """When something was last told, kept in the unit's cache folder, because a crash loop outlives each process."""

    def __init__(self, name: str) -> None:
        folder = os.environ.get("CACHE_DIRECTORY")
        self._path = Path(folder, f"{name}.alerted") if folder else None

    def is_within(self, seconds: float) -> bool:
        return bool(self._path and self._path.exists() and abs(time.time() - self._path.stat().st_mtime) < seconds)

    def renew(self) -> None:
        if self._path:
            with contextlib.suppress(OSError):  # On a full disk, better too many alerts than none.
                self._path.touch()
