"""The ways in which a file says that a text has several labels, or none."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.projects.edited_tables import edited_cells
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import dataset_of, load_alike, load_dataset
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.writers import writing


@pytest.fixture
def read(file):
    def read(*cells, **options):
        rows = [("text", "label"), *((f"text {number}", cell) for number, cell in enumerate(cells))]
        dataset = load_dataset(file("a.csv", rows), ReadOptions(**options))
        messages = {finding.kind: finding.message for finding in dataset.findings}
        return [row.labels for row in dataset.rows], dataset.multi_label, messages

    return read


NAMES = [["it's", "b c"], ["b c"], []]


@pytest.mark.parametrize(
    "printed",
    [
        json.dumps,
        str,
        lambda names: str(tuple(names)),
        lambda names: str(np.array(names)),
        lambda names: np.array2string(np.array(names), max_line_width=8),
        lambda names: repr(np.array(names, dtype=object)),
        lambda names: repr(np.array(names, dtype="<U4")),
        lambda names: str(list(np.array(names))),
        lambda names: f"[{', '.join(names)}]",
    ],
)
def test_printed_lists(read, printed):
    assert read(*map(printed, NAMES))[:2] == ([("b c", "it's"), ("b c",), ()], True)


@pytest.mark.parametrize("printed", [str, repr, lambda array: str(array.tolist()), lambda array: str(list(array))])
@pytest.mark.parametrize("dtype", [int, np.float32, bool])
def test_multi_hot_lists_mark_positions(read, printed, dtype):
    labels, multi_label, messages = read(*map(printed, np.array([[1, 0, 1], [0, 1, 0], [0, 0, 0]], dtype)), "")
    assert (labels, multi_label) == ([("0", "2"), ("1",), (), None], True)
    assert "0 to 2" in messages["multi_hot"]


def test_one_mark_in_every_list_is_one_label_for_each_text(read):
    assert read("[0, 1]", "[1, 0]")[:2] == ([("1",), ("0",)], False)
    assert read("0|0|1", "1|1|0", label_separator="|")[0] == [("2",), ("0", "1")]


def test_lists_of_label_numbers_are_not_multi_hot(read):
    assert read("[0]", "[0, 1]", "[1]")[0] == [("0",), ("0", "1"), ("1",)]
    assert read("[0 2]", "[0 1]")[0] == [("0", "2"), ("0", "1")]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[1, 0, 0]", "[0, 1]"], "Row 3 .* 2 values, not 3"),
        ([str(np.zeros(2000, int))], "numpy left out"),
        (["[0.2, 0.8]"], "look like scores"),
        (['[[0, 4, "place"]]'], "flat list"),
    ],
)
def test_lists_that_cannot_be_labels_are_refused(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(*cells)


def test_scores_are_cut_at_a_half_and_reported(read):
    labels, _, messages = read('{"a": 0.9, "b": 0.1}', '{"a": 0.9, "b": 0.1}', '{"a": 0, "b": 1}')
    assert labels == [("a",), ("a",), ("b",)]
    assert "2 rows (2 and 3)" in messages["label_scores"]


def test_empty_lists_that_nobody_reached_are_unlabelled(read, file):
    done, rest = ['["a"]', "[]", '["b"]', '["a", "b"]'] * 3, ["[]"] * 12
    assert read(*done, *rest)[0] == [("a",), (), ("b",), ("a", "b")] * 3 + [None] * 12
    assert None not in read(*rest, *done)[0] + read(*done, *rest, empty_list="none")[0] + read('["a"]', *rest)[0]
    assert read('["a"]', "", *done, *rest)[0][-1] == ()
    lines = (f'{{"id": 1, "text": "a text", "label": {each}, "Comments": []}}' for each in done)
    assert [row.labels for row in load_dataset(file("all.jsonl", "\n".join(lines))).rows][:2] == [("a",), None]


def test_an_empty_list_may_be_a_text_that_nobody_has_read(read):
    labels, _, messages = read('["a"]', '["b"]', "[]")
    assert labels[2] == ()
    assert "--empty-list unlabelled" in messages["empty_list"]
    assert read('["a"]', '["b"]', "[]", empty_list="unlabelled") == ([("a",), ("b",), None], True, {})


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["a", "b", "a | b"], "|"),
        (["a", "a#b"], "#"),
        (["a;b", "b;c", "a;c"], ";"),
        (["a", "b", "a b"], " "),
        (["0,1,0", "1,0,0"], ","),
        (["billing", "returns/refunds", "c#", "c", "faq/a", "faq/b", "card", "credit card"], None),
    ],
)
def test_a_separator_is_suggested(read, cells, separator):
    message = read(*cells)[2].get("label_separator")
    assert (message and message.split("'")[-2]) == separator


ONE_HOT = "id,text,wheel,rear light,Team\n1,t,1.0E+00,0,x\n2,u,TRUE,yes,y\n3,v,0.0,,z\n4,w,,,z\n"
BOTH = ReadOptions(label_column=("wheel", "rear light"))


def test_one_hot_columns(file):
    path = file("a.csv", ONE_HOT)
    dataset = load_dataset(path, BOTH)
    assert [row.labels for row in dataset.rows] == [("wheel",), ("rear light", "wheel"), (), None]
    assert (dataset.label_column, dataset.multi_label) == (BOTH.label_column, True)
    assert "--label-column wheel --label-column 'rear light'." in load_dataset(path).findings[0].message
    assert not load_dataset(file("b.csv", "text,wheel,rear light\nt,1,0\nu,0,1\n"), BOTH).multi_label
    with pytest.raises(InputError, match=r"Row 3 .* “b” under “Team”"):
        load_dataset(file("c.csv", ONE_HOT.replace(",y\n", ",b\n")), ReadOptions(label_column=("wheel", "Team")))


def test_a_further_file_is_read_alike_where_it_has_the_columns(file):
    usual = replace(BOTH, text_column=("text",), empty_list="unlabelled")
    assert [row.labels for row in load_alike(file("a.csv", ONE_HOT), ReadOptions(), usual).rows][1:3] == [
        ("rear light", "wheel"),
        None,
    ]
    other = load_alike(file("b.csv", "Message,Category\nt,wheel\n"), ReadOptions(), usual)
    assert (other.text_column, other.label_column) == (("Message",), "Category")


@pytest.mark.parametrize(
    ("content", "options", "options_after"),
    [
        (ONE_HOT, BOTH, ReadOptions(label_column=("wheel", "rear light", "new"))),
        ('text,label\nt,"[1, 0]"\nu,"[0, 1]"\n', ReadOptions(), ReadOptions()),
        ("text,label,answer\nt,a,reject\nu,b,accept\nv,b,reject\n", ReadOptions(), ReadOptions()),
        ("text\nt\nu\n", ReadOptions(), ReadOptions()),
    ],
    ids=["one-hot", "multi-hot", "rejections", "no labels"],
)
def test_an_edited_table_reads_back_as_edited(file, tmp_path, content, options, options_after):
    path, out = tmp_path / "a.csv", tmp_path / "out.csv"
    file(path.name, content)
    table = open_table(path, options)
    dataset = dataset_of(table, path, "a", options)
    edited = replace(dataset, rows=[replace(dataset.rows[0], labels=("new",)), *dataset.rows[1:]])
    columns, rows = edited_cells(table, edited, None)
    with writing(out, columns) as write:
        for cells in rows:
            write(cells)
    assert load_dataset(str(out), options_after).rows == edited.rows
