"""Equity at the start of a day that the engine did not see begin, rebuilt from deals and bars."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from trader.broker.protocol import Broker, Deal, DealKind, Feed
from trader.market.bars import Timeframe
from trader.rules.exits import closing_price
from trader.trading.book import Book


class _Overnight(NamedTuple):
    """Lots that were open when the day began, and what they have come to."""

    symbol: str
    side: int
    lots: float
    price: float
    profit_at_price: float
    swap: float
    swap_time: int
    result: float


def rebuild_day_start(book: Book, broker: Broker, feed: Feed, timeframes: Mapping[str, Timeframe], start: int) -> float:
    """Equity just before `start`, plus any transfers since."""
    today = [deal for deal in book.recent_deals if deal.time >= start and deal.kind != DealKind.TRANSFER]
    equity = book.account.balance + book.account.credit - sum(deal.net for deal in today)
    last_bars = {}
    for symbol, timeframe in timeframes.items():
        bars = feed.closed_bars(symbol, timeframe, 0, (book.synced_time - start) // timeframe.seconds + 3)
        if (last := bars.count_before(start - timeframe.seconds + 1) - 1) >= 0:
            spread = broker.terms(symbol).spread(bars.spread_points.item(last), bars.open.item(last))
            last_bars[symbol] = bars.time.item(last), bars.close.item(last), spread
    for held in _overnight(book, today, start):
        if held.symbol not in last_bars:
            equity += max(held.result, 0.0)  # With no bars to go by, a loss is taken to be today's, and a gain not.
            continue
        terms, (time, bid, spread) = broker.terms(held.symbol), last_bars[held.symbol]
        move = terms.profit(held.side, held.price, closing_price(held.side, bid, spread))
        swap_since = terms.swap_nights(time, held.swap_time) * terms.swap_per_night(held.side, held.price, bid)
        equity += held.profit_at_price + held.swap + held.lots * (move - swap_since)
    return equity


def _overnight(book: Book, today: list[Deal], start: int) -> Iterator[_Overnight]:
    opened_today = {deal.position_id for deal in today if deal.kind == DealKind.ENTRY}
    for deal in today:
        if deal.kind == DealKind.EXIT and deal.position_id not in opened_today:
            yield _Overnight(
                deal.symbol, -deal.side, deal.lots, deal.price, deal.profit, deal.swap, deal.time, deal.net
            )
    for held in (*book.foreign_positions, *(plan.position for plan in book.plans if plan.position)):
        if held.open_time < start:
            result = held.profit + held.swap
            yield _Overnight(held.symbol, held.side, held.lots, held.open_price, 0, held.swap, book.synced_time, result)
