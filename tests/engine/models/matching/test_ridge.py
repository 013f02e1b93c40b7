"""The closed forms, against fitting again from scratch."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

from topotext.engine.models.matching.features import unit
from topotext.engine.models.matching.kernel_weights import gradient, learn_weights, weighted
from topotext.engine.models.matching.names import name_scorer
from topotext.engine.models.matching.regression import Regression, Rows, centred
from topotext.engine.models.matching.self_training import Unlabelled
from topotext.engine.models.matching.stacking import stack
from topotext.engine.models.ridge import nystrom_coefficients, prefix_scores
from topotext.engine.scoring.metrics import log_loss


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


def regression_with(kernels, values, targets, is_name):
    return Regression(weighted(Rows(kernels[0], targets, is_name, 0 * targets), kernels, np.array(values)))


def test_held_out_scores_are_those_of_a_fit_without_the_rows(problem):
    regression = regression_with(problem[0], [1, 0.3, 0.2, 0.1], *problem[1:])
    solution, rows, fold = regression.solution, regression.rows, np.array([1, 4, 5])
    given = rows.kernel, rows.ridge(rows.is_name), solution.targets
    expected = np.concatenate([refitted(*given, [row]) for row in range(12)])
    np.testing.assert_allclose(solution.held_out_scores, expected, atol=1e-5)
    scores = rows.kernel[fold] @ solution.coefficients_without(fold)
    np.testing.assert_allclose(scores, refitted(*given, fold), atol=1e-5)


def test_each_prefix_s_scores_are_those_of_a_fit_to_those_rows(problem):
    kernels, targets, _ = problem
    kernel, ridges = kernels.sum(0), np.linspace(0.1, 1, 12)
    for size, scores in zip((2, 7), prefix_scores(kernel, ridges, targets, kernel[9:], (2, 7)), strict=True):
        np.testing.assert_allclose(scores, refitted(kernel, ridges, targets, np.arange(size, 12))[-3:], atol=1e-6)


def test_the_gradient_is_the_finite_difference(problem):
    kernels, targets, is_name = problem
    start = np.array([1, 0.3, 0.2, 0.1])
    first = regression_with(kernels, start, targets, is_name)

    def loss(values):
        change = (
            regression_with(kernels, values, targets, is_name).solution.held_out_scores - first.solution.held_out_scores
        )
        logits = first.held_out + first.ridge_factor * change[~is_name]
        return (np.log(np.exp(logits).sum(1)) - (logits * first.targets).sum(1)).sum()

    expected = [500 * (loss(start + step) - loss(start - step)) for step in np.eye(4) / 1000]
    np.testing.assert_allclose(gradient(kernels, first), expected, rtol=0.01, atol=0.01)


def test_training_moves_weight_from_a_kernel_of_noise_to_one_that_knows_the_labels():
    generator = np.random.default_rng(0)
    targets = np.eye(3, dtype=np.float32)[np.arange(90) % 3]
    views = targets + generator.normal(0, 0.4, (90, 3)), generator.normal(0, 0.15, (90, 60))
    kernels = np.array([each @ each.T for each in views])
    first = regression_with(kernels, [0.05, 0.5, 0.2, 0.1], targets, np.zeros(90, bool))
    *_, (weights, last) = learn_weights(kernels, [0.05, 0.5], first, 8)
    before, after = (log_loss(each.probabilities(), targets.argmax(1)) for each in (first, last))
    assert after < 0.95 * before
    assert weights[0] / weights[1] > 0.5


def test_nystrom_with_every_row_as_a_centre_is_exact(problem):
    kernels, targets, _ = problem
    kernel, ridges = kernels.sum(0) + np.eye(12), np.linspace(0.1, 1, 12)
    batches = [(kernel[part], targets[part], ridges[part]) for part in (slice(5), slice(5, 12))]
    exact = np.linalg.solve(kernel + np.diag(ridges), targets)
    np.testing.assert_allclose(nystrom_coefficients(kernel, batches), exact, atol=1e-3)


def test_stacking_under_a_wide_prior_is_logistic_regression():
    generator = np.random.default_rng(0)
    scores = generator.normal(size=(2, 400))
    labels = (generator.random(400) < 1 / (1 + np.exp(-1.5 * scores[0] - 0.5 * scores[1]))).astype(int)
    inputs, prior = [np.stack([0 * each, each], 1) for each in scores], np.array([[0, 0], [100, 100]])
    expected = LogisticRegression(C=1e4, fit_intercept=False).fit(scores.T, labels).coef_[0]
    np.testing.assert_allclose(stack(inputs, np.eye(2)[labels], np.ones(400), prior, False), expected, atol=0.01)


def test_self_training_is_no_more_confident_than_its_teacher():
    """Its scores have the logits' spread, and it learns from soft labels: doubt between two labels is passed on."""
    groups = np.eye(4, dtype=np.float32)[np.arange(80) % 4]
    logits = groups @ np.array([[1, -1], [-1, 1], [0.2, -0.2], [-0.2, 0.2]], np.float32)
    second = Unlabelled(groups @ groups.T, multi_label=False).self_train(logits, np.full(2, 0.5), 0.6, 1)
    assert centred(second.held_out).std() == pytest.approx(logits.std(), rel=0.01)
    assert 0 < second.held_out[2, 0] < 0.5 * second.held_out[0, 0]


def test_with_several_labels_a_text_is_not_like_a_name_just_for_being_short():
    short, price, setup, praise, dash = np.eye(5, dtype=np.float32)
    names = np.array([short + price, short + setup])
    texts = np.array([short + praise, praise, price, price + short]).repeat(10, 0)
    scorer = name_scorer(names, 0 * short, texts, np.zeros(2), blank=short + dash / 2)
    short_praise, long_praise, long_price, _ = unit(texts[::10]) @ scorer[:-1, 0]
    assert abs(short_praise - long_praise) < 0.2 * (long_price - long_praise)
