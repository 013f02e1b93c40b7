"""Which labels a run's scores, thresholds and comparisons rest on."""

import json

import numpy as np
import pytest

from tests.conftest import themed_rows
from topotext.app.report.page import report_page
from topotext.engine import Classifier
from topotext.engine.errors import InputError
from topotext.engine.inference.evaluation import Evaluator
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.fit import train_run
from topotext.engine.jobs.model_card import model_card
from topotext.engine.jobs.policy_changes import adopt
from topotext.engine.presets import resolve
from topotext.engine.projects.edit_log import BULK, TEACHER
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import draw_rows
from topotext.engine.records.datasets import Row
from topotext.engine.review.paired import compare_on_data
from topotext.engine.review.report import read_report
from topotext.engine.review.run_predictions import read_predictions
from topotext.engine.review.summary import read_summary
from topotext.engine.review.suspects import find_suspects
from topotext.engine.runs.held_out_rows import held_out_its_sample, out_of_fold
from topotext.engine.runs.weights import read_policy
from topotext.engine.scoring.metrics import effective_rows
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.datasets import load_dataset


class Pile:
    def __init__(self, file, new_run, per_label=100, in_file=0):
        self.truth, self._new_run = dict(themed_rows(per_label)), new_run
        rows = [(text, label * (at < in_file)) for at, (text, label) in enumerate(self.truth.items())]
        self.path = file("pile.csv", [("text", "label"), *rows])
        self.dataset = load_dataset(self.path)
        self.edits = LabelEdits(self.dataset.source)

    def label(self, indices, origin):
        rows = [self.dataset.rows[index] for index in indices]
        self.edits.set_many(((row, (self.truth[row.text],)) for row in rows), origin)
        return rows

    def sample(self, count):
        return self.label(draw_rows(self.dataset, self.edits, count), "sample")

    def train(self, **values):
        train_run(run := self._new_run(**{"data": self.path, "model": "tfidf", "shots": None} | values))
        return run


@pytest.fixture
def pile(file, new_run):
    return Pile(file, new_run)


def test_bulk_and_teacher_labels_train_and_everything_reads_a_run_with_no_score(pile, topotext):
    pile.label(range(60), BULK)
    pile.label(range(60, 90), TEACHER)
    run = pile.train()
    metrics, said = run.metrics(), topotext("runs", "show", run.path)
    assert (metrics.test, metrics.validation, metrics.min_confidence) == (None, None, 0)
    assert run.manifest().counts == {"train": 90, "validation": 0, "test": 0, "unlabelled": 210}
    assert "labels sample" in " ".join(said.out.split())
    assert Classifier.load(run.path).predict(["parcel courier late"]) == ["delivery"]
    assert read_summary(run).thresholds == []
    assert "random sample" in report_page(read_report(run))
    assert "labels sample" in model_card(run)
    assert json.loads(topotext("runs", "compare", run.path, run.path, "--data", pile.path, "--json").out)["rows"] == 0
    for refused in (lambda: adopt(run, 0.9), Evaluator(run).on_own_split):
        with pytest.raises(InputError, match="labels sample"):
            refused()


def test_other_labels_score_until_there_is_enough_of_a_sample_which_trains_too(pile):
    pile.label(range(60), BULK)
    pile.label(range(60, 90), "uncertain")
    assert pile.train().metrics().test.rests_on == {"chosen": 30}
    drawn = pile.sample(20)
    assert pile.train().metrics().test.rests_on.keys() == {"chosen", "random"}
    drawn += pile.sample(40)
    run = pile.train()
    adopt(run, 0.8)
    everywhere = run.metrics().test, Evaluator(run).on_own_split(), read_report(run).scores, read_policy(run).target
    assert [each.rests_on for each in everywhere] == [{"random": 60}] * 4
    assert {row.text for row in read_summary(run).scored.rows} == {row.text for row in drawn}
    assert {row.split for row in run.rows() if row.labels} == {"train"}
    assert held_out_its_sample(run)
    held_out, own = out_of_fold(run, drawn), Predictor.load(run).probabilities([row.text for row in drawn])[0]
    assert not np.allclose([held_out[at] for at in range(60)], own, atol=1e-4)
    # The rows of one label must not share a fold, though the same hash draws the sample and orders the folds.
    assert len({(row.labels, row.fold) for row in run.rows() if row.origin == "random"}) == 12


def test_a_sample_gets_folds_among_many_labels_and_a_split_of_its_own_for_a_slow_model(file, new_run):
    pile = Pile(file, new_run, per_label=600, in_file=1_200)
    pile.sample(120)
    rows = prepare_split(resolve({"data": pile.path}))[1].rows
    drawn = [row for row in rows if row.origin == "random"]
    assert ({row.fold for row in drawn}, {row.split for row in drawn}) == ({0, 1, 2, 3}, {"validation", "test"})
    assert sum(row.fold is not None for row in rows) < 150


def test_a_slip_in_the_sample_is_a_suspect_only_when_test_rows_are_asked_for(pile):
    slipped = pile.sample(90)[0]
    pile.edits.set(slipped, ("login" if pile.truth[slipped.text] != "login" else "billing",))
    predictions = read_predictions(pile.train())
    listed = ([case.row.text for case in find_suspects(predictions, None, 10, asked).cases] for asked in (False, True))
    assert [slipped.text in texts for texts in listed] == [False, True]


@pytest.mark.parametrize("named", [False, True])
def test_a_label_that_only_one_drawn_row_has_can_be_its_answer_only_if_it_was_named(pile, named):
    rare = pile.sample(60)[0]
    pile.edits.set(rare, ("rare",))
    run = pile.train(model="cscn", label=("rare",) * named)
    assert (out_of_fold(run, [rare])[0][run.manifest().labels.index("rare")] > 1e-9) == named


def test_a_file_that_is_labelled_throughout_is_scored_on_all_of_it(file, new_run):
    pile = Pile(file, new_run, per_label=30, in_file=90)
    pile.sample(60)
    assert pile.train().metrics().test.rests_on == {"file": 90}


def test_labels_that_came_after_two_runs_compare_and_evaluate_them_unless_given_in_bulk(pile):
    pile.label(range(30), "uncertain")
    old, new = pile.train(), pile.train(seed=1)
    pile.label(range(30, 200), BULK)
    assert compare_on_data(old, new, pile.path, ReadOptions()).rows == 0
    unseen = {"random": sum(row.line > 31 for row in pile.sample(70))}
    assert compare_on_data(old, new, pile.path, ReadOptions()).rests_on == unseen
    assert Evaluator(new).on_data(pile.path, ReadOptions()).rests_on == unseen


@pytest.mark.parametrize("names", [(), ("login",)])
def test_picked_texts_do_not_make_the_rest_unfamiliar(pile, names):
    rows = pile.dataset.rows
    pile.label([at for at, row in enumerate(rows) if {"invoice", "parcel"} & {*row.text.split()}][:40], "typical")
    run = pile.train(model="cscn", label=names)
    answered = np.mean([not each.abstained for each in Predictor.load(run).classify([row.text for row in rows])])
    assert answered > 0.85
    assert run.metrics().answered == pytest.approx(answered, abs=0.1)


def test_four_copies_of_each_text_are_worth_one():
    right = np.repeat([True, True, True, False, True], 4)
    assert effective_rows([Row("", group=1 + at // 4) for at in range(20)], right) == pytest.approx(5)
    assert effective_rows([Row("")] * 20, right) == 20
