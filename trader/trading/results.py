"""What a journal says happened: its tables, and the figures that sum it up."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any

import pandas as pd

from trader.broker.protocol import Deal
from trader.market.bars import iso_time
from trader.trading.journal import Journal, read_journal, read_meta
from trader.trading.run_info import RunInfo
from trader.trading.statistics import compute_statistics

# Our positions' deals, and what the account was paid or charged once we had begun.
OUR_DEALS = """
SELECT * FROM deals
WHERE position_id IN (SELECT position_id FROM orders WHERE state IN ('open', 'closed'))
   OR kind IN ('transfer', 'charge') AND time > (SELECT min(time) FROM equity)
ORDER BY time, ticket
"""


@dataclass(frozen=True)
class Results:
    """Tables have the journal's columns, oldest first, with times as server seconds."""

    info: RunInfo
    trades: pd.DataFrame
    equity: pd.DataFrame
    """The start, then a row for each bar."""
    decisions: pd.DataFrame
    learning: pd.DataFrame
    events: pd.DataFrame
    deals: list[Deal]
    ambiguous_trades: int | None
    """Counted as stopped because one bar touched both levels; None on a real terminal."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Ready for JSON."""
        deposit, equity = float(self.equity["balance"].iloc[0]), self.equity.iloc[1:]
        statistics = compute_statistics(
            self.deals, deposit, equity["time"], equity["equity"], equity["lowest_equity"], equity["margin"]
        )
        times = self.decisions["bar_time"]
        first, last = (int(times.min()), int(times.max())) if len(times) else (None, None)
        return {
            "mode": self.info.mode,
            "symbols": list(self.info.symbols),
            "first": None if first is None else iso_time(first),
            "last": None if last is None else iso_time(last),
            "currency": self.info.currency,
            "in_sample": first is not None and last is not None and self.info.is_in_sample(first, last),
            "generated": self.info.generated,
            "learn": self.info.learn,
            **statistics,
            "bars": len(times),
            "spread_cost": round(float(self.trades["spread_cost"].sum()), 2),
            "ambiguous_trades": self.ambiguous_trades,
            "reasons": self.decisions["reason"].value_counts().to_dict(),
        }


def read_results(connection: sqlite3.Connection) -> Results:
    def table(query: str) -> pd.DataFrame:
        return pd.read_sql_query(f"SELECT * FROM {query}", connection)

    return Results(
        info=RunInfo(**read_meta(connection, "run")),
        trades=table("trades"),
        equity=table("equity ORDER BY time"),
        decisions=table("decisions ORDER BY symbol, bar_time"),
        learning=table("learning ORDER BY symbol, bar_time"),
        events=table("events ORDER BY rowid"),
        deals=list(starmap(Deal, connection.execute(OUR_DEALS))),
        ambiguous_trades=(read_meta(connection, "simulated_broker") or {}).get("ambiguous_exits"),
    )


def load_results(folder: Path) -> Results:
    """Of a replay's or a daemon's folder. The daemon may be running."""
    with read_journal(folder) as connection:
        return read_results(connection)


def take_results(journal: Journal) -> Results:
    """Read a finished replay's journal, and close it."""
    with closing(journal):
        return read_results(journal.connection)
