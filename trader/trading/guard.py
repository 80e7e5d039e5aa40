"""The risk guard: loss limits on the whole account, and the size of every order."""

from dataclasses import dataclass
from math import inf

from msgspec import Struct

from trader.agents.protocol import Proposal
from trader.broker.protocol import Account, Quote
from trader.rules.exits import opening_price
from trader.rules.limits import RiskSettings
from trader.rules.reasons import Reason
from trader.rules.sizing import bracket_levels, levels_allowed, tradable_lots
from trader.rules.terms import Terms
from trader.rules.values import tidy
from trader.trading.events import Announce

_LIMITS = Reason.DAILY_LOSS, Reason.DRAWDOWN, Reason.TOTAL_LOSS
_SIZE_REASONS = Reason.BELOW_MIN_LOT, Reason.TRADE_RISK, Reason.OPEN_RISK, Reason.MARGIN, Reason.VOLUME_LIMIT


@dataclass
class GuardState:
    """What must survive a restart. Money is in the account's currency."""

    initial_balance: float
    peak_equity: float
    day_start_equity: float
    day_end_time: int = 0
    transfers: float = 0.0
    daily_halt: bool = False
    halt: str = ""
    """`drawdown` or `total_loss`, until `resume`."""
    paused: bool = False
    flattening: bool = False


class Exposure(Struct, frozen=True, gc=False):
    """What is already at stake when an order is sized."""

    open_risk: float
    """Of all our positions and unanswered orders, from here to their stops."""
    unseen_margin: float
    """For orders that the account's margin does not show yet."""
    lots_on_side: float
    """In the order's symbol and direction, other people's included."""


class Approval(Struct, frozen=True, gc=False):
    lots: float
    price: float
    stop_loss: float
    take_profit: float


class Guard:
    def __init__(self, risk: RiskSettings, state: GuardState, announce: Announce) -> None:
        self.risk, self.state, self._announce = risk, state, announce
        self._kept_of_day, self._kept_of_peak = 1 - risk.daily_loss, 1 - risk.drawdown
        self._kept_of_deposit = risk.total_loss and 1 - risk.total_loss

    def halt_reason(self) -> Reason | None:
        """The loss limit that is in force, if any. While one is, our positions are closed."""
        if self.state.halt:
            return Reason(self.state.halt)
        return Reason.DAILY_LOSS if self.state.daily_halt else None

    def allowances(self, equity: float) -> dict[Reason, float]:
        """How much more may be lost before each limit."""
        return {limit: left for limit, left in zip(_LIMITS, self._left(equity), strict=True) if left < inf}

    def _left(self, equity: float) -> tuple[float, float, float]:
        """For each of `_LIMITS`."""
        state, total = self.state, inf
        if self._kept_of_deposit:
            deposit = self.risk.initial_balance or state.initial_balance
            total = equity - state.transfers - deposit * self._kept_of_deposit
        return (
            equity - state.day_start_equity * self._kept_of_day,
            equity - state.peak_equity * self._kept_of_peak,
            total,
        )

    def judge(self, equity: float, lowest_equity: float, lowest_was_today: bool) -> None:
        """Trip the limits that the account has reached since it was last judged."""
        daily, drawdown, total = self._left(lowest_equity)
        if daily <= 0.0 and (lowest_was_today or daily + equity <= lowest_equity):
            self._trip(Reason.DAILY_LOSS)
        if drawdown <= 0.0:
            self._trip(Reason.DRAWDOWN)
        if total <= 0.0:
            self._trip(Reason.TOTAL_LOSS)
        if equity > self.state.peak_equity:
            self.state.peak_equity = equity

    def start_day(self, equity: float, end_time: int) -> None:
        if self.state.daily_halt:
            self._announce("info", "resumed", "A new day has begun, so the daily loss limit is cleared.", "")
        self.state.day_start_equity, self.state.day_end_time, self.state.daily_halt = equity, end_time, False

    def transfer(self, amount: float, equity: float) -> None:
        """Move every mark with a deposit or withdrawal, which is neither profit nor loss. `equity` is after it."""
        state = self.state
        state.transfers += amount
        if amount < 0 < equity:  # In proportion, or a loss so far would become a larger share of what is left.
            state.peak_equity *= equity / (equity - amount)
            state.day_start_equity *= equity / (equity - amount)
        else:
            state.peak_equity += amount
            state.day_start_equity += amount

    def resume(self, equity: float) -> None:
        """End a pause or a halt. Drawdown is then measured afresh; only a new day clears the daily limit."""
        if self.state.halt == Reason.DRAWDOWN:
            self.state.peak_equity = equity
        self.state.halt, self.state.paused, self.state.flattening = "", False, False

    def approve(
        self, proposal: Proposal, terms: Terms, quote: Quote, account: Account, exposure: Exposure
    ) -> Approval | Reason:
        """The largest order within every limit and no larger than proposed, or the reason for none."""
        side, lots = 1.0 if proposal.side > 0 else -1.0, float(proposal.lots)
        stop_distance, target_distance = float(proposal.stop_distance), float(proposal.target_distance)
        spec, risk, equity, bid, spread = terms.spec, self.risk, account.equity, quote.bid, quote.spread
        # Written so that NaN fails each comparison.
        if not (0.0 < lots < inf and 0.0 < stop_distance < bid and 0.0 < target_distance < bid):
            return Reason.INVALID_ACTION
        stop_loss, take_profit = bracket_levels(spec, side, bid, spread, stop_distance, target_distance)
        stop_loss, take_profit = tidy(stop_loss), tidy(take_profit)
        if not (0 <= proposal.hold_bars < 2**31 and stop_loss > 0.0 and take_profit > 0.0):
            return Reason.INVALID_ACTION
        if not levels_allowed(spec, side, bid, spread, stop_loss, take_profit):
            return Reason.INVALID_ACTION

        price = tidy(opening_price(side, bid, spread))
        loss_per_lot = terms.loss_at_stop(side, price + side * terms.slippage, stop_loss)
        most_lots = (  # For each of `_SIZE_REASONS`.
            lots,
            risk.per_trade * equity / loss_per_lot,
            (min(risk.open_total * equity, min(self._left(equity))) - exposure.open_risk) / loss_per_lot,
            (risk.margin * equity - account.margin - exposure.unseen_margin) / terms.margin(price),
            (spec.direction_limit_lots or inf) - exposure.lots_on_side,
        )
        lots = tidy(tradable_lots(spec, min(most_lots)))
        if lots > 0.0:
            return Approval(lots, price, stop_loss, take_profit)
        reason = next(
            why for why, most in zip(_SIZE_REASONS, most_lots, strict=True) if not tradable_lots(spec, most) > 0
        )
        if reason is Reason.OPEN_RISK and not exposure.open_risk:
            # Nothing is open, so an allowance is spent. Halting says so; otherwise we would idle just short of it.
            for limit, left in self.allowances(equity).items():
                if left < spec.min_lots * loss_per_lot:
                    self._trip(limit)
        return self.halt_reason() or reason

    def _trip(self, limit: Reason) -> None:
        if limit is Reason.DAILY_LOSS and not self.state.daily_halt:
            self.state.daily_halt = True
        elif limit is not Reason.DAILY_LOSS and not self.state.halt:
            self.state.halt = limit
        else:
            return
        self._announce("error", "halted", limit.meaning, "")
