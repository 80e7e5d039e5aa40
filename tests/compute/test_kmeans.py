import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from trader.compute.kmeans import fit_kmeans, nearest_centres
from trader.errors import InputError


def cloud(count, features, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(count, features)) * np.linspace(3, 0.3, features)).astype(np.float32)


@pytest.mark.parametrize(
    ("count", "features", "clusters"), [(500, 1, 3), (3000, 6, 50), (2500, 37, 16), (4000, 160, 70)]
)
def test_takes_the_same_steps_as_scikit_learn(count, features, clusters):
    points = cloud(count, features)
    ours = fit_kmeans(points, points[:clusters])
    theirs = KMeans(clusters, init=points[:clusters].astype(float), n_init=1).fit(points.astype(float))
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-5)
    assert ours.iterations == theirs.n_iter_
    np.testing.assert_allclose(ours.centres, theirs.cluster_centers_, atol=1e-4)


def test_stops_at_the_cap():
    points = cloud(2000, 6)
    ours = fit_kmeans(points, points[:40], max_iterations=3)
    assert ours.iterations == 3
    assert ours.inertia == pytest.approx(KMeans(40, init=points[:40], max_iter=3).fit(points).inertia_, rel=1e-5)


def test_seeding_finds_every_small_distant_blob():
    rng = np.random.default_rng(1)
    blobs = np.repeat(np.arange(30), [2000, *[5] * 29])
    points = rng.normal(size=(30, 8))[blobs] * 1000 + rng.normal(size=(len(blobs), 8))
    labels = fit_kmeans(points, 30, max_iterations=1).labels
    assert len(set(zip(blobs, labels, strict=True))) == 30


def test_the_seed_decides_the_result():
    points = cloud(3000, 6)
    first, again, other = (fit_kmeans(points, 40, seed).centres for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("max_iterations", [0, 1, 300])
def test_centres_that_start_with_no_points_get_some(max_iterations):
    points = cloud(1000, 4)
    start = np.concatenate([points[:17], points[:2], [[99] * 4]])
    assert len(np.unique(fit_kmeans(points, start, max_iterations=max_iterations).labels)) == 20


@given(st.integers(1, 300), st.integers(1, 20), st.integers(1, 40), st.integers(1, 50), st.integers(0, 99))
def test_any_shape_and_repeated_points(count, features, clusters, distinct, seed):
    points = cloud(distinct, features, seed)[np.random.default_rng(seed).integers(distinct, size=count)]
    centres, labels, inertia, _ = fit_kmeans(points, clusters, seed)
    assert len(np.unique(labels)) == len(centres) == min(clusters, len(np.unique(points, axis=0)))
    assert inertia == pytest.approx(cdist(points, centres, "sqeuclidean").min(axis=1).sum(), rel=1e-4, abs=1e-4)


def test_nearest_centres_far_from_the_origin():
    points, centres = cloud(500, 5) + 5000, cloud(33, 5, seed=1) + 5000
    np.testing.assert_array_equal(nearest_centres(points, centres), cdist(points, centres).argmin(axis=1))


@pytest.mark.parametrize("points", [np.empty((0, 3)), [[1, np.nan]], [[np.inf]], [[1e20]]])
def test_refuses_unusable_points(points):
    with pytest.raises(InputError, match="finite values"):
        fit_kmeans(points, 2)
