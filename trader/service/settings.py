"""The daemon's settings."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from trader.service.alert_settings import AlertSettings
from trader.service.metrics import Metrics, MetricsSettings
from trader.service.watcher import Watcher
from trader.settings import Settings
from trader.trading.config import TradingConfig


class DaemonSettings(Settings):
    """The daemon's rhythm."""

    poll_seconds: Annotated[float, Field(ge=0.001, le=30)] = 1.0
    """How often it looks for a new bar and enforces the limits."""
    checkpoint_minutes: PositiveFloat = 10.0
    """How often the models are saved. A crash loses nothing: the bars since are learned again."""
    models_kept: PositiveInt = 14
    """How many earlier models, one a day, are kept for `trader rollback`."""


class ServiceConfig(TradingConfig):
    daemon: DaemonSettings = Field(default_factory=DaemonSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    metrics: MetricsSettings = Field(default_factory=MetricsSettings)

    def watchers(self) -> list[Watcher]:
        """Those that are configured, started. Their libraries are loaded only then."""
        from trader.service.alert_channels import Heartbeat, open_channels
        from trader.service.alerts import Alerts, Pulse

        channels = open_channels(self.alerts.channel_urls())
        heartbeat = Heartbeat(url) if (url := self.alerts.heartbeat()) else None
        watchers: list[Watcher] = [Metrics(self.metrics.host, self.metrics.port)] if self.metrics.port else []
        if channels:
            watchers.append(Alerts(self.alerts, self, channels))
        if heartbeat:
            watchers.append(Pulse(heartbeat, self.alerts.heartbeat_seconds))
        return watchers
