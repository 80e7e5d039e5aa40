"""What to do about each answer of the trade server."""

from enum import Enum, auto

DONE, PARTIAL, INVALID_STOPS = 10009, 10010, 10016


class Remedy(Enum):
    NONE = auto()
    """It was carried out, or was already in place."""
    RECONCILE = auto()
    """It may have been carried out."""
    RETRY = auto()
    BACK_OFF = auto()
    REBUILD = auto()
    """Read the specification again, and try once more."""
    REREAD = auto()
    """The position is not what we took it to be."""
    OLDEST_FIRST = auto()
    GIVE_UP = auto()
    HALT = auto()


_MEANINGS = {
    Remedy.NONE: {DONE: "done", PARTIAL: "partly filled", 10025: "no change"},
    Remedy.RECONCILE: {
        10008: "placed",
        10011: "processing error",
        10012: "timeout",
        10023: "order changed",
        10028: "locked",
        10031: "no connection",
        10039: "a close is already pending",
    },
    Remedy.RETRY: {10004: "requote", 10020: "price changed", 10021: "no quotes"},
    Remedy.BACK_OFF: {10024: "too many requests", 10029: "frozen"},
    Remedy.REBUILD: {10015: "invalid price", INVALID_STOPS: "invalid stops", 10030: "invalid filling mode"},
    Remedy.REREAD: {10036: "position already closed", 10038: "close volume too large"},
    Remedy.OLDEST_FIRST: {10045: "the oldest position must be closed first"},
    Remedy.GIVE_UP: {
        10006: "rejected",
        10007: "cancelled",
        10013: "invalid request",
        10014: "invalid volume",
        10018: "market closed",
        10019: "not enough money",
        10022: "invalid expiration",
        10033: "too many pending orders",
        10034: "volume limit reached",
        10035: "invalid order type",
        10040: "too many positions",
        10041: "activation rejected",
        10042: "long only",
        10043: "short only",
        10044: "close only",
        10046: "hedging prohibited",
    },
    Remedy.HALT: {
        10017: "trading is disabled; ask the broker",
        10026: "the broker forbids automated trading on this account; ask the broker",
        10027: "the terminal forbids automated trading; turn on its Algo Trading button",
        10032: "allowed on real accounts only",
    },
}
_BY_CODE = {code: (remedy, meaning) for remedy, meanings in _MEANINGS.items() for code, meaning in meanings.items()}


def interpret(retcode: int) -> tuple[Remedy, str]:
    """The remedy, and words for the journal."""
    remedy, meaning = _BY_CODE.get(retcode, (Remedy.RECONCILE, "unlisted answer"))
    return remedy, f"{meaning} ({retcode})"
