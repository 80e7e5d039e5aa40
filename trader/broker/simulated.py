"""A broker that fills orders against bars and quotes, and keeps its books as MetaTrader does."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from trader.broker.protocol import Account, Cause, Deal, DealKind, Order, Position, Quote, Reply, Status
from trader.market.bars import DAY_SECONDS, Bars
from trader.rules.exits import TOUCH, closing_price, exit_fill, levels_touched, opening_price
from trader.rules.sizing import levels_allowed, tradable_lots
from trader.rules.terms import AccountSettings, Terms
from trader.rules.values import Side, cents

# Refusals, as `Reply.detail`.
NO_QUOTE, INVALID_VOLUME, INVALID_STOPS = "no quote", "invalid volume", "invalid stops"
NO_MONEY, NO_POSITION = "not enough money", "position already closed"


class SimulatedBroker:
    """Implements `Broker`. Whoever owns the prices calls `on_quote` and `on_bar`."""

    def __init__(self, settings: AccountSettings, terms: Iterable[Terms]) -> None:
        self.settings = settings
        self.balance = settings.balance
        self.ambiguous_exits = 0
        """Trades counted as stopped because one bar touched both of their levels."""
        self._terms = {symbol_terms.spec.name: symbol_terms for symbol_terms in terms}
        self._quotes: dict[str, Quote] = {}
        self._positions: list[Position] = []
        self._margin = 0.0
        self._lowest_equity = float("inf")
        self._unread_deals: list[Deal] = []
        self._last_ticket = 0

    def terms(self, symbol: str) -> Terms:
        return self._terms[symbol]

    def quote(self, symbol: str) -> Quote | None:
        return self._quotes.get(symbol)

    def account(self) -> Account:
        equity = self._equity()
        lowest, self._lowest_equity = min(self._lowest_equity, equity), float("inf")
        return Account(self.balance, equity, self._margin, lowest, self.settings.mode == "netting")

    def positions(self) -> Sequence[Position]:
        return tuple(self._positions)

    def new_deals(self, since_time: int = 0) -> Sequence[Deal]:
        deals, self._unread_deals = self._unread_deals, []
        return deals

    def open(self, order: Order) -> Reply:
        """Fill a market order. On a netting account it adds to, reduces or reverses the symbol's position."""
        terms, quote = self._terms[order.symbol], self._quotes.get(order.symbol)
        if quote is None:
            return Reply(Status.REJECTED, NO_QUOTE)
        if not order.lots > 0 or not abs(tradable_lots(terms.spec, order.lots) - order.lots) < TOUCH:
            return Reply(Status.REJECTED, INVALID_VOLUME)
        if not levels_allowed(terms.spec, order.side, quote.bid, quote.spread, order.stop_loss, order.take_profit):
            return Reply(Status.REJECTED, INVALID_STOPS)
        price = _rounded(opening_price(order.side, quote.bid, quote.spread) + order.side * terms.slippage)
        new = Position(
            self._last_ticket + 1,
            order.symbol,
            order.side,
            order.lots,
            quote.time,
            price,
            order.stop_loss,
            order.take_profit,
            order.magic,
            order.id,
        )
        held = self._of(order.symbol)[0] if self.settings.mode == "netting" and self._of(order.symbol) else None
        if held and held.side != new.side and new.lots <= held.lots + TOUCH:
            self._exit(held, new.lots, price, quote.time, Cause.PROGRAM, magic=order.magic)
            return Reply(Status.DONE, position_id=held.id)
        return self._enter(new, held)

    def close(self, position: Position, lots: float | None = None, cause: Cause = Cause.PROGRAM) -> Reply:
        held = self._find(position.id)
        if held is None:
            return Reply(Status.REJECTED, NO_POSITION)
        if lots is not None and not 0 < lots <= held.lots + TOUCH:
            return Reply(Status.REJECTED, INVALID_VOLUME)
        quote = self._quotes[held.symbol]
        price = closing_price(held.side, quote.bid, quote.spread) - held.side * self._terms[held.symbol].slippage
        self._exit(held, lots or held.lots, price, quote.time, cause)
        return Reply(Status.DONE, position_id=held.id)

    def set_stops(self, position: Position, stop_loss: float, take_profit: float) -> Reply:
        held = self._find(position.id)
        if held is None:
            return Reply(Status.REJECTED, NO_POSITION)
        quote = self._quotes[held.symbol]
        if not levels_allowed(self._terms[held.symbol].spec, held.side, *quote[1:], stop_loss, take_profit):
            return Reply(Status.REJECTED, INVALID_STOPS)
        held.stop_loss, held.take_profit = stop_loss, take_profit
        return Reply(Status.DONE, position_id=held.id)

    def transfer(self, time: int, amount: float) -> None:
        """Deposit, or withdraw a negative amount."""
        self._book(Deal(self._last_ticket + 1, time, DealKind.TRANSFER, profit=amount))

    def on_quote(self, symbol: str, time: int, bid: float, spread_points: float) -> None:
        """Move the price in one jump: a level that it passes fills at the new quote."""
        spread = self._terms[symbol].spread(spread_points, bid)
        self._advance(symbol, Quote(time, bid, spread))
        for position in self._of(symbol):
            stopped, won = levels_touched(position.side, position.stop_loss, position.take_profit, bid, bid, spread)
            if stopped or won:
                self._exit_at_level(position, stopped, closing_price(position.side, bid, spread), time)
        self._mark(symbol, bid, spread)
        self._stop_out(time)

    def play(self, symbol: str, bars: Bars, row: int, next_time: int) -> None:
        """`on_bar` for one of `bars`, which ended by `next_time` at the latest."""
        end_time = min(bars.time.item(row) + bars.timeframe.seconds, next_time) - 1
        prices = bars.open.item(row), bars.high.item(row), bars.low.item(row), bars.close.item(row)
        self.on_bar(symbol, end_time, *prices, bars.spread_points.item(row))

    def on_bar(
        self, symbol: str, end_time: int, open_: float, high: float, low: float, close: float, spread_points: float
    ) -> None:
        """Move the price through a bar. Exits within it are dated `end_time`, its last second."""
        terms = self._terms[symbol]
        spread = terms.spread(spread_points, open_)
        self._advance(symbol, Quote(end_time, close, spread))
        positions = self._of(symbol)
        if not positions:
            return
        # Equity is at its worst at one of the bar's two ends, with each loss and gain cut off at its level.
        at_low = at_high = self._equity() - sum(position.profit for position in positions)
        for position in positions:
            side, stop_loss, take_profit = position.side, position.stop_loss, position.take_profit
            worst = closing_price(side, low if side > 0 else high, spread)
            best = closing_price(side, high if side > 0 else low, spread)
            stop_touched, target_touched = levels_touched(side, stop_loss, take_profit, high, low, spread)
            lots = position.lots
            if stop_touched or target_touched:
                stopped, best = exit_fill(side, stop_loss, take_profit, stop_touched, open_, spread)
                self.ambiguous_exits += stopped and target_touched and best == stop_loss
                worst = best if stop_touched else worst
                self._exit_at_level(position, stopped, best, end_time)
            loss, gain = (lots * terms.profit(side, position.open_price, price) for price in (worst, best))
            at_low, at_high = (at_low + loss, at_high + gain) if side > 0 else (at_low + gain, at_high + loss)
        lowest = min(at_low, at_high)
        self._lowest_equity = min(self._lowest_equity, cents(lowest))
        if self._is_short_of_margin(lowest):
            self._quotes[symbol] = Quote(end_time, low if at_low < at_high else high, spread)
            self._mark(symbol, *self._quotes[symbol][1:])
            self._stop_out(end_time)
            self._quotes[symbol] = Quote(end_time, close, spread)
        self._mark(symbol, close, spread)

    def snapshot(self) -> dict[str, Any]:
        """All that `restore` needs, ready for JSON."""
        return {
            "balance": self.balance,
            "last_ticket": self._last_ticket,
            "ambiguous_exits": self.ambiguous_exits,
            "positions": [asdict(position) for position in self._positions],
            "quotes": dict(self._quotes),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.balance, self._last_ticket = snapshot["balance"], snapshot["last_ticket"]
        self.ambiguous_exits = snapshot["ambiguous_exits"]
        self._positions = [Position(**fields | {"side": Side(fields["side"])}) for fields in snapshot["positions"]]
        self._quotes = {symbol: Quote(*quote) for symbol, quote in snapshot["quotes"].items()}
        self._margin = self._margin_for(self._positions)

    def _of(self, symbol: str) -> list[Position]:
        return [position for position in self._positions if position.symbol == symbol]

    def _find(self, position_id: int) -> Position | None:
        return next((position for position in self._positions if position.id == position_id), None)

    def _equity(self) -> float:
        return cents(self.balance + sum([position.profit + position.swap for position in self._positions]))

    def _advance(self, symbol: str, quote: Quote) -> None:
        """Take a new quote, charging swap for any midnights since the last."""
        last, terms = self._quotes.get(symbol, quote), self._terms[symbol]
        self._quotes[symbol] = quote._replace(time=last.time) if quote.time < last.time else quote
        if quote.time // DAY_SECONDS > last.time // DAY_SECONDS:
            nights = terms.swap_nights(last.time, quote.time)
            for position in self._of(symbol):
                per_night = terms.swap_per_night(position.side, position.open_price, last.bid)
                position.swap = cents(position.swap + nights * position.lots * per_night)
        if len(self._terms) > 1:
            self._share_rate(terms, quote.bid)

    def _share_rate(self, terms: Terms, bid: float) -> None:
        """Let cross pairs convert at the live price of a pair that holds the account's currency."""
        base, quoted = terms.spec.base_currency, terms.spec.profit_currency
        if base != quoted and self.settings.currency in (base, quoted):
            currency, worth = (quoted, 1 / bid) if base == self.settings.currency else (base, bid)
            for other in self._terms.values():
                other.rates[currency] = worth

    def _mark(self, symbol: str, bid: float, spread: float) -> None:
        terms = self._terms[symbol]
        for position in self._of(symbol):
            price = closing_price(position.side, bid, spread)
            position.profit = cents(position.lots * terms.profit(position.side, position.open_price, price))

    def _enter(self, new: Position, held: Position | None) -> Reply:
        """Book an entry, which merges with `held` on a netting account and gives it the new stops."""
        terms, kind, profit, swap = self._terms[new.symbol], DealKind.ENTRY, 0.0, 0.0
        merged = new
        if held and held.side == new.side:
            lots = _rounded(held.lots + new.lots)
            price = (held.lots * held.open_price + new.lots * new.open_price) / lots
            merged = replace(new, id=held.id, lots=lots, open_price=price, open_time=held.open_time, swap=held.swap)
        elif held:
            merged = replace(new, id=held.id, lots=_rounded(new.lots - held.lots))
            kind, swap = DealKind.REVERSAL, held.swap
            profit = cents(held.lots * terms.profit(held.side, held.open_price, new.open_price))
        positions = [*(position for position in self._positions if position is not held), merged]
        margin = self._margin_for(positions)
        if margin > max(self._equity(), self._margin):
            return Reply(Status.REJECTED, NO_MONEY)
        self._positions, self._margin = positions, margin
        commission = cents(-new.lots * terms.commission_per_side)
        self._book(
            Deal(new.id, new.open_time, kind, merged.id, new.symbol, new.side, new.lots, new.open_price)._replace(
                profit=profit, commission=commission, swap=swap, magic=new.magic, comment=new.comment
            )
        )
        self._mark(new.symbol, *self._quotes[new.symbol][1:])
        return Reply(Status.DONE, position_id=merged.id)

    def _exit_at_level(self, position: Position, stopped: bool, price: float, time: int) -> None:
        price -= stopped * position.side * self._terms[position.symbol].slippage
        self._exit(position, position.lots, price, time, Cause.STOP_LOSS if stopped else Cause.TAKE_PROFIT)

    def _exit(
        self, position: Position, lots: float, price: float, time: int, cause: Cause, magic: int | None = None
    ) -> None:
        terms, price = self._terms[position.symbol], _rounded(price)
        swap = cents(position.swap * lots / position.lots)
        self._book(
            Deal(
                self._last_ticket + 1,
                time,
                DealKind.EXIT,
                position.id,
                position.symbol,
                -position.side,
                lots,
                price,
                cents(lots * terms.profit(position.side, position.open_price, price)),
                cents(-lots * terms.commission_per_side),
                swap,
                position.magic if magic is None else magic,
                cause,
            )
        )
        position.lots, position.swap = _rounded(position.lots - lots), cents(position.swap - swap)
        if position.lots > 0:
            self._mark(position.symbol, *self._quotes[position.symbol][1:])
        else:
            self._positions = [other for other in self._positions if other is not position]
        self._margin = self._margin_for(self._positions)

    def _book(self, deal: Deal) -> None:
        self._last_ticket = deal.ticket
        self.balance = cents(self.balance + deal.net)
        self._unread_deals.append(deal)

    def _margin_for(self, positions: list[Position]) -> float:
        legs: dict[str, list[float]] = {}  # Per symbol: long lots and margin, then short lots and margin.
        for position in positions:
            leg, offset = legs.setdefault(position.symbol, [0.0] * 4), 0 if position.side > 0 else 2
            leg[offset] += position.lots
            leg[offset + 1] += position.lots * self._terms[position.symbol].margin(position.open_price)
        return cents(sum([self._terms[symbol].hedged_margin(*leg) for symbol, leg in legs.items()]))

    def _is_short_of_margin(self, equity: float) -> bool:
        return bool(self._positions) and 100 * equity <= self.settings.stop_out_percent * self._margin

    def _stop_out(self, time: int) -> None:
        while self._positions and self._is_short_of_margin(self._equity()):
            worst = min(self._positions, key=lambda position: position.profit + position.swap)
            price = closing_price(worst.side, *self._quotes[worst.symbol][1:])
            self._exit(worst, worst.lots, price, time, Cause.STOP_OUT)


def _rounded(value: float) -> float:
    """Shed the binary error of sums of prices or lots."""
    return round(value, 8)
