from scipy.stats import binomtest

from tests.engine.review.staged import staged_run, tickets
from topotext.app.drawing.palette import ANSI
from topotext.app.drawing.review_status import comparison_lines
from topotext.engine.review.comparison import compare_runs
from topotext.engine.review.summary import read_summary
from topotext.engine.runs import store


def summary_of(*arguments, **values):
    return read_summary(staged_run(*arguments, **values))


def in_words(comparison):
    return " ".join(line.plain for line in comparison_lines(comparison, 78, ANSI))


def test_fixing_labels_does_not_pass_for_a_better_model():
    records = tickets()
    spoilt = [{**each, "label": "login"} if each["split"] == "test" else each for each in records]
    before, after = summary_of(spoilt, "before"), summary_of(records, "after")
    paired = compare_runs(before, after).paired
    assert before.scores.accuracy < 0.5 < after.scores.accuracy == paired.before == paired.after
    assert (paired.fixed, paired.broken, paired.verdict) == (0, 0, "too few rows to tell")


def test_a_real_gain_is_told_from_noise():
    before, after = summary_of(name="before", noise=8), summary_of(name="after", noise=0)
    comparison = compare_runs(before, after)
    paired = comparison.paired
    assert (paired.before, paired.after, paired.broken) == (before.scores.accuracy, 1, 0)
    assert binomtest(0, paired.fixed).pvalue < 0.05
    assert in_words(comparison).startswith("▲ Accuracy")
    assert "100.0 % after, on the same 30 test texts" in in_words(comparison)


def test_a_new_label_is_reported_apart_from_the_old_ones():
    records = tickets()
    without = [{**each, "label": None, "split": None} if each["label"] == "login" else each for each in records]
    comparison = compare_runs(summary_of(without, "before", noise=0), summary_of(records, "after", noise=0))
    [new] = comparison.new_labels
    assert (new.label, new.held_out, new.found, new.unlabelled, new.predicted) == ("login", 10, 10, 30, 10)
    assert comparison.paired.rows == 20
    words = in_words(comparison)
    assert words.startswith("≈ Old labels only: 100.0 % before, 100.0 % after, on the same 20 test texts")
    assert "New label login: finds 10 of its 10 held-out texts" in words
    assert "predicted for 10 of 30 unlabelled texts" in words


def test_a_new_label_with_no_held_out_text_is_called_unscored():
    records = [each for each in tickets() if each["label"] != "login" or each["split"] == "train"]
    without = [each for each in records if each["label"] != "login"]
    comparison = compare_runs(summary_of(without, "before"), summary_of(records, "after"))
    assert "New label login: not scored" in in_words(comparison)


def test_a_renamed_label_is_not_new_and_a_merge_is_no_gain():
    before = summary_of(noise=0)
    before.edits.rename("login", "account")
    before.edits.rename("delivery", "account")
    store.rename_run(before.run, "before")
    comparison = compare_runs(before, summary_of(noise=0))
    assert (comparison.new_labels, comparison.merged, comparison.paired.before) == ([], True, 1)
    assert before.pending_edits() == 2
