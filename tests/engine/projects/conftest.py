import csv
import shutil
from itertools import count
from pathlib import Path

import pytest

from topotext.engine.projects.adding import add_files
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.merging import import_labels
from topotext.engine.projects.removal import remove_rows
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset, read_source
from topotext.engine.tables.project_table import read_project


class Project:
    def __init__(self, path: Path) -> None:
        self.path, self.source, self._files = path, str(path), count()

    def add(self, header, rows, dry_run=False, **options):
        file = self.path.with_name(f"{self.path.stem}-{next(self._files)}.csv")
        with file.open("w", newline="", encoding="utf-8") as out:
            csv.writer(out).writerows([header.split(","), *rows])
        given = ReadOptions(label_column="label" if "label" in header else "", **{"text_column": ("text",)} | options)
        return add_files(self.path, [str(file)], given, dry_run=dry_run)

    @property
    def edits(self):
        return LabelEdits(self.source)

    def rows(self):
        return self.edits.apply(load_dataset(self.source))[0].rows

    def labels(self):
        return [row.labels and row.labels[0] for row in self.rows()]

    def column(self, name):
        table = read_project(self.path)
        return [cells[table.columns.index(name)] for _, cells in table.scan()]

    def label(self, index, label):
        self.edits.set(self.rows()[index], label and (label,))

    def remove(self, *indices):
        rows = self.rows()
        return remove_rows(self.path, [rows[index] for index in indices])

    def copy(self, name="copy"):
        return Project(shutil.copy(self.path, self.path.with_stem(name)))

    def merge(self, copy, by="ana"):
        return import_labels(read_source(self.source, ReadOptions()), ReadOptions(), copy.source, ReadOptions(), by)


@pytest.fixture
def desk(tmp_path):
    return Project(tmp_path / "desk.topotext")
