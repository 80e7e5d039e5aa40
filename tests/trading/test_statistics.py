"""Sums worked by hand. tests/broker/test_tester_reports.py checks the same figures against the tester's."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trader.broker.protocol import Deal, DealKind
from trader.trading.statistics import compute_statistics

DAY = 86_400


def trades(*profits, commission=0.0):
    """A long trade a day."""
    return [
        deal
        for day, profit in enumerate(profits)
        for deal in (
            Deal(2 * day, day * DAY, DealKind.ENTRY, day, side=1, commission=commission),
            Deal(2 * day + 1, day * DAY + 600, DealKind.EXIT, day, side=-1, profit=profit),
        )
    ]


def test_entry_commissions_count_as_losses_but_not_against_trades():
    figures = compute_statistics(trades(100, -40, commission=-5), 1000)
    assert (figures["gross_profit"], figures["gross_loss"], figures["net_profit"]) == (100, -50, 50)
    assert (figures["profit_factor"], figures["expected_payoff"], figures["largest_loss"]) == (2, 25, -40)
    assert (figures["long_trades"], figures["win_rate"], figures["average_holding_seconds"]) == (2, 0.5, 600)
    assert figures["return"] == pytest.approx(0.05)


def test_the_largest_fall_in_money_need_not_be_the_largest_share():
    equity, lowest = [900, 2000, 1900, 2100], [800, 900, 1700, 1900]
    figures = compute_statistics(trades(1100), 1000, np.arange(1, 5) * DAY, equity, lowest, margin=[450, 0, 100, 0])
    assert (figures["equity_drawdown_maximal"], figures["equity_drawdown_maximal_share"]) == (300, 0.15)
    assert (figures["equity_drawdown"], figures["equity_drawdown_absolute"]) == (0.2, 200)
    assert (figures["recovery_factor"], figures["lowest_margin_level"]) == (1100 / 300, 2)


def test_sharpe_is_scaled_by_the_bars_that_a_year_holds():
    returns = np.random.default_rng(0).normal(0.001, 0.01, 260 * 4)
    weekdays = np.busday_offset("2020-01-06", np.arange(len(returns))).astype("datetime64[s]").astype(int)
    sharpe = compute_statistics([], 1000, weekdays, 1000 * (1 + returns).cumprod())["sharpe"]
    assert sharpe == pytest.approx(returns.mean() / returns.std() * 261**0.5, rel=0.003)


@pytest.mark.parametrize("amount", [-500, 500])
def test_a_transfer_is_neither_profit_nor_drawdown(amount):
    deals = [Deal(1, DAY + 5, DealKind.TRANSFER, profit=amount)]
    equity, lowest = [1000, 1000 + amount, 1000 + amount], [1000, 1000, 1000 + amount]
    figures = compute_statistics(deals, 1000, np.arange(1, 4) * DAY, equity, lowest)
    assert [figures[key] for key in ("net_profit", "return", "balance_drawdown", "equity_drawdown")] == [0] * 4
    assert (figures["final_balance"], figures["sharpe"]) == (1000 + amount, None)


def test_figures_without_a_value_are_none():
    assert compute_statistics(trades(5), 1000)["profit_factor"] is None
    assert compute_statistics([], 1000)["win_rate"] is None


@pytest.mark.filterwarnings("error")
@given(st.lists(st.sampled_from([-1000, -600.5, -0.01, 0, 0.01, 77.7, 1000]), max_size=8))
def test_any_run_of_trades_gives_plain_json_that_adds_up(profits):
    figures = compute_statistics(trades(*profits), 1000, np.arange(len(profits)) * DAY, 1000 + np.cumsum(profits))
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures
    assert figures["net_profit"] == pytest.approx(sum(profits), abs=1e-6)
    assert figures["wins"] + figures["losses"] == len(profits)
    assert figures["equity_drawdown_maximal"] == figures["balance_drawdown_maximal"]
