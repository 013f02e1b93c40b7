"""What `train` says of its scores on uneven data."""

import csv
import json

from tests.conftest import THEMES, themed_rows
from topotext.engine import Classifier


def train(topotext, path, encoder, rows, *flags):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    outcome = topotext("train", path, "--encoder", encoder, "--json", *flags)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out), " ".join(outcome.err.split())


def test_a_name_beside_labelled_classes_is_answered_and_said_to_be_unscored(topotext, tmp_path, tiny_encoder):
    rows, name = [row for row in themed_rows(20) if row[1] != "login"], f"login: {' '.join(THEMES['login'])}"
    summary, said = train(topotext, tmp_path / "two.csv", tiny_encoder, rows, "--label", name)
    assert (summary["unscored"], summary["answered"]) == (["login"], None)
    assert "No scored row is “login”" in said
    answers = Classifier.load("latest").classify([text for text, label in themed_rows(20, 4) if label == "login"])
    assert sum(each.label == "login" and not each.abstained for each in answers) >= 16


def test_the_share_answered_is_that_of_the_unlabelled_texts_whose_mix_is_named(topotext, tmp_path, tiny_encoder):
    unlabelled = [text for at, (text, label) in enumerate(themed_rows(90, 2)) if label == "billing" or at < 15]
    rows = [*themed_rows(8), *((text, "") for text in unlabelled)]
    summary, said = train(topotext, tmp_path / "skewed.csv", tiny_encoder, rows)
    assert summary["shares"]["billing"] > 0.8
    assert "“billing” is 33% of the scored rows" in said
    answers = Classifier.load("latest").classify(unlabelled)
    assert summary["answered"] == sum(not each.abstained for each in answers) / len(answers)


def test_one_example_a_label_sets_no_threshold(tiny_encoder):
    texts, labels = zip(*themed_rows(1), strict=True)
    model = Classifier(encoder=tiny_encoder).fit(texts, labels)
    assert model.metrics_.answered is model.metrics_.test is None
    assert not any(each.abstained for each in model.classify([text for text, _ in themed_rows(10, 3)]))
