"""The page's tables of figures."""

from collections.abc import Mapping
from typing import Any

from trader.broker.protocol import DealKind
from trader.report.outcome import Figure
from trader.report.wording import duration, number, percent, signed, tone
from trader.trading.results import Results


def tester_statistics(summary: Mapping[str, Any]) -> dict[str, list[Figure]]:
    """In groups, under the names that the Strategy Tester gives them."""

    def plain(label: str, key: str, digits: int = 2) -> Figure:
        return Figure(label, number(summary[key], digits))

    def with_share(label: str, key: str, share_key: str = "", digits: int = 2) -> Figure:
        share = summary[share_key or f"{key}_share"]
        return Figure(label, number(summary[key], digits), "" if share is None else percent(share, 2))

    def streak(label: str, key: str) -> Figure:
        return Figure(label, number(summary[key], 0), signed(summary[f"{key}_profit"]))

    def streak_profit(label: str, key: str) -> Figure:
        return Figure(label, signed(summary[f"{key}_profit"]), number(summary[key], 0))

    return {
        "Result": [
            plain("Initial deposit", "deposit"),
            plain("Total net profit", "net_profit"),
            plain("Gross profit", "gross_profit"),
            plain("Gross loss", "gross_loss"),
            plain("Profit factor", "profit_factor"),
            plain("Expected payoff", "expected_payoff"),
            plain("Recovery factor", "recovery_factor"),
            plain("Sharpe ratio, annual", "sharpe"),
            plain("AHPR", "ahpr", 4),
            plain("GHPR", "ghpr", 4),
            plain("LR correlation", "lr_correlation"),
            plain("LR standard error", "lr_standard_error"),
        ],
        "Risk": [
            *(
                figure
                for curve in ("balance", "equity")
                for figure in (
                    plain(f"{curve.title()} drawdown, absolute", f"{curve}_drawdown_absolute"),
                    with_share(f"{curve.title()} drawdown, maximal", f"{curve}_drawdown_maximal"),
                    with_share(f"{curve.title()} drawdown, relative", f"{curve}_drawdown_relative"),
                )
            ),
            Figure("Lowest margin level", percent(summary["lowest_margin_level"], 0)),
            streak("Maximum consecutive wins", "longest_win_streak"),
            streak("Maximum consecutive losses", "longest_loss_streak"),
            streak_profit("Maximal consecutive profit", "largest_win_streak"),
            streak_profit("Maximal consecutive loss", "largest_loss_streak"),
            plain("Z-score", "z_score"),
        ],
        "Trades": [
            Figure("Trades (deals)", number(summary["trades"], 0), number(summary["deals"], 0)),
            with_share("Long trades (won)", "long_trades", "long_win_rate", 0),
            with_share("Short trades (won)", "short_trades", "short_win_rate", 0),
            with_share("Profit trades", "wins", "win_rate", 0),
            plain("Loss trades", "losses", 0),
            plain("Largest profit trade", "largest_win"),
            plain("Largest loss trade", "largest_loss"),
            plain("Average profit trade", "average_win"),
            plain("Average loss trade", "average_loss"),
            plain("Average consecutive wins", "average_win_streak", 1),
            plain("Average consecutive losses", "average_loss_streak", 1),
            Figure(
                "Mean hold (longest)",
                duration(summary["average_holding_seconds"]),
                duration(summary["longest_holding_seconds"]),
            ),
        ],
    }


def costs(results: Results) -> list[Figure]:
    """From the profit before costs down to the net profit."""
    summary = results.summary
    paid = {"Spread": -summary["spread_cost"], "Commission": summary["commission"], "Swap": summary["swap"]}
    if charges := sum(deal.profit for deal in results.deals if deal.kind == DealKind.CHARGE):
        paid["Other charges"] = charges
    amounts = {"Before costs": summary["net_profit"] - sum(paid.values()), **paid, "Net profit": summary["net_profit"]}
    return [
        Figure(label, signed(amount), signed(amount / max(summary["trades"], 1)), tone(amount) * (label not in paid))
        for label, amount in amounts.items()
    ]


def breakdown(results: Results, column: str) -> list[tuple[str, int, float, float]]:
    """For each value of one of the trades' columns: their number, the share won, and their profit."""
    groups = results.trades.groupby(column)["profit"]
    return [(str(name), len(each), float((each >= 0).mean()), float(each.sum())) for name, each in groups]
