"""The settings of the `default` and `wide` presets."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from trader.settings import Settings, any_case


class DdpgSettings(Settings):
    """The DDPG agent. A trained model keeps the settings that shaped it, from `network` on."""

    RUN_TIME: ClassVar[frozenset[str]] = frozenset(
        {"probation", "min_size", "updates_per_bar", "online_rate", "memory_bars", "tau"}
    )
    """The fields that a config may change on a trained model."""

    probation: bool = True
    """Trade the minimum lot about twice a day, and never on a real account, until unseen bars show an edge."""
    min_size: float = Field(0.1, ge=0, lt=1)
    """Skip trades that the actor sizes below this share of full size."""
    updates_per_bar: NonNegativeInt = 1
    """Updates after each bar when learning online."""
    online_rate: PositiveFloat = 1e-4
    """The learning rate online; five times this while there is no evidence of an edge."""
    memory_bars: int = Field(40_000, ge=500, le=1_000_000)
    """How many past bars online learning draws on."""
    tau: float = Field(0.02, gt=0, le=1)
    """Share of the trained networks that the targets take on at each actor step, and at shutdown."""

    network: Annotated[Literal["compact", "article"], any_case] = "compact"
    """A small sparse network, or the article's wide one."""
    updates: PositiveInt = 8000
    """Updates in training; fewer on a short history, where `max_passes` is reached first."""
    max_passes: PositiveInt = 300
    """The most times that training draws each bar, on average."""
    batch_size: int = Field(256, ge=16, le=8192)
    """Simulated decisions in each update."""
    learning_rate: PositiveFloat = 2e-3
    """The critic's learning rate at the start of training."""
    held_out: float = Field(0.25, ge=0, le=0.5)
    """The latest share of the bars, on which checkpoints are judged before training takes it in too."""
    sparsity: NonNegativeFloat = 1.0
    """Scales the compact network's penalty on each input that it uses."""
    max_hold_bars: int = Field(16, ge=2, le=240)
    """The longest holding time that the actor can choose."""
    risk_aversion: PositiveFloat = 0.1
    """The reward's charge for variance. A lone trade reaches full size at a Sharpe ratio of twice this."""
    remove_luck: bool = True
    """Reward a simulated trade with the forecast of each bar that it held, in place of that bar's own move."""
    drift_discount: float = Field(0.85, gt=0, le=1)
    """With `remove_luck`, the weight of each further bar in a trade. Lower favours shorter trades."""
    discount: float = Field(0.8, ge=0, lt=1)
    """Weight of what a trade does to the next bar's decision."""
    twin_critics: bool = False
    """Train two critics and trust the lower, as TD3 does."""
    actor_delay: PositiveInt = 1
    """Critic steps to each actor step; 2 in TD3."""
    target_noise: NonNegativeFloat = 0.0
    """Noise on the target actor's actions, which run from 0 to 1; 0.1 in TD3."""


WIDE: dict[str, Any] = {
    "network": "article",
    "updates": 4000,
    "max_passes": 500,
    "learning_rate": 1e-3,
    "online_rate": 2e-5,
    "memory_bars": 10_000,
}
"""Where the `wide` preset differs."""
