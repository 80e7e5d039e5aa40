"""How the simulated terminal's server judges and fills a request."""

from trader.bridge.wire import MARKET_ORDER, SET_STOPS, Json, is_entry
from trader.broker import simulated
from trader.broker.dealer import is_frozen
from trader.broker.protocol import Order, Position, Status
from trader.broker.records import HEDGING, RETURN, SIDES
from trader.broker.retcodes import DONE, INVALID_STOPS
from trader.broker.terminal.state import MARKET_EXECUTION, State
from trader.rules.exits import TOUCH

EMPTY_REQUEST = {
    **dict.fromkeys(("action", "type", "type_filling", "magic", "deviation", "position"), 0),
    **dict.fromkeys(("volume", "price", "sl", "tp"), 0.0),
    **dict.fromkeys(("symbol", "comment"), ""),
}
_BROKER_REFUSALS = {
    simulated.NO_QUOTE: 10021,
    simulated.INVALID_VOLUME: 10014,
    simulated.INVALID_STOPS: INVALID_STOPS,
    simulated.NO_MONEY: 10019,
    simulated.NO_POSITION: 10036,
}


def refusal(state: State, request: Json) -> int:
    """The retcode of the first rule that a request breaks, or 0."""
    terminal, account = state.terminal, state.account
    is_valid = request["action"] in (MARKET_ORDER, SET_STOPS) and request["symbol"] in state.bars
    rules = {
        10031: not terminal["connected"],
        10027: terminal["tradeapi_disabled"] or not terminal["trade_allowed"],
        10026: not account["trade_expert"],
        10017: not account["trade_allowed"],
        10013: not is_valid or request["type"] >= len(SIDES),
        10018: state.playback.finished,
    }
    return (
        _first(rules) or _order_refusal(state, request) or (0 if is_entry(request) else _change_refusal(state, request))
    )


def carry_out(state: State, request: Json) -> int:
    """Fill a request that has passed `refusal`, and return its retcode."""
    broker, held = state.broker, _held(state, request)
    if held is None:
        side, levels = SIDES[request["type"]], (request["sl"], request["tp"])
        order = Order(request["comment"], request["symbol"], side, request["volume"], 0.0, *levels, request["magic"])
        reply = broker.open(order)
    elif request["action"] == SET_STOPS:
        reply = broker.set_stops(held, request["sl"], request["tp"])
    else:
        reply = broker.close(held, request["volume"])
    return DONE if reply.status is Status.DONE else _BROKER_REFUSALS[reply.detail]


def _order_refusal(state: State, request: Json) -> int:
    spec, execution = state.broker.terms(request["symbol"]).spec, state.execution[request["symbol"]]
    is_off_grid = any(abs((request[level] / spec.tick_size + 0.5) % 1 - 0.5) > 1e-4 for level in ("sl", "tp"))
    if is_off_grid or request["action"] == SET_STOPS:
        return INVALID_STOPS * is_off_grid
    mode, filling, opens = execution["trade_exemode"], request["type_filling"], is_entry(request)
    is_priced, is_flagged = mode < MARKET_EXECUTION, filling < RETURN and execution["filling_mode"] & (1 << filling)
    price = state.tick_record(request["symbol"])["bid" if request["type"] else "ask"]
    side_lots = sum(
        p.lots for p in state.broker.positions() if (p.symbol, p.side) == (spec.name, SIDES[request["type"]])
    )
    # By the symbol's `trade_mode`: disabled, long only, short only, close only, full.
    forbidden = (10017, 10042 * request["type"], 10043 * (1 - request["type"]), 10044, 0)[execution["trade_mode"]]
    rules = {
        forbidden: forbidden and opens,
        10030: not (is_flagged or (filling <= RETURN and is_priced) or (filling == RETURN and mode > MARKET_EXECUTION)),
        10015: is_priced and not request["price"] > 0,
        10004: is_priced and abs(request["price"] - price) > request["deviation"] * spec.point + TOUCH,
        INVALID_STOPS: opens and not state.takes_stops_on_entry and (request["sl"] or request["tp"]),
        10034: opens and 0 < spec.direction_limit_lots < side_lots + request["volume"] - TOUCH,
    }
    return _first(rules)


def _change_refusal(state: State, request: Json) -> int:
    held = _held(state, request)
    if held is None:
        return 10036
    quote, closes = state.broker.quote(held.symbol), request["action"] == MARKET_ORDER
    oldest = next(position for position in state.broker.positions() if position.symbol == held.symbol)
    rules = {
        10013: held.symbol != request["symbol"] or (closes and SIDES[request["type"]] == held.side),
        10029: quote and is_frozen(state.broker.terms(held.symbol).spec, held, quote),
        10025: not closes and (request["sl"], request["tp"]) == (held.stop_loss, held.take_profit),
        10038: closes and request["volume"] > held.lots + TOUCH,
        10045: closes
        and state.account["fifo_close"]
        and state.account["margin_mode"] == HEDGING
        and held is not oldest,
    }
    return _first(rules)


def _held(state: State, request: Json) -> Position | None:
    return next((held for held in state.broker.positions() if state.ticket_of(held.id) == request["position"]), None)


def _first(rules: dict[int, object]) -> int:
    return next((retcode for retcode, is_broken in rules.items() if is_broken), 0)
