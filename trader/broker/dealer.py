"""Sending orders, and answering each retcode as it deserves."""

import time
import uuid
from collections.abc import Callable, Iterator
from typing import NamedTuple

from trader.bridge.wire import MARKET_ORDER, SET_STOPS, UNKNOWN, BridgeError, Json
from trader.broker.protocol import BrokerUnavailableError, Order, Position, Quote, Reply, Status
from trader.broker.records import SIDES, filling_of
from trader.broker.retcodes import DONE, INVALID_STOPS, PARTIAL, Remedy, interpret
from trader.broker.session import Session
from trader.broker.simulated import INVALID_STOPS as STOPS_TOO_NEAR
from trader.broker.simulated import NO_POSITION, NO_QUOTE
from trader.market.symbols import SymbolSpec
from trader.rules.exits import TOUCH, closing_price, opening_price
from trader.rules.sizing import levels_allowed, tradable_lots

ENTRY_LIFE_SECONDS = 30
"""The bridge drops an entry that reaches the terminal later than this, since the engine will have given up on it."""
EXIT_DEVIATION_POINTS = 100
FROZEN = "too near its stop or target for the broker's freeze level"


class Answer(NamedTuple):
    remedy: Remedy
    detail: str
    retcode: int = 0
    position_id: int = 0

    def reply(self, position_id: int = 0) -> Reply:
        status = {Remedy.NONE: Status.DONE, Remedy.RECONCILE: Status.UNKNOWN}.get(self.remedy, Status.REJECTED)
        return Reply(status, self.detail, position_id or self.position_id)


class WithheldError(Exception):
    """As things stand, the request should not be sent."""


class Dealer:
    """No method raises: each reply says what is known."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._stops_follow_entry: set[str] = set()
        self.halt = ""
        """The answer by which the broker or the terminal last said that it takes no orders."""

    def open(self, order: Order) -> Reply:
        answer, is_bare = Answer(Remedy.GIVE_UP, ""), order.symbol in self._stops_follow_entry
        # The ids are the same on a second call, so the bridge answers that from its record.
        ids = (f"{order.id}/{number}" for number in range(2 * self._session.settings.order_attempts))
        if not is_bare:
            answer = self._persist(order.symbol, ids, lambda: entry_request(self._session, order))
            # Stops refused twice, though a fresh quote and specification allow them: this server takes none on entry.
            is_bare = answer.retcode == INVALID_STOPS and answer.remedy is Remedy.GIVE_UP
        if is_bare:
            answer = self._persist(
                order.symbol, ids, lambda: entry_request(self._session, order) | {"sl": 0.0, "tp": 0.0}
            )
            if answer.remedy in (Remedy.NONE, Remedy.RECONCILE):
                return self._protect(order, answer)
        return answer.reply()

    def close(self, position: Position) -> Reply:
        answer = self._persist(position.symbol, _fresh_ids(), lambda: self._exit_request(position))
        if answer.remedy is Remedy.OLDEST_FIRST:
            return self._close_oldest_first(position, answer)
        return answer.reply(position.id)

    def set_stops(self, position: Position, stop_loss: float, take_profit: float) -> Reply:
        def request() -> Json:
            ticket, held, spec, quote = self._changeable(position)
            levels = _levels(spec, held.side, quote, stop_loss, take_profit)
            return {"action": SET_STOPS, "symbol": held.symbol, "position": ticket, "magic": held.magic, **levels}

        return self._persist(position.symbol, _fresh_ids(), request).reply(position.id)

    def _persist(self, symbol: str, ids: Iterator[str], build: Callable[[], Json]) -> Answer:
        """Send what `build` makes of the latest state, for as long as the answer calls for another try."""
        settings, answer, rebuilt_after = self._session.settings, None, set()
        for attempt in range(settings.order_attempts):
            try:
                if answer is not None:
                    self._session.quotes.pop(symbol, None)
                    if answer.remedy is Remedy.BACK_OFF:
                        time.sleep(settings.settle_seconds * 2**attempt / 8)
                    elif answer.remedy is Remedy.REBUILD:
                        self._session.read_symbol(symbol)
                request = build()
            except (WithheldError, BrokerUnavailableError) as error:
                return Answer(Remedy.GIVE_UP, f"{answer.detail}; then {error}" if answer else str(error))
            answer = self._send(next(ids), request)
            if answer.retcode == PARTIAL and "position" in request:
                answer = answer._replace(remedy=Remedy.REREAD)  # The rest is still to be closed.
            if answer.remedy is Remedy.REBUILD:
                if answer.retcode in rebuilt_after:
                    return answer._replace(remedy=Remedy.GIVE_UP)
                rebuilt_after.add(answer.retcode)
            elif answer.remedy not in (Remedy.RETRY, Remedy.BACK_OFF, Remedy.REREAD):
                break
        assert answer is not None
        return answer

    def _send(self, order_id: str, request: Json) -> Answer:
        session = self._session
        is_exit = request["action"] == MARKET_ORDER and "position" in request
        before = session.positions_to_change() if is_exit else {}
        session.forget_books()
        account = {"login": session.login, "server": session.server}
        until_utc_time = session.utc_time() + ENTRY_LIFE_SECONDS
        try:
            result = session.link.call("order", id=order_id, request=request, until_utc_time=until_utc_time, **account)
        except BridgeError as error:
            return Answer(Remedy.RECONCILE if error.kind == UNKNOWN else Remedy.GIVE_UP, str(error))
        remedy, detail = interpret(result["retcode"])
        if remedy is Remedy.HALT:
            self.halt = detail
        elif result["retcode"] == PARTIAL:
            detail += f": {result['volume']:g} of {request['volume']:g} lots"
        elif result["retcode"] == DONE and is_exit:
            session.note_closed(request["position"], before)
        return Answer(remedy, detail, result["retcode"], result["position_id"])

    def _protect(self, order: Order, answer: Answer) -> Reply:
        """Give an entry that went without stops its stops, or close it. The engine sees to one that shows too late."""
        position = self._await_position(order, answer.position_id)
        if position is None:
            return answer.reply()
        stops = self.set_stops(position, order.stop_loss, order.take_profit)
        if stops.status is Status.DONE:
            self._stops_follow_entry.add(order.symbol)
            return Reply(Status.DONE, "stops set after entry", position.id)
        self._stops_follow_entry.discard(order.symbol)
        closed = self.close(position)
        fate = "closed" if closed.status is Status.DONE else f"not closed either: {closed.detail}"
        return Reply(Status.DONE, f"its stops could not be set: {stops.detail}; it was {fate}", position.id)

    def _await_position(self, order: Order, position_id: int) -> Position | None:
        wanted = order.symbol, order.side, order.magic, 0
        for attempt in range(6):
            time.sleep(self._session.settings.settle_seconds * attempt / 8)
            self._session.forget_books()
            try:
                positions = self._session.positions().values()
            except BrokerUnavailableError:
                return None
            for held in reversed(positions):
                is_like = (held.symbol, held.side, held.magic, held.stop_loss) == wanted
                if held.id == position_id if position_id else is_like:
                    return held
        return None

    def _close_oldest_first(self, position: Position, refusal: Answer) -> Reply:
        try:
            queue = [held for held in self._session.positions().values() if held.symbol == position.symbol]
        except BrokerUnavailableError as error:
            return Reply(Status.REJECTED, str(error))
        ids = [held.id for held in queue]
        older = queue[: ids.index(position.id)] if position.id in ids else []
        if not older or any(held.magic != position.magic for held in older):
            return Reply(Status.REJECTED, f"{refusal.detail}, and it is not ours")
        for held in (*older, position):
            answer = self._persist(held.symbol, _fresh_ids(), lambda held=held: self._exit_request(held))  # type: ignore[misc]
            if answer.remedy is not Remedy.NONE:
                break
        return answer.reply(position.id)

    def _exit_request(self, position: Position) -> Json:
        ticket, held, _, quote = self._changeable(position)
        request = _market_request(self._session, held.symbol, held.side.opposite, quote, held.magic)
        # Without `position`, a hedging account would open a second, opposite position.
        return request | {"position": ticket, "volume": held.lots, "deviation": EXIT_DEVIATION_POINTS}

    def _changeable(self, position: Position) -> tuple[int, Position, SymbolSpec, Quote]:
        """The position as it is now, with its current ticket."""
        session = self._session
        positions = session.positions_to_change()
        found = next(((ticket, held) for ticket, held in positions.items() if held.id == position.id), None)
        if found is None:
            raise WithheldError(NO_POSITION)
        ticket, held = found
        if held.symbol not in session.terms:  # It has been taken out of the config since it was opened.
            session.read_symbol(held.symbol)
        spec, quote = session.terms[held.symbol].spec, _quote(session, held.symbol)
        if is_frozen(spec, held, quote):
            raise WithheldError(FROZEN)
        return ticket, held, spec, quote


def is_frozen(spec: SymbolSpec, position: Position, quote: Quote) -> bool:
    price, reach = closing_price(position.side, quote.bid, quote.spread), spec.freeze_level_points * spec.point
    levels = position.stop_loss, position.take_profit
    return reach > 0 and any(level and abs(level - price) <= reach + TOUCH for level in levels)


def entry_request(session: Session, order: Order) -> Json:
    """The order at the latest quote. Its stop stays put, so at a worse price it shrinks, and risks no more."""
    terms, quote = session.terms[order.symbol], _quote(session, order.symbol)
    if not order.stop_loss > 0:
        raise WithheldError("an entry needs a stop")
    levels = _levels(terms.spec, order.side, quote, order.stop_loss, order.take_profit)
    price = opening_price(order.side, quote.bid, quote.spread)
    approved, current = (terms.loss_at_stop(order.side, at, levels["sl"]) for at in (order.price, price))
    lots = tradable_lots(terms.spec, order.lots * (approved / current if current > approved + TOUCH else 1))
    if not lots > 0:
        raise WithheldError("at the new price even the minimum lot would risk more than was approved")
    request = _market_request(session, order.symbol, order.side, quote, order.magic)
    return request | levels | {"volume": round(lots, 8), "deviation": 0, "comment": order.id}


def _market_request(session: Session, symbol: str, side: int, quote: Quote, magic: int) -> Json:
    return {
        "action": MARKET_ORDER,
        "symbol": symbol,
        "type": SIDES.index(side),
        "price": round(opening_price(side, quote.bid, quote.spread), session.terms[symbol].spec.digits),
        "type_filling": filling_of(session.symbol_info[symbol]),
        "magic": magic,
    }


def _levels(spec: SymbolSpec, side: int, quote: Quote, stop_loss: float, take_profit: float) -> Json:
    stop, target = (
        round(round(level / spec.tick_size, 0) * spec.tick_size, spec.digits) for level in (stop_loss, take_profit)
    )
    if not levels_allowed(spec, side, quote.bid, quote.spread, stop, target):
        raise WithheldError(STOPS_TOO_NEAR)
    return {"sl": stop, "tp": target}


def _quote(session: Session, symbol: str) -> Quote:
    quote = session.quote(symbol)
    if quote is None:
        raise WithheldError(NO_QUOTE)
    return quote


def _fresh_ids() -> Iterator[str]:
    while True:
        yield uuid.uuid4().hex
