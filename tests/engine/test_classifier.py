import os
import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from tests.conftest import THEMES, themed_rows
from topotext.engine import Classifier, InputError, limits
from topotext.engine.runs.store import find_run
from topotext.engine.splits.in_memory import read_labels, read_texts

TEXTS, LABELS = map(list, zip(*themed_rows(12), strict=True))
NEW = ["password locked", "parcel courier", "invoice refund"]


@pytest.fixture(scope="module")
def fitted():
    return Classifier("tfidf").fit(X=pd.DataFrame({"text": TEXTS}), y=pd.DataFrame({"label": LABELS}))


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


def test_small_data_is_calibrated_out_of_fold_as_on_the_command_line(fitted, new_run, tmp_path):
    from topotext.engine.jobs.fit import train_run

    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv(tmp_path / "rows.csv", index=False)
    train_run(run := new_run(data=str(tmp_path / "rows.csv"), model="tfidf", shots=None))
    assert (fitted.metrics_.validation.scored_by, fitted.metrics_.validation.rows) == ("out of fold", len(TEXTS))
    assert fitted.metrics_.min_confidence == run.metrics().min_confidence
    assert np.allclose(fitted.predict_proba(NEW), Classifier.load(run.path).predict_proba(NEW))


@pytest.mark.parametrize(
    "column", [pd.DataFrame({"text": NEW}), pd.Series(NEW, index=[5, 3, 9]), np.array(NEW)[:, None], [[t] for t in NEW]]
)
def test_one_column_is_a_list_of_texts(fitted, column):
    assert fitted.predict(X=column).tolist() == ["login", "delivery", "billing"]


def test_explain_refuses_a_list(fitted):
    with pytest.raises(InputError, match="Not a text"):
        fitted.explain(NEW)


@pytest.mark.parametrize("table", [pd.DataFrame({"a": NEW, "b": NEW}), np.array([NEW, NEW]), {"text": NEW}])
def test_several_columns_are_refused(fitted, table):
    for call in (fitted.predict, lambda texts: Classifier("tfidf").fit(texts, LABELS[:3])):
        with pytest.raises(InputError, match="Not a column of texts"):
            call(table)


def test_a_missing_label_is_unlabelled_and_a_missing_text_is_blank(fitted):
    for dtype, first in (("string", "a"), ("Int64", 1), ("boolean", True), ("category", "a"), ("float", 0.5)):
        for labels in (series := pd.Series([first, None], dtype=dtype), series.to_frame()):
            assert [(each, type(each)) for each in read_labels(labels, 2).labels] == [
                (first, type(first)),
                (None, type(None)),
            ]
    assert read_texts(pd.Series(["a", pd.NA, None, np.nan], dtype=object)) == ["a", "", "", ""]
    assert fitted.score([*NEW, "parcel"], pd.Series(["login", "delivery", "login", pd.NA])) == pytest.approx(2 / 3)


@pytest.mark.parametrize("kind", [list, np.array, sparse.csr_matrix, lambda rows: np.array(rows, bool)])
def test_an_indicator_matrix_is_read_by_position(kind):
    assert read_labels(kind([[1, 0, 1], [0, 0, 0]]), 2) == ([[0, 2], []], [0, 1, 2])
    assert read_labels(kind([[1, 0, 1], [0, 1, 0]]), 2, "abc").labels == [["a", "c"], ["b"]]


def test_an_indicator_matrix_comes_back_as_one(tmp_path):
    frame = pd.get_dummies(LABELS)[["login", "billing", "delivery"]].astype(int)
    frame.insert(1, "never", 0)
    Classifier("tfidf").fit(TEXTS, frame).save(tmp_path / "saved")
    model = Classifier.load("saved")
    assert model.classes_.tolist() == ["login", "never", "billing", "delivery"]
    assert model.predict(TEXTS).tolist() == frame.to_numpy().tolist() == (model.predict_proba(TEXTS) > 0.5).tolist()
    assert model.score(TEXTS, frame) == model.score(TEXTS, frame.to_numpy()) == 1
    with pytest.raises(InputError, match="Not an indicator matrix"):
        model.fit(TEXTS, frame * 2)


def test_a_grid_search_reaches_the_settings():
    model = Classifier("tfidf", settings={"min_familiarity": 0.0})
    grid = {"classifier__settings__min_confidence": np.array([0.25, 0.75]), "classifier__seed": np.arange(1)}
    search = GridSearchCV(make_pipeline(model), grid, cv=2, error_score="raise").fit(TEXTS, LABELS)
    best = search.best_estimator_[0].metrics_
    assert (best.min_confidence, best.min_familiarity) == (0.25, 0)
    assert model.settings == {"min_familiarity": 0.0}


def test_classify_takes_a_threshold_for_one_call(fitted):
    mixed = "my parcel invoice password"
    reasons = [fitted.classify([mixed], threshold, min_familiarity=-1)[0].reason for threshold in (1, 0)]
    assert reasons == ["uncertain", None]
    with pytest.raises(InputError, match="min_confidence cannot be 80"):
        fitted.classify([mixed], min_confidence=80)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (None, "label_names"),
        (["a"], "Only one label"),
        (["a", "b", "A"], "Duplicate label"),
        (["a", ""], "Blank label"),
        ("ab", "Give a list"),
        (["a", "b"], "tfidf .* cannot learn from a name"),
    ],
)
def test_unusable_names_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        Classifier("tfidf").fit(TEXTS, None, label_names=names)


def test_a_forked_child_that_drops_the_model_leaves_the_parent_s_files(fitted, monkeypatch):
    inherited, own = pickle.loads(pickle.dumps(fitted)), pickle.loads(pickle.dumps(fitted))
    folders = inherited._run.path, own._run.path
    del own
    with monkeypatch.context() as child:
        child.setattr(os, "getpid", lambda: -1)
        del inherited
    assert [folder.exists() for folder in folders] == [True, False]
    shutil.rmtree(folders[0])


@pytest.mark.filterwarnings("ignore:.*have no examples")
def test_it_learns_from_names_alone_and_beside_examples(tiny_encoder, tmp_path):
    described = {label: " ".join(words) for label, words in THEMES.items()}
    with pytest.warns(UserWarning, match="uncalibrated"):
        model = Classifier(encoder=tiny_encoder).fit(TEXTS, None, label_names=described)
    assert model.score(TEXTS, LABELS) > 0.8
    model.save(tmp_path / "saved")
    assert find_run("saved").manifest().task().descriptions == described
    some = [None if label == "login" else label for label in LABELS]
    with pytest.warns(UserWarning, match="“login” has no example"):
        model.fit(TEXTS, some, label_names={"login": described["login"]})
    assert model.predict(NEW).tolist() == ["login", "delivery", "billing"]


@pytest.mark.parametrize("name", ["cscn", "tfidf", "encoder"])
def test_one_yes_or_no_label(name, tiny_encoder):
    labels = [["billing"] if label == "billing" else [] for label in LABELS]
    model = Classifier(name, encoder=tiny_encoder).fit(TEXTS, labels)
    assert model.predict_proba(NEW).shape == (3, 1)
    assert model.score(TEXTS, labels) > 0.8


@pytest.fixture(params=[{}, {"network": "message-passing", "width": 8, "epochs": 2}], ids=["default", "torch"])
def fit(request, tiny_encoder):
    def fit(seed=0):
        model = Classifier(encoder=tiny_encoder, seed=seed, device="cpu", settings=request.param)
        return model.fit(TEXTS, LABELS, validation=(NEW, LABELS[2::-1])).predict_proba(TEXTS)

    return fit


def test_fit_neither_changes_nor_depends_on_the_caller_s_state(fit):
    import torch

    def state():
        return random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()

    before, alone = state(), fit()
    assert state() == before
    torch.rand(1)
    with torch.no_grad():
        assert np.array_equal(fit(), alone)
        assert not torch.is_grad_enabled()


def test_two_threads_fit_the_models_that_each_would_alone(fit):
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(fit, (0, 1)))
    assert all(np.array_equal(fit(seed), probabilities) for seed, probabilities in enumerate(together))


def test_named_columns_are_joined_as_a_file_s_are():
    rows = themed_rows(8)
    frame = pd.DataFrame({"Body": [text for text, _ in rows], "other": "password", "subject": None})
    frame.loc[0, "subject"] = " a subject "
    model = Classifier("tfidf", text_columns=["subject", "body"]).fit(frame, [label for _, label in rows])
    joined = [f"a subject\n{rows[0][0]}", rows[1][0]]
    model = pickle.loads(pickle.dumps(model))
    for texts in (frame[:2], frame[:2].to_dict("records"), frame[["subject", "Body"]][:2].to_numpy(), joined):
        assert [each.text for each in model.classify(texts)] == joined
    assert model.explain({"subject": "late", "body": "box"}).text == "late\nbox"
    assert clone(model).text_columns == ["subject", "body"]
    with pytest.raises(InputError, match="no column “subject”"):
        model.predict(frame[["Body", "other"]])


def test_multi_label_needs_no_text_with_two_labels():
    texts, labels = zip(*themed_rows(8), strict=True)
    assert Classifier("tfidf", multi_label=True).fit(texts, labels).predict(texts[:1]).tolist() == [[labels[0]]]
