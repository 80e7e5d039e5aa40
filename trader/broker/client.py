"""A MetaTrader 5 terminal, reached through the bridge."""

import time
from collections.abc import Sequence
from contextlib import suppress

from trader.broker.dealer import Dealer
from trader.broker.history import History
from trader.broker.protocol import Account, BrokerUnavailableError, Deal, Feed, Order, Position, Quote, Reply, Status
from trader.broker.records import HEDGING, is_real, trading_obstacle
from trader.broker.session import RefusedError, Session
from trader.broker.settings import TerminalSettings
from trader.broker.zone_check import TOLERANCE_SECONDS, CheckedClock
from trader.errors import InputError
from trader.market.bars import DAY_SECONDS, Bars, Timeframe
from trader.market.symbols import SymbolSpec
from trader.rules.terms import CostSettings, Terms

TERMS_LIFE_SECONDS = 600
_READ_ONLY = Reply(Status.REJECTED, "this connection only reads")


class TerminalClient(Feed):
    """Implements `Broker` too.

    `now` reads the whole state of the terminal in one request, and the other reads answer from that until the next
    `now`, or until an order has changed the account.
    """

    def __init__(
        self, settings: TerminalSettings, symbols: Sequence[str], costs: CostSettings, *, may_trade: bool
    ) -> None:
        if may_trade and settings.login is None:
            raise InputError(
                "Live mode trades only an account that the config names. Set `[terminal] login` to its number, "
                "which `trader doctor` shows."
            )
        self.session = Session(settings, symbols, costs)
        self.history = History(self.session)
        self.clock = CheckedClock(settings.zone)
        self._dealer = Dealer(self.session) if may_trade else None
        self._now = 0
        self._terms_read = 0.0

    def connect(self) -> None:
        """Raises `BrokerUnavailableError` for what waiting may mend, and `InputError` for what it cannot."""
        try:
            status = self.session.read("status")
            if self._dealer and (
                refusal := live_refusal(self.session.settings, status["account"]) or status["refusal"]
            ):
                raise InputError(refusal)
            self._read_terms()
            self._poll()
        except RefusedError as error:
            raise InputError(str(error)) from error

    def disconnect(self) -> None:
        self.session.link.close()

    @property
    def identity(self) -> str:
        return f"{self.session.login}@{self.session.server}"

    def spec(self, symbol: str) -> SymbolSpec:
        return self.terms(symbol).spec

    def now(self) -> int:
        if time.monotonic() - self._terms_read > TERMS_LIFE_SECONDS:
            with suppress(BrokerUnavailableError):  # The last ones serve; supervision must go on.
                self._read_terms()
        self._poll()
        if self.clock.problem and self._dealer is None:  # A live account is still supervised, and opens nothing.
            raise BrokerUnavailableError(self.clock.problem)
        return self._now

    def closed_bars(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Bars:
        return self.history.closed_bars(symbol, timeframe, after_time, limit)

    def forming_since(self, symbol: str) -> int:
        return self.history.forming_since[symbol]

    def terms(self, symbol: str) -> Terms:
        if symbol not in self.session.terms:
            self.session.read_symbol(symbol)
        return self.session.terms[symbol]

    def quote(self, symbol: str) -> Quote | None:
        self.terms(symbol)
        return self.session.quote(symbol)

    def account(self) -> Account:
        books = self.session.books()
        account, obstacle = books["account"], trading_obstacle(books)
        if self._dealer and obstacle:
            self._dealer.halt = ""  # The terminal shows the cause, and will show when it is gone.
        elif self._dealer and self._dealer.halt:
            obstacle = f"An order was refused: {self._dealer.halt}. Entries wait for the next day or a restart."
        return Account(
            balance=account["balance"],
            equity=account["equity"],
            margin=account["margin"],
            lowest_equity=account["equity"],
            one_position_per_symbol=account["margin_mode"] != HEDGING or account["fifo_close"],
            is_real=is_real(account),
            trading_disabled=obstacle or self.clock.problem,
            credit=account["credit"],
        )

    def positions(self) -> Sequence[Position]:
        return tuple(self.session.positions().values())

    def new_deals(self, since_time: int) -> Sequence[Deal]:
        return self.session.new_deals(since_time)

    def open(self, order: Order) -> Reply:
        if self._dealer is None:
            return _READ_ONLY
        if obstacle := self._dealer.halt or self.clock.problem:
            return Reply(Status.REJECTED, obstacle)
        quote = self.session.quotes.get(order.symbol)
        if quote and self._now - quote.time > TOLERANCE_SECONDS:
            return Reply(Status.REJECTED, f"the last quote is {self._now - quote.time} s old")
        return self._dealer.open(order)

    def close(self, position: Position) -> Reply:
        return self._dealer.close(position) if self._dealer else _READ_ONLY

    def set_stops(self, position: Position, stop_loss: float, take_profit: float) -> Reply:
        return self._dealer.set_stops(position, stop_loss, take_profit) if self._dealer else _READ_ONLY

    def _read_terms(self) -> None:
        self._terms_read = time.monotonic()
        for symbol in self.session.symbols:
            self.session.read_symbol(symbol)

    def _poll(self) -> None:
        utc_time = self.session.poll(self.history.timeframe_codes)
        tick_time = max((quote.time for quote in self.session.quotes.values() if quote), default=0)
        last, self._now = self._now, self.clock.now(utc_time, tick_time)
        if self._dealer and self._now // DAY_SECONDS > last // DAY_SECONDS:
            self._dealer.halt = ""


def live_refusal(settings: TerminalSettings, account: dict[str, object]) -> str:
    """Why the config does not let live mode trade this account; empty if it does."""
    found = f"{account['login']}@{account['server']}"
    if settings.login != account["login"] or settings.server not in (None, account["server"]):
        named = f"{settings.login or 'no login'}{f'@{settings.server}' if settings.server else ''}"
        return (
            f"The terminal is on account {found}, but the config names {named}. "
            "Log the terminal in to the account to trade, and name it in `[terminal] login` and `server`."
        )
    if is_real(account) and not settings.allow_real_account:
        return (
            f"{found} is a real account. To risk real money, set `[terminal] allow_real_account = true` "
            "and start the bridge with --allow-real-account."
        )
    return ""
