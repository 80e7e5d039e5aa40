"""The agent's networks, as data for the learner."""

from trader.agents.ddpg.actions import ACTION_SIZE, BUY, SELL, SIDE_SIZE
from trader.agents.ddpg.products import PRODUCT_SLOTS
from trader.agents.ddpg.settings import DdpgSettings
from trader.agents.ddpg.state import LAYOUTS
from trader.agents.learner import Learner
from trader.agents.learner_settings import LearnerSettings, Networks, Payoff, article_networks
from trader.compute.layers import Dense

K = dict(
    pw=0.05,
    aw=0.2,
    cw=1.0,
    lasso=0.5,
    lat=8,
    enc=32,
    width=64,
    decay=0.02,
    sat=1e-4,
    ar=0.5,
    depth=2,
    init=0.3,
    draws=3,
    warm=0.0,
    disc=0,
    d0=0.02,
    floor=0.02,
    maxup=10,
    upbars=40000,
)


def _payoffs() -> tuple[Payoff, ...]:
    """In the order of the reward's columns. Results are nearly all noise, so they weigh less than the exact charges."""
    return (
        Payoff(action=BUY, weight=K["pw"]),
        Payoff(action=SELL, weight=K["pw"]),
        Payoff(action=BUY, weight=K["cw"]),
        Payoff(action=SELL, weight=K["cw"]),
        Payoff(weight=K["aw"]),
    )


def networks(settings: DdpgSettings, bar_count: int) -> Networks:
    """For learning from `bar_count` bars: chance correlations, and so the penalty on inputs, fall with their root."""
    output = Dense(size=ACTION_SIZE, activation="sigmoid", init_scale=0.1)
    if settings.network == "article":
        article = article_networks(as_published=False)
        changes = {"side_size": SIDE_SIZE, "actor": (*article.actor[:-1], output), "payoffs": _payoffs()}
        return article.model_copy(update=changes)
    lasso = K["lasso"] * settings.sparsity / bar_count**0.5
    w, d = K["width"], K["decay"]
    return Networks(
        state_size=len(LAYOUTS["compact"].names) + PRODUCT_SLOTS,
        side_size=SIDE_SIZE,
        encoder=(Dense(size=K["lat"], activation="linear", lasso=lasso, init_scale=K["init"]),),
        actor=(Dense(size=w, joined=True), Dense(size=32), output),
        critic=(Dense(size=w, joined=True, decay=K["d0"]), *[Dense(size=w, decay=d)] * (K["depth"] - 1)),
        payoffs=_payoffs(),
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
        saturation_penalty=K["sat"],
    )
    return Learner(networks(settings, bar_count), learning, seed)


def set_rate(learner: Learner, rate: float, actor_learns: bool = True) -> None:
    learner.tune(critic_rate=rate, actor_rate=rate * K["ar"] * actor_learns)
