import math
from collections import Counter

import numpy as np
import pytest
from scipy import signal

from trader.research.significance import (
    Significance,
    best_by_luck,
    breach_chances,
    deflated_sharpe,
    give_verdict,
    measure,
)
from trader.rules.limits import RiskSettings

YEAR = 260


def test_deflated_sharpe_matches_the_papers_worked_example():
    hurdle = best_by_luck(100, 0.5 / 250)
    assert round(hurdle, 4) == 0.1132
    assert round(deflated_sharpe(2.5 / math.sqrt(250), hurdle, 1250, -3, 10), 4) == 0.9004


@pytest.mark.parametrize("attempts", [10, 100, 1000])
def test_the_hurdle_is_the_best_of_that_many_simulated_attempts(attempts):
    best = np.random.default_rng(0).normal(0, 2, (2000, attempts)).max(axis=1).mean()
    assert best_by_luck(attempts, 4) == pytest.approx(best, rel=0.04)


def test_the_interval_has_the_textbook_width_and_widens_when_days_are_related():
    days = np.random.default_rng(0).normal(0, 0.01, 5 * YEAR)
    independent, related = measure(days, YEAR, 1), measure(signal.lfilter([1], [1, -0.5], days), YEAR, 1)
    assert independent.high - independent.low == pytest.approx(2 * 1.96 / math.sqrt(5), rel=0.15)
    assert related.high - related.low == pytest.approx(2 * 1.96 * math.sqrt(3 / 5), rel=0.2)


def returns_without_edge(number):
    """One to five years whose mean is 0, in five shapes that trading results take."""
    rng = np.random.default_rng(number)
    days = rng.integers(YEAR, 5 * YEAR)
    noise = rng.normal(size=days)
    shapes = (
        noise,
        rng.standard_t(3, days),
        signal.lfilter([1], [1, -0.3], noise),  # Trades that span days.
        noise * np.where(rng.random(days) < 0.1, 10, 1)[np.arange(days) // 20],  # Probation, with spells at full size.
        1 - rng.exponential(size=days),  # Small wins and rare large losses.
    )
    return 0.002 * shapes[number % len(shapes)]


@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_series_without_an_edge_are_called_edge_at_most_one_time_in_twenty(count):
    found = (measure(returns_without_edge(number), YEAR, 1) for number in range(count))
    verdicts = Counter(give_verdict(each, 1.0, 1, earning_seeds=1.0)[0] for each in found)
    print(verdicts)
    assert verdicts["edge"] <= 0.05 * count
    assert verdicts["no edge"] >= 0.2 * count


def test_many_attempts_turn_a_modest_edge_inconclusive():
    noise = np.random.default_rng(0).normal(size=4 * YEAR)
    returns = 0.002 * (noise - noise.mean() + 1.4 / math.sqrt(YEAR))
    assert give_verdict(measure(returns, YEAR, 1), 1.0, 1, 1.0)[0] == "edge"
    verdict, reason = give_verdict(measure(returns, YEAR, 50), 1.0, 50, 1.0)
    assert verdict == "inconclusive"
    assert "50 attempts" in reason


@pytest.mark.parametrize(
    ("found", "earning_seeds", "verdict"),
    [
        (Significance(2.0, 1.0, 3.0, 0.99), 1.0, "edge"),
        (Significance(2.0, 1.0, 3.0, 0.99), 1 / 3, "inconclusive"),
        (Significance(0.5, -0.4, 1.4, 0.85), 1.0, "inconclusive"),
        (Significance(-3.0, -8.0, 2.0, 0.1), 0.0, "inconclusive"),
        (Significance(0.0, -0.9, 0.9, 0.5), 2 / 3, "no edge"),
    ],
)
def test_verdicts(found, earning_seeds, verdict):
    assert give_verdict(found, 1.0, 1, earning_seeds)[0] == verdict


def test_breach_chances_match_years_drawn_from_the_true_distribution():
    rng = np.random.default_rng(0)
    days, years = rng.normal(0, 0.007, 100 * YEAR), rng.normal(0, 0.007, (4000, YEAR))
    risk = RiskSettings(daily_loss=0.02, drawdown=0.12, total_loss=0.1)
    chances = {each.setting: each.chance for each in breach_chances(days, np.minimum(days, 0), YEAR, risk)}
    equity = np.cumprod(1 + years, axis=1)
    falls = 1 - equity / np.maximum(np.maximum.accumulate(equity, axis=1), 1)
    losses = {"daily_loss": -years, "drawdown": falls, "total_loss": 1 - equity}
    expected = {name: (loss.max(axis=1) >= getattr(risk, name)).mean() for name, loss in losses.items()}
    assert chances == pytest.approx(expected, abs=0.08)
