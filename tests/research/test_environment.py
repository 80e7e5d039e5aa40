import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from trader.errors import InputError
from trader.market.generated import generate_market
from trader.market.symbols import find_spec
from trader.research.environment import MarketEnv
from trader.trading.config import TradingConfig
from trader.trading.markets import Market

FLAT, BUY = np.zeros(4, np.float32), np.array([1, 0, 0, 0], np.float32)


@pytest.fixture
def market(tmp_path):
    bars, _ = generate_market("noise", 1, start="2021-11-01", end="2022-01-15")
    return Market(find_spec(tmp_path, "EURUSD"), bars[:500])


def play(env, actions):
    steps = [(*env.reset(seed=0), 0.0)]
    for action in actions:
        observation, reward, terminated, truncated, info = env.step(action)
        steps.append((observation, info | {"terminated": terminated}, reward))
        if terminated or truncated:
            break
    return tuple(zip(*steps, strict=True))


def random_actions(count=1000):
    return np.random.default_rng(0).uniform(-1, 1, (count, 4)).astype(np.float32)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"episode_bars": 50, "reward": "trade"}])
def test_passes_gymnasiums_checker(market, options):
    check_env(MarketEnv(market, **options), skip_render_check=True)


def test_staying_out_earns_nothing_and_visits_every_bar(market):
    _, infos, rewards = play(MarketEnv(market), [FLAT] * 1000)
    assert not any(rewards)
    assert [info["time"] for info in infos[:-1]] == market.bars.time[100:].tolist()


@pytest.mark.parametrize("reward", ["equity", "trade"])
def test_rewards_add_up_to_the_profit(market, reward):
    actions = random_actions()
    actions[380:] = 0
    _, infos, rewards = play(MarketEnv(market, reward=reward), actions)
    budgets = 0.0025 * np.array([info["equity"] for info in infos[:-1]])
    assert sum(info.get("reason") == "ordered" for info in infos) > 200
    assert np.dot(rewards[1:], budgets) == pytest.approx(infos[-1]["balance"] - 10_000, abs=0.5)


def test_observations_do_not_depend_on_later_bars(market):
    whole, _, _ = play(MarketEnv(market), random_actions(150))
    cut, _, _ = play(MarketEnv(market._replace(bars=market.bars[:251])), random_actions(150))
    np.testing.assert_allclose(cut, whole, atol=1e-6)


def test_the_guard_refuses_and_halts(market):
    config = TradingConfig(risk={"drawdown": 0.01}, costs={"spread_points": 60})
    env = MarketEnv(market, config)
    _, infos, _ = play(env, [np.full(4, np.nan, np.float32), *[BUY] * 400])
    assert infos[1]["reason"] == "invalid_action"
    assert infos[-1]["terminated"]
    assert infos[-1]["equity"] > 9_850


def test_misuse_is_named(market):
    with pytest.raises(InputError, match="does not fit"):
        MarketEnv(market, episode_bars=401)
    with pytest.raises(gymnasium.error.ResetNeeded):
        MarketEnv(market).step(FLAT)
