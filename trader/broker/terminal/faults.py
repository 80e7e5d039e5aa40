"""Failures that the simulated terminal can be told to have."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from trader.bridge.wire import MARKET_ORDER, TAIL_BARS


@dataclass(slots=True)
class Fault:
    """Strikes the next calls of `function`.

    | kind | function | effect |
    |---|---|---|
    | hang | any | no answer for `amount` seconds |
    | none | any | None, with `amount` as the last error |
    | retcode | order_send | answers with retcode `amount` |
    | requote | order_send | the price moves `amount` points, and the answer is 10004 |
    | partial | order_send, copy_rates_from_pos | fills or gives only this share |
    | late | order_send | the position and its deal do not show for `amount` reads |
    | stale | copy_rates_from_pos | the newest `amount` bars are missing |
    | disorder | copy_rates_from_pos | bars come twice, and newest first |
    | zero | symbol_info_tick | prices are 0 |
    """

    function: str
    kind: Literal["hang", "none", "retcode", "requote", "partial", "late", "stale", "disorder", "zero"]
    amount: float = 0
    times: int = 1
    carried_out: bool = False
    """Whether a call that hangs, fails or gets another retcode has taken effect all the same."""
    only: Literal["", "entry", "exit", "stops", "download"] = ""
    name: str = ""
    """What it is counted under, if not its kind."""


class Faults:
    def __init__(self) -> None:
        self.waiting: list[Fault] = []
        self.fired: Counter[str] = Counter()

    def take(self, function: str, arguments: list[Any]) -> Fault | None:
        for fault in self.waiting:
            if fault.function == function and fault.only in ("", _purpose(function, arguments)):
                self.fired[fault.name or fault.kind] += 1
                fault.times -= 1
                if not fault.times:
                    self.waiting.remove(fault)
                return fault
        return None


def _purpose(function: str, arguments: list[Any]) -> str:
    if function == "order_send":
        request = arguments[0]
        return "stops" if request.get("action") != MARKET_ORDER else "exit" if request.get("position") else "entry"
    return "download" if function == "copy_rates_from_pos" and arguments[-1] > TAIL_BARS else ""
