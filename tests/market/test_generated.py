import numpy as np
import pytest

from trader.errors import InputError
from trader.market.generated import generate_market


def test_a_seed_gives_the_same_bars_however_long_the_range():
    short, long, other = (
        generate_market("trend", seed, end=end)[0] for seed, end in ((1, "2016-02"), (1, "2016-03"), (2, "2016-02"))
    )
    np.testing.assert_array_equal(short.close, long.close[: len(short)])
    assert (short.close != other.close).any()


@pytest.mark.parametrize(("kind", "low", "high"), [("noise", -0.04, 0.04), ("trend", 0.05, 1), ("revert", -1, -0.05)])
def test_recent_moves_foretell_the_next_as_the_kind_says(kind, low, high):
    bars, oracle_sharpe = generate_market(kind, start="2023-01-02")
    recent, following = bars.open[4:] - bars.open[:-4], (bars.close - bars.open)[4:]
    assert low < np.corrcoef(recent, following)[0, 1] < high
    assert oracle_sharpe == 0 if kind == "noise" else oracle_sharpe > 3


def test_a_drift_of_ones_own():
    bars, _ = generate_market(lambda returns, volumes, time: 5.0 if time.hour == 9 else -5.0, end="2016-01-09")
    np.testing.assert_array_equal(bars.close > bars.open, bars.time // 3600 % 24 == 9)


def test_an_unknown_kind_lists_the_known_ones():
    with pytest.raises(InputError, match="noise, trend"):
        generate_market("bull")
