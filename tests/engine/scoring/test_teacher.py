import numpy as np
import pytest

from topotext.engine.records.scores import Reliability
from topotext.engine.scoring.teacher import combine, count_confusions, named_counts, stored_counts

LABELS = "card", "refund", "transfer"
ONE_HOT = np.eye(3, dtype=np.float32)


def test_an_answer_counts_for_the_labels_that_the_teacher_gives_it_to():
    confusions = {"card": {"card": 40}, "refund": {"card": 36, "refund": 4}, "transfer": {"transfer": 40}}
    teacher, ours = Reliability(weight=1, confusions=confusions), np.array([[0.1, 0.4, 0.5], [0.2, 0.7, 0.1]])
    answers = ONE_HOT[[0, 2]]
    assert combine(ours, answers, teacher, LABELS, False).argmax(1).tolist() == [1, 2]
    assert combine(ours, answers, Reliability(weight=0), LABELS, False) == pytest.approx(ours)


def test_an_unknown_teacher_settles_a_doubt_and_does_not_overrule_a_sure_answer():
    ours = np.array([[0.5, 0.3, 0.2], [0.98, 0.01, 0.01]])
    assert combine(ours, ONE_HOT[[1, 1]], None, LABELS, False).argmax(1).tolist() == [1, 0]
    several = combine(np.array([[0.6, 0.4, 0.99]]), ONE_HOT[[1]], None, LABELS, True)
    assert (several > 0.5).tolist() == [[False, True, True]]


@pytest.mark.parametrize("multi_label", [False, True])
def test_confusions_are_stored_whole(multi_label):
    truth, answers = ONE_HOT[np.random.default_rng(0).integers(0, 3, (2, 30))]
    counts = count_confusions(truth, answers, multi_label)
    teacher = Reliability(weight=1, answers=30, confusions=named_counts(counts, LABELS, multi_label))
    assert stored_counts(teacher, LABELS, multi_label) == pytest.approx(counts)
