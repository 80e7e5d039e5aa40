"""Divides history into what is trained on and what is tested."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trader.errors import InputError
from trader.market.bars import DAY_SECONDS, Bars, Ints
from trader.research.settings import EvaluateSettings
from trader.trading.config import TradingConfig
from trader.trading.markets import Market

MIN_FOLD_DAYS = 5
OPEN_ENDED_GAP_BARS = 120
"""For agents whose trades have no holding time: a week of H1 bars."""


class Fold(NamedTuple):
    start_time: int
    """Where training starts. Earlier bars serve as warm-up."""
    days: Ints
    """The midnight that begins each day of the test."""
    gap_bars: int

    @property
    def test_time(self) -> int:
        return self.days.item(0)

    @property
    def end_time(self) -> int:
        return self.days.item(-1) + DAY_SECONDS

    def training_bars(self, bars: Bars) -> Bars:
        return bars[: max(bars.count_before(self.test_time) - self.gap_bars, 0)]

    def day_of(self, times: Ints) -> Ints:
        """Each time's place in `days`. A weekend belongs to its Friday."""
        return np.maximum(self.days.searchsorted(times, "right") - 1, 0)


def shared_days(markets: Sequence[Market], start_time: int) -> Ints:
    """The days with bars, over the stretch that all the markets cover."""
    if len({market.spec.name for market in markets}) < len(markets):
        raise InputError("Two of the files hold the same symbol. Give each symbol once.")
    if len({market.bars.timeframe for market in markets}) > 1:
        raise InputError("The files have different timeframes. Join them into one with --timeframe.")
    first = max(start_time, *(market.bars.time.item(0) for market in markets))
    end = min(market.bars.time.item(-1) for market in markets) + 1
    times = np.concatenate([market.bars.between(first, end).time for market in markets])
    return np.asarray(np.unique(times // DAY_SECONDS) * DAY_SECONDS)


def gap_bars(config: TradingConfig, settings: EvaluateSettings) -> int:
    longest_trade = {"article": 0, "cem": config.cem.hold_bars}.get(config.preset, config.ddpg.max_hold_bars)
    return settings.gap_bars or longest_trade or OPEN_ENDED_GAP_BARS


def lay_folds(markets: Sequence[Market], start_time: int, tested_days: Ints, count: int, gap: int) -> list[Fold]:
    """Equal stretches of `tested_days`, each trained on all that comes before it."""
    if len(tested_days) < count * MIN_FOLD_DAYS:
        raise InputError(
            f"Only {len(tested_days)} days are left to test, and {count} folds need {count * MIN_FOLD_DAYS}. "
            "Use a longer history, or check --from and --to."
        )
    folds = [Fold(start_time, days, gap) for days in np.array_split(tested_days, count)]
    for market in markets:
        if not len(folds[0].training_bars(market.bars).between(start_time, None)):
            raise InputError(
                f"A gap of {gap} bars leaves no {market.spec.name} bars to train on. Use a longer history."
            )
    return folds


def walk_forward_folds(
    config: TradingConfig, settings: EvaluateSettings, markets: Sequence[Market], start_time: int
) -> list[Fold]:
    days = shared_days(markets, start_time)
    tested_days = days[round(len(days) * settings.first_share) :]
    return lay_folds(markets, start_time, tested_days, settings.folds, gap_bars(config, settings))


def days_a_year(folds: Sequence[Fold]) -> float:
    """How many of the folds' days a year holds."""
    steps = sum(len(fold.days) for fold in folds) - 1
    return float(steps * 365.25 * DAY_SECONDS / (folds[-1].days[-1] - folds[0].days[0]))


def cut_at(markets: Sequence[Market], end_time: int) -> list[Market]:
    """The markets without any bar that opens at `end_time` or later."""
    cut = []
    for market in markets:
        bars, finer = market.bars.between(None, end_time), market.finer_bars
        last_close_time = bars.time.item(-1) + bars.timeframe.seconds
        cut.append(market._replace(bars=bars, finer_bars=finer and finer.between(None, last_close_time)))
    return cut
