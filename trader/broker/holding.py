"""One symbol's positions on the simulated broker, summed so that a quote costs the same however many there are."""

from math import inf

from trader.broker.protocol import Position, Quote
from trader.market.bars import DAY_SECONDS
from trader.rules.exits import TOUCH, closing_price
from trader.rules.terms import Terms
from trader.rules.values import cents


class Holding:
    """Call `refresh` after changing `positions`, or any position in it."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.quote: Quote | None = None
        self.positions: list[Position] = []
        self.refresh()

    def refresh(self) -> None:
        long_lots = long_cost = long_margin = short_lots = short_cost = short_margin = swap = 0.0
        floor, ceiling = 0.0, inf
        for position in self.positions:
            lots = position.lots
            swap += position.swap
            if position.side > 0:
                long_lots += lots
                long_cost += lots * position.open_price
                long_margin += position.margin
                below, above = position.stop_loss, position.take_profit
            else:
                short_lots += lots
                short_cost += lots * position.open_price
                short_margin += position.margin
                below, above = position.take_profit, position.stop_loss
            if below > floor:
                floor = below
            if 0 < above < ceiling:
                ceiling = above
        self._long_lots, self._long_price = long_lots, long_lots and long_cost / long_lots
        self._short_lots, self._short_price = short_lots, short_lots and short_cost / short_lots
        self._swap, self._floor, self._ceiling = swap, floor + 2 * TOUCH, ceiling - 2 * TOUCH
        self.margin = self.terms.hedged_margin(long_lots, long_margin, short_lots, short_margin)

    def is_clear_of_levels(self, high: float, low: float, spread: float) -> bool:
        """Whether these bids are too far from every stop and target to need a closer look."""
        return low > self._floor and high + spread < self._ceiling

    def floating_at(self, bid: float, spread: float) -> float:
        """Profit and swap."""
        total: float = self._swap
        if self._long_lots:
            total += self._long_lots * self.terms.profit(1, self._long_price, bid)
        if self._short_lots:
            total += self._short_lots * self.terms.profit(-1, self._short_price, bid + spread)
        return total

    def marked_positions(self) -> list[Position]:
        """The positions, with their profit at the latest quote."""
        if self.quote:
            _, bid, spread = self.quote
            for position in self.positions:
                price = closing_price(position.side, bid, spread)
                position.profit = position.lots * self.terms.profit(position.side, position.open_price, price)
        return self.positions

    def move_to(self, time: int, bid: float, spread: float) -> None:
        """Take a new quote, charging swap for any midnights since the last. Time never runs back."""
        last = self.quote
        if last and time < last.time:
            time = last.time
        self.quote = Quote(time, bid, spread)
        if last and self.positions and time // DAY_SECONDS > last.time // DAY_SECONDS:
            nights = self.terms.swap_nights(last.time, time)
            for position in self.positions:
                per_night = self.terms.swap_per_night(position.side, position.open_price, last.bid)
                position.swap = cents(position.swap + nights * position.lots * per_night)
            self.refresh()
