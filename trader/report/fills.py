"""Sends a daemon's orders again, to the simulated broker, and compares the fills."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from trader.broker.protocol import Deal, DealKind, Order
from trader.market.bars import Bars, Floats
from trader.report.curves import AccountCurves, journal_bars
from trader.report.wording import counted, number, signed
from trader.rules.values import Side
from trader.trading.book import State
from trader.trading.config import TradingConfig
from trader.trading.markets import Market
from trader.trading.replay import play_back
from trader.trading.results import Results

LEVELS = ("stop_loss", "take_profit")
AMPLE_BALANCE = 1e9
"""The orders were already sized on the real account, so the simulated one must never run short of margin."""
COLUMNS = ("symbol", "side", "bar_time", "open_price", "close_price", "exit_reason", "profit")


@dataclass(frozen=True)
class Fills:
    account: AccountCurves
    """The account, had the simulator filled the orders that the broker did."""
    pairs: pd.DataFrame
    """The closed trades, each with its twin's `_simulated` columns, and points lost at `entry_slip` and `exit_slip`."""
    refused_orders: int
    """Rejected by the broker, or lost on the way."""
    refused_profit: float
    """What those would have made."""

    def verdict(self, currency: str) -> str:
        if not len(self.pairs):
            return "No trade has closed yet, so there are no fills to compare."
        actual, simulated = self.pairs["profit"].sum(), self.pairs["profit_simulated"].sum()
        trades, gap = counted(len(self.pairs), "closed trade"), (simulated - actual) / len(self.pairs)
        if (self.pairs["profit"] - self.pairs["profit_simulated"]).abs().max() < 0.005:
            return f"The simulator agrees to the cent on {trades}."
        return (
            f"The {trades} made {signed(actual)} {currency}, and {signed(simulated)} in the simulator, "
            f"which is {number(abs(gap))} a trade too {'hopeful' if gap > 0 else 'cautious'}."
        )

    def by_symbol(self) -> list[dict[str, Any]]:
        return [
            {
                "symbol": symbol,
                "trades": len(pairs),
                "entry_slip": pairs["entry_slip"].mean(),
                "exit_slip": None if pairs["exit_slip"].isna().all() else pairs["exit_slip"].mean(),
                "other_exits": int(pairs["exit_slip"].isna().sum()),
                "profit": pairs["profit"].sum(),
                "simulated_profit": pairs["profit_simulated"].sum(),
            }
            for symbol, pairs in self.pairs.groupby("symbol")
        ]


def simulator_config(results: Results, balance: float) -> TradingConfig:
    """The run's own settings, on a simulated account in its currency."""
    recorded = TradingConfig(**results.info.settings)
    return recorded.changed(account={"balance": balance, "currency": results.info.currency})


def compare_fills(results: Results, orders: pd.DataFrame) -> Fills:
    """`orders` is the journal's table."""
    config = simulator_config(results, AMPLE_BALANCE).changed(account={"mode": "hedging"})
    markets = [Market(results.info.symbols[name].spec, bars) for name, bars in journal_bars(results).items()]
    actual, trades = AccountCurves.of(results), results.trades
    keys = ["symbol", "side", "bar_time"]
    orders = orders.assign(side=np.where(orders["side"] > 0, "buy", "sell"))
    orders = orders.merge(trades[[*keys, "lots", "close_time"]], "left", keys, suffixes=("_asked", ""))
    orders["lots"] = orders["lots"].fillna(orders["lots_asked"])
    refused = orders[orders["state"].isin([State.REJECTED, State.LOST])]

    simulated, profit = _simulate(config, markets, orders[orders["state"].isin([State.OPEN, State.CLOSED])], actual)
    refused_profit = _simulate(config, markets, refused, actual)[1][-1] if len(refused) else 0.0
    pairs = trades.merge(simulated, on=keys, suffixes=("", "_simulated"))
    points = pairs["symbol"].map({name: each.spec.point for name, each in results.info.symbols.items()}).astype(float)
    scale = np.where(pairs["side"] == "buy", 1, -1) / points
    exits = [pairs[name].where(pairs[name].isin(LEVELS), "") for name in ("exit_reason", "exit_reason_simulated")]
    pairs["entry_slip"] = (pairs["open_price"] - pairs["open_price_simulated"]) * scale
    pairs["exit_slip"] = ((pairs["close_price_simulated"] - pairs["close_price"]) * scale).where(exits[0] == exits[1])
    equity = actual.equity[0] + actual.transfers + profit
    account = AccountCurves(actual.time, equity, equity, equity, actual.transfers)
    return Fills(account, pairs, len(refused), float(refused_profit))


def _simulate(
    config: TradingConfig, markets: list[Market], orders: pd.DataFrame, actual: AccountCurves
) -> tuple[pd.DataFrame, Floats]:
    """The trades that come of `orders`, and their running profit at each of `actual`'s times."""
    if not len(orders):
        return pd.DataFrame(columns=COLUMNS), np.zeros(len(actual.time))
    bars = {market.spec.name: market.bars for market in markets}
    entries: defaultdict[int, list[Any]] = defaultdict(list)
    for row in orders.itertuples():
        entries[_open_after(bars[str(row.symbol)], row, 0)].append(row)
    playback = play_back(config, markets, min(entries))
    broker, sent = playback.broker, {}
    due: dict[Any, Any] = {}
    times, equity = [0], [AMPLE_BALANCE]
    while True:
        now = playback.now()
        for position in broker.positions():
            if due[position.id] <= now:
                broker.close(position)
        times.append(now)
        equity.append(broker.account().equity)
        if playback.finished:
            break
        for row in entries.get(now, ()):
            side = Side(1 if row.side == "buy" else -1)
            order = Order(row.id, row.symbol, side, row.lots, row.price, row.stop_loss, row.take_profit, row.magic)
            position_id = broker.open(order).position_id
            sent[position_id], due[position_id] = row, _closing_time(bars[row.symbol], row)
        playback.advance()
    profit: Floats = np.array(equity)[np.searchsorted(times, actual.time, "right") - 1] - AMPLE_BALANCE
    return _trades(list(broker.new_deals()), sent), profit.round(2)


def _open_after(bars: Bars, order: Any, held_bars: int) -> int:
    """The open at which an order has been held that long; past the last bar, its end."""
    row = bars.count_before(order.bar_time + 1) + held_bars
    return int(bars.time[row] if row < len(bars) else bars.time[-1] + bars.timeframe.seconds - 1)


def _closing_time(bars: Bars, order: Any) -> float:
    """When the position is closed, unless a level comes first. Bars can place a real close only at an open."""
    if order.state == State.CLOSED and order.close_reason not in (*LEVELS, "holding_time"):
        return float(order.close_time - bars.timeframe.seconds // 2)
    has_run_out = bars.count_before(order.bar_time + 1) + order.hold_bars < len(bars) + (order.state == State.CLOSED)
    return _open_after(bars, order, order.hold_bars) if order.hold_bars and has_run_out else float("inf")


def _trades(deals: list[Deal], sent: dict[int, Any]) -> pd.DataFrame:
    entries = {deal.position_id: deal for deal in deals if deal.kind == DealKind.ENTRY}
    rows = []
    for deal in deals:
        if deal.kind == DealKind.EXIT:
            entry, order = entries[deal.position_id], sent[deal.position_id]
            profit = round(entry.net + deal.net, 2)
            rows.append((order.symbol, order.side, order.bar_time, entry.price, deal.price, str(deal.cause), profit))
    return pd.DataFrame(rows, columns=COLUMNS)
