"""Every call that is made to the MetaTrader5 package. This runs in the worker process."""

from __future__ import annotations

import difflib
import time
from typing import Any

from .wire import (
    DEMO_MODES,
    FORBIDDEN,
    INVALID,
    MAX_PAGE_BARS,
    TAIL_BARS,
    UNAVAILABLE,
    UNKNOWN,
    BridgeError,
    Json,
    checked_request,
    is_entry,
    short_text,
    whole_number,
)

BAD_ARGUMENTS, AUTO_TRADING_DISABLED, FIRST_IPC_ERROR = -2, -8, -10000
TERMINAL_FORBIDS_ROBOTS = 10027
_YEAR_SECONDS = 366 * 86_400

_TERMINAL_FIELDS = ("trade_allowed", "tradeapi_disabled", "maxbars", "build")
_BAR_FIELDS = ["time", "open", "high", "low", "close", "tick_volume", "spread"]


class Operations:
    """The methods named in `wire.OPERATIONS` take and return JSON values."""

    def __init__(self, package: Any, login: int | None, allow_real_account: bool) -> None:
        self._package = package
        self._login, self._allow_real_account = login, allow_real_account
        self._utc_time = getattr(package, "utc_time", time.time)  # The simulated terminal keeps its own time.
        self.is_attached = False
        """False once the package has lost the terminal, which only a new worker mends."""

    def attach(self, path: str | None, **options: Any) -> None:
        given = {name: value for name, value in options.items() if value}  # The package refuses None.
        if not self._package.initialize(*([path] if path else []), **given):
            raise self._failure("initialize")
        self.is_attached = True

    def status(self) -> Json:
        terminal = self._read("terminal_info")
        if not terminal.connected:
            raise BridgeError(UNAVAILABLE, "The terminal has no connection to the trade server.")
        account = self._read("account_info")._asdict()
        return {
            "terminal": {name: getattr(terminal, name) for name in _TERMINAL_FIELDS},
            "account": account,
            "refusal": self._refusal(account),
        }

    def symbol(self, name: str) -> Json:
        """A specification, with the terminal's own margin and profit for a sample trade, which reveal its rates."""
        status = self.status()
        self._select(name)
        info = self._read("symbol_info", name)
        price = float(info.bid or self._read("copy_rates_from_pos", name, self._package.TIMEFRAME_D1, 0, 1)["close"][0])
        lots = float(min(max(1.0, info.volume_min), info.volume_max))
        margin = max(self._read("order_calc_margin", side, name, lots, price) for side in (0, 1))
        profit = self._read("order_calc_profit", 0, name, lots, price / 2, price)
        sample = {"price": price, "margin_per_lot": margin / lots, "money_per_price": profit / lots / (price / 2)}
        return {**status, "info": info._asdict(), "sample": sample}

    def snapshot(self, timeframes: dict[str, int | None], deals: list[int] | None) -> Json:
        """All that one poll needs. Bars are read first, so that nothing else is older than they are."""
        tails = {name: self._tail(name, code) for name, code in dict(timeframes).items() if code is not None}
        ticks = {name: self._tick_if_known(name) for name in timeframes}
        return {"tails": tails, "ticks": ticks, **self.books(deals), "utc_time": self._utc_time()}

    def books(self, deals: list[int] | None) -> Json:
        """The account, its positions and its deals, read again if a fill came between them."""
        for _ in range(3):
            status = self.status()
            new_deals = self._deals(*deals) if deals else []
            positions = [position._asdict() for position in self._read("positions_get")]
            after = self._read("account_info")
            if all(status["account"][name] == getattr(after, name) for name in ("login", "server", "balance")):
                return {**status, "account": after._asdict(), "deals": new_deals, "positions": positions}
        raise BridgeError(UNAVAILABLE, "The account kept changing while it was read.")

    def tick(self, name: str) -> Json | None:
        tick = self._package.symbol_info_tick(short_text("symbol", name))
        if tick is None:  # Market Watch forgets symbols, above all on reconnecting.
            self._select(name)
            tick = self._package.symbol_info_tick(name)
        return None if tick is None else {"time": tick.time, "bid": tick.bid, "ask": tick.ask}

    def bars(self, name: str, timeframe: int, start: int, count: int) -> Json:
        """`count` bars, back from the one `start` places before the forming bar."""
        status = self.status()
        self._select(name)
        # A request that reaches the terminal's "Max bars in chart" fails, rather than coming back short.
        room = status["terminal"]["maxbars"] - 1 - whole_number("start", start, 2**31)
        count = min(whole_number("count", count, MAX_PAGE_BARS + 1), room)
        code = whole_number("timeframe", timeframe, 2**16)
        rows = _rows(self._read("copy_rates_from_pos", name, code, start, count)) if count > 0 else []
        return {**status, "rows": rows, "is_capped": len(rows) >= room, "tick": self.tick(name)}

    def check(self, request: Json) -> Json:
        """The terminal's opinion of a request, which is not sent. Its retcode is 0 if it is good."""
        result = self._package.order_check(checked_request(request))
        if result is None:
            raise self._failure("order_check")
        return {"retcode": result.retcode, "comment": result.comment}

    def order(self, request: Json, login: int, server: str, until_utc_time: float) -> Json:
        status = self.status()
        if status["refusal"]:
            raise BridgeError(FORBIDDEN, status["refusal"])
        if (status["account"]["login"], status["account"]["server"]) != (login, server):
            raise BridgeError(FORBIDDEN, f"The terminal is no longer on account {login}@{server}.")
        if is_entry(request) and not self._utc_time() <= until_utc_time:
            raise BridgeError(UNAVAILABLE, "The entry reached the terminal too late to be sent.")
        result = self._package.order_send(request)  # Any other form of this call fails, `*args` included.
        if result is not None:
            outcome = {"retcode": result.retcode, "comment": result.comment, "volume": result.volume}
            # `ticket` takes the order's ticket. The deal may come later, and then its position is not told.
            deals = result.order and is_entry(request) and self._package.history_deals_get(ticket=result.order)
            return {**outcome, "position_id": deals[0].position_id if deals else 0}
        code, text = self._package.last_error()
        if code == AUTO_TRADING_DISABLED:
            return {"retcode": TERMINAL_FORBIDS_ROBOTS, "comment": text, "volume": 0.0, "position_id": 0}
        raise self._failure("order_send", INVALID if code == BAD_ARGUMENTS else UNKNOWN)

    def _refusal(self, account: Json) -> str:
        if self._login is not None and account["login"] != self._login:
            return f"The bridge was started for login {self._login}, but the terminal is on {account['login']}."
        if account.get("trade_mode") not in DEMO_MODES and not self._allow_real_account:
            return "This is a real account. To trade it, start the bridge with --allow-real-account."
        return ""

    def _deals(self, since_time: int, known_count: int, known_ticket: int) -> list[Json]:
        """The deals since a time, less those that the client has: `known_count` of them, up to `known_ticket`."""
        # Deals are stamped by the server's clock, so a window that ended at our own "now" could hide the newest.
        window = whole_number("since_time", since_time, 2**32), max(since_time, int(time.time())) + _YEAR_SECONDS
        if self._read("history_deals_total", *window) == known_count:
            return []
        deals = self._read("history_deals_get", *window)
        newer = [deal for deal in deals if deal.ticket > known_ticket]
        return [deal._asdict() for deal in (newer if len(deals) - len(newer) == known_count else deals)]

    def _tick_if_known(self, name: str) -> Json | None:
        """A symbol that the broker has dropped must not hide the account."""
        try:
            return self.tick(name)
        except BridgeError as error:
            if error.kind != INVALID:
                raise
            return None

    def _tail(self, name: str, timeframe: int) -> list[Any] | None:
        code = whole_number("timeframe", timeframe, 2**16)
        rates = self._package.copy_rates_from_pos(short_text("symbol", name), code, 0, TAIL_BARS)
        return None if rates is None else _rows(rates)

    def _select(self, name: str) -> None:
        if self._package.symbol_select(short_text("symbol", name), True):
            return
        self.status()  # Without a connection, no symbol is known.
        offered = {symbol.name.upper(): symbol.name for symbol in self._read("symbols_get")}
        similar = ", ".join(offered[match] for match in difflib.get_close_matches(name.upper(), offered))
        advice = f"It has {similar}." if similar else "See View > Symbols in the terminal."
        raise BridgeError(INVALID, f"The broker has no symbol {name!r}; names must be exact. {advice}")

    def _read(self, function: str, *arguments: Any) -> Any:
        """None is a failure, never "nothing found"."""
        result = getattr(self._package, function)(*arguments)
        if result is None:
            raise self._failure(function)
        return result

    def _failure(self, function: str, kind: str = UNAVAILABLE) -> BridgeError:
        code, text = self._package.last_error()
        if code <= FIRST_IPC_ERROR:
            self.is_attached = False
        return BridgeError(kind, f"The terminal's {function} failed: {text} ({code}).")


def _rows(rates: Any) -> list[Any]:
    return list(rates[_BAR_FIELDS].tolist())
