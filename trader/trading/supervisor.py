"""What is enforced between bars as well as on them: loss limits, holding times, the weekend and stops."""

from collections.abc import Mapping
from math import inf

from trader.broker.protocol import Broker, Feed, Position, Reply, Status
from trader.rules.reasons import Reason
from trader.trading.book import Book, Plan
from trader.trading.calendar import Calendar
from trader.trading.day_start import rebuild_day_start
from trader.trading.events import Announce
from trader.trading.guard import Guard
from trader.trading.lane import Lane

WATCHING_SECONDS = 30
"""Equity read this recently stands for the day's start; otherwise that is rebuilt."""
LONGEST_RETRY_SECONDS = 60
_DONE = Reply(Status.DONE)


class Supervisor:
    def __init__(
        self,
        broker: Broker,
        feed: Feed,
        book: Book,
        guard: Guard,
        calendar: Calendar,
        lanes: Mapping[str, Lane],
        announce: Announce,
    ) -> None:
        self._broker, self._feed, self._book, self._guard = broker, feed, book, guard
        self._calendar, self._lanes, self._announce = calendar, lanes, announce
        self._last_seen = (0, 0.0)
        self._day_start_time = calendar.day_around(guard.state.day_end_time - 1)[0]
        self._trading_disabled = ""
        self.lowest_equity = inf
        """Since the engine last journalled it."""

    def tick(self, now: int, prices_since: int, close_all_for: Reason | None = None) -> None:
        """`prices_since` is how far back the prices may lie that a simulated broker has just been shown."""
        book, state = self._book, self._guard.state
        book.sync(now)
        self._judge(now, prices_since)
        if book.account.trading_disabled != self._trading_disabled:
            self._report_permission(book.account.trading_disabled)
        state.flattening = state.flattening and bool(book.plans)
        reason = close_all_for or self._guard.halt_reason() or (state.flattening and "flatten")
        reason = reason or (self._calendar.is_weekend(now) and Reason.WEEKEND)
        acted, lanes = False, self._lanes
        for plan in book.plans:
            lane = lanes.get(plan.order.symbol)  # It has none while its model is being trained.
            if not plan.close_reason and (reason or (lane is not None and 0 < plan.due_bar_count <= lane.bar_count)):
                plan.close_reason = reason or "holding_time"
                book.record(plan)
            position = plan.position
            if position is not None and (plan.close_reason or position.stop_loss == 0.0) and now >= plan.retry_time:
                self._mend(plan, position, now)
                acted = True
        if acted:
            book.sync(now)

    def _judge(self, now: int, prices_since: int) -> None:
        book, guard = self._book, self._guard
        (seen_time, seen_equity), equity = self._last_seen, book.account.equity
        if book.transfers:
            guard.transfer(book.transfers, equity)
            seen_equity, book.lowest_equity, book.transfers = seen_equity + book.transfers, equity, 0.0
        is_same_day = now < guard.state.day_end_time
        if not is_same_day:
            start, end = self._calendar.day_around(now)
            if now - seen_time > WATCHING_SECONDS:
                timeframes = {symbol: lane.timeframe for symbol, lane in self._lanes.items()}
                seen_equity = rebuild_day_start(book, self._broker, self._feed, timeframes, start)
            guard.start_day(seen_equity, end)
            self._day_start_time = start
        guard.judge(equity, book.lowest_equity, lowest_was_today=is_same_day and prices_since >= self._day_start_time)
        self.lowest_equity, book.lowest_equity = min(self.lowest_equity, book.lowest_equity), inf
        self._last_seen = now, equity

    def _report_permission(self, problem: str) -> None:
        self._trading_disabled = problem
        if problem:
            self._announce("error", Reason.TRADING_DISABLED, problem, "")
        else:
            self._announce("info", "trading_enabled", "Trading is allowed again.", "")

    def _mend(self, plan: Plan, position: Position, now: int) -> None:
        """Give a position back its stop, or close it."""
        reply = _DONE
        if not position.stop_loss and plan.order.stop_loss:
            # The target goes back too, unless the broker refuses it.
            for take_profit in dict.fromkeys([position.take_profit or plan.order.take_profit, position.take_profit]):
                reply = self._broker.set_stops(position, plan.order.stop_loss, take_profit)
                if reply.status is not Status.REJECTED:
                    break
            if reply.status is Status.DONE:
                self._announce("warning", "stop_restored", "A position had no stop; it is back.", position.symbol)
            elif reply.status is Status.REJECTED:
                plan.close_reason = plan.close_reason or "no_stop"
                self._book.record(plan)
        if plan.close_reason:
            reply = self._broker.close(position)
        if reply.status is not Status.DONE:
            if not plan.failures:
                message = f"Position {position.id} could not be closed or protected ({reply.detail}). Trying on."
                self._announce("error", "exit_failed", message, position.symbol)
            plan.retry_time = now + min(2**plan.failures - 1, LONGEST_RETRY_SECONDS)
            plan.failures = min(plan.failures + 1, 10)
