"""How fast the learner is on this device."""

import time

import numpy as np

from trader.agents.learner import Learner, Transitions
from trader.agents.learner_settings import LearnerSettings, Networks, article_networks
from trader.compute.timing import Clock, microseconds_per_call

BATCH_SIZES = (1, 64, 256)


def random_transitions(networks: Networks, count: int, rng: np.random.Generator) -> Transitions:
    state, side = networks.state_size, networks.side_size
    widths = (state, networks.action_size, 1 + len(networks.payoffs), state, side, side)
    states, actions, rewards, *rest = (rng.normal(size=(count, width)).astype(np.float32) for width in widths)
    return Transitions(states, actions, rewards, rest[0], rest[1], rest[2], rng.random(count, np.float32))


def time_article_networks(clock: Clock = time.perf_counter) -> dict[str, float]:
    """Microseconds for one action, from host array to host array, and for one update, waited for."""
    networks, rng = article_networks(as_published=False), np.random.default_rng(0)
    learner = Learner(networks, LearnerSettings())
    state, side = (rng.normal(size=size).astype(np.float32) for size in (networks.state_size, networks.side_size))
    figures = {"act": microseconds_per_call(lambda: learner.act(state, side), clock)}
    for rows in BATCH_SIZES:
        settings = LearnerSettings(batch_size=rows, replay_rows=rows, actor_rate=3e-4, critic_rate=3e-4)
        learner = Learner(networks, settings)
        learner.remember(random_transitions(networks, rows, rng))
        figures[f"update_{rows}"] = microseconds_per_call(learner.update, clock)
    return figures
