"""The simulated terminal's market and account, and the records in which it shows them."""

from bisect import bisect_left, insort
from typing import Any

import numpy as np

from trader.bridge.wire import Json
from trader.broker.playback import Playback
from trader.broker.protocol import Cause, Deal, DealKind, Position
from trader.broker.records import CAUSES, HEDGING, NETTING, SIDES, TRADE_KINDS
from trader.broker.simulated import SimulatedBroker
from trader.broker.terminal.setup import HISTORY_SHARE, LOGIN, SERVER, Setup
from trader.errors import InputError
from trader.market.bar_file import read_bars
from trader.market.bars import COLUMNS, DAY_SECONDS, Bars, Timeframe
from trader.market.clock import ServerClock
from trader.market.resample import resample
from trader.market.symbols import TERMINAL_NAMES, find_spec
from trader.rules.terms import Terms
from trader.rules.values import cents

# As at a real broker, deals, orders and positions are not numbered alike.
FIRST_DEAL, FIRST_ORDER = 50_000_000, 70_000_000
MARKET_EXECUTION, FULL_TRADING, BALANCE_DEAL = 2, 4, 2


class State:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.clock = setup, ServerClock(setup.zone)
        self.bars = {
            symbol: read_bars(path, setup.data, server_zone=setup.zone) for symbol, path in setup.files.items()
        }
        specs = [find_spec(path.parent, symbol) for symbol, path in setup.files.items()]
        self.broker = SimulatedBroker(setup.account, [Terms(spec, setup.account, setup.costs) for spec in specs])
        times = next(iter(self.bars.values())).time
        start_time = setup.start_time or times.item(int(len(times) * HISTORY_SHARE))
        self.playback = Playback(self.broker, self.bars, start_time)
        if not len(self.playback):
            raise InputError("The file has no bars to play. Choose an earlier --from.")
        self.seconds_into_bar = 0
        self.terminal: Json = {
            "connected": True,
            "trade_allowed": True,
            "tradeapi_disabled": False,
            "maxbars": 100_000,
            "build": 5833,
        }
        self.account: Json = {
            "login": LOGIN,
            "server": SERVER,
            "trade_mode": 0,
            "leverage": setup.account.leverage,
            "currency": setup.account.currency,
            "trade_allowed": True,
            "trade_expert": True,
            "margin_mode": HEDGING if setup.account.mode == "hedging" else NETTING,
            "fifo_close": False,
            "credit": 0.0,
            "margin_so_mode": 0,
            "margin_so_so": setup.account.stop_out_percent,
        }
        usual = {"filling_mode": 2, "trade_exemode": MARKET_EXECUTION, "trade_mode": FULL_TRADING, "chart_mode": 0}
        self.execution: dict[str, Json] = {symbol: dict(usual) for symbol in self.bars}
        self.takes_stops_on_entry = True
        self.selected: set[str] = set()
        self.deals: list[Json] = []
        self.ticket_shift = 0
        """Changes every position's ticket, as a rollover can."""
        self.unlisted: dict[int, int] = {}
        """Positions that do not show yet, nor their deals, with how many more reads they stay so."""

    @property
    def now(self) -> int:
        return self.playback.now() + self.seconds_into_bar

    def step(self) -> None:
        if not self.playback.finished:
            self.seconds_into_bar = 0
            self.playback.advance()

    def ticket_of(self, position_id: int) -> int:
        return FIRST_ORDER + position_id + self.ticket_shift

    def account_record(self) -> Json:
        account = self.broker.account()
        money = {"balance": account.balance, "equity": account.equity, "margin": account.margin}
        return self.account | money | {"trade_allowed": self.account["trade_allowed"] and self.terminal["connected"]}

    def tick_record(self, symbol: str) -> Json:
        quote, digits = self.broker.quote(symbol), self.broker.terms(symbol).spec.digits
        time, bid, spread = (quote.time, quote.bid, quote.spread) if quote else (0, 0.0, 0.0)
        return {"time": time, "bid": bid, "ask": round(bid + spread, digits), "last": 0.0, "time_msc": 1000 * time}

    def symbol_record(self, symbol: str) -> Json:
        terms, tick = self.broker.terms(symbol), self.tick_record(symbol)
        record = {theirs: getattr(terms.spec, ours) for ours, theirs in TERMINAL_NAMES.items()}
        tick_value = terms.spec.tick_value or terms.spec.tick_size * terms.money_per_price(tick["bid"] or 1.0)
        prices = {"point": terms.point, "bid": tick["bid"], "ask": tick["ask"], "trade_tick_value": tick_value}
        return record | self.execution[symbol] | prices

    def position_record(self, position: Position) -> Json:
        return {
            "ticket": self.ticket_of(position.id),
            "identifier": FIRST_ORDER + position.id,
            "time": position.open_time,
            "time_msc": 1000 * position.open_time,
            "type": SIDES.index(position.side),
            "magic": position.magic,
            "volume": position.lots,
            "price_open": position.open_price,
            "sl": position.stop_loss,
            "tp": position.take_profit,
            "swap": position.swap,
            "profit": cents(position.profit),
            "symbol": position.symbol,
            "comment": position.comment,
        }

    def book_deals(self) -> list[Json]:
        """Move the broker's new deals into the history, and return them."""
        records = [_deal_record(deal) for deal in self.broker.new_deals()]
        for record in records:
            insort(self.deals, record, key=_time_of)
        return records

    def deals_between(self, start_time: float, end_time: float) -> list[Json]:
        self.book_deals()
        deals = self.deals[bisect_left(self.deals, start_time, key=_time_of) :]
        return [d for d in deals if d["time"] <= end_time and d["position_id"] - FIRST_ORDER not in self.unlisted]

    def rates(self, symbol: str, timeframe: Timeframe, count: int) -> list[Any]:
        """The newest bars. The last is still forming, and shows only what has happened so far."""
        bars, quote = self.bars[symbol], self.broker.quote(symbol)
        if quote is None:
            return []
        end = bars.count_before(self.playback.forming_since(symbol)) + 1
        finer_count = (
            count if timeframe is bars.timeframe else (count + 1) * timeframe.seconds // bars.timeframe.seconds
        )
        rows = _rows(bars[max(end - finer_count, 0) : end])
        time, first, *_ = rows[-1]
        if quote.time < time + bars.timeframe.seconds - 1:
            rows[-1] = time, first, max(first, quote.bid), min(first, quote.bid), quote.bid, 1, 0
        if timeframe is bars.timeframe:
            return rows
        # `resample` drops a bar that is unfinished, so a far later row stands in as the one to drop.
        later = (time + 400 * DAY_SECONDS, *rows[-1][1:])
        times, *others = np.array([*rows, later]).T
        joined = resample(Bars(bars.timeframe, times.astype(np.int64), *others), timeframe)
        return _rows(joined.between(None, time + 1))[-count:]


def _rows(bars: Bars) -> list[Any]:
    return list(zip(*(getattr(bars, column).tolist() for column in COLUMNS), strict=True))


def _time_of(record: Json) -> Any:
    return record["time"]


def _deal_record(deal: Deal) -> Json:
    is_trade = deal.kind is not DealKind.TRANSFER
    cause = Cause.MANUAL if deal.cause is Cause.PROGRAM and not deal.magic else deal.cause
    server_comment = {Cause.STOP_LOSS: f"[sl {deal.price}]", Cause.TAKE_PROFIT: f"[tp {deal.price}]"}
    return {
        "ticket": FIRST_DEAL + deal.ticket,
        "order": FIRST_ORDER + deal.ticket if is_trade else 0,
        "time": deal.time,
        "type": SIDES.index(deal.side) if is_trade else BALANCE_DEAL,
        "entry": TRADE_KINDS.index(deal.kind) if is_trade else 0,
        "magic": 0 if cause is Cause.MANUAL else deal.magic,
        "position_id": FIRST_ORDER + deal.position_id if is_trade else 0,
        "reason": CAUSES.index(cause),
        "volume": deal.lots,
        "price": deal.price,
        "commission": deal.commission,
        "swap": deal.swap,
        "profit": deal.profit,
        "fee": 0.0,
        "symbol": deal.symbol,
        "comment": server_comment.get(cause, deal.comment),
    }
