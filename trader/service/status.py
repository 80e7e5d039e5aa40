"""What the daemon says of itself, in the journal, for `status`, the dashboard, alerts and metrics."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from trader.trading.engine import Engine

STATUS_SECONDS = 5.0
"""A running daemon writes its status at least this often."""
SILENT_SECONDS = 45.0
"""A daemon not heard from for this long is taken to be dead or stuck."""


class SymbolStatus(TypedDict):
    timeframe: str
    bar_seconds: int
    last_bar_time: int | None
    last_bar_age_seconds: int | None
    """Since it closed."""
    reason: str | None
    explanation: str
    standing: str


class PositionStatus(TypedDict):
    symbol: str
    side: str
    lots: float
    open_time: int
    open_price: float
    stop_loss: float
    take_profit: float
    profit: float


class Status(TypedDict):
    written_at: float
    """By the host's clock, in UTC."""
    phase: Literal["running", "waiting", "stopped"]
    problem: str
    """What it is waiting for."""
    mode: str
    account: str
    currency: str
    server_time: int
    balance: float
    equity: float
    margin: float
    day_profit: float
    open_risk: float
    allowances: dict[str, float]
    """What may still be lost before `daily_loss`, `drawdown` and, if set, `total_loss`."""
    halt: str | None
    paused: bool
    learning: bool
    positions: list[PositionStatus]
    foreign_positions: int
    symbols: dict[str, SymbolStatus]


def is_alive(status: Status) -> bool:
    return status["phase"] != "stopped" and time.time() - status["written_at"] < SILENT_SECONDS


def liveness(state: Status) -> str:
    silence = duration(time.time() - state["written_at"])
    if not is_alive(state):
        return f"STOPPED {silence} ago" if state["phase"] == "stopped" else f"NOT ANSWERING, last heard {silence} ago"
    if state["problem"]:
        return f"WAITING: {state['problem']}"
    if state["halt"]:
        return f"HALTED by the {state['halt'].replace('_', ' ')} limit"
    return ("PAUSED" if state["paused"] else "Running") + (", learning" if state["learning"] else ", frozen")


def duration(seconds: float) -> str:
    return str(timedelta(seconds=max(round(seconds), 0)))


def status_of(engine: Engine, mode: str, account: str, currency: str, *, learning: bool, problem: str) -> Status:
    book, guard = engine.book, engine.guard
    equity = book.account.equity
    return Status(
        written_at=time.time(),
        phase="waiting" if problem else "running",
        problem=problem,
        mode=mode,
        account=account,
        currency=currency,
        server_time=engine.now,
        balance=book.account.balance,
        equity=equity,
        margin=book.account.margin,
        day_profit=round(equity - guard.state.day_start_equity, 2),
        open_risk=round(sum(book.risks()), 2),
        allowances={limit: round(max(left, 0.0), 2) for limit, left in guard.allowances(equity).items()},
        halt=guard.halt_reason(),
        paused=guard.state.paused,
        learning=learning,
        positions=[
            PositionStatus(
                symbol=held.symbol,
                side=held.side.name.lower(),
                lots=held.lots,
                open_time=held.open_time,
                open_price=held.open_price,
                stop_loss=held.stop_loss,
                take_profit=held.take_profit,
                profit=round(held.profit + held.swap, 2),
            )
            for held in (plan.position for plan in book.plans)
            if held
        ],
        foreign_positions=len(book.foreign_positions),
        symbols={
            symbol: SymbolStatus(
                timeframe=lane.timeframe,
                bar_seconds=lane.timeframe.seconds,
                last_bar_time=lane.last_bar_time or None,
                last_bar_age_seconds=engine.now - lane.last_bar_time - lane.timeframe.seconds
                if lane.last_bar_time
                else None,
                reason=lane.last_reason,
                explanation=f"{lane.last_reason.meaning} {lane.last_detail}".strip()
                if lane.last_reason
                else "Waiting for the next bar to close.",
                standing=lane.agent.standing(),
            )
            for symbol, lane in engine.lanes.items()
        },
    )
