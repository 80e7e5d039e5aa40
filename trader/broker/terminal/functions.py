"""The simulated terminal's side of the package's functions."""

import time
from collections import deque
from math import inf
from typing import Any

from trader.bridge.wire import Json
from trader.broker.records import SIDES, timeframe_code
from trader.broker.retcodes import DONE, PARTIAL, interpret
from trader.broker.terminal.faults import Fault
from trader.broker.terminal.state import FIRST_ORDER, State
from trader.broker.terminal.trade_server import EMPTY_REQUEST, carry_out, refusal
from trader.market.bars import Timeframe
from trader.rules.sizing import tradable_lots
from trader.rules.values import cents

_TIMEFRAMES = {timeframe_code(timeframe): timeframe for timeframe in Timeframe}


class CallError(Exception):
    """The function returns None, and the arguments are its `last_error`."""


class Functions:
    def __init__(self, state: State) -> None:
        self._state = state
        self.fault: Fault | None = None
        """What is to go wrong with the call in hand."""
        self.requests: deque[Json] = deque(maxlen=10_000)
        """The latest trade requests, each with its retcode and the real time at which its bar was first shown."""
        self._bar_shown = (0, 0.0)

    def initialize(self, login: int | None) -> bool:
        if login not in (None, self._state.account["login"]):
            raise CallError(-6, "Terminal: Authorization failed")
        self._state.selected.clear()
        return True

    def utc_time(self) -> int:
        if self._bar_shown[0] != self._state.playback.now():
            self._bar_shown = self._state.playback.now(), time.time()
        return self._state.clock.to_utc(self._state.now)

    def terminal_info(self) -> Json:
        return self._state.terminal

    def account_info(self) -> Json:
        return self._state.account_record()

    def symbols_get(self) -> list[Json]:
        return [self._state.symbol_record(symbol) for symbol in self._state.bars]

    def symbol_select(self, symbol: str, enable: bool) -> bool:
        (self._state.selected.add if enable else self._state.selected.discard)(self._known(symbol))
        return True

    def symbol_info(self, symbol: str) -> Json:
        return self._state.symbol_record(self._known(symbol))

    def symbol_info_tick(self, symbol: str) -> Json:
        if self._known(symbol) not in self._state.selected:
            raise CallError(-4, "Terminal: Not found")
        return self._state.tick_record(symbol) | ({"bid": 0.0, "ask": 0.0} if self._struck("zero") else {})

    def copy_rates_from_pos(self, symbol: str, code: int, start: int, count: int) -> list[Any]:
        timeframe, finest = _TIMEFRAMES.get(code), self._state.bars[self._known(symbol)].timeframe
        if timeframe is None or start + count >= self._state.terminal["maxbars"]:
            raise CallError(-2, "Terminal: Invalid params")
        if fault := self._struck("stale"):
            start += int(fault.amount)
        rows = self._state.rates(symbol, timeframe, start + count) if timeframe.seconds >= finest.seconds else []
        rows = rows[: max(len(rows) - start, 0)]
        if not rows:
            raise CallError(-1, "Terminal: Call failed")
        if fault := self._struck("partial"):
            return rows[-max(int(len(rows) * fault.amount), 1) :]
        return (rows + rows[-2:])[::-1] if self._struck("disorder") else rows

    def positions_get(self) -> list[Json]:
        state = self._state
        shown = [state.position_record(held) for held in state.broker.positions() if held.id not in state.unlisted]
        state.unlisted = {position_id: reads - 1 for position_id, reads in state.unlisted.items() if reads > 1}
        return shown

    def history_deals_get(self, *dates: float, ticket: int = 0, position: int = 0) -> list[Json]:
        if dates:
            return self._state.deals_between(*dates)
        if position:
            return [deal for deal in self._state.deals_between(0, inf) if deal["position_id"] == position]
        return [deal for deal in self._state.deals_between(self._state.now - 86_400, inf) if deal["order"] == ticket]

    def history_deals_total(self, start_time: float, end_time: float) -> int:
        return len(self._state.deals_between(start_time, end_time))

    def order_calc_margin(self, kind: int, symbol: str, lots: float, price: float) -> float:
        return cents(lots * self._state.broker.terms(self._known(symbol)).margin(price))

    def order_calc_profit(self, kind: int, symbol: str, lots: float, open_price: float, close_price: float) -> float:
        return cents(lots * self._state.broker.terms(self._known(symbol)).profit(SIDES[kind], open_price, close_price))

    def order_check(self, given: Json) -> Json:
        retcode = refusal(self._state, EMPTY_REQUEST | given)
        return {"retcode": retcode, "comment": interpret(retcode)[1] if retcode else "Done"}

    def order_send(self, given: Json) -> Json:
        state, request = self._state, EMPTY_REQUEST | given
        state.book_deals()
        retcode = refusal(state, request) or self._fill(request)
        self.requests.append(given | {"retcode": retcode, "time": state.now, "shown_at": self._bar_shown[1]})
        result = {"retcode": retcode, "deal": 0, "order": 0, "volume": 0.0, "comment": interpret(retcode)[1]}
        for deal in state.book_deals():
            if late := self._struck("late"):
                state.unlisted[deal["position_id"] - FIRST_ORDER] = int(late.amount)
            elif retcode in (DONE, PARTIAL):
                result |= {"deal": deal["ticket"], "order": deal["order"], "volume": deal["volume"]}
        return result

    def _fill(self, request: Json) -> int:
        state, symbol = self._state, request["symbol"]
        terms, quote = state.broker.terms(symbol), state.broker.quote(symbol)
        if fault := self._struck("retcode"):
            if fault.carried_out:
                carry_out(state, request)
            return int(fault.amount)
        if (fault := self._struck("requote")) and quote:
            bid = round(quote.bid + fault.amount * terms.point, terms.spec.digits)
            state.broker.on_quote(symbol, state.now, bid, round(quote.spread / terms.point))
            return 10004
        if (fault := self._struck("partial")) and (lots := tradable_lots(terms.spec, request["volume"] * fault.amount)):
            retcode = carry_out(state, request | {"volume": round(lots, 8)})
            return PARTIAL if retcode == DONE else retcode
        return carry_out(state, request)

    def _struck(self, kind: str) -> Fault | None:
        return self.fault if self.fault and self.fault.kind == kind else None

    def _known(self, symbol: str) -> str:
        if symbol not in self._state.bars:
            raise CallError(-1, "Terminal: Call failed")
        return symbol
