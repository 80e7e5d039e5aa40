"""When a bar reaches a stop or a target, and at what price."""

from trader.rules.values import Values, choose

# Far below any tick, so that `bid + spread` still touches a level that it equals in decimal.
TOUCH = 1e-9


def closing_price(side: Values, bid: Values, spread: Values) -> Values:
    """Longs close at the bid, shorts at the ask."""
    return bid + (side < 0.0) * spread


def opening_price(side: Values, bid: Values, spread: Values) -> Values:
    return bid + (side > 0.0) * spread


def levels_touched(
    side: Values, stop_loss: Values, take_profit: Values, high: Values, low: Values, spread: Values
) -> tuple[Values, Values]:
    """Whether bids from `low` to `high` reach the stop, and whether they reach the target. A level of 0 is none."""
    middle = side * ((high + low) * 0.5 + (side < 0.0) * spread)
    reach = (high - low) * 0.5 + TOUCH
    return (
        (middle - reach <= side * stop_loss) & (stop_loss > 0.0),
        (middle + reach >= side * take_profit) & (take_profit > 0.0),
    )


def exit_fill(
    side: Values, stop_loss: Values, take_profit: Values, stop_touched: Values, open_bid: Values, spread: Values
) -> tuple[Values, Values]:
    """For a bar that touched a level: whether the trade was stopped, and its price before slippage.

    A level that the bar opens beyond fills at that first quote. Otherwise a bar that touches both is a stop.
    """
    first_price = closing_price(side, open_bid, spread)
    past_stop = (side * (first_price - stop_loss) <= TOUCH) & (stop_loss > 0.0)
    past_target = (side * (take_profit - first_price) <= TOUCH) & (take_profit > 0.0)
    stopped = stop_touched > past_target
    level = choose(stopped, stop_loss, take_profit)
    return stopped, choose(past_stop | past_target, first_price, level)
