"""Texts and labels as a Python program holds them: lists, arrays, series and data frames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.projects.names import check_names
from topotext.engine.records.datasets import Row, SplitName
from topotext.engine.tables.text_columns import cells_of, joined, keys_for
from topotext.engine.topology.tokens import clean_text
from topotext.engine.wording import listing, quoted

_SEVERAL = list | tuple | set | frozenset | np.ndarray
_ONE_COLUMN = 'Give one column, such as frame["text"].'


class LabelValues(NamedTuple):
    labels: list[Any]
    """For each text a value, a list of values, or None."""
    columns: list[Any] | None = None
    """Where they came as an indicator matrix, the label of each column."""


def read_texts(texts: Any, columns: Sequence[str] = (), most: int | None = None) -> list[str]:
    """A missing text is blank, as an empty cell of a file is. With `columns`, a frame or records may hold them."""
    if isinstance(texts, str):
        raise InputError("One text where several are expected", "A string was given.", "Put it in a list.")
    if isinstance(texts, Mapping):
        raise InputError("Not a column of texts", "A dict was given, and only its keys would be read.", _ONE_COLUMN)
    shape: tuple[int, ...] = getattr(texts, "shape", ())
    if columns and len(shape) == 2 and (records := _records(texts, columns)):
        texts, shape = records, ()
    if len(shape) > 2 or (len(shape) == 2 and shape[1] != 1):
        cause = f"The texts have the shape {tuple(shape)}."
        raise InputError("Not a column of texts", cause, f"{_ONE_COLUMN} Or name several with text_columns=.")
    if hasattr(texts, "__array__"):
        texts = np.asarray(texts, object).ravel()
    elif not isinstance(texts, Iterable):
        raise InputError("No texts", f"The texts are of type {type(texts).__name__}.", "Give a list of strings.")
    listed = []
    for number, given in enumerate(islice(texts, most), 1):
        if type(given) is str:
            listed.append(given)
            continue
        text = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
        if columns and isinstance(text, Mapping):
            text = joined([None if _is_missing(cell) else cell for cell in cells_of(text, columns, number)], number)
        if not isinstance(text, str) and not _is_missing(text):
            raise InputError("Not a text", f"Text {number} is of type {type(text).__name__}.", "Give strings only.")
        listed.append(str(text) if isinstance(text, str) else "")
    return listed


def _records(table: Any, columns: Sequence[str]) -> Iterator[dict[str, Any]] | None:
    """A frame's columns by name, or an array's in order. None for one column of another name, which is the text."""
    names = list(getattr(table, "columns", columns if table.shape[1] == len(columns) else ()))
    keys = keys_for(columns, names)
    if missing := [quoted(column) for column, key in zip(columns, keys, strict=True) if key is None]:
        if table.shape[1] == 1:
            return None
        cause = f"The texts have the shape {tuple(table.shape)}, and no column {listing(missing, conjunction='or')}."
        raise InputError("Text column not found", cause, "Give a frame with each of text_columns.")
    cells = [table[key] for key in keys] if hasattr(table, "columns") else np.asarray(table, object).T
    return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def read_training_texts(texts: Any, columns: Sequence[str] = ()) -> list[str]:
    listed = read_texts(texts, columns, limits.TRAINING_ROWS + 1)
    limits.check_row_count(len(listed))
    for number, text in enumerate(listed, 1):
        limits.check_text_length(text, f"Text {number}")
    return [clean_text(text) for text in listed]


def read_labels(labels: Any, count: int, columns: Sequence[Any] | None = None) -> LabelValues:
    """The labels of `count` texts. `columns` name those of an indicator matrix that has no names of its own."""
    if labels is None:
        return LabelValues([None] * count)
    if isinstance(labels, Mapping) or not (isinstance(labels, Iterable) or hasattr(labels, "shape")):
        cause = f"The labels are of type {type(labels).__name__}."
        raise InputError("Not a column of labels", cause, "Give a list, with a label for each text.")
    is_table = len(getattr(labels, "shape", ())) == 2
    headings = getattr(labels, "columns", None) if is_table else None
    if is_table:
        if hasattr(labels, "iloc"):
            labels = labels.astype(object)  # Otherwise pandas makes floats of integers that have a gap.
        table = np.asarray(labels.toarray() if hasattr(labels, "toarray") else labels, object)
        is_table = table.shape[1] != 1
        labels = table if is_table else table[:, 0]
    listed = [_value(label) for label in islice(labels, limits.TRAINING_ROWS + 1)]
    limits.check_row_count(len(listed))
    if len(listed) != count:
        cause = f"There are {count:,} texts and {len(listed):,} labels."
        raise InputError("Texts and labels differ in number", cause, "Give a label, or None, for each text.")
    if not (width := _indicator_width(listed)):
        if is_table:
            cause = "The labels have several columns, and not every cell is 0 or 1."
            raise InputError("Not an indicator matrix", cause, "Give one column, or a list of labels for each text.")
        return LabelValues(listed)
    if headings is not None:
        columns = [_value(heading) for heading in headings]
    elif columns is None:
        columns = range(width)
    if len(columns) != width or len(set(columns)) != width:
        cause = f"It has {width:,} columns, and there are {len(set(columns)):,} different labels to name them."
        raise InputError("Indicator matrix does not fit the labels", cause, "Give each column a label of its own.")
    rows = [
        None if row is None or row[0] is None else [label for label, cell in zip(columns, row, strict=True) if cell]
        for row in listed
    ]
    return LabelValues(rows, list(columns))


class LabelNames:
    """Turns Python labels into a run's strings, and remembers the way back."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.multi_label = False

    def rows(self, texts: list[str], labels: list[Any], split: SplitName | None) -> list[Row]:
        named = enumerate(zip(texts, map(self._names, labels), strict=True), 1)
        return [Row(text, names, line=line, split=None if names is None else split) for line, (text, names) in named]

    def described(self, label_names: Iterable[Any] | Mapping[Any, str | None]) -> dict[str, str]:
        """Each name with its description."""
        if isinstance(label_names, str):
            raise InputError("One name where several are expected", "label_names is a string.", "Give a list.")
        pairs = label_names.items() if isinstance(label_names, Mapping) else ((name, "") for name in label_names)
        return check_names(
            ("" if (value := _value(label)) is None else self._name(value), str(_value(description) or ""))
            for label, description in pairs
        )

    def _names(self, label: Any) -> tuple[str, ...] | None:
        if isinstance(label, list):
            self.multi_label = True
            return tuple(sorted({self._name(each) for each in label}))
        return None if label is None else (self._name(label),)

    def _name(self, label: Any) -> str:
        if not isinstance(label, str | int | float):
            advice = "Give strings, numbers or bools, or a list of them for each text."
            cause = (
                "A list of labels has a missing one."
                if label is None
                else f"A label is of type {type(label).__name__}."
            )
            raise InputError("Unusable label", cause, advice)
        name = name_of(label)
        if self.values.setdefault(name, label) != label:
            cause = f"{self.values[name]!r} and {label!r} would both be the label {name}."
            raise InputError("Labels of mixed types", cause, "Give them in one type.")
        return name


def name_of(label: Any) -> str:
    return str(int(label)) if isinstance(label, float | np.floating) and float(label).is_integer() else str(label)


def _value(label: Any) -> Any:
    """In Python's own types, with None for whatever is missing or blank."""
    if isinstance(label, _SEVERAL):
        return [_value(each) for each in label]
    if _is_missing(label) or (isinstance(label, str) and not label.strip()):
        return None
    return label.item() if isinstance(label, np.generic) else label


def _is_missing(cell: Any) -> bool:
    # By name, since pandas need not be installed.
    return cell is None or type(cell).__name__ == "NAType" or (isinstance(cell, float | np.floating) and cell != cell)


def _indicator_width(labels: list[Any]) -> int:
    """How many columns there are, where each row is so many zeros and ones, or is missing as a whole. Otherwise 0."""
    rows = [row for row in labels if row is not None]
    if not rows or not all(isinstance(row, list) and len(row) == len(rows[0]) > 1 for row in rows):
        return 0
    fits = (all(cell in (0, 1) for cell in row) or all(cell is None for cell in row) for row in rows)
    return len(rows[0]) if all(fits) else 0
