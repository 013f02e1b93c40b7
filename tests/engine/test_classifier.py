import pickle
from itertools import repeat

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from tests.conftest import themed_rows
from topotext.engine import Classifier, InputError, limits
from topotext.engine.runs.store import find_run

TEXTS, LABELS = map(list, zip(*themed_rows(12), strict=True))
NEW = ["password locked", "parcel courier", "invoice refund"]


def test_fit_predict_explain_save_and_load(tiny_encoder, tmp_path):
    model = Classifier(encoder=tiny_encoder).fit(TEXTS, LABELS, unlabelled=["my box"], validation=(NEW, LABELS[2::-1]))
    assert model.predict(NEW).tolist() == ["login", "delivery", "billing"]
    assert model.explain("my parcel").prediction.label == "delivery"
    assert model.classify([""])[0].reason == "blank"
    model.save(tmp_path / "saved")
    assert find_run("saved").manifest().counts == {"train": 36, "validation": 3, "test": 0, "unlabelled": 1}
    loaded = Classifier.load(tmp_path / "saved")
    assert np.array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(NEW), model.predict_proba(NEW))
    assert clone(loaded).get_params()["encoder"] == tiny_encoder


@pytest.mark.parametrize("values", [(10, 2, -1), (0.5, 2.0, 1.5), ("b", "B", "02")], ids=["int", "float", "str"])
def test_labels_come_back_as_they_came_and_columns_line_up(values, tmp_path):
    given = dict(zip(("login", "delivery", "billing"), values, strict=True))
    Classifier("tfidf").fit(TEXTS, np.array([given[label] for label in LABELS])).save(tmp_path / "saved")
    model = Classifier.load("saved")
    assert model.classes_.tolist() == sorted(values)
    assert [(each, type(each)) for each in model.predict(NEW).tolist()] == [(each, type(each)) for each in values]
    assert model.classes_[model.predict_proba(NEW).argmax(1)].tolist() == list(values)


def test_it_works_in_scikit_learns_cross_validation():
    for scoring in ("accuracy", "roc_auc_ovr"):
        assert cross_val_score(Classifier("tfidf"), TEXTS, LABELS, cv=2, scoring=scoring).min() > 0.7


def test_lists_of_labels_make_it_multi_label():
    both = [f"{first} {second}" for first, second in zip(TEXTS[::3], TEXTS[1::3], strict=True)]
    model = Classifier("tfidf").fit(TEXTS + both, [[label] for label in LABELS] + [["billing", "delivery"]] * 12)
    assert model.predict([both[0], TEXTS[2]]).tolist() == [["billing", "delivery"], ["login"]]


def test_misuse_is_named():
    with pytest.raises(NotFittedError):
        Classifier().predict(NEW)
    for texts, labels, cause in [(TEXTS, LABELS[1:], "36 texts"), ("one", "abc", "list"), ([1, 2], "ab", "Text 1")]:
        with pytest.raises(InputError, match=cause):
            Classifier().fit(texts, labels)


@pytest.mark.parametrize(
    ("given", "title"),
    [
        ({"texts": repeat("endless")}, "Too many rows"),
        ({"labels": repeat("endless")}, "Too many rows"),
        ({"unlabelled": repeat("endless")}, "Too many rows"),
        ({"validation": (TEXTS, LABELS)}, "Too many rows"),
        ({"texts": ["a" * 1001, *TEXTS[1:]]}, "Text too long"),
        ({"unlabelled": ["a" * 1001]}, "Text too long"),
        ({"labels": range(len(TEXTS))}, "Too many labels"),
    ],
)
def test_fit_refuses_past_a_limit(monkeypatch, given, title):
    for name, value in (("TRAINING_ROWS", 40), ("TEXT_CHARACTERS", 1000), ("LABELS", 3)):
        monkeypatch.setattr(limits, name, value)
    with pytest.raises(InputError, match=title):
        Classifier("tfidf").fit(**{"texts": TEXTS, "labels": LABELS} | given)
