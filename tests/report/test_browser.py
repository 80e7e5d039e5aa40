import shutil

import pytest
from playwright.sync_api import expect

from tests.report.browser import SCREENS, chromium, visit
from tests.report.journals import MARKUP, execute, large_folder, replay_into
from tests.report.pages import report_on
from tests.report.served import running, serving, write_status
from tests.support import ScriptedAgent, random_bars, wait_for
from trader.report.wording import minute
from trader.trading.journal import JOURNAL_NAME

pytestmark = pytest.mark.browser
on_every_screen = pytest.mark.parametrize("screen", SCREENS)
expect.set_options(timeout=120_000)
EQUITY, DRAWDOWN, MARKET = (f"[data-chart={key}]" for key in ("equity", "drawdown", "market0"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def address_of(folder):
    report_on(folder)
    return (folder / "report.html").as_uri()


def assert_whole(page, screen):
    """Every chart is drawn, and nothing sticks out sideways."""
    plots = page.locator(".plot").all()
    assert plots
    assert all(plot.locator(".trace path").count() for plot in plots)
    assert page.evaluate("document.documentElement.scrollWidth") <= SCREENS[screen]["viewport"]["width"]


def x_range(page, chart):
    return page.locator(f"{chart} .plot").evaluate("plot => plot.layout.xaxis.range")


def drag(page, chart):
    plot = page.locator(f"{chart} .plot")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 100, steps=3)
    page.mouse.up()


@pytest.mark.parametrize(("screen", "scheme"), [("desktop", "light"), ("phone", "dark")])
def test_a_report_is_drawn_offline_and_leads_to_its_worst_trade(browser, busy_folder, screen, scheme):
    [(opened, stop_loss, take_profit)] = execute(
        busy_folder, "SELECT open_time, stop_loss, take_profit FROM trades ORDER BY profit LIMIT 1"
    )
    with visit(browser, address_of(busy_folder), screen, color_scheme=scheme, offline=True) as page:
        assert_whole(page, screen)

        page.get_by_role("button", name="Worst").click()
        page.locator(".trades tbody tr").first.click()

        expect(page.locator(".chosen")).to_contain_text(minute(opened))
        first, last = x_range(page, MARKET)
        assert first < random_bars(1500).count_before(opened) < last
        low, high = page.locator(f"{MARKET} .plot").evaluate("plot => plot.layout.yaxis.range")
        assert low < min(stop_loss, take_profit) < max(stop_loss, take_profit) < high


def test_dragging_zooms_equity_and_drawdown_together_and_pans_the_candles(browser, busy_folder):
    with visit(browser, address_of(busy_folder)) as page:
        whole, candles = x_range(page, EQUITY), x_range(page, MARKET)
        assert whole[0] == "2024-01-01 00:00"  # The server's time, wherever the reader is.

        drag(page, EQUITY)
        expect(page.locator(f"{DRAWDOWN} [data-action=all]")).to_be_visible()
        assert whole[0] < x_range(page, EQUITY)[0] < x_range(page, EQUITY)[1] < whole[1]
        assert x_range(page, DRAWDOWN) == x_range(page, EQUITY)
        page.locator(f"{DRAWDOWN} [data-action=all]").click()
        assert x_range(page, EQUITY) == whole

        drag(page, MARKET)
        wait_for(lambda: x_range(page, MARKET)[0] < candles[0] - 10)


@on_every_screen
def test_a_report_with_no_trades(browser, tmp_path, screen):
    with visit(
        browser, address_of(replay_into(tmp_path, random_bars(1), [ScriptedAgent(lambda *_: [])])), screen
    ) as page:
        assert_whole(page, screen)
        expect(page.get_by_role("heading", name="Why it did not trade")).to_be_in_viewport()
        page.get_by_role("button", name="Zoom out").click()  # This scrolls away from it.


@on_every_screen
def test_an_evaluation(browser, evaluation_folder, screen):
    with visit(browser, (evaluation_folder / "report.html").as_uri(), screen) as page:
        assert_whole(page, screen)
        assert page.locator("h1").inner_text().startswith(("Edge", "No edge", "Inconclusive"))


def test_twenty_thousand_trades_are_drawn_a_view_at_a_time(browser, tmp_path):
    with visit(browser, address_of(large_folder(tmp_path))) as page:
        assert_whole(page, "desktop")
        page.locator(f"{MARKET} [data-action=all]").click()

        expect(page.locator(".caption")).to_contain_text("Zoom in to see these 20,")
        assert page.locator("*").count() < 5000


@on_every_screen
def test_markup_stays_text_on_the_dashboard(browser, hostile, tmp_path, screen):
    folder = shutil.copytree(hostile, tmp_path / "state")
    write_status(folder, MARKUP)
    with serving(folder, tmp_path) as address, visit(browser, address, screen) as page:
        write_status(folder, MARKUP, account=MARKUP)
        for place in ("#alive", "#why", "#positions", "#events", f"{MARKET} .trades"):
            expect(page.locator(place)).to_contain_text(MARKUP)
        page.locator(f"{MARKET} .plot").evaluate(
            "plot => Plotly.Fx.hover(plot, "
            "[{curveNumber: plot.data.length - 1, pointNumber: plot.data.at(-1).x.length - 1}])"
        )
        expect(page.locator(".hovertext")).to_contain_text(MARKUP)
        assert page.locator("img").count() == 0
        assert_whole(page, screen)


def test_the_dashboard_follows_a_daemon_and_keeps_the_readers_zoom(browser, small_market, tmp_path):
    feed = "--feed", small_market.file, "--model", small_market.model, "--from", small_market.start
    with running("run", *feed, "--bar-seconds", 0.3, cwd=tmp_path) as daemon:
        wait_for((tmp_path / "state" / JOURNAL_NAME).exists)
        with serving(tmp_path / "state", tmp_path) as address, visit(browser, address) as page:
            page.wait_for_function("() => charts.get('market0')?.data.bars.time.length > 30")
            expect(page.locator("#alive")).to_contain_text("Running, learning")
            page.evaluate("async () => { await charts.get('market0').press({action: 'in'}) }")
            page.evaluate(
                "async () => { const chart = charts.get('equity'); "
                "chart.zoom([...chart.data.series[0].x.slice(0, 9)].filter((_, at) => at % 8 == 0)) }"
            )
            zoomed, sentence = (
                [x_range(page, chart) for chart in (EQUITY, MARKET)],
                page.locator("#reasons .lead").inner_text(),
            )

            expect(page.locator("#reasons .lead")).not_to_have_text(sentence)

            assert [x_range(page, chart) for chart in (EQUITY, MARKET)] == zoomed
            assert_whole(page, "desktop")
            daemon.terminate()
            expect(page.locator("#alive")).to_contain_text("Stopped")


def test_a_dashboard_that_cannot_be_reached_says_so(browser, busy_folder, tmp_path):
    with serving(busy_folder, tmp_path) as address, visit(browser, address) as page:
        page.context.set_offline(True)
        expect(page.get_by_role("alert")).to_contain_text("out of date")
        page.context.set_offline(False)
        expect(page.locator("#offline")).to_be_hidden()
        page.problems[:] = [problem for problem in page.problems if "ERR_INTERNET_DISCONNECTED" not in problem]
