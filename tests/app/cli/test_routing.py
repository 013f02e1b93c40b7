import csv
import json
import re
from html.parser import HTMLParser

import pytest

from tests.engine.review.staged import several_labels, staged_run, tickets
from topotext.engine import Classifier
from topotext.engine.review.policy_parts import policy_parts
from topotext.engine.runs.store import find_run
from topotext.engine.runs.weights import read_policy


def test_a_stored_threshold_decides_later_predictions(topotext, trained):
    trained(model="tfidf")
    for confidence, reason in ((1, "uncertain"), (0, None)):
        stored = topotext(
            "runs", "threshold", "tickets", "--min-confidence", confidence, "--min-familiarity", -1, "--json"
        )
        assert [json.loads(stored.out)[key] for key in ("min_confidence", "min_familiarity")] == [confidence, -1]
        assert json.loads(topotext("predict", "tickets", "parcel invoice", "--json").out)["reason"] == reason
    assert topotext("runs", "threshold", "tickets").out.startswith("tickets abstains below min_confidence 0.0 or")


def test_a_precision_target_is_stored_until_a_confidence_replaces_it(topotext):
    run = staged_run(noise=2.5)
    before = run.metrics().test.coverage
    stored = json.loads(topotext("runs", "threshold", "tickets", "--precision", 0.9, "--json").out)
    assert stored["precision"] >= 0.9 and 0 < stored["coverage"] < before
    evaluated = json.loads(topotext("evaluate", "tickets", "--json").out)
    assert evaluated["coverage"] == run.metrics().test.coverage < before
    assert run.metrics().answered == stored["coverage"]
    assert "A precision of 90 %" in topotext("runs", "threshold", "tickets").out
    for arguments, cause in [
        ([0.999], "It takes at least"),
        ([95], "such as 0.95"),
        ([0.9, "--min-confidence", 0], "only"),
    ]:
        refused = topotext("runs", "threshold", "tickets", "--precision", *arguments)
        assert (refused.code, cause in refused.err, run.settings().precision) == (2, True, 0.9)
    topotext("runs", "threshold", "tickets", "--min-confidence", 0.2)
    assert (run.settings().precision, read_policy(run).target, read_policy(run).label_thresholds) == (None, None, ())


def test_the_test_split_chooses_no_threshold(topotext):
    records = tickets()
    others = [each | {"label": "login"} if each["split"] == "test" else each for each in records]
    runs = [staged_run(records, "one"), staged_run(others, "other")]
    assert [topotext("runs", "threshold", run.path, "--precision", 0.85).code for run in runs] == [0, 0]
    assert read_policy(runs[0]) == read_policy(runs[1])


def test_one_policy_holds_in_predict_python_an_export_and_a_retrain(topotext, trained, tmp_path):
    run, texts = trained(model="tfidf"), ["my parcel, or the OMBUDSMAN", "parcel late", "parcel invoice", "ombudsmen"]
    topotext("runs", "threshold", "tickets", "--precision", 0.9)
    added = topotext("runs", "rule", "tickets", "legal", "--phrase", "ombudsman", "--json")
    assert json.loads(added.out)["rules"] == [{"label": "legal", "phrase": "ombudsman"}] and "no label" in added.err
    topotext("runs", "export", "tickets", tmp_path / "export")
    topotext("runs", "repeat", "tickets", "--name", "again")
    model = Classifier.load("tickets")
    expected = [(each.label, each.abstained, each.rule) for each in model.classify(texts)]
    assert expected[0] == ("legal", False, "ombudsman") and expected[3][1:] == (True, None)
    assert model.predict(texts[:2]).tolist() == ["legal", "delivery"]
    for name in ("tickets", tmp_path / "export", "again"):
        answers = map(json.loads, topotext("predict", name, *texts, "--json").out.splitlines())
        assert [(each["label"], each["abstained"], each["rule"]) for each in answers] == expected
    assert read_policy(find_run("again")).target == read_policy(run).target


def test_rules_reach_the_next_training_on_the_same_data_and_follow_a_rename(topotext, trained):
    data = trained(model="tfidf").settings().data
    topotext("runs", "rule", "tickets", "Billing", "--phrase", "chargeback")
    topotext("labels", "rename", data, "billing", "money")
    assert "Kept 1 rule" in topotext("train", data, "--model", "tfidf", "--shots", 5).err
    assert read_policy(find_run("latest")).rules == (("money", "chargeback"),)
    topotext("runs", "rule", "latest", "money", "--remove")
    topotext("train", data, "--model", "tfidf", "--shots", 5)
    assert read_policy(find_run("latest")).rules == ()


def test_a_rule_shows_what_it_changes_and_withdrawing_it_undoes_that(topotext):
    run = staged_run()
    scores, rule = run.metrics().test, ["runs", "rule", "tickets", "legal", "--phrase", "Tax", "--json"]
    having = sum("tax" in row.text.split() for row in run.rows())
    tried = json.loads(topotext(*rule, "--dry-run").out)
    assert (tried["matched"], len(tried["changed"]), read_policy(run).rules) == (having, having, ())
    topotext(*rule)
    assert run.metrics().test.routing.by_rule.rows and run.metrics().test.accuracy < scores.accuracy
    assert topotext("runs", "rule", "tickets", "login", "--phrase", "tax", "--remove").code == 2
    assert topotext("runs", "rule", "tickets", "legal", "--phrase", " ").code == 2
    assert len(json.loads(topotext(*rule, "--remove").out)["changed"]) == having
    assert run.metrics().test == scores


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data.replace("\xa0", " ")


def test_the_report_leads_with_the_routing_and_keeps_texts_as_text_or_out(topotext, tmp_path):
    markup = '<img src=x onerror="f()"></style>'
    records = [each | {"text": f"{markup} {each['text']}"} for each in tickets()]
    run, page = staged_run(records, noise=3), tmp_path / "report.html"
    topotext("runs", "rule", "tickets", "<script>", "--phrase", "<a href=x>")
    routed = run.metrics().test.routing.routed
    for flags in ([], ["--with-texts"]):
        assert topotext("runs", "report", "tickets", page, *flags).code == 0
        read = Page(page)
        assert f"Answers {100 * routed.rows / 30:.0f} % of tickets, {100 * routed.precision:.0f} % of them" in read.text
        assert (markup in read.text, "<script>" in read.text, "polyline" in read.tags) == (bool(flags), True, True)
        assert not (read.tags & {"img", "script", "a", "link"} or read.attributes & {"src", "href", "onerror"})
        assert not re.search(r"url\(|@import", read.text) and str(tmp_path) not in read.text
    assert topotext("runs", "report", "tickets", run.settings().data).code == 2


def test_the_report_says_shown_or_aim_and_forecasts_nothing_from_the_rows_that_chose_it(topotext, trained, tmp_path):
    def page():
        topotext("runs", "report", "tickets", tmp_path / "page.html")
        return Page(tmp_path / "page.html").text

    trained(model="tfidf", shots=None)
    assert "of those rightly" in page()
    for precision, shown in ((0.8, True), (0.99, False)):
        outcome = topotext("runs", "threshold", "tickets", "--precision", precision, "--json")
        assert json.loads(outcome.out)["target"]["shown"] is shown
        assert [part.shown for part in policy_parts(find_run("tickets"))] == [shown]
        text = page()
        assert ("shows that" in text, "That is an aim" in text, "of those rightly" in text) == (shown, not shown, False)


def with_parents():
    parents = {"billing": "office > billing", "login": "office > login", "delivery": "delivery", None: None}
    return [each | {"label": parents[each["label"]]} for each in tickets()]


@pytest.mark.parametrize("records", [several_labels, with_parents])
def test_a_report_of_several_labels_or_two_levels_and_of_its_export(topotext, tmp_path, records):
    staged_run(records())
    topotext("runs", "export", "tickets", tmp_path / "export")
    pages = []
    for run in ("tickets", tmp_path / "export"):
        assert topotext("runs", "report", run, tmp_path / "page.html").code == 0
        pages.append(Page(tmp_path / "page.html").text)
    assert len({re.search(r"Answers .*?rightly", page)[0] for page in pages}) == 1
    assert ["needs more scored tickets" in page for page in pages] == [False, True]
    assert ("parent label" in pages[0]) == (records is with_parents)


def test_a_labelled_file_has_the_rule_only_where_the_run_has_rules(topotext, trained, tmp_path):
    data, out = trained(model="tfidf").settings().data, tmp_path / "out.csv"
    topotext("predict", "tickets", "--file", data, "--out", out)
    assert out.read_text("utf-8-sig").splitlines()[0].endswith("abstained,reason")
    topotext("runs", "rule", "tickets", "law > tax", "--phrase", "tax")
    topotext("predict", "tickets", "--file", data, "--out", out)
    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    assert {(row["predicted_parent"], row["rule"]) for row in rows} == {("law", "tax"), ("", "")}
