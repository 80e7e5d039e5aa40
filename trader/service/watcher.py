"""Something that follows the daemon, such as alerts or metrics."""

from typing import Protocol

from trader.service.status import Status
from trader.trading.events import Event


class Watcher(Protocol):
    """Called on the trading thread, so each method returns at once and never raises."""

    def on_event(self, event: Event) -> None: ...

    def on_status(self, status: Status) -> None:
        """Every few seconds."""

    def close(self) -> None: ...
