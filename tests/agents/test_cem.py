from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from tests.support import EURUSD, at, bars_from, random_bars, replayed
from trader.agents.cem.fractals import BOTTOM, NONE, TOP, accuracy, count_labels, fractal_labels, learn_policy
from trader.agents.cem.method import improve, uniform_policy
from trader.agents.cem.settings import CemSettings
from trader.agents.cem.state import States
from trader.agents.model_file import Model
from trader.agents.protocol import Situation
from trader.broker.protocol import Account, Quote
from trader.errors import InputError
from trader.market.bar_file import DataSettings, read_bars
from trader.market.indicators import atr
from trader.research.training import train
from trader.rules.reasons import Reason
from trader.rules.terms import Terms
from trader.trading.agents import load_agent
from trader.trading.config import TradingConfig

BARS, TRAINED_BARS = random_bars(4000), 3000
CONFIG = TradingConfig(preset="cem", cem={"clusters": 60, "iterations": 30})


@pytest.fixture(scope="module")
def model():
    return train(CONFIG, EURUSD, BARS[:TRAINED_BARS])


def agent_of(model, bars=BARS, **settings):
    agent = load_agent(model, TradingConfig(cem=settings), Terms(EURUSD))
    agent.observe(bars)
    return agent


def states_of(model):
    return States(*(model.tensors[name] for name in States._fields))


def decisions(agent, times, is_real=False):
    situation = Situation(Account(1e4, 1e4, 0, 1e4, False, is_real), Quote(0, 1.1, 1e-4), [], [], 0, 0, 25)
    return [agent.decide(time, situation) for time in times.tolist()]


def reviewed(agent, times, learn=True):
    for time in times.tolist():
        agent.review(time, None, learn)
    return agent.model()


def test_fractals():
    highs_and_lows = [(5, 3), (6, 4), (6, 4), (5, 2), (5, 2), (9, 1), (7, 3), (8, 4), (9, 5)]
    labels = fractal_labels(bars_from([(low, high, low, high) for high, low in highs_and_lows]))
    assert labels.tolist() == [TOP, NONE, BOTTOM, NONE, TOP, NONE, NONE]


def test_the_table_is_the_best_possible_whichever_label_is_commonest():
    counts = np.random.default_rng(0).multinomial(150, [0.4, 0.3, 0.3], 300)
    counts[0] = 0
    policy = learn_policy(counts, CemSettings(), 40, np.random.default_rng(0))
    assert accuracy(policy, counts) == counts.max(axis=1).sum() / counts.sum()
    assert policy[0] == pytest.approx([1 / 3] * 3)
    assert policy.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_the_same_loop_solves_frozen_lake(seed):
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=16, disable_env_checker=True)

    def episode(actions):
        """Each state on the way is credited with the episode's reward."""
        credit, (state, _), visited = np.zeros(16), lake.reset(), []
        while state not in visited:
            visited.append(state)
            state, reward, terminated, _, _ = lake.step(int(actions[state]))
            if terminated:
                credit[visited] = reward
                break
        return credit

    policy, settings, rng = uniform_policy(16, 4), CemSettings(), np.random.default_rng(seed)
    for _ in range(settings.iterations):
        policy = improve(policy, lambda passes: np.array([episode(actions) for actions in passes]), settings, rng)
        if policy[0].max() > 0.9999:
            break
    assert episode(policy.argmax(axis=1))[0] == 1


@pytest.mark.parametrize("state", [{}, {"features": "article", "state_bars": 20}])
def test_no_later_bar_reaches_a_decision(state):
    model = train(CONFIG.changed(cem=state), EURUSD, BARS[:1500])
    live, one_by_one = agent_of(model, BARS[:3500]), []
    for row in range(3500, 3560):
        live.observe(BARS[row : row + 1])
        one_by_one += decisions(live, BARS.time[row : row + 1])
    assert one_by_one == decisions(agent_of(model), BARS.time[3500:3560])
    assert len({decision.signal for decision in one_by_one}) > 5


def test_tops_sell_and_bottoms_buy_as_the_settings_say(model):
    bars = BARS[:600]
    trades = replayed(bars, agent_of(model, bars, lots=0.02, stop_atr=2, target_atr=3, hold_bars=2)).trades
    rows = bars.time.searchsorted(trades.bar_time)
    answers = model.tensors["policy"].argmax(axis=1)[states_of(model).clusters(bars, CONFIG.cem)[rows]]
    assert set(zip(answers, trades.side, strict=True)) == {(TOP, "sell"), (BOTTOM, "buy")}
    ranges = atr(bars.high, bars.low, bars.close)[rows]
    np.testing.assert_allclose((trades.open_price - trades.stop_loss).abs(), 2 * ranges, atol=1.1e-5)
    np.testing.assert_allclose((trades.open_price - trades.take_profit).abs(), 3 * ranges, atol=1.1e-5)
    assert (set(trades.lots), set(trades.hold_bars)) == ({0.02}, {2})


def test_a_real_account_needs_probation_turned_off(model):
    times = BARS.time[3000:3100]
    refused = decisions(agent_of(model), times, is_real=True)
    assert {(each.proposals, each.reason) for each in refused} == {((), Reason.PROBATION), ((), Reason.NO_SIGNAL)}
    assert any(each.proposals for each in decisions(agent_of(model, probation=False), times, is_real=True))


def test_learning_counts_each_closed_bar_once_and_refreshes_the_table(model):
    learned = reviewed(agent_of(model, refresh_bars=10), BARS.time[2900:])
    counts = count_labels(states_of(model).clusters(BARS, CONFIG.cem)[100:-1], fractal_labels(BARS[99:]), 60)
    np.testing.assert_array_equal(learned.tensors["counts"], counts)
    best = counts.max(axis=1).sum() / counts.sum()
    assert accuracy(model.tensors["policy"], counts) < accuracy(learned.tensors["policy"], counts) == best
    assert learned.info.trained_to == BARS.time[-1]

    frozen = reviewed(agent_of(model), BARS.time[2900:], learn=False)
    np.testing.assert_array_equal(frozen.tensors["counts"], model.tensors["counts"])
    assert frozen.info.trained_to == model.info.trained_to


def test_an_older_checkpoint_catches_up_exactly(model, tmp_path):
    whole = reviewed(agent_of(model), BARS.time[3000:3500])
    reviewed(agent_of(model), BARS.time[3000:3211]).save(tmp_path / "model")
    resumed = reviewed(agent_of(Model.load(tmp_path / "model"), BARS[2400:3500]), BARS.time[3211:3500])
    assert resumed.info == whole.info
    for name, tensor in whole.tensors.items():
        np.testing.assert_array_equal(resumed.tensors[name], tensor)


def test_a_market_that_never_moves_trains_and_says_that_it_will_not_trade():
    summary = train(CONFIG, EURUSD, bars_from([1.1] * 400)).info.summary
    assert "hardly ever trade" in summary


def test_bad_input_is_named(model):
    with pytest.raises(InputError, match="longer history"):
        train(CONFIG, EURUSD, BARS[:250])
    with pytest.raises(InputError, match="do not fit"):
        agent_of(replace(model, tensors=model.tensors | {"policy": np.zeros((2, 3))}))


def test_the_preset_beats_the_commonest_label_on_later_years(shared_data):
    bars = read_bars(shared_data / "bars" / "EURUSD_H1_2003-2022.csv.gz", DataSettings())
    split, config = bars.count_before(at("2018-05-01")), TradingConfig(preset="cem")
    model = train(config, EURUSD, bars[:split])
    clusters = states_of(model).clusters(bars, config.cem)
    later = count_labels(clusters[split:-1], fractal_labels(bars[split - 1 :]), 500)
    assert accuracy(model.tensors["policy"], later) >= later.sum(axis=0).max() / later.sum() + 0.04
