"""Edited labels are written so that they read back the same."""

import pytest
from msgspec.structs import replace

from topotext.engine.projects.edited_tables import edited_cells
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.writers import writing

CASES = {
    "a separator in a label": ("text,label\na,x;y\nb,x\nc,y\n", {"label_separator": ";"}, [("p;q", "x"), ("p;q",), ()]),
    "repeated columns": ("text,Labels,Labels\na,q,r\nb,,q\nc,r,\n", {}, [("p", "q", "r"), (), None]),
    "parents": (
        "text,team,label\na,desk,bill\nb,desk,bill\nc,shop,oven\n",
        {"parent_column": "team"},
        [("shop > oven",), ("other",), ("shop > oven > door",)],
    ),
    "several parents": (
        "text,team,label\na,desk,bill\nb,desk,bill\nc,shop,oven\n",
        {"parent_column": "team", "label_separator": ";"},
        [("desk > bill", "shop > oven"), ("desk > bill", "other"), ("shop > hob", "shop > oven")],
    ),
}


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("case", CASES)
def test_labels_read_back_as_they_were_written(tmp_path, case, out):
    content, given, labels = CASES[case]
    (path := tmp_path / "in.csv").write_text(content)
    options = ReadOptions(**given)
    dataset, table = load_dataset(str(path), options), open_table(path, options)
    edited = replace(dataset, rows=[replace(row, labels=new) for row, new in zip(dataset.rows, labels, strict=True)])
    columns, rows = edited_cells(table, edited, options.label_separator, options.parent_column)
    with writing(tmp_path / out, columns, header=table.header) as write:
        for cells in rows:
            write(cells)
    assert [row.labels for row in load_dataset(str(tmp_path / out), options).rows] == labels
