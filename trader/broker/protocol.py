"""What the engine needs from a broker and a feed, whether simulated or real.

Records that are made on every bar are structs, which are three times as quick to make as named tuples.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from trader.market.bars import BarRow, Bars, Timeframe
from trader.rules.terms import Terms
from trader.rules.values import Side


class BrokerUnavailableError(Exception):
    """The terminal cannot be reached, or is not on our account. Nothing was sent; the daemon waits and asks again."""


class Quote(Struct, frozen=True, gc=False):
    time: int
    bid: float
    spread: float
    """The ask less the bid, as a price."""


class Account(Struct, frozen=True, gc=False):
    balance: float
    equity: float
    margin: float
    lowest_equity: float
    """The worst that equity is known to have been since the account was last read."""
    one_position_per_symbol: bool
    """True on netting and FIFO accounts."""
    is_real: bool = False
    trading_disabled: str = ""
    """Why no entry can be sent now, with the remedy; empty if one can."""
    credit: float = 0.0
    """The broker's loan or bonus, which is in equity but not in the balance."""


class Position(Struct, gc=False):
    id: int
    """The terminal's `identifier`, which its deals carry, and which outlives changes of ticket."""
    symbol: str
    side: Side
    lots: float
    open_time: int
    open_price: float
    stop_loss: float
    """0 for none, as is `take_profit`."""
    take_profit: float
    magic: int
    comment: str = ""
    profit: float = 0.0
    """Floating, without swap."""
    swap: float = 0.0
    margin: float = 0.0
    """What it would need alone; known only on the simulated broker."""


class Order(Struct, frozen=True, gc=False):
    """A market order that opens a position."""

    id: str
    """Unique on the account, and short enough to be sent as the comment."""
    symbol: str
    side: Side
    lots: float
    price: float
    """The quote that the order was sized at."""
    stop_loss: float
    take_profit: float
    magic: int


class Status(StrEnum):
    DONE = "done"
    REJECTED = "rejected"
    UNKNOWN = "unknown"
    """It may have been carried out. An entry is then reconciled, and never sent again."""


class Reply(Struct, frozen=True, gc=False):
    status: Status
    detail: str = ""
    position_id: int = 0
    """Of an entry, where the broker's answer tells it."""


class DealKind(StrEnum):
    ENTRY = "entry"
    EXIT = "exit"
    REVERSAL = "reversal"
    TRANSFER = "transfer"
    """A deposit, withdrawal, credit or bonus: never a profit or a loss."""
    CHARGE = "charge"
    """A separate commission, interest, dividend or tax."""


class Cause(StrEnum):
    PROGRAM = "program"
    MANUAL = "manual"
    STOP_LOSS = "stop_loss"
    TAKE_PROFIT = "take_profit"
    STOP_OUT = "stop_out"
    BROKER = "broker"


class Deal(Struct, frozen=True, gc=False):
    ticket: int
    time: int
    kind: DealKind
    position_id: int = 0
    symbol: str = ""
    side: int = 0
    """The deal's own direction, so -1 closes a long; 0 where nothing was traded."""
    lots: float = 0.0
    price: float = 0.0
    profit: float = 0.0
    """Of a transfer or charge, its amount."""
    commission: float = 0.0
    """Negative when paid. Fees are included."""
    swap: float = 0.0
    magic: int = 0
    cause: Cause = Cause.PROGRAM
    comment: str = ""

    @property
    def net(self) -> float:
        """What the deal did to the balance."""
        return self.profit + self.commission + self.swap


class Broker(Protocol):
    """Reads may raise `BrokerUnavailableError`. Requests never raise: their reply says what is known."""

    def terms(self, symbol: str) -> Terms: ...

    def quote(self, symbol: str) -> Quote | None:
        """The latest quote, however old; None if there is no usable one."""

    def account(self) -> Account: ...

    def positions(self) -> Sequence[Position]:
        """Every position on the account, other people's included, oldest first."""

    def new_deals(self, since_time: int) -> Sequence[Deal]:
        """The account's deals from `since_time` on that this object has not returned before, oldest first."""

    def open(self, order: Order) -> Reply: ...

    def close(self, position: Position) -> Reply: ...

    def set_stops(self, position: Position, stop_loss: float, take_profit: float) -> Reply: ...


class Feed(Protocol):
    """May raise `BrokerUnavailableError`."""

    def now(self) -> int:
        """The server's time."""

    def closed_bars(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Bars:
        """The newest closed bars that open later than `after_time`, at most `limit` of them."""

    def closed_rows(self, symbol: str, timeframe: Timeframe, after_time: int, limit: int) -> Sequence[BarRow]:
        """The same bars as rows, for each poll."""
        return self.closed_bars(symbol, timeframe, after_time, limit).rows()

    def forming_since(self, symbol: str) -> int:
        """The opening time of the bar that follows those that were last given."""
