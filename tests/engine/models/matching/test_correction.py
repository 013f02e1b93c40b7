"""Texts are points around their label's centre."""

from dataclasses import replace

import numpy as np
import pytest

from topotext.engine.models.matching.correction import TaughtRows

LABELS, TEXTS = 4, 400
TRUTH = np.arange(TEXTS) % LABELS
ONE_HOT = np.eye(LABELS, dtype=np.float32)


def taught(answers, checked, multi_label=False):
    points = ONE_HOT[TRUTH] + np.random.default_rng(0).normal(0, 0.3, (TEXTS, LABELS)).astype(np.float32)
    is_given = np.isin(np.arange(TEXTS), checked)
    given = ONE_HOT[TRUTH] * is_given[:, None]
    return TaughtRows(points @ points.T + 0.1, given, is_given, ONE_HOT[answers], np.ones(TEXTS, bool), 0, multi_label)


def at_random(share):
    generator = np.random.default_rng(1)
    return np.where(generator.random(TEXTS) < share, generator.integers(0, LABELS, TEXTS), TRUTH)


@pytest.mark.parametrize("multi_label", [False, True])
def test_peoples_labels_stand_and_correct_a_teachers_slips(multi_label):
    answers = at_random(0.4)
    found = taught(answers, range(60), multi_label).corrected()
    is_right = (found.targets == ONE_HOT[TRUTH]).all(1)
    assert is_right[:60].all()
    assert is_right[60:].mean() > (answers == TRUTH).mean() + 0.1
    assert found.doubts[answers != TRUTH].mean() > 3 * found.doubts[answers == TRUTH].mean()


def test_with_no_label_from_a_person_the_answers_stand():
    rows = taught(answers := at_random(1), [])
    assert not rows.is_useless()
    assert (rows.corrected().targets.argmax(1) == answers).all()


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_random_teacher_is_found_out_and_a_good_one_survives_checks_of_its_mistakes_alone(multi_label):
    assert taught(at_random(1), range(40), multi_label).is_useless()
    answers = at_random(0.2)
    assert not taught(answers, np.flatnonzero(answers != TRUTH), multi_label).is_useless()


def test_a_few_labels_that_predict_nothing_do_not_condemn_a_teacher():
    noise = np.random.default_rng(2).normal(0, 0.5, (TEXTS, 8)).astype(np.float32)
    assert not replace(taught(TRUTH, range(4)), kernel=noise @ noise.T + 0.1).is_useless()
