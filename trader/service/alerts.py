"""Tells the user what the daemon does, and when a unit has failed."""

import re
import socket
import time
from collections.abc import Iterable, Sequence

from trader.errors import InputError
from trader.service.alert_channels import Channel, Heartbeat, Outbox
from trader.service.alert_limit import RateLimit, Stamp
from trader.service.alert_rules import Alert, AlertRules, one_line
from trader.service.alert_settings import AlertSettings
from trader.service.status import Status
from trader.trading.config import TradingConfig
from trader.trading.events import Event

MOST_WAITING = 100
RETRY_SECONDS = (5.0, 30.0, 120.0, 300.0, 600.0)
"""The outage that an alert reports may also be what keeps it from being sent."""
PARTING_SECONDS = 2.0
"""The most that the last alerts are waited for, once everything has been saved."""
_FAILURES = {"watchdog": "was stuck, and was killed", "oom-kill": "ran out of memory", "timeout": "timed out"}


class Alerts:
    """A watcher. On the trading thread it only decides and queues; each channel sends on its own thread."""

    def __init__(self, settings: AlertSettings, config: TradingConfig, channels: Sequence[Channel]) -> None:
        spacing_seconds = 60 * settings.spacing_minutes
        self._rules, self._limit = AlertRules(settings, config), RateLimit(spacing_seconds)
        self._outboxes = [Outbox(channel.name, channel.send, MOST_WAITING, RETRY_SECONDS) for channel in channels]
        self._signature = _host_line()
        self._start_stamp = Stamp("started")
        self._is_restarting_often = self._start_stamp.is_within(spacing_seconds)

    def on_event(self, event: Event) -> None:
        if event.code == "started":
            if self._is_restarting_often:
                return
            self._start_stamp.renew()
        self._offer(self._rules.on_event(event))

    def on_status(self, status: Status) -> None:
        self._signature = one_line(f"{status['mode'].capitalize()} on {status['account']}. {_host_line()}")
        self._offer(self._rules.on_status(status))

    def close(self) -> None:
        self._post(self._limit.take_all())
        for outbox in self._outboxes:
            outbox.close()
        deadline = time.monotonic() + PARTING_SECONDS
        for outbox in self._outboxes:
            outbox.join(max(deadline - time.monotonic(), 0.0))

    def _offer(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            self._limit.add(alert)
        self._post(self._limit.take_due(time.monotonic()))

    def _post(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            for outbox in self._outboxes:
                outbox.put(alert._replace(lines=(*alert.lines, self._signature)))


class Pulse:
    """A watcher. Only a status sets off a heartbeat, and none is retried, so a stuck loop falls silent."""

    def __init__(self, heartbeat: Heartbeat, seconds: float) -> None:
        self._outbox: Outbox[None] = Outbox(heartbeat.name, heartbeat.send, 1, ())
        self._seconds, self._next_at = seconds, time.monotonic()

    def on_event(self, event: Event) -> None:
        pass

    def on_status(self, status: Status) -> None:
        if status["phase"] != "stopped" and time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + self._seconds
            self._outbox.put(None)

    def close(self) -> None:
        self._outbox.close()


def trial_alert(message: str) -> Alert:
    return Alert("info", "test", (one_line(f"Test: {message}"), _host_line()))


def failure_alert(failure: str, config_problem: str) -> tuple[Alert, Stamp]:
    """`failure` is UNIT:RESULT:STATUS, the last two being systemd's $SERVICE_RESULT and $EXIT_STATUS."""
    if not (found := re.fullmatch(r"(\w[\w.-]*):([\w-]+):([\w+-]*)", failure)):
        raise InputError("--failure takes UNIT:RESULT:STATUS, as in trader:exit-code:2.")
    unit, result, status = found.groups()
    what = _FAILURES.get(result, f"failed ({f'{result} {status}'.strip()})")
    if (result, status) == ("exit-code", "2"):
        what = "refused its settings, its account or its files"
    lines = [f"The unit {unit} {what}. It will be started again. To see why: journalctl -eu {unit}"]
    if config_problem:
        lines.append(one_line(f"Config: {config_problem}"))
    lines += ["Open positions keep their stops at the broker; the loss limits wait for the restart.", _host_line()]
    return Alert("error", "service_failed", tuple(lines)), Stamp(unit)


def _host_line() -> str:
    return f"From {socket.gethostname()}."
