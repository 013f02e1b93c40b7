"""From the cells of the label columns to each row's labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby, islice
from typing import Any
from unicodedata import is_normalized

from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding, Labels, Row
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import (
    cell_flag,
    cell_text,
    cell_value,
    label_key,
    split_labels,
    storable,
    without_connection,
)
from topotext.engine.tables.findings import ROWS_NAMED, about_rows
from topotext.engine.tables.table import HEAD_ROWS, Table
from topotext.engine.wording import listing, quoted

SEPARATORS = "|;,#/+"
PARENT_MARK = " > "
_NAME_KEYS = ("name", "displayName", "display_name", "label", "title", "value")
_BITS = {"0": False, "1": True, "false": False, "true": True}
_DOCCANO_COLUMNS = {"id", "text", "label", "Comments"}
_SHORTEST_RUN, _BY_CHANCE = 10, 1e-4
_BRACKETED = re.compile(r"\[[^][]*\]")


class LabelReader:
    """Reads each row's labels as they are spelled, and then decides what only the whole file can show."""

    def __init__(self, table: Table, indices: tuple[int, ...], options: ReadOptions, parent: int | None = None) -> None:
        self.table, self.indices, self.options, self.parent = table, indices, options, parent
        self._is_one_hot = len(indices) > 1 and is_one_hot(table, indices)
        self.findings: list[Finding] = []
        self.multi_label = bool(options.label_separator and indices)
        """A list or a separator makes it so. The other forms do only where some row has not exactly one label."""
        self._parsed: dict[str, Labels] = {}
        self._spellings: set[str] = set()
        self._label_keys: set[str] = set()
        self._scored: list[int] = []
        self._orphans: list[int] = []
        self._childless: list[int] = []

    def read(self, line: int, cells: Sequence[Any]) -> Labels:
        if self._is_one_hot:
            labels = self._one_hot(line, cells)
        elif len(self.indices) == 1:
            labels = self._of_cell(line, cells[self.indices[0]])
        else:
            given = [each for index in self.indices if (each := self._of_cell(line, cells[index])) is not None]
            labels = tuple(label for each in given for label in each) if given else None
        if self.parent is not None:
            labels = self._under_parent(line, cells[self.parent], labels)
        if labels and not self._spellings.issuperset(labels):
            self._spellings.update(labels)
            self._label_keys.update(map(label_key, labels))
            limits.check_label_count(len(self._label_keys), self.table.name)
        return labels

    def finish(self, rows: list[Row]) -> None:
        """Replace the labels of `rows` by their final form."""
        first_lines = {row.labels: row.line for row in reversed(rows)}
        if decoded := self._multi_hot(first_lines) or self._bare_lists(first_lines):
            _relabel(rows, decoded)
        self._read_empty_lists(rows)
        self._merge_spellings(rows)
        combinations = {row.labels for row in rows} - {None}
        names = sorted({label for labels in combinations for label in labels or ()})
        self.multi_label |= any(len(labels or ()) != 1 for labels in combinations)
        if self._scored:
            message = "The labels of {} are scores, not 0 or 1. A label is read as applying from 0.5 up."
            self._note("label_scores", message, self._scored)
        self._note("parent_column", "There is a label and no parent in {}, so the label stands alone.", self._orphans)
        self._note(
            "parent_column", "There is a parent and no label in {}, which counts as unlabelled.", self._childless
        )
        if separator := self.options.label_separator:
            self.findings += _cut_labels(combinations, separator)
        elif not self.multi_label:
            self.findings += _joined_labels(names)
        self.multi_label |= self.options.multi_label

    def _read_empty_lists(self, rows: list[Row]) -> None:
        """They say that no label applies, unless nobody seems to have read their texts."""
        empty = [at for at, row in enumerate(rows) if row.labels == ()]
        unread = empty if self.options.empty_list == "unlabelled" else []
        # With one label, an empty list is the only way to say no.
        if empty and not self.options.empty_list and len({name for row in rows for name in row.labels or ()}) != 1:
            unread = self._never_read(rows, empty)
            message = "For {}, the file lists no label, and nobody seems to have read them, so they are unlabelled. "
            message += "If none of the labels applies to them, pass --empty-list none."
            self._note("empty_list", message, [rows[at].line for at in unread])
            message = "For {}, the file lists no label, which counts as “none applies”. "
            message += "If nobody has read those texts yet, pass --empty-list unlabelled."
            self._note("empty_list", message, [rows[at].line for at in empty[: len(empty) - len(unread)]])
        for at in unread:
            rows[at] = replace(rows[at], labels=None)

    def _never_read(self, rows: list[Row], empty: list[int]) -> list[int]:
        """All of them in doccano's export. In another file, the run at its end, if that is too long for chance."""
        if self.table.label_columns or any(row.labels is None for row in rows):  # It has another way to say so.
            return []
        if set(self.table.columns) >= _DOCCANO_COLUMNS:
            return empty
        reached = next((at + 1 for at in reversed(range(len(rows))) if rows[at].labels), 0)
        run, labels = len(rows) - reached, [row.labels for row in rows]
        if reached and len([*groupby(labels)]) == len({*labels}):  # It is only sorted by label.
            return []
        usual_share = (len(empty) - run + 1) / (reached + 2)
        return empty[-run:] if run >= _SHORTEST_RUN and usual_share**run < _BY_CHANCE else []

    def _of_cell(self, line: int, cell: Any) -> Labels:
        if type(cell) is str and cell in self._parsed:
            return self._parsed[cell]
        scored = len(self._scored)
        labels = self._parse(line, cell)
        if type(cell) is str and len(self._scored) == scored:
            self._parsed[cell] = labels
        return labels

    def _under_parent(self, line: int, cell: Any, labels: Labels) -> Labels:
        """A label that names a parent already keeps it."""
        parents = self._names(line, value if isinstance(value := cell_value(cell), list) else [value])
        if len(parents) > 1:
            cause = f"Row {line:,} of {self.table.name} has {quoted(cell_text(cell))} for its parent."
            raise InputError("Several parents", cause, "Give --parent-column a column with one value in each row.")
        if parents and labels is None:
            self._childless.append(line)
        if not parents and any(PARENT_MARK not in label for label in labels or ()):
            self._orphans.append(line)
        if not parents or not labels:
            return labels
        return tuple(
            each if PARENT_MARK in each else parents[0].strip() + PARENT_MARK + each.strip() for each in labels
        )

    def _parse(self, line: int, cell: Any) -> Labels:
        value = _unwrapped(without_connection(cell_value(cell)))
        if isinstance(value, dict):
            return self._of_object(line, value)
        if isinstance(value, list):
            if len(value) == 1 and isinstance(value[0], dict) and value[0].keys() & {"choices", "taxonomy"}:
                return self._of_object(line, value[0])
            self.multi_label = True
            if any(isinstance(item, float) and 0 < item < 1 for item in value):
                raise self._not_a_label(line, cell, "Those look like scores. Write 1 where a label applies, else 0.")
            return self._names(line, value)
        if separator := self.options.label_separator:
            return self._names(line, split_labels(cell_text(cell), separator)) or None
        if isinstance(cell, str) and cell.startswith("[") and re.search(r"\d\.?,? \.\.\.,? \d", cell):
            raise self._not_a_label(line, cell, "numpy left out the middle of it. Save each array with .tolist().")
        return self._names(line, [cell]) or None

    def _of_object(self, line: int, value: dict[Any, Any]) -> Labels:
        """Label Studio's choices and taxonomy, spaCy's score for each label, or an object with a name."""
        if isinstance(name := _name_of(value), str):
            return self._names(line, [name]) or None
        if isinstance(value.get("choices"), list):
            return self._names(line, value["choices"])
        if isinstance(paths := value.get("taxonomy"), list) and all(isinstance(path, list) for path in paths):
            return self._names(line, [PARENT_MARK.join(map(cell_text, path)) for path in paths])
        if isinstance(value.get("cats"), dict):
            value = value["cats"]
        scores = {name: score for name, score in value.items() if score is not None}
        if not all(isinstance(score, int | float) and 0 <= score <= 1 for score in scores.values()):
            raise self._not_a_label(line, value)
        if any(0 < score < 1 for score in scores.values()):
            self._scored.append(line)
        return self._names(line, [name for name, score in scores.items() if score >= 0.5]) if scores else None

    def _names(self, line: int, items: list[Any]) -> tuple[str, ...]:
        items = list(map(_name_of, items))
        if any(isinstance(item, dict | list | tuple) for item in items):
            raise self._not_a_label(line, items)
        return tuple(storable(name) for name in map(cell_text, items) if name.strip())

    def _one_hot(self, line: int, cells: Sequence[Any]) -> Labels:
        """The names of the columns that say yes. A row that fills none of them is unlabelled."""
        given = {self.table.columns[index]: text for index in self.indices if (text := cell_text(cells[index]).strip())}
        for name, text in given.items():
            if cell_flag(text) is None:
                cause = f"Row {line:,} of {self.table.name} has {quoted(text)} under {quoted(name)}."
                advice = "Most cells of these columns say yes or no, so each must hold 1 or 0. Fix that cell."
                raise InputError("Not a one-hot column", cause, advice)
        return tuple(name for name, text in given.items() if cell_flag(text)) if given else None

    def _multi_hot(self, first_lines: dict[Labels, int]) -> dict[Labels, Labels]:
        """Lists of 0 and 1 mark positions, unless they can only be sets of the labels `0` and `1`."""
        if not self._spellings or not all(name.casefold() in _BITS for name in self._spellings):
            return {}
        lists = sorted((line, labels) for labels, line in first_lines.items() if labels)
        widths = {len(labels) for _, labels in lists}
        if widths != {2} and all(len(set(labels)) == len(labels) for _, labels in lists):
            return {}
        width = len(lists[0][1])
        for line, labels in lists:
            if len(labels) != width:
                cause = f"Row {line:,} of {self.table.name} has a list of {len(labels):,} values, not {width:,}."
                raise InputError("Uneven multi-hot lists", cause, "Give each list a 0 or a 1 for every label.")
        limits.check_label_count(width, self.table.name)
        self.multi_label = False
        message = f"The lists of 0 and 1 are read as multi-hot, so the labels are their positions, 0 to {width - 1}."
        self.findings.append(Finding("multi_hot", message))
        return {labels: tuple(str(at) for at, bit in enumerate(labels) if _BITS[bit.casefold()]) for _, labels in lists}

    def _bare_lists(self, first_lines: dict[Labels, int]) -> dict[Labels, Labels]:
        """Spark and Java print `[a, b]`. Alone, `[a]` may as well be a label's own name."""
        cells = {labels: labels[0].strip() for labels in first_lines if labels and len(labels) == 1}
        is_list = () in first_lines or any("," in cell for cell in cells.values())
        if not cells or not is_list or not all(map(_BRACKETED.fullmatch, cells.values())):
            return {}
        self.multi_label = True
        return {labels: tuple(filter(None, map(str.strip, cell[1:-1].split(",")))) for labels, cell in cells.items()}

    def _merge_spellings(self, rows: list[Row]) -> None:
        """Labels that differ only in case or spacing become one, spelled as most rows have it."""
        combinations = Counter(row.labels for row in rows)
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for labels, count in combinations.items():
            for label in labels or ():
                spellings[label_key(label)][label] += count
        chosen = {}
        merges = []
        for counts in spellings.values():
            name = max(counts, key=lambda spelling: (counts[spelling], is_normalized("NFKC", spelling))).strip()
            chosen.update(dict.fromkeys(counts, name))
            if len(counts) > 1:
                merges.append(f"{listing([f'“{spelling}”' for spelling in counts])} as “{name}”")
        if merges:
            lines = [row.line for row in rows if any(chosen[label] != label for label in row.labels or ())]
            message = f"Labels that differ only in case or spaces are read as one: {'; '.join(merges[:8])}"
            message += f"; and {len(merges) - 8:,} more." if len(merges) > 8 else "."
            self.findings.append(Finding("similar_labels", message, tuple(lines[:ROWS_NAMED])))
        _relabel(
            rows, {labels: tuple(sorted({chosen[label] for label in labels})) for labels in combinations if labels}
        )

    def _note(self, kind: str, message: str, lines: list[int]) -> None:
        self.findings += about_rows(kind, message, lines)

    def _not_a_label(self, line: int, cell: Any, advice: str = "") -> InputError:
        cause = f"Row {line:,} of {self.table.name} has {quoted(cell_text(cell))} for its label."
        usual = "A label is a string or a number, and several go in a flat list. Check --label-column."
        return InputError("Not a label", cause, advice or usual)


def is_one_hot(table: Table, indices: Sequence[int]) -> bool:
    """Whether several label columns each say yes or no. If not, each holds a label's name, as Jira's do."""
    cells = (cell_text(cells[index]).strip() for _, cells in table.scan() for index in indices)
    flags = [cell_flag(cell) is not None for cell in islice(filter(None, cells), HEAD_ROWS)]
    return 2 * sum(flags) >= len(flags)


def _unwrapped(value: Any) -> Any:
    """The list in an object that says it is one, as Intercom's `{"type": "tag.list", "tags": [...]}` does."""
    if isinstance(value, dict) and str(value.get("type")).rpartition(".")[2] == "list":
        return next((each for each in value.values() if isinstance(each, list)), value)
    return value


def _name_of(item: Any) -> Any:
    """An API's `{"id": 7, "name": "bug"}` is `bug`. A marked span and a model's guess are no label of the text."""
    if not isinstance(item, dict) or item.keys() & {"start", "score", "confidence"}:
        return item
    return next((item[key] for key in _NAME_KEYS if isinstance(item.get(key), str)), item)


def _relabel(rows: list[Row], changes: Mapping[Labels, Labels]) -> None:
    for index, row in enumerate(rows):
        if (labels := changes.get(row.labels, row.labels)) != row.labels:
            rows[index] = replace(row, labels=labels)


def _cut_labels(combinations: set[Labels], separator: str) -> list[Finding]:
    """A form's option `Yes, every day` is cut into parts that never occur without each other."""
    company: dict[str, set[str]] = {}
    for labels in combinations:
        for label in labels or ():
            company.setdefault(label, set(labels or ())).intersection_update(labels or ())
    groups = {tuple(sorted(other for other in others if label in company[other])) for label, others in company.items()}
    if separator.strip() not in (",", ";", "/") or not (cut := sorted(group for group in groups if len(group) > 1)):
        return []
    message = (
        f"{listing([quoted(label) for label in cut[0]], 4)} only ever occur together, so they may be one label with "
        f"{quoted(separator)} in it. If so, take that out of the label's name, or put the part that has it in brackets."
    )
    return [Finding("label_separator", message)]


def _joined_labels(labels: list[str]) -> list[Finding]:
    """Labels such as `billing|login`, where a part also stands alone or, in a list, in another label."""
    known = set(labels)
    for separator in [*SEPARATORS, " "]:
        parts = {label: names for label in labels if len(names := split_labels(label, separator)) > 1}
        uses = Counter(name for names in parts.values() for name in names)
        joined = [
            label
            for label, names in parts.items()
            if all(names)
            and (
                set(names) <= {"0", "1"}
                or (known.issuperset(names) if separator == " " else known.intersection(names))
                or (separator in "|;,#" and all(uses[name] > 1 for name in names))
            )
        ]
        if joined:
            message = (
                f"{listing([quoted(label) for label in joined], 3)} may be several labels in one cell. "
                f"If so, pass --label-separator '{separator}'."
            )
            return [Finding("label_separator", message)]
    return []
