"""The one loop of every mode: closed bar, agent, guard, journal, broker; then learning."""

import sqlite3
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache
from itertools import count
from math import inf

from msgspec.structs import astuple

from trader.agents.protocol import Proposal
from trader.broker.protocol import Broker, BrokerUnavailableError, Feed, Order, Quote, Reply, Status
from trader.broker.simulated import SimulatedBroker
from trader.market.bars import BarRow
from trader.rules.reasons import Reason
from trader.rules.values import Side
from trader.trading.book import Book, Plan
from trader.trading.calendar import Calendar
from trader.trading.config import TradingConfig
from trader.trading.events import Event, Level
from trader.trading.exposure import exposure_of, situation_of
from trader.trading.guard import Approval, Guard, GuardState
from trader.trading.journal import Journal
from trader.trading.lane import Lane
from trader.trading.supervisor import Supervisor

FRESH_QUOTE_SECONDS = 60


class Engine:
    """One account, one guard, one journal and one agent per symbol. Carries on from what the journal holds."""

    def __init__(
        self,
        config: TradingConfig,
        broker: Broker,
        feed: Feed,
        journal: Journal,
        lanes: Sequence[Lane],
        magic: int,
        listener: Callable[[Event], None] | None = None,
    ) -> None:
        self.broker, self.feed, self.journal, self.risk = broker, feed, journal, config.risk
        self.lanes = {lane.symbol: lane for lane in lanes}
        self.calendar = Calendar(config.risk, config.terminal_clock())
        self.now = feed.now()
        self._risk_per_trade, self._spread_multiple = config.risk.per_trade, config.risk.spread_multiple
        self._is_simulated = isinstance(broker, SimulatedBroker)
        self._listener, self._event_keys, self._journal_is_failing = listener, count(), False

        saved = journal.meta("engine") or {}
        self._saved_lanes = saved.get("lanes", {})
        for lane in lanes:
            lane.last_bar_time, lane.bar_count = self._saved_lanes.get(lane.symbol, (None, 0))
            lane.load_history(feed)
        self.book = Book(broker, journal, magic, saved.get("synced_time", self.now), self.announce)
        self.book.announces_trades = listener is not None
        self.book.sync(self.now)
        if saved:
            state = GuardState(**saved["guard"])
            self.book.transfers += saved["uncounted_transfers"]
        else:
            account, self.book.transfers = self.book.account, 0.0
            state = GuardState(account.balance + account.credit, account.equity, account.equity)
        self.guard = Guard(config.risk, state, self.announce)
        self._supervisor = Supervisor(broker, feed, self.book, self.guard, self.calendar, self.lanes, self.announce)
        if not saved:
            self._record_equity()

    def step(self, *, is_last: bool = False, settle: bool = True, may_enter: bool = True) -> None:
        """Poll once: supervise, and act on each symbol's newly closed bar. `is_last` closes all that is ours.

        Without `settle`, the book learns of the last order's fill at the next step.
        """
        self.now = now = self.feed.now()
        has_new_bar, failure, prices_since = False, None, now
        for lane in self.lanes.values():
            try:
                if lane.poll(self.feed, self.journal):
                    has_new_bar, prices_since = True, min(prices_since, lane.last_bar_time or now)
            except BrokerUnavailableError as error:  # One symbol's trouble must not leave the account unwatched.
                failure = error
        self._supervisor.tick(now, prices_since, Reason.END_OF_DATA if is_last else None)
        if has_new_bar:
            self._record_equity()
        for lane in self.lanes.values():
            if bar := lane.undecided:
                lane.undecided = None
                if is_last:
                    lane.note(self.journal, bar, Reason.END_OF_DATA)
                elif may_enter and lane.is_fresh(self.feed, now):
                    self._decide(lane, bar)
        if settle:
            self._catch_up()
        if failure:
            raise failure

    def review_next(self, *, learn: bool) -> bool:
        """Let each agent review one waiting bar. Returns whether more wait."""
        more = False
        for lane in self.lanes.values():
            if lane.unreviewed:
                self.review(lane, learn=learn)
                more = more or bool(lane.unreviewed)
        return more

    def review(self, lane: Lane, *, learn: bool) -> None:
        bar_time, situation = lane.unreviewed.popleft()
        health, notices = lane.agent.review(bar_time, situation, learn)
        if health:
            self.journal.put("learning", (lane.symbol, bar_time), (lane.symbol, bar_time, *map(float, health)))
        for notice in notices:
            self.announce("warning" if notice.is_warning else "info", notice.code, notice.message, lane.symbol)

    def announce(self, level: Level, code: str, message: str, symbol: str = "") -> None:
        event = Event(self.now, level, code, message, symbol)
        if level != "trade":  # Trades have their own tables.
            self.journal.put("events", next(self._event_keys), event)
        if self._listener:
            self._listener(event)

    def commit(self) -> bool:
        """Write all that has happened as one transaction, simulated fills included. Returns whether that worked."""
        self._saved_lanes |= {symbol: (lane.last_bar_time, lane.bar_count) for symbol, lane in self.lanes.items()}
        state = {
            "synced_time": self.book.synced_time,
            "uncounted_transfers": self.book.transfers,
            "guard": asdict(self.guard.state),
            "lanes": self._saved_lanes,
        }
        self.journal.put_meta("engine", state)
        if isinstance(self.broker, SimulatedBroker):
            self.journal.put_meta("simulated_broker", self.broker.snapshot())
        try:
            self.journal.commit()
        except sqlite3.OperationalError as error:
            if not self._journal_is_failing:
                message = f"The journal cannot be written ({error}). Nothing is opened until it can; exits go on."
                self.announce("error", Reason.JOURNAL_UNWRITABLE, message)
            self._journal_is_failing = True
            return False
        self._journal_is_failing = False
        return True

    def _catch_up(self) -> None:
        if self.book.is_behind:
            self.book.sync(self.now)

    def _record_equity(self) -> None:
        account, supervisor = self.book.account, self._supervisor
        lowest, supervisor.lowest_equity = min(supervisor.lowest_equity, account.equity), inf
        row = self.now, account.balance, account.equity, lowest, account.margin, self.guard.state.transfers
        self.journal.put("equity", self.now, row)

    def _decide(self, lane: Lane, bar: BarRow) -> None:
        self._catch_up()
        quote = self.broker.quote(lane.symbol)
        if quote is None or self.now - quote.time > FRESH_QUOTE_SECONDS:
            lane.note(self.journal, bar, Reason.STALE_QUOTE)
            return
        situation = situation_of(lane, quote, self.book, self._risk_per_trade)
        if lane.unreviewed:
            lane.unreviewed[-1] = bar[0], situation
        if refusal := self._refusal(lane):
            lane.note(self.journal, bar, refusal, detail=self.book.account.trading_disabled)
            return
        decision = lane.agent.decide(bar[0], situation)
        reason, detail, signal = decision.reason, "", float(decision.signal)
        for proposal in decision.proposals:
            self._catch_up()
            outcome = self._place(lane, bar, proposal, quote, signal)
            if reason is not Reason.ORDERED:
                reason, detail = outcome
            lane.note(self.journal, bar, reason, signal, detail)
        if not decision.proposals:
            lane.note(self.journal, bar, reason, signal)

    def _refusal(self, lane: Lane) -> Reason | None:
        """Why no entry may be made now, whatever the agent would say."""
        if halt := self.guard.halt_reason():
            return halt
        if self.guard.state.paused:
            return Reason.PAUSED
        if self.book.account.trading_disabled:
            return Reason.TRADING_DISABLED
        return self.calendar.refusal(self.now, lane.timeframe.seconds)

    def _place(self, lane: Lane, bar: BarRow, proposal: Proposal, quote: Quote, signal: float) -> tuple[Reason, str]:
        book, symbol, terms = self.book, lane.symbol, self.broker.terms(lane.symbol)
        if book.account.one_position_per_symbol:
            if any(position.symbol == symbol for position in book.foreign_positions):
                return Reason.FOREIGN_POSITION, ""
            if any(plan.order.symbol == symbol for plan in book.plans):
                return Reason.POSITION_OPEN, ""
        if lane.is_wide(quote, terms, self._spread_multiple):
            return Reason.WIDE_SPREAD, ""
        exposure = exposure_of(symbol, proposal.side, book, self.broker)
        approval = self.guard.approve(proposal, terms, quote, book.account, exposure)
        if not isinstance(approval, Approval):
            return approval, ""

        # The same decision always gets the same id, so the bridge would know a repeat even from a restored journal.
        order_id = f"{book.magic:x}-{bar[0] // 60:x}-{_id_ending(symbol, proposal.side)}"
        lots, price, stop_loss, take_profit = astuple(approval)
        order = Order(order_id, symbol, proposal.side, lots, price, stop_loss, take_profit, book.magic)
        spread_cost = round(lots * quote.spread * terms.money_per_price(quote.bid), 4)
        hold_bars = int(proposal.hold_bars)
        plan = Plan(order, bar[0], self.now, spread_cost, hold_bars, hold_bars and lane.bar_count + hold_bars)
        book.add(plan)
        # A real order's intent is on disk before it is sent. A simulated one is committed together with its fill.
        if not self._is_simulated:
            lane.note(self.journal, bar, Reason.ORDERED, signal)
            self.commit()
        if self._journal_is_failing:
            book.answered(plan, Reply(Status.REJECTED))
            return Reason.JOURNAL_UNWRITABLE, ""
        reply, book.is_behind = self.broker.open(order), True
        book.answered(plan, reply)
        if reply.status is Status.REJECTED:
            self.announce("warning", Reason.REJECTED, f"The broker refused an order: {reply.detail}", symbol)
            return Reason.REJECTED, reply.detail
        return Reason.ORDERED, reply.detail


@cache
def _id_ending(symbol: str, side: Side) -> str:
    return f"{zlib.crc32(symbol.encode()):08x}{'b' if side > 0 else 's'}"
