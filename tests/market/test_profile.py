from dataclasses import replace

import pytest

from trader.market.generated import generate_market
from trader.market.profile import DataProfile

BARS = generate_market("noise", start="2023-06-01")[0]
PROFILE = DataProfile.model_validate_json(DataProfile.of(BARS[:2000]).model_dump_json())


@pytest.mark.parametrize("bars", [BARS[2000:], BARS[-5:], BARS[:0]])
def test_later_bars_of_the_same_market_are_alike(bars):
    assert PROFILE.differences(bars) == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"tick_volume": BARS.tick_volume * 0}, "no volume"),
        ({"spread_points": BARS.spread_points * 0}, "no spread"),
        ({"spread_points": BARS.spread_points * 10}, "80 points"),
        ({"high": BARS.high + 0.01}, "A bar spans"),
        ({name: getattr(BARS, name) * 100 for name in ("open", "high", "low", "close")}, "Check the symbol"),
        ({"time": BARS.time - 3 * 3600}, "3 hours earlier"),
    ],
)
def test_each_difference_is_named_alone(changes, words):
    [difference] = PROFILE.differences(replace(BARS, **changes))
    assert words in difference
