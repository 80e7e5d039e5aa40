"""The daemon's status and events, for Prometheus."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from trader.errors import InputError
from trader.service.status import Status
from trader.settings import Settings
from trader.trading.events import Event

if TYPE_CHECKING:
    from prometheus_client import Metric


class MetricsSettings(Settings):
    """An endpoint for Prometheus."""

    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Serve /metrics on this port, such as 9228."""
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    """The address to listen on. There is no password, so whoever reaches it sees the account's figures."""


class Metrics:
    """A watcher. It keeps the last status, and scrapes are answered from that on other threads."""

    def __init__(self, host: str, port: int) -> None:
        from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

        self._status: Status | None = None
        self._events: Counter[tuple[str, str]] = Counter()
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot serve metrics on {host}:{port}: {error}. Change `[metrics]`.") from error

    def on_event(self, event: Event) -> None:
        self._events[event.level, str(event.code)] += 1

    def on_status(self, status: Status) -> None:
        self._status = status

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def collect(self) -> Iterator[Metric]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        events = CounterMetricFamily("trader_events", "Events since the start.", labels=["level", "code"])
        for labels, count in dict.copy(self._events).items():  # One step, while the trading thread may be counting.
            events.add_metric(labels, count)
        yield events
        if (status := self._status) is None:
            return
        for name, meaning, value in _figures(status):
            yield GaugeMetricFamily(f"trader_{name}", meaning, float(value))
        for name, meaning, label_names, values in _labelled_figures(status):
            family = GaugeMetricFamily(f"trader_{name}", meaning, labels=label_names)
            for label_values, value in values.items():
                family.add_metric(label_values, value)
            yield family


def _figures(status: Status) -> list[tuple[str, str, float]]:
    return [
        ("status_timestamp_seconds", "When the loop last reported.", status["written_at"]),
        ("terminal_up", "Whether the terminal answers.", not status["problem"]),
        ("halted", "Whether a loss limit has stopped trading.", bool(status["halt"])),
        ("paused", "Whether the operator has paused trading.", status["paused"]),
        ("learning", "Whether it was started to learn.", status["learning"]),
        ("balance", "In the account's currency.", status["balance"]),
        ("equity", "In the account's currency.", status["equity"]),
        ("margin", "In use, in the account's currency.", status["margin"]),
        ("day_profit", "Equity gained since the trading day began.", status["day_profit"]),
        ("open_risk", "What our positions would lose at their stops.", status["open_risk"]),
        ("foreign_positions", "Open positions that are not ours.", status["foreign_positions"]),
    ]


def _labelled_figures(status: Status) -> list[tuple[str, str, list[str], dict[tuple[str, ...], float]]]:
    lanes, held = status["symbols"], Counter(position["symbol"] for position in status["positions"])
    identity = status["mode"], status["account"], status["currency"]
    ages = {symbol: lane["last_bar_age_seconds"] for symbol, lane in lanes.items()}
    return [
        ("info", "What is being traded.", ["mode", "account", "currency"], {identity: 1}),
        (
            "loss_allowance",
            "What may still be lost before each limit.",
            ["limit"],
            {(limit,): left for limit, left in status["allowances"].items()},
        ),
        ("positions", "Our open positions.", ["symbol"], {(symbol,): held[symbol] for symbol in lanes}),
        (
            "last_bar_age_seconds",
            "Since the last bar closed.",
            ["symbol"],
            {(symbol,): age for symbol, age in ages.items() if age is not None},
        ),
        (
            "last_decision",
            "Why the last bar was or was not traded.",
            ["symbol", "reason"],
            {(symbol, str(lane["reason"])): 1 for symbol, lane in lanes.items() if lane["reason"]},
        ),
    ]
