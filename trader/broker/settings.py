"""How the daemon reaches the terminal, and which account it may trade."""

import re
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from trader.bridge.wire import DEFAULT_PORT
from trader.market.clock import USUAL_ZONE, Zone
from trader.settings import Settings


def _checked_url(url: str) -> str:
    parts = urlsplit(url)
    if not re.fullmatch(r"(?i)https?://[!-~]+", url) or not parts.hostname or parts.port == 0 or "@" in parts.netloc:
        raise ValueError(f'write the address as "http://127.0.0.1:{DEFAULT_PORT}"')
    parts.hostname.encode("idna")  # Its error, for such as an empty label, is a ValueError.
    return url.rstrip("/")


class TerminalSettings(Settings):
    """The MetaTrader 5 terminal, which is reached through the bridge."""

    url: Annotated[str, AfterValidator(_checked_url)] = f"http://127.0.0.1:{DEFAULT_PORT}"
    """Where the bridge listens."""
    token_file: Path | None = None
    """The file with the bridge's token, if not the systemd credential bridge-token or TRADER_BRIDGE_TOKEN."""
    login: PositiveInt | None = None
    """The only account that live mode may trade."""
    server: str | None = None
    """The trade server that this login must be on, such as "MetaQuotes-Demo"."""
    allow_real_account: bool = False
    """Let live mode trade real money. The bridge needs --allow-real-account too."""
    zone: Zone = USUAL_ZONE
    """The trade server's clock: "NY+7" at most brokers, else such as "UTC+2" or "Europe/Athens"."""
    timeout_seconds: PositiveFloat = 20.0
    """How long to wait for the bridge's answer."""
    settle_seconds: NonNegativeFloat = 1.0
    """The pause before asking again for history that is still downloading; orders are retried after a part of it."""
    order_attempts: Annotated[int, Field(ge=3, le=10)] = 4
    """The most times that an order is tried after a requote or the like. One of unknown outcome is never retried."""
