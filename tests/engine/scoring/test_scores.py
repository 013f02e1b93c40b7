import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from topotext.engine.records.datasets import Row
from topotext.engine.records.models import Task
from topotext.engine.scoring import metrics
from topotext.engine.scoring.calibration import fit_policy
from topotext.engine.scoring.policy import Policy
from topotext.engine.settings import Settings

LABELS = ("a", "b", "c")


def test_scores_match_scikit_learn_and_an_unknown_label_is_an_error():
    generator = np.random.default_rng(0)
    truth, probabilities = generator.choice([*LABELS, "new"], 200), generator.dirichlet([1, 1, 1], 200)
    guess = np.array(LABELS)[probabilities.argmax(1)]
    rows = [Row("x", (str(label),)) for label in truth]
    scores = metrics.score(rows, probabilities, np.ones(200), Policy(min_confidence=0.5), Task(LABELS), "file")
    assert scores.accuracy == pytest.approx(reference.accuracy_score(truth, guess))
    assert scores.macro_f1 == pytest.approx(reference.f1_score(truth, guess, average="macro"))
    assert scores.confusion["new"]["b"] == reference.confusion_matrix(truth, guess)[3, 1]
    assert scores.interval == pytest.approx(binomtest(int((truth == guess).sum()), 200).proportion_ci(method="wilson"))
    assert scores.coverage == (probabilities.max(1) >= 0.5).mean()


def test_multi_label_scores_match_scikit_learn():
    generator = np.random.default_rng(1)
    truth, probabilities = generator.random((100, 3)) < 0.4, generator.random((100, 3))
    rows = [Row("x", tuple(map(str, np.array(LABELS)[row]))) for row in truth]
    scores = metrics.score(rows, probabilities, np.ones(100), Policy(multi_label=True), Task(LABELS, True), "file")
    assert scores.micro_f1 == pytest.approx(reference.f1_score(truth, probabilities >= 0.5, average="micro"))
    assert scores.accuracy == pytest.approx(reference.accuracy_score(truth, probabilities >= 0.5))


def test_calibration_error_worked_on_paper():
    rows, probabilities = [Row("x", (label,)) for label in "aaab"], np.array([[0.95, 0.05]] * 2 + [[0.65, 0.35]] * 2)
    scores = metrics.score(rows, probabilities, np.ones(4), Policy(), Task(("a", "b")), "file")
    assert scores.calibration_error == pytest.approx((0.05 + 0.15) / 2)


@pytest.mark.parametrize("sharpening", [0.25, 3.0])
def test_calibration_finds_the_temperature_that_was_applied(sharpening):
    generator = np.random.default_rng(2)
    true = generator.dirichlet([0.4] * 4, 4000)
    targets = (true.cumsum(1) < generator.random((4000, 1))).sum(1)
    policy = fit_policy(Policy(temperature=1 / sharpening).calibrate(true), targets, np.ones(4000), Settings())
    assert policy.temperature == pytest.approx(sharpening, rel=0.15)


def test_a_few_right_answers_do_not_make_it_certain():
    probabilities = np.array([[0.7, 0.3]] * 6)
    policy = fit_policy(probabilities, np.zeros(6, int), np.ones(6), Settings())
    assert policy.calibrate(probabilities).max() == pytest.approx(7 / 8, abs=0.01)


def test_thresholds_come_from_validation_unless_set():
    probabilities, targets, familiarity = np.array([[0.9, 0.1]] * 99), np.zeros(99, int), np.arange(1, 100) / 100
    assert fit_policy(probabilities, targets, familiarity, Settings()).min_familiarity == pytest.approx(0.03)
    policy = fit_policy(probabilities, targets, familiarity, Settings(min_familiarity=0.5, min_confidence=0.8))
    assert policy.reasons(np.array([0.9, 0.7, 0.9]), np.array([0.4, 0.6, 0.6])) == ["unfamiliar", "uncertain", None]
