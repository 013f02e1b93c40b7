import json
import shutil

import numpy as np

from tests.conftest import themed_rows
from topotext.engine.models.distilled.agreement import agreement, hold_out
from topotext.engine.records.models import Examples, TrainingData


def test_it_follows_its_teacher_and_then_needs_neither_it_nor_the_encoder(topotext, trained, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    teacher, unlabelled = trained(encoder=str(encoder)), tmp_path / "more.txt"
    unlabelled.write_text("".join(f"{text}\n" for text, _ in themed_rows(80, seed=5)))
    outcome = topotext(
        "distill", "tickets", "--student", "transformer", "--set", "layers=1", "--unlabelled", unlabelled, "--json"
    )
    report = json.loads(outcome.out)
    assert (report["network"], report["details"]["layers"], report["details"]["agreement_texts"]) == (
        "transformer",
        1,
        25,
    )
    assert report["agreement"] > 0.8
    shutil.rmtree(encoder)
    shutil.rmtree(teacher.path)
    lines = topotext(
        "predict", report["name"], "my parcel is late and the courier", "zqvk xjwp", "--json"
    ).out.splitlines()
    known, nonsense = map(json.loads, lines)
    assert (known["label"], nonsense["reason"]) == ("delivery", "unfamiliar")
    assert topotext("inspect", "parcel courier late", "--run", report["name"]).code == 0


def test_a_student_that_often_disagrees_names_the_other_kind(topotext, trained, monkeypatch):
    trained()
    assert "held-out texts" in (printed := topotext("distill", "tickets").out)
    assert "--student transformer" not in printed
    monkeypatch.setattr("topotext.engine.jobs.distill.agreement", lambda *_: 0.8)
    assert "--student transformer" in topotext("distill", "tickets").out


def test_the_texts_that_measure_agreement_are_not_learned_from():
    texts, none = [str(number) for number in range(300)], Examples([], np.zeros(0))
    data, held = hold_out(TrainingData(none, none, texts, np.arange(300)[:, None]), seed=0)
    assert len(held) == 30
    assert sorted(data.unlabelled + held.texts, key=int) == texts
    assert [int(text) for text in data.unlabelled] == data.teacher_probabilities[:, 0].tolist()
    assert agreement(np.array([[0.9, 0.6], [0.9, 0.1]]), np.array([[0.9, 0.4], [0.6, 0.3]]), multi_label=True) == 0.5
