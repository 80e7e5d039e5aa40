"""From a wish to an order that the broker accepts: levels on the tick grid, lots on the lot step."""

from trader.market.symbols import SymbolSpec
from trader.rules.exits import TOUCH, closing_price, opening_price
from trader.rules.values import Values, choose, floor_to, larger


def bracket_levels(
    spec: SymbolSpec, side: Values, bid: Values, spread: Values, stop_distance: Values, target_distance: Values
) -> tuple[Values, Values]:
    """The stop and target prices for distances from the entry, moved out where the broker's stop level needs it."""
    entry = side * opening_price(side, bid, spread)
    close = side * closing_price(side, bid, spread)
    nearest = spec.stops_level_points * spec.point + spec.tick_size
    stop = floor_to(-larger(stop_distance - entry, nearest - close), spec.tick_size)
    target = -floor_to(-larger(entry + target_distance, close + nearest), spec.tick_size)
    return side * stop, side * target


def levels_allowed(
    spec: SymbolSpec, side: int, bid: float, spread: float, stop_loss: float, take_profit: float
) -> bool:
    """The broker's own test: each level that is set lies at least the stop level from the closing price."""
    close = closing_price(side, bid, spread)
    nearest = (spec.stops_level_points and spec.stops_level_points * spec.point) - TOUCH
    stop_allowed = stop_loss == 0 or (stop_loss > 0 and side * (close - stop_loss) >= nearest)
    target_allowed = take_profit == 0 or (take_profit > 0 and side * (take_profit - close) >= nearest)
    return bool(stop_allowed and target_allowed)


def tradable_lots(spec: SymbolSpec, lots: Values) -> Values:
    """The largest volume that the broker takes and that is not above `lots`; 0 below the minimum."""
    lots = floor_to(choose(lots < spec.max_lots, lots, spec.max_lots), spec.lot_step)
    return (lots >= spec.min_lots - TOUCH) * lots
