"""What trades on past bars would have earned. Our orders do not move the market, so this is exact."""

from typing import NamedTuple

import numpy as np

from trader.market.bars import Bars, Floats, Ints
from trader.rules.exits import closing_price, exit_fill, levels_touched, opening_price
from trader.rules.sizing import bracket_levels
from trader.rules.terms import Terms
from trader.rules.values import Values


class Outcomes(NamedTuple):
    """Money is for one lot, in the account's currency."""

    profit: Floats
    """After spread, slippage, commission and swap."""
    loss_at_stop: Floats
    bars_held: Ints
    """1 for a trade that ended within its first bar, or at the next one's open."""


def score_trades(
    terms: Terms,
    bars: Bars,
    decision_index: Ints,
    side: Values,
    stop_distance: Floats,
    target_distance: Floats,
    hold_bars: Ints,
) -> Outcomes:
    """Score trades decided when bar `decision_index` closed, exactly as the simulated broker would fill them.

    A trade enters at the next bar's open, and leaves at its stop, its target, or the open after `hold_bars` bars.
    No bar past `decision_index + hold_bars + 1` is read, and that one must exist.
    """

    def quote_at_open(index: Ints) -> tuple[Floats, Floats]:
        # A bar's own spread is not known until it closes.
        return bars.open[index], terms.spread(bars.spread_points[index - 1], bars.open[index])

    first = decision_index + 1
    side = np.broadcast_to(np.asarray(side, float), first.shape)
    bid, spread = quote_at_open(first)
    open_price = opening_price(side, bid, spread) + side * terms.slippage
    stop_loss, take_profit = bracket_levels(terms.spec, side, bid, spread, stop_distance, target_distance)

    last = first + hold_bars
    bid, spread = quote_at_open(last)
    close_price = closing_price(side, bid, spread)
    if terms.slippage:
        close_price -= side * terms.slippage * ~levels_touched(side, stop_loss, take_profit, bid, bid, spread)[1]
    # One row per bar of each trade, so that short trades cost no more than their length.
    trade = np.repeat(np.arange(len(first)), hold_bars)
    bar = np.arange(len(trade)) + (last - np.cumsum(hold_bars))[trade]
    spreads = terms.spread(bars.spread_points[bar], bars.open[bar])
    stop_touched, target_touched = levels_touched(
        side[trade], stop_loss[trade], take_profit[trade], bars.high[bar], bars.low[bar], spreads
    )
    rows = np.flatnonzero(stop_touched | target_touched)
    rows = rows[np.diff(trade[rows], prepend=-1) > 0]
    hit = trade[rows]
    stopped, price = exit_fill(
        side[hit], stop_loss[hit], take_profit[hit], stop_touched[rows], bars.open[bar[rows]], spreads[rows]
    )
    close_price[hit] = price - stopped * side[hit] * terms.slippage
    last[hit] = bar[rows]
    bars_held = hold_bars.copy()
    bars_held[hit] = last[hit] - first[hit] + 1

    swap = terms.swap_nights(bars.time[first], bars.time[last]) * terms.swap_per_night(side, open_price, close_price)
    profit = terms.profit(side, open_price, close_price) + swap - 2 * terms.commission_per_side
    return Outcomes(profit, terms.loss_at_stop(side, open_price, stop_loss), bars_held)
