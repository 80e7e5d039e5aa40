"""The bridge's own record of orders, so that none is sent twice, whatever crashes."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path

from .wire import INVALID, UNAVAILABLE, UNKNOWN, BridgeError, Json

FILE_NAME = "orders.sqlite"
FORMAT = 1
KEEP_SECONDS = 90 * 86_400

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, utc_time REAL NOT NULL, request TEXT NOT NULL, answer TEXT);
CREATE INDEX IF NOT EXISTS orders_by_time ON orders (utc_time);
PRAGMA user_version = {FORMAT};
"""


class OrderRecord:
    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        path = folder / FILE_NAME
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=1, check_same_thread=False)
            # The exclusive lock keeps a second bridge out, and spares the log its shared memory under Wine.
            self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;")
            found_format = self._database.execute("PRAGMA user_version").fetchone()[0]
            if found_format == 0:
                self._database.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            message = f"Cannot open {path}: {error}. Give each bridge a writable --state-dir of its own."
            raise BridgeError(INVALID, message) from error
        if found_format > FORMAT:
            raise BridgeError(INVALID, f"{path} was written by a newer bridge. Use that one, or another --state-dir.")

    def send_once(self, order_id: str, request: Json, send: Callable[[], Json], must_record: bool) -> Json:
        """The answer to `send`, or the recorded one if this id has been seen before."""
        with self._lock:
            try:
                seen = self._database.execute("SELECT answer FROM orders WHERE id = ?", (order_id,)).fetchone()
                if seen is None:
                    self._claim(order_id, request, must_record)
            except sqlite3.Error as error:
                if must_record:
                    message = f"The bridge could not record the entry, so it was not sent: {error}."
                    return BridgeError(UNAVAILABLE, message).answer()
                seen = None
        if seen is not None:
            unanswered = BridgeError(UNKNOWN, "This order has been sent before, and its outcome is not known.")
            return dict(json.loads(seen[0])) if seen[0] else unanswered.answer()
        answer = send()
        # Not synced: if the answer is lost, the order reads as unknown, which is safe.
        with self._lock, contextlib.suppress(sqlite3.Error), self._database:
            self._database.execute("PRAGMA synchronous = NORMAL")
            self._database.execute("UPDATE orders SET answer = ? WHERE id = ?", (json.dumps(answer), order_id))
            self._database.execute("DELETE FROM orders WHERE utc_time < ?", (time.time() - KEEP_SECONDS,))
        return answer

    def _claim(self, order_id: str, request: Json, must_survive_power_cut: bool) -> None:
        self._database.execute(f"PRAGMA synchronous = {'FULL' if must_survive_power_cut else 'NORMAL'}")
        with self._database:
            row = order_id, time.time(), json.dumps(request)
            self._database.execute("INSERT INTO orders VALUES (?, ?, ?, NULL)", row)
