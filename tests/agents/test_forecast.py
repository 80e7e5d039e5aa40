import numpy as np
import pytest

from trader.agents.ddpg.forecast import describe, fit, predict, strength

NAMES = [f"input {number}" for number in range(30)]
DRIFTS = {
    "one input": lambda rows: 0.1 * rows[:, 3],
    "a saturating input": lambda rows: -0.15 * np.tanh(2 * rows[:, 7]),
    "two inputs that say nothing alone": lambda rows: 0.12 * np.sign(rows[:, 1] * rows[:, 2]),
    "rare extremes": lambda rows: 0.4 * np.sign(rows[:, 5]) * (np.abs(rows[:, 5]) > 1.4),
}


def inputs_and_noise(seed, count=12_000):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, len(NAMES))).astype(np.float32), rng.normal(size=count)


@pytest.mark.parametrize("drift", DRIFTS.values(), ids=DRIFTS)
def test_it_recovers_a_drift_under_ten_times_as_much_noise(drift):
    (rows, noise), (unseen, _) = inputs_and_noise(0), inputs_and_noise(1)
    miss = predict(fit(rows, drift(rows) + noise), unseen) - drift(unseen)
    assert miss.var() < 0.2 * drift(unseen).var()


def test_its_weight_and_t_are_those_of_least_squares():
    rows, noise = inputs_and_noise(2, 8000)
    moves = 0.3 * rows[:, 3] + noise
    (term,) = fit(rows, moves)
    (weight,), *_ = np.linalg.lstsq(rows[:, 3:4], moves)
    assert (term.shape, term.inputs) == ("value", (3,))
    assert term.weight == pytest.approx(weight, rel=0.02)
    assert term.t == pytest.approx(np.corrcoef(rows[:, 3], moves)[0, 1] * len(rows) ** 0.5, rel=0.02)
    assert "input 3 (t = " in describe((term,), NAMES)


def test_noise_gives_next_to_no_forecast():
    forecasts = [fit(*inputs_and_noise(seed, 5000)) for seed in range(20)]
    assert sum(strength(forecast) > 0 for forecast in forecasts) <= 4
    assert max(abs(term.weight) for forecast in forecasts for term in forecast) < 0.1
    assert any("No input" in describe(forecast, NAMES) for forecast in forecasts)


def test_a_new_rule_on_the_latest_bars_takes_the_place_of_an_old_one():
    rows, noise = inputs_and_noise(3, 30_000)
    moves = np.where(np.arange(len(rows)) < 24_000, 0.15, -0.15) * rows[:, 0] + noise
    assert np.corrcoef(predict(fit(rows, moves), rows), rows[:, 0])[0, 1] < -0.9


def test_a_market_that_never_moves_gives_a_forecast_of_nothing():
    rows = np.zeros((500, 4), np.float32)
    assert not predict(fit(rows, np.zeros(500)), rows + 1).any()
