"""A broker that fills orders against bars and quotes, and keeps its books as MetaTrader does."""

from collections.abc import Iterable, Sequence
from copy import replace
from math import inf
from typing import Any

from msgspec.structs import asdict, astuple

from trader.broker.holding import Holding
from trader.broker.protocol import Account, Cause, Deal, DealKind, Order, Position, Quote, Reply, Status
from trader.rules.exits import TOUCH, closing_price, exit_fill, levels_touched, opening_price
from trader.rules.sizing import levels_allowed, tradable_lots
from trader.rules.terms import AccountSettings, Terms
from trader.rules.values import Side, cents, tidy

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
        self._holdings = {symbol_terms.spec.name: Holding(symbol_terms) for symbol_terms in terms}
        self._is_netting, self._stop_out_share = settings.mode == "netting", settings.stop_out_percent / 100
        self._only = next(iter(self._holdings.values())) if len(self._holdings) == 1 else None
        self._lowest_equity = inf
        self._unread_deals: list[Deal] = []
        self._last_ticket = 0

    def terms(self, symbol: str) -> Terms:
        return self._holdings[symbol].terms

    def quote(self, symbol: str) -> Quote | None:
        return self._holdings[symbol].quote

    def account(self) -> Account:
        equity, margin = self._equity_and_margin()
        lowest, self._lowest_equity = self._lowest_equity, inf
        equity = cents(equity)
        return Account(
            self.balance, equity, cents(margin), cents(lowest) if lowest < equity else equity, self._is_netting
        )

    def positions(self) -> Sequence[Position]:
        if self._only is not None:
            return self._only.marked_positions().copy()
        positions: list[Position] = []
        for holding in self._holdings.values():
            if holding.positions:
                positions += holding.marked_positions()
        return sorted(positions, key=lambda position: position.id)

    def new_deals(self, since_time: int = 0) -> Sequence[Deal]:
        deals, self._unread_deals = self._unread_deals, []
        return deals

    def open(self, order: Order) -> Reply:
        """Fill a market order. On a netting account it adds to, reduces or reverses the symbol's position."""
        comment, symbol, side, lots, _, stop_loss, take_profit, magic = astuple(order)
        holding = self._holdings[symbol]
        if (quote := holding.quote) is None:
            return Reply(Status.REJECTED, NO_QUOTE)
        terms, sign = holding.terms, 1.0 if side > 0 else -1.0  # Arithmetic on an enum is slow.
        time, bid, spread = quote.time, quote.bid, quote.spread
        if not (lots > 0.0 and abs(tradable_lots(terms.spec, lots) - lots) < TOUCH):
            return Reply(Status.REJECTED, INVALID_VOLUME)
        if not levels_allowed(terms.spec, sign, bid, spread, stop_loss, take_profit):
            return Reply(Status.REJECTED, INVALID_STOPS)
        price = tidy(opening_price(sign, bid, spread) + sign * terms.slippage)
        held = holding.positions[0] if self._is_netting and holding.positions else None
        if held and held.side != side and lots <= held.lots + TOUCH:
            held.magic = magic
            self._exit(holding, held, lots, price, time, Cause.PROGRAM)
            return Reply(Status.DONE, "", held.id)
        new = Position(self._last_ticket + 1, symbol, side, lots, time, price, stop_loss, take_profit, magic, comment)
        return self._enter(holding, new, held)

    def close(self, position: Position, lots: float | None = None, cause: Cause = Cause.PROGRAM) -> Reply:
        holding, held = self._find(position)
        if held is None or holding.quote is None:
            return Reply(Status.REJECTED, NO_POSITION)
        if lots is not None and not 0 < lots <= held.lots + TOUCH:
            return Reply(Status.REJECTED, INVALID_VOLUME)
        quote = holding.quote
        price = closing_price(held.side, quote.bid, quote.spread) - held.side * holding.terms.slippage
        self._exit(holding, held, lots or held.lots, price, quote.time, cause)
        return Reply(Status.DONE, "", held.id)

    def set_stops(self, position: Position, stop_loss: float, take_profit: float) -> Reply:
        holding, held = self._find(position)
        if held is None or holding.quote is None:
            return Reply(Status.REJECTED, NO_POSITION)
        quote = holding.quote
        if not levels_allowed(holding.terms.spec, held.side, quote.bid, quote.spread, stop_loss, take_profit):
            return Reply(Status.REJECTED, INVALID_STOPS)
        held.stop_loss, held.take_profit = stop_loss, take_profit
        holding.refresh()
        return Reply(Status.DONE, "", held.id)

    def transfer(self, time: int, amount: float) -> None:
        """Deposit, or withdraw a negative amount."""
        self._book(Deal(self._last_ticket + 1, time, DealKind.TRANSFER, profit=amount))

    def on_quote(self, symbol: str, time: int, bid: float, spread_points: float) -> None:
        """Move the price in one jump: a level that it passes fills at the new quote."""
        self.on_bar(symbol, time, bid, bid, bid, bid, spread_points)

    def on_bar(
        self, symbol: str, end_time: int, open_: float, high: float, low: float, close: float, spread_points: float
    ) -> None:
        """Move the price through a bar. Exits within it are dated `end_time`, its last second."""
        self.move(symbol, end_time, open_, high, low, close, self.terms(symbol).spread(spread_points, open_))

    def move(
        self, symbol: str, end_time: int, open_: float, high: float, low: float, close: float, spread: float
    ) -> None:
        """`on_bar`, given the spread to pay as a price."""
        holding = self._holdings[symbol]
        holding.move_to(end_time, close, spread)
        if self._only is None:
            self._share_rate(holding.terms, close)
        if not holding.positions:
            return
        # Equity is at its worst at one of the bar's two ends.
        at_low = at_high = 0.0
        if low <= holding.floor or high + spread >= holding.ceiling:
            for position in holding.near(low, high + spread):
                if dip := self._trigger_levels(holding, position, end_time, open_, high, low, spread):
                    at_low, at_high = (at_low + dip, at_high) if position.side > 0 else (at_low, at_high + dip)
        lowest, margin = self._equity_and_margin()
        if high > low:
            at_low += holding.floating_at(low, spread)
            at_high += holding.floating_at(high, spread)
            lowest += (at_low if at_low < at_high else at_high) - holding.floating
        if lowest < self._lowest_equity:
            self._lowest_equity = lowest
        if lowest <= self._stop_out_share * margin:
            holding.move_to(end_time, low if at_low < at_high else high, spread)
            self._stop_out(end_time)
            holding.move_to(end_time, close, spread)

    def snapshot(self) -> dict[str, Any]:
        """All that `restore` needs, ready for JSON."""
        return {
            "balance": self.balance,
            "last_ticket": self._last_ticket,
            "ambiguous_exits": self.ambiguous_exits,
            "unread_lowest_equity": self._lowest_equity if self._lowest_equity < inf else None,
            "unread_deals": [astuple(deal) for deal in self._unread_deals],
            "positions": [asdict(position) for position in self.positions()],
            "quotes": {symbol: astuple(each.quote) for symbol, each in self._holdings.items() if each.quote},
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.balance, self._last_ticket = snapshot["balance"], snapshot["last_ticket"]
        self.ambiguous_exits = snapshot["ambiguous_exits"]
        if (lowest := snapshot.get("unread_lowest_equity")) is not None:
            self._lowest_equity = lowest
        positions = [Position(**fields | {"side": Side(fields["side"])}) for fields in snapshot["positions"]]
        self._unread_deals = [Deal(*fields) for fields in snapshot["unread_deals"]]
        for symbol, holding in self._holdings.items():
            if quote := snapshot["quotes"].get(symbol):
                holding.quote = Quote(*quote)
                self._share_rate(holding.terms, holding.quote.bid)
        for symbol, holding in self._holdings.items():  # Only now are the rates known.
            holding.positions = [position for position in positions if position.symbol == symbol]
            holding.refresh()

    def _find(self, position: Position) -> tuple[Holding, Position | None]:
        holding = self._holdings[position.symbol]
        for held in holding.positions:
            if held.id == position.id:
                return holding, held
        return holding, None

    def _equity_and_margin(self) -> tuple[float, float]:
        if self._only is not None:
            return self.balance + self._only.floating, self._only.margin
        equity, margin = self.balance, 0.0
        for holding in self._holdings.values():
            equity += holding.floating
            margin += holding.margin
        return equity, margin

    def _share_rate(self, terms: Terms, bid: float) -> None:
        """Let cross pairs convert at the live price of a pair that holds the account's currency."""
        base, quoted = terms.spec.base_currency, terms.spec.profit_currency
        if base != quoted and self.settings.currency in (base, quoted):
            currency, worth = (quoted, 1 / bid) if base == self.settings.currency else (base, bid)
            for holding in self._holdings.values():
                holding.take_rate(currency, worth)

    def _trigger_levels(
        self, holding: Holding, position: Position, time: int, open_: float, high: float, low: float, spread: float
    ) -> float:
        """Close the position if a bar stops or wins it. Returns how much worse a winner stood at the other end."""
        terms, side = holding.terms, 1.0 if position.side > 0 else -1.0
        stop_loss, take_profit, dip = position.stop_loss, position.take_profit, 0.0
        stop_touched, target_touched = levels_touched(side, stop_loss, take_profit, high, low, spread)
        if stop_touched or target_touched:
            stopped, price = exit_fill(side, stop_loss, take_profit, stop_touched, open_, spread)
            if stopped:
                self.ambiguous_exits += target_touched and price == stop_loss
                price -= side * terms.slippage
            elif price == take_profit:  # On its way there, it may have seen the bar's other end.
                dip = position.lots * terms.profit(side, price, low if side > 0.0 else high + spread)
            self._exit(holding, position, position.lots, price, time, Cause.STOP_LOSS if stopped else Cause.TAKE_PROFIT)
        return dip

    def _enter(self, holding: Holding, new: Position, held: Position | None) -> Reply:
        """Book an entry, which merges with `held` on a netting account and gives it the new stops."""
        terms, merged, kind, profit, swap = holding.terms, new, DealKind.ENTRY, 0.0, 0.0
        if held and held.side == new.side:
            lots = tidy(held.lots + new.lots)
            price = (held.lots * held.open_price + new.lots * new.open_price) / lots
            merged = replace(new, id=held.id, lots=lots, open_price=price, open_time=held.open_time, swap=held.swap)
        elif held:
            merged = replace(new, id=held.id, lots=tidy(new.lots - held.lots))
            kind, swap = DealKind.REVERSAL, held.swap
            profit = cents(held.lots * terms.profit(held.side, held.open_price, new.open_price))
        merged.margin = merged.lots * terms.margin(merged.open_price)
        equity_before, margin_before = self._equity_and_margin()
        if held:
            holding.remove(held)
        holding.add(merged)
        equity, margin = self._equity_and_margin()
        if margin > equity_before and margin > margin_before:
            holding.remove(merged)
            if held:
                holding.add(held)
            return Reply(Status.REJECTED, NO_MONEY)
        net = self._book(Deal(
            new.id, new.open_time, kind, merged.id, new.symbol, new.side, new.lots, new.open_price,
            profit, terms.commission(new.lots), swap, new.magic, Cause.PROGRAM, new.comment,
        ))  # fmt: skip
        if equity + net < self._lowest_equity:
            self._lowest_equity = equity + net
        return Reply(Status.DONE, "", merged.id)

    def _exit(self, holding: Holding, position: Position, lots: float, price: float, time: int, cause: Cause) -> None:
        terms, price, swap = holding.terms, tidy(price), position.swap
        if lots < position.lots - TOUCH:
            share = lots / position.lots
            swap = cents(swap * share)
            position.lots, position.swap = tidy(position.lots - lots), cents(position.swap - swap)
            position.margin *= 1 - share
            holding.refresh()
        else:
            holding.remove(position)
        side = 1 if position.side > 0 else -1
        profit = cents(lots * terms.profit(side, position.open_price, price))
        self._book(Deal(
            self._last_ticket + 1, time, DealKind.EXIT, position.id, position.symbol, -side, lots, price,
            profit, terms.commission(lots), swap, position.magic, cause,
        ))  # fmt: skip

    def _book(self, deal: Deal) -> float:
        """Returns what it did to the balance."""
        self._last_ticket = deal.ticket
        if (net := deal.net) != 0.0:
            self.balance = cents(self.balance + net)
        self._unread_deals.append(deal)
        return net

    def _stop_out(self, time: int) -> None:
        """Close the worst losers until the margin level is back above the limit."""
        for worst in sorted(self.positions(), key=lambda position: position.profit + position.swap):
            (equity, margin), holding = self._equity_and_margin(), self._holdings[worst.symbol]
            if equity > self._stop_out_share * margin or holding.quote is None:
                break
            price = closing_price(worst.side, holding.quote.bid, holding.quote.spread)
            self._exit(holding, worst, worst.lots, price, time, Cause.STOP_OUT)
