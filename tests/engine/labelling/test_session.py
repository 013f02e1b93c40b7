import csv
import json

import pytest
from msgspec.structs import replace

from tests.app.word_learner import word_queue
from tests.conftest import THEMES, themed_rows
from topotext.engine.errors import InputError
from topotext.engine.labelling import session_texts
from topotext.engine.labelling.editing import label_rows, settings_for
from topotext.engine.labelling.session import LabellingSession
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.label_queue import Update
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset

TRUTH = dict(themed_rows(40))


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return settings_for(str(path), ReadOptions())


@pytest.fixture
def settings(tmp_path):
    return write(tmp_path / "pile.csv", [("text",), *zip(TRUTH)])


class Driven(LabellingSession):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.queue = word_queue(self.start())
        self.learn()

    def learn(self):
        self.receive(self.queue.update(self.state()))

    def label(self, count, truth=TRUTH):
        offered = []
        for _ in range(count):
            offered.append(self.current)
            self.answer([truth[self.texts[self.current.index]]])
            self.learn()
        return offered


def test_each_group_comes_first_then_uncertain_texts_and_every_fifth_is_random(settings):
    session = Driven(settings)
    offered = session.label(40)
    typical = {each.index for each in offered if each.reason == "typical"}
    assert typical == {each.index for each in offered[:11]} == {group.members[0] for group in session.groups}
    assert [index for index, each in enumerate(offered) if each.reason == "random"] == [14, 19, 24, 29, 34, 39]
    assert len({each.index for each in offered}) == 40


def test_the_estimate_counts_only_random_texts_and_survives_a_restart_and_a_rename(settings):
    session = Driven(settings)
    session.label(34)
    assert session.estimate is None
    session.answer(["something else"])
    assert (session.estimate.accuracy, session.estimate.texts) == (0.8, 5)
    session.edits.rename("billing", "money")
    assert Driven(settings).estimate == session.estimate
    session.edits.undo()
    session.undo(), session.undo()
    assert session.estimate is None


def test_answers_are_on_disk_and_are_undone_in_order_with_skips(settings):
    session = Driven(settings)
    first = session.current.index
    session.answer(["billing"])
    second = session.current.index
    session.skip()
    third = session.current.index
    session.answer([" BILLING"])
    assert [edit.labels for edit in LabelEdits(settings.data).current()] == [("billing",)] * 2
    assert not session.refresh()
    for index in (third, second, first):
        assert session.undo()
        session.learn()
        assert session.current.index == index
    assert (session.undo(), session.labels, LabelEdits(settings.data).current()) == (None, {}, [])


def test_a_burst_of_answers_never_gets_a_text_twice_from_a_late_update(settings):
    session = Driven(settings)
    late, seen = session.queue.update(session.state()), []
    for number in range(10):
        seen.append(session.current.index)
        session.answer(["billing"])
        if number == 4:
            session.receive(late)
    assert len(set(seen)) == 10


def test_late_guesses_leave_the_digits_where_they_are(settings):
    session = Driven(settings)
    session.label(6)
    index, order = session.current.index, list(session.current.likeliest)
    update = Update(session.state().version, [], (index, dict(zip(order[::-1], (0.7, 0.2, 0.1), strict=True))))
    session.receive(update, reorder=False)
    assert list(session.current.likeliest.items()) == list(zip(order, (0.1, 0.2, 0.7), strict=True))
    session.receive(update)
    assert list(session.current.likeliest) == order[::-1]


def test_changes_to_the_groups_are_kept_and_undone_and_a_dropped_group_is_never_offered(settings):
    session = Driven(settings)
    before = session.groups
    for action, groups in (("split", [0]), ("merge", [2, 3]), ("drop", [2])):
        session.change_groups(action, *(session.groups[number] for number in groups))
        session.learn()
    dropped = {*before[1].members, *before[2].members}
    assert {*session.groups[0].members, *session.groups[1].members} == set(before[0].members)
    assert Driven(settings).groups == session.groups
    offered = {each.index for each in session.queue.update(session.state(), 200).queue} | {session.current.index}
    assert offered == set(range(120)) - dropped
    for _ in range(3):
        session.undo()
    session.learn()
    assert session.groups == before


def test_names_alone_give_guesses_and_bad_names_are_refused(settings):
    session = Driven(settings)
    session.add_names(["money: invoice refund charged payment card price receipt tax", ""])
    with pytest.raises(InputError, match="has 1 label, and a classifier needs two"):
        session.training_settings()
    for lines, message in ((["MONEY"], "already"), (["a", "A"], "named twice"), ([": x"], "needs a name"), ([], "No ")):
        with pytest.raises(InputError, match=message):
            session.add_names(lines)
    session.add_names([f"{name}: {' '.join(THEMES[name])}" for name in ("login", "delivery")])
    session.learn()
    assert session.guess(session.current) == (TRUTH[session.texts[session.current.index]].replace("billing", "money"),)
    assert session.current.reason == "uncertain"
    assert session.training_settings().data == settings.data


def test_a_second_file_and_requested_texts_come_first_and_are_edits_of_the_data(settings, tmp_path):
    write(tmp_path / "next.csv", [("text",), ("where is my parcel",), ("locked out",)])
    session = Driven(replace(settings, unlabelled=str(tmp_path / "next.csv")), ["Locked  out", *TRUTH])
    assert (session.texts[session.current.index], session.current.reason) == ("locked out", "requested")
    session.answer(["login"])
    assert LabelEdits(settings.data).current()[0].text == "locked out"
    assert session.texts[session.current.index] == next(iter(TRUTH))


def test_of_a_large_file_the_model_reads_a_sample_and_the_groups_cover_it_all(settings, monkeypatch):
    monkeypatch.setattr(session_texts, "_MOST_UNLABELLED", 50)
    monkeypatch.setattr(session_texts, "_MOST_LEARNT", 6)
    monkeypatch.setattr(session_texts, "encoded_for_groups", lambda texts: 0)
    session = Driven(settings)
    assert (session.start().encoded, session.beyond_sample) == (50, 70)
    assert sorted(index for group in session.groups for index in group.members) == list(range(120))
    for theme in ("billing", "login"):
        label_rows(session.edits, [row for row in session.dataset.rows if TRUTH[row.text] == theme], theme, False)
    again = Driven(settings)
    assert sorted(again.state().labels.values()) == [("billing",)] * 3 + [("login",)] * 3
    assert all(labels == (TRUTH[again.texts[index]],) for index, labels in again.labels.items())
    assert (again.start().encoded, TRUTH[again.texts[again.current.index]]) == (46, "delivery")


def test_copies_are_offered_once_and_all_get_the_label(tmp_path):
    settings = write(tmp_path / "few.csv", [("id", "text"), ("a", "late parcel"), ("b", "Late parcel"), ("c", "")])
    session = Driven(settings)
    session.answer(["delivery"])
    assert (session.current, session.groups) == (None, [])
    assert [row.labels for row in session.edits.apply(session.dataset)[0].rows] == [("delivery",)] * 2 + [None]


def test_with_several_labels_a_text_none_may_apply(tmp_path):
    records = [{"text": text, "labels": [theme] if at < 9 else None} for at, (text, theme) in enumerate(TRUTH.items())]
    (path := tmp_path / "tags.jsonl").write_text("\n".join(map(json.dumps, records)))
    session = Driven(settings_for(str(path), ReadOptions()))
    assert session.answer(["login", "billing"]) == ("billing", "login")
    assert session.answer([]) == ()
    session.learn()
    assert len(session.labels) == 11


def test_a_project_remembers_several_labels_once_an_answer_has_them(settings, tmp_path):
    path = tmp_path / "inbox.topotext"
    add_files(path, [settings.data], ReadOptions())
    session = Driven(settings_for(str(path), ReadOptions(multi_label=True)))
    session.answer(["billing"])
    assert not load_dataset(str(path)).multi_label
    session.answer(["billing", "login"])
    assert load_dataset(str(path)).multi_label
    assert session.undo()
    assert list(session.labels.values()) == [("billing",)]
