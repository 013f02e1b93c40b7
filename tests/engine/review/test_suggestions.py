import numpy as np

from tests.app.word_learner import word_queue
from tests.conftest import FILLERS, THEMES, themed_rows
from tests.engine.review.staged import staged_run, tickets
from topotext.engine.labelling.editing import settings_for
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.labelling.selection import Selector
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.review.run_predictions import read_predictions
from topotext.engine.review.suggestions import suggest_in_file, suggest_texts
from topotext.engine.settings import ReadOptions


def test_the_picks_are_those_of_a_plain_greedy_loop():
    generator = np.random.default_rng(0)
    vectors, weights = generator.normal(size=(43, 6)), generator.random(40)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    selector, chosen = Selector(vectors[:40]), [40, 41, 42]
    covered = selector.coverage(vectors[40:])

    def gain(at):
        before = [max(0, *(vectors[j] @ vectors[each] for each in chosen)) for j in range(40)]
        raised = sum(weights[j] * max(vectors[at] @ vectors[j] - before[j], 0) for j in range(40) if j != at)
        return (raised + 0.1 * weights[at]) * weights[at] ** 0.25

    for _ in range(5):
        left = [at for at in range(40) if at not in chosen]
        expected = max(left, key=gain)
        assert selector.best(covered, weights, left) == expected
        selector.take(expected, covered)
        chosen.append(expected)


def test_with_no_run_and_no_labels_the_first_texts_are_of_every_theme_and_edits_move_the_list_on(tmp_path, monkeypatch):
    monkeypatch.setattr(LabellingQueue, "open", word_queue)
    themes = dict(themed_rows(20))
    (path := tmp_path / "texts.txt").write_text("\n".join(themes))
    settings = settings_for(str(path), ReadOptions())
    found = suggest_in_file(settings, 3)
    assert (found.unlabelled, {themes[case.row.text] for case in found.cases}) == (60, set(THEMES))
    assert [case.guess for case in found.cases] == [()] * 3

    LabelEdits(settings.data).set_many((case.row, (themes[case.row.text],)) for case in found.cases)
    after = suggest_in_file(settings, 100)
    assert after.unlabelled == len({case.row.line for case in after.cases}) == 57
    assert sum(case.guess == (themes[case.row.text],) for case in after.cases) > 45


def test_a_run_puts_the_texts_of_a_file_first_that_are_unlike_what_it_learnt(trained, tmp_path):
    run = trained(model="tfidf")
    learnt = [row.text for row in run.rows() if row.split == "train"]
    mixed = [f"invoice parcel password {word}" for word in FILLERS]
    (path := tmp_path / "new.txt").write_text("\n".join([*learnt, *mixed]))
    found = suggest_in_file(settings_for(str(path), ReadOptions()), 2, run)
    assert found.unlabelled == len(learnt) + len(mixed)
    assert found.cases[0].row.text in mixed
    assert set(found.cases[0].likeliest) == set(THEMES)


def test_a_theme_with_no_labelled_text_comes_first_until_one_is_labelled():
    # The label `login` stays known through one text that has none of its words.
    records = [{**each, "label": None} if each["label"] == "login" else each for each in tickets()]
    run = staged_run([*records, {"text": "refund parcel", "label": "login", "split": "train"}])
    evidence, edits = read_predictions(run), LabelEdits(run.settings().data)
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
    texts = [case.row.text for case in suggest_texts(read_predictions(run), None, 500).cases]
    assert sorted(texts) == sorted(each["text"] for each in tickets() if each["label"] is None)
