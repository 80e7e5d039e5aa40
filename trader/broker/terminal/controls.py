"""What a test can do to a simulated terminal: step its clock, trade by hand, and make it fail."""

import threading
from typing import Any

from trader.bridge.wire import Json
from trader.broker.protocol import Cause, Order, Position
from trader.broker.terminal.faults import Fault, Faults
from trader.broker.terminal.functions import Functions
from trader.broker.terminal.state import FIRST_ORDER, State
from trader.market.symbols import TERMINAL_NAMES
from trader.rules.values import Side


class Controls:
    """Each method is called with `changed` held."""

    def __init__(self, state: State, functions: Functions, faults: Faults, changed: threading.Condition) -> None:
        self._state, self._functions, self._faults, self._changed = state, functions, faults, changed
        self._bars_to_play = self._polls = self._bars_played = 0

    def setup(self) -> Json:
        return self._state.setup.model_dump(mode="json")

    def step(self, bars: int = 1) -> int:
        """Move to a later bar's open, and return its time."""
        for _ in range(bars):
            self._state.step()
        self._bars_played += bars
        return self._state.now

    def play(self, bars: int, seconds: float, until_fault: bool = False) -> int:
        """Step as each poll begins, and wait for the poll after the last. Returns how many bars were played.

        The daemon thus sees every bar, however fast or slow it is. Gives up when no poll has come for `seconds`.
        """
        self._bars_to_play, first, fired = bars, self._bars_played, self._faults.fired.total()

        def has_struck() -> bool:
            return until_fault and self._faults.fired.total() > fired

        is_last_poll = False
        while not is_last_poll and not has_struck():
            is_last_poll, polls = not self._bars_to_play, self._polls
            if not self._changed.wait_for(lambda: self._polls > polls or has_struck(), seconds):  # noqa: B023
                break
        self._bars_to_play = 0
        return self._bars_played - first

    def on_poll(self) -> None:
        self._polls += 1
        if self._bars_to_play:
            self._bars_to_play -= 1
            self.step()
        self._changed.notify_all()

    def move(self, symbol: str, points: float | None, seconds: int = 1) -> None:
        """Let time pass within the bar, and then tick, unless `points` is None."""
        state, terms, quote = self._state, self._state.broker.terms(symbol), self._state.broker.quote(symbol)
        state.seconds_into_bar += seconds
        if quote and points is not None:
            bid = round(quote.bid + points * terms.point, terms.spec.digits)
            state.broker.on_quote(symbol, state.now, bid, round(quote.spread / terms.point))

    def inject(self, function: str, kind: Any, amount: float = 0, **details: Any) -> None:
        """Queue a `Fault`."""
        self._faults.waiting.append(Fault(function, kind, amount, **details))

    def change(self, target: str, **fields: Any) -> None:
        """Set fields of "terminal", "account" or a symbol's record, or of the "server": those of `State`."""
        state = self._state
        if target in state.bars:
            terms = state.broker.terms(target)
            contract = {ours: fields.pop(theirs) for ours, theirs in TERMINAL_NAMES.items() if theirs in fields}
            terms.spec = terms.spec.model_copy(update=contract)
        records = {"terminal": state.terminal, "account": state.account, "server": vars(state), **state.execution}
        records[target].update(fields)
        if "connected" in fields or "login" in fields:
            state.selected.clear()

    def open_by_hand(self, symbol: str, side: int, lots: float) -> int:
        """Returns the position's identifier."""
        return FIRST_ORDER + self._state.broker.open(Order("", symbol, Side(side), lots, 0.0, 0.0, 0.0, 0)).position_id

    def close_by_hand(self, identifier: int, lots: float | None = None) -> None:
        if held := self._held(identifier):
            self._state.broker.close(held, lots, Cause.MANUAL)

    def remove_stops(self, identifier: int) -> None:
        if held := self._held(identifier):
            self._state.broker.set_stops(held, 0.0, 0.0)

    def transfer(self, amount: float) -> None:
        self._state.broker.transfer(self._state.now, amount)

    def view(self, *names: str) -> Json:
        """The truth, whatever the faults hide."""
        state = self._state
        state.book_deals()
        everything = {
            "now": state.now,
            "account": state.account_record(),
            "ticks": {symbol: state.tick_record(symbol) for symbol in state.bars},
            "positions": [state.position_record(position) for position in state.broker.positions()],
            "deals": state.deals,
            "entry_count": sum(deal["order"] > 0 and deal["entry"] == 0 for deal in state.deals),
            "requests": list(self._functions.requests),
            "fired": self._faults.fired,
            "waiting_faults": len(self._faults.waiting),
        }
        return {name: everything[name] for name in names}

    def _held(self, identifier: int) -> Position | None:
        return next((held for held in self._state.broker.positions() if FIRST_ORDER + held.id == identifier), None)
