"""The algorithm: DDPG's and TD3's losses and their gradients, written as plans for the device."""

from itertools import accumulate
from typing import NamedTuple

from trader.agents.learner_settings import LearnerSettings, Networks
from trader.compute.layers import Dense
from trader.compute.network import Network, Trace
from trader.compute.parameters import Layout
from trader.compute.plan import NOTHING, SHARE, JobCode, Plan, Span

ENCODER, ACTOR, CRITIC = range(3)
"""The groups of weights, each with its own rate and count of Adam steps."""

_INFINITY = float("inf")
_ACTION_RANGES = {"sigmoid": (0.0, 1.0), "tanh": (-1.0, 1.0), "relu": (0.0, _INFINITY)}


class Columns(NamedTuple):
    """A transition as a row. Plans that need less read shorter rows, which start the same."""

    state: Span
    side: Span
    action: Span
    reward: Span
    continuation: Span
    next_state: Span
    next_side: Span


class Planner:
    """The networks' places among the parameters, and each thing that can be done with them."""

    def __init__(self, networks: Networks, settings: LearnerSettings) -> None:
        self._settings, self._payoffs = settings, networks.payoffs
        self._action_range = _ACTION_RANGES.get(networks.actor[-1].activation, (-_INFINITY, _INFINITY))
        state, side, action, outputs = (
            networks.state_size,
            networks.side_size,
            networks.action_size,
            1 + len(self._payoffs),
        )
        sizes = (state, side, action, outputs, 1, state, side)
        self.columns = Columns(*map(Span, accumulate(sizes, initial=0), sizes, strict=False))
        self.width = sum(sizes)

        self.layout = Layout()
        self.encoder = Network(self.layout, "encoder", networks.encoder, state, side, ENCODER)
        latent = self.encoder.outputs
        self.actor = Network(self.layout, "actor", networks.actor, latent, side, ACTOR)
        layers = (*networks.critic, Dense(size=outputs, activation="linear"))
        self.critics = [
            Network(self.layout, f"critic{number}", layers, latent + action, side, CRITIC)
            for number in ((1, 2) if settings.twin_critics else (1,))
        ]
        self._latent = Span(0, latent if networks.encoder else 0)  # Among the inputs, where its error is of use.
        self._action = Span(latent, action)

    def act(self, *, target: bool) -> Plan:
        plan, side, encoded = self._encode(target=target)
        plan.store(self.actor.forward(plan, encoded.output, side, target=target).output)
        return plan

    def evaluate(self, *, target: bool, own_action: bool) -> Plan:
        plan, side, encoded = self._encode(target=target)
        if own_action:
            action = self.actor.forward(plan, encoded.output, side, target=target).output
        else:
            action = plan.load(self.columns.action)
        outputs = self.critics[0].forward(plan, plan.join(encoded.output, action), side, target=target).output
        plan.store(self._value(plan, outputs, action))
        plan.store(outputs)
        return plan

    def update(self, *, actor_steps: bool, through_actor: bool = False) -> Plan:
        """Every gradient is taken at the weights from before the update."""
        plan = Plan()
        goals = plan.load(self.columns.reward)
        if self._settings.discount:
            with plan.scratch():
                continuation = plan.load(self.columns.continuation)
                plan.add_to(goals.part(0), continuation, self._next_value(plan), self._settings.discount)
            plan.set_aside(goals)
        _, side, encoded = self._encode(plan)
        self.encoder.track_statistics(plan, encoded)
        latent = encoded.output

        errors = plan.zeros(latent.size + self._action.size if through_actor else self._latent.size)
        latent_error = errors.part(0, self._latent.size)
        if actor_steps and not through_actor:
            with plan.scratch():
                for_encoder = self._latent if self._settings.actor_trains_encoder else NOTHING
                self._add_error(plan, latent_error, self._raise_value(plan, latent, side, for_encoder))
        plan.meet()
        self._train_critics(plan, latent, side, goals, errors)
        if through_actor:
            acted = self.actor.forward(plan, latent, side)
            action_error = errors.part(latent.size, self._action.size)
            self._add_error(plan, latent_error, self._train_actor(plan, acted, action_error, self._latent))
        self.encoder.backward(plan, encoded, latent_error)
        return plan

    def raise_value(self, error_scale: float) -> Plan:
        plan, side, encoded = self._encode()
        self.encoder.backward(plan, encoded, self._raise_value(plan, encoded.output, side, self._latent, error_scale))
        return plan

    def imitate(self) -> Plan:
        plan, side, encoded = self._encode()
        acted = self.actor.forward(plan, encoded.output, side)
        error = plan.multiply(plan.subtract(acted.output, plan.load(self.columns.action)), SHARE, 2.0)
        self.encoder.backward(plan, encoded, self._train_actor(plan, acted, error, self._latent))
        return plan

    def _encode(self, plan: Plan | None = None, *, target: bool = False) -> tuple[Plan, Span, Trace]:
        plan = plan or Plan()
        state, side = plan.load(self.columns.state), plan.load(self.columns.side)
        return plan, side, self.encoder.forward(plan, state, side, target=target)

    def _value(self, plan: Plan, outputs: Span, action: Span) -> Span:
        value = plan.join(outputs.part(0))
        for output, index in self._paid_actions():
            plan.add_to(value, outputs.part(output), action.part(index))
        return value

    def _paid_actions(self) -> list[tuple[int, int]]:
        return [(output, payoff.action) for output, payoff in enumerate(self._payoffs, 1) if payoff.action is not None]

    def _next_value(self, plan: Plan) -> Span:
        state, side = plan.load(self.columns.next_state), plan.load(self.columns.next_side)
        latent = self.encoder.forward(plan, state, side, target=True).output
        action = self.actor.forward(plan, latent, side, target=True).output
        if self._settings.target_noise:
            clip = self._settings.target_noise_clip
            plan.add_to(action, plan.bound(plan.noise(action.size, self._settings.target_noise), -clip, clip))
            action = plan.bound(action, *self._action_range)
        inputs = plan.join(latent, action)
        values = [
            self._value(plan, critic.forward(plan, inputs, side, target=True).output, action) for critic in self.critics
        ]
        return plan.lower(*values) if len(values) > 1 else values[0]

    def _train_critics(self, plan: Plan, latent: Span, side: Span, goals: Span, input_error: Span) -> None:
        """Each critic's loss is the weighted sum of its outputs' squared misses. Adds to the error at its inputs."""
        inputs = plan.join(latent, plan.load(self.columns.action))
        wanted, loss = Span(0, input_error.size), plan.zeros(1)
        for critic in self.critics:
            with plan.scratch():
                trace = critic.forward(plan, inputs, side)
                misses, error = plan.subtract(trace.output, goals), plan.allocate(goals.size)
                for output, weight in enumerate([1.0, *(payoff.weight for payoff in self._payoffs)]):
                    plan.multiply(misses.part(output), SHARE, 2 * weight, out=error.part(output))
                    plan.add_to(loss, error.part(output), misses.part(output), 0.5 / len(self.critics))
                self._add_error(plan, input_error, critic.backward(plan, trace, error, wanted=wanted))
        plan.sum_over_batch(JobCode.METER, loss, self.layout.meter)

    def _raise_value(
        self, plan: Plan, latent: Span, side: Span, wanted: Span, error_scale: float | None = None
    ) -> Span:
        """Step the actor up the first critic's value. Returns the error at the latent, through the actor alone."""
        acted, critic = self.actor.forward(plan, latent, side), self.critics[0]
        action = acted.output
        judged = critic.forward(plan, plan.join(latent, action), side)
        if error_scale is None:
            value_error = plan.multiply(SHARE, scale=-1.0)
        else:
            value = self._value(plan, judged.output, action)
            value_error = plan.multiply(plan.lower(value, plan.multiply(value, scale=-1.0)), SHARE, error_scale)
        error = plan.zeros(judged.output.size)
        plan.add_to(error.part(0), value_error)
        for output, index in self._paid_actions():
            plan.add_to(error.part(output), value_error, action.part(index))
        action_error = critic.backward(plan, judged, error, learn=False, wanted=self._action)
        for output, index in self._paid_actions():
            plan.add_to(action_error.part(index), value_error, judged.output.part(output))
        return self._train_actor(plan, acted, action_error, wanted)

    def _train_actor(self, plan: Plan, acted: Trace, error: Span, wanted: Span) -> Span:
        return self.actor.backward(
            plan, acted, error, wanted=wanted, saturation_penalty=self._settings.saturation_penalty
        )

    @staticmethod
    def _add_error(plan: Plan, total: Span, error: Span) -> None:
        if error.size:
            plan.add_to(total, error)
