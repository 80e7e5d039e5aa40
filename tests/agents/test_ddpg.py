"""The default agent, trained and replayed on generated markets whose edge is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support import EURUSD, at
from trader.agents.ddpg.accounts import Accounts
from trader.agents.ddpg.evidence import Evidence
from trader.agents.ddpg.history import History
from trader.agents.ddpg.orders import Sizer
from trader.agents.ddpg.settings import DdpgSettings
from trader.agents.ddpg.simulator import Simulator
from trader.agents.ddpg.state import LAYOUTS
from trader.agents.protocol import Situation
from trader.broker.protocol import Account, Position, Quote
from trader.errors import InputError
from trader.market.generated import generate_market
from trader.research.training import train
from trader.rules.values import Side
from trader.trading.agents import load_agent
from trader.trading.config import TradingConfig
from trader.trading.markets import Market
from trader.trading.replay import replay
from trader.trading.results import read_results

UNSEEN = at("2022-01-01")
CONFIG = TradingConfig(ddpg={"updates": 3000})
TERMS = CONFIG.terms(EURUSD)


@cache
def market(kind):
    return generate_market(kind, 21, end="2023-07-01")


@cache
def model(kind):
    return train(CONFIG, EURUSD, market(kind)[0].between(None, UNSEEN))


def replayed(trained, bars, learn=False, config=CONFIG):
    agent = load_agent(trained, config, config.terms(EURUSD))
    journal = replay(config, [Market(EURUSD, bars)], [agent], start_time=UNSEEN, learn=learn)
    codes = [code for (code,) in journal.connection.execute("SELECT code FROM events")]
    return read_results(journal.connection), codes, agent


def situation(bid, *held, is_real=False):
    """With positions given as (side, lots, bars left)."""
    positions = [Position(1, "EURUSD", Side(side), lots, 0, bid, 0, 0, 1) for side, lots, _ in held]
    account = Account(10_000, 10_000, 0, 10_000, False, is_real)
    return Situation(account, Quote(0, bid, 8e-5), positions, [left for *_, left in held], 0, 0, 25)


def decisions(kind, *held, is_real=False):
    bars, agent = market(kind)[0].between(None, at("2022-02-01")), load_agent(model(kind), CONFIG, TERMS)
    agent.observe(bars)
    return [
        agent.decide(time, situation(close, *held, is_real=is_real))
        for time, *_, close, _, _ in bars.between(UNSEEN, None).rows()
    ]


@pytest.mark.parametrize("kind", ["trend", "revert", "clock"])
def test_it_takes_most_of_a_known_edge(kind):
    bars, oracle_sharpe = market(kind)
    assert "It has earned" in model(kind).info.summary
    assert replayed(model(kind), bars)[0].summary["sharpe"] > 0.65 * oracle_sharpe


def test_with_no_edge_it_trades_the_minimum_lot_about_twice_a_day_and_never_real_money():
    results, codes, _ = replayed(model("noise"), market("noise")[0])
    assert "On probation" in model("noise").info.summary
    assert set(results.trades["lots"]) == {0.01}
    assert 1.5 < len(results.trades) / (results.summary["bars"] / 24) < 2.5
    assert (results.summary["return"] > -0.02, codes) == (True, [])
    assert {(len(each.proposals), each.reason) for each in decisions("noise", is_real=True)} == {
        (0, "probation"),
        (0, "rollover"),
    }


def test_size_falls_as_open_risk_in_the_same_direction_grows():
    def lots_bought(*held):
        return sum(each.lots for made in decisions("trend", *held) for each in made.proposals if each.side > 0)

    flat, some, much = lots_bought(), lots_bought((1, 0.02, 6)), lots_bought((1, 0.06, 6))
    assert flat > 1.2 * some > 1.44 * much


def test_it_notices_a_changed_market_and_only_learning_earns_size_again():
    bars = market("flip")[0]
    frozen, frozen_codes, _ = replayed(model("flip"), bars)
    learning, codes, agent = replayed(model("flip"), bars, learn=True)
    assert (frozen_codes[0], "size_earned" in frozen_codes) == ("market_changed", False)
    assert (codes[0], codes[-1]) == ("market_changed", "size_earned")
    assert "It has earned" in agent.standing()
    # Both lose in the months before the change is noticed, so the year after is what tells them apart.
    earned, lost = (
        each.trades.query(f"open_time >= {at('2023-01-01')}")["profit"].sum() for each in (learning, frozen)
    )
    assert earned > 0 > lost


def test_non_finite_learning_stops_and_the_last_good_model_trades_on():
    config = TradingConfig(ddpg={"online_rate": 1e30})
    bars = market("trend")[0].between(None, at("2022-01-20"))
    results, codes, agent = replayed(model("trend"), bars, learn=True, config=config)
    assert codes == ["learning_stopped"]
    assert all(np.isfinite(tensor).all() for tensor in agent.model().tensors.values())
    assert results.trades["open_time"].max() > at("2022-01-18")


@pytest.mark.parametrize(("bias", "fault"), [(0, "constant"), (20, "saturated")])
def test_degenerate_outputs_are_reported_once(bias, fault):
    tensors = dict(model("trend").tensors)
    tensors["target.actor.2.weights"] = 0 * tensors["target.actor.2.weights"]
    tensors["target.actor.2.bias"] = np.float32([bias, 0, 0, 0, 0])
    _, codes, agent = replayed(replace(model("trend"), tensors=tensors), market("trend")[0][:38_000])
    assert codes.count("degenerate_outputs") == 1
    assert fault in agent.model().info.state["output_fault"]


@pytest.mark.parametrize("preset", ["default", "wide"])
def test_interrupted_training_carries_on_to_the_same_model(tmp_path, preset):
    config, bars = TradingConfig(preset=preset, ddpg={"updates": 40, "batch_size": 32}), market("trend")[0][:2000]
    steps = []

    def interrupt(done, total, note):
        if done > 0.6 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, EURUSD, bars, progress=interrupt, resume_path=tmp_path / "resume")
    resumed = train(config, EURUSD, bars, progress=lambda done, *_: steps.append(done), resume_path=tmp_path / "resume")
    whole = train(config, EURUSD, bars)
    assert steps[0] > 20
    assert resumed.info == whole.info
    assert all(np.array_equal(resumed.tensors[name], tensor) for name, tensor in whole.tensors.items())


def test_a_checkpoint_from_the_middle_of_a_block_learns_on_as_if_it_had_never_stopped():
    bars = market("trend")[0].between(None, at("2022-01-07"))
    times = bars.between(UNSEEN, None).time.tolist()

    def learned(start, times):
        agent = load_agent(start, CONFIG, TERMS)
        agent.observe(bars)
        for time in times:
            agent.review(time, None, learn=True)
        return agent.model()

    whole, resumed = learned(model("trend"), times), learned(learned(model("trend"), times[:30]), times[30:])
    assert all(np.array_equal(resumed.tensors[name], tensor) for name, tensor in whole.tensors.items())


def test_too_short_a_history_is_refused():
    with pytest.raises(InputError, match=r"needs \d+ more bars"):
        train(CONFIG, EURUSD, market("trend")[0][:300])


@pytest.mark.parametrize("network", LAYOUTS)
def test_the_state_is_the_same_bar_by_bar_as_all_at_once(network):
    bars, layout = market("trend")[0][:3300], LAYOUTS[network]._replace(has_forecast=False)
    whole, live = History(layout, bars.timeframe, 0), History(layout, bars.timeframe, 0)
    whole.extend(bars)
    live.extend(bars[2000:3250])
    for index in range(3250, 3300):
        live.extend(bars[index : index + 1])
    np.testing.assert_array_equal(live.rows[-50:], whole.rows[-50:])


def test_a_real_account_looks_to_the_actor_as_a_simulated_one_does():
    # With this deviation, size 1 for one bar is 0.125 lots.
    sizer, accounts = Sizer(TERMS, 16, 8), Accounts.flat(16, 1)
    for size, hold_bars in ((0.8, 16), (-0.4, 4)):
        accounts = accounts.a_bar_after(np.array([size]), np.array([hold_bars]))
    sizer.prepare(situation(1.1, (1, 0.8 / 4 * 0.125, 14), (-1, 0.4 / 2 * 0.125, 3)), 0.001, 1)
    np.testing.assert_allclose(sizer.side_input(), accounts.side_input(np.ones(1))[0], atol=1e-6)


def test_removing_luck_keeps_the_mean_reward_and_sheds_most_of_its_noise():
    bars, rewards = market("trend")[0][:30_000], {}
    history, index = History(LAYOUTS["compact"], bars.timeframe, 0), np.arange(100, 29_900)
    history.extend(bars)
    history.find(bars.time[-1])
    for remove_luck in (False, True):
        simulator = Simulator(history, DdpgSettings(remove_luck=remove_luck, drift_discount=1), TERMS, CONFIG.risk)
        history.use(simulator.fit_forecast(100, 29_900))
        rewards[remove_luck] = simulator.explore(index, np.random.default_rng(0)).reward[history.rows[index, -1] > 1, 1]
    assert rewards[True].mean() == pytest.approx(rewards[False].mean(), rel=0.25)
    assert rewards[True].std() < 0.4 * rewards[False].std()


def test_evidence_seldom_gives_size_to_luck_and_takes_it_away_when_an_edge_ends():
    rng, times = np.random.default_rng(0), np.arange(9600)

    def after(evidence, mean, count=9600):
        return evidence.after(np.tile(rng.normal(mean, 1, count), (2, 1)), times[:count], 16)

    assert sum(after(Evidence(), 0).size > 0 for _ in range(100)) <= 3
    earned = after(Evidence(), 0.1)
    assert earned.size == 1
    ended = after(earned, -0.1, 1500)
    assert (ended.has_ended, ended.size) == (True, 0)
