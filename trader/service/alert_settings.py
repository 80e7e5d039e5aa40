"""Where alerts go, and which are wanted."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, SecretStr

from trader.bridge.credentials import read_secret
from trader.bridge.wire import BridgeError
from trader.errors import InputError
from trader.settings import Settings

ALERT_URLS, HEARTBEAT_URL = "alert-urls", "heartbeat-url"
"""The names of the systemd credentials."""

_one_or_many = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class AlertSettings(Settings):
    """Messages through Apprise, and a heartbeat. Their URLs are secrets, best kept out of this file."""

    urls: Annotated[tuple[SecretStr, ...], _one_or_many] = ()
    """Apprise URLs, such as "tgram://BOT_TOKEN/CHAT_ID". Those of `urls_file` are used as well."""
    urls_file: Path | None = None
    """A file with one URL a line, if not the systemd credential alert-urls or TRADER_ALERT_URLS."""
    trades: bool = False
    """Also tell of each position that is opened or closed."""
    daily_summary: bool = True
    """Send the day's result when the trading day ends."""
    stale_minutes: Annotated[float, Field(ge=0, le=1440)] = 15.0
    """Alert when a bar is this late in market hours; 0 never does."""
    open_on_weekends: bool = False
    """Expect bars on weekends and holidays too, as for cryptocurrencies."""
    idle_days: NonNegativeFloat = 7.0
    """Alert after this many days without a new position; 0 never does."""
    spacing_minutes: PositiveFloat = 10.0
    """After five alerts of one kind in a row, further ones are gathered and sent this far apart."""
    heartbeat_url: SecretStr | None = None
    """A URL that is fetched while the daemon is alive, for an outside monitor that alerts when that stops."""
    heartbeat_file: Path | None = None
    """A file with that URL, if not the systemd credential heartbeat-url or TRADER_HEARTBEAT_URL."""
    heartbeat_seconds: PositiveFloat = 60.0
    """The least time between two heartbeats."""

    def channel_urls(self) -> list[str]:
        lines = [line for line in _secret(ALERT_URLS, self.urls_file).splitlines() if not line.lstrip().startswith("#")]
        urls = [*(url.get_secret_value().strip() for url in self.urls), *map(str.strip, lines)]
        return list(dict.fromkeys(filter(None, urls)))

    def heartbeat(self) -> str:
        """Its URL; empty if there is none."""
        if self.heartbeat_url:
            return self.heartbeat_url.get_secret_value().strip()
        return _secret(HEARTBEAT_URL, self.heartbeat_file)


def _secret(name: str, path: Path | None) -> str:
    if path and ":/" in str(path)[2:]:  # The error for a missing file would repeat it.
        raise InputError(f"In `[alerts]`, the file for the {name} is given as a URL. Name a file that holds the URL.")
    try:
        return read_secret(name, path)
    except BridgeError as error:
        raise InputError(str(error)) from None
