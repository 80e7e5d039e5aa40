"""The HTTP connection to the bridge."""

import json
import select
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from trader.bridge.credentials import read_token
from trader.bridge.wire import INVALID, PREFIX, UNAVAILABLE, UNKNOWN, BridgeError, result_of
from trader.broker.settings import TerminalSettings
from trader.errors import InputError


class Link:
    """Keeps one connection alive, and never repeats a request."""

    def __init__(self, settings: TerminalSettings) -> None:
        try:
            token = read_token(settings.token_file, "`[terminal] token_file`")
        except BridgeError as error:
            raise InputError(str(error)) from None
        self._url, parts = settings.url, urlsplit(settings.url)
        self._prefix = parts.path + PREFIX
        self._headers = {"Authorization": f"Bearer {token}".encode(), "Content-Type": b"application/json"}
        # It knows no proxies or redirects, so the token goes to the bridge alone. A call takes half of httpx's time.
        connection = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._connection = connection(parts.netloc, timeout=settings.timeout_seconds)

    def call(self, operation: str, **arguments: Any) -> Any:
        """Raises `BridgeError`, whose kind says whether the request may have been carried out."""
        body = json.dumps(arguments, default=_plain).encode()
        self._connect()
        try:
            self._connection.request("POST", self._prefix + operation, body, self._headers)
            return result_of(json.load(self._connection.getresponse()))
        except (OSError, HTTPException) as error:
            self.close()
            raise BridgeError(UNKNOWN, f"The bridge at {self._url} did not answer: {error}") from error
        except (ValueError, KeyError, TypeError) as error:
            self.close()
            raise BridgeError(UNKNOWN, f"The answer from {self._url} is not a bridge's.") from error

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> None:
        line = self._connection.sock
        if line and not select.select([line], [], [], 0)[0]:  # An idle line is readable once the bridge has hung up.
            return
        self.close()
        try:
            self._connection.connect()
        except OSError as error:
            self.close()
            message = f"No bridge answers at {self._url} ({error}). Start it, or correct `[terminal] url`."
            raise BridgeError(UNAVAILABLE, message) from error


def _plain(value: Any) -> Any:
    """A NumPy scalar as the Python number that it equals."""
    if not hasattr(value, "item"):
        raise BridgeError(INVALID, f"{value!r} cannot be sent to the terminal; send a number or text.")
    return value.item()
