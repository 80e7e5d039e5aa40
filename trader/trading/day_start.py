"""Equity at the start of a day that the engine did not see begin, rebuilt from deals and bars."""

from collections.abc import Mapping

from trader.broker.protocol import Broker, DealKind, Feed
from trader.market.bars import Timeframe
from trader.rules.exits import closing_price
from trader.trading.book import Book


def rebuild_day_start(book: Book, broker: Broker, feed: Feed, timeframes: Mapping[str, Timeframe], start: int) -> float:
    """Equity at `start`, plus any transfers since."""
    today = [deal for deal in book.recent_deals if deal.time >= start and deal.kind != DealKind.TRANSFER]
    opened_today = {deal.position_id for deal in today if deal.kind == DealKind.ENTRY}

    def floating_at_start(symbol: str, side: int, lots: float, price: float, profit_at_price: float) -> float | None:
        """What a position was worth, given what it is worth at some other price."""
        if symbol not in timeframes:
            return None
        seconds, terms = timeframes[symbol].seconds, broker.terms(symbol)
        bars = feed.closed_bars(symbol, timeframes[symbol], 0, (book.synced_time - start) // seconds + 3)
        last = bars.count_before(start - seconds + 1) - 1
        if last < 0:
            return None
        bid = bars.close.item(last)
        then = closing_price(side, bid, terms.spread(bars.spread_points.item(last), bid))
        return float(profit_at_price + lots * terms.profit(side, price, then))

    # Each overnight position: what it is worth at one known price, and what it has come to.
    overnight = [
        ((deal.symbol, -deal.side, deal.lots, deal.price, deal.profit + deal.swap), deal.profit + deal.swap)
        for deal in today
        if deal.kind == DealKind.EXIT and deal.position_id not in opened_today
    ] + [
        ((held.symbol, held.side, held.lots, held.open_price, held.swap), held.profit + held.swap)
        for held in (*book.foreign_positions, *(plan.position for plan in book.plans if plan.position))
        if held.open_time < start
    ]
    equity = book.account.balance - sum(deal.net for deal in today)
    for known, result in overnight:
        floating = floating_at_start(*known)
        # With no bars to go by, err toward safety: a loss is today's, a gain is not.
        equity += max(result, 0.0) if floating is None else floating
    return equity
