from dataclasses import replace

import numpy as np
import pytest
import talib
from msgspec.structs import astuple

from tests.support import EURUSD, HOUR, at, random_bars, replayed
from trader.agents.article import actions
from trader.agents.article.agent import ArticleAgent, untrained_tensors
from trader.agents.article.settings import ArticleSettings
from trader.agents.article.state import BAR_LAYOUT, account_state, market_state
from trader.agents.jobs import model_info
from trader.agents.learner import Learner
from trader.agents.model_file import Model
from trader.agents.protocol import Proposal, Situation, TrainingJob
from trader.broker.protocol import Account, Position, Quote
from trader.errors import InputError
from trader.research.training import train
from trader.rules.reasons import Reason
from trader.rules.terms import Terms
from trader.rules.values import Side
from trader.trading.agents import load_agent
from trader.trading.config import TradingConfig

BARS, TERMS = random_bars(320), Terms(EURUSD)
BOTH_SIDES = [0.031, 0.004, 0.002, 0.018, 0.003, 0.001]


@pytest.fixture(scope="module")
def untrained():
    settings = ArticleSettings()
    return Model(model_info(TrainingJob("article", BARS[:1], TERMS), settings, {}), untrained_tensors(settings, 0))


def answering(model, outputs):
    """The model with an actor that ignores the market."""
    weights = model.tensors["online.actor.2.weights"]
    fixed = {"online.actor.2.weights": 0 * weights, "online.actor.2.bias": np.array(outputs, np.float32)}
    return replace(model, tensors=model.tensors | fixed)


def agent_of(model, **settings):
    agent = ArticleAgent(model, ArticleSettings(**settings), TERMS)
    agent.observe(BARS)
    return agent


def situation(balance=10_000.0, positions=(), is_real=False):
    return Situation(
        Account(balance, balance, 0, balance, False, is_real), Quote(0, 1.1, 1e-4), positions, [], 0, 0, 25
    )


def position(side, lots, profit, open_time=0):
    return Position(1, "EURUSD", side, lots, open_time, 1.1, 0, 0, 1, profit=profit)


def assert_same_weights(first, second):
    assert first.tensors.keys() == second.tensors.keys()
    for name, tensor in first.tensors.items():
        np.testing.assert_array_equal(tensor, second.tensors[name], name)


def test_the_market_state_is_twenty_bars_newest_first():
    state = market_state(BAR_LAYOUT.rows(BARS, None, 0), 200).reshape(20, 12)
    newest_first = BARS[200:180:-1]
    np.testing.assert_allclose(state[:, 0], newest_first.close - newest_first.open, rtol=1e-6)
    assert BARS.time[200] == at("2024-01-11 08:00")
    assert state[0, 3:7] == pytest.approx([BARS.tick_volume[200] / 1000, 8, 4, 1])
    np.testing.assert_allclose(state[:, 7], talib.RSI(BARS.close, 14)[200:180:-1], rtol=1e-5)


def test_the_account_state():
    positions = [position(Side.BUY, 0.1, 20, 0), position(Side.BUY, 0.2, -10, 5 * HOUR), position(Side.SELL, 0.05, -4)]
    state = account_state((1010, 1016), (1000, 1270), positions, 10 * HOUR)
    assert state == pytest.approx([0.01, 1.016, -0.2, 0.3, 0.05, 0.01, -0.004, (0 - 15 - 8) / 1000])


def test_outputs_become_orders():
    buy, sell = Proposal(Side.BUY, 0.03, 0.002, 0.004), Proposal(Side.SELL, 0.02, 0.001, 0.003)
    assert actions.proposals_of(BOTH_SIDES, EURUSD) == [buy, sell]
    assert actions.proposals_of([0.01, 0.004, 0.002, 0.5, 0.003, -0.001], EURUSD) == []
    assert actions.proposals_of(BOTH_SIDES, EURUSD.model_copy(update={"stops_level_points": 150})) == [buy]


@pytest.mark.parametrize(("output", "value"), [(0, 1.01), (1, 0.051), (2, 0.021), (3, -1e-9), (5, 0.021)])
def test_range_correction_aims_within_the_range(output, value):
    assert not actions.is_out_of_range(BOTH_SIDES, EURUSD)
    assert actions.is_out_of_range([*BOTH_SIDES[:output], value, *BOTH_SIDES[output + 1 :]], EURUSD)
    rng = np.random.default_rng(output)
    aims = np.array(
        [actions.random_action(rng, EURUSD.model_copy(update={"stops_level_points": 10})) for _ in range(999)]
    )
    assert aims.min(0) == pytest.approx([0.01, 0.0001, 0.0001] * 2, rel=0.5)
    assert aims.max(0) == pytest.approx([0.06, 0.0051, 0.0021] * 2, rel=0.01)


def test_rewards_and_the_order_of_steps(untrained, monkeypatch):
    calls = []
    monkeypatch.setattr(Learner, "step_critic_through_actor", lambda _, rows: calls.append(rows.reward.item()))
    monkeypatch.setattr(Learner, "raise_value", lambda *_: calls.append("raise"))
    monkeypatch.setattr(Learner, "imitate", lambda *_: calls.append("correct"))
    agent, held = agent_of(answering(untrained, BOTH_SIDES)), [position(Side.BUY, 0.1, -50)]
    situations = [situation(), situation(), situation(positions=held), situation(10_007), None, situation(10_020)]
    for time, now in zip(BARS.time[100:].tolist(), situations, strict=False):
        agent.review(time, now, learn=True)
    assert calls == ["raise", -1, "raise", 0, "raise", 7, "raise", "raise"]
    agent_of(answering(untrained, [2, *BOTH_SIDES[1:]])).review(BARS.time.item(100), situation(), learn=True)
    assert calls[-2:] == ["raise", "correct"]


def test_targets_move_only_at_shutdown_and_then_are_the_model(untrained):
    agent, name = agent_of(untrained), "actor.0.weights"
    replayed(BARS[:70], agent)
    for time in BARS.time[70:75].tolist():
        agent.review(time, situation(), learn=True)
    before = agent.model().tensors
    np.testing.assert_array_equal(before[f"target.{name}"], untrained.tensors[f"target.{name}"])
    assert not np.array_equal(before[f"online.{name}"], untrained.tensors[f"online.{name}"])
    agent.sync_targets()
    after = agent.model().tensors
    expected = 0.999 * before[f"online.{name}"] + 0.001 * before[f"target.{name}"]
    np.testing.assert_allclose(after[f"target.{name}"], expected, atol=1e-7)
    np.testing.assert_array_equal(after[f"online.{name}"], after[f"target.{name}"])


def test_a_checkpoint_carries_on_exactly(untrained, tmp_path):
    def review(agent, rows):
        for row in rows:
            agent.review(BARS.time.item(row), situation(10_000.0 + row), learn=True)
        return agent.model()

    review(agent_of(untrained), range(100, 105)).save(tmp_path / "model")
    resumed = review(agent_of(Model.load(tmp_path / "model")), range(105, 110))
    assert_same_weights(resumed, review(agent_of(untrained), range(100, 110)))


def test_both_sides_open_under_the_guard_and_constant_outputs_are_reported(untrained):
    results = replayed(BARS[:200], agent_of(answering(untrained, [0.9, *BOTH_SIDES[1:]])))
    trades = results.trades
    assert trades.groupby("bar_time").side.nunique().max() == 2
    assert (trades.lots * (trades.open_price - trades.stop_loss).abs() * 100_000).max() <= 26
    assert set(trades.exit_reason) - {"daily_loss"} == {"stop_loss", "take_profit", "end_of_data"}
    assert results.events.code.tolist().count("constant_outputs") == 1


def test_not_trading_is_reported_once(untrained):
    agent = agent_of(answering(untrained, [-1] * 6))
    assert replayed(BARS, agent).events.code.tolist().count("not_trading") == 1
    assert "asks for no trade" in agent.standing()


def test_a_real_account_needs_probation_turned_off(untrained):
    model, time, real = answering(untrained, BOTH_SIDES), BARS.time.item(100), situation(is_real=True)
    assert astuple(agent_of(model).decide(time, real))[:2] == ((), Reason.PROBATION)
    allowed = load_agent(model, TradingConfig(article={"probation": False}), TERMS)
    allowed.observe(BARS)
    assert len(allowed.decide(time, real).proposals) == 2


def test_non_finite_values_stop_learning_and_restore_the_model(untrained):
    agent = agent_of(untrained, learning_rate=1e30)
    reviews = [agent.review(time, situation(), learn=True) for time in BARS.time[100:110].tolist()]
    assert [notice.code for review in reviews for notice in review.notices] == ["learning_stopped"]
    assert_same_weights(agent.model(), untrained)


def test_interrupted_training_gives_the_same_model(tmp_path):
    class InterruptError(Exception):
        pass

    def stop_in_second_pass(done, total, note):
        notes.append(note)
        if "pass 2" in note and interrupt:
            raise InterruptError

    config, path, notes, interrupt = TradingConfig(preset="article", article={"passes": 2}), tmp_path / "r", [], True
    with pytest.raises(InterruptError):
        train(config, EURUSD, BARS, progress=stop_in_second_pass, resume_path=path)
    notes, interrupt = [], False
    resumed = train(config, EURUSD, BARS, progress=stop_in_second_pass, resume_path=path)
    whole = train(config, EURUSD, BARS)
    assert all("pass 2" in note for note in notes)
    assert_same_weights(resumed, whole)
    assert resumed.info == whole.info
    assert "Made 2 passes over 212 bars. Kept pass" in whole.info.summary


def test_training_refuses_too_few_bars_and_divergence():
    config = TradingConfig(preset="article", article={"passes": 1, "learning_rate": 1e30})
    with pytest.raises(InputError, match="longer history"):
        train(config, EURUSD, BARS[:100])
    with pytest.raises(InputError, match="non-finite"):
        train(config, EURUSD, BARS, keep="last")
