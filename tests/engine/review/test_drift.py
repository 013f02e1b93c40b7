import csv
import json
import random

import pytest
from scipy.stats import fisher_exact

from tests.conftest import themed_rows
from topotext.engine.jobs.export import export_run
from topotext.engine.review import drift as drift_module
from topotext.engine.review.drift import labelling_settings
from topotext.engine.runs import folder
from topotext.engine.scoring.significance import fisher_tails
from topotext.engine.settings import ReadOptions

USUAL = [text for text, _ in themed_rows(100, seed=7)]


def recipes(count):
    generator, words = random.Random(0), ["oven", "flour", "butter", "bake", "sugar", "dough", "whisk", "yeast"]
    return [" ".join(generator.sample(words, 5)) for _ in range(count)]


@pytest.fixture
def run(trained):
    return trained(model="tfidf")


@pytest.fixture
def drift(topotext, tmp_path):
    def drift(run, texts, *options):
        with (tmp_path / "new.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
        outcome = topotext("drift", run.path, tmp_path / "new.csv", *options)
        return json.loads(outcome.out) if "--json" in options and not outcome.code else outcome

    return drift


@pytest.mark.parametrize(
    "table",
    [(0, 5, 0, 9), (5, 5, 9, 9), (3, 10, 1, 12), (1, 1, 0, 400), (70, 500, 150, 3000), (5100, 100_000, 20, 500)],
)
def test_the_tails_are_fishers(table):
    count, total, other, other_total = table
    cells = [[count, total - count], [other, other_total - other]]
    expected = [fisher_exact(cells, alternative).pvalue for alternative in ("less", "greater")]
    assert fisher_tails(*table) == pytest.approx(expected, rel=1e-6)


def test_usual_texts_are_no_change(run, drift):
    result = drift(run, USUAL, "--json")
    assert not result["changed"]
    assert result["expected_abstained"] == pytest.approx(result["abstained"], abs=0.06)
    assert [each["share"] for each in result["labels"].values()] == pytest.approx([1 / 3] * 3, abs=0.02)


def test_a_new_topic_is_caught_and_grouped_by_its_rows(run, drift):
    texts = USUAL[:180] + recipes(120)
    result = drift(run, texts, "--json")
    assert result["changed"]
    assert result["tests"]["unfamiliar"]["changed"]
    assert result["abstained"] > 0.35 > result["expected_abstained"]
    assert {row for group in result["groups"] for row in group["rows"]} >= set(range(182, 302))
    assert all(texts[group["rows"][0] - 2] == group["examples"][0] for group in result["groups"])
    assert all(words in drift(run, texts).out for words in ("Changed: more texts are unfamiliar", "▲ rose", "oven"))


def test_a_new_mix_of_labels_is_a_change(run, drift):
    result = drift(run, USUAL[::3] + USUAL[:30], "--json")
    assert (result["changed"], result["tests"]["abstained"]["changed"]) == (True, False)
    assert next(iter(result["labels"])) == "billing"


def test_a_significant_but_small_difference_is_no_change(run, drift, monkeypatch):
    monkeypatch.setattr(drift_module, "SMALLEST_CHANGE", 0.9)
    result = drift(run, USUAL[:180] + recipes(120), "--json")
    assert (result["changed"], result["tests"]["unfamiliar"]["p_value"] < 0.01) == (False, True)


def test_training_texts_and_blanks_are_left_out_and_counted(run, drift):
    learnt = [row.text.upper() for row in run.rows() if row.split == "train"]
    result = drift(run, [*learnt, "", " ", *USUAL[:9]], "--json")
    assert (result["texts"], result["left_out"], result["blank"]) == (9, 30, 2)
    assert "trained on every one" in drift(run, learnt).err
    assert drift(run, ["", ""], "--text-column", "text").code == 2


def test_the_runs_unlabelled_texts_are_not_compared_with_themselves(trained, drift, tmp_path):
    (tmp_path / "pool.txt").write_text("\n".join(recipes(20)))
    run = trained(model="tfidf", unlabelled=str(tmp_path / "pool.txt"))
    result = drift(run, recipes(20) + USUAL[:9], "--json")
    assert (result["texts"], result["left_out"]) == (9, 20)


def test_a_guessed_encoding_is_named(run, topotext, tmp_path):
    (tmp_path / "old.csv").write_text("text\n" + "\n".join(f"{text} à côté du café" for text in USUAL), "cp1252")
    assert "--encoding" in topotext("drift", run.path, tmp_path / "old.csv").err


def test_the_expected_share_follows_the_thresholds(run, drift):
    result = drift(run, USUAL, "--min-familiarity", "1", "--json")
    assert (result["abstained"], result["expected_abstained"], result["changed"]) == (1, 1, False)


def test_an_export_without_texts_and_its_own_export_agree_with_the_run(run, drift, tmp_path):
    texts = USUAL[:180] + recipes(120)
    again = export_run(export_run(run, tmp_path / "once"), tmp_path / "twice")
    assert drift(again, texts, "--json") == drift(run, texts, "--json")


def test_an_older_export_is_tested_against_its_scores(run, drift, tmp_path):
    older = export_run(run, tmp_path / "older")
    older.file(folder.HELD_OUT).unlink()
    result = drift(older, USUAL[:180] + recipes(120), "--json")
    assert (result["changed"], list(result["tests"])) == (True, ["abstained"])
    assert result["expected_abstained"] == pytest.approx(1 - run.metrics().test.coverage)
    assert not drift(older, USUAL, "--json")["changed"]
    assert "thresholds" in drift(older, USUAL, "--min-confidence", "0.99").err


def test_labelling_goes_on_from_our_own_data_but_not_from_an_exports(run, tickets, tmp_path):
    new = tmp_path / "new.csv"
    own = labelling_settings(run, new, ReadOptions())
    assert (own.data, own.unlabelled) == (str(tickets), str(new))
    theirs = labelling_settings(export_run(run, tmp_path / "export"), new, ReadOptions())
    assert (theirs.data, theirs.unlabelled, theirs.label) == (str(new), None, ("billing", "delivery", "login"))
