import json
import subprocess
import sys

import msgspec
import pytest

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.settings import ReadOptions
from topotext.engine.tables import datasets
from topotext.engine.tables.datasets import list_columns, load_dataset


def labels(path, **options):
    return [row.labels for row in load_dataset(path, ReadOptions(**options)).rows]


def json_lines(*items):
    return "".join(json.dumps(item) + "\n" for item in items)


def test_a_label_is_a_string_and_never_a_missing_value(file):
    names = ["NA", "None", "null", "nan", "7", "07", "7.0"]
    path = file("a.csv", [("text", "label"), *((f"text {name}", name) for name in [*names, "", " "])])
    assert labels(path) == [*((name,) for name in names), None, None]


def test_a_number_is_the_same_label_as_its_digits(file):
    path = file("a.jsonl", json_lines(*({"text": "t", "label": label} for label in (3, "3", 3.0, True, 1, None))))
    assert labels(path) == [("3",), ("3",), ("3",), ("true",), ("1",), None]


def test_spellings_merge_into_the_commonest(file):
    dataset = load_dataset(file("a.csv", "text,label\na,POST\nb,Post\nc, Post \nd,Post\ne,Café\nf,Cafe\u0301\n"))
    assert [row.labels[0] for row in dataset.rows] == ["Post"] * 4 + ["Café"] * 2
    assert [(finding.kind, finding.rows) for finding in dataset.findings] == [("similar_labels", (2, 4, 7))]
    assert labels(file("b.csv", "text,label\na,ｐｏｓｔ\nb,post\n")) == [("post",)] * 2


def test_several_labels(file):
    expected = [("a", "b"), ("a",), (), None]
    listed = file("a.jsonl", json_lines(*({"text": "t", "labels": x} for x in (["b", "a", "b"], "a", [], None))))
    written = file("b.csv", [("text", "tags"), ("t", "['b', 'a']"), ("t", '["a"]'), ("t", "[]"), ("t", "")])
    joined = file("c.csv", [("text", "tags"), ("t", "b | a"), ("t", "a|"), ("t", "[]"), ("t", "")])
    assert labels(listed) == labels(written) == labels(joined, label_separator="|") == expected
    assert load_dataset(listed).multi_label
    assert load_dataset(file("d.txt", "__label__a __label__b t\n__label__a u\n")).multi_label
    assert not load_dataset(file("e.csv", "text,label\nt,[spam]\nu,a|b\n")).multi_label


def test_an_object_with_no_name_is_no_label(file):
    with pytest.raises(InputError, match=r"Row 1 .* for its label"):
        labels(file("a.jsonl", json_lines({"text": "t", "label": {"start": 0, "label": "a"}})))


def test_a_label_that_first_appears_late_is_found(file):
    path = file("a.jsonl", json_lines(*[{"text": "t"}] * 2000, {"text": "u", "label": "a"}))
    assert labels(path)[-2:] == [None, ("a",)]


def test_texts_are_stripped_and_safe_to_store(file):
    texts = ["  a\r\nb \n", "", "half \ud83d pair", "nul \0 byte", "\x1b[2J [/b]"]
    dataset = load_dataset(file("a.jsonl", json_lines(*({"text": text, "label": "\udc00"} for text in texts))))
    assert [row.text for row in dataset.rows] == ["a\nb", "", "half � pair", "nul � byte", "\x1b[2J [/b]"]
    assert msgspec.json.encode(dataset)


HELP_DESK = [
    ("Ticket ID", "Subject", "Description", "Status", "Queue"),
    ("1", "Cannot sign in today", "The code never reaches my phone", "open", "login"),
    ("2", "Charged twice in May", "There are two payments on the card", "open", "billing"),
]


def test_unclear_columns_are_listed_with_the_flag(file):
    path = file("a.csv", HELP_DESK)
    with pytest.raises(InputError, match=r"“Subject”, “Description”.*--text-column"):
        load_dataset(path)
    assert list_columns(path) == HELP_DESK[0]
    with pytest.raises(InputError, match=r"No column “team”.*“Queue”.*--label-column"):
        load_dataset(path, ReadOptions(text_column=("Subject",), label_column="team"))
    with pytest.raises(InputError, match="--label-column"):
        load_dataset(file("b.csv", "text,category,sentiment\na,b,c\n"))
    with pytest.raises(InputError, match="--text-column"):
        load_dataset(file("c.csv", "text,text,label\na,b,c\n"))
    with pytest.raises(InputError, match="--text-column"):
        load_dataset(file("d.csv", "id,label\n1,a\n"), ReadOptions(label_column="label"))


def test_columns_by_name(file):
    options = ReadOptions(text_column=("subject", "Description"), label_column="queue")
    dataset = load_dataset(file("a.csv", HELP_DESK), options)
    assert dataset.rows[0].text == "Cannot sign in today\nThe code never reaches my phone"
    assert (dataset.text_column, dataset.label_column, dataset.id_column) == (HELP_DESK[0][1:3], "Queue", "Ticket ID")


def test_no_label_column_leaves_the_rows_unlabelled_and_says_so(file):
    dataset = load_dataset(file("a.csv", HELP_DESK), ReadOptions(text_column=("Subject",)))
    assert [row.labels for row in dataset.rows] == [None, None]
    assert "--label-column" in dataset.findings[0].message
    assert labels(file("b.csv", "text,label\na,b\n"), label_column="") == [None]
    assert labels(file("c.csv", "text,predicted_label\na,b\n")) == [None]


def test_an_id_that_two_texts_share_is_not_used(file):
    path = file("a.csv", "id,text,label\n1,a,x\n1,b,y\n")
    dataset = load_dataset(path)
    assert (dataset.id_column, [row.id for row in dataset.rows]) == (None, [None, None])
    with pytest.raises(InputError, match="Rows 2 and 3"):
        load_dataset(path, ReadOptions(id_column="id"))


def test_split_values(file):
    path = file("a.csv", "text,label,Split\na,x,TRAIN\nb,x,Dev\nc,x,val\nd,x,valid \ne,x,Test\nf,x,\n")
    assert [row.split for row in load_dataset(path).rows] == ["train", *["validation"] * 3, "test", None]
    with pytest.raises(InputError, match=r"Row 3 .*tset"):
        load_dataset(file("b.csv", "text,label,split\na,x,train\nb,x,tset\n"))


def test_an_existing_path_wins_over_a_name(file, tmp_path, monkeypatch):
    assert (load_dataset("sample").source, len(load_dataset("sample").rows)) == ("sample", 500)
    path = file("sample", "my own line\n")
    monkeypatch.chdir(tmp_path)
    assert (load_dataset("sample").source, len(load_dataset("sample").rows)) == (path, 1)


@pytest.mark.parametrize("data", ["missing.csv", "", "x" * 5000, "~nobody-at-all/a.csv"], ids=lambda data: data[:12])
def test_missing_data(data):
    with pytest.raises(InputError, match="No such data"):
        load_dataset(data)


def test_the_longest_text(file):
    longest = "a" * limits.TEXT_CHARACTERS
    assert load_dataset(file("a.csv", [("text", "label"), (longest, "x")])).rows[0].text == longest
    with pytest.raises(InputError, match=r"Row 2 .* 1,000,001 characters"):
        load_dataset(file("b.csv", [("text", "label"), (longest + "a", "x")]))


def test_progress_can_cancel(file, monkeypatch):
    def cancel(task, done, total, unit):
        raise KeyboardInterrupt(done, unit)

    monkeypatch.setattr(datasets, "REPORT_EVERY", 2)
    with pytest.raises(KeyboardInterrupt, match="2, 'rows'"):
        load_dataset(file("a.txt", "a\nb\nc\n"), report=cancel)


def test_the_data_layer_imports_nothing_heavy():
    modules = ", ".join(
        f"topotext.engine.{name}"
        for name in ("splits.assignment", "splits.audit", "splits.statistics", "inference.file_prediction")
    )
    heavy = {"numpy", "sklearn", "torch", "pyarrow", "pooch", "xlsxwriter", "chardet", "yaml", "python_calamine"}
    code = f"import sys, {modules}; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_a_label_column_that_is_one_of_several_is_reported(file):
    rows = [(f"text {n}", "ab"[n % 2], "xy"[n // 4]) for n in range(8)]
    path = file("a.csv", [("text", "Component", "Status Category"), *rows])
    [finding] = load_dataset(path).findings
    assert "“Status Category” is read as the label" in finding.message
    assert "“Component” could also be" in finding.message
    assert not load_dataset(path, ReadOptions(label_column="Component")).findings
    assert not load_dataset(file("b.csv", [("text", "Component", "label"), *rows])).findings


def test_text_formats_load_no_library_of_another_format(file):
    paths = [file("a.csv", "text,label\ncafé,b\n"), file("a.jsonl", '{"text": "a"}\n')]
    code = (
        f"import sys; from topotext.engine.tables.datasets import load_dataset; list(map(load_dataset, {paths})); "
        "print(sorted({'numpy', 'pyarrow', 'python_calamine', 'yaml'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
