"""Between the actor's units and a real account's."""

import math
from collections.abc import Sequence

import numpy as np

from trader.agents.ddpg import actions as act
from trader.agents.protocol import Decision, Proposal, Situation
from trader.rules.reasons import Reason
from trader.rules.sizing import tradable_lots
from trader.rules.terms import Terms
from trader.rules.values import Side


class Sizer:
    def __init__(self, terms: Terms, max_hold_bars: int, risk_limit: float) -> None:
        self._terms, self._max_hold_bars, self._risk_limit = terms, max_hold_bars, risk_limit
        by_bars_left = act.overlap_shares(max_hold_bars).cumsum(axis=1).T
        # A position with no holding time has 0 bars left, and counts as the longest.
        self._overlaps = np.vstack([by_bars_left[-1], by_bars_left]).tolist()

    def prepare(self, situation: Situation, deviation: float, share: float) -> None:
        """For one bar's conversions. `share` is the part of full size that the model has earned."""
        self._situation, self._deviation = situation, deviation
        self._money_per_price = self._terms.money_per_price(situation.quote.bid)
        self._full_lots = share * situation.trade_budget / (act.FULL_SIZE_STOP * deviation * self._money_per_price)
        """Of a trade of size 1 that is held for one bar."""

    def side_input(self) -> list[float]:
        """`Accounts.side_input`, for this one account. With so few positions, floats are quicker than arrays."""
        situation, longest = self._situation, self._max_hold_bars
        side = [0.0] * (act.SIDE_SIZE - 1)
        if situation.positions:
            sizes = [(held.lots if held.side > 0 else -held.lots) / self._full_lots for held in situation.positions]
            overlaps = [self._overlaps[left if left < longest else longest] for left in situation.bars_left]
            side = [math.sumprod(sizes, horizon) for horizon in zip(*overlaps, strict=True)]
        room = self._risk_limit - (situation.long_risk + situation.short_risk) / situation.trade_budget
        side.append(0.0 if room > 1.0 else 1.0 - max(0.0, room))
        return side

    def decision(self, action: Sequence[float], min_size: float | None) -> Decision:
        """The order for an action; with no `min_size`, for the minimum lot whatever its size."""
        signal, spec = action[act.BUY] - action[act.SELL], self._terms.spec
        if not math.isfinite(sum(action)):
            return Decision(reason=Reason.INVALID_ACTION)
        if min_size is not None and abs(signal) < min_size:
            return Decision(reason=Reason.NO_SIGNAL, signal=signal)
        hold_bars = round(act.holding_time(action[act.HOLD], self._max_hold_bars))
        stop, target = act.distances(action[act.STOP], action[act.TARGET], self._deviation)
        lots = spec.min_lots
        if min_size is not None:
            lots = tradable_lots(spec, abs(signal) * self._full_lots / math.sqrt(hold_bars) + spec.lot_step * 0.5)
            if not lots:
                return Decision(reason=Reason.BELOW_MIN_LOT, signal=signal)
        # Where even the minimum lot would risk too much, as with gold on a small account, a shorter trade may fit.
        affordable = 0.95 * self._situation.trade_budget / (spec.min_lots * self._money_per_price * stop)
        if affordable * affordable < hold_bars:
            hold_bars = max(1, int(affordable * affordable))
        side, reach = Side.BUY if signal > 0.0 else Side.SELL, math.sqrt(hold_bars)
        return Decision((Proposal(side, lots, stop * reach, target * reach, hold_bars),), signal=signal)
