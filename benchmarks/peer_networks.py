"""The peers' side of peers.py: the same networks and updates in JAX and PyTorch. Prints JSON of microseconds.

An update is: target forward, critic and encoder step, actor step, soft update, all with Adam. The peers' batches are
already on their device.
"""

import functools
import json
import os
import sys
import time

import numpy as np

from trader.compute.timing import microseconds_per_call

STATE, SIDE, ACTIONS = 240, 8, 6
ACTOR = [(2, 8), (8, 8), (239 * 8, 256), (256, 128), (128 + SIDE, 256), (256, 256), (256, 256), (256, ACTIONS)]
CRITIC = [(256 + ACTIONS, 128), (128, 128), (128, 128), (128, 1)]
BATCH_SIZES = (1, 64, 256)
rng = np.random.default_rng(0)


def initial(shapes):
    return [a for i, o in shapes for a in (rng.normal(0, i**-0.5, (i, o)).astype("f"), np.zeros(o, "f"))]


def batch(rows, widths=(STATE, SIDE, ACTIONS, 1, STATE, SIDE)):
    return [rng.normal(size=(rows, width)).astype("f") for width in widths]


def article_networks(stack, join, leaky, sigmoid):
    def dense(weights, index, x):
        return x @ weights[2 * index] + weights[2 * index + 1]

    def encode(weights, state, side):
        pairs = stack([state[:, :-1], state[:, 1:]], -1)
        x = leaky(dense(weights, 1, leaky(dense(weights, 0, pairs)))).reshape(len(state), -1)
        x = leaky(dense(weights, 3, leaky(dense(weights, 2, x))))
        return leaky(dense(weights, 4, join([x, side], -1)))

    def head(weights, latent):
        return sigmoid(dense(weights, 7, leaky(dense(weights, 6, leaky(dense(weights, 5, latent))))))

    def value(weights, latent, action):
        x = join([latent, action], -1)
        for index in range(3):
            x = leaky(dense(weights, index, x))
        return dense(weights, 3, x)

    def loss(online, target, frozen, state, side, action, reward, next_state, next_side):
        latent = encode(target[0], next_state, next_side)
        goal = reward + 0.99 * value(target[1], latent, head(target[0], latent))
        latent = encode(online[0], state, side)
        judged = value([frozen(w) for w in online[1]], frozen(latent), head(online[0], frozen(latent)))
        return ((value(online[1], latent, action) - goal) ** 2).mean() - judged.mean()

    return lambda weights, state, side: head(weights, encode(weights, state, side)), loss


def with_jax(timed):
    import jax
    import jax.numpy as jnp
    import optax

    act, loss = article_networks(jnp.stack, jnp.concatenate, jax.nn.leaky_relu, jax.nn.sigmoid)
    adam = optax.adam(3e-4)

    def step(state, *rows):
        online, target, moments = state
        changes, moments = adam.update(jax.grad(loss)(online, target, jax.lax.stop_gradient, *rows), moments)
        online = optax.apply_updates(online, changes)
        return online, optax.incremental_update(online, target, 0.005), moments

    step, act = jax.jit(step, donate_argnums=0), jax.jit(act)
    online = jax.tree.map(jnp.array, [initial(ACTOR), initial(CRITIC)])
    state = online, jax.tree.map(jnp.copy, online), adam.init(online)
    one = batch(1)[:2]
    figures = {"act": timed(lambda: np.asarray(act(online[0], *one)))}
    for size in BATCH_SIZES:
        rows = [jnp.array(x) for x in batch(size)]

        def update(rows=rows):
            nonlocal state
            state = jax.block_until_ready(step(state, *rows))

        figures[f"update_{size}"] = timed(update)
    return figures


def with_torch(timed, device, graphs):
    import torch

    def prepared(call):
        """As one CUDA graph, if asked for, which is PyTorch's cure for many small launches."""
        if not graphs:
            return call
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                call()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            result = call()
        return lambda: graph.replay() or result

    torch.set_flush_denormal(True)
    tensor = functools.partial(torch.tensor, device=device)
    act, loss = article_networks(torch.stack, torch.cat, torch.nn.functional.leaky_relu, torch.sigmoid)
    online = [[tensor(w, requires_grad=True) for w in initial(shapes)] for shapes in (ACTOR, CRITIC)]
    target = [[w.detach().clone() for w in weights] for weights in online]
    adam = torch.optim.Adam(online[0] + online[1], 3e-4, fused=True, capturable=graphs)
    on_host = torch.tensor(batch(1, [STATE + SIDE])[0])
    one = on_host.to(device)
    with torch.no_grad():
        action = prepared(functools.partial(act, online[0], one[:, :STATE], one[:, STATE:]))
        figures = {"act": timed(lambda: (one.copy_(on_host), action().cpu().numpy()))}
    for size in BATCH_SIZES:
        rows = [tensor(x) for x in batch(size)]

        def update(rows=rows):
            adam.zero_grad()
            loss(online, target, torch.Tensor.detach, *rows).backward()
            adam.step()
            with torch.no_grad():
                torch._foreach_lerp_(target[0] + target[1], online[0] + online[1], 0.005)

        update, wait = prepared(update), getattr(torch, device).synchronize
        figures[f"update_{size}"] = timed(lambda update=update, wait=wait: (update(), wait()))
    return figures


def described_loss(networks, settings):
    """Fresh weights and the loss of dense networks described as the learner's are. The lasso is a plain penalty."""
    import jax
    import jax.numpy as jnp

    activations = {"linear": lambda x: x, "tanh": jnp.tanh} | {
        name: getattr(jax.nn, name) for name in ("relu", "leaky_relu", "sigmoid")
    }
    payoffs, frozen = networks["payoffs"], jax.lax.stop_gradient
    last = {"size": 1 + len(payoffs), "activation": "linear", "joined": False, "lasso": 0}
    critics = ["critic1", "critic2"][: 1 + settings["twin_critics"]]
    layers = {"encoder": networks["encoder"], "actor": networks["actor"]}
    layers |= {name: [*networks["critic"], last] for name in critics}
    latent_size, actions = networks["encoder"][-1]["size"], networks["actor"][-1]["size"]
    first_inputs = {"encoder": networks["state_size"], "actor": latent_size}
    weights = {}
    for name, chain in layers.items():
        inputs = [first_inputs.get(name, latent_size + actions), *(layer["size"] for layer in chain)]
        sides = [layer["joined"] * networks["side_size"] for layer in chain]
        weights[name] = initial(zip(np.add(inputs[:-1], sides), inputs[1:], strict=True))
    paid = np.array([(k, p["action"]) for k, p in enumerate(payoffs, 1) if p["action"] is not None], int).reshape(-1, 2)
    importance = np.array([1, *(payoff["weight"] for payoff in payoffs)], "f")

    def run(weights, name, x, side):
        for layer, w, b in zip(layers[name], weights[name][::2], weights[name][1::2], strict=True):
            before = (jnp.concatenate([x, side], 1) if layer["joined"] else x) @ w + b
            x = activations[layer["activation"]](before)
        return x, before

    def judge(weights, name, latent, action, side):
        outputs, _ = run(weights, name, jnp.concatenate([latent, action], 1), side)
        return outputs[:, 0] + (outputs[:, paid[:, 0]] * action[:, paid[:, 1]]).sum(1), outputs

    def loss(online, target, actor_steps, state, side, action, reward, next_state, next_side, noise):
        latent, _ = run(target, "encoder", next_state, next_side)
        next_action, _ = run(target, "actor", latent, next_side)
        if settings["target_noise"]:
            next_action = jnp.clip(next_action + settings["target_noise"] * noise, 0, 1)
        values = jnp.stack([judge(target, name, latent, next_action, next_side)[0] for name in critics])
        goals = reward.at[:, 0].add(settings["discount"] * values.min(0)) if settings["discount"] else reward
        latent, _ = run(online, "encoder", state, side)
        total = sum((importance * (judge(online, c, latent, action, side)[1] - goals) ** 2).sum() for c in critics)
        if actor_steps:
            own, before = run(online, "actor", frozen(latent), side)
            value, _ = judge(frozen(online), "critic1", frozen(latent), own, side)
            total += settings["saturation_penalty"] * (before**2).sum() - value.sum()
        pairs = [pair for name in layers for pair in zip(layers[name], online[name][::2], strict=True)]
        lasso = sum(layer["lasso"] * jnp.linalg.norm(w, axis=1).sum() for layer, w in pairs if layer["lasso"])
        return total / len(state) + lasso

    state, side = networks["state_size"], networks["side_size"]
    rows = batch(settings["batch_size"], (state, side, actions, 1 + len(payoffs), state, side, actions))
    return jax.tree.map(jnp.array, weights), loss, [jnp.array(x) for x in rows]


def described_update_with_jax(timed, networks, settings):
    import jax
    import optax

    online, loss, rows = described_loss(networks, settings)
    adam = optax.adam(1e-3)

    def step(state, actor_steps, *rows):
        online, target, moments = state
        for name, gradient in jax.grad(loss)(online, target, actor_steps, *rows).items():
            if actor_steps or name != "actor":
                changes, moments[name] = adam.update(gradient, moments[name])
                online[name] = optax.apply_updates(online[name], changes)
        return online, optax.incremental_update(online, target, settings["tau"]) if actor_steps else target, moments

    step = jax.jit(step, donate_argnums=0, static_argnums=1)
    state = online, jax.tree.map(jax.numpy.copy, online), {name: adam.init(w) for name, w in online.items()}
    updates = 0

    def update():
        nonlocal state, updates
        updates += 1
        state = jax.block_until_ready(step(state, updates % settings["actor_delay"] == 0, *rows))

    return timed(update)


def main(peer, device, clock_name, described):
    def timed(call):
        return microseconds_per_call(call, getattr(time, clock_name))

    if peer != "JAX":
        return with_torch(timed, device, graphs=peer == "CUDA graphs")
    # On a GPU, JAX would round the operands of products to 10 bits.
    os.environ.update(JAX_PLATFORMS=device, JAX_DEFAULT_MATMUL_PRECISION="float32")
    updates = {work: described_update_with_jax(timed, **each) for work, each in json.loads(described).items()}
    return with_jax(timed) | updates


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
