"""Between the actor's units and a real account's."""

import math
from collections.abc import Sequence

from trader.agents.ddpg import actions as act
from trader.agents.protocol import Decision, Proposal, Situation
from trader.rules.reasons import Reason
from trader.rules.sizing import tradable_lots
from trader.rules.terms import Terms
from trader.rules.values import Side


class Sizer:
    """One bar's conversion. `share` is the part of full size that the model has earned."""

    def __init__(self, terms: Terms, situation: Situation, deviation: float, max_hold_bars: int, share: float) -> None:
        self._terms, self._situation, self._deviation, self._max_hold_bars = terms, situation, deviation, max_hold_bars
        self._money_per_price = terms.money_per_price(situation.quote.bid)
        self._full_lots = share * situation.trade_budget / (act.FULL_SIZE_STOP * deviation * self._money_per_price)
        """Of a trade of size 1 that is held for one bar."""

    def side_input(self, horizons: Sequence[float], risk_limit: float) -> list[float]:
        """`Accounts.side_input` for this one account, in plain floats, which is ten times quicker."""
        situation = self._situation
        trades = [
            (position.side * position.lots / self._full_lots, left or self._max_hold_bars)
            for position, left in zip(situation.positions, situation.bars_left, strict=True)
        ]
        overlaps = [sum([size * min(left, bars) for size, left in trades]) / bars**0.5 for bars in horizons]
        room = risk_limit - (situation.long_risk + situation.short_risk) / situation.trade_budget
        return [*overlaps, 1 - min(1.0, max(0.0, room))]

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
            lots = tradable_lots(spec, abs(signal) * self._full_lots / hold_bars**0.5 + spec.lot_step / 2)
            if not lots:
                return Decision(reason=Reason.BELOW_MIN_LOT, signal=signal)
        # Where even the minimum lot would risk too much, as with gold on a small account, a shorter trade may fit.
        affordable = 0.95 * self._situation.trade_budget / (spec.min_lots * self._money_per_price * stop)
        hold_bars = max(1, min(hold_bars, int(affordable**2)))
        side = Side.BUY if signal > 0 else Side.SELL
        return Decision(
            (Proposal(side, lots, stop * hold_bars**0.5, target * hold_bars**0.5, hold_bars),), signal=signal
        )
