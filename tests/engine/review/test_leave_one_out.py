import numpy as np
import pytest

from tests.conftest import THEMES, themed_rows
from topotext.engine.review import leave_one_out as module
from topotext.engine.review.leave_one_out import leave_one_out_probabilities


def test_random_labels_cannot_be_predicted():
    generator = np.random.default_rng(0)
    vectors, labels = generator.normal(size=(150, 60)) / 8, generator.integers(3, size=150)
    probabilities = leave_one_out_probabilities([f"text {at}" for at in range(150)], vectors, np.eye(3)[labels], False)
    assert (probabilities.argmax(1) == labels).mean() < 0.45


def test_a_large_set_is_judged_in_blocks_and_by_its_words_alone(monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", 50)
    texts, labels = zip(*themed_rows(40), strict=True)
    numbers, reports = [list(THEMES).index(label) for label in labels], []
    probabilities = leave_one_out_probabilities(
        texts, np.zeros((120, 2)), np.eye(3)[numbers], False, lambda *report: reports.append(report)
    )
    assert (probabilities.argmax(1) == numbers).mean() > 0.95
    assert [done for _, done, _, _ in reports] == pytest.approx([0, 40, 80], abs=1)


def test_texts_of_one_character_or_none_that_shows_get_an_opinion():
    probabilities = leave_one_out_probabilities(
        ["a", "?", "字", "\u200b"], np.zeros((4, 2)), np.eye(2)[[0, 1, 0, 1]], False
    )
    assert probabilities.sum(1) == pytest.approx(1)


def test_a_rare_label_is_not_scattered_over_the_blocks(monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", 35)
    rows = [*themed_rows(40), *((f"subpoena from the court, number {number}", "legal") for number in range(4))]
    texts, labels = zip(*rows, strict=True)
    numbers = [[*THEMES, "legal"].index(label) for label in labels]
    assert (
        leave_one_out_probabilities(texts, np.zeros((124, 2)), np.eye(4)[numbers], False)[-4:].argmax(1).tolist()
        == [3] * 4
    )
