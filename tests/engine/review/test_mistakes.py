import pytest

from tests.engine.review.staged import many_labels, several_labels, staged_run, tickets
from topotext.engine.jobs.policy_changes import adopt
from topotext.engine.review.summary import read_summary


@pytest.mark.parametrize("records", [tickets, several_labels])
def test_every_cell_lists_as_many_texts_as_it_counts(records):
    summary = read_summary(staged_run(records()))
    assert summary.pairs
    for truth, guesses in summary.scores.confusion.items():
        for guess, count in guesses.items():
            cases = summary.scored.in_cell(truth, guess, 1000)
            assert len(cases) == count
            assert all(case.row.split == "test" for case in cases)
            assert all(truth in (*case.row.labels, "(none)") and guess in (*case.guess, "(none)") for case in cases)


def test_the_most_confident_mistakes_come_first():
    cases = read_summary(staged_run(noise=3)).scored.of_label("billing", 1000)
    wrong = [case.confidence for case in cases if case.guess != case.row.labels]
    assert len(wrong) > 2
    assert [case.confidence for case in cases[: len(wrong)]] == sorted(wrong, reverse=True)


def test_the_worst_pair_leads_the_matrix():
    summary = read_summary(staged_run(many_labels()))
    confusion, (first, second, *_) = summary.scores.confusion, summary.matrix_labels
    both_ways = [pair.count + confusion[pair.guess].get(pair.truth, 0) for pair in summary.pairs]
    assert confusion[first].get(second, 0) + confusion[second].get(first, 0) == max(both_ways) > 1
    assert sorted(summary.matrix_labels) == list(summary.manifest.labels)


def test_thresholds_are_counted_on_validation_rows():
    summary = read_summary(staged_run(noise=3))
    predictions = summary.predictions
    answers = [
        (
            predictions.task.labels[probabilities.argmax()] == row.labels[0],
            {"min_confidence": probabilities.max(), "min_familiarity": familiarity},
        )
        for row, probabilities, familiarity in zip(
            predictions.rows, predictions.answers.probabilities, predictions.answers.familiarity, strict=True
        )
        if row.split == "validation"
    ]
    assert [threshold.value for threshold in summary.thresholds if threshold.current] == [0.55, 0.32]
    for threshold in summary.thresholds:
        abstained = [right for right, has in answers if float(has[threshold.setting]) < threshold.value]
        assert (threshold.caught, threshold.lost) == (abstained.count(False), abstained.count(True))
        assert threshold.coverage == pytest.approx(1 - len(abstained) / len(answers))
        assert len(summary.tuning.abstained_on(threshold, 1000)) == len(abstained)


def test_an_adopted_threshold_is_the_runs_own_from_then_on():
    run = staged_run(noise=3)
    before = read_summary(run)
    adopt(run, min_confidence=0.9)
    after = read_summary(run)
    assert [threshold.value for threshold in after.thresholds if threshold.current] == [0.9, 0.32]
    assert run.settings().min_confidence == run.metrics().min_confidence == 0.9
    answers, tested = before.predictions.answers, before.predictions.on("test")
    answered = (answers.probabilities[tested].max(1) >= 0.9) & (answers.familiarity[tested] >= 0.32)
    assert after.scores.coverage == pytest.approx(answered.mean())
    assert after.scores.coverage < before.scores.coverage
    assert after.scores.accuracy == before.scores.accuracy
