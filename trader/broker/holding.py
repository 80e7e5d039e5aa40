"""One symbol's positions on the simulated broker, summed so that a quote costs the same however many there are."""

from collections.abc import Sequence
from math import inf

from trader.broker.protocol import Position, Quote
from trader.market.bars import DAY_SECONDS
from trader.rules.exits import TOUCH, closing_price
from trader.rules.terms import Terms
from trader.rules.values import cents

_NO_SUMS = (0.0,) * 8 + (inf,)


class Holding:
    """Call `refresh` after changing `positions`, or any position in it."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.quote: Quote | None = None
        self.positions: list[Position] = []
        self._marked_at: Quote | None = None
        self._sums: tuple[float, ...] = _NO_SUMS
        self.refresh()

    def refresh(self) -> None:
        self._sum(self.positions, _NO_SUMS)

    def add(self, position: Position) -> None:
        self.positions.append(position)
        self._sum((position,), self._sums)

    def _sum(self, positions: Sequence[Position], sums: tuple[float, ...]) -> None:
        long_lots, long_cost, long_margin, short_lots, short_cost, short_margin, swap, floor, ceiling = sums
        for position in positions:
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
        self._sums = long_lots, long_cost, long_margin, short_lots, short_cost, short_margin, swap, floor, ceiling
        self._net_lots, self._short_lots, self._net_cost = long_lots - short_lots, short_lots, long_cost - short_cost
        self._swap, self._marked_at = swap, None
        self.floor, self.ceiling = floor + 2 * TOUCH, ceiling - 2 * TOUCH
        """Prices between these reach no stop or target."""
        self.margin = long_margin + short_margin
        if long_lots and short_lots:
            self.margin = self.terms.hedged_margin(long_lots, long_margin, short_lots, short_margin)
        self.floating = self.floating_at(self.quote.bid, self.quote.spread) if self.quote else 0.0
        """Profit and swap at the latest quote."""

    def take_rate(self, currency: str, worth: float) -> None:
        self.terms.rates[currency] = worth
        if self.positions and currency in (self.terms.spec.profit_currency, self.terms.spec.base_currency):
            self.refresh()

    def floating_at(self, bid: float, spread: float) -> float:
        total: float = self._swap
        if rate := self.terms.fixed_money_per_price:  # Profit is then linear in the price.
            return total + rate * (self._net_lots * bid - self._short_lots * spread - self._net_cost)
        long_lots, long_cost, _, short_lots, short_cost, *_ = self._sums
        if long_lots:
            total += long_lots * self.terms.profit(1, long_cost / long_lots, bid)
        if short_lots:
            total += short_lots * self.terms.profit(-1, short_cost / short_lots, bid + spread)
        return total

    def marked_positions(self) -> list[Position]:
        """The positions, with their profit at the latest quote."""
        if self.quote and self.quote is not self._marked_at:
            _, bid, spread = self._marked_at = self.quote
            profit, ask = self.terms.profit, closing_price(-1, bid, spread)
            for position in self.positions:
                side = position.side
                position.profit = position.lots * profit(side, position.open_price, bid if side > 0 else ask)
        return self.positions

    def move_to(self, time: int, bid: float, spread: float) -> None:
        """Take a new quote, charging swap for any midnights since the last. Time never runs back."""
        last = self.quote
        if last and time < last.time:
            time = last.time
        self.quote = Quote(time, bid, spread)
        if not self.positions:
            return
        self.floating = self.floating_at(bid, spread)
        if last and time // DAY_SECONDS > last.time // DAY_SECONDS:
            nights = self.terms.swap_nights(last.time, time)
            for position in self.positions:
                per_night = self.terms.swap_per_night(position.side, position.open_price, last.bid)
                position.swap = cents(position.swap + nights * position.lots * per_night)
            self.refresh()
