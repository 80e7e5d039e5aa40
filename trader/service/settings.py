"""The daemon's settings."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from trader.service.watcher import Watcher
from trader.settings import Settings
from trader.trading.config import TradingConfig


class DaemonSettings(Settings):
    """The daemon's rhythm."""

    poll_seconds: Annotated[float, Field(ge=0.01, le=30)] = 1.0
    """How often it looks for a new bar and enforces the limits."""
    checkpoint_minutes: PositiveFloat = 10.0
    """How often the models are saved. A crash loses nothing: the bars since are learned again."""
    models_kept: PositiveInt = 14
    """How many earlier models, one a day, are kept for `trader rollback`."""


class ServiceConfig(TradingConfig):
    daemon: DaemonSettings = Field(default_factory=DaemonSettings)

    def watchers(self) -> list[Watcher]:
        return []
