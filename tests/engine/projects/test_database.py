import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unicodedata import normalize

import pytest
from xxhash import xxh3_64_intdigest

from tests.engine.projects.conftest import Project
from tests.engine.projects.test_adding import text
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.projects import backlog
from topotext.engine.projects.additions import undo_add
from topotext.engine.projects.conflicts import find_conflicts
from topotext.engine.projects.database import this_thread
from topotext.engine.projects.lookup import read_whole
from topotext.engine.projects.removal import remove_rows
from topotext.engine.tables.datasets import load_dataset

FIXTURES = Path(__file__).parents[2] / "fixtures"
PAGE = 4096


def test_a_removal_leaves_no_bytes_in_the_file_or_beside_it(desk):
    generator = random.Random(0)
    rows = [(f"ID{generator.getrandbits(60):x}", f"secret {n} " + "x" * generator.randrange(300)) for n in range(2000)]
    for status in ("open", "closed for a longer reason"):  # Rows that grow are moved between pages.
        desk.add("id,text,status", [(*row, status) for row in rows])
    desk.edits.set_many((row, ("a",)) for row in desk.rows()[::7])
    remove_rows(desk.path, [], [row_id for row_id, _ in rows[::2]])
    [stored] = [path.read_bytes() for path in desk.path.parent.glob(f"{desk.path.name}*")]
    found = [n for n, (row_id, _) in enumerate(rows) if row_id.encode() in stored or b"secret %d " % n in stored]
    assert found == list(range(1, 2000, 2))


def test_a_copy_from_the_middle_of_a_commit_is_whole_or_refused(desk):
    """A commit writes its pages in order. Such a copy has the first of them, and no journal to take them back."""

    def state(project):
        return project.rows(), project.column("status")

    desk.add("id,text,status", [(n, text(n), "open") for n in range(150)])
    old, before = desk.path.read_bytes(), state(desk)
    desk.add("id,text,status", [(n, text(n), "shut") for n in range(150)])
    desk.label(0, "a")
    new, after = desk.path.read_bytes(), state(desk)
    old, refused = old.ljust(len(new), b"\0"), 0  # Otherwise its length alone would give it away.
    for written in range(0, len(new) + 1, PAGE):
        (torn := desk.path.with_stem(f"torn {written}")).write_bytes(new[:written] + old[written:])
        try:
            assert state(Project(torn)) in (before, after)
        except TopotextError as error:
            refused += error.title == "Damaged project"
    assert refused > 10


def test_an_add_leaves_the_file_whole_and_readable_until_it_commits(desk):
    desk.add("id,text", [(1, text(0))])
    before = desk.path.read_bytes()
    with desk.edits.changing() as database:
        database.executemany("INSERT INTO rows (cells) VALUES (?)", [["x" * 4000]] * 1000)
        assert (desk.path.stat().st_size, len(desk.rows())) == (len(before), 1)
        database.rollback()


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("project-format-*")), ids=lambda folder: folder.name)
def test_a_stored_project_opens_whole_before_and_after_its_first_change(folder, tmp_path, topotext):
    desk = Project(Path(shutil.copy(folder / "desk.topotext", tmp_path)))

    def check():
        assert topotext("labels", "export", desk.source, tmp_path / "out.jsonl").code == 0
        exported, stored = (
            [*map(json.loads, file.read_text("utf-8").splitlines())]
            for file in (tmp_path / "out.jsonl", folder / "rows.jsonl")
        )
        assert {row.pop("topotext_origin") for row in exported} == {None, "chosen"}
        assert [[*row.items()] for row in exported] == [[*row.items()] for row in stored]
        listed = json.loads(topotext("labels", "list", desk.source, "--json").out)
        assert listed == json.loads((folder / "edits.json").read_text("utf-8"))
        assert len(find_conflicts(load_dataset(desk.source), desk.edits).conflicts) == 1

    check()
    assert desk.path.read_bytes() == (folder / "desk.topotext").read_bytes()
    rows = [
        (101, "Where has my parcel gone to"),
        (103, "Please forget that I wrote"),
        (103, "A new ticket, numbered alike"),
    ]
    done = desk.add("id,text", rows)
    assert (done.known, done.removed, done.added) == (1, 1, 1)
    undo_add(desk.path)
    check()
    read_whole(desk.path)
    fresh = Project(tmp_path / "fresh.topotext")
    fresh.add("id,text", rows)
    assert _schema(desk.path) == _schema(fresh.path)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_the_hashes_that_format_3_kept_of_decomposed_texts_still_match(tmp_path, form):
    def hashed(value):
        return xxh3_64_intdigest(normalize("NFD", value).encode()) >> 1

    kept, removed = "mon colis est égaré", "oubliez ma réclamation"
    desk = Project(Path(shutil.copy(FIXTURES / "project-format-3" / "desk.topotext", tmp_path)))
    with closing(sqlite3.connect(desk.path)) as database, database:
        cells = json.dumps(["201", normalize("NFD", kept)], ensure_ascii=False)
        database.execute("INSERT INTO rows (id, text_hash, cells) VALUES ('201', ?, ?)", [hashed(f":{kept}"), cells])
        database.executemany("INSERT INTO removed VALUES (?)", [[hashed(f"text:{removed}")], [hashed("id:202")]])
    done = desk.add("id,text", [(201, normalize(form, kept)), (202, normalize(form, removed))])
    assert (done.known, done.removed, done.added, done.changed) == (1, 1, 0, 0)


def test_an_add_by_format_3_cannot_be_undone(tmp_path):
    with pytest.raises(InputError, match="Nothing to undo"):
        undo_add(Path(shutil.copy(FIXTURES / "project-format-3" / "desk.topotext", tmp_path)))


def _schema(path):
    with closing(sqlite3.connect(path)) as database:
        names = [name for [name] in database.execute("SELECT name FROM sqlite_schema")]
        return {name: database.execute(f"PRAGMA table_info({name})").fetchall() for name in names}


def test_edits_in_the_backlog_are_seen_at_once_and_reported_if_they_cannot_be_saved(desk, monkeypatch):
    desk.add("id,text", [(1, text(0))])
    reader, row, reports = desk.edits, desk.rows()[0], []
    monkeypatch.setattr(this_thread, "on_delay", reports.append)
    with closing(sqlite3.connect(desk.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        desk.edits.set(row, ("a",))
        assert reader.labels_of(row) == ("a",)
        other.execute("CREATE TRIGGER full BEFORE INSERT ON changes BEGIN SELECT raise(FAIL, 'no room'); END")
        other.commit()
    backlog.wait_until_saved(desk.source)
    assert (reports[-1].title, reader.labels_of(row)) == ("1 edit could not be saved", None)
