"""What was last read from the terminal, on one account. The client's parts share it."""

import time
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from trader.bridge.wire import FORBIDDEN, INVALID, BridgeError, Json
from trader.broker.link import Link
from trader.broker.protocol import BrokerUnavailableError, Deal, Position, Quote
from trader.broker.records import HEDGING, deal_of, position_of, quote_of, terms_of
from trader.broker.settings import TerminalSettings
from trader.market.bars import DAY_SECONDS
from trader.rules.terms import CostSettings, Terms


class RefusedError(BrokerUnavailableError):
    """The bridge understood and said no. At start that is the user's to mend; later it is waited out."""


class Session:
    def __init__(self, settings: TerminalSettings, symbols: Sequence[str], costs: CostSettings) -> None:
        self.settings, self.symbols, self._costs = settings, tuple(symbols), costs
        self.link = Link(settings)
        self.login, self.server = 0, ""
        self.terms: dict[str, Terms] = {}
        self.symbol_info: dict[str, Json] = {}
        self.quotes: dict[str, Quote | None] = {}
        self.tails: dict[str, list[Any] | None] = {}
        self.outages = 0
        """How many reads have failed; history is doubted after each."""
        self._books: Json | None = None
        self._untouched_positions: dict[int, Position] = {}
        self._is_hedging = False
        self._utc_lead_seconds = 0.0
        self._deals_from: int | None = None
        self._seen_deals: dict[int, int] = {}  # Ticket to time, from `_deals_from` on.
        self._unread_deals: list[Deal] = []

    def read(self, operation: str, **arguments: Any) -> Any:
        """Call the bridge. The first answer that names an account pins the session to it."""
        try:
            result = self.link.call(operation, **arguments)
            if result and "account" in result:
                self._check_account(result["account"]["login"], result["account"]["server"])
        except BridgeError as error:
            self.outages, self.quotes, self.tails = self.outages + 1, {}, {}
            self.forget_books()
            refused = error.kind in (INVALID, FORBIDDEN)
            raise (RefusedError if refused else BrokerUnavailableError)(str(error)) from error
        return result

    def poll(self, timeframe_codes: dict[str, int]) -> int:
        """Read everything in one request. Returns the time in UTC."""
        timeframes = {symbol: timeframe_codes.get(symbol) for symbol in self.symbols}
        snapshot = self.read("snapshot", timeframes=timeframes, deals=self._known_deals())
        self._take_books(snapshot)
        self.tails = snapshot["tails"]
        self.quotes = {symbol: quote_of(tick, self.terms[symbol].point) for symbol, tick in snapshot["ticks"].items()}
        self._utc_lead_seconds = snapshot["utc_time"] - time.monotonic()
        return int(snapshot["utc_time"])

    def utc_time(self) -> float:
        """By the bridge's clock, carried on from the last poll."""
        return time.monotonic() + self._utc_lead_seconds

    def read_symbol(self, symbol: str) -> None:
        answer = self.read("symbol", name=symbol)
        try:
            terms = terms_of(answer, self._costs)
        except ValidationError as error:
            wrong = ", ".join(".".join(map(str, problem["loc"])) for problem in error.errors())
            raise BrokerUnavailableError(f"The terminal has no usable {wrong} for {symbol} yet.") from error
        self.symbol_info[symbol] = answer["info"]
        vars(self.terms.setdefault(symbol, terms)).update(vars(terms))  # In place, as the engine holds on to them.

    def quote(self, symbol: str) -> Quote | None:
        if symbol not in self.quotes:
            self.books()  # A tick does not say which account it comes from.
            self.quotes[symbol] = quote_of(self.read("tick", name=symbol), self.terms[symbol].point)
        return self.quotes[symbol]

    def books(self) -> Json:
        """The terminal's status, account and positions."""
        return self._books or self._take_books(self.read("books", deals=self._known_deals()))

    def forget_books(self) -> None:
        self._books, self._untouched_positions = None, {}

    def note_closed(self, ticket: int, before: dict[int, Position]) -> None:
        """Closing one position leaves the others as they were, so several exits in a row need no reading between."""
        if self._is_hedging:  # A netting account might take an exit of a position that is gone for an entry.
            self._untouched_positions = {other: held for other, held in before.items() if other != ticket}

    def positions_to_change(self) -> dict[int, Position]:
        return self._untouched_positions or self.positions()

    def positions(self) -> dict[int, Position]:
        """By ticket, oldest first."""
        records = sorted(self.books()["positions"], key=lambda record: (record["time_msc"], record["identifier"]))
        return {record["ticket"]: position_of(record) for record in records}

    def new_deals(self, since_time: int) -> list[Deal]:
        if self._deals_from is None:
            self._deals_from, self._books = max(since_time, 0), None
        self.books()
        deals, self._unread_deals = self._unread_deals, []
        return sorted((deal for deal in deals if deal.time >= since_time), key=lambda deal: (deal.time, deal.ticket))

    def _check_account(self, login: int, server: str) -> None:
        if not self.login:
            self.login, self.server = login, server
        elif (login, server) != (self.login, self.server):
            message = f"The terminal has switched to account {login}@{server}. Log it in to {self.login}@{self.server}."
            raise BridgeError(FORBIDDEN, message)

    def _known_deals(self) -> list[int] | None:
        if self._deals_from is None:
            return None
        return [self._deals_from, len(self._seen_deals), max(self._seen_deals, default=0)]

    def _take_books(self, books: Json) -> Json:
        self._books, self._untouched_positions = books, {}
        self._is_hedging = books["account"]["margin_mode"] == HEDGING
        unseen = [deal_of(record) for record in books["deals"] if record["ticket"] not in self._seen_deals]
        if unseen and self._deals_from is not None:
            self._unread_deals += unseen
            seen = self._seen_deals | {deal.ticket: deal.time for deal in unseen}
            # The window reaches back a day, since a deal can appear after a later one.
            self._deals_from = max(self._deals_from, max(seen.values()) - DAY_SECONDS)
            self._seen_deals = {ticket: at for ticket, at in seen.items() if at >= self._deals_from}
        return books
