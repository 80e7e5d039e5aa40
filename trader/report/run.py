"""The report on a replay's or a daemon's journal."""

from pathlib import Path
from typing import Any

import numpy as np

from trader.market.bars import Bars
from trader.report import figures, outcome
from trader.report.charts import Chart, Line, line_chart, market_chart
from trader.report.curves import AccountCurves, journal_bars
from trader.report.page import render, write_page
from trader.report.review import Review
from trader.report.sheets import write_sheets
from trader.trading.results import Results

MOST_CANDLES = 200_000
"""For all symbols together. Beyond it the page holds the newest."""
SHOWN_DECISIONS, SHOWN_EVENTS, LEARNING_POINTS = 12, 50, 400


def write_report(results: Results, folder: Path, review: Review | None = None) -> Path:
    """Write `report.html`, `trades.csv` and `equity.csv`, and return the page's path."""
    write_sheets(results, folder)
    return write_page(folder, outcome.subject(results), run_content(results, review))


def run_content(results: Results, review: Review | None = None, most_candles: int = MOST_CANDLES) -> str:
    """The views that the report and the dashboard share."""
    markets, account = journal_bars(results), AccountCurves.of(results)
    held = account.holding(list(markets.values()))
    charts = _account_charts(account, held) | _review_charts(review)
    symbols = [
        _symbol_view(results, symbol, bars, most_candles // len(markets), str(position), charts)
        for position, (symbol, bars) in enumerate(markets.items())
    ]
    return render(
        "run.html",
        info=results.info,
        summary=results.summary,
        sentence=outcome.sentence(results),
        subject=outcome.subject(results),
        cautions=outcome.cautions(results),
        headline=outcome.headline_figures(results),
        reasons=outcome.reason_counts(results),
        statistics=figures.tester_statistics(results.summary),
        costs=figures.costs(results),
        breakdowns={column: figures.breakdown(results, column) for column in ("symbol", "side", "exit_reason")},
        account=account,
        held=held,
        symbols=symbols,
        charts=charts,
        review=review,
        decisions=list(results.decisions.sort_values("bar_time", kind="stable")[::-1][:SHOWN_DECISIONS].itertuples()),
        events=list(results.events[::-1][:SHOWN_EVENTS].itertuples()),
        event_count=len(results.events),
    )


def _account_charts(account: AccountCurves, held: AccountCurves) -> dict[str, Chart]:
    time = account.time
    worth = [
        Line("Equity", time, account.equity),
        Line("Balance", time, account.balance, "second", "thin"),
        Line("Buy and hold", time, held.equity, "faint", "thin"),
    ]
    drawdown = [
        Line("Drawdown", time, -account.drawdown(), "loss", "area"),
        Line("Buy and hold", time, -held.drawdown(), "faint", "thin"),
    ]
    return {"equity": line_chart(worth, "money", "account"), "drawdown": line_chart(drawdown, "percent", "account")}


def _review_charts(review: Review | None) -> dict[str, Chart]:
    if review is None or review.fills is None:
        return {}
    curves = [("As traded", review.actual, "accent"), ("Same orders, simulated", review.fills.account, "second")]
    if review.frozen:
        curves.append(("First model, frozen", review.frozen.account, "third"))
    lines = [Line(name, curve.time, curve.index() - 1, colour) for name, curve, colour in curves]
    return {"review": line_chart(lines, "percent")}


def _symbol_view(
    results: Results, symbol: str, bars: Bars, most_candles: int, key: str, charts: dict[str, Chart]
) -> dict[str, Any]:
    """Adds the symbol's charts to `charts`, under names that end in `key`."""
    shown, trades = bars[-most_candles:], results.trades[results.trades["symbol"] == symbol]
    trades = trades[trades["close_time"] >= shown.time[0]]
    charts[f"market{key}"] = market_chart(shown, trades, results.info.symbols[symbol].spec.digits)

    health = results.learning[results.learning["symbol"] == symbol].drop(columns="symbol").astype(float)
    if len(health):
        means = health.groupby(np.arange(len(health)) * LEARNING_POINTS // len(health)).mean()

        def line(name: str, column: str, colour: str = "accent") -> Line:
            return Line(name, means["bar_time"].to_numpy(np.int64), means[column].to_numpy(float), colour)

        for name, lines in {
            "loss": [line("Critic loss", "critic_loss")],
            "reward": [line("Predicted", "predicted_reward"), line("Realised", "realised_reward", "third")],
            "actions": [line("Spread of actions", "action_spread")],
        }.items():
            charts[name + key] = line_chart(lines, "number", f"learning{key}")
    return {
        "key": key,
        "name": f"{symbol} {bars.timeframe}",
        "trades": len(trades),
        "shown_from": shown.time.item(0) if len(shown) < len(bars) else None,
        "has_learned": len(health) > 0,
    }
