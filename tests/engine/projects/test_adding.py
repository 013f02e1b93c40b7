import os
import random
from pathlib import Path
from unicodedata import normalize

import pytest

from topotext.app.drawing.projects import added_notes
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.additions import arrivals, undo_add
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.stored_values import read_values, write_values
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset

WORDS = ["parcel", "card", "refund", "invoice", "courier", "password", "screen", "battery", "coupon", "address", "lamp"]
WEEKS = Path(__file__).parents[4] / "shared" / "cases" / "weeks"


def text(number):
    """Every third is one that many people write."""
    words = random.Random(number).sample(WORDS, 4)
    return "Nothing" if number % 3 == 2 else "My {} and {} with the {} {}".format(*words)


def moment(number):
    return f"2026-03-{1 + number // 24:02} {number % 24:02}:00"


def counts(done):
    return done.added, done.known, done.changed, done.rows


@pytest.mark.parametrize(
    "own",
    [lambda n: f"R_{n * 7919:x}q7", lambda n: f"DESK-{n}", lambda n: n + 1, lambda n: n % 30 + 1, moment],
    ids=["code", "key", "number", "from 1 again", "only a time"],
)
def test_people_who_repeat_an_answer_are_rows_of_their_own(desk, own):
    waves = [[(own(n), n % 7, text(n), "") for n in range(start, start + 30)] for start in (0, 30)]
    waves[1][3] = (*waves[1][3][:2], text(0), "")  # Even a long text recurs.
    desk.add("Kennung,score,text,label", waves[0])
    desk.label(2, "mine")
    desk.add("Kennung,score,text,label", waves[1])
    assert desk.column("Kennung") == [str(row[0]) for wave in waves for row in wave]
    assert desk.labels() == [None, None, "mine", *[None] * 57]
    assert counts(desk.add("Kennung,score,text,label", waves[1][::-1])) == (0, 30, 0, 60)


@pytest.mark.parametrize("start", [0, 12], ids=["longer", "rolling"])
@pytest.mark.parametrize("header", ["", "ref,", "created,", "created,updated,", "position,"])
def test_an_export_in_which_statuses_changed_makes_no_copies(desk, header, start):
    def export(numbers, week):
        for position, n in enumerate(reversed(numbers)):
            is_closed = week == 2 and n % 4 < 2
            cells = {"ref": f"T-{n}", "created": moment(n), "updated": moment(n + 99 * is_closed), "position": position}
            yield *map(cells.get, header.split(",")[:-1]), text(n), "closed" if is_closed else "open"

    desk.add(f"{header}text,status", export(range(30), 1))
    done = desk.add(f"{header}text,status", export(range(start, 40), 2))
    assert (done.known, done.rows) == (30 - start, 40)
    [row] = [row for row in desk.rows() if row.text == text(13)]
    assert [each.cells["status"] for each in arrivals(desk.path, row.line)] == ["open", "closed"]


@pytest.mark.parametrize("header", ["text", "score,text", "id,score,text"])
def test_a_common_answer_is_known_only_among_known_rows(desk, header):
    draw = random.Random(0)

    def wave(start):
        common = ["Nothing", "no", "Nothing comes to mind"]
        texts = [text(3 * n) if n % 10 == 5 else draw.choice(common) for n in range(start, start + 30)]
        return [(n + 1, draw.randrange(2), each)[-len(header.split(",")) :] for n, each in enumerate(texts)]

    first, second = wave(0), wave(30)
    desk.add(header, first)
    for index in range(30):
        desk.label(index, "first")
    assert desk.add(header, second).known == 0
    assert desk.labels() == ["first"] * 30 + [None] * 30
    assert [desk.add(header, rows).rows for rows in (second, first[::-1], second[6:15], first[10:] + second)] == [
        60
    ] * 4


def test_an_export_that_is_sorted_anew_makes_no_copies(desk):
    desk.add("text,status", [(text(n), "open") for n in range(2, 33)])
    rows = [(text(n), "closed" if n % 4 else "open") for n in range(2, 42)]
    assert counts(desk.add("text,status", sorted(rows))) == (9, 31, 0, 40)


def test_a_version_of_a_text_keeps_its_label_only_where_the_ids_are_the_same_ones(desk):
    first = [(n, f"<p>{text(3 * n)}</p> Sent from my phone", "a") for n in range(1, 7)]
    desk.add("id,text,label", first)
    other = [(1, f"not {first[0][1]}", ""), (2, text(30), ""), (3, text(33), "")]
    assert counts(desk.add("id,text,label", other, dry_run=True)) == (0, 0, 3, 9)
    assert counts(desk.add("id,text,label", other[:1], dry_run=True)) == (0, 0, 1, 7)
    done = desk.add("id,text", [(f"{n}.0", text(3 * n)) for n in range(1, 7)])
    assert (counts(done), done.corrected, desk.labels()) == ((0, 6, 0, 6), 6, ["a"] * 6)
    assert counts(desk.add("id,text,label", first)) == (0, 6, 0, 6)
    assert [(row.id, row.text) for row in desk.rows()] == [(str(n), text(3 * n)) for n in range(1, 7)]


def test_a_subject_never_joins_the_body_of_another_ticket(desk):
    both = {"text_column": ("subject", "text")}
    desk.add("id,subject,text", [(1, "Lamp", "See the file that is attached"), (2, "Login", text(0))], **both)
    desk.add("id,subject,text", [(1, "Vacancy", "See the file that is attached"), (2, "Screen", "")], **both)
    assert desk.column("subject") == ["Lamp", "Login", "Vacancy", "Screen"]


@pytest.mark.parametrize("header", ["id,text,label", "text,label"])
def test_an_older_export_reverts_nothing_but_a_newer_one_may_change_a_label_back(desk, header):
    def add(labels):
        return desk.add(header, [(n, text(3 * n), label)["id" not in header :] for n, label in enumerate(labels)])

    add("aaa")
    assert add("baaa").relabelled == 1
    assert (add("aaa").outdated, desk.labels()) == (1, list("baaa"))
    assert (add("aaaa").outdated, desk.labels()) == (0, list("aaaa"))


@pytest.mark.parametrize(
    ("updated", "saved_earlier", "label"),
    [(10, True, "b"), (10, False, "a"), (9, False, "b"), (11, True, "a")],
)
def test_an_export_that_was_never_added_is_older_by_its_rows_times_or_else_its_own(desk, updated, saved_earlier, label):
    desk.add("id,updated,text,label", [(n, moment(10), text(3 * n), "b") for n in range(3)])
    file = desk.path.with_name("other.csv")
    file.write_text(f"id,updated,text,label\n1,{moment(updated)},{text(3)},a\n")
    os.utime(file, (0, file.stat().st_mtime - (3600 if saved_earlier else 5)))
    done = add_files(desk.path, [str(file)], ReadOptions())
    assert (desk.labels(), done.outdated) == (["b", label, "b"], label == "b")


def test_an_old_export_that_is_saved_again_stays_old_until_its_add_is_undone(desk):
    desk.add("id,text,label", [(n, text(3 * n), "b") for n in (1, 2, 3)])
    old = [(n, text(3 * n), label) for n, label in enumerate("abab")]
    file = desk.path.with_name("old.csv")
    file.write_text("id,text,label\n" + "".join("{},{},{}\n".format(*row) for row in old))
    os.utime(file, (0, file.stat().st_mtime - 3600))
    add_files(desk.path, [str(file)], ReadOptions())
    done = desk.add("id,text,label", old[::-1])
    assert (desk.labels(), done.outdated_rows) == (list("bbba"), [2])
    assert "1 (row 2, " in added_notes(done)[-1]
    undo_add(desk.path)
    undo_add(desk.path)
    assert desk.add("id,text,label", old).relabelled == 1


def test_an_export_that_has_one_of_the_last_changes_may_take_another_back(desk):
    for labels in ("aaa", "bba", "aba"):
        desk.add("id,text,label", [(n, text(3 * n), label) for n, label in enumerate(labels)])
        assert desk.labels() == list(labels)
    assert desk.add("id,text,label", [(n, text(3 * n), "a") for n in range(2)]).outdated_rows == [2]


def test_a_file_s_edits_do_not_pass_to_the_rows_that_later_take_its_place(desk, tmp_path):
    file = tmp_path / "export.csv"
    file.write_text("id,text\n1,I want to keep my plan\n2,Nothing\n")
    LabelEdits(str(file)).set_many((row, ("old",)) for row in load_dataset(str(file)).rows)
    add_files(desk.path, [str(file)], ReadOptions())
    file.write_text("id,text\n1,I do not want to keep my plan\n7,Nothing\n")
    add_files(desk.path, [str(file)], ReadOptions())
    assert desk.labels() == ["old", "old", None, None]


@pytest.mark.parametrize("header", ["id", "created"])
def test_a_removed_row_stays_out_and_bars_no_other(desk, header):
    own = str if header == "id" else moment
    desk.add(f"{header},text,status", [(own(n), text(n), "open") for n in range(9)])
    desk.remove(1, 2)
    assert desk.add(f"{header},text,status", [(own(n), text(n), "closed") for n in range(9)]).removed == 2
    others = [(own(1 if header == "id" else 20), text(30), "open"), (own(21), "Nothing", "open")]
    assert counts(desk.add(f"{header},text,status", others)) == (2, 0, 0, 9)


def test_undo_keeps_the_rows_that_were_labelled_and_the_values_that_were_set_since(desk, tmp_path):
    desk.add("id,text,label", [(1, text(0), "a")])
    (file := tmp_path / "wrong.csv").write_text(f"id,text,label,team\n1,{text(0)},b,x\n2,two,b,y\n3,three,b,z\n")
    write_values(str(file), {"with the file": 1})
    add_files(desk.path, [str(file)], ReadOptions())
    desk.label(2, "mine")
    write_values(desk.source, {"since": 2})
    done = undo_add(desk.path)
    assert (done.taken_out, done.restored, done.kept) == (1, 1, 1)
    assert (desk.labels(), desk.column("team"), [*read_values(desk.source)]) == (["a", "mine"], [None, "z"], ["since"])


@pytest.mark.skipif(not WEEKS.is_dir(), reason="The shared cases are not here.")
@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        ("qualtrics1", "qualtrics2", 200),
        ("survey_jan", "survey_feb", 8),
        ("collide_a", "collide_b", 8),
        ("subj_a", "subj_b", 6),
        ("desk", "desk_ids_with_point", 14),
    ],
)
def test_the_shared_weeks(desk, first, second, rows):
    options = ReadOptions(text_column=("subject", "body") * first.startswith("subj"))
    files = [str(WEEKS / f"{name}.csv") for name in (first, second)]
    for file in files:
        add_files(desk.path, [file], options)
    own = [(row.text, row.labels) for file in files for row in load_dataset(file, options).rows]
    assert [(row.text, row.labels) for row in desk.rows()] == own[:rows]
    assert len(desk.rows()) == rows


@pytest.mark.parametrize("header", ["id,text", "text"])
def test_a_decomposed_text_is_the_same_text(desk, header):
    def add(form):
        rows = [(n, normalize(form, f"{text(3 * n)} réglé 한글"))["id" not in header :] for n in range(4)]
        return desk.add(header, rows)

    add("NFC")
    desk.label(1, "mine")
    desk.remove(3)
    before, done = desk.rows(), add("NFD")
    assert (done.known, done.removed, done.updated, desk.rows()) == (3, 1, 0, before)


def test_an_edit_reaches_its_text_once_the_file_is_decomposed(tmp_path):
    file = tmp_path / "export.csv"
    file.write_text("text\nMon colis est égaré\n", "utf-8")
    LabelEdits(str(file)).set(load_dataset(str(file)).rows[0], ("post",))
    file.write_text(normalize("NFD", file.read_text("utf-8")), "utf-8")
    assert LabelEdits(str(file)).apply(load_dataset(str(file)))[0].rows[0].labels == ("post",)
