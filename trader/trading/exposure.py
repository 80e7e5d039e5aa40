"""What our open positions and unanswered orders put at stake."""

from trader.agents.protocol import Situation
from trader.broker.protocol import Broker, Quote
from trader.trading.book import Book
from trader.trading.guard import Exposure
from trader.trading.lane import Lane


def situation_of(lane: Lane, quote: Quote, book: Book, risk_per_trade: float) -> Situation:
    positions, bars_left, risks = [], [], {1: 0.0, -1: 0.0}
    for plan, risk in zip(book.plans, book.risks(), strict=True):
        if plan.order.symbol == lane.symbol:
            risks[plan.order.side] += risk
            if plan.position:
                positions.append(plan.position)
                left = plan.due_bar_count - lane.bar_count
                bars_left.append(left if left > 0 else 0)
    budget = risk_per_trade * book.account.equity
    return Situation(book.account, quote, positions, bars_left, risks[1], risks[-1], budget)


def exposure_of(symbol: str, side: int, book: Book, broker: Broker) -> Exposure:
    unseen_margin = 0.0
    lots_on_side = sum([held.lots for held in book.foreign_positions if (held.symbol, held.side) == (symbol, side)])
    for plan in book.plans:
        order = plan.order
        if plan.position is None:
            unseen_margin += order.lots * broker.terms(order.symbol).margin(order.price)
        if order.symbol == symbol and order.side == side:
            lots_on_side += order.lots
    return Exposure(sum(book.risks()), unseen_margin, lots_on_side)
