"""What a series of daily returns shows, and the verdict that follows."""

import math
from typing import NamedTuple

import numpy as np
from arch.bootstrap import StationaryBootstrap, optimal_block_length
from scipy import stats

from trader.market.bars import Floats
from trader.research.evaluation import Breach, Verdict
from trader.rules.limits import RiskSettings

CONFIDENCE = 0.95
MIN_DAYS = 60
MIN_TRADES = 30
_RESAMPLES = 1000
_MIN_BLOCK_DAYS = 5.0


class Significance(NamedTuple):
    """Sharpe ratios are annual."""

    sharpe: float
    low: float
    high: float
    deflated: float


def sharpe_ratio(returns: Floats) -> float:
    """For one period; 0 if the returns never vary."""
    deviation = returns.std(ddof=1)
    return float(returns.mean() / deviation) if deviation > 0 else 0.0


def best_by_luck(attempts: int, variance: float) -> float:
    """The expected highest of independent Sharpe ratios that have this variance and a mean of 0."""
    if attempts == 1:
        return 0.0
    first, second = stats.norm.isf([1 / attempts, 1 / (attempts * math.e)])
    return float(math.sqrt(variance) * ((1 - np.euler_gamma) * first + np.euler_gamma * second))


def deflated_sharpe(sharpe: float, hurdle: float, periods: int, skewness: float, kurtosis: float) -> float:
    """Bailey and López de Prado's (2014) confidence that the true ratio is above `hurdle`. Both are per period."""
    variance = (1 - skewness * sharpe + (kurtosis - 1) / 4 * sharpe**2) / (periods - 1)
    return float(stats.norm.cdf((sharpe - hurdle) / math.sqrt(variance)))


def measure(returns: Floats, days_a_year: float, attempts: int) -> Significance | None:
    """None if there is too little to measure."""
    if len(returns) < MIN_DAYS or not returns.std() > 0:
        return None
    sharpe, annual = sharpe_ratio(returns), math.sqrt(days_a_year)
    bootstrap = StationaryBootstrap(_block_days(returns), returns, seed=0)
    interval = bootstrap.conf_int(lambda x: np.array([sharpe_ratio(x)]), _RESAMPLES, "percentile", CONFIDENCE)
    # With no edge, the ratio of n returns varies by 1 / n from one attempt to the next.
    hurdle = best_by_luck(attempts, 1 / len(returns))
    deflated = deflated_sharpe(sharpe, hurdle, len(returns), stats.skew(returns), stats.kurtosis(returns, fisher=False))
    return Significance(sharpe * annual, interval.item(0) * annual, interval.item(1) * annual, deflated)


def give_verdict(found: Significance, worthwhile: float, attempts: int, earning_seeds: float) -> tuple[Verdict, str]:
    """The verdict and why. `earning_seeds` is the share of seeds that made a profit."""
    ratio = f"The Sharpe ratio on unseen bars is {found.sharpe:.2f} (95% interval {found.low:.2f} to {found.high:.2f})"
    luck = "luck" if attempts == 1 else f"the luckiest of {attempts:,} attempts"
    if found.low > 0 and found.deflated >= CONFIDENCE and earning_seeds > 0.5:
        return "edge", f"{ratio}, which is more than {luck} would explain."
    if found.high < worthwhile:
        return "no edge", f"{ratio}, which rules out the {worthwhile:g} that would be worth trading."
    if found.low <= 0:
        return "inconclusive", f"{ratio}, which rules out neither 0 nor the {worthwhile:g} that would be worth trading."
    if found.deflated < CONFIDENCE:
        return "inconclusive", f"{ratio}, but {luck} could have done as well."
    return "inconclusive", f"{ratio}, but no more than half of the seeds made a profit."


def breach_chances(returns: Floats, lowest: Floats, days_a_year: float, risk: RiskSettings) -> list[Breach]:
    """Over years put together from blocks of real days. `lowest` is each day's worst point, from its start."""
    days = math.ceil(days_a_year)
    bootstrap = StationaryBootstrap(_block_days(returns), np.arange(len(returns)), seed=0)
    drawn = [sample[0] for sample, _ in bootstrap.bootstrap(math.ceil(_RESAMPLES * days / len(returns)))]
    years = np.concatenate(drawn)[: _RESAMPLES * days].reshape(_RESAMPLES, days)
    opening = np.cumprod(1 + np.pad(returns[years], ((0, 0), (1, 0)))[:, :-1], axis=1)
    worst = opening * (1 + lowest[years])
    losses = {
        "daily_loss": -lowest[years],
        "drawdown": 1 - worst / np.maximum.accumulate(opening, axis=1),
        "total_loss": 1 - worst,
    }
    return [
        Breach(setting=name, limit=limit, chance=float((loss.max(axis=1) >= limit).mean()))
        for name, loss in losses.items()
        if (limit := getattr(risk, name))
    ]


def _block_days(returns: Floats) -> int:
    """Politis and White's choice, but at least a week, since trades run from one day into the next."""
    if len(returns) < MIN_DAYS or not returns.std() > 0:
        return round(_MIN_BLOCK_DAYS)
    with np.errstate(divide="ignore", invalid="ignore"):
        return round(float(np.fmax(optimal_block_length(returns)["stationary"].iloc[0], _MIN_BLOCK_DAYS)))
