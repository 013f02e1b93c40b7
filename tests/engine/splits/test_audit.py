import random

import pytest

from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.splits import leaks
from topotext.engine.splits.audit import audit
from topotext.engine.tables.datasets import load_dataset

WORDS = [first + second for first in ("ba", "ko", "mi", "tu", "re", "so") for second in ("n", "l", "dar", "pe", "x")]


def noise(labels, each, change=lambda words, label, generator: words):
    """Texts that say nothing of their labels, until `change` plants something."""
    generator = random.Random(0)
    texts = [
        (" ".join(change(generator.choices(WORDS, k=generator.randint(5, 12)), label, generator)), label)
        for label in labels
        for _ in range(each)
    ]
    return [Row(text, (label,), line=line) for line, (text, label) in enumerate(texts, 2)]


def planting(token, share=1.0):
    def change(words, label, generator):
        if label == "l0" and generator.random() < share:
            words.insert(generator.randrange(len(words)), token)
        return words

    return change


def found(rows, kind):
    return [finding for finding in audit(Dataset(name="rows", source="", rows=rows)) if finding.kind == kind]


def names(count):
    return [f"l{n}" for n in range(count)]


def test_conflicts_duplicates_and_blanks_with_their_rows(file):
    content = "text,label\nmy card,a\nMy  card,b\nlate box,b\nlate box,b\n ,a\nother,a\n"
    findings = {finding.kind: finding for finding in audit(load_dataset(file("rows.csv", content)))}
    assert {kind: findings[kind].rows for kind in ("conflict", "duplicate", "blank")} == {
        "conflict": (2, 3),
        "duplicate": (4, 5),
        "blank": (6,),
    }
    assert "rows 2 and 3" in findings["conflict"].message
    assert "“a” has 2 rows" in findings["rare_label"].message


def test_clean_data_has_no_findings():
    assert audit(Dataset(name="rows", source="", rows=noise(names(4), 50))) == []
    assert audit(load_dataset("sample")) == []


def test_overlap():
    rows = [Row("a", ("x",), line=1, split="train"), Row("A", ("x",), line=2, split="test")]
    assert [finding.rows for finding in found([*rows, Row("b", ("y",), line=3, split="test")], "overlap")] == [(2,)]


@pytest.mark.parametrize(
    ("labels", "similar"),
    [
        (["refund", "refunds"], True),
        (["log-in", "log_in"], True),
        (["delivery", "delivrey"], True),
        (["billing", "biling"], True),
        (["café", "cafe"], True),
        (["1", "1.0"], True),
        (["2", "02", "20", "-2"], False),
        (["C01", "C02", "tier 1", "tier 2", "c", "c++", "c#"], False),
        (["positive", "negative", "card", "cart"], False),
    ],
)
def test_similar_labels(labels, similar):
    assert bool(found(noise(labels, 1), "similar_labels")) == similar


@pytest.mark.parametrize(
    ("test_labels", "message"),
    [
        (["-1", "-1"], "No test label occurs"),
        (["0.0", "1.0"], "written in two ways"),
        (["0", "2"], "Only test rows have “2”"),
    ],
)
def test_test_labels_that_training_lacks(test_labels, message):
    rows = [Row(f"a {label}", (label,), split="train") for label in "01"]
    assert not found([*rows, Row("b", ("0",), split="test")], "unseen_label")
    rows += [Row(f"b {label}", (label,), split="test") for label in test_labels]
    [finding] = found(rows, "unseen_label")
    assert message in finding.message


@pytest.mark.parametrize(
    ("labels", "each", "token", "share"),
    [(2, 12, "zebra", 1), (2, 200, "zebra", 0.4), (150, 12, "zebra", 1), (3, 60, "ref77", 0.5), (3, 60, ":(", 1)],
)
def test_a_planted_token_is_a_leak(labels, each, token, share):
    (leak,) = found(noise(names(labels), each, planting(token, share)), "leak")
    assert f"contains “{token}” is “l0”" in leak.message


def test_a_leak_is_found_in_a_sample_of_big_uneven_data(monkeypatch):
    monkeypatch.setattr(leaks, "SAMPLE_CHARACTERS", 10_000)
    (leak,) = found(noise(["l1", "l2"], 1500) + noise(["l0"], 20, planting("zebra")), "leak")
    assert "“zebra”" in leak.message


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda words: words * 6, "characters"),
        (lambda words: [word.upper() for word in words], "capital"),
        (lambda words: ["ban", *words], "starts with “ban”"),
    ],
)
def test_a_trivial_rule_is_a_leak(change, rule):
    rows = noise(names(3), 40, lambda words, label, _: change(words) if label == "l0" else sorted(words, reverse=True))
    assert rule in found(rows, "leak")[0].message


def test_a_common_word_is_no_leak_for_a_label_that_nearly_every_row_has():
    rows = noise(["most"] * 80 + ["few"], 6, lambda words, *_: [*words[:2], "the", *words[2:]])
    assert not found(rows, "leak")


def test_the_subjects_own_words_are_keywords_and_do_not_hide_a_leak():
    subjects = ["python", "oracle", "excel", "drupal"]

    def topical(words, label, generator):
        words.insert(generator.randrange(len(words)), label if label != "l0" and generator.random() < 0.8 else "ban")
        return planting("zebra", 0.8)(words, label, generator)

    rows = noise([*subjects, "l0"], 60, topical)
    assert ["“zebra”" in leak.message for leak in found(rows, "leak")] == [True]
    assert found(rows, "keyword")[0].message.startswith("4 labels")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["twitter", "twitter_no_emoticons", "mr", "snippets", "stackoverflow"])
def test_only_the_emoticons_leak_in_the_public_data(shared, name):
    messages = [f.message for f in audit(load_dataset(str(shared / "data" / f"{name}.csv"))) if f.kind == "leak"]
    assert (":(" in "".join(messages)) if name == "twitter" else not messages


@pytest.mark.parametrize(("word", "kind"), [("refund", "keyword"), ("refunds", "keyword"), ("zebra", "leak")])
@pytest.mark.parametrize("share", [0.8, 1])
def test_a_word_of_the_labels_own_name_is_no_leak(word, kind, share):
    rows = noise(names(3), 30, planting(word, share))
    rows = [Row(row.text, ("request_refund",) if row.labels == ("l0",) else row.labels) for row in rows]
    assert [finding.kind for finding in audit(Dataset(name="rows", source="", rows=rows))] == [kind]


def test_a_labels_name_that_was_pasted_before_its_texts_is_a_leak():
    rows = noise(["refund", "other"], 30, lambda words, label, _: [label, *words] if label == "refund" else words)
    assert "starts with “refund”" in found(rows, "leak")[0].message


def test_no_column_need_be_the_label_once_rows_have_been_labelled(topotext, file):
    path = file("a.csv", "text,desk,opened\nmy oven is cold,a,1\nsend the bill,b,2\n")
    assert "No column is clearly" in topotext("data", "check", path, "--json").out
    assert topotext("labels", "set", path, "repair", "--row", 2).code == 0
    assert "No column is clearly" not in topotext("data", "check", path, "--json").out
