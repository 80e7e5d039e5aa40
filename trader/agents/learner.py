"""DDPG (Lillicrap et al., 2015) and TD3 (Fujimoto et al., 2018) on the OpenCL device. Knows nothing of trading."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trader.agents.learner_plans import ACTOR, CRITIC, ENCODER, Planner
from trader.agents.learner_settings import LearnerSettings, Networks
from trader.compute.device import Device, current_device
from trader.compute.layers import Normalise
from trader.compute.plan import Plan
from trader.compute.runner import Query, Routine, Runner
from trader.compute.tables import Mailbox, Table
from trader.errors import InputError

Array = NDArray[Any]
Floats = NDArray[np.float32]

_QUEUED_UPDATES = 256
_ROUTINES_KEPT = 16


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
    """Weights, targets, Adam's moments and the replay buffer stay on the device. For one thread at a time."""

    def __init__(
        self, networks: Networks, settings: LearnerSettings, seed: int = 0, device: Device | None = None
    ) -> None:
        self.networks, self.settings = networks, settings
        self.device = device or current_device()
        self._planner = planner = Planner(networks, settings)
        self._runner = Runner(self.device, planner.layout)
        rng = np.random.default_rng(seed)
        initial: dict[str, Array] = {}
        for network in (planner.encoder, planner.actor, *planner.critics):
            initial |= network.initial_values(rng)
        self._runner.write(planner.layout.fresh(initial))

        self._seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        self._steps = [0, 0, 0]
        self._rows_seen = self._rows_remembered = self._metered_updates = 0
        self._window = next((layer.window for layer in networks.encoder if isinstance(layer, Normalise)), 1)
        self._replay: Table | None = None
        self._inbox = Mailbox(self.device, 1, planner.width)
        self._routines: dict[tuple[object, ...], Routine] = {}
        self._queries: dict[tuple[object, ...], Query] = {}
        self._actors: dict[bool, tuple[Query, Floats, Floats]] = {}

    @property
    def updates(self) -> int:
        """Critic steps so far."""
        return self._steps[CRITIC]

    @property
    def replay_size(self) -> int:
        return min(self._rows_remembered, self.settings.replay_rows)

    def act(self, state: Array, side: Array | Sequence[float] = (), *, target: bool = False) -> Floats:
        """The action for one state (1-D). It may differ from `act_many`'s in the last bits."""
        query, state_cells, side_cells = self._actors.get(target) or self._new_actor(target)
        if len(state) != len(state_cells) or len(side) != len(side_cells):
            raise ValueError(f"expected a state of {len(state_cells)} values and a side input of {len(side_cells)}")
        state_cells[:], side_cells[:] = state, side
        return query.answer_inbox(1).flatten()

    def act_many(self, states: Array, sides: Array | None = None, *, target: bool = False) -> Floats:
        """An action a row. A row's action does not depend on the other rows or on their number."""
        return self._ask(("act", target), lambda: self._planner.act(target=target), self._checked(states, sides))

    def values(
        self, states: Array, sides: Array | None, actions: Array | None = None, *, target: bool = False
    ) -> Floats:
        """The first critic, a row each: the value, then its 1 + payoffs outputs. With no actions, the actor's own."""
        own = actions is None
        parts = self._checked(states, sides) if own else self._checked(states, sides, actions)
        return self._ask(("value", target, own), lambda: self._planner.evaluate(target=target, own_action=own), parts)

    def remember(self, transitions: Transitions) -> None:
        """Add rows to the replay buffer."""
        rows = np.concatenate(self._parts(transitions), 1, dtype=np.float32)
        capacity, replay = self.settings.replay_rows, self._replay_table()
        self._rows_remembered += len(rows)
        rows = np.ascontiguousarray(rows[-capacity:])
        first = (self._rows_remembered - len(rows)) % capacity
        replay.write(first, rows[: capacity - first])
        replay.write(0, rows[capacity - first :])

    def update(self, count: int = 1, *, wait: bool = True) -> None:
        """Make `count` updates on batches drawn from the replay buffer by the seed and the update's number.

        Without `wait` the device works on while the caller does; later calls still see the result.
        """
        if not self.replay_size:
            raise ValueError("the replay buffer is empty")
        for _ in range(count):
            self._update(self._replay_table(), self.settings.batch_size, population=self.replay_size)
        if wait:
            self._runner.wait()

    def learn(self, transitions: Transitions, batch_size: int | None = None, *, wait: bool = True) -> None:
        """Update on exactly these rows: once on all of them, or once on each run of `batch_size`."""
        count = self._send(self._parts(transitions))
        batch_size = batch_size or count
        for first in range(0, count, batch_size):
            self._update(self._inbox, min(batch_size, count - first), first)
        if wait:
            self._runner.wait()

    def step_critic_through_actor(self, transitions: Transitions) -> None:
        """One critic step, whose error also flows back from the action through the actor. Targets stay."""
        count = self._send(self._parts(transitions))
        routine = self._routine(
            "through", lambda: self._planner.update(actor_steps=False, through_actor=True), self._inbox, count
        )
        self._step(routine, count, (ENCODER, ACTOR, CRITIC))

    def raise_value(self, states: Array, sides: Array | None, error_scale: float) -> None:
        """Step actor and encoder up the value, feeding back `error_scale` × |value|. The rest stays."""
        count = self._send(self._checked(states, sides))
        routine = self._routine(
            ("raise", error_scale), lambda: self._planner.raise_value(error_scale), self._inbox, count
        )
        self._step(routine, count, (ENCODER, ACTOR))

    def imitate(self, states: Array, sides: Array | None, actions: Array) -> None:
        """Step actor and encoder toward these actions, by squared error. Critic and targets stay."""
        count = self._send(self._checked(states, sides, actions))
        self._step(self._routine("imitate", self._planner.imitate, self._inbox, count), count, (ENCODER, ACTOR))

    def tune(
        self, *, actor_rate: float | None = None, critic_rate: float | None = None, tau: float | None = None
    ) -> None:
        """Change these settings from the next update on."""
        given = {"actor_rate": actor_rate, "critic_rate": critic_rate, "tau": tau}
        changes = {key: value for key, value in given.items() if value is not None}
        self.settings = LearnerSettings(**(dict(self.settings) | changes))

    def soft_sync(self, tau: float) -> None:
        """target ← tau × trained + (1 − tau) × target."""
        self._runner.soft_update(tau)

    def critic_loss(self) -> float:
        """The critics' mean loss over the updates since this was last asked; 0 with none."""
        updates, self._metered_updates = self._metered_updates, 0
        return self._runner.take_meter() / max(updates, 1)

    def is_finite(self) -> bool:
        """Whether every weight, target, moment and statistic is."""
        return bool(np.isfinite(self._runner.read()[: self._planner.layout.meter]).all())

    def export_state(self, *, replay: bool = False) -> dict[str, Array]:
        """All but the replay buffer, unless asked. Keys are like `target.critic1.0.weights` (inputs × outputs)."""
        state: dict[str, Array] = dict(self._planner.layout.unpack(self._runner.read()))
        state["counters"] = np.array([*self._steps, self._rows_seen, self._seed], np.int64)
        if replay:
            state["replay.rows"] = self._replay_table().read(0, self.replay_size)
            state["replay.added"] = np.array([self._rows_remembered], np.int64)
        return state

    def import_state(self, state: Mapping[str, Array]) -> None:
        """Take over an exported state, or raise InputError and change nothing."""
        tensors = dict(state)
        counters, rows, added = (tensors.pop(key, None) for key in ("counters", "replay.rows", "replay.added"))
        flat = self._planner.layout.pack(tensors)
        if counters is None or counters.shape != (5,) or not all(0 <= value < 2**63 for value in counters):
            raise InputError("The model's counters are missing or damaged. Train a new one.")
        if rows is not None:
            remembered = int(added[0]) if added is not None and added.shape == (1,) else -1
            if rows.shape != (min(remembered, self.settings.replay_rows), self._planner.width):
                raise InputError("The model's replay buffer does not fit these settings. Restore its replay_rows.")
            self._replay_table().write(0, np.ascontiguousarray(rows, np.float32))
            self._rows_remembered = remembered
        self._runner.write(flat)
        *self._steps, self._rows_seen, seed = map(int, counters)
        self._seed, self._metered_updates = seed % 2**32, 0

    def _update(self, table: Table | Mailbox, count: int, first_row: int = 0, population: int = 0) -> None:
        actor_steps = (self.updates + 1) % self.settings.actor_delay == 0
        routine = self._routine(actor_steps, lambda: self._planner.update(actor_steps=actor_steps), table, count)
        if actor_steps:
            self._step(routine, count, (ENCODER, ACTOR, CRITIC), self.settings.tau, first_row, population)
        else:
            self._step(routine, count, (ENCODER, CRITIC), 0.0, first_row, population)
        if self.updates % _QUEUED_UPDATES == 0:  # Bounds the queue's memory, and how long Ctrl-C takes.
            self._runner.wait()

    def _step(
        self,
        routine: Routine,
        count: int,
        groups: tuple[int, ...],
        tau: float = 0.0,
        first_row: int = 0,
        population: int = 0,
    ) -> None:
        routine.run_rows(count, first_row, population, self._seed, self.updates)
        for group in groups:
            self._steps[group] += 1
        if CRITIC in groups:
            self._rows_seen += count
            self._metered_updates += 1
        drift = count / max(count, min(self._rows_seen, self._window))
        rates = (self.settings.critic_rate, self.settings.actor_rate, self.settings.critic_rate)
        routine.step_weights(rates, self._steps, tau, drift)

    def _routine(self, purpose: object, plan: Callable[[], Plan], table: Table | Mailbox, count: int) -> Routine:
        key = (purpose, table, count)
        if key not in self._routines:
            if len(self._routines) == _ROUTINES_KEPT:
                self._routines.clear()
            self._routines[key] = Routine(self._runner, plan(), table, count)
        return self._routines[key]

    def _new_actor(self, target: bool) -> tuple[Query, Floats, Floats]:
        """A query for one row, and the places in it of the state and the side input."""
        size = self.networks.state_size
        query = Query(self._runner, self._planner.act(target=target), size + self.networks.side_size, capacity=1)
        return self._actors.setdefault(target, (query, query.inbox.rows[0, :size], query.inbox.rows[0, size:]))

    def _ask(self, key: tuple[object, ...], plan: Callable[[], Plan], parts: list[Array]) -> Floats:
        if key not in self._queries:
            self._queries[key] = Query(self._runner, plan(), sum(part.shape[1] for part in parts))
        return self._queries[key].answer(*parts)

    def _replay_table(self) -> Table:
        if self._replay is None:
            self._replay = Table(self.device, self.settings.replay_rows, self._planner.width)
        return self._replay

    def _send(self, parts: list[Array]) -> int:
        """Put the rows in the inbox, and count them."""
        count, width = len(parts[0]), sum(part.shape[1] for part in parts)
        if not count:
            raise ValueError("there are no rows to learn from")
        self._runner.wait()
        if count > len(self._inbox.rows):
            self._routines.clear()
            self._inbox = Mailbox(self.device, count, self._planner.width)
        np.concatenate(parts, 1, self._inbox.rows[:count, :width])
        self._inbox.send(count)
        return count

    def _parts(self, rows: Transitions) -> list[Array]:
        continuation = np.full((len(rows.state), 1), np.reshape(rows.continuation, (-1, 1)), np.float32)
        reward = rows.reward[:, None] if rows.reward.ndim == 1 else rows.reward
        return self._checked(rows.state, rows.side, rows.action, reward, continuation, rows.next_state, rows.next_side)

    def _checked(self, states: Array, *others: Array | None) -> list[Array]:
        """The leading columns of a transition, in order."""
        parts = [states[:, :0] if part is None else part for part in (states, *others)]
        for name, column, part in zip(self._planner.columns._fields, self._planner.columns, parts, strict=False):
            if part.shape != (len(states), column.size):
                raise ValueError(f"{name} has the shape {part.shape}, not {(len(states), column.size)}")
        return parts
