import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.conftest import themed_rows
from topotext.engine import Classifier
from topotext.engine.errors import InputError
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.distill import create_student
from topotext.engine.jobs.fit import train_run
from topotext.engine.runs import store
from topotext.engine.runs.folder import Run
from topotext.engine.runs.weights import read_answers
from topotext.engine.settings import ReadOptions


def test_a_distilled_run_answers_with_no_teacher_and_no_transformer(topotext, trained, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    teacher = trained(encoder=str(encoder), hide_labels=30)
    report = json.loads(topotext("distill", "tickets", "--json").out)
    assert (report["name"], report["model"], report["counts"]) == (
        "tickets-distilled",
        "scn",
        teacher.manifest().counts,
    )
    assert report["test"]["accuracy"] > 0.8
    student = store.find_run("latest")
    assert student.manifest().fingerprint == teacher.manifest().fingerprint
    shutil.rmtree(encoder)
    store.delete_run(teacher)
    answers = read_answers(student)
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["torch", "transformers", "scipy", "sklearn", "onnxruntime"]))
        from topotext.engine.inference.predictor import Predictor
        from topotext.engine.runs.store import find_run
        print(Predictor.load(find_run("latest")).probabilities(sys.argv[1:])[0][0].tolist())
    """
    text = student.rows()[answers.rows[-1]].text
    probabilities = json.loads(subprocess.check_output([sys.executable, "-c", script, text]))
    np.testing.assert_allclose(probabilities, answers.probabilities[-1], atol=1e-5)


def test_unlabelled_texts_teach_new_words_and_take_in_no_test_text(trained, tmp_path):
    teacher = trained()
    test_text = next(row.text for row in teacher.rows() if row.split == "test")
    rows = themed_rows(50, seed=3)  # A tenth are kept from the student, to measure it on.
    lines = [f"{text} {'zebra' if label == 'login' else ''}" for text, label in rows]
    (tmp_path / "more.txt").write_text("\n".join([*lines, test_text.upper(), lines[0]]))
    # The tiny encoder's vector for a word that it must spell out is only noise.
    values = {"network": "linear", "word_vectors": "scratch"}
    train_run(student := create_student(teacher, values, str(tmp_path / "more.txt")))
    assert student.manifest().counts["unlabelled"] == teacher.manifest().counts["unlabelled"] + len(lines)
    assert Predictor.load(student).classify(["zebra"])[0].probabilities["login"] > 0.6


def test_a_text_column_that_is_given_wins_over_the_teachers(trained, tmp_path):
    teacher, more = trained(model="tfidf"), tmp_path / "more.csv"
    more.write_text("text,note\na zebra in my parcel,a walrus on my invoice\n")
    student = create_student(teacher, {}, str(more), ReadOptions(text_column=("note",)))
    assert student.rows()[-1].text == "a walrus on my invoice"
    with pytest.raises(InputError, match="No column"):
        create_student(teacher, {}, str(more), ReadOptions(text_column=("missing",)))


def test_with_no_unlabelled_texts_it_says_so(new_run, tmp_path):
    (tmp_path / "all.csv").write_text("text,label\n" + "\n".join(map(",".join, themed_rows(8))))
    train_run(teacher := new_run(data=str(tmp_path / "all.csv"), shots=None, model="tfidf"))
    train_run(student := create_student(teacher, {"epochs": 2}))
    assert "--unlabelled" in student.manifest().notices[0].message
    assert student.metrics().test.scored_by == "out of fold"


def test_a_score_is_printed_only_where_it_can_be_compared_with_the_teachers(topotext, trained):
    teacher = trained("split", model="tfidf")
    printed = topotext("distill", "split").out
    assert f"split has an accuracy of {teacher.metrics().test.accuracy * 100:.1f}" in printed
    plan = store.find_run("latest").metrics().fallback
    assert f"With --fallback split, {plan.share * 100:.1f} % of them go on" in printed
    assert ("--student transformer" in printed) == (plan.agreement_alone < 0.93)
    assert trained("folds", model="tfidf", shots=None).manifest().out_of_fold
    outcome = topotext("distill", "folds", "--json")
    assert [json.loads(outcome.out)[key] for key in ("status", "test", "validation")] == ["finished", None, None]
    assert "has no score" in outcome.err


def test_integer_labels_stay_integers(tmp_path, tiny_encoder):
    texts, labels = zip(*themed_rows(10), strict=True)
    numbers = [{"billing": 2, "delivery": 10, "login": 7}[label] for label in labels]
    Classifier(model="tfidf", encoder=tiny_encoder).fit(texts, numbers).save(tmp_path / "teacher")
    train_run(student := create_student(Run(tmp_path / "teacher"), {}))
    model = Classifier.load(student.path)
    assert (model.classes_.tolist(), model.predict(["parcel courier"]).tolist()) == ([2, 7, 10], [10])


@pytest.mark.parametrize("setting", ["shots=3", "word_vectors=contextual"])
def test_settings_that_cannot_hold_are_refused(topotext, trained, setting):
    trained()
    assert topotext("distill", "tickets", "--set", setting).code == 2
    assert len(store.list_runs()) == 1
