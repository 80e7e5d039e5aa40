"""One symbol's positions on the simulated broker, summed so that a quote costs the same however many there are."""

from math import inf

from trader.broker.protocol import Position, Quote
from trader.market.bars import DAY_SECONDS
from trader.rules.exits import TOUCH
from trader.rules.terms import Terms
from trader.rules.values import cents

_SLACK = 2 * TOUCH


class _Leg:
    """Sums over the positions on one side."""

    def __init__(self) -> None:
        self.count = 0
        self.lots = self.cost = self.margin = 0.0


class Holding:
    """Use `add` and `remove`, or call `refresh` after changing `positions` or any position in it."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.quote: Quote | None = None
        self.positions: list[Position] = []
        self._is_linear, self._day_end_time = terms.fixed_money_per_price > 0.0, 0
        self.refresh()

    def refresh(self) -> None:
        positions, self.positions = self.positions, []
        self._longs, self._shorts, self._swap = _Leg(), _Leg(), 0.0
        self._floors: list[float] = []
        """For each position, its level below the price; and in `_ceilings` the one above."""
        self._ceilings: list[float] = []
        self.floor, self.ceiling = -inf, inf
        """Between these prices no position can reach a level."""
        for position in positions:
            self._count_in(position)
        self._total()

    def add(self, position: Position) -> None:
        self._count_in(position)
        self._total()

    def _count_in(self, position: Position) -> None:
        if position.side > 0:
            leg, below, above = self._longs, position.stop_loss, position.take_profit
        else:
            leg, below, above = self._shorts, position.take_profit, position.stop_loss
        self.positions.append(position)
        floor, ceiling = below + _SLACK, above - _SLACK if above > 0.0 else inf
        self._floors.append(floor)
        self._ceilings.append(ceiling)
        if floor > self.floor:
            self.floor = floor
        if ceiling < self.ceiling:
            self.ceiling = ceiling
        leg.count += 1
        leg.lots += position.lots
        leg.cost += position.lots * position.open_price
        leg.margin += position.margin
        self._swap += position.swap

    def remove(self, position: Position) -> None:
        index, leg = self.positions.index(position), self._longs if position.side > 0 else self._shorts
        del self.positions[index]
        if self._floors.pop(index) == self.floor:
            self.floor = max(self._floors) if self.positions else -inf
        if self._ceilings.pop(index) == self.ceiling:
            self.ceiling = min(self._ceilings) if self.positions else inf
        leg.count -= 1
        if leg.count:
            leg.lots -= position.lots
            leg.cost -= position.lots * position.open_price
            leg.margin -= position.margin
        else:  # Subtracting would leave a binary error behind.
            leg.lots = leg.cost = leg.margin = 0.0
        self._swap = self._swap - position.swap if self.positions else 0.0
        self._total()

    def near(self, lowest_bid: float, highest_ask: float) -> list[Position]:
        """The positions whose stop or target such prices may reach: a quick sieve before the exact rule."""
        levels = zip(self.positions, self._floors, self._ceilings)  # noqa: B905 - The keyword doubles the call's time.
        return [position for position, floor, ceiling in levels if lowest_bid <= floor or highest_ask >= ceiling]

    def _total(self) -> None:
        longs, shorts, quote, rate = self._longs, self._shorts, self.quote, self.terms.fixed_money_per_price
        if longs.count and shorts.count:
            self.margin = self.terms.hedged_margin(longs.lots, longs.margin, shorts.lots, shorts.margin)
        else:
            self.margin = longs.margin + shorts.margin
        self._per_bid, self._per_spread = rate * (longs.lots - shorts.lots), rate * shorts.lots
        self._at_zero = self._swap - rate * (longs.cost - shorts.cost)
        self._marked_at: Quote | None = None
        self.floating = 0.0 if quote is None else self.floating_at(quote.bid, quote.spread)
        """Profit and swap at the latest quote."""

    def take_rate(self, currency: str, worth: float) -> None:
        self.terms.rates[currency] = worth
        if self.positions and currency in (self.terms.spec.profit_currency, self.terms.spec.base_currency):
            self.refresh()

    def floating_at(self, bid: float, spread: float) -> float:
        if self._is_linear:  # As it is when profit needs no converting.
            return self._at_zero + self._per_bid * bid - self._per_spread * spread
        total, longs, shorts = self._swap, self._longs, self._shorts
        if longs.count:
            total += longs.lots * self.terms.profit(1.0, longs.cost / longs.lots, bid)
        if shorts.count:
            total += shorts.lots * self.terms.profit(-1.0, shorts.cost / shorts.lots, bid + spread)
        return total

    def marked_positions(self) -> list[Position]:
        """The positions, with their profit at the latest quote."""
        quote, terms = self.quote, self.terms
        if quote is not self._marked_at and quote is not None:
            self._marked_at, bid, ask = quote, quote.bid, quote.bid + quote.spread
            at_bid, at_ask = terms.money_per_price(bid), terms.money_per_price(ask)
            for position in self.positions:
                if position.side > 0:
                    position.profit = position.lots * ((bid - position.open_price) * at_bid)
                else:
                    position.profit = position.lots * ((position.open_price - ask) * at_ask)
        return self.positions

    def move_to(self, time: int, bid: float, spread: float) -> None:
        """Take a new quote, charging swap for any midnights since the last. Time never runs back."""
        last = self.quote
        self.quote = Quote(time if last is None or time > last.time else last.time, bid, spread)
        if not self.positions:
            return
        self.floating = self.floating_at(bid, spread)
        if time >= self._day_end_time and last is not None:
            self._day_end_time = (time // DAY_SECONDS + 1) * DAY_SECONDS
            if time // DAY_SECONDS > last.time // DAY_SECONDS:
                self._charge_swap(self.terms.swap_nights(last.time, time), last.bid)

    def _charge_swap(self, nights: int, bid: float) -> None:
        for position in self.positions:
            per_night = self.terms.swap_per_night(position.side, position.open_price, bid)
            position.swap = cents(position.swap + nights * position.lots * per_night)
        self.refresh()
