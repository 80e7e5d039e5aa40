import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter, ValidationError

from trader.market.clock import ServerClock, Zone

UTC_TIMES = pd.date_range("2023-01-01", "2025-01-01", freq="30min", tz="UTC", unit="s")


@pytest.mark.parametrize(
    ("zone", "rules", "hours"),
    [("NY+7", "America/New_York", 7), ("Europe/Athens", "Europe/Athens", 0), ("UTC-3:30", "UTC", -3.5)],
)
def test_conversions_agree_with_pandas(zone, rules, hours):
    clock, utc = ServerClock(zone), UTC_TIMES.asi8
    expected = UTC_TIMES.tz_convert(rules).tz_localize(None).asi8 + int(hours * 3600)
    np.testing.assert_array_equal(clock.from_utc_array(utc), expected)
    assert [clock.from_utc(time) for time in utc[::37].tolist()] == expected[::37].tolist()
    first_time_round = np.unique(expected, return_index=True)[1]
    np.testing.assert_array_equal(clock.to_utc_array(expected)[first_time_round], utc[first_time_round])


def test_the_usual_clock_changes_with_america_not_europe():
    mid_march = int(pd.Timestamp("2024-03-20").timestamp())
    assert ServerClock().from_utc(mid_march) - ServerClock("Europe/Athens").from_utc(mid_march) == 3600


@pytest.mark.parametrize(("typed", "kept"), [("ny + 7", "NY+7"), ("utc", "UTC"), ("europe/athens", "Europe/Athens")])
def test_a_zone_may_be_typed_loosely(typed, kept):
    assert TypeAdapter(Zone).validate_python(typed) == kept


@pytest.mark.parametrize("zone", ["", "Mars/Olympus", "UTC+25", "../zone"])
def test_an_unknown_zone_is_refused_with_examples(zone):
    with pytest.raises(ValidationError, match="Europe/Athens"):
        TypeAdapter(Zone).validate_python(zone)
