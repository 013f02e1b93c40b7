from collections import Counter

import pytest
from scipy.stats import kstest

from tests.conftest import read_sample
from topotext.engine.projects.adding import add_files
from topotext.engine.projects.edit_log import BULK, TEACHER, Edit
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import draw_rows, with_origins
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset


@pytest.fixture
def pile(tmp_path):
    def make(texts=None, labels=None):
        texts = texts or [f"text {number}" for number in range(1_000)]
        rows = [Row(text, (labels or {}).get(at), line=at + 2) for at, text in enumerate(texts)]
        dataset = Dataset(name="pile", source=str(tmp_path / "pile.csv"), rows=rows)
        return dataset, LabelEdits(dataset.source)

    return make


def answer(dataset, edits, indices, label="a"):
    edits.set_many((dataset.rows[index], (label,)) for index in indices)


def test_a_draw_is_uniform_over_rows_and_a_text_is_drawn_as_often_as_it_is_written(pile):
    dataset, edits = pile(["love it"] * 1_000 + [f"text {number}" for number in range(3_000)] + [" "] * 500)
    drawn = draw_rows(dataset, edits, 400)
    assert len(set(drawn)) == 400
    assert kstest(drawn, "uniform", (0, 4_000)).pvalue > 0.01
    assert 75 <= sum(index < 1_000 for index in drawn) <= 125


def test_rows_that_wait_come_first_and_a_draw_cannot_be_undone(pile):
    dataset, edits = pile()
    first = draw_rows(dataset, edits, 10)
    assert edits.undo(any_author=True) is None
    answer(dataset, edits, first[:6])
    second = draw_rows(dataset, edits, 10)
    assert second[:4] == first[6:]
    assert not set(second[4:]) & set(first)
    assert read_sample(dataset, edits).indices == first[:6]


def test_a_label_that_a_drawn_row_has_counts_unless_nobody_read_the_row(pile):
    dataset, edits = pile(labels=dict.fromkeys(range(0, 1000, 4), ("a",)))
    for start, origin in ((1, "uncertain"), (2, BULK), (3, TEACHER)):
        edits.set_many(((row, ("a",)) for row in dataset.rows[start::4]), origin)
    assert [row.origin for row in with_origins(dataset, edits).rows[:4]] == ["file", "chosen", "bulk", "teacher"]
    drawn = draw_rows(dataset, edits, 100)
    sample = read_sample(dataset, edits)
    assert sample.waiting == [index for index in drawn if index % 4 > 1]
    assert len(sample.rows) < 10  # The rows that have a label are no random half of the draw.
    answer(dataset, edits, sample.waiting)
    assert read_sample(dataset, edits).indices == drawn
    assert [at for at, row in enumerate(with_origins(dataset, edits).rows) if row.origin == "random"] == sorted(drawn)


def test_a_few_skips_are_counted_and_many_hold_the_sample_back(pile):
    dataset, edits = pile()
    drawn = draw_rows(dataset, edits, 100)
    answer(dataset, edits, [index for at, index in enumerate(drawn) if at < 60 and at % 20 != 5])
    sample = read_sample(dataset, edits)
    assert (len(sample.rows), sample.skipped, len(sample.waiting)) == (57, 3, 43)
    answer(dataset, edits, drawn[61::2])
    sample = read_sample(dataset, edits)
    assert (len(sample.rows), sample.skipped, sample.uncounted) == (60, 6, 17)
    assert "17 more will count" in sample.caveats()[0]


def test_a_bulk_edit_that_agrees_with_the_file_leaves_its_label_the_file_s(pile):
    dataset, edits = pile(labels={0: ("a",), 1: ("b",)})
    edits.set_many(((row, ("a",)) for row in dataset.rows[:3]), BULK)
    assert [row.origin for row in with_origins(dataset, edits).rows[:3]] == ["file", "bulk", "bulk"]


def test_a_bulk_edit_that_changes_an_answer_has_it_asked_again(pile):
    dataset, edits = pile()
    answer(dataset, edits, drawn := draw_rows(dataset, edits, 30))
    edits.set_many([(dataset.rows[drawn[0]], ("a",)), (dataset.rows[drawn[1]], ("b",))], BULK)
    sample = read_sample(dataset, edits)
    assert (sample.waiting, sample.indices) == ([drawn[1]], [drawn[0], *drawn[2:]])
    edits.rename("a", "c")
    assert {row.labels for row in read_sample(dataset, edits).rows} == {("c",)}


def test_rows_added_to_a_project_are_drawn_first_until_the_sample_covers_them(desk):
    desk.add("text", [[f"old text {number}"] for number in range(500)])
    dataset = load_dataset(desk.source)
    answer(dataset, desk.edits, drawn := draw_rows(dataset, desk.edits, 80))
    desk.add("text", [[f"new text {number}"] for number in range(500)])
    dataset = load_dataset(desk.source)
    sample = read_sample(dataset, desk.edits)
    assert (sample.indices, sample.covers_all) == (drawn, False)
    more = draw_rows(dataset, desk.edits, sample.behind)
    assert min(more) >= 500
    answer(dataset, desk.edits, more)
    sample = read_sample(dataset, desk.edits)
    assert (set(sample.indices), sample.covers_all, sample.caveats()) == ({*drawn, *more}, True, [])


def test_the_sample_follows_a_project_to_other_text_columns_and_comes_back_from_a_copy(desk):
    desk.add("subject,text", [[f"about {number}", f"text {number}"] for number in range(300)])
    copy = desk.copy()
    dataset = load_dataset(copy.source)
    answer(dataset, copy.edits, drawn := draw_rows(dataset, copy.edits, 60))
    assert desk.merge(copy).policy_changes == 0
    desk.add("subject,text", [["about 0", "text 0"]], text_column=("subject", "text"))
    dataset = load_dataset(desk.source)
    assert dataset.text_column == ("subject", "text")
    sample = read_sample(dataset, desk.edits)
    assert (sample.indices, sample.behind) == (drawn, 0)


def test_edits_of_earlier_formats_get_the_origin_that_they_recorded(pile):
    dataset, edits = pile()
    recorded = [("random", 1), ("typical", 2), ("bulk", 3), ("", 4), ("", 5), ("", 5), ("", 0), ("", 0)]
    edits.save(Edit(f"text {at}", ("a",), time=time, origin=origin) for at, (origin, time) in enumerate(recorded))
    origins = Counter(row.origin for row in with_origins(dataset, edits).rows if row.labels)
    assert origins == {"random": 1, "chosen": 4, "bulk": 3}


@pytest.mark.parametrize("added_with", [("text",), ("subject", "text")])
def test_a_files_sample_follows_it_into_a_project_with_other_text_columns(desk, tmp_path, added_with):
    file = tmp_path / "week.csv"
    file.write_text("subject,text\n" + "".join(f"about {number},text {number}\n" for number in range(300)))
    dataset = load_dataset(str(file))
    drawn = draw_rows(dataset, edits := LabelEdits(dataset.source), 70)
    answer(dataset, edits, drawn[:60])
    add_files(desk.path, [str(file)], ReadOptions(text_column=added_with))
    add_files(desk.path, [], ReadOptions(text_column=("subject", "text")))
    sample = read_sample(load_dataset(desk.source), desk.edits)
    assert (sample.indices, sample.waiting) == (drawn[:60], drawn[60:])
