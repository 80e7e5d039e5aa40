"""What a learner is made of, and how it learns."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from trader.compute.layers import Convolution, Dense, Layer, Normalise
from trader.settings import Settings


class Payoff(Settings):
    """A further output of the critic, which regresses its own reward column with no bootstrap."""

    action: NonNegativeInt | None = None
    """The output is a payoff per unit of this action, and adds action × output to the value. None: auxiliary."""
    weight: NonNegativeFloat = 1.0
    """Weight of its squared error in the critic's loss."""


class Networks(Settings):
    """encoder(state, side) → latent; actor(latent) → action; critic([latent, action]) → 1 + len(payoffs) outputs.

    The value is output 0 plus each payoff times its action. A `joined` layer, in any network, reads the side input.
    """

    state_size: PositiveInt
    """Values in a state."""
    side_size: NonNegativeInt = 0
    """Values in the side input."""
    encoder: tuple[Layer, ...] = ()
    """With no layers, the latent is the state."""
    actor: tuple[Dense, ...] = Field(min_length=1)
    """The last layer's outputs are the action."""
    critic: tuple[Dense, ...]
    """Hidden layers only: the linear output layer is added."""
    payoffs: tuple[Payoff, ...] = ()
    """With none, the critic is plain DDPG's."""

    @property
    def action_size(self) -> int:
        return self.actor[-1].size

    @model_validator(mode="after")
    def _payoffs_name_actions(self) -> Self:
        if any(payoff.action is not None and payoff.action >= self.action_size for payoff in self.payoffs):
            raise ValueError(f"a payoff's action must be below {self.action_size}, the number of actions")
        return self


class LearnerSettings(Settings):
    """DDPG by default; TD3 with twin critics, an actor delay of 2 and target noise."""

    batch_size: PositiveInt = 256
    """Rows in an update drawn from the replay buffer."""
    replay_rows: PositiveInt = 100_000
    """Rows that the replay buffer holds before the oldest are overwritten."""
    actor_rate: NonNegativeFloat = 1e-3
    """Adam's learning rate for the actor."""
    critic_rate: NonNegativeFloat = 1e-3
    """Adam's learning rate for the critics and the encoder."""
    discount: float = Field(0.99, ge=0, le=1)
    """Weight of the next state's value."""
    tau: float = Field(0.005, ge=0, le=1)
    """Share of the trained networks that the targets take on at each actor step."""
    twin_critics: bool = False
    """Train two critics and bootstrap from the lower. The actor follows the first."""
    actor_delay: PositiveInt = 1
    """Critic steps to each actor step."""
    target_noise: NonNegativeFloat = 0.0
    """Deviation of the noise added to the target actor's action."""
    target_noise_clip: NonNegativeFloat = 0.5
    """Largest size of that noise."""
    saturation_penalty: NonNegativeFloat = 0.0
    """The actor's loss gains this times the sum of its squared outputs before their activation."""
    actor_trains_encoder: bool = False
    """Let the actor's loss reach the encoder, which otherwise learns from the critics alone."""


def article_networks(*, as_published: bool) -> Networks:
    """The networks of Dmitriy Gizlyk's "Neural networks made easy", Part 47.

    As published they normalise the state and have leaky outputs; otherwise neither, and the outputs are sigmoids.
    """
    return Networks(
        state_size=240,
        side_size=8,
        encoder=(
            *([Normalise(window=1000)] if as_published else []),
            Convolution(window=2, step=1, filters=8),
            Convolution(window=8, step=8, filters=8),
            Dense(size=256),
            Dense(size=128),
            Dense(size=256, joined=True),
        ),
        actor=(Dense(size=256), Dense(size=256), Dense(size=6, activation="leaky_relu" if as_published else "sigmoid")),
        critic=(Dense(size=128),) * 3,
    )
