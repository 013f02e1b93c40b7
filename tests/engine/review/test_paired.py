import csv
import json

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.conftest import themed_rows
from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import resolve
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.runs.store import create_run
from topotext.engine.scoring.significance import mcnemar, rows_to_rule_out_loss, rules_out_loss
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.datasets import source_of

ROWS = themed_rows(50, seed=3)


@pytest.mark.parametrize(("fixed", "broken"), [(0, 4), (0, 5), (18, 32), (19, 31), (7, 7), (2600, 2400)])
def test_the_p_value_is_that_of_the_one_sided_binomial_test(fixed, broken):
    expected = binomtest(min(fixed, broken), fixed + broken, alternative="less").pvalue
    assert mcnemar(fixed, broken)[1] == pytest.approx(expected)


def draws(rows, discordant, loss, count=1000):
    """The fixed and broken rows of simulated comparisons."""
    shares = [(discordant - loss) / 2, (discordant + loss) / 2, 1 - discordant]
    return np.random.default_rng(rows).multinomial(rows, shares, count)[:, :2].tolist()


@pytest.mark.parametrize("rows", [30, 100, 500])
@pytest.mark.parametrize("discordant", [0.05, 0.1, 0.3])
def test_a_loss_of_five_points_is_seldom_ruled_out_however_few_the_rows(rows, discordant):
    assert np.mean([rules_out_loss(*pair, rows) for pair in draws(rows, discordant, 0.05)]) < 0.06


def test_an_equal_model_passes_on_500_rows():
    assert np.mean([rules_out_loss(*pair, 500) and mcnemar(*pair)[0] != "worse" for pair in draws(500, 0.1, 0)]) > 0.93


@pytest.mark.parametrize(("rows", "discordant"), [(30, 0.2), (100, 0.1)])
def test_the_labels_that_are_asked_for_settle_it_about_four_times_in_five(rows, discordant):
    generator, settled = np.random.default_rng(0), []
    for fixed, broken in draws(rows, discordant, 0, 400):
        if not rules_out_loss(fixed, broken, rows):
            more = rows_to_rule_out_loss(fixed, broken, rows, discordant)
            later = generator.multinomial(more, [discordant / 2, discordant / 2, 1 - discordant])
            settled.append(rules_out_loss(fixed + later[0], broken + later[1], rows + more))
    assert 0.7 < np.mean(settled) < 0.9


def test_runs_are_paired_on_rows_that_neither_trained_on(topotext, tmp_path):
    def write(name, rows):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows(
                [("subject", "text", "label", "split"), *(("hi", *row, "train") for row in rows)]
            )
        return str(tmp_path / name)

    def train(name, data, **values):
        settings = resolve({"data": source_of(data), "model": "tfidf", "text_column": ["text"], "refit": True} | values)
        train_run(create_run(prepare_split(settings)[1], settings, name))

    def compare(old, new):
        outcome = topotext("runs", "compare", old, new, "--data", "desk", "--check", "--json")
        return outcome.code, json.loads(outcome.out)

    first = write("first.csv", ROWS[:60])
    train("live", first)
    train("confused", write("confused.csv", [(text, label.replace("login", "billing")) for text, label in ROWS[:30]]))
    topotext("project", "add", "desk", first)
    LabelEdits(source_of("desk")).rename("login", "access")
    train("renamed", "desk", text_column=["subject", "text"])
    topotext("project", "add", "desk", write("later.csv", [*ROWS[60:120], *((text, "") for text, _ in ROWS[120:])]))

    code, found = compare("live", "confused")
    assert (code, found["verdict"], found["lost_labels"], found["new_labels"]) == (1, "worse", ["access"], [])
    assert (found["rows"], found["left_out"], found["unlabelled"]) == (60, 60, 30)
    assert found["broken"] == found["per_label"]["access"]["broken"] == len(found["broken_texts"]) == 20
    assert found["unlabelled_changed"] == pytest.approx(1 / 3)
    assert found.keys() > {"runs", "differences", "same_split"}
    code, found = compare("confused", "live")
    assert (code, found["verdict"], found["fixed"], found["new_labels"]) == (0, "better", 20, ["access"])
    code, found = compare("live", "renamed")
    assert (code, found["verdict"], found["rows"], found["lost_labels"]) == (0, "too few rows to tell", 60, [])
    assert "20 broken" in " ".join(topotext("runs", "compare", "live", "confused", "--data", "desk").out.split())
    assert topotext("runs", "compare", "live", "confused", "--check").code == 2


def test_a_project_s_run_reads_a_file_s_labels_as_the_project_does(topotext, tmp_path):
    def compared(rows, header=("text", "label", "team")):
        with (tmp_path / "later.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *((*row, "desk") for row in rows)])
        return json.loads(topotext("runs", "compare", "a", "a", "--data", str(tmp_path / "later.csv"), "--json").out)

    with (tmp_path / "first.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "team"), *((*row, "desk") for row in ROWS[:60])])
    topotext("project", "add", "desk", str(tmp_path / "first.csv"), "--parent-column", "team")
    settings = resolve({"data": source_of("desk"), "model": "tfidf"})
    train_run(create_run(prepare_split(settings)[1], settings, "a"))

    found = compared(ROWS[60:90])
    assert found["after"] > 0.8
    assert not found["notices"]
    assert "Neither run has “billing”" in compared(ROWS[60:90], ("text", "label", "other"))["notices"][0]
