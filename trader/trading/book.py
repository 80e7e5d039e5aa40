"""Our orders, and which of the account's positions and deals came of them."""

from collections import OrderedDict, deque
from copy import replace
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import astuple

from trader.broker.protocol import Account, Broker, Cause, Deal, DealKind, Order, Position, Quote, Reply, Status
from trader.market.bars import DAY_SECONDS
from trader.rules.values import Side, tidy
from trader.trading.events import Announce
from trader.trading.journal import Journal, Row

GRACE_SECONDS = 120
"""How long an order that shows up nowhere still counts as open risk."""
RECENT_SECONDS = 2 * DAY_SECONDS
"""How far back deals are asked for and kept, and lost orders may still turn up."""
_PLANS_KEPT = 200
"""Of those given up, and of those closed, in case a late deal belongs to one."""
_NOT_TRADES = (DealKind.TRANSFER, DealKind.CHARGE)


class State(StrEnum):
    SENT = "sent"
    OPEN = "open"
    CLOSED = "closed"
    REJECTED = "rejected"
    LOST = "lost"
    """Sent with no clear answer, and never seen at the broker."""
    MERGED = "merged"
    """Someone else traded into our netting position, which makes it theirs."""


class Plan(Struct, eq=False, gc=False):
    """An order, and what has become of it. The fields up to `close_reason` are its journal row."""

    order: Order
    bar_time: int
    time: int
    spread_cost: float
    hold_bars: int
    due_bar_count: int
    """Close once this many of the symbol's bars have been seen; 0 for never."""
    state: State = State.SENT
    position_id: int = 0
    open_lots: float = 0.0
    close_reason: str = ""
    position: Position | None = None
    retry_time: int = 0
    failures: int = 0

    def row(self) -> Row:
        return astuple(self.order) + astuple(self)[1:10]


class Book:
    """The engine's view of the account, as of the last `sync`."""

    account: Account

    def __init__(self, broker: Broker, journal: Journal, magic: int, synced_time: int, announce: Announce) -> None:
        self._broker, self._journal, self._announce = broker, journal, announce
        self.magic, self.synced_time = magic, synced_time
        self.announces_trades = True
        self.is_behind = False
        """Whether an order has gone out since the last `sync`."""
        self.foreign_positions: list[Position] = []
        self.lowest_equity = float("inf")
        """Since the engine last took it."""
        self.transfers = 0.0
        """Deposits less withdrawals, since the engine last took them."""
        self._quotes: dict[str, Quote | None] = {}
        self._risks: list[float] | None = None
        query = journal.connection.execute
        rows = query("SELECT * FROM deals WHERE time >= ? ORDER BY time", (synced_time - RECENT_SECONDS,))
        self.recent_deals = [Deal(*row) for row in rows]
        self._journalled_tickets = {deal.ticket for deal in self.recent_deals}
        rows = query(
            "SELECT * FROM orders WHERE state IN ('sent', 'open') OR state IN ('lost', 'rejected') AND time >= ? "
            "ORDER BY time, symbol",
            (synced_time - RECENT_SECONDS,),
        )
        plans = [_plan_from(row) for row in rows]
        self.plans = [plan for plan in plans if plan.state in (State.SENT, State.OPEN)]
        """Open, or sent and not yet accounted for; oldest first."""
        self._given_up = deque((plan for plan in plans if plan not in self.plans), maxlen=_PLANS_KEPT)
        self._closed: OrderedDict[int, Plan] = OrderedDict()

    def sync(self, now: int) -> None:
        """Read the broker, and settle what has happened since."""
        for deal in self._broker.new_deals(self.synced_time - RECENT_SECONDS):
            if deal.ticket not in self._journalled_tickets:
                self._take_deal(deal)
        if now // DAY_SECONDS != self.synced_time // DAY_SECONDS:
            self.recent_deals = [deal for deal in self.recent_deals if deal.time >= now - RECENT_SECONDS]
        positions, self.account = self._broker.positions(), self._broker.account()
        if self.account.lowest_equity < self.lowest_equity:
            self.lowest_equity = self.account.lowest_equity
        self.synced_time, self._risks, self.is_behind = now, None, False

        unowned, self._quotes, is_waiting = {position.id: position for position in positions}, {}, False
        for plan in self.plans:
            plan.position = position = unowned.pop(plan.position_id, None)
            if position is None:
                is_waiting = True
            elif position.magic != self.magic and not _is_within(position, plan.order):
                # A manual partial close takes our magic off a position; a netting position that grew is no longer ours.
                plan.position, unowned[position.id] = None, position
            elif position.symbol not in self._quotes:
                self._quotes[position.symbol] = self._broker.quote(position.symbol)
        self.foreign_positions = [position for position in unowned.values() if not self._adopted(position)]
        if is_waiting:
            self._give_up_lost(now)

    def risks(self) -> list[float]:
        """What each of `plans` would lose from here to its stop. Floating profit counts, as limits are on equity."""
        if self._risks is None:
            self._risks, symbol = [], None
            for plan in self.plans:
                order, position = plan.order, plan.position
                if order.symbol != symbol:
                    symbol = order.symbol
                    quote, terms = self._quotes.get(symbol), self._broker.terms(symbol)
                side = 1.0 if order.side > 0 else -1.0  # Arithmetic on an enum is slow.
                if quote is None or position is None:
                    lots, price, stop_loss = order.lots, order.price, order.stop_loss
                else:
                    price = quote.bid if side > 0.0 else quote.bid + quote.spread
                    lots, stop_loss = position.lots, position.stop_loss or order.stop_loss
                loss = lots * terms.loss_at_stop(side, price, stop_loss or price)
                self._risks.append(loss if loss > 0.0 else 0.0)
        return self._risks

    def add(self, plan: Plan) -> None:
        self.plans.append(plan)
        self._risks = None
        self.record(plan)

    def answered(self, plan: Plan, reply: Reply) -> None:
        plan.position_id = reply.position_id
        if reply.status is Status.REJECTED:
            self._give_up(plan, State.REJECTED)
        else:
            self.record(plan)

    def record(self, plan: Plan) -> None:
        self._journal.put("orders", plan.order.id, plan.row)

    def _give_up_lost(self, now: int) -> None:
        for plan in [plan for plan in self.plans if not plan.position_id and now - plan.time > GRACE_SECONDS]:
            self._give_up(plan, State.LOST)
            message = f"Order {plan.order.id} never showed up at the broker. It will not be sent again."
            self._announce("warning", "order_lost", message, plan.order.symbol)

    def _take_deal(self, deal: Deal) -> None:
        self._journal.put("deals", deal.ticket, astuple(deal))
        self.recent_deals.append(deal)
        kind = deal.kind
        if kind in _NOT_TRADES:
            self._take_payment(deal)
            return
        plan, early_exits, is_entry = self._plan_of(deal.position_id), [], kind == DealKind.ENTRY
        is_our_entry = is_entry and deal.magic == self.magic
        if plan is None and is_entry and self._reopened(deal):
            return
        if plan is None and is_our_entry:
            plan = self._claim(deal.position_id, deal.symbol, Side(deal.side), deal.lots, deal.price, deal.comment)
            early_exits = [each for each in self.recent_deals if _is_exit_of(each, deal.position_id)]
        if plan is None:
            return
        if is_our_entry:
            plan.state, plan.open_lots = State.OPEN, tidy(plan.open_lots + deal.lots)
            if self.announces_trades:
                self._announce("trade", "opened", _describe(plan.order, deal), deal.symbol)
            if early_exits:
                self._take_exit(plan, replace(early_exits[-1], lots=sum(each.lots for each in early_exits)))
        elif kind == DealKind.EXIT:
            self._take_exit(plan, deal)
        else:
            plan.state = State.MERGED
            self.plans.remove(plan)
            message = "Someone else traded into our position. It is now theirs to manage, and blocks our entries."
            self._announce("warning", "position_merged", message, deal.symbol)
        self.record(plan)

    def _take_payment(self, deal: Deal) -> None:
        if deal.kind == DealKind.TRANSFER:
            self.transfers += deal.net
            self._announce("info", "transfer", f"A transfer of {deal.net:+,.2f} is not counted as profit or loss.", "")

    def _reopened(self, entry: Deal) -> bool:
        """Take an entry that follows its own position's exit: it came late, or the broker reopened it at rollover."""
        plan = self._closed.get(entry.position_id)
        if plan is None or not (entry.magic == self.magic or entry.cause == Cause.BROKER):
            return False
        plan.open_lots = tidy(plan.open_lots + entry.lots)
        if plan.open_lots > 0:
            plan.state, plan.close_reason = State.OPEN, ""
            self.plans.append(self._closed.pop(entry.position_id))
        self.record(plan)
        return True

    def _plan_of(self, position_id: int) -> Plan | None:
        for plan in self.plans:
            if plan.position_id == position_id:
                return plan
        return None

    def _take_exit(self, plan: Plan, deal: Deal) -> None:
        plan.open_lots = tidy(plan.open_lots - deal.lots)
        if plan.open_lots <= 0:
            plan.state = State.CLOSED
            plan.close_reason = (deal.cause == Cause.PROGRAM and plan.close_reason) or deal.cause
            self.plans.remove(plan)
            self._closed[plan.position_id] = plan
            if len(self._closed) > _PLANS_KEPT:
                self._closed.popitem(last=False)
        if self.announces_trades:
            reason = plan.close_reason or deal.cause
            self._announce("trade", "closed", f"Closed {deal.lots:g} lots ({reason}): {deal.net:+,.2f}", deal.symbol)

    def _adopted(self, position: Position) -> bool:
        """Take a position of ours that shows before its entry deal. One that lingers after its exit deal is not."""
        if position.magic != self.magic or any(deal.position_id == position.id for deal in self.recent_deals):
            return False
        plan = self._claim(
            position.id, position.symbol, position.side, position.lots, position.open_price, position.comment
        )
        plan.position, self._quotes[position.symbol] = position, self._broker.quote(position.symbol)
        return True

    def _claim(self, position_id: int, symbol: str, side: Side, lots: float, price: float, comment: str) -> Plan:
        """Find the order behind a position that carries our magic. Brokers may cut or replace comments."""
        unseen = [plan for plan in (*self.plans, *reversed(self._given_up)) if not plan.open_lots and not plan.position]
        alike = [plan for plan in unseen if plan.order.symbol == symbol and plan.order.side == side]
        alike = [plan for plan in alike if plan.position_id in (0, position_id)]
        named = [plan for plan in alike if plan.position_id == position_id or plan.order.id == comment]
        if named or alike:
            plan = (named or alike)[0]
        else:
            order = Order(f"unplanned-{position_id}", symbol, side, lots, price, 0.0, 0.0, self.magic)
            plan = Plan(order, 0, self.synced_time, 0.0, 0, 0, close_reason="unplanned")
            self._announce("warning", "unplanned_position", "Closing a position of ours that has no order.", symbol)
        if plan in self._given_up:
            self._given_up.remove(plan)
        if plan not in self.plans:
            self.plans.append(plan)
        plan.state, plan.position_id = State.SENT, position_id
        self.record(plan)
        return plan

    def _give_up(self, plan: Plan, state: State) -> None:
        plan.state = state
        self.plans.remove(plan)
        self._risks = None
        self._given_up.append(plan)
        self.record(plan)


def _plan_from(row: Row) -> Plan:
    plan = Plan(replace(Order(*row[:8]), side=Side(row[2])), *row[8:])
    plan.state = State(plan.state)
    return plan


def _is_exit_of(deal: Deal, position_id: int) -> bool:
    return deal.kind == DealKind.EXIT and deal.position_id == position_id


def _is_within(position: Position, order: Order) -> bool:
    return position.side == order.side and position.lots <= order.lots


def _describe(order: Order, deal: Deal) -> str:
    verb = "Bought" if order.side > 0 else "Sold"
    return f"{verb} {deal.lots:g} lots at {deal.price}, stop {order.stop_loss}, target {order.take_profit}"
