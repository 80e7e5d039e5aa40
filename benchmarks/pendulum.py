"""Gymnasium's Pendulum-v1: the learner beside Stable-Baselines3's DDPG, with that library's default settings.

python -m benchmarks.pendulum [--peer-python PYTHON] [--steps 20000] [--one-core]

Both make one update a step, with 400-300 ReLU networks, batches of 256 and action noise of 0.1.
"""

import argparse
import json
import sys
import time

import gymnasium
import numpy as np

from benchmarks.peers import add_common_options, choose_clock, run_module

HIDDEN, BATCH_SIZE, RATE, DISCOUNT, TAU = (400, 300), 256, 1e-3, 0.99, 0.005
RANDOM_STEPS, NOISE, TORQUE = 100, 0.1, 2.0


def train_ours(steps, seed, hidden=HIDDEN):
    """Returns the policy."""
    from trader.agents.learner import Learner, Transitions
    from trader.agents.learner_settings import LearnerSettings, Networks
    from trader.compute.layers import Dense

    layers = tuple(Dense(size=size, activation="relu") for size in hidden)
    networks = Networks(state_size=3, actor=(*layers, Dense(size=1, activation="tanh", init_scale=0.1)), critic=layers)
    settings = LearnerSettings(batch_size=BATCH_SIZE, actor_rate=RATE, critic_rate=RATE, discount=DISCOUNT, tau=TAU)
    learner, rng, world = Learner(networks, settings, seed), np.random.default_rng(seed), gymnasium.make("Pendulum-v1")
    state, _ = world.reset(seed=seed)
    for step in range(steps):
        if step < RANDOM_STEPS:
            action = rng.uniform(-1, 1, 1)
        else:
            action = np.clip(learner.act(state) + rng.normal(0, NOISE, 1), -1, 1)
        next_state, reward, _, timed_out, _ = world.step(TORQUE * action)
        learner.remember(Transitions(state[None], action[None], np.array([reward]), next_state[None]))
        if step >= RANDOM_STEPS:
            learner.update()
        state = world.reset()[0] if timed_out else next_state
    return lambda state: TORQUE * learner.act(state)


def train_peer(steps, seed):
    import torch
    from stable_baselines3 import DDPG
    from stable_baselines3.common.noise import NormalActionNoise

    torch.set_flush_denormal(True)
    model = DDPG(
        "MlpPolicy",
        "Pendulum-v1",
        learning_rate=RATE,
        learning_starts=RANDOM_STEPS,
        batch_size=BATCH_SIZE,
        tau=TAU,
        gamma=DISCOUNT,
        action_noise=NormalActionNoise(np.zeros(1), np.full(1, NOISE)),
        policy_kwargs={"net_arch": list(HIDDEN), "optimizer_kwargs": {"fused": True}},
        seed=seed,
        device="cpu",
    ).learn(steps)
    return lambda state: model.predict(state, deterministic=True)[0]


def mean_return(policy, episodes=50):
    world, total = gymnasium.make("Pendulum-v1"), 0.0
    for episode in range(episodes):
        state, timed_out = world.reset(seed=1000 + episode)[0], False
        while not timed_out:
            state, reward, _, timed_out, _ = world.step(policy(state))
            total += float(reward)
    return total / episodes


def measure(train, steps, clock):
    train(RANDOM_STEPS + 10, 0)  # Imports and compiling are not timed.
    start = clock()
    policy = train(steps, 0)
    return {"seconds": clock() - start, "return": mean_return(policy)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_common_options(parser)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--child", nargs=2, metavar=("WHO", "CLOCK"), help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        who, clock = options.child
        print(json.dumps(measure(train_ours if who == "trader" else train_peer, options.steps, getattr(time, clock))))
        return

    clock, seconds = choose_clock(options), []
    for who, python in (("trader", sys.executable), ("Stable-Baselines3", options.peer_python)):
        result = run_module(python, "pendulum", "--steps", options.steps, "--child", who, clock)
        seconds.append(result["seconds"])
        print(f"{who:20}{result['seconds']:8.1f} s   mean return {result['return']:.0f}", flush=True)
    print(f"ratio {seconds[1] / seconds[0]:.2f}×, target 3×")


if __name__ == "__main__":
    main()
