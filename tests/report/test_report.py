import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.report.journals import FORMULA, MARKUP, change_run, execute, replay_into
from tests.report.pages import charts_of, parse, report_on, text_of
from tests.support import EURUSD, ScriptedAgent, bars_from, coin_tosser, random_bars, run_trader
from trader.agents.protocol import Health, Proposal, Review
from trader.cli.main import app
from trader.market.bars import iso_time
from trader.market.symbols import built_in_spec
from trader.report import outcome, wording
from trader.report.charts import MOST_STRETCHES, extremes
from trader.report.curves import AccountCurves, journal_bars
from trader.report.run import run_content
from trader.rules.values import Side
from trader.trading.markets import Market
from trader.trading.results import load_results

IDLE = ScriptedAgent(lambda *_: [])


def report_command(*arguments):
    done = CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


def test_the_terminal_and_the_page_open_with_the_same_sentence(busy_folder):
    printed = report_command(busy_folder)

    [(trades, profit)] = execute(busy_folder, "SELECT count(*), total(profit) FROM trades")
    verb = "Made" if profit > 0 else "Lost"
    sentence = f"{verb} {abs(profit):,.2f} USD ({profit / 10_000:+.2%}) in {trades} trades, out-of-sample."
    assert parse((busy_folder / "report.html").read_text()).findtext(".//h1") == sentence
    assert sentence in printed
    assert "no signal" in printed
    assert str(busy_folder / "report.html") in printed


def test_json_has_the_promised_keys(busy_folder):
    summary = json.loads(report_command(busy_folder, "--json"))

    keys = "bars trades net_profit profit_factor recovery_factor sharpe in_sample return win_rate equity_drawdown"
    assert set(keys.split()) <= summary.keys()
    assert (summary["bars"], summary["report"]) == (1500, str(busy_folder / "report.html"))


def test_the_sheets_hold_every_trade_and_bar_with_iso_times(busy_folder):
    report_on(busy_folder)
    trades, equity = (pd.read_csv(busy_folder / name) for name in ("trades.csv", "equity.csv"))

    first = "symbol side lots open_time open_price stop_loss take_profit close_time close_price exit_reason profit"
    assert list(trades.columns[:11]) == first.split()
    stored = execute(busy_folder, "SELECT close_time, close_price, profit FROM trades")
    assert trades[["close_time", "close_price", "profit"]].values.tolist() == [[iso_time(t), *r] for t, *r in stored]
    assert (len(equity), equity["time"][0]) == (1501, "2024-01-01T00:00:00")
    assert equity["balance"].iloc[-1] == pytest.approx(10_000 + trades["profit"].sum())


def test_the_charts_hold_the_journals_bars_and_trades(busy_folder):
    charts, bars = charts_of(report_on(busy_folder)), random_bars(1500)

    assert np.array_equal(charts["market0"]["bars"]["high"], bars.high)
    drawn = charts["market0"]["trades"]
    stored = execute(busy_folder, "SELECT open_price, stop_loss, take_profit, close_price FROM trades")
    assert np.array_equal(
        np.transpose(stored), [drawn[n] for n in ("open_price", "stop_loss", "take_profit", "close_price")]
    )
    held = charts["equity"]["series"][2]
    assert held["name"] == "Buy and hold"
    assert held["y"][1:] == pytest.approx(10_000 * bars.close / bars.open[0])


def test_costs_lead_from_the_move_of_the_bid_to_the_net_profit(tmp_path):
    once = iter([[Proposal(Side.BUY, 0.1, 0.002, 0.05, 2)]])
    bars = bars_from([1.1, 1.1, 1.101, 1.102, 1.102])
    replay_into(tmp_path, bars, [ScriptedAgent(lambda *_: next(once, []))], costs={"commission_per_lot": 8})

    costs = text_of(report_on(tmp_path), "costs")

    assert (
        "Before costs +20.00 +20.00 Spread -1.00 -1.00 Commission -0.80 -0.80 Swap 0.00 0.00 Net profit +18.20" in costs
    )


@pytest.mark.parametrize(("trained_bars", "label"), [(300, ", in-sample"), (150, ", partly in-sample")])
def test_trained_bars_and_generated_markets_are_labelled(tmp_path, trained_bars, label):
    bars = random_bars(300)
    replay_into(tmp_path, [Market(EURUSD, bars, generated=True)])
    trained = load_results(tmp_path).info.symbols["EURUSD"].model_dump(mode="json")
    change_run(tmp_path, symbols={"EURUSD": trained | {"trained_to": bars.time.item(trained_bars - 1)}})

    page = report_on(tmp_path)

    assert page.findtext(".//h1").endswith(f"{label}, on a generated market.")
    assert f"trained on {trained_bars // 3}% of these bars" in text_of(page)


def test_a_halt_is_in_the_sentence_and_ambiguous_trades_are_counted(tmp_path):
    bars = bars_from([(1.1, 1.11, 1.09, 1.1)] * 20)
    buyer = ScriptedAgent(lambda *_: [Proposal(Side.BUY, 0.1, 0.002, 0.002)])
    results = load_results(replay_into(tmp_path, bars, [buyer], risk={"drawdown": 0.01}))

    assert outcome.sentence(results).endswith("and was halted by the drawdown limit on 2 Jan 2024.")
    assert f"In {len(results.trades)} trades (100.0%) one bar touched both" in outcome.cautions(results)[-1]


def test_with_no_trades_the_page_says_why_and_shows_no_empty_figures(tmp_path):
    text = text_of(report_on(replay_into(tmp_path, random_bars(200), [IDLE])))

    assert "Made no trades in 200 bars, out-of-sample. Why it did not trade" in text
    assert "The model saw nothing worth its costs." in text
    assert not {"None", "nan", wording.NO_VALUE, "Statistics"} & set(text.split())


def test_a_daemon_that_has_seen_no_bar_has_a_report(tmp_path):
    change_run(replay_into(tmp_path, random_bars(3), [IDLE]), mode="paper")
    execute(tmp_path, "DELETE FROM decisions")
    execute(tmp_path, "DELETE FROM equity WHERE time > (SELECT min(time) FROM equity)")

    assert "No bar has closed yet." in report_command(tmp_path)
    assert (tmp_path / "trades.csv").read_text().count("\n") == 1


def test_deposits_are_neither_profit_nor_drawdown(tmp_path):
    bars = random_bars(900)
    transfers = {bars.time.item(200): 5000.0, bars.time.item(600): -8000.0}
    idle = load_results(replay_into(tmp_path / "idle", bars, [IDLE], transfers))
    busy = load_results(replay_into(tmp_path / "busy", bars, [coin_tosser()], transfers))

    account = AccountCurves.of(idle)
    assert account.equity[-1] == 7000
    assert not account.drawdown().any()
    assert set(account.returns_by("M").values()) == {0}
    held = account.holding(list(journal_bars(idle).values()))
    assert held.index()[-1] == pytest.approx(bars.close[-1] / bars.open[0])
    assert AccountCurves.of(busy).drawdown().max() == pytest.approx(busy.summary["equity_drawdown"])
    assert "Deposits and withdrawals came to -3,000.00" in text_of(report_on(tmp_path / "busy"))


def test_monthly_returns_agree_with_pandas(busy_folder):
    results = load_results(busy_folder)
    equity = results.equity.set_index(pd.to_datetime(results.equity["time"] - 1, unit="s"))["equity"]

    expected = equity.resample("ME").last().pct_change().dropna()

    months = AccountCurves.of(results).returns_by("M")
    assert months == pytest.approx({f"{month:%Y-%m}": change for month, change in expected.items()})


def test_each_symbol_has_its_own_chart_and_learner(tmp_path):
    learner = coin_tosser()
    learner.review = lambda *_: Review(Health(0.5, 0.2, 0.1, 0.3))
    markets = [Market(EURUSD, random_bars(200)), Market(built_in_spec("USDJPY"), random_bars(150, 1, 150, 3))]

    page = report_on(replay_into(tmp_path, markets, [coin_tosser(1), learner]))

    charts = charts_of(page)
    assert [(charts[key]["digits"], len(charts[key]["bars"]["time"])) for key in ("market0", "market1")] == [
        (5, 200),
        (3, 150),
    ]
    assert [set(line["y"]) for line in charts["reward1"]["series"]] == [{0.2}, {0.1}]
    assert "reward0" not in charts
    assert "USDJPY" in text_of(page, "sources")


def test_past_the_limit_on_candles_the_page_says_where_they_begin(busy_folder):
    page, bars = parse(run_content(load_results(busy_folder), most_candles=100)), random_bars(1500)

    assert np.array_equal(charts_of(page)["market0"]["bars"]["time"], bars.time[-100:])
    assert f"since {wording.day(bars.time.item(-100))}" in text_of(page)


def test_markup_stays_text_in_the_page(hostile):
    page = report_on(hostile)

    assert not page.findall(".//img")
    assert len(page.findall(".//script")) == 3
    for section in ("decisions", "events", "sources", "review"):
        assert MARKUP in text_of(page, section)
    assert MARKUP in page.findtext(".//title")


def test_formulas_stay_text_in_the_sheet_and_losses_stay_numbers(hostile):
    report_on(hostile)

    rows = list(csv.DictReader(io.StringIO((hostile / "trades.csv").read_text())))

    assert {row["symbol"] for row in rows} == {MARKUP, "'" + FORMULA}
    assert {row["comment"] for row in rows} == {MARKUP, "'@SUM(A1)"}
    assert min(float(row["profit"]) for row in rows) < 0


@given(st.integers(1, 50_000), st.integers(0, 99))
def test_a_thinned_curve_keeps_its_ends_and_extremes(length, seed):
    values = np.random.default_rng(seed).normal(size=length)

    rows = extremes(values)

    assert {0, length - 1, values.argmin(), values.argmax()} <= set(rows)
    assert len(rows) <= 2 * MOST_STRETCHES + 2
    assert (np.diff(rows) > 0).all()


def test_a_tiny_loss_is_not_written_as_minus_zero():
    assert (wording.signed(-0.001), wording.signed(0.001), wording.percent(-1e-9)) == ("0.00", "0.00", "0.0%")


def test_a_folder_with_nothing_to_report_is_refused(tmp_path):
    assert "holds no journal" in run_trader("report", tmp_path, cwd=tmp_path, code=2).stderr
    assert not list(tmp_path.iterdir())
