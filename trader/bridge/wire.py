"""What the bridge and its client agree on.

A request is `POST /v1/OPERATION` with a JSON object of arguments. The answer is `{"result": ...}`, or
`{"error": KIND, "message": ...}`.
"""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]

PREFIX = "/v1/"
DEFAULT_PORT = 8228
OPERATIONS = ("status", "symbol", "snapshot", "books", "tick", "bars", "check", "order")
MAX_REQUEST_BYTES = 16_384
MAX_PAGE_BARS = 50_000
TAIL_BARS = 3
"""The bars in a snapshot: the forming one, the one just closed, and the one before, to show that none was missed."""

# Kinds of error. Only after UNKNOWN may an order have reached the broker.
INVALID, FORBIDDEN, UNAVAILABLE, UNKNOWN = "invalid", "forbidden", "unavailable", "unknown"
HTTP_STATUS = {
    INVALID: "400 Bad Request",
    FORBIDDEN: "403 Forbidden",
    UNAVAILABLE: "503 Service Unavailable",
    UNKNOWN: "504 Gateway Timeout",
}

MARKET_ORDER, SET_STOPS = 1, 6
DEMO_MODES = (0, 1)
"""Demo and contest. Anything else, a missing value included, counts as real money."""

MAX_TEXT_UNITS = 29
_PRICES_AND_LOTS = ("volume", "price", "sl", "tp")
_TEXTS = ("symbol", "comment")
_WHOLE_NUMBER_BITS = {"action": 31, "type": 31, "type_filling": 31, "deviation": 31, "magic": 64, "position": 64}


class BridgeError(Exception):
    """A request that got no result."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    def answer(self) -> Json:
        return {"error": self.kind, "message": str(self)}


def result_of(answer: Json) -> Any:
    if "error" in answer:
        raise BridgeError(answer["error"], answer["message"])
    return answer["result"]


def is_entry(request: Json) -> bool:
    return request["action"] == MARKET_ORDER and not request.get("position")


def whole_number(name: str, value: Any, below: int) -> int:
    if type(value) is not int or not 0 <= value < below:
        raise BridgeError(INVALID, f"{name} must be a whole number from 0 to {below - 1}, not {value!r}.")
    return value


def short_text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.isprintable() or len(value.encode("utf-16-le")) > 2 * MAX_TEXT_UNITS:
        raise BridgeError(INVALID, f"{name} must be text of at most {MAX_TEXT_UNITS} characters, not {value!r}.")
    return value


def checked_request(request: Any) -> Json:
    """A trade request in the exact types that the package takes.

    The package refuses `sl=0`, yet lets through NaN and a misspelt `sl`; so this converts the first and names the rest.
    """
    if not isinstance(request, dict) or request.get("action") not in (MARKET_ORDER, SET_STOPS):
        raise BridgeError(INVALID, "action must be 1 (a market order) or 6 (set stops).")
    if "symbol" not in request:
        raise BridgeError(INVALID, "symbol is missing.")
    checked: Json = {}
    for name, value in request.items():
        if name in _WHOLE_NUMBER_BITS:
            checked[name] = whole_number(name, value, 2 ** _WHOLE_NUMBER_BITS[name])
        elif name in _TEXTS:
            checked[name] = short_text(name, value)
        elif name not in _PRICES_AND_LOTS:
            raise BridgeError(INVALID, f"{name!r} is not a field of a request.")
        elif type(value) in (int, float) and 0 <= value < 2**64:
            checked[name] = float(value)
        else:
            raise BridgeError(INVALID, f"{name} must be a finite number, 0 or more, not {value!r}.")
    return checked
