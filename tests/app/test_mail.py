"""Mail goes through one preparation, whichever command meets it."""

import csv
import json
import random
import shlex

import pytest

from tests.conftest import themed_rows
from topotext.engine.topology.dictionary_words import word_splitter
from topotext.engine.topology.segments import sentence_spans
from topotext.engine.topology.tokens import without_words

FOOTER = "this email account is locked to its address"
ROWS = themed_rows(20)


def as_mail(text):
    return f"<p>{text}</p><p>{FOOTER}</p><blockquote type=cite>the refund invoice was charged</blockquote>"


def write(path, texts):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, (label for _, label in ROWS), strict=False)])
    return path


@pytest.fixture
def inbox(tmp_path):
    return write(tmp_path / "inbox.csv", [as_mail(text) for text, _ in ROWS])


def answer(topotext, *arguments):
    outcome = topotext(*arguments, "--json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def test_a_run_and_its_export_answer_a_mail_as_its_request_and_keep_no_line(topotext, inbox, tmp_path):
    run = answer(topotext, "train", inbox, "--model", "tfidf", "--shots", 5)["run"]
    export = tmp_path / "export"
    assert topotext("runs", "export", run, export).code == 0
    assert not any(FOOTER.encode() in path.read_bytes() for path in export.iterdir())
    request, mail = "my parcel is late", as_mail("my parcel is late")
    bare, wrapped = answer(topotext, "predict", run, request), answer(topotext, "predict", export, mail)
    assert (wrapped["label"], wrapped["confidence"]) == (bare["label"], pytest.approx(bare["confidence"], abs=0.1))

    explained = answer(topotext, "inspect", mail, "--run", run)
    assert explained["text"] == f"{request}\n\n{FOOTER}\n\n> the refund invoice was charged"
    assert explained["prediction"] == wrapped
    assert [line["aside"] for line in explained["set_aside"]] == ["recurring", "quoted"]
    assert all(FOOTER not in each["text"] for each in explained["nearest"])
    effects = {word["text"]: word["effect"] for word in explained["words"]}
    assert max(effects[word] for word in request.split()) > abs(effects["invoice"]) > 0
    assert "less weight: recurring text, quoted reply" in topotext("inspect", mail, "--run", run).out

    # The note's words are neither in the training texts nor among the known phrases, so evidence has to decide.
    passed_on = f"Zzyzx qqq.\n\nAnn wrote:\n> {request}"
    explained = answer(topotext, "inspect", passed_on, "--run", run)
    assert explained["prediction"]["label"] == bare["label"]
    assert [line["aside"] for line in explained["set_aside"]] == ["header"]

    whole = answer(topotext, "train", inbox, "--model", "tfidf", "--shots", 5, "--set", "prepare=false")["run"]
    assert answer(topotext, "inspect", mail, "--run", whole)["text"] == mail


def test_mail_is_grouped_as_its_requests_are(topotext, tmp_path, tiny_encoder):
    texts = [text for text, _ in ROWS]
    quotes = random.Random(0).sample(texts, len(texts))
    mails = [f"{text}\n\n{FOOTER}\n\n> {quote} {quote}" for text, quote in zip(texts, quotes, strict=True)]
    plain, inbox = write(tmp_path / "plain.csv", texts), write(tmp_path / "inbox.csv", mails)

    def groups(*arguments):
        found = answer(topotext, "data", "groups", *arguments, "--encoder", tiny_encoder, "--count", 3)["groups"]
        return [set(group["rows"]) for group in found]

    def moved(found):
        """k-means starts from other texts in another file, so a row at a border may change sides."""
        return sum(min(len(group - other) for other in found) for group in expected)

    expected = groups(plain)
    assert moved(groups(inbox)) <= 6 and moved(groups(inbox, "--no-prepare")) >= 15


def test_an_unknown_language_lists_the_known_ones(topotext, inbox):
    outcome = topotext("data", "groups", inbox, "--language", "klingon")
    assert (outcome.code, "german" in outcome.err) == (2, True)


def test_suggestions_are_read_with_the_run_s_columns_and_a_label_set_as_told_is_seen(topotext, tmp_path):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    rows = [("subject", "body", "label"), *((f"Help {at % 2}", *row) for at, row in enumerate(ROWS))]
    old.write_text("\n".join(",".join(row) for row in rows))
    new.write_text("\n".join(",".join(row[:2]) for row in rows[:13]))
    answer(topotext, "train", old, "--model", "tfidf", "--text-column", "subject", "--text-column", "body")
    found = answer(topotext, "labels", "suggest", "latest", "--data", new)
    assert found["unlabelled"] == 12
    assert found["suggestions"][0]["text"].startswith("Help")
    told = topotext("labels", "suggest", "latest", "--data", new).err.partition("with: topotext")[2]
    answer(topotext, *shlex.split(told))
    assert answer(topotext, "labels", "suggest", "latest", "--data", new)["unlabelled"] == 11


def test_another_script_gets_advice_and_groups_named_by_words(topotext, tmp_path, tiny_encoder):
    data, texts = tmp_path / "zh.txt", [f"{subject}{n}的问题" for subject in ("退款", "密码") for n in range(6)]
    data.write_text("\n".join(texts), "utf-8")
    outcome = topotext("data", "groups", data, "--encoder", tiny_encoder, "--count", 1, "--json")
    assert {"退款", "密码"} <= set(json.loads(outcome.out)["groups"][0]["words"])
    assert "--encoder multilingual" in outcome.err
    assert "--encoder multilingual" in topotext("labels", "suggest", "--data", data, "--encoder", tiny_encoder).err


def test_words_that_always_come_together_are_one():
    texts = ["ขอคืนเงิน", "คืนเงินช้า", "ทำไมไม่คืนเงิน"]
    assert word_splitter(texts)("คืนเงิน VISA パスワードを") == ["คืนเงิน", "visa", "パスワード"]


def test_taking_full_stops_away_leaves_the_sentences_apart():
    left = without_words("Hello there. my card is lost. Bye.", {"."})
    assert [left[start:end] for start, end in sentence_spans(left)] == ["Hello there", "my card is lost", "Bye"]
