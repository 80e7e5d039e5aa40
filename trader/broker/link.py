"""The HTTP connection to the bridge."""

import json
from typing import Any

import httpx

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
        self._url = settings.url
        self._headers = httpx.Headers({"Authorization": f"Bearer {token}", "Content-Type": "application/json"})
        self._options = {"timeout": httpx.Timeout(settings.timeout_seconds).as_dict()}
        # The bare transport knows no proxies, cookies or redirects, so the token goes to the bridge alone.
        self._transport = httpx.HTTPTransport(verify=self._url.startswith("https"), trust_env=False)

    def call(self, operation: str, **arguments: Any) -> Any:
        """Raises `BridgeError`, whose kind says whether the request may have been carried out."""
        body = json.dumps(arguments, default=_plain).encode()
        url = self._url + PREFIX + operation
        request = httpx.Request("POST", url, headers=self._headers, content=body, extensions=self._options)
        try:
            answer = self._transport.handle_request(request).read()
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            message = f"No bridge answers at {self._url} ({error}). Start it, or correct `[terminal] url`."
            raise BridgeError(UNAVAILABLE, message) from error
        except httpx.HTTPError as error:
            raise BridgeError(UNKNOWN, f"The bridge at {self._url} did not answer: {error}") from error
        try:
            return result_of(json.loads(answer))
        except (ValueError, KeyError, TypeError) as error:
            raise BridgeError(UNKNOWN, f"The answer from {self._url} is not a bridge's.") from error

    def close(self) -> None:
        self._transport.close()


def _plain(value: Any) -> Any:
    """A NumPy scalar as the Python number that it equals."""
    if not hasattr(value, "item"):
        raise BridgeError(INVALID, f"{value!r} cannot be sent to the terminal; send a number or text.")
    return value.item()
