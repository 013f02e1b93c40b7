"""The closed forms, against fitting again from scratch."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

from topotext.engine.models.matching import ridge, stacking
from topotext.engine.models.matching.regression import Regression
from topotext.engine.models.matching.ridge import GrowingInverse, KernelWeights, nystrom_coefficients
from topotext.engine.models.matching.stacking import Stacker


@pytest.fixture
def problem():
    generator = np.random.default_rng(0)
    views = generator.normal(size=(2, 12, 5))
    return views @ views.transpose(0, 2, 1), np.eye(3)[np.arange(12) % 3], np.arange(12) >= 9


def refitted(kernel, ridges, targets, left_out):
    kept = np.setdiff1d(np.arange(len(targets)), left_out)
    model = KernelRidge(alpha=1, kernel="precomputed")
    model.fit(kernel[np.ix_(kept, kept)], targets[kept], sample_weight=1 / ridges[kept].astype(float))
    return model.predict(kernel[np.ix_(left_out, kept)])


def test_held_out_scores_are_those_of_a_fit_without_the_rows(problem):
    kernels, targets, is_name = problem
    weights = KernelWeights(kernels, [1, 0.3], targets, is_name)
    kernel, ridges, fold = weights.kernel(), weights.ridge(is_name), np.array([1, 4, 5])
    expected = np.concatenate([refitted(kernel, ridges, targets, [row]) for row in range(12)])
    np.testing.assert_allclose(weights.solution.held_out_scores, expected, atol=1e-5)
    scores = kernel[fold] @ weights.solution.coefficients_without(fold)
    np.testing.assert_allclose(scores, refitted(kernel, ridges, targets, fold), atol=1e-5)


def test_the_gradient_is_the_finite_difference(problem, monkeypatch):
    kernels, targets, is_name = problem
    by_scores, start = np.random.default_rng(1).normal(size=targets.shape), np.log([1, 0.3, 0.2, 0.1])

    def at(logs):
        *first, ridge.RIDGE, ridge.NAME_RIDGE = np.exp(logs)
        return KernelWeights(kernels, first, targets, is_name)

    for name in ("RIDGE", "NAME_RIDGE"):
        monkeypatch.setattr(ridge, name, getattr(ridge, name))
    change = [
        at(start + step).solution.held_out_scores - at(start - step).solution.held_out_scores
        for step in np.eye(4) / 100
    ]
    np.testing.assert_allclose(
        at(start).gradient(by_scores), [50 * (each * by_scores).sum() for each in change], atol=2e-3
    )


def test_training_moves_weight_from_a_kernel_of_noise_to_one_that_knows_the_labels():
    generator = np.random.default_rng(0)
    targets = np.eye(3, dtype=np.float32)[np.arange(90) % 3]
    features = np.hstack([targets + generator.normal(0, 0.4, (90, 3)), generator.normal(0, 0.15, (90, 60))])
    featurizer = SimpleNamespace(blocks={"labels": slice(3), "noise": slice(3, 63)})
    stacker = Stacker(targets.sum(0), 90, multi_label=False, balance=False)
    regression = Regression(
        featurizer, [0.05, 0.5], features, targets, np.zeros(90, bool), (np.zeros((0, 3)), 0), stacker
    )
    losses = [regression.step(1) for _ in range(8)]
    assert losses[-1] < 0.95 * losses[0]
    assert regression.ridge.weights[0] / regression.ridge.weights[1] > 0.5


def test_nystrom_with_every_row_as_a_centre_is_exact(problem):
    kernels, targets, _ = problem
    kernel, ridges = kernels.sum(0) + np.eye(12), np.linspace(0.1, 1, 12)
    batches = [(kernel[part], targets[part], ridges[part]) for part in (slice(5), slice(5, 12))]
    exact = np.linalg.solve(kernel + np.diag(ridges), targets)
    np.testing.assert_allclose(nystrom_coefficients(kernel, batches), exact, atol=1e-3)


def test_the_growing_inverse_stays_exact_over_many_noisy_updates():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(300, 40)) / 6
    kernel, growing = features @ features.T, GrowingInverse()
    for end in range(6, 301, 6):
        growing.add(kernel[:end, end - 6 : end] + generator.normal(0, 1e-7, (end, 6)), np.full(6, 0.2))
    growing.keep(kept := np.arange(300) % 7 > 0)
    expected = np.linalg.inv(kernel[np.ix_(kept, kept)] + 0.2 * np.eye(kept.sum()))
    np.testing.assert_allclose(growing.matrix, expected, atol=1e-3)


def test_stacking_under_a_wide_prior_is_logistic_regression():
    generator = np.random.default_rng(0)
    scores = generator.normal(size=(2, 400))
    labels = (generator.random(400) < 1 / (1 + np.exp(-1.5 * scores[0] - 0.5 * scores[1]))).astype(int)
    stacker = Stacker(np.array([200, 200]), 400, multi_label=False, balance=False)
    inputs = stacker.inputs(*(np.stack([0 * each, each], 1) for each in scores))
    found = stacker.fit(inputs, np.eye(2)[labels], (np.zeros(5), np.full(5, 100.0)))
    expected = LogisticRegression(C=1e4, fit_intercept=False).fit(scores.T, labels).coef_[0]
    np.testing.assert_allclose(found[[stacking.RIDGE, stacking.NAMES]], expected, atol=0.01)
