"""A sketch of the bars that a model trained on, to warn when it meets data of another kind."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from trader.market.bars import DAY_SECONDS, Bars, Floats

_MOST_DIGITS = 8
_ENOUGH_BARS = 100


def price_digits(prices: Floats) -> int:
    """How many decimals nearly all of the prices need."""
    sample = prices[:: max(1, len(prices) // 1000)]
    sample = sample[np.isfinite(sample)]
    for digits in range(_MOST_DIGITS):
        if np.isclose(sample, sample.round(digits), rtol=1e-12, atol=0).sum() >= 0.98 * len(sample):
            return digits
    return _MOST_DIGITS


class DataProfile(BaseModel):
    """Typical values are medians; a volume or spread of 0 means that most bars have none."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    price: float
    relative_range: float
    tick_volume: float
    spread_points: float
    week_open_hour: int | None
    """When trading resumes after a weekend, in hours from Monday's midnight; None where it is not seen to."""

    @classmethod
    def of(cls, bars: Bars) -> DataProfile:
        def typical(values: Floats) -> float:
            return float(np.median(values)) if len(values) else 0.0

        return cls(
            price=typical(bars.close),
            relative_range=typical((bars.high - bars.low) / bars.close),
            tick_volume=typical(bars.tick_volume),
            spread_points=typical(bars.spread_points),
            week_open_hour=_week_open_hour(bars),
        )

    def differences(self, bars: Bars) -> list[str]:
        """One sentence for each way in which `bars` are unlike the training bars."""
        if not len(bars):
            return []
        here, found = DataProfile.of(bars), []
        if self.tick_volume and not here.tick_volume:
            found.append("These bars have no volume, but the model trained with it. Use bars from the terminal.")
        elif here.tick_volume and not self.tick_volume:
            found.append("These bars have volume, but the model trained without it. Train it on bars like these.")
        if self.spread_points and not here.spread_points:
            found.append("Most of these bars have no spread, but the training bars had. Costs may be understated.")
        if _apart(self.price, here.price, 5):
            found.append(
                f"Prices are near {here.price:.5g}, but were near {self.price:.5g} in training. Check the symbol."
            )
        if len(bars) >= _ENOUGH_BARS and _apart(self.relative_range, here.relative_range, 3):
            found.append(
                f"A bar spans {here.relative_range:.3%} of the price, against {self.relative_range:.3%} in training."
            )
        if self.spread_points and here.spread_points > 3 * self.spread_points + 5:
            found.append(f"The spread is {here.spread_points:g} points, but was {self.spread_points:g} in training.")
        ours, theirs = here.week_open_hour, self.week_open_hour
        if ours is not None and theirs is not None and abs(ours - theirs) > 1:  # One hour is only summer time.
            found.append(
                f"The week opens {abs(ours - theirs)} hours {'later' if ours > theirs else 'earlier'} than in "
                "training, so the bars are on another clock. State a file's time zone with --zone."
            )
        return found


def _apart(first: float, second: float, factor: float) -> bool:
    return max(first, second) > factor * min(first, second)


def _week_open_hour(bars: Bars) -> int | None:
    openings = bars.time[1:][np.diff(bars.time) > 1.5 * DAY_SECONDS]
    if bars.timeframe.seconds > 3600 or len(openings) < 3:
        return None
    return round(float(np.median(openings % (7 * DAY_SECONDS))) / 3600) - 4 * 24  # 1970 began on a Thursday.
