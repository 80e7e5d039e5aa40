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
    tick = spec.tick_size
    nearest = spec.stops_level + tick
    stop = floor_to(-larger(stop_distance - entry, nearest - close), tick)
    target = -floor_to(-larger(entry + target_distance, close + nearest), tick)
    return side * stop, side * target


def levels_allowed(
    spec: SymbolSpec, side: float, bid: float, spread: float, stop_loss: float, take_profit: float
) -> bool:
    """The broker's own test: each level that is set lies at least the stop level from the closing price."""
    close, nearest = bid if side > 0.0 else bid + spread, spec.stops_level - TOUCH
    return (stop_loss == 0.0 or (stop_loss > 0.0 and side * (close - stop_loss) >= nearest)) and (
        take_profit == 0.0 or (take_profit > 0.0 and side * (take_profit - close) >= nearest)
    )


def tradable_lots(spec: SymbolSpec, lots: Values) -> Values:
    """The largest volume that the broker takes and that is not above `lots`; 0 below the minimum."""
    most = spec.max_lots
    lots = floor_to(choose(lots > most, most, lots), spec.lot_step)
    return (lots >= spec.min_lots - TOUCH) * lots
