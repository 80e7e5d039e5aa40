"""Every kernel, through whole updates, against float64 autodiff. Adam's first moment lays each gradient bare."""

import numpy as np
import pytest

from tests.agents.learner_reference import Reference
from tests.compute.devices import on_each_device, open_variant
from trader.agents.learner import Learner
from trader.agents.learner_settings import LearnerSettings, Networks, Payoff, article_networks
from trader.agents.learner_speed import random_transitions
from trader.compute.layers import Convolution, Dense, Normalise

pytestmark = on_each_device

EVERY_LAYER = Networks(
    state_size=37,
    side_size=3,
    encoder=(
        Normalise(window=50),
        Convolution(window=3, step=2, filters=5, decay=0.3),
        Convolution(window=7, step=5, filters=11, activation="tanh"),
        Convolution(window=2, step=9, filters=1),
        Dense(size=13, activation="linear", lasso=0.01),
        Dense(size=67, activation="relu", joined=True, decay=0.5),
        Dense(size=19),
    ),
    actor=(Dense(size=9, activation="sigmoid", joined=True), Dense(size=3, activation="tanh")),
    critic=(Dense(size=21, joined=True), Dense(size=7, activation="tanh")),
    payoffs=(Payoff(action=2, weight=0.5), Payoff(weight=2), Payoff(action=0), Payoff(action=2)),
)
NO_ENCODER = Networks(state_size=3, actor=(Dense(size=1, activation="sigmoid"),), critic=(Dense(size=259),))
TD3 = LearnerSettings(twin_critics=True, actor_delay=2, tau=0.3, discount=0.9, actor_rate=3e-3, saturation_penalty=0.1)
CASES = {
    "td3": (EVERY_LAYER, TD3),
    "actor trains encoder": (EVERY_LAYER, LearnerSettings(actor_trains_encoder=True, tau=0.1)),
    "no encoder": (NO_ENCODER, LearnerSettings()),
}


def pair(variant, networks, settings):
    """A learner whose biases are not 0 and whose targets differ from its weights, and its reference."""
    learner, rng = Learner(networks, settings, 1, open_variant(variant)), np.random.default_rng(2)
    state = learner.export_state()
    for key, tensor in state.items():
        if key.startswith(("online", "target")):
            tensor += rng.normal(0, 0.2 / len(tensor) ** 0.5, tensor.shape)
    learner.import_state(state)
    return learner, Reference(learner), rng


def assert_agree(learner, reference, outliers=0.0):
    ours = learner.export_state()
    for key, expected in reference.state().items():
        wrong = ~(np.abs(ours[key] - expected) <= 1e-4 * np.abs(expected).max() + 1e-30)
        assert wrong.mean() <= (0 if key.startswith("adam") else outliers), key


@pytest.mark.parametrize("rows", [1, 5, 35])
@pytest.mark.parametrize("case", CASES)
def test_updates_agree_with_autodiff(variant, case, rows):
    learner, reference, rng = pair(variant, *CASES[case])
    for count in (20, rows, rows, rows):
        batch = random_transitions(learner.networks, count, rng)
        learner.learn(batch)
        assert learner.critic_loss() == pytest.approx(reference.learn(batch), rel=1e-4)
        assert_agree(learner, reference)


@pytest.mark.parametrize("rows", [1, 18])
def test_the_articles_steps_agree_with_autodiff(variant, rows):
    networks = EVERY_LAYER.model_copy(update={"actor": (Dense(size=9), Dense(size=3))})
    learner, reference, rng = pair(variant, networks, LearnerSettings(discount=1))
    for count in (20, rows):
        batch = random_transitions(networks, count, rng)
        for side in (learner, reference):
            side.step_critic_through_actor(batch)
            side.raise_value(batch.next_state, batch.next_side, 0.5)
            side.imitate(batch.state, batch.side, batch.action)
        assert_agree(learner, reference)
    for side in (learner, reference):
        side.soft_sync(0.9)
    assert_agree(learner, reference)


@pytest.mark.parametrize("target", [False, True])
def test_actions_and_values_agree(variant, target):
    learner, reference, rng = pair(variant, EVERY_LAYER, TD3)
    rows, weights = random_transitions(EVERY_LAYER, 19, rng), reference.target if target else reference.online
    actions = reference.act(weights, rows.state, rows.side)
    np.testing.assert_allclose(learner.act_many(rows.state, rows.side, target=target), actions, atol=1e-5)
    np.testing.assert_allclose(learner.act(rows.state[4], rows.side[4], target=target), actions[4], atol=1e-5)
    latent, _ = reference.run(weights, "encoder", rows.state, rows.side)
    for given, used in ((None, actions), (rows.action, rows.action)):
        expected = np.column_stack(reference.judge(weights, "critic1", latent, used, rows.side))
        np.testing.assert_allclose(learner.values(rows.state, rows.side, given, target=target), expected, atol=1e-5)


@pytest.mark.parametrize("rows", [1, 33])
def test_an_update_of_the_full_size_networks_agrees(variant, rows):
    learner, reference, rng = pair(variant, article_networks(as_published=False), LearnerSettings())
    batch = random_transitions(learner.networks, rows, rng)
    learner.learn(batch)
    reference.learn(batch)
    # Adam's first step is the gradient's sign, and among so many a few gradients are within rounding of 0.
    assert_agree(learner, reference, outliers=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_layers_of_any_width_agree(variant, seed):
    """Each tiling treats what is left over after its whole tiles in its own way."""
    largest = np.array([200, 60, 900, 900, 900, 900, 12])
    state, filters, *widths, rows = (largest ** np.random.default_rng(seed).random(7) ** 0.5).astype(int).tolist()
    first, second, third, fourth = (Dense(size=width, activation="tanh") for width in widths)
    encoder = Convolution(window=min(state, 17), step=4, filters=filters), first
    networks = Networks(state_size=state, encoder=encoder, actor=(second, Dense(size=2)), critic=(third, fourth))
    learner, reference, rng = pair(variant, networks, LearnerSettings(actor_trains_encoder=True))
    batch = random_transitions(networks, rows, rng)
    learner.learn(batch)
    reference.learn(batch)
    assert_agree(learner, reference, outliers=1e-3)
