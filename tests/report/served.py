"""A real `trader dashboard`, and a daemon's status to show on it."""

import json
import re
import time
from contextlib import contextmanager

from tests.report.journals import execute
from tests.support import start_trader, wait_for


@contextmanager
def running(*arguments, cwd):
    process = start_trader(*arguments, cwd=cwd)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def serving(folder, cwd, *options):
    """The address of a dashboard on `folder`."""
    with running("dashboard", "--state-dir", folder, "--port", 0, *options, cwd=cwd):
        yield wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+/", (cwd / "trader.log").read_text()))[0]


def write_status(folder, symbol="EURUSD", **changes):
    lane = {
        "timeframe": "H1",
        "last_bar_time": 1704200400,
        "explanation": "An order was placed.",
        "standing": "Proven.",
    }
    held = {"symbol": symbol, "side": "buy", "lots": 0.1, "open_time": 1704204000, "open_price": 1.1}
    status = {
        "written_at": time.time(),
        "phase": "running",
        "problem": "",
        "mode": "live",
        "account": "1@Demo",
        "currency": "USD",
        "server_time": 1704204060,
        "equity": 9950.0,
        "day_profit": -50.0,
        "open_risk": 20.0,
        "allowances": {"daily_loss": 250.0, "drawdown": 950.0},
        "halt": None,
        "paused": False,
        "learning": True,
        "positions": [held | {"stop_loss": 1.098, "take_profit": 0.0, "profit": -1.5}],
        "foreign_positions": 0,
        "symbols": {symbol: lane},
    }
    execute(folder, "INSERT OR REPLACE INTO meta VALUES ('status', ?)", json.dumps(status | changes))
