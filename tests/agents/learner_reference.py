"""The learner once more, in float64, with gradients from autograd. It shares no code with the kernels or plans."""

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad

from trader.compute.layers import Dense

ACTIVATIONS = {
    "linear": lambda x: x,
    "relu": lambda x: anp.where(x > 0, x, 0.0),
    "leaky_relu": lambda x: anp.where(x > 0, x, 0.01 * x),
    "sigmoid": lambda x: 1 / (1 + anp.exp(-x)),
    "tanh": anp.tanh,
}


class Reference:
    def __init__(self, learner):
        self.networks, self.settings = learner.networks, learner.settings
        self.sections = {}
        for key, tensor in learner.export_state().items():
            if key != "counters":
                section, name = key.split(".", 1)
                self.sections.setdefault(section, {})[name] = tensor.astype(np.float64)
        self.online, self.target = self.sections["online"], self.sections["target"]
        critic = (*self.networks.critic, Dense(size=1 + len(self.networks.payoffs), activation="linear"))
        self.critics = ["critic1", "critic2"][: 1 + self.settings.twin_critics]
        self.layers = {"encoder": self.networks.encoder, "actor": self.networks.actor}
        self.layers |= dict.fromkeys(self.critics, critic)
        self.steps = dict.fromkeys(self.layers, 0)
        self.rows_seen = 0

    def state(self):
        return {f"{section}.{name}": x for section, tensors in self.sections.items() for name, x in tensors.items()}

    def run(self, weights, network, x, side):
        """The output, and the last layer's before its activation."""
        before = x
        for index, layer in enumerate(self.layers[network]):
            name = f"{network}.{index}"
            if layer.kind == "normalise":
                mean, variance = (self.sections["statistics"][f"{name}.{key}"] for key in ("mean", "variance"))
                standard = np.clip((x - mean) / np.sqrt(variance + 1e-12), -8, 8)
                x = standard * weights[f"{name}.scale"] + weights[f"{name}.shift"]
                continue
            if layer.kind == "convolution":
                starts = np.arange(0, x.shape[1] - layer.window + 1, layer.step)
                x = x[:, starts[:, None] + np.arange(layer.window)]
            elif layer.joined:
                x = anp.concatenate([x, side], 1)
            before = anp.reshape(anp.dot(x, weights[f"{name}.weights"]) + weights[f"{name}.bias"], (len(x), -1))
            x = ACTIVATIONS[layer.activation](before)
        return x, before

    def act(self, weights, state, side):
        return self.run(weights, "actor", self.run(weights, "encoder", state, side)[0], side)[0]

    def judge(self, weights, critic, latent, action, side):
        outputs, _ = self.run(weights, critic, anp.concatenate([latent, action], 1), side)
        paid = [(k, p.action) for k, p in enumerate(self.networks.payoffs, 1) if p.action is not None]
        return outputs[:, 0] + sum(outputs[:, k] * action[:, i] for k, i in paid), outputs

    def critic_loss(self, weights, rows, action, noise=0.0):
        latent, _ = self.run(self.target, "encoder", rows.next_state, rows.next_side)
        next_action = self.run(self.target, "actor", latent, rows.next_side)[0]
        if self.settings.target_noise:
            next_action = np.clip(next_action + noise, -1, 1)
        values = [self.judge(self.target, critic, latent, next_action, rows.next_side)[0] for critic in self.critics]
        goals = np.array(rows.reward, np.float64).reshape(len(latent), -1)
        goals[:, 0] += self.settings.discount * rows.continuation * np.min(values, 0)
        latent, _ = self.run(weights, "encoder", rows.state, rows.side)
        importance = np.array([1, *(payoff.weight for payoff in self.networks.payoffs)])
        misses = [self.judge(weights, critic, latent, action, rows.side)[1] - goals for critic in self.critics]
        return sum(anp.sum(importance * miss**2) for miss in misses) / len(latent)

    def actor_loss(self, weights, state, side, through_encoder, error_scale=None):
        fixed_latent, _ = self.run(self.online, "encoder", state, side)
        latent = self.run(weights, "encoder", state, side)[0] if through_encoder else fixed_latent
        action, before = self.run(weights, "actor", latent, side)
        value, _ = self.judge(self.online, "critic1", fixed_latent, action, side)
        if error_scale:
            fixed, _ = self.judge(self.online, "critic1", fixed_latent, self.act(self.online, state, side), side)
            value = value * error_scale * np.abs(fixed)
        return (self.settings.saturation_penalty * anp.sum(before**2) - anp.sum(value)) / len(state)

    def learn(self, rows, noise=0.0):
        """Returns the critics' mean loss."""
        actor_steps = (self.steps["critic1"] + 1) % self.settings.actor_delay == 0
        critic_loss = self.critic_loss(self.online, rows, rows.action, noise)

        def loss(weights):
            actor = self.actor_loss(weights, rows.state, rows.side, self.settings.actor_trains_encoder)
            return self.critic_loss(weights, rows, rows.action, noise) + actor_steps * actor

        self.descend(loss, ["encoder", *self.critics] + ["actor"] * actor_steps)
        self.track(rows.state)
        if actor_steps:
            self.soft_sync(self.settings.tau)
        return critic_loss / len(self.critics)

    def step_critic_through_actor(self, rows):
        offset = rows.action - self.act(self.online, rows.state, rows.side)
        self.descend(lambda w: self.critic_loss(w, rows, offset + self.act(w, rows.state, rows.side)), self.layers)
        self.track(rows.state)

    def raise_value(self, state, side, error_scale):
        self.descend(lambda w: self.actor_loss(w, state, side, True, error_scale), ["encoder", "actor"])

    def imitate(self, state, side, action):
        self.descend(lambda w: anp.sum((self.act(w, state, side) - action) ** 2) / len(state), ["encoder", "actor"])

    def soft_sync(self, tau):
        for name, weights in self.online.items():
            self.target[name] += tau * (weights - self.target[name])

    def descend(self, loss, networks):
        _, gradients = value_and_grad(loss)(self.online)
        for network in networks:
            self.steps[network] += 1
        for name, gradient in gradients.items():
            network, index, kind = name.split(".")
            if network not in networks:
                continue
            layer, step = self.layers[network][int(index)], self.steps[network]
            rate = self.settings.actor_rate if network == "actor" else self.settings.critic_rate
            weights, mean, square = (self.sections[key][name] for key in ("online", "adam_mean", "adam_square"))
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            scale = np.sqrt(square / (1 - 0.999**step)) + 1e-8
            if kind == "weights":
                weights *= 1 - rate * layer.decay
            weights -= rate * mean / (1 - 0.9**step) / scale
            if kind == "weights" and getattr(layer, "lasso", 0):
                norms = np.maximum(np.linalg.norm(weights, axis=1), 1e-300)
                weights *= np.maximum(0, 1 - rate * layer.lasso / scale.mean(1) / norms)[:, None]

    def track(self, states):
        self.rows_seen += len(states)
        if statistics := self.sections.get("statistics"):
            share = min(1, len(states) / min(self.rows_seen, self.networks.encoder[0].window))
            mean, variance = statistics["encoder.0.mean"], statistics["encoder.0.variance"]
            second_moment = (1 - share) * (variance + mean**2) + share * np.mean(np.float64(states) ** 2, 0)
            mean += share * (np.mean(states, 0, np.float64) - mean)
            variance[:] = np.maximum(0, second_moment - mean**2)
