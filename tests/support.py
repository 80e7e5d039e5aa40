"""What many tests need: made-up bars, agents without a network, a tiny real model, and the command line."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime

import numpy as np

from trader.agents.model_file import Model, ModelInfo
from trader.agents.protocol import Decision, Proposal, Review
from trader.market.bars import Bars, Timeframe
from trader.market.symbols import built_in_spec
from trader.rules.values import Side
from trader.trading.config import TradingConfig
from trader.trading.markets import Market
from trader.trading.replay import replay
from trader.trading.results import take_results

HOUR = 3600
EURUSD = built_in_spec("EURUSD")
TRADER = [sys.executable, "-m", "trader"]


def at(text):
    """`2024-01-02 10:00` as a server time."""
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def weekday_hours(count, start="2024-01-01"):
    times = at(start) + HOUR * np.arange(count * 3 // 2 + 72)
    return times[(times // 86400 + 3) % 7 < 5][:count]


def bars_from(rows, start="2024-01-02 02:00", spread_points=10.0):
    """H1 bars from (open, high, low, close) rows; a lone number is a flat bar."""
    prices = np.array([row if isinstance(row, tuple) else (row,) * 4 for row in rows], float)
    ones = np.ones(len(prices))
    return Bars(Timeframe.H1, weekday_hours(len(prices), start), *prices.T.copy(), 100 * ones, spread_points * ones)


def random_bars(count, seed=0, price=1.1, digits=5, gap_chance=0.02, start="2024-01-01"):
    """A random walk of H1 bars with gaps and changing spreads."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, 0.0005, (count, 6))
    steps[:, 0] *= 8 * (rng.random(count) < gap_chance)
    ticks = np.round(price * np.exp(steps.cumsum().reshape(count, 6)), digits)
    prices = ticks[:, 0].copy(), ticks.max(1), ticks.min(1), ticks[:, -1].copy()
    volume, spread = rng.integers(100, 900, count).astype(float), rng.integers(0, 20, count).astype(float)
    return Bars(Timeframe.H1, weekday_hours(count, start), *prices, volume, spread)


class ScriptedAgent:
    """Proposes what `script(bar_time, situation)` returns: a list of proposals."""

    history_bars = 100
    reviewed_time = 2**40

    def __init__(self, script):
        self.script = script

    def observe(self, bars):
        pass

    def decide(self, bar_time, situation):
        return Decision(self.script(bar_time, situation) or ())

    def review(self, bar_time, situation, learn):
        return Review()

    def standing(self):
        return "Scripted."

    def sync_targets(self):
        pass

    def model(self):
        fields = {"trained_from": 0, "trained_to": 0, "seed": 0, "settings": {}}
        return Model(ModelInfo(preset="scripted", symbol="EURUSD", timeframe="H1", **fields), {})


def coin_tosser(seed=0, chance=0.5):
    """An agent that trades at random, the same way on each run."""

    def script(bar_time, situation):
        rng, bid = np.random.default_rng([seed, bar_time]), situation.quote.bid
        if rng.random() < chance:
            stop, target = bid * rng.uniform(0.001, 0.005, 2)
            return [Proposal(Side(rng.choice([1, -1])), 0.03, stop, target, int(rng.integers(1, 12)))]
        return []

    return ScriptedAgent(script)


def replayed(bars, agent, spec=EURUSD, **settings):
    """The results of replaying `bars`, with config sections as keywords."""
    return take_results(replay(TradingConfig(**settings), [Market(spec, bars)], [agent]))


def run_trader(*arguments, cwd, code=0, env=None):
    done = subprocess.run(
        [*TRADER, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=600, env=_environment(env)
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def trader_json(*arguments, cwd):
    return json.loads(run_trader(*arguments, "--json", cwd=cwd).stdout)


def start_trader(*arguments, cwd, env=None):
    """A running command, whose output goes to `trader.log` in `cwd`."""
    with (cwd / "trader.log").open("ab") as log:
        return subprocess.Popen([*TRADER, *map(str, arguments)], cwd=cwd, stdout=log, stderr=log, env=_environment(env))


def wait_for(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def _environment(extra):
    return os.environ | (extra or {})
