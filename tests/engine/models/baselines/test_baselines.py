import statistics
import subprocess
import sys

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from tests.conftest import THEMES, themed_rows
from topotext.engine import registry
from topotext.engine.models.baselines.linear import Learner
from topotext.engine.presets import resolve
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.training.loop import Trainer

LABELS = (*THEMES, "unused")
NOTHING = Examples([], np.zeros(0, np.int64))


def examples(rows, multi_label=False):
    numbers = np.array([LABELS.index(label) for _, label in rows])
    return Examples([text for text, _ in rows], np.eye(4, dtype=np.float32)[numbers] if multi_label else numbers)


@pytest.fixture
def fitted(tiny_encoder):
    def fitted(name, train, validation=NOTHING, **values):
        settings = resolve({"model": name, "encoder": tiny_encoder} | values)
        model = registry.training_class(settings)(settings, Task(LABELS, train.targets.ndim == 2), "cpu")
        model.fit(TrainingData(train, validation), Trainer())
        return model

    return fitted


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("name", ["tfidf", "encoder"])
def test_learns_never_gives_an_unseen_label_and_is_restored(fitted, name, multi_label):
    rows = themed_rows(60)
    model = fitted(name, examples(rows[:120], multi_label), examples(rows[120:150], multi_label))
    new = examples(rows[150:])
    probabilities = model.predict(new.texts).probabilities
    assert (probabilities.argmax(1) == new.targets).mean() > 0.85
    assert probabilities[:, 3].max() < 1e-3
    again = type(model).restore(model.state(), model.settings, model.task, "cpu", None)
    alone = np.concatenate([again.predict([text]).probabilities for text in new.texts])
    np.testing.assert_allclose(alone, probabilities, atol=1e-6)


def test_tfidf_is_scikit_learns_pipeline(fitted):
    rows = themed_rows(30)
    train, new = examples(rows[:60]), examples(rows[60:])
    model = fitted("tfidf", train, word_pairs=False)
    vectorizer = TfidfVectorizer(analyzer=str.split, sublinear_tf=True).fit(train.texts)
    machine = LinearSVC().fit(vectorizer.transform(train.texts), train.targets)
    features = vectorizer.transform(new.texts)
    output, margins = model.predict(new.texts), machine.decision_function(features)
    odds = np.log(output.probabilities[:, 0] / output.probabilities[:, 1])
    np.testing.assert_allclose(odds / 4, margins[:, 0] - margins[:, 1], atol=0.02)
    np.testing.assert_allclose(output.vectors @ output.vectors.T, (features @ features.T).toarray(), atol=1e-5)


def test_two_labels_match_logistic_regression(fitted):
    train = examples([row for row in themed_rows(20) if row[1] != "delivery"])
    model = fitted("encoder", train, cost=5)
    vectors = model.encoder.encode(train.texts)
    expected = LogisticRegression(C=5).fit(vectors, train.targets).predict_proba(vectors)
    np.testing.assert_allclose(model.predict(train.texts).probabilities[:, [0, 2]], expected, atol=2e-3)


def test_one_label_is_always_the_answer(fitted):
    model = fitted("tfidf", examples([("parcel late", "delivery"), ("no box", "delivery")]))
    assert model.predict(["refund"]).probabilities[0, 1] > 0.99


def test_tfidf_flags_a_text_of_unknown_words(fitted):
    output = fitted("tfidf", examples(themed_rows(10))).predict(["zzz qqq", "parcel qqq"])
    assert output.unknown.tolist() == [True, False]
    assert np.isfinite(output.probabilities).all()
    assert not output.vectors[0].any()


def test_runs_of_characters_reach_a_misspelt_word(fitted):
    model = fitted("tfidf", examples(themed_rows(20)), characters=True)
    assert model.predict(["passwrd", "invoce", "courrier"]).probabilities.argmax(1).tolist() == [2, 0, 1]


def test_tfidf_beside_the_encoder_matches_logistic_regression(fitted):
    train = examples(themed_rows(10))
    model = fitted("encoder", train, cost=5, with_tfidf=True)
    words = TfidfVectorizer(analyzer=str.split, sublinear_tf=True).fit_transform(train.texts).toarray()
    features = np.hstack([model.encoder.encode(train.texts), words])
    expected = LogisticRegression(C=5).fit(features, train.targets).predict_proba(features)
    np.testing.assert_allclose(model.predict(train.texts).probabilities[:, :3], expected, atol=2e-3)


def test_the_final_fit_takes_the_median_of_the_costs_that_the_folds_chose():
    def learner(cost):
        """Only `cost` lets the regression learn anything."""
        return Learner(lambda tried: LogisticRegression(C=9 if tried == cost else 1e-9), (10, 3, 30, 1, 100), False)

    features, rows, task = (
        np.array([[0.0], [0], [0], [1], [1]]),
        Examples([""] * 5, np.arange(5) // 3),
        Task(("a", "b")),
    )
    chosen = []
    for cost in (3, 3, 30, 1):
        trainer = Trainer()
        assert learner(cost).fit(features, features, TrainingData(rows, rows), task, trainer)[1] == cost
        chosen.append(trainer.chosen["cost"])
    final = Trainer(planned={"cost": statistics.median_high(chosen)})
    assert learner(3).fit(features, None, TrainingData(rows, NOTHING), task, final)[1] == 3


def test_the_baselines_answer_with_no_heavy_library(trained):
    script = """if True:
        import pathlib, sys
        sys.modules.update(dict.fromkeys(["torch", "transformers", "scipy", "sklearn"]))
        from topotext.engine.inference.predictor import Predictor
        from topotext.engine.runs.folder import Run
        for path in sys.argv[1:]:
            print(Predictor.load(Run(pathlib.Path(path))).classify(["parcel courier late tracking"])[0].label)
    """
    runs = [trained(name, model=name).path for name in ("tfidf", "encoder")]
    assert subprocess.check_output([sys.executable, "-c", script, *runs], text=True).split() == ["delivery"] * 2
