"""What each fitted step is given, and what is kept from it."""

import csv

import numpy as np
import pytest

from tests.conftest import themed_rows
from topotext.engine.jobs import results
from topotext.engine.jobs.fit import train_run
from topotext.engine.mail.preparation import Preparation
from topotext.engine.presets import resolve
from topotext.engine.records.events import Epoch
from topotext.engine.runs import stored_policy
from topotext.engine.runs.history import History
from topotext.engine.runs.weights import read_policy, read_preparation
from topotext.engine.scoring.calibration import fit_policy
from topotext.engine.training.learning_curve import doubling_gain


def written(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label", "split")[: len(rows[0])], *rows])
    return str(path)


def test_preparation_sees_no_test_label(new_run, tmp_path):
    """Only the signatures tell these labels."""

    def informative(split):
        texts = [text for text, _ in themed_rows(20)]
        signed = [
            (f"{text}\n\nRegards,\nDesk {'AB'[at % 2] * 3}", "ab"[at % 2], split) for at, text in enumerate(texts)
        ]
        plain = [(f"{text} again", "ab"[at % 2], "train") for at, text in enumerate(texts[:24])]
        train_run(run := new_run(data=written(tmp_path / f"{split}.csv", plain + signed), model="tfidf", shots=None))
        return read_preparation(run).informative

    assert (informative("train"), informative("test")) == ({"signature"}, set())


def test_each_fold_s_preparation_sees_only_that_fold_s_training_rows(new_run, monkeypatch):
    seen, original = [], Preparation.fit
    monkeypatch.setattr(Preparation, "fit", lambda rows, *rest: seen.append(rows) or original(rows, *rest))
    train_run(run := new_run(model="tfidf", shots=None))
    folds = {row.fold for row in run.rows()} - {None}
    assert [folds - {row.fold for row in rows} for rows in seen] == [*({fold} for fold in sorted(folds)), set()]


def test_a_model_refitted_on_twice_the_rows_gets_a_higher_temperature(trained):
    before, after = (read_policy(trained(f"refit-{refit}", model="tfidf", refit=refit)) for refit in (False, True))
    assert 1.05 < after.temperature / before.temperature < 1.3


def test_calibration_follows_the_label_that_will_be_common():
    """At 80 % confidence, the model is always right on the first label, and half the time on the second."""
    targets = np.arange(400) % 2
    guesses = np.where(np.arange(400) % 4 == 3, 0, targets)
    given = np.eye(2)[guesses] * 0.6 + 0.2, targets, np.zeros(400), resolve({})
    found = [fit_policy(*given, shares=np.array(shares)) for shares in ([0.9, 0.1], [0.1, 0.9])]
    assert [policy.calibrate(given[0]).max() for policy in found] == pytest.approx([0.95, 0.55], abs=0.02)


def test_calibration_and_the_precision_target_get_the_estimated_shares(new_run, tmp_path, monkeypatch):
    given = {}
    for module, name in ((results, "fit_policy"), (stored_policy, "choose_thresholds")):

        def watched(*arguments, name=name, original=getattr(module, name)):  # noqa: B008
            given[name] = arguments[-1]
            return original(*arguments)

        monkeypatch.setattr(module, name, watched)
    unlabelled = [
        (text, "") for at, (text, label) in enumerate(themed_rows(90, seed=2)) if label == "billing" or at < 15
    ]
    train_run(
        run := new_run(data=written(tmp_path / "skew.csv", themed_rows(20) + unlabelled), shots=None, precision=0.8)
    )
    shares = list(run.metrics().shares.values())
    assert max(shares) > 0.7
    assert {name: list(each) for name, each in given.items()} == dict.fromkeys(given, pytest.approx(shares))
    assert len(given) == 2


def test_twice_the_labels_are_expected_to_gain_less_than_the_last_doubling_and_nothing_on_a_flat_curve():
    def gain(accuracy):
        return doubling_gain([[Epoch(1, None, accuracy=accuracy(rows), rows=rows) for rows in range(0, 90, 10)]])

    def rising(rows):
        return 0.9 - (rows + 1) ** -0.5

    assert gain(rising) == pytest.approx(rising(160) - rising(80), abs=0.015)
    assert gain(lambda rows: 0.7) == pytest.approx(0)
    assert doubling_gain([]) is None
    assert doubling_gain([[Epoch(1, None, accuracy=0.3, rows=rows) for rows in range(5)]]) is None


def test_chance_is_judged_on_all_the_folds_together(new_run, tmp_path):
    """One fold's dozen rows cannot show that a model beats the commonest label."""

    def notices(name, rows):
        train_run(run := new_run(data=written(tmp_path / name, rows), shots=None, epochs=1))
        return [each.message for each in History(run).notices if each.kind in ("chance", "one_label")]

    rows = [row for at, row in enumerate(themed_rows(40)) if row[1] == "billing" or (row[1] == "login" and at < 36)]
    assert notices("uneven.csv", rows) == []
    [message] = notices("noise.csv", [(text, "ab"[at % 2]) for at, (text, _) in enumerate(sorted(rows))])
    assert "Fold" not in message
