"""What unlabelled texts teach, on points whose true labels and shares are known."""

import numpy as np
import pytest

from topotext.engine.models.matching.pipeline import Pipeline, UnlabelledRows
from topotext.engine.models.matching.regression import Regression, Rows, centred
from topotext.engine.models.matching.self_training import Unlabelled
from topotext.engine.models.matching.shares import mixture_shares
from topotext.engine.scoring.policy import to_probabilities


def test_a_classifier_s_bias_is_not_taken_for_a_skew():
    generator = np.random.default_rng(0)

    def estimated(shares, bias):
        logits = 4 * np.eye(3)[generator.choice(3, 900, p=shares)] + generator.normal(size=(900, 3)) + bias
        return mixture_shares(centred(logits).astype(np.float32), np.full(3, 2))[0]

    assert estimated([1 / 3] * 3, [1.5, 0, 0]) == pytest.approx([1 / 3] * 3, abs=0.03)
    assert estimated([0.8, 0.15, 0.05], [0, 1, 0]) == pytest.approx([0.8, 0.15, 0.05], abs=0.06)


def test_a_skew_is_found_between_two_names_that_overlap():
    generator = np.random.default_rng(0)
    logits = 1.2 * np.eye(2)[(np.arange(2000) % 10 == 0).astype(int)] + generator.normal(size=(2000, 2))
    assert mixture_shares(centred(logits).astype(np.float32), np.zeros(2))[0][0] > 0.78


def share_error(counts, sizes, seed):
    """The share of the unlabelled texts that would have to change their label to fit the estimate."""
    generator, labels = np.random.default_rng(seed), len(counts)

    def points(numbers):
        targets = np.eye(labels, dtype=np.float32).repeat(numbers, 0)
        noisy = np.eye(labels, 40).repeat(numbers, 0) + generator.normal(0, 0.28, (len(targets), 40))
        return (noisy / np.linalg.norm(noisy, axis=1, keepdims=True)).astype(np.float32), targets

    (own, targets), (others, truths) = points(counts), points(sizes)
    first = Regression(Rows(own @ own.T + 0.1, targets, np.zeros(len(own), bool), 0 * targets))
    unlabelled = UnlabelledRows(Unlabelled(others @ others.T + 0.1, False), others @ own.T + 0.1, 0 * truths)
    return np.abs(Pipeline(first, True, unlabelled, folds=0).fit().shares - truths.mean(0)).sum() / 2


@pytest.mark.parametrize(
    ("counts", "sizes", "most"),
    [
        pytest.param([5, 5, 5], [240, 30, 30], 0.025, id="equal counts say nothing of the shares"),
        pytest.param([30, 6, 1], [100, 100, 100], 0.15, id="a label with one example keeps its texts"),
        pytest.param([40] * 6, [5, 80, 80, 80, 60, 60], 0.035, id="one rare label among equal ones is found"),
    ],
)
def test_shares_are_found_that_the_labelled_texts_do_not_have(counts, sizes, most):
    assert np.mean([share_error(counts, sizes, seed) for seed in range(6)]) < most


def test_examples_chosen_by_their_texts_are_not_taken_for_a_shift_of_the_labels():
    """The labels overlap, and most labelled texts lie where the first is likelier than the second."""

    def error(seed):
        generator = np.random.default_rng(seed)
        truths = np.eye(6, dtype=np.float32)[generator.integers(6, size=1500)]
        points = (truths @ np.eye(6, 12) + generator.normal(0, 1, (1500, 12))).astype(np.float32) / 3.6
        chosen = np.argsort(points[:1000, 1] - points[:1000, 0] + generator.normal(0, 0.4, 1000))[:200]
        own, targets, others = points[chosen], truths[chosen], points[1000:]
        first = Regression(Rows(own @ own.T + 0.1, targets, np.zeros(200, bool), 0 * targets))
        unlabelled = UnlabelledRows(Unlabelled(others @ others.T + 0.1, False), others @ own.T + 0.1, 0 * truths[1000:])
        return np.abs(Pipeline(first, True, unlabelled, folds=0).fit().shares - 1 / 6).sum() / 2

    assert np.mean([error(seed) for seed in range(6)]) < 0.2


def test_without_its_own_logits_a_text_has_its_held_out_scores():
    generator = np.random.default_rng(0)
    points = generator.normal(size=(40, 30)).astype(np.float32)
    texts = Unlabelled(points @ points.T, multi_label=False)
    second = texts.self_train(generator.normal(size=(40, 3)), np.full(3, 1 / 3), 0.5, rounds=1)
    logits = texts.kernel @ second.coefficients + second.bias
    assert logits - texts.own_logits(second.coefficients) == pytest.approx(second.held_out, abs=1e-3)


def test_with_several_labels_a_few_texts_do_not_lower_a_name_s_threshold():
    """These 20 texts happen to be alike in their scores, so that ordinary ones would seem unusual beside them."""
    generator, names = np.random.default_rng(0), np.eye(3, dtype=np.float32)
    first = Regression(Rows(names + 0.1, names, np.ones(3, bool), names, multi_label=True))
    texts = Unlabelled(np.eye(20, dtype=np.float32) + 0.1, multi_label=True)
    few = UnlabelledRows(texts, np.full((20, 3), 0.1), generator.normal(0, 0.01, (20, 3)))
    head = Pipeline(first, True, few).fit().head
    ordinary, about_it = head(np.full((2, 23), 0.1), np.array([[0.2, 0, 0], [0.5, 0, 0]]))[:, 0]
    assert ordinary < 0 < about_it


@pytest.mark.parametrize(("cosine", "least", "most"), [(0, 0.9, 1), (0.7, 0.5, 0.7)])
def test_two_clear_groups_are_given_to_similar_names_with_less_confidence(cosine, least, most):
    generator, targets = np.random.default_rng(0), np.eye(2, dtype=np.float32)
    names = np.linalg.cholesky([[1, cosine], [cosine, 1]]) @ np.eye(2, 20)
    texts = (names + np.eye(2, 20, 2)).repeat(50, 0) + generator.normal(0, 0.05, (100, 20))
    names, texts = names.astype(np.float32), texts.astype(np.float32)
    first = Regression(Rows(names @ names.T, targets, np.ones(2, bool), names @ names.T))
    unlabelled = UnlabelledRows(Unlabelled(texts @ texts.T, False), texts @ names.T, texts @ names.T)
    logits = Pipeline(first, True, unlabelled).fit().head(texts @ np.r_[names, texts].T, texts @ names.T)
    assert (logits.argmax(1) == np.arange(2).repeat(50)).all()
    assert least < to_probabilities(logits, multi_label=False).max(1).mean() < most
