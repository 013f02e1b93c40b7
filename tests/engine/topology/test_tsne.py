import numpy as np
import pytest

from topotext.engine.topology import tsne


def clusters(count, labels=12, seed=0):
    generator, label = np.random.default_rng(seed), np.arange(count) % labels
    return generator.normal(size=(labels, 40))[label] + generator.normal(0, 0.6, (count, 40)), label


def agreement(points, labels):
    apart = np.square(points[:, None] - points).sum(2) + np.diag(np.full(len(points), np.inf))
    return (labels[np.argsort(apart)[:, :5]] == labels[:, None]).mean()


@pytest.mark.parametrize(("count", "spread", "error"), [(60, 5, 1e-4), (700, 0.01, 0.02), (700, 8, 0.15)])
def test_the_gradient_is_that_of_the_paper_whether_exact_or_on_a_grid(count, spread, error):
    affinities = tsne._affinities(clusters(count)[0].astype(np.float32))
    points = np.random.default_rng(1).normal(0, spread, (count, 2)).astype(np.float32)
    apart = (points[:, None] - points).astype(float)
    weights = 1 / (1 + np.square(apart).sum(2)) - np.eye(count)
    attraction, repulsion = (
        ((share * weights)[..., None] * apart).sum(1) for share in (affinities.toarray(), weights / weights.sum())
    )
    assert affinities.sum() == pytest.approx(1, 1e-4)
    assert np.linalg.norm(tsne.gradient(points, affinities) - attraction + repulsion) < error * np.linalg.norm(
        repulsion
    )


def test_neighbours_stay_together_where_two_principal_components_mix_them():
    vectors, labels = clusters(600, labels=60)
    assert agreement(tsne._principal_plane(vectors - vectors.mean(0)), labels) < 0.6
    assert agreement(tsne.lay_out(vectors, tsne.QUICK), labels) > 0.95


def test_a_layout_that_follows_another_stays_put_unless_its_vectors_change():
    vectors, labels = clusters(200)
    first = tsne.lay_out(vectors, tsne.QUICK)
    moved = tsne.in_unit_square(tsne.lay_out(vectors, tsne.FOLLOWING, first)) - tsne.in_unit_square(first)
    assert np.abs(moved).mean() < 0.08
    others, other_labels = clusters(200, labels=7, seed=1)
    assert (
        agreement(first, other_labels)
        < 0.3
        < 0.9
        < agreement(tsne.lay_out(others, tsne.FOLLOWING, first), other_labels)
    )
    assert agreement(first, labels) > 0.95


@pytest.mark.parametrize("vectors", [np.ones((520, 3)), np.zeros((5, 1)), np.eye(2), np.arange(30.0)[:, None]])
def test_vectors_that_are_all_alike_or_on_a_line_still_get_points(vectors):
    points = tsne.in_unit_square(tsne.lay_out(vectors, tsne.QUICK))
    assert points.shape == (len(vectors), 2) and points.min() >= 0 and points.max() <= 1


def test_a_new_text_joins_one_region_and_not_the_void_between_two():
    points = np.array([[0.1, 0.1], [0.11, 0.1], [0.12, 0.1], [0.9, 0.9], [0.5, 0.5]])
    point, nearest = tsne.place(np.array([0.8, 0.8, 0.8, 0.81, 0]), points)
    assert point == pytest.approx([0.11, 0.1], abs=0.01) and nearest[0] == 3
    assert tsne.place(np.array([0.8, 0.8, 0.8, 1, 0]), points)[0] == pytest.approx([0.9, 0.9])
