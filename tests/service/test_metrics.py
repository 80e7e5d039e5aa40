import contextlib
import socket
import subprocess
import sys

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.watched import daemon_in, free_port, playing, status_at
from tests.support import wait_for
from trader.errors import InputError
from trader.service.settings import ServiceConfig
from trader.trading.events import Event
from trader.trading.journal import read_journal


def scrape(port):
    """Each sample by its name and its labels' values; none while nothing listens."""
    with contextlib.suppress(httpx.ConnectError):
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, timeout=60).text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {
            (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value for sample in samples
        }
    return {}


@pytest.fixture
def served():
    port = free_port()
    (metrics,) = ServiceConfig(metrics={"port": port}).watchers()
    with contextlib.closing(metrics):
        yield metrics, port


def test_it_serves_the_last_status_and_counts_events(served):
    metrics, port = served
    assert ("trader_equity",) not in scrape(port)
    for code in ("opened", "opened", "closed"):
        metrics.on_event(Event(0, "trade", code, ""))
    held = [{"symbol": "EURUSD"}] * 2
    metrics.on_status(status_at("2024-01-03 10:20", halt="drawdown", problem="No bridge", positions=held))
    expected = {
        ("trader_equity",): 10_012.5,
        ("trader_balance",): 10_000,
        ("trader_halted",): 1,
        ("trader_paused",): 0,
        ("trader_terminal_up",): 0,
        ("trader_loss_allowance", "daily_loss"): 312.5,
        ("trader_positions", "EURUSD"): 2,
        ("trader_last_bar_age_seconds", "EURUSD"): 1200,
        ("trader_last_decision", "no_signal", "EURUSD"): 1,
        ("trader_info", "123@Demo", "USD", "live"): 1,
        ("trader_events_total", "opened", "trade"): 2,
    }
    assert expected.items() <= scrape(port).items()


def test_a_symbol_stays_one_label(served):
    metrics, port = served
    symbol = 'X"} 1\ntrader_halted 1\n# \\'
    metrics.on_status(status_at("2024-01-03 10:20", symbol=symbol))
    assert {("trader_positions", symbol): 0, ("trader_halted",): 0}.items() <= scrape(port).items()


def test_it_listens_on_loopback_alone(served):
    sockets = psutil.Process().net_connections()
    assert [each.laddr.ip for each in sockets if each.laddr.port == served[1]] == ["127.0.0.1"]


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match=r"in use.*\[metrics\]"):
        ServiceConfig(metrics={"port": taken.getsockname()[1]}).watchers()


def test_by_default_nothing_listens_and_no_library_for_it_is_loaded():
    program = (
        "import sys; from trader.config import Config; "
        "print(Config().watchers(), {'apprise', 'prometheus_client'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[] set()\n"


def test_the_real_daemons_metrics_agree_with_its_journal(small_market, tmp_path):
    port = free_port()
    with daemon_in(tmp_path, *playing(small_market, 0.05), metrics={"port": port}):
        wait_for(lambda: scrape(port).get(("trader_events_total", "closed", "trade"), 0) >= 3)
        (tmp_path / "state/flatten.command").touch()
        wait_for(lambda: scrape(port)["trader_paused",])
        samples = scrape(port)
        with read_journal(tmp_path / "state") as journal:
            trades, profit = journal.execute("SELECT count(*), total(profit) FROM trades").fetchone()
    assert samples["trader_events_total", "closed", "trade"] == trades
    assert samples["trader_equity",] == pytest.approx(10_000 + profit, abs=0.005)
