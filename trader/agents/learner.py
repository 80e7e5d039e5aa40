"""DDPG and TD3 on the OpenCL device. Knows nothing of trading."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trader.agents.learner_settings import LearnerSettings, Networks

Array = NDArray[Any]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Transitions:
    """One row each. Any real dtype will do; float32 is quickest."""

    state: Array
    action: Array
    reward: Array
    """(rows, 1 + payoffs), or (rows,) with no payoffs."""
    next_state: Array
    side: Array | None = None
    next_side: Array | None = None
    continuation: Array | float = 1.0
    """Multiplies the discount: 0 where an episode ends."""


class Learner:
    def __init__(self, networks: Networks, settings: LearnerSettings, seed: int = 0) -> None:
        self.networks, self.settings = networks, settings

    @property
    def updates(self) -> int:
        """Critic steps so far."""
        raise NotImplementedError

    @property
    def replay_size(self) -> int:
        raise NotImplementedError

    def act(self, state: Array, side: Array | None = None, *, target: bool = False) -> Floats:
        """The action for one state (1-D). It may differ from `act_many`'s in the last bits."""
        raise NotImplementedError

    def act_many(self, states: Array, sides: Array | None = None, *, target: bool = False) -> Floats:
        """An action a row. A row's action does not depend on the other rows or on their number."""
        raise NotImplementedError

    def values(
        self, states: Array, sides: Array | None, actions: Array | None = None, *, target: bool = False
    ) -> Floats:
        """The first critic, a row each: the value, then its 1 + payoffs outputs. With no actions, the actor's own."""
        raise NotImplementedError

    def remember(self, transitions: Transitions) -> None:
        """Add rows to the replay buffer."""
        raise NotImplementedError

    def update(self, count: int = 1, *, wait: bool = True) -> None:
        """Make `count` updates on batches drawn from the replay buffer by the seed and the update's number."""
        raise NotImplementedError

    def learn(self, transitions: Transitions, batch_size: int | None = None, *, wait: bool = True) -> None:
        """Update on exactly these rows: once on all of them, or once on each run of `batch_size`."""
        raise NotImplementedError

    def step_critic_through_actor(self, transitions: Transitions) -> None:
        """One critic step whose error also flows back from the action through the actor. Targets stay."""
        raise NotImplementedError

    def raise_value(self, states: Array, sides: Array | None, error_scale: float) -> None:
        """Step actor and encoder toward a higher value, feeding back `error_scale` × |value|. Critic and targets stay."""
        raise NotImplementedError

    def imitate(self, states: Array, sides: Array | None, actions: Array) -> None:
        """Step actor and encoder toward these actions, by squared error. Critic and targets stay."""
        raise NotImplementedError

    def tune(
        self, *, actor_rate: float | None = None, critic_rate: float | None = None, tau: float | None = None
    ) -> None:
        """Change these settings from the next update on."""
        raise NotImplementedError

    def soft_sync(self, tau: float) -> None:
        """target ← tau × trained + (1 − tau) × target."""
        raise NotImplementedError

    def critic_loss(self) -> float:
        """The critics' mean loss over the updates since this was last asked; 0 with none."""
        raise NotImplementedError

    def is_finite(self) -> bool:
        raise NotImplementedError

    def export_state(self, *, replay: bool = False) -> dict[str, Array]:
        """Keys like `online.encoder.0.weights` (inputs × outputs), `target.actor.1.bias`, `online.critic1.0.weights`."""
        raise NotImplementedError

    def import_state(self, state: Mapping[str, Array]) -> None:
        """Take over an exported state, or raise InputError and change nothing."""
        raise NotImplementedError
