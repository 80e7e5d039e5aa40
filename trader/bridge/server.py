"""The bridge's HTTP interface."""

from __future__ import annotations

import hmac
import json
import logging
from collections.abc import Callable
from typing import Any

from .order_record import OrderRecord
from .wire import (
    FORBIDDEN,
    HTTP_STATUS,
    INVALID,
    OPERATIONS,
    PREFIX,
    BridgeError,
    Json,
    checked_request,
    is_entry,
)
from .worker import Worker

_ORDER_ARGUMENTS = {"id": str, "request": dict, "login": int, "server": str, "until_utc_time": (int, float)}

log = logging.getLogger("bridge")


class Application:
    """A WSGI application."""

    def __init__(self, token: str, worker: Worker, record: OrderRecord) -> None:
        self._authorization = f"Bearer {token}".encode()
        self._worker, self._record = worker, record

    def __call__(self, environ: Json, start_response: Callable[..., Any]) -> list[bytes]:
        try:
            answer = self._answer(environ)
        except BridgeError as error:
            answer = error.answer()
        body = json.dumps(answer).encode()
        status = HTTP_STATUS[answer["error"]] if "error" in answer else "200 OK"
        start_response(status, [("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
        return [body]

    def _answer(self, environ: Json) -> Json:
        path = environ["PATH_INFO"]
        if path == "/health":
            return {"result": "listening"}
        if not hmac.compare_digest(environ.get("HTTP_AUTHORIZATION", "").encode(), self._authorization):
            raise BridgeError(FORBIDDEN, "The bridge refused the token. Give the daemon and the bridge the same one.")
        operation = path.removeprefix(PREFIX)
        if environ["REQUEST_METHOD"] != "POST" or operation not in OPERATIONS:
            raise BridgeError(
                INVALID,
                f"This bridge takes a POST to {PREFIX} followed by one of: {', '.join(OPERATIONS)}. "
                "After upgrading trader, write the bridge again with `trader bridge --write`.",
            )
        try:
            arguments = json.load(environ["wsgi.input"])
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            raise BridgeError(INVALID, "The body must be a JSON object.")
        return self._order(arguments) if operation == "order" else self._worker.call(operation, arguments)

    def _order(self, given: Json) -> Json:
        for name, kind in _ORDER_ARGUMENTS.items():
            if not isinstance(given.get(name), kind):  # type: ignore[arg-type]
                raise BridgeError(INVALID, f"An order needs a valid {name}.")
        request = checked_request(given["request"])
        arguments = {"request": request, **{name: given[name] for name in ("login", "server", "until_utc_time")}}
        order_id = json.dumps([given["login"], given["server"], given["id"]])
        # Closing and setting stops name their position, so a repeat is harmless, and a full disk must not stop them.
        answer = self._record.send_once(
            order_id, request, lambda: self._worker.call("order", arguments), must_record=is_entry(request)
        )
        log.info("Order %s %s: %s", order_id, json.dumps(request), json.dumps(answer))
        return answer
