"""Checks the chain from the OpenCL device to the broker, and says how to mend each link. It sends no order."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from trader.broker.client import TerminalClient, live_refusal
from trader.broker.dealer import WithheldError, entry_request
from trader.broker.protocol import BrokerUnavailableError, Order, Quote
from trader.broker.records import HEDGING, is_real, trading_obstacle
from trader.broker.retcodes import interpret
from trader.errors import InputError
from trader.market.bars import iso_time
from trader.rules.sizing import bracket_levels
from trader.rules.values import Side
from trader.trading.config import TradingConfig

Verdict = Literal["ok", "warning", "failed"]

WANTED_BARS = 10_000
CLOCK_POLLS = 6
TRIAL_STOP_SHARE = 0.01
_SYMBOL_MODES = ("disabled", "long only", "short only", "close only")
_MARKET_CLOSED = 10018


class Finding(NamedTuple):
    subject: str
    verdict: Verdict
    message: str


def examine(config: TradingConfig, *, live: bool) -> Iterator[Finding]:
    """What only live mode needs is a mere warning, unless `live`."""
    yield _device(config)
    try:
        terminal = TerminalClient(config.terminal, (), config.costs, may_trade=False)
    except InputError as error:
        yield Finding("Token", "failed", str(error))
        return
    with closing(terminal.session.link):
        try:
            yield from _terminal(config, terminal, "failed" if live else "warning")
        except BrokerUnavailableError as error:
            yield Finding("Bridge", "failed", str(error))


def _device(config: TradingConfig) -> Finding:
    try:
        from trader.compute.device import select_device

        return Finding("Device", "ok", select_device(config.device).name)
    except InputError as error:
        return Finding("Device", "failed", str(error))


def _terminal(config: TradingConfig, terminal: TerminalClient, if_not_live: Verdict) -> Iterator[Finding]:
    session = terminal.session
    status = session.read("status")
    account = status["account"]
    yield Finding("Bridge", "ok", f"{config.terminal.url}, terminal build {status['terminal']['build']}")
    kind = f"{'real' if is_real(account) else 'demo'}, {'hedging' if account['margin_mode'] == HEDGING else 'netting'}"
    money = f"{account['equity']:,.2f} {account['currency']} at 1:{account['leverage']}"
    yield Finding("Account", "ok", f"{terminal.identity}: {kind}, {money}")
    obstacles = [text for text in (live_refusal(config.terminal, account), trading_obstacle(status)) if text]
    yield from (Finding("Live trading", if_not_live, obstacle) for obstacle in obstacles)
    if not obstacles:
        yield Finding("Live trading", "ok", "The config, the bridge, the terminal and the broker all allow it.")

    for symbol in config.symbols:
        try:
            terminal.terms(symbol)
            yield from _symbol(config, terminal, symbol)
            if (quote := terminal.quote(symbol)) and not trading_obstacle(status):
                yield _trial_order(terminal, symbol, quote, if_not_live)
            session.symbols += (symbol,)
        except BrokerUnavailableError as error:
            yield Finding(symbol, "failed", str(error))
    if session.symbols:
        yield _clock(config, terminal)


def _symbol(config: TradingConfig, terminal: TerminalClient, symbol: str) -> Iterator[Finding]:
    spec, quote = terminal.spec(symbol), terminal.quote(symbol)
    lots = f"lots from {spec.min_lots:g} in steps of {spec.lot_step:g}, stop level {spec.stops_level_points} points"
    if quote:
        price = f"{quote.bid:.{spec.digits}f} at {iso_time(quote.time)}, spread {quote.spread / spec.point:.0f} points"
        yield Finding(symbol, "ok", f"{price}; {lots}")
    else:
        yield Finding(symbol, "warning", "There is no quote. Check the symbol in Market Watch when its market is open.")
    count = len(terminal.closed_bars(symbol, config.timeframe, 0, WANTED_BARS))
    if count >= WANTED_BARS:
        yield Finding(symbol, "ok", f"At least {count:,} {config.timeframe} bars of history")
    else:
        remedy = (
            'Raise "Max bars in chart" in the terminal\'s Tools > Options > Charts, and restart it.'
            if terminal.history.is_capped
            else "Train on a longer file, and give the daemon that model with --model."
        )
        yield Finding(symbol, "warning", f"{count:,} {config.timeframe} bars are few to train on. {remedy}")


def _trial_order(terminal: TerminalClient, symbol: str, quote: Quote, if_not_live: Verdict) -> Finding:
    """Let the terminal check the very request that an entry would be."""
    spec, mode = terminal.spec(symbol), terminal.session.symbol_info[symbol]["trade_mode"]
    if mode < len(_SYMBOL_MODES):
        return Finding(symbol, if_not_live, f"Trading is {_SYMBOL_MODES[mode]}. Look for the name with another suffix.")
    distance = TRIAL_STOP_SHARE * quote.bid
    stop_loss, take_profit = bracket_levels(spec, Side.BUY, quote.bid, quote.spread, distance, distance)
    order = Order("doctor", symbol, Side.BUY, spec.min_lots, quote.bid + 2 * quote.spread, stop_loss, take_profit, 1)
    try:
        retcode = terminal.session.read("check", request=entry_request(terminal.session, order))["retcode"]
    except WithheldError as error:
        return Finding(symbol, if_not_live, f"No order can be made: {error}. Try again when the market is open.")
    if retcode == 0:
        return Finding(symbol, "ok", "The terminal would accept an order. None was sent.")
    message = f"The terminal would refuse the smallest order: {interpret(retcode)[1]}."
    if retcode == _MARKET_CLOSED:
        return Finding(symbol, "warning", f"{message} Try again when it is open.")
    return Finding(symbol, if_not_live, f"{message} Try one by hand in the terminal, and ask the broker if that fails.")


def _clock(config: TradingConfig, terminal: TerminalClient) -> Finding:
    for poll in range(CLOCK_POLLS):
        time.sleep(config.terminal.settle_seconds if poll else 0)
        try:
            now = terminal.now()
        except BrokerUnavailableError as error:
            return Finding("Clock", "failed", str(error))
        if terminal.clock.agrees:
            return Finding("Clock", "ok", f"{config.terminal.zone}: {iso_time(now)}, as the server's ticks confirm")
    message = f"No fresh tick came to confirm {config.terminal.zone}. Try again when the market is open."
    return Finding("Clock", "warning", message)
