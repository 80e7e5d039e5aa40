"""Which alerts are raised, and how they reach a real server on loopback."""

import contextlib
import logging
import re
import threading
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.service.watched import daemon_in, playing, status_at
from tests.service.webhook import SECRET, Webhook
from tests.support import HOUR, at, run_trader, wait_for
from trader.errors import InputError
from trader.service.alert_channels import Outbox
from trader.service.alert_limit import BURST, RateLimit
from trader.service.alert_rules import Alert, AlertRules
from trader.service.settings import ServiceConfig
from trader.trading.events import Event
from trader.trading.journal import read_journal

NOON = at("2024-01-03 12:00")
HALT = Event(NOON, "error", "halted", "The daily loss limit was reached.")


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server


def raised(happenings, alerts=(), **sections):
    config = ServiceConfig(alerts=dict(alerts), **sections)
    rules = AlertRules(config.alerts, config)
    return [
        alert for each in happenings for alert in (rules.on_event if isinstance(each, Event) else rules.on_status)(each)
    ]


def codes(happenings, alerts=(), **sections):
    return [alert.code for alert in raised(happenings, {"daily_summary": False, **dict(alerts)}, **sections)]


def watcher(**alerts):
    (only,) = ServiceConfig(alerts=alerts).watchers()
    return contextlib.closing(only)


def test_every_event_is_an_alert_but_trades_only_if_wanted():
    troubles = ["halted", "rejected", "terminal_lost", "learning_stopped"]
    events = [*(Event(NOON, "warning", code, "") for code in troubles), Event(NOON, "trade", "opened", "")]
    assert codes(events) == troubles
    assert codes(events, {"trades": True}) == [*troubles, "opened"]


@pytest.mark.parametrize(
    ("now", "last_bar", "sections", "is_stale"),
    [
        ("2024-01-03 12:14", "2024-01-03 10:00", {}, False),
        ("2024-01-03 12:15", "2024-01-03 10:00", {}, True),
        ("2024-01-03 12:15", "2024-01-03 10:00", {"alerts": {"stale_minutes": 0}}, False),
        ("2024-01-06 12:00", "2024-01-05 22:00", {}, False),
        ("2024-01-06 12:00", "2024-01-05 22:00", {"alerts": {"open_on_weekends": True}}, True),
        ("2024-01-08 01:14", "2024-01-05 22:00", {}, False),
        ("2024-01-08 01:15", "2024-01-05 22:00", {}, True),
        ("2024-01-08 01:30", "2024-01-05 23:00", {}, False),
        ("2024-12-25 12:00", "2024-12-24 22:00", {}, False),
        ("2024-01-05 23:30", "2024-01-05 20:00", {"terminal": {"zone": "UTC"}}, False),
        ("2024-01-07 23:30", "2024-01-05 20:00", {"terminal": {"zone": "UTC"}}, True),
        ("2024-01-03 12:00", "2024-01-02 21:00", {"risk": {"hours": ["16:30-23:00"]}}, False),
        ("2024-01-03 16:45", "2024-01-02 21:00", {"risk": {"hours": ["16:30-23:00"]}}, True),
    ],
)
def test_bars_are_stale_only_in_market_hours(now, last_bar, sections, is_stale):
    assert codes([status_at(now, last_bar)], **sections) == ["stale_bars"] * is_stale


@pytest.mark.parametrize("first_hour", [0, 1], ids=["currency", "gold"])
def test_two_healthy_weeks_raise_one_summary_a_trading_day_and_nothing_else(first_hour):
    statuses, forming, closed = [], at("2024-01-05 23:00"), at("2024-01-05 22:00")
    for now in range(at("2024-01-06"), at("2024-01-21"), 300):
        if (now // 86400 + 3) % 7 < 5 and now % 86400 >= first_hour * HOUR and now >= forming + HOUR:
            forming, closed = now // HOUR * HOUR, forming  # A bar closes at the next one's first tick.
        statuses.append(status_at(now, closed))
    assert [alert.code for alert in raised(statuses, {"idle_days": 0})] == ["daily_summary"] * 10


def test_stale_bars_are_told_once_and_so_is_their_return():
    late = [status_at(NOON + minutes * 60, NOON - 2 * HOUR) for minutes in range(0, 180, 5)]
    assert codes([*late, status_at(NOON + 3 * HOUR), status_at(NOON + 4 * HOUR)]) == ["stale_bars", "bars_back"]


def test_a_lost_terminal_is_not_also_stale_bars():
    assert codes([status_at(NOON, NOON - 9 * HOUR, phase="waiting", problem="No bridge")]) == []


def test_idleness_counts_from_the_last_position_and_gives_the_reason():
    days = [status_at(NOON + day * 24 * HOUR, reason="wide_spread") for day in range(20)]
    days.insert(4, Event(NOON + 3 * 24 * HOUR, "trade", "opened", ""))
    first, second = raised(days, {"daily_summary": False})
    assert first.lines[0] == "2024-01-13 12:00: No position has been opened since 2024-01-06 12:00."
    assert second.lines[0] == "2024-01-20 12:00: No position has been opened since 2024-01-06 12:00."
    assert "wide_spread" in first.lines[1]


def test_the_summary_has_the_ended_trading_days_figures():
    opened, closed = (Event(NOON, "trade", code, "") for code in ("opened", "closed"))
    day = [status_at(NOON), opened, opened, closed, status_at("2024-01-03 16:59", day_profit=-1234.5)]
    next_day = [opened._replace(time=at("2024-01-03 17:00")), status_at("2024-01-03 17:00", day_profit=0.0)]
    (summary,) = raised([*day, *next_day], risk={"day_starts": "17:00"})
    assert summary.lines[:3] == (
        "2024-01-03 16:59: The day's result is -1,234.50 USD.",
        "Equity is 10,012.50. Can lose 312.50 to daily loss, 1,001.25 to drawdown.",
        "Opened 2 and closed 1; 0 still open.",
    )


@given(st.lists(st.tuples(st.floats(0, 200), st.sampled_from(["terminal_lost", "terminal_back"])), max_size=150))
def test_the_limit_holds_counts_every_alert_and_ends_on_the_present_state(happenings):
    limit, now, sent = RateLimit(600), 0.0, []
    for number, (pause, code) in enumerate(happenings):
        now += pause
        limit.add(Alert("error", code, (f"#{number}",)))
        sent += limit.take_due(now)
        assert len(sent) <= BURST + now / 600 + 1e-9
    sent += limit.take_due(now + 601)
    lines = [line for alert in sent for line in alert.lines]
    assert sum(1 if line[0] == "#" else int(line.split()[0]) for line in lines) == len(happenings)
    assert not happenings or (sent[-1].code, lines[-1]) == (happenings[-1][1], f"#{len(happenings) - 1}")


def test_a_flood_of_rejections_is_gathered_and_does_not_hold_back_a_halt(webhook):
    with watcher(urls=webhook.url()) as alerts:
        for number in range(1000):
            alerts.on_event(Event(NOON, "warning", "rejected", f"Number {number}", "EURUSD"))
        alerts.on_event(HALT)
        wait_for(lambda: "halted" in webhook.titles())
        assert webhook.titles() == [*["rejected"] * BURST, "halted"]
        assert webhook.posts[-1]["type"] == "failure"
    wait_for(lambda: len(webhook.posts) == BURST + 2)
    assert re.match(r"(?s)985 earlier ones are left out.*EURUSD: Number 999", webhook.posts[-1]["message"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data.replace("\xa0", " ").replace("\u200b", "")


@pytest.mark.parametrize("form", ["text", "html", "markdown", "mattermost"])
def test_markup_and_formulas_stay_text(webhook, form):
    symbol, comment = "=SUM(A1)<b>x</b>", "*now* [here](json://x) `a` <img src=x> &lt; @all\n=1+1"
    url = webhook.url("mmost") if form == "mattermost" else webhook.url(options=f"?format={form}")
    with watcher(urls=url) as alerts:
        alerts.on_status(status_at(NOON, account=f"1@{symbol}"))
        alerts.on_event(Event(NOON, "warning", "rejected", comment, symbol))
        (post,) = wait_for(lambda: webhook.posts)
    shown = post["text" if form == "mattermost" else "message"]
    assert "@all" not in shown or form != "mattermost"
    if form != "text":
        page = Page(shown if form == "html" else MarkdownIt().render(shown))
        assert page.tags <= {"p", "br"}
        shown = page.text
    assert f"{symbol}: {comment.replace(chr(10), ' ')}" in shown
    assert f"1@{symbol}" in shown
    assert all(line[0].isalnum() for line in shown.splitlines() if line)
    assert symbol not in post.get("title", "")


def test_a_hanging_channel_does_not_hold_back_another(webhook):
    with Webhook() as hanging, watcher(urls=[hanging.url(options="?rto=3600"), webhook.url()]) as alerts:
        hanging.may_answer.clear()
        alerts.on_event(HALT)
        alerts.on_event(HALT._replace(code="exit_failed"))
        wait_for(lambda: len(webhook.posts) == 2 and hanging.posts)
        assert (hanging.titles(), hanging.answered) == (["halted"], 0)
        hanging.may_answer.set()


def test_a_full_outbox_keeps_the_newest():
    sent, may_go = [], threading.Event()
    outbox = Outbox("Channel", lambda item: sent.append(item) or may_go.wait(), 3, ())
    outbox.put(0)
    wait_for(lambda: sent)
    for item in range(1, 1000):
        outbox.put(item)
    may_go.set()
    outbox.close()
    outbox.join(120)
    assert sent == [0, 997, 998, 999]


def test_a_failed_alert_is_tried_again_and_no_log_has_the_url(webhook, monkeypatch, caplog, capfd):
    monkeypatch.setattr("trader.service.alerts.RETRY_SECONDS", [0.01] * 10_000)
    caplog.set_level(logging.DEBUG)
    webhook.code = 500
    with watcher(urls=webhook.url()) as alerts, watcher(heartbeat_url=webhook.url("http")) as pulse:
        alerts.on_event(HALT)
        pulse.on_status(status_at(NOON))
        wait_for(lambda: len(webhook.posts) >= 3 and webhook.pings)
        webhook.code = 200
        alerts.on_event(HALT._replace(code="next"))
        wait_for(lambda: webhook.titles()[-1] == "next")
    logs = caplog.text + "".join(capfd.readouterr())
    assert logs.count("Channel 1 (JSON) is failing") == 1
    assert SECRET not in logs


def test_the_heartbeat_keeps_its_pace_and_is_not_sent_on_stopping(webhook):
    with watcher(heartbeat_url=webhook.url("http", "/a"), heartbeat_seconds=3600) as pulse:
        for _ in range(50):
            pulse.on_status(status_at(NOON))
    with watcher(heartbeat_url=webhook.url("http", "/b")) as pulse:
        pulse.on_status(status_at(NOON, phase="stopped"))
    wait_for(lambda: not any(thread.name == "The heartbeat URL" for thread in threading.enumerate()))
    assert webhook.pings == [f"/{SECRET}/a"]


@pytest.mark.parametrize("source", ["credential", "file", "environment"])
def test_urls_come_from_outside_the_config(tmp_path, monkeypatch, source):
    texts = {"alert-urls": "# My phone\r\n json://a/1 \r\n\r\njson://b/2\r\n", "heartbeat-url": "https://c/3\n"}
    settings = {}
    for (name, text), key in zip(texts.items(), ["urls_file", "heartbeat_file"], strict=True):
        (tmp_path / name).write_text(text)
        if source == "credential":
            monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
        elif source == "file":
            settings[key] = tmp_path / name
        else:
            monkeypatch.setenv(f"TRADER_{name.upper().replace('-', '_')}", text)
    alerts = ServiceConfig(alerts={"urls": "json://b/2", **settings}).changed(seed=1).alerts
    assert (alerts.channel_urls(), alerts.heartbeat()) == (["json://b/2", "json://a/1"], "https://c/3")
    assert "json:" not in repr(alerts) + alerts.model_dump_json()


@pytest.mark.parametrize(
    "settings",
    [
        {"urls": f"nothing://{SECRET}"},
        {"urls": f"tgram://{SECRET}"},
        {"urls": SECRET},
        {"urls_file": f"tgram://{SECRET}"},
        {"urls_file": "missing"},
        {"heartbeat_url": SECRET},
        {"heartbeat_url": f"http://host:{SECRET}"},
        {"heartbeat_file": f"https://host/{SECRET}"},
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(settings, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError) as refusal:
        ServiceConfig(alerts=settings).watchers()
    assert SECRET not in str(refusal.value) + caplog.text


def test_a_crash_loop_says_started_once(webhook, tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
    for starts in (1, 2, 3):
        with watcher(urls=webhook.url()) as alerts:
            alerts.on_event(Event(NOON, "info", "started", ""))
            alerts.on_event(HALT)
            wait_for(lambda: webhook.titles().count("halted") == starts)  # noqa: B023 (called at once)
    assert webhook.titles().count("started") == 1


def test_the_test_message_says_how_each_channel_did(webhook, tmp_path):
    assert "TRADER_ALERT_URLS" in run_trader("alert", cwd=tmp_path, code=2).stderr
    with Webhook() as broken:
        broken.code = 403
        env = {"TRADER_ALERT_URLS": f"{broken.url()}\n{webhook.url()}", "TRADER_HEARTBEAT_URL": webhook.url("http")}
        done = run_trader("alert", "hello", cwd=tmp_path, code=1, env=env)
    assert done.stdout == "Channel 1 (JSON): FAILED\nChannel 2 (JSON): sent\nThe heartbeat URL: sent\n"
    assert SECRET not in done.stderr
    assert (webhook.posts[0]["message"].splitlines()[0], len(webhook.pings)) == ("Test: hello", 1)


def test_a_failed_unit_is_reported_once_even_with_a_broken_config(webhook, tmp_path):
    (tmp_path / "config.toml").write_text("[risk]\nper_trad = 1\n")
    (tmp_path / "alert-urls").write_text(webhook.url())
    env = {"CREDENTIALS_DIRECTORY": str(tmp_path), "CACHE_DIRECTORY": str(tmp_path)}
    for failure in ("trader:exit-code:2", "trader:exit-code:2", "trader-bridge:signal:KILL"):
        run_trader("alert", "--failure", failure, cwd=tmp_path, env=env)
    daemon, bridge = (post["message"] for post in webhook.posts)
    assert re.match(r"(?s)The unit trader refused its settings.*Did you mean `risk.per_trade`", daemon)
    assert bridge.startswith("The unit trader-bridge failed (signal KILL).")


def test_the_real_daemon_alerts_and_leaves_its_urls_in_no_file(small_market, webhook, tmp_path):
    alerts = {"urls": [webhook.url()], "heartbeat_url": webhook.url("http"), "trades": True}
    with daemon_in(tmp_path, *playing(small_market, 0.02), alerts=alerts) as daemon:
        wait_for(lambda: {"started", "opened", "daily summary"} <= set(webhook.titles()) and webhook.pings)
        daemon.terminate()
        assert daemon.wait(120) == 0
    files = [tmp_path / "trader.log", *(path for path in (tmp_path / "state").rglob("*") if path.is_file())]
    assert not [path for path in files if SECRET.encode() in path.read_bytes()]


def test_orders_and_shutdown_go_on_while_the_channel_and_the_heartbeat_hang(small_market, webhook, tmp_path):
    def orders():
        with read_journal(tmp_path / "state") as journal:
            return journal.execute("SELECT count(*) FROM orders").fetchone()[0]

    webhook.may_answer.clear()
    alerts = {"urls": [webhook.url(options="?rto=3600")], "heartbeat_url": webhook.url("http"), "trades": True}
    with daemon_in(tmp_path, *playing(small_market, 0.05), alerts=alerts) as daemon:
        wait_for(lambda: webhook.posts and webhook.pings)
        before = orders()
        wait_for(lambda: orders() >= before + 20)
        daemon.terminate()
        assert daemon.wait(120) == 0
    assert (webhook.titles(), webhook.answered) == (["started"], 0)
