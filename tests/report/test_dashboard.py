import socket
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from tests.report.journals import MARKUP, change_run, execute, replay_into
from tests.report.pages import parse, text_of
from tests.report.served import serving, write_status
from tests.support import random_bars, run_trader, wait_for
from trader.errors import InputError
from trader.service.dashboard import Dashboard, dashboard_server
from trader.trading.journal import JOURNAL_NAME, Journal


def daemon_folder(folder):
    change_run(replay_into(folder, random_bars(60)), mode="live")
    execute(folder, "PRAGMA journal_mode = WAL")
    write_status(folder)
    return folder


def update(folder, client=None, **query):
    client = client or httpx.Client(transport=httpx.WSGITransport(Dashboard(folder)))
    return client.get("http://localhost/update", params=query).json()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = daemon_folder(tmp_path_factory.mktemp("served"))
    with serving(folder, folder, "--allow-host", "Box.example") as address, httpx.Client(trust_env=False) as client:
        client.base_url, client.timeout = address, 120
        yield folder, client


def test_the_three_answers_stand_above_the_reports_views(served):
    folder, client = served
    write_status(folder)

    page = parse(client.get("/").text)

    assert "Running, learning" in text_of(page, "alive")
    assert "How much can I still lose? 250.00 USD" in text_of(page, "allowances")
    assert "An order was placed. Proven." in text_of(page, "why")
    assert "Buy 0.1 2024-01-02 14:00 1.10000 1.09800 none -1.50" in text_of(page, "positions")
    assert "Total net profit" in text_of(page, "statistics")


@pytest.mark.parametrize(
    ("host", "code"),
    [
        *((host, 200) for host in ("localhost:9000", "127.0.0.1", "[::1]:1", "box.example")),
        *((host, 403) for host in ("other.example", "localhost.other.example", "127.0.0.1.example:80", "")),
    ],
)
def test_only_its_own_names_are_answered(served, host, code):
    assert served[1].get("/update", headers={"Host": host}).status_code == code


def test_it_only_reads_and_only_on_loopback(served):
    folder, client = served
    before = (folder / JOURNAL_NAME).read_bytes()

    assert {client.request(method, "/").status_code for method in ("POST", "PUT", "DELETE")} == {405}
    assert client.get(f"/{JOURNAL_NAME}").status_code == 404
    assert client.get("/update").status_code == 200
    assert (folder / JOURNAL_NAME).read_bytes() == before
    sockets = [each for child in psutil.Process().children() for each in child.net_connections()]
    assert {each.laddr.ip for each in sockets if each.laddr.port == client.base_url.port} == {"127.0.0.1"}


def test_a_stalled_reader_holds_no_lock_and_a_writer_does_not_stall_it(served):
    folder, client = served
    address = urlsplit(str(client.base_url))
    with socket.create_connection((address.hostname, address.port)) as stalled:
        stalled.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stalled.recv(12) == b"HTTP/1.1 200"
        with closing(sqlite3.connect(folder / JOURNAL_NAME, timeout=0)) as writer:
            writer.execute("INSERT INTO events VALUES (0, 'info', 'started', 'Not yet committed.', '')")
            assert "Not yet committed." not in client.get("/").text
            writer.commit()
            is_blocked, *_ = writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    assert not is_blocked


def test_the_views_are_sent_again_only_when_the_journal_has_changed(tmp_path):
    client = httpx.Client(transport=httpx.WSGITransport(Dashboard(daemon_folder(tmp_path))))
    [version] = parse(update(tmp_path, client)["status"]).xpath("//@data-version")

    write_status(tmp_path, paused=True)
    unchanged = update(tmp_path, client, version=version)
    execute(tmp_path, "INSERT INTO events VALUES (0, 'info', 'pause', 'The operator asked.', '')")

    assert unchanged["content"] is None
    assert "Paused" in unchanged["status"]
    assert "The operator asked." in wait_for(lambda: update(tmp_path, client, version=version)["content"])


@pytest.mark.parametrize(
    ("changes", "words", "lamp"),
    [
        ({"written_at": 0}, "Not answering", "error"),
        ({"phase": "stopped"}, "Stopped", "error"),
        ({"halt": "drawdown"}, "Halted by the drawdown limit", "error"),
        ({"phase": "waiting", "problem": MARKUP}, f"Waiting {MARKUP}", "warning"),
    ],
)
def test_trouble_is_never_shown_in_green(tmp_path, changes, words, lamp):
    write_status(daemon_folder(tmp_path), **changes)

    page = parse(update(tmp_path)["status"])

    assert words in text_of(page, "alive")
    assert lamp in page.find_class("lamp")[0].classes


def test_it_waits_for_a_daemon_that_is_still_training(tmp_path):
    Journal(tmp_path / JOURNAL_NAME, durable=True).close()

    assert "No daemon has reported" in update(tmp_path)["status"]


def test_a_wrong_folder_and_a_busy_port_are_refused(served, tmp_path):
    assert "--state-dir" in run_trader("dashboard", cwd=tmp_path, code=2).stderr
    with pytest.raises(InputError, match="--port"):
        dashboard_server(served[0], served[1].base_url.port)
