"""The default model with its real encoder, which these tests download."""

import csv
import json

import pytest

from topotext.engine import Classifier
from topotext.engine.files import ASSETS

DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
PLACES = ["river", "old mill", "castle", "meadow", "lake"]


def report(topotext, *arguments):
    outcome = topotext(*arguments, "--json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


@pytest.mark.system
def test_the_sample_keeps_its_accuracy_and_odd_and_wrapped_texts_are_answered(topotext):
    assert report(topotext, "train", "sample")["test"]["accuracy"] > 0.81  # About five points under today's.
    texts = ["", "vbnq kzzt prrw", "I was billed two times", "I was billed two times\n", "box " * 20_000]
    blank, nonsense, plain, with_newline, long = Classifier.load("latest").classify(texts)
    assert (blank.reason, nonsense.reason, plain.label, plain.reason) == ("blank", "unfamiliar", "billing", None)
    assert with_newline.probabilities == pytest.approx(plain.probabilities, abs=1e-5)
    assert long.truncated

    model, request = Classifier.load("latest"), "I was charged twice for my order."
    talk = " ".join(f"On {day} we walked by the {place} and talked." for day in DAYS for place in PLACES)
    for text in (f"Hello, hope you are well. {request} Kind regards", f"{talk} {request}"):
        explanation = model.explain(text)
        top = max(explanation.sentences, key=lambda sentence: sentence.attention)
        assert (explanation.prediction.label, top.text) == ("billing", request)
        assert top.attention > 0.6
        assert max(explanation.words, key=lambda word: word.attention).text == "charged"


@pytest.mark.slow
def test_the_multilingual_encoder_carries_english_labels_to_other_languages():
    with (ASSETS / "sample.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["label"]]
    model = Classifier(encoder="multilingual").fit([row["text"] for row in rows], [row["label"] for row in rows])
    texts = ["Mein Paket ist nicht angekommen", "パスワードを忘れてログインできません", "Me han cobrado dos veces"]
    assert model.predict(texts).tolist() == ["delivery", "account", "billing"]


@pytest.mark.slow
def test_the_english_encoder_says_when_the_text_does_not_suit_it():
    texts = [
        f"{opening} {ending}" for opening in ("Посылка не пришла", "Деньги списали дважды") for ending in "абвгдежз"
    ]
    with pytest.warns(UserWarning) as said:
        Classifier().fit(texts, ["delivery"] * 8 + ["billing"] * 8)
    assert any("--encoder multilingual" in str(each.message) for each in said)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("snippets", 0.82), ("stackoverflow", 0.85)])
def test_twenty_shots(topotext, shared, name, least):
    scores = report(topotext, "train", shared / "data" / f"{name}.csv", "--shots", 20, "--set", "test_rows=2000")[
        "test"
    ]
    assert scores["accuracy"] >= least
    assert scores["calibration_error"] <= 0.05
    assert scores["branches"]["complex"] > 0.7
