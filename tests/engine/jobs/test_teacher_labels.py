"""What a run makes of a model's labels."""

import random

import pytest

from tests.engine.jobs.test_fair_scores import Pile
from topotext.engine.jobs.model_card import model_card
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.labelling.session import LabellingSession
from topotext.engine.presets import resolve
from topotext.engine.projects.answers import save_answers
from topotext.engine.records.datasets import Row
from topotext.engine.review.run_predictions import read_predictions
from topotext.engine.review.suspects import find_suspects
from topotext.engine.scoring.basis import USELESS_TEACHER
from topotext.engine.splits.teacher_labels import with_teacher_labels


@pytest.fixture
def pile(file, new_run):
    return Pile(file, new_run, per_label=60)


def ask(pile, wrong):
    """The teacher guesses on this share of the texts. Returns its answers."""
    generator, labels = random.Random(0), sorted(set(pile.truth.values()))
    said = {text: generator.choice(labels) if generator.random() < wrong else own for text, own in pile.truth.items()}
    pile.edits.add_names(dict.fromkeys(labels, ""))
    save_answers(pile.edits, "tutor", [(row, (said[row.text],)) for row in pile.dataset.rows])
    return said


def test_a_teachers_labels_train_in_full_and_score_nothing_until_people_check_them(pile, topotext):
    said = ask(pile, 0.3)
    run = pile.train()
    assert run.metrics().scores is None
    assert {row.text: row.labels[0] for row in run.rows()} == said

    drawn, run = pile.sample(50), pile.train()
    rows, metrics = run.rows(), run.metrics()
    assert metrics.test.rests_on == {"random": 50}
    assert all(row.labels == (pile.truth[row.text],) for row in rows if row.origin == "random")
    assert metrics.test.teacher.teacher == sum(said[row.text] == pile.truth[row.text] for row in drawn) / 50
    assert metrics.test.teacher.student == metrics.test.accuracy > metrics.test.teacher.teacher
    wrong = sum(row.labels != (pile.truth[row.text],) for row in rows)
    assert 2 * wrong < sum(row.answer != (pile.truth[row.text],) for row in rows if row.origin == "teacher")
    assert (metrics.teacher.models, metrics.teacher.answers, metrics.teacher.checked) == (("tutor",), 180, 50)
    assert metrics.teacher.corrected == sum(row.labels != row.answer for row in rows if row.origin == "teacher")
    for shown in (topotext("runs", "show", run.path).out, model_card(run)):
        assert "beside this run's" in " ".join(shown.split())
    assert find_suspects(read_predictions(run), pile.edits, 10, with_test=True).checked == 50


def test_a_random_teacher_changes_nothing_and_the_user_is_told(pile, topotext):
    pile.label(range(40), "uncertain")
    alone = pile.train()
    ask(pile, 1)
    taught = pile.train()
    assert taught.manifest().counts == alone.manifest().counts
    assert [(row.text, row.labels) for row in taught.rows()] == [(row.text, row.labels) for row in alone.rows()]
    assert USELESS_TEACHER in taught.events.path.read_text()
    assert "little better than chance" in " ".join(topotext("runs", "show", taught.path).out.split())


def test_no_copy_of_a_text_that_a_person_labelled_takes_a_teachers_label():
    rows = [
        Row("late", ("a",)),
        Row("late", answer=("b",)),
        Row("late", ("b",), origin="teacher"),
        Row("x", answer=("b",)),
    ]
    rows, relabelled, origins = with_teacher_labels(rows, {}, {})
    assert [row.labels for row in rows] == [("a",), None, None, None]
    assert (relabelled, origins) == ({3: ("b",)}, {3: "teacher"})


@pytest.mark.parametrize("wrong", [0.2, 1])
def test_the_label_screen_offers_a_teachers_mistakes_unless_it_is_useless(pile, tiny_encoder, wrong):
    said = ask(pile, wrong)
    pile.label(range(45), "uncertain")
    session = LabellingSession(resolve({"data": pile.path, "encoder": str(tiny_encoder)}))
    assert (len(session.labels), len(session.answers)) == (45, 180)
    queue = LabellingQueue.open(session.start())
    update = queue.update(session.state())
    offered = [session.texts[each.index] for each in update.queue if each.reason == "doubted"]
    assert (update.useless_teacher, not offered) == (wrong == 1, wrong == 1)
    assert sum(said[text] != pile.truth[text] for text in offered) >= 0.7 * len(offered)

    session.offer_only_sample(True)
    session.receive(queue.update(session.state()))
    right = []
    while session.current:
        text = session.texts[session.current.index]
        right.append(session.answer([pile.truth[text]]) == (said[text],))
    assert session.estimate.teacher.teacher == sum(right) / len(right)
    assert LabellingSession(session.settings).estimate == session.estimate
