"""The SQLite journal: every decision, order, deal and event, and the state needed to carry on after a crash."""

import json
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import batched, chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

from trader.errors import InputError

JOURNAL_FORMAT = 1
JOURNAL_NAME = "journal.sqlite"
_ROWS_A_STATEMENT = 20
"""A statement of many rows takes half the time for each."""

type Row = tuple[Any, ...]

SCHEMA = f"""
BEGIN;
CREATE TABLE meta (key TEXT PRIMARY KEY, json TEXT);
CREATE TABLE decisions (
    symbol TEXT, bar_time INTEGER, open REAL, high REAL, low REAL, close REAL, tick_volume REAL, spread_points REAL,
    reason TEXT, signal REAL, detail TEXT, PRIMARY KEY (symbol, bar_time)
) WITHOUT ROWID;
CREATE TABLE orders (
    id TEXT PRIMARY KEY, symbol TEXT, side INTEGER, lots REAL, price REAL, stop_loss REAL, take_profit REAL,
    magic INTEGER, bar_time INTEGER, time INTEGER, spread_cost REAL, hold_bars INTEGER, due_bar_count INTEGER,
    state TEXT, position_id INTEGER, open_lots REAL, close_reason TEXT
);
CREATE TABLE deals (
    ticket INTEGER PRIMARY KEY, time INTEGER, kind TEXT, position_id INTEGER, symbol TEXT, side INTEGER, lots REAL,
    price REAL, profit REAL, commission REAL, swap REAL, magic INTEGER, cause TEXT, comment TEXT
);
CREATE INDEX deals_by_position ON deals (position_id);
CREATE TABLE equity (
    time INTEGER PRIMARY KEY, balance REAL, equity REAL, lowest_equity REAL, margin REAL, transfers REAL
);
CREATE TABLE learning (
    symbol TEXT, bar_time INTEGER, critic_loss REAL, predicted_reward REAL, realised_reward REAL, action_spread REAL,
    PRIMARY KEY (symbol, bar_time)
) WITHOUT ROWID;
CREATE TABLE events (time INTEGER, level TEXT, code TEXT, message TEXT, symbol TEXT);
CREATE VIEW trades AS
SELECT
    o.symbol,
    iif(o.side > 0, 'buy', 'sell') AS side,
    round(total(d.entry_lots), 8) AS lots,
    min(d.time) AS open_time,
    round(total(d.entry_lots * d.price) / total(d.entry_lots), 8) AS open_price,
    o.stop_loss,
    o.take_profit,
    max(d.time) AS close_time,
    round(total(d.exit_lots * d.price) / total(d.exit_lots), 8) AS close_price,
    o.close_reason AS exit_reason,
    round(total(d.profit + d.commission + d.swap), 2) AS profit,
    round(total(d.commission), 2) AS commission,
    round(total(d.swap), 2) AS swap,
    o.spread_cost,
    o.price AS quoted_price,
    o.bar_time,
    o.hold_bars,
    max(d.comment) FILTER (WHERE d.kind = 'exit') AS comment
FROM orders AS o JOIN (
    -- Some brokers close and reopen a position at rollover. Those deals count for money, but not for size or price.
    SELECT
        *,
        iif(cause = 'broker' AND EXISTS (
            SELECT 1 FROM deals AS earlier
            WHERE earlier.position_id = deals.position_id AND earlier.ticket < deals.ticket AND earlier.kind = 'entry'
        ), 0, lots * (kind = 'entry')) AS entry_lots,
        iif(cause = 'broker' AND EXISTS (
            SELECT 1 FROM deals AS later
            WHERE later.position_id = deals.position_id AND later.ticket > deals.ticket
                AND later.kind = 'entry' AND later.cause = 'broker'
        ), 0, lots * (kind = 'exit')) AS exit_lots
    FROM deals
) AS d ON d.position_id = o.position_id
WHERE o.state = 'closed'
GROUP BY o.id
ORDER BY open_time, o.symbol, o.side;
PRAGMA user_version = {JOURNAL_FORMAT};
COMMIT;
"""


class Journal:
    """Rows wait in memory until `commit`, which writes all or none. If it fails, they wait for the next one."""

    def __init__(self, path: Path | None, *, durable: bool) -> None:
        """With no path it lives in memory. `durable` commits survive a power cut."""
        with _damage_named(path):
            # The daemon opens it on one thread and then uses it on the scheduler's, never on both at once.
            self.connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
            self.close = weakref.finalize(self, self.connection.close)  # Also when opening or a replay fails.
            is_new = _format_of(self.connection, path) == 0
            self.connection.execute(f"PRAGMA journal_mode = {'WAL' if durable else 'MEMORY'}")
            self.connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            if is_new:
                self.connection.executescript(SCHEMA)
        self._waiting: defaultdict[str, dict[object, Row | Callable[[], Row]]] = defaultdict(dict)

    @property
    def has_waiting_rows(self) -> bool:
        return bool(self._waiting)

    def put(self, table: str, key: object, row: Row | Callable[[], Row]) -> None:
        """Add a row, in place of any earlier one with that key. One that changes often can be made at the commit."""
        self._waiting[table][key] = row

    def put_meta(self, key: str, value: object) -> None:
        self.put("meta", key, (key, json.dumps(value)))

    def meta(self, key: str) -> Any:
        return read_meta(self.connection, key)

    def commit(self) -> None:
        with self.connection:
            for table, rows in self._waiting.items():
                self._insert(table, [row() if callable(row) else row for row in rows.values()])
        self._waiting.clear()

    def _insert(self, table: str, rows: list[Row]) -> None:
        places = f"({','.join('?' * len(rows[0]))})"
        statement = f"INSERT OR REPLACE INTO {table} VALUES {places}"
        if in_bulk := len(rows) - len(rows) % _ROWS_A_STATEMENT:
            values = batched(chain.from_iterable(rows[:in_bulk]), _ROWS_A_STATEMENT * len(rows[0]), strict=True)
            self.connection.executemany(statement + f",{places}" * (_ROWS_A_STATEMENT - 1), values)
        self.connection.executemany(statement, rows[in_bulk:])


@contextmanager
def read_journal(folder: Path) -> Iterator[sqlite3.Connection]:
    """One consistent, read-only view of a replay's or daemon's journal. It never blocks the writer."""
    path = folder / JOURNAL_NAME
    missing = InputError(f"{folder} holds no journal. Name the folder of a replay, or a daemon's state folder.")
    if not path.is_file():
        raise missing
    uri = f"file:{quote(bytes(path.resolve()))}?mode=ro"  # `as_uri` would load an HTTP client, and slow `status`.
    with _damage_named(path), closing(sqlite3.connect(uri, uri=True)) as connection:
        connection.execute("BEGIN")
        if not _format_of(connection, path) or read_meta(connection, "run") is None:
            raise missing
        yield connection


def read_meta(connection: sqlite3.Connection, key: str) -> Any:
    """A stored value, or None."""
    row = connection.execute("SELECT json FROM meta WHERE key = ?", (key,)).fetchone()
    return json.loads(row[0]) if row else None


def _format_of(connection: sqlite3.Connection, path: Path | None) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > JOURNAL_FORMAT:
        raise InputError(f"{path} has journal format {version}, from a later release. Upgrade trader.")
    return version


@contextmanager
def _damage_named(path: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"The journal {path} cannot be used: {error}. Check the folder's permissions and free space, "
            "or restore the file from a backup."
        ) from error
