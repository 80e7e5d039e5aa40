"""The peer's side of learning.py: Stable-Baselines3's TD3 on `MarketEnv`. Prints JSON of its Sharpe ratio when frozen.

python -m benchmarks.sb3_td3 FILE UNSEEN_FROM SECONDS SEED

It gets our state, a trade's whole result as the reward, and networks as small as ours. Imports are not timed.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from stable_baselines3 import TD3
from stable_baselines3.common.noise import NormalActionNoise

from trader.research.environment import MarketEnv
from trader.trading.config import TradingConfig
from trader.trading.markets import read_market


def main(file, unseen_from, seconds, seed):
    config, unseen_time = TradingConfig(), int(pd.Timestamp(unseen_from).timestamp())
    market = read_market(config, Path(file))
    past = MarketEnv(market._replace(bars=market.bars.between(None, unseen_time)), config, reward="trade")
    noise = NormalActionNoise(np.zeros(4), np.full(4, 0.3))
    options = {"gamma": 0.8, "train_freq": 8, "action_noise": noise, "policy_kwargs": {"net_arch": [64, 64]}}
    model, deadline = TD3("MlpPolicy", past, seed=int(seed), device="cpu", **options), time.monotonic() + float(seconds)
    model.learn(10**9, callback=lambda *_: time.monotonic() < deadline)

    future = MarketEnv(market, config, start_time=unseen_time)
    (observation, info), is_over = future.reset(seed=0), False
    equity = [info["equity"]]
    while not is_over:
        observation, _, halted, finished, info = future.step(model.predict(observation, deterministic=True)[0])
        equity.append(info["equity"])
        is_over = halted or finished
    # After a halt the account stays as it is.
    returns = pd.Series(equity).pct_change().reindex(range(len(market.bars.between(unseen_time, None)))).fillna(0)
    print(json.dumps({"sharpe": returns.mean() / (returns.std() or 1) * 6240**0.5, "steps": model.num_timesteps}))


if __name__ == "__main__":
    main(*sys.argv[1:])
