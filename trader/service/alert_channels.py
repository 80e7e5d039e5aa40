"""The ways out: Apprise's services and the heartbeat. Nothing here repeats a URL, in a log or in an error."""

import logging
import re
import threading
from collections import deque
from collections.abc import Callable, Sequence

from trader.errors import InputError
from trader.service.alert_rules import Alert
from trader.service.logs import log

HEARTBEAT_TIMEOUT_SECONDS = 10.0
_NOTIFY_TYPES = {"trade": "info", "info": "info", "warning": "warning", "error": "failure"}
_MARKDOWN_ANYWAY = {"Discord", "Guilded", "Mattermost", "Zulip"}
"""These render what Apprise hands them as plain text, links and @everyone included."""


class Channel:
    """One Apprise URL."""

    def __init__(self, number: int, url: str) -> None:
        import apprise

        _silence("apprise", "urllib3")
        # Otherwise Apprise sends from a pool of threads, which Python waits for at exit.
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, service_timeout=0))
        if not self._apprise.add(url):
            raise InputError(
                f"Alert URL {number} is not one that Apprise can use. Write one a line, as in "
                "tgram://BOT_TOKEN/CHAT_ID or json://HOST/PATH; https://github.com/caronc/apprise lists the forms."
            )
        service = self._apprise[0]
        self.name = f"Channel {number} ({service.service_name})"
        self._needs_escapes = str(service.service_name) in _MARKDOWN_ANYWAY and service.resolve_format("text") == "text"

    def send(self, alert: Alert) -> bool:
        # Apprise escapes a body that is declared as text, but not a title, so that holds our own words only.
        title, body = f"trader: {alert.code.replace('_', ' ')}", "\n".join(alert.lines)
        if self._needs_escapes:
            body = re.sub(r"[\\`*_~|<>&\[\]]", r"\\\g<0>", body).replace("@", "@\N{ZERO WIDTH SPACE}")
        return bool(self._apprise.notify(body, title, _NOTIFY_TYPES[alert.level], body_format="text"))


def open_channels(urls: Sequence[str]) -> list[Channel]:
    return [Channel(number, url) for number, url in enumerate(urls, 1)]


class Heartbeat:
    name = "The heartbeat URL"

    def __init__(self, url: str) -> None:
        import httpx

        _silence("httpx", "httpcore")
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise InputError("The heartbeat URL is not a web address. Write it as https://HOST/PATH.")

    def send(self, _: None = None) -> bool:
        import httpx

        try:
            with httpx.stream("GET", self._url, timeout=HEARTBEAT_TIMEOUT_SECONDS, follow_redirects=True) as answer:
                return answer.is_success
        except httpx.HTTPError:
            return False


class Outbox[Item]:
    """Sends in order, on a thread of its own that nothing waits for. When it is full, the oldest item goes."""

    def __init__(self, name: str, send: Callable[[Item], bool], size: int, retry_seconds: Sequence[float]) -> None:
        self._name, self._send, self._retry_seconds = name, send, retry_seconds
        self._items: deque[Item] = deque(maxlen=size)
        self._changed = threading.Condition()
        self._is_closing = self._is_failing = False
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def put(self, item: Item) -> None:
        with self._changed:
            self._items.append(item)
            self._changed.notify()

    def close(self) -> None:
        """What waits gets one more try."""
        with self._changed:
            self._is_closing = True
            self._changed.notify()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._is_closing)
                if not self._items:
                    return
                item = self._items.popleft()
            pauses = list(self._retry_seconds)
            while not self._try(item) and pauses and not self._is_closing:
                with self._changed:
                    self._changed.wait_for(lambda: self._is_closing, pauses.pop(0))

    def _try(self, item: Item) -> bool:
        try:
            is_sent = self._send(item)
        except Exception:  # Its text or traceback could hold the URL.
            is_sent = False
        if not is_sent and not self._is_failing:
            log.warning("alert_failed", message=f"{self._name} is failing. Test it with `trader alert`.")
        self._is_failing = not is_sent
        return is_sent


def _silence(*libraries: str) -> None:
    """These log the URLs that they fetch."""
    for library in libraries:
        logger = logging.getLogger(library)
        logger.handlers, logger.propagate = [logging.NullHandler()], False
