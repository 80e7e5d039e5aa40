"""The learner's replay buffer, state and repeatability, and that it learns."""

from dataclasses import replace

import numpy as np
import pytest

from tests.agents.learner_reference import Reference
from trader.agents.learner import Learner, Transitions
from trader.agents.learner_settings import LearnerSettings, Networks, Payoff, article_networks
from trader.agents.learner_speed import random_transitions
from trader.compute.layers import Convolution, Dense, Normalise
from trader.errors import InputError

NETWORKS = Networks(
    state_size=11,
    side_size=2,
    encoder=(Normalise(), Dense(size=9, lasso=0.001), Dense(size=17, joined=True)),
    actor=(Dense(size=2, activation="tanh"),),
    critic=(Dense(size=20),),
    payoffs=(Payoff(action=1),),
)
TD3 = LearnerSettings(batch_size=40, replay_rows=100, twin_critics=True, actor_delay=2, target_noise=0.2)
ROWS = random_transitions(NETWORKS, 150, np.random.default_rng(0))


def part(rows, first, end):
    return Transitions(**{name: column[first:end] for name, column in vars(rows).items()})


def trained(seed=0, updates=7):
    learner = Learner(NETWORKS, TD3, seed)
    learner.remember(ROWS)
    learner.update(updates)
    return learner


def same(one, other):
    ours, theirs = one.export_state(), other.export_state()
    return all(np.array_equal(ours[key], theirs[key]) for key in ours)


def linear_critic(state_size, **settings):
    """With no hidden layers and no learning, the critic's gradient shows which rows and goals it was given."""
    networks = Networks(state_size=state_size, actor=(Dense(size=1, activation="tanh"),), critic=())
    learner = Learner(networks, LearnerSettings(critic_rate=0, actor_rate=0, tau=0, **settings))
    return learner, {key: 0 * tensor if key != "counters" else tensor for key, tensor in learner.export_state().items()}


def test_the_seed_fixes_the_result():
    assert same(trained(1), trained(1))
    assert not same(trained(1), trained(2))


def test_resuming_is_exact():
    resumed = Learner(NETWORKS, TD3, seed=99)
    resumed.import_state(trained(updates=3).export_state(replay=True))
    unbroken = trained(updates=3)
    for learner in (resumed, unbroken):
        learner.remember(part(ROWS, 0, 5))
        learner.update(4, wait=False)
    assert same(resumed, unbroken)
    assert resumed.updates == 7


@pytest.mark.parametrize("cuts", [(150,), (30, 99, 100, 101, 150), (7, 150)])
def test_the_replay_buffer_holds_the_latest_rows(cuts):
    learner = Learner(NETWORKS, TD3)
    for first, end in zip((0, *cuts), cuts, strict=False):
        learner.remember(part(ROWS, first, end))
    held = learner.export_state(replay=True)["replay.rows"]
    np.testing.assert_array_equal(held[:, :11], np.concatenate([ROWS.state[100:], ROWS.state[50:100]]))
    assert learner.replay_size == 100


def test_batches_are_drawn_evenly_and_afresh_from_the_filled_rows():
    learner, zeros = linear_critic(10, batch_size=5000, replay_rows=64)
    learner.remember(Transitions(np.eye(10), np.zeros((10, 1)), np.ones(10), np.eye(10)))
    shares = []
    for update in range(2):
        zeros["counters"][:3] = update
        learner.import_state(zeros)
        learner.update()
        shares.append(learner.export_state()["adam_mean.critic1.0.weights"][:10, 0] / -0.2)
    np.testing.assert_allclose(shares, 0.1, atol=0.015)
    np.testing.assert_allclose(np.sum(shares, 1), 1, rtol=1e-4)
    assert not np.allclose(*shares)


def test_a_drawn_batch_gives_the_same_update_as_those_rows():
    drawn, given = Learner(NETWORKS, TD3), Learner(NETWORKS, TD3)
    drawn.remember(part(ROWS, 3, 4))
    drawn.update(2)
    given.learn(Transitions(**{name: column[[3] * 80] for name, column in vars(ROWS).items()}), batch_size=40)
    assert same(drawn, given)


@pytest.mark.parametrize(("deviation", "clip"), [(0.1, 9), (0.2, 0.1), (3, 9)])
def test_target_noise_is_normal_clipped_and_within_the_actions_range(deviation, clip):
    learner, state = linear_critic(1, discount=1, target_noise=deviation, target_noise_clip=clip)
    state["target.critic1.0.weights"][1] = 1  # The goal is now the noisy action itself.
    learner.import_state(state)
    nothing = np.zeros((20_000, 1))
    learner.learn(Transitions(nothing, nothing, nothing, nothing))
    expected = np.random.default_rng(0).normal(0, deviation, 10**6).clip(-clip, clip).clip(-1, 1)
    assert learner.critic_loss() == pytest.approx(np.mean(expected**2), rel=0.04)
    assert abs(learner.export_state()["adam_mean.critic1.0.bias"][0] / 0.2) < 0.03 * expected.std()


def test_a_rows_action_does_not_depend_on_the_other_rows():
    learner, rows = trained(), random_transitions(NETWORKS, 2100, np.random.default_rng(1))
    rows.state[2049] = np.nan
    actions = learner.act_many(rows.state, rows.side)
    for first, end in ((0, 0), (5, 6), (2040, 2049), (2050, 2100)):
        np.testing.assert_array_equal(learner.act_many(rows.state[first:end], rows.side[first:end]), actions[first:end])
    assert np.isnan(actions[2049]).all()


def test_tuning_takes_effect_at_once():
    learner = Learner(NETWORKS, LearnerSettings())
    reference = Reference(learner)
    for rates in ({}, {"actor_rate": 0.01, "critic_rate": 0.0, "tau": 0.5}):
        learner.tune(**rates)
        reference.settings = LearnerSettings(**rates)
        learner.learn(ROWS)
        reference.learn(ROWS)
    state = learner.export_state()
    for key, expected in reference.state().items():
        np.testing.assert_allclose(state[key], expected, atol=1e-4, err_msg=key)


@pytest.mark.parametrize("column", ["state", "next_state", "reward"])
def test_non_finite_values_are_noticed_and_an_import_clears_them(column):
    learner = trained()
    good = learner.export_state()
    assert learner.is_finite()
    learner.learn(replace(ROWS, **{column: getattr(ROWS, column) * np.nan}))
    assert not learner.is_finite()
    learner.import_state(good)
    learner.update(3)
    assert same(learner, trained(updates=10))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target.actor.0.bias": np.zeros(3)}, r"target.actor.0.bias has the shape \(3,\)"),
        ({"online.critic2.0.weights": None}, "lacks the tensor online.critic2.0.weights"),
        ({"online.actor.5.bias": np.zeros(1)}, "extra tensor"),
        ({"counters": None}, "counters"),
        ({"counters": np.full(5, -1)}, "counters"),
        ({"replay.rows": np.zeros((3, 3))}, "replay buffer"),
    ],
)
def test_a_state_that_does_not_fit_is_refused_and_changes_nothing(change, message):
    learner = trained()
    state = {key: value for key, value in (trained(5).export_state(replay=True) | change).items() if value is not None}
    with pytest.raises(InputError, match=message):
        learner.import_state(state)
    assert same(learner, trained())


def test_rows_of_the_wrong_shape_are_refused():
    learner = Learner(NETWORKS, TD3)
    with pytest.raises(ValueError, match="next_side"):
        learner.learn(replace(ROWS, next_side=None))
    with pytest.raises(ValueError, match="state of 11"):
        learner.act(ROWS.state[0, :1], ROWS.side[0])
    with pytest.raises(ValueError, match="empty"):
        learner.update()


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ((Dense(size=3), Normalise()), "only the first"),
        ((Convolution(window=12, step=1, filters=1),), "window of 12"),
        ((Dense(size=10**6), Dense(size=10**6)), "smaller networks"),
    ],
)
def test_impossible_networks_are_refused(encoder, message):
    with pytest.raises(InputError, match=message):
        Learner(NETWORKS.model_copy(update={"encoder": encoder}), TD3)


def test_networks_survive_json():
    networks = article_networks(as_published=True)
    assert Networks.model_validate_json(networks.model_dump_json()) == networks


def test_it_learns_the_best_action_and_the_lasso_drops_idle_inputs():
    networks = Networks(
        state_size=12,
        encoder=(Dense(size=4, activation="linear", lasso=0.003),),
        actor=(Dense(size=16), Dense(size=1, activation="tanh")),
        critic=(Dense(size=32),) * 2,
    )
    learner, rng = Learner(networks, LearnerSettings(batch_size=64, discount=0)), np.random.default_rng(0)
    states, actions = rng.uniform(-1, 1, (5000, 12)), rng.uniform(-1, 1, (5000, 1))
    best = 0.6 * states[:, 3:4]
    learner.remember(Transitions(states, actions, -((actions - best) ** 2), states))
    learner.update(3000)
    assert np.abs(learner.act_many(states) - best).mean() < 0.06
    norms = np.linalg.norm(learner.export_state()["online.encoder.0.weights"], axis=1)
    assert np.delete(norms, 3).max() < 0.02 * norms[3]


@pytest.mark.slow
def test_it_solves_the_pendulum():
    from benchmarks.pendulum import mean_return, train_ours

    returns = [mean_return(train_ours(20_000, seed, hidden=(64, 64))) for seed in range(5)]
    print("mean returns:", np.round(returns))
    assert sum(value > -200 for value in returns) >= 4
