"""The agent's networks, as data for the learner."""

from trader.agents.ddpg.actions import ACTION_SIZE, BUY, SELL, SIDE_SIZE
from trader.agents.ddpg.settings import DdpgSettings
from trader.agents.ddpg.state import LAYOUTS
from trader.agents.learner import Learner
from trader.agents.learner_settings import LearnerSettings, Networks, Payoff, article_networks
from trader.compute.layers import Dense

_PAYOFFS = (Payoff(action=BUY), Payoff(action=SELL)) * 2
"""In the order of the reward's columns: each side's result, then each side's charge for variance."""
_LASSO = 0.5
_ACTOR_RATE_SHARE = 0.5
_SATURATION_PENALTY = 1e-3
"""Sizes fall to nothing while the critic knows only of costs. This lets them come back."""


def networks(settings: DdpgSettings, bar_count: int) -> Networks:
    """For learning from `bar_count` bars: chance correlations, and so the penalty on inputs, fall with their root."""
    output = Dense(size=ACTION_SIZE, activation="sigmoid", init_scale=0.1)
    if settings.network == "article":
        article = article_networks(as_published=False)
        changes = {"side_size": SIDE_SIZE, "actor": (*article.actor[:-1], output), "payoffs": _PAYOFFS}
        return article.model_copy(update=changes)
    lasso = _LASSO * settings.sparsity / bar_count**0.5
    return Networks(
        state_size=LAYOUTS["compact"].size,
        side_size=SIDE_SIZE,
        encoder=(Dense(size=8, activation="linear", lasso=lasso, init_scale=0.3),),
        actor=(Dense(size=64, joined=True), Dense(size=32), output),
        critic=(Dense(size=64, joined=True, decay=0.02), Dense(size=64, decay=0.02)),
        payoffs=_PAYOFFS,
    )


def new_learner(settings: DdpgSettings, bar_count: int, seed: int, replay_rows: int = 1) -> Learner:
    learning = LearnerSettings(
        batch_size=settings.batch_size,
        replay_rows=replay_rows,
        discount=settings.discount,
        tau=settings.tau,
        twin_critics=settings.twin_critics,
        actor_delay=settings.actor_delay,
        target_noise=settings.target_noise,
        target_noise_clip=2.5 * settings.target_noise,
        saturation_penalty=_SATURATION_PENALTY,
    )
    return Learner(networks(settings, bar_count), learning, seed)


def set_rate(learner: Learner, rate: float) -> None:
    learner.tune(critic_rate=rate, actor_rate=rate * _ACTOR_RATE_SHARE)
