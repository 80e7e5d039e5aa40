"""What our open positions and unanswered orders put at stake."""

from trader.agents.protocol import Situation
from trader.broker.protocol import Broker, Quote
from trader.trading.book import Book
from trader.trading.guard import Exposure
from trader.trading.lane import Lane


def situation_of(lane: Lane, quote: Quote, book: Book, risk_per_trade: float) -> Situation:
    positions, bars_left, long_risk, short_risk, risks = [], [], 0.0, 0.0, book.risks()
    for index, plan in enumerate(book.plans):
        if plan.order.symbol == lane.symbol:
            if plan.order.side > 0:
                long_risk += risks[index]
            else:
                short_risk += risks[index]
            if plan.position is not None:
                positions.append(plan.position)
                left = plan.due_bar_count - lane.bar_count
                bars_left.append(left if left > 0 else 0)
    budget = risk_per_trade * book.account.equity
    return Situation(book.account, quote, positions, bars_left, long_risk, short_risk, budget)


def exposure_of(symbol: str, side: int, book: Book, broker: Broker) -> Exposure:
    unseen_margin = lots_on_side = 0.0
    for held in book.foreign_positions:
        if held.side == side and held.symbol == symbol:
            lots_on_side += held.lots
    for plan in book.plans:
        order = plan.order
        if plan.position is None:
            unseen_margin += order.lots * broker.terms(order.symbol).margin(order.price)
        if order.side == side and order.symbol == symbol:
            lots_on_side += order.lots
    return Exposure(sum(book.risks()), unseen_margin, lots_on_side)
