"""What the tests of alerts, metrics and the watchdog share."""

import json
import socket
from contextlib import contextmanager

from tests.support import HOUR, at, start_trader
from trader.service.status import Status, SymbolStatus


def status_at(now, last_bar_time=None, symbol="EURUSD", reason="no_signal", **changes):
    """A healthy daemon's status, on H1 bars. Times are server times, or text for them."""
    now, last_bar_time = (at(time) if isinstance(time, str) else time for time in (now, last_bar_time))
    last_bar_time = last_bar_time or now // HOUR * HOUR - HOUR
    lane = SymbolStatus(
        timeframe="H1",
        bar_seconds=HOUR,
        last_bar_time=last_bar_time,
        last_bar_age_seconds=now - last_bar_time - HOUR,
        reason=reason,
        explanation=f"Because of {reason}.",
        standing="On probation.",
    )
    money = {"balance": 10_000.0, "equity": 10_012.5, "margin": 50.0, "day_profit": 12.5, "open_risk": 25.0}
    state = {"phase": "running", "problem": "", "halt": None, "paused": False, "learning": True}
    held = {"positions": [], "foreign_positions": 0, "allowances": {"daily_loss": 312.5, "drawdown": 1001.25}}
    account = {"mode": "live", "account": "123@Demo", "currency": "USD"}
    return (
        Status(written_at=1.7e9, server_time=now, symbols={symbol: lane}, **money, **state, **held, **account) | changes
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def playing(market, bar_seconds):
    """Arguments for a daemon that trades `small_market` often."""
    return "--feed", market.file, "--model", market.model, "--from", market.start, "--bar-seconds", bar_seconds


@contextmanager
def daemon_in(folder, *arguments, env=None, **sections):
    """The real daemon, with config sections as keywords."""
    lines = [
        f"{name}.{key} = {json.dumps(value)}" for name, fields in sections.items() for key, value in fields.items()
    ]
    (folder / "config.toml").write_text("\n".join(["format = 1", *lines]))
    daemon = start_trader("run", *arguments, cwd=folder, env=env)
    try:
        yield daemon
    finally:
        daemon.kill()
        daemon.wait()
        print((folder / "trader.log").read_text()[-3000:])
