import numpy as np

from tests.engine.review.staged import staged_run, tickets
from topotext.engine.data.edits import LabelEdits
from topotext.engine.review.evidence import read_evidence
from topotext.engine.review.suggestions import representatives, suggest_texts


def test_the_lazy_picks_are_those_of_a_plain_greedy_loop():
    generator = np.random.default_rng(0)
    likeness, covered, weights = generator.random((40, 40)), generator.random(40) / 2, generator.random(40)
    expected, best = [], covered
    for _ in range(8):
        expected.append(
            max(range(40), key=lambda at: (np.maximum(likeness[at], best) - best) @ weights * weights[at] ** 0.25)
        )
        best = np.maximum(best, likeness[expected[-1]])
    assert [at for at, _ in representatives(likeness, covered, weights, 8)] == expected


def test_a_theme_with_no_labelled_text_comes_first_until_one_is_labelled():
    # The label `login` stays known through one text that has none of its words.
    records = [{**each, "label": None} if each["label"] == "login" else each for each in tickets()]
    run = staged_run([*records, {"text": "refund parcel", "label": "login", "split": "train"}])
    evidence, edits = read_evidence(run), LabelEdits(run.settings().data)
    first = suggest_texts(evidence, edits, 5).cases[0]
    assert first.row.text in {each["text"] for each in tickets() if each["label"] == "login"}
    assert first.stands_for >= 50

    edits.set(first.row, ("login",))
    after = suggest_texts(evidence, edits, 500)
    assert first.row not in [case.row for case in after.cases]
    assert after.cases[0].stands_for < 50
    assert after.unlabelled == len(after.cases) == run.manifest().counts["unlabelled"] - 1


def test_only_unlabelled_texts_are_suggested_and_copies_once():
    run = staged_run([*tickets(), tickets()[-1]])
    texts = [case.row.text for case in suggest_texts(read_evidence(run), None, 500).cases]
    assert sorted(texts) == sorted(each["text"] for each in tickets() if each["label"] is None)
