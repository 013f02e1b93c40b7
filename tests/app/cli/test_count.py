import csv
import json
import random
import zipfile
from collections import Counter
from datetime import date

import numpy as np
import pytest
from python_calamine import CalamineWorkbook

from tests.conftest import THEMES, themed_rows
from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import resolve
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import draw_rows
from topotext.engine.review.counted_rows import CountedRows
from topotext.engine.review.counting import count
from topotext.engine.runs.store import create_run
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.datasets import load_dataset

TRUTH = dict(themed_rows(200, seed=7))
FORMULA = '=HYPERLINK("x") invoice refund'


@pytest.fixture
def pile(tmp_path):
    """Billing has one star, and comes in July. The shop is chance, and one row is odd in every column."""
    generator = random.Random(0)
    rows = [
        (f"{generator.randint(1, 28)}-{'Jul' if label == 'billing' else generator.choice(['May', 'Jun'])}-18",
         1 if label == "billing" else generator.choice([4, 5]), generator.choice("ABC"), "01234", text)
        for text, label in TRUTH.items()
    ]  # fmt: skip
    with (path := tmp_path / "pile.csv").open("w", newline="") as file:
        header, odd = ("date", "stars", "=shop!A1", "zip", "text"), ("soon", "n/a", "=1+1", "99999", FORMULA)
        csv.writer(file).writerows([header, *rows, odd, ("1-May-18", 5, "A", "", " ")])
    return path


def label_a_sample(path, size, labels=lambda text: (TRUTH.get(text, "billing"),)):
    dataset = load_dataset(str(path))
    edits = LabelEdits(dataset.source, dataset.rows)
    rows = [dataset.rows[at] for at in draw_rows(dataset, edits, size)]
    edits.set_many((row, labels(row.text)) for row in rows)
    return rows


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    return {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}


def test_with_no_sample_it_is_the_models_own_count_and_says_so(topotext, trained, pile):
    trained(model="tfidf")
    topotext("runs", "rule", "tickets", "legal", "--phrase", "tax")
    outcome = topotext("count", "tickets", pile, "--json")
    found, lines = json.loads(outcome.out), topotext("predict", "tickets", "--file", pile, "--json").out.splitlines()
    given = Counter(label for line in lines if (label := json.loads(line)["label"]))
    assert (found["checked"], "unchecked" in outcome.err, "1 row with no text" in outcome.err) == (False, True, True)
    assert {(each["label"], each["by"], each["share"], each["interval"]) for each in found["shares"]} == {
        (label, None, texts / 601, None) for label, texts in given.items()
    }
    assert "no difference by stars can be told" in topotext("count", "tickets", pile, "--by", "stars").out


def test_a_sample_corrects_the_model_and_only_true_differences_are_found(topotext, trained, pile):
    trained(model="tfidf")
    # People call a text about a password something that the run has never heard of.
    truth = {text: "security" if "password" in text else label for text, label in TRUTH.items()}
    label_a_sample(pile, 120, lambda text: (truth.get(text, "billing"),))
    outcome = topotext("count", "tickets", pile, "--by", "stars", "--by", "=shop!A1", "--every", "month", "--json")
    found = json.loads(outcome.out)
    assert (found["checked"], found["sampled"], "no label “security”" in outcome.err) == (True, 120, True)
    for each in found["overall"]:
        assert each["interval"][0] < Counter(truth.values())[each["label"]] / 601 < each["interval"][1]
    login = next(each for each in found["overall"] if each["label"] == "login")
    assert login["model_share"] > login["interval"][1]
    by = {(each["column"], each["by"]): each for each in found["shares"] if each["label"] == "billing"}
    assert by["stars", "1"]["interval"][0] > 0.8 > 0.2 > by["stars", "5"]["interval"][1]
    for key in (("stars", "n/a"), ("date", "(no date)")):  # The odd row is in the sample, and one row says little.
        assert (by[key]["rows"], by[key]["interval"]) == (1, pytest.approx([0.2065, 1], abs=1e-4))
    days = json.loads(topotext("count", "tickets", pile, "--every", "day", "--json").out)["shares"]
    assert {(each["sampled"] > 0, each["interval"] is not None) for each in days} == {(True, True), (False, False)}
    assert all(each["share"] == each["model_share"] for each in days if not each["sampled"])
    differences = {(each["label"], each["column"], each["kind"]) for each in found["differences"]}
    assert {("billing", "stars", "segment"), ("billing", "date", "trend")} <= differences
    assert {column for _, column, _ in differences} == {"stars", "date"}
    assert "“billing” rose from" in topotext("count", "tickets", pile, "--by", "date", "--every", "month").out


def test_the_workbook_keeps_numbers_dates_and_text_and_says_who_labelled(topotext, trained, pile, tmp_path):
    trained(model="tfidf")
    sampled = {row.text for row in label_a_sample(pile, 60, lambda text: ("login",))}
    flags = "--by", "stars", "--by", "=shop!A1", "--every", "month", "--out", (out := tmp_path / "counts.xlsx")
    overall = json.loads(topotext("count", "tickets", pile, *flags, "--json").out)["overall"][0]
    book = sheets(out)
    assert list(book) == ["Summary", "By stars", "By shop A1", "By month", "Quotes", "Rows"]
    assert next(row for row in book["Summary"] if row[0] == "login")[1:4] == pytest.approx(
        [overall["share"], *overall["interval"]]
    )
    assert date(2018, 7, 1) in [row[0] for row in book["By month"]]
    header, *rows, odd, blank = book["Rows"]
    assert header == ["date", "stars", "=shop!A1", "zip", "text", "label", "labelled by", "confidence"]
    assert (odd[:5], blank[5:]) == (["soon", "n/a", "=1+1", "99999", FORMULA], [""] * 3)
    for day, stars, _, code, text, label, who, _ in rows:
        assert (type(day), stars in (1, 4, 5), code) == (date, True, "01234")
        assert (label, who) == ("login", "person, random sample") if text in sampled else who == "model"
    assert all(TRUTH[text] == label for label, text, who, _ in book["Quotes"][1:] if who == "model")
    with zipfile.ZipFile(out) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist() if "worksheets/sheet" in name)
        assert sum("charts/chart" in name for name in archive.namelist()) == 4


def test_a_label_that_came_in_the_file_is_not_called_a_person_s(topotext, trained, tickets):
    topotext("labels", "set", tickets, "login", "--row", 2)
    rows = CountedRows(trained(model="tfidf"), str(tickets), ReadOptions())
    assert [rows.label(at)[1] for at in (0, 1)] == ["person", "file"]


def test_a_run_that_trained_on_the_sample_is_judged_out_of_fold_and_follows_a_merge(pile):
    generator = random.Random(0)
    label_a_sample(pile, 90, lambda text: (generator.choice("abc"),))  # Only its memory could predict these.
    settings = resolve({"data": str(pile), "model": "tfidf"})
    train_run(run := create_run(prepare_split(settings)[1], settings))
    rows = CountedRows(run, str(pile), ReadOptions())
    assert np.ptp(count(rows).whole.intervals, axis=1).min() > 0.16
    LabelEdits(str(pile)).rename("a", "b")
    rows.follow_edits()
    assert (sorted((counts := count(rows)).labels), sum(counts.whole.shares)) == (["b", "c"], pytest.approx(1))


def test_an_export_that_may_know_the_sample_by_heart_gives_the_tally(topotext, pile, tmp_path):
    sampled = Counter(TRUTH.get(row.text, "billing") for row in label_a_sample(pile, 60))
    settings = resolve({"data": str(pile), "model": "tfidf"})
    train_run(create_run(prepare_split(settings)[1], settings))
    topotext("runs", "export", "latest", tmp_path / "export")
    outcome = topotext("count", tmp_path / "export", pile, "--json")
    assert "tally alone" in outcome.err
    assert {each["label"]: 60 * each["share"] for each in json.loads(outcome.out)["shares"]} == pytest.approx(sampled)


def test_several_labels_a_text_have_a_share_and_a_column_each(topotext, pile, tmp_path):
    def labels(text):
        return (TRUTH.get(text, "billing"), *["polite"] * ("please" in text))

    label_a_sample(pile, 150, labels)
    settings = resolve({"data": str(pile), "model": "tfidf", "multi_label": True})
    train_run(create_run(prepare_split(settings)[1], settings))
    found = json.loads(topotext("count", "latest", pile, "--out", (out := tmp_path / "a.xlsx"), "--json").out)
    for each in found["shares"]:
        assert each["interval"][0] < np.mean([each["label"] in labels(text) for text in TRUTH]) < each["interval"][1]
    header, *rows, _ = sheets(out)["Rows"]
    assert sorted(header[8:]) == sorted([*THEMES, "polite"])
    assert all(row[8:] == [name in row[5].split("; ") for name in header[8:]] for row in rows)


def test_the_report_has_the_shares_and_no_markup_of_the_users(topotext, trained, pile, tmp_path):
    trained(model="tfidf")
    label_a_sample(pile, 90, lambda text: ("<b>x" if "box" in text else TRUTH.get(text, "billing"),))
    topotext("runs", "report", "tickets", page := tmp_path / "a.html")
    assert "How much is about what" not in page.read_text()
    topotext("runs", "report", "tickets", page, "--data", pile, "--by", "stars", "--every", "week")
    for words in ("How much is about what", "Labels by stars", "Labels by week of date", "Larger than", "&lt;b&gt;x"):
        assert words in page.read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--by", "starz"], "No column “starz”"),
        (["--out", "counts.csv"], "End it in .xlsx"),
        (["--date-format", "%d"], "Add --every"),
        (["--every", "day", "--date-format", "%Y%m%d"], "no column of dates"),
    ],
)
def test_wrong_input_is_refused_before_the_model_is_loaded(topotext, trained, pile, monkeypatch, flags, words):
    trained(model="tfidf")
    monkeypatch.delattr("topotext.engine.inference.predictor.Predictor.load")
    outcome = topotext("count", "tickets", pile, *flags)
    assert (outcome.code, words in outcome.err) == (2, True)


def test_a_file_whose_every_text_has_a_label_is_tallied_unless_they_are_of_another_kind(topotext, trained, tmp_path):
    def counted(labels):
        with (path := tmp_path / "done.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *zip(TRUTH, labels, strict=False)])
        return json.loads(topotext("count", "tickets", path, "--json").out)

    trained(model="tfidf")
    found = counted(["billing"] * 30 + ["login"] * 10)
    assert [(each["label"], each["share"]) for each in found["overall"][:2]] == [("billing", 0.75), ("login", 0.25)]
    assert (found["checked"], found["sampled"]) == (True, 40)
    assert not counted(["happy", "sad"] * 20)["checked"]
    topotext("labels", "sample", tmp_path / "done.csv", "-n", 20)
    found = counted(["happy", "sad"] * 20)
    assert (found["checked"], {each["label"] for each in found["overall"]}) == (False, {*THEMES})


def test_a_sample_with_several_labels_a_text_can_be_imported(topotext, trained, pile, tmp_path):
    trained(model="tfidf")
    drawn = json.loads(topotext("labels", "sample", pile, "-n", 20, "--json").out)["rows"]
    answers = [{"text": row["text"], "labels": ["billing", "login"] * (at < 5)} for at, row in enumerate(drawn)]
    (file := tmp_path / "answers.jsonl").write_text("\n".join(map(json.dumps, answers)))
    assert topotext("labels", "import", pile, file, "--by", "ana", "--multi-label").code == 0
    assert json.loads(topotext("count", "tickets", pile, "--multi-label", "--json").out)["sampled"] == 20
