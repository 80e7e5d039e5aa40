"""Stands in for the `MetaTrader5` module, as far as the bridge uses it, and is as strict about arguments."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NoReturn

from trader.broker.terminal.connection import Connection

TIMEFRAME_D1 = 16408
_PRICES = [(name, "f8") for name in ("open", "high", "low", "close")]
_BAR = [("time", "i8"), *_PRICES, ("tick_volume", "u8"), ("spread", "i4"), ("real_volume", "u8")]

_FLOAT_FIELDS = ("volume", "price", "stoplimit", "sl", "tp")
_TEXT_FIELDS = ("symbol", "comment")
_INT_RANGES = {
    **dict.fromkeys(("action", "type", "type_filling", "type_time"), range(2**32)),
    **dict.fromkeys(("magic", "deviation", "order", "position", "position_by"), range(2**64)),
    "expiration": range(-(2**63), 2**63),
}


class _Link:
    connection: Connection | None = None
    error: tuple[Any, ...] = (0, "")


class Record(tuple[Any, ...]):
    """Like the package's records, a tuple with `_asdict` that has no `_fields` and cannot be pickled."""

    def __new__(cls, fields: dict[str, Any]) -> Record:
        record = super().__new__(cls, fields.values())
        vars(record).update(fields)
        return record

    def _asdict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("records cannot be pickled")


def initialize(*path: Any, **options: Any) -> bool:
    """`path` is the simulated terminal's socket."""
    given = {"path": path[0]} | options if path else options
    for name, kind in {"path": str, "login": int, "password": str, "server": str, "timeout": int}.items():
        if not isinstance(given.get(name, kind()), kind):
            return bool(_fail(-2, f'Invalid "{name}" argument'))
    try:
        _Link.connection = Connection(given.get("path", ""))
    except OSError:
        return bool(_fail(-10003, "IPC initialize failed, MetaTrader 5 x64 not found"))
    return bool(_call("initialize", given.get("login")))


def last_error() -> tuple[Any, ...]:
    return _Link.error


def utc_time() -> Any:
    """Not in the real package, whose terminal shares the machine's clock."""
    return _call("utc_time") or 0


def _positional(function: str, *kinds: type | tuple[type, ...]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        if options or len(arguments) != len(kinds) or not all(map(isinstance, arguments, kinds, strict=True)):
            return _fail(-2, "Invalid arguments")
        return _call(function, *(each.timestamp() if isinstance(each, datetime) else each for each in arguments))

    return call


_NUMBER, _DATE = (int, float), (int, float, datetime)
terminal_info = _positional("terminal_info")
account_info = _positional("account_info")
symbols_get = _positional("symbols_get")
symbol_info = _positional("symbol_info", str)
symbol_info_tick = _positional("symbol_info_tick", str)
order_calc_margin = _positional("order_calc_margin", int, str, _NUMBER, _NUMBER)
order_calc_profit = _positional("order_calc_profit", int, str, _NUMBER, _NUMBER, _NUMBER)
history_deals_total = _positional("history_deals_total", _DATE, _DATE)


def symbol_select(*arguments: Any, **options: Any) -> bool:
    return bool(_positional("symbol_select", str, bool)(*arguments, **options))


def copy_rates_from_pos(*arguments: Any, **options: Any) -> Any:
    import numpy as np  # Here, so that a new worker attaches at once.

    rows = _positional("copy_rates_from_pos", str, int, int, int)(*arguments, **options)
    return None if rows is None else np.array([(*row, 0) for row in rows], _BAR)


def positions_get(*arguments: Any) -> Any:
    return _fail(-2, "Unnamed arguments not allowed") if arguments else _call("positions_get")


def history_deals_get(*dates: Any, **options: Any) -> Any:
    """Beside dates, a ticket or position is ignored; dates given by keyword are refused."""
    filters = {name: options[name] for name in ("ticket", "position") if isinstance(options.get(name), int)}
    if filters and not dates:
        return _call("history_deals_get", **filters)
    return _positional("history_deals_get", _DATE, _DATE)(*dates)


def order_send(*arguments: Any, **options: Any) -> Any:
    return _request("order_send", arguments, options)


def order_check(*arguments: Any, **options: Any) -> Any:
    return _request("order_check", arguments, options)


def _request(function: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if arguments and options:
        return _fail(-2, "Unnamed arguments not allowed")
    known = {}
    for name, value in (arguments[0] if arguments else {}).items():
        if name in _INT_RANGES:
            is_valid = isinstance(value, int)
            if is_valid and int(value) not in _INT_RANGES[name]:
                raise SystemError(f"<built-in function {function}> returned a result with an exception set")
        elif name in _TEXT_FIELDS:
            is_valid = isinstance(value, str) and len(value.encode("utf-16-le")) <= 2 * 29
        elif name in _FLOAT_FIELDS:
            is_valid = isinstance(value, float)
        else:
            continue
        if not is_valid:
            return _fail(-2, f'Invalid "{name}" argument')
        known[name] = value
    return _call(function, known)


def _call(function: str, *arguments: Any, **options: Any) -> Any:
    if _Link.connection is None:
        return _fail(-10004, "No IPC connection")
    try:
        result, error = _Link.connection.call(function, *arguments, **options)
    except OSError:
        _Link.connection = None
        return _fail(-10002, "IPC recv failed")
    _Link.error = tuple(error)
    if isinstance(result, list):
        return tuple(Record(each) if isinstance(each, dict) else each for each in result)
    return Record(result) if isinstance(result, dict) else result


def _fail(code: int, text: str) -> Any:
    _Link.error = code, text
