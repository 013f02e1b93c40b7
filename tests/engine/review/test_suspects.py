import numpy as np
from scipy.special import softmax

from tests.engine.review.staged import WRONG, several_labels, staged_run, tickets
from topotext.engine.jobs.fit import train_run
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.review.run_predictions import read_predictions
from topotext.engine.review.suspects import _dispute_single_label, find_suspects

REFUND, COURIER = WRONG


def suspects(run, **options):
    return find_suspects(read_predictions(run), LabelEdits(run.settings().data), 50, **options).cases


def test_the_wrong_labels_are_found_with_the_right_ones_proposed():
    found = suspects(staged_run())
    assert {case.row.text: case.guess for case in found} == {REFUND: ("billing",), COURIER: ("delivery",)}
    assert found[0].doubt >= found[1].doubt > 0.8


def test_test_rows_are_checked_only_when_asked():
    run = staged_run([*tickets(), {"text": "password reset code locked", "label": "billing", "split": "test"}])
    assert "test" not in {case.row.split for case in suspects(run)}
    assert [case.guess for case in suspects(run, with_test=True) if case.row.split == "test"] == [("login",)]


def test_a_label_that_was_kept_or_mended_is_settled():
    run = staged_run()
    first, second = suspects(run)
    LabelEdits(run.settings().data).set(first.row, first.row.labels)
    assert [case.row for case in suspects(run)] == [second.row]
    LabelEdits(run.settings().data).set(second.row, ("a new label",))
    assert suspects(run) == []


def test_a_slip_in_an_edit_is_listed_until_it_is_confirmed():
    run = staged_run()
    edits, rows = LabelEdits(run.settings().data), read_predictions(run).rows
    was_labelled = next(
        row for row in rows if row.split == "train" and row.labels == ("login",) and row.text not in WRONG
    )
    was_not = next(row for row in rows if row.split == "unlabelled")
    slips = {was_labelled.text: ("billing",), was_not.text: ("delivery",)}
    for row in (was_labelled, was_not):
        edits.set(row, slips[row.text], "uncertain")
    assert {case.row.text: case.row.labels for case in suspects(run) if case.row.text not in WRONG} == slips
    edits.set(was_not, slips[was_not.text])
    assert {case.row.text for case in suspects(run)} == {*WRONG, was_labelled.text}


def test_copies_do_not_vouch_for_each_other_and_are_listed_once():
    run = staged_run([*tickets(), *[{"text": REFUND.upper(), "label": "login", "split": "train"}] * 30])
    assert sorted(case.row.text for case in suspects(run)) == sorted(WRONG)


def test_a_label_with_a_single_text_is_not_held_against_it():
    run = staged_run(
        [*tickets(), {"text": "invoice tax receipt for the panes_area", "label": "legal", "split": "train"}]
    )
    assert {case.row.text for case in suspects(run)} == set(WRONG)


def test_a_missing_label_is_found_among_several():
    first = suspects(staged_run(several_labels()))[0]
    assert (first.row.labels, first.guess) == (("billing",), ("billing", "delivery"))


def test_an_out_of_fold_run_has_all_its_labels_checked():
    run = staged_run([{"text": record["text"], "label": record["label"]} for record in tickets()])
    found = find_suspects(read_predictions(run), None, 2)
    assert run.manifest().out_of_fold
    assert ({case.row.text for case in found.cases}, found.checked) == (set(WRONG), 152)


def test_where_labels_overlap_most_slips_are_listed_and_few_other_rows():
    generator, one_hot = np.random.default_rng(0), np.eye(10, dtype=bool)
    labels = generator.integers(10, size=2000)
    probabilities = softmax(1.5 * (1.5 * one_hot[labels] + generator.normal(size=(2000, 10))), 1)

    def listed(given):
        return (_dispute_single_label(probabilities, given, np.zeros(10, bool))[1] != given).any(1)

    assert listed(one_hot[labels]).mean() < 0.05
    labels[:200] = (labels[:200] + generator.integers(1, 10, 200)) % 10
    assert listed(one_hot[labels])[:200].mean() > 0.85


def test_a_score_s_interval_does_not_count_on_the_suspects_that_were_changed(new_run):
    def trained():
        train_run(run := new_run(model="tfidf", shots=None))
        return run

    first = trained()
    edits, (changed, kept) = LabelEdits(first.settings().data), first.rows()[:2]
    edits.set(changed, ("login",))
    edits.note_suspects([changed, kept])
    edits.set_many([(changed, changed.labels), (kept, kept.labels)])
    second = trained()
    assert [row.text for row in second.rows() if row.suspected] == [changed.text]
    before, after = first.metrics().test, second.metrics().test
    assert (after.accuracy, after.interval[1]) == (before.accuracy, before.interval[1])
    assert after.interval[0] < before.interval[0]
