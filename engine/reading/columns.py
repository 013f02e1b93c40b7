"""Which columns hold the text, the label, the id and the split."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from topotext.engine.errors import InputError
from topotext.engine.reading.cells import cell_flag, cell_text, cell_value
from topotext.engine.reading.tables import Table
from topotext.engine.records.datasets import Finding, SplitName
from topotext.engine.settings import ReadOptions
from topotext.engine.wording import listing, quoted

TEXT_NAMES = {"text", "message", "body", "content", "sentence", "review", "comment", "description", "utterance"}
TEXT_NAMES |= {"tweet", "question", "query", "title", "subject", "abstract", "summary", "feedback", "document"}
TEXT_NAMES |= {"headline", "post", "phrase", "response", "answer", "input", "prompt", "request", "note"}
LABEL_NAMES = {"label", "category", "categories", "class", "classes", "intent", "tag", "topic", "sentiment", "target"}
LABEL_NAMES |= {"cats"}
ID_NAMES = {"id", "uuid", "guid", "ticket id", "message id", "case id", "row id", "review id", "tweet id"}
SPLIT_COLUMN = "split"
SPLIT_NAMES: dict[str, SplitName] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("unlabelled", "unlabeled"), "unlabelled"),
}
FLAGS_SHOWN = 30


class Columns(Struct, frozen=True):
    """The place of each column among a row's cells."""

    text: tuple[int, ...]
    label: tuple[int, ...] = ()
    """Several only where they are one-hot."""
    id: int | None = None
    split: int | None = None
    findings: tuple[Finding, ...] = ()


def plain_name(name: str) -> str:
    """`TicketID`, `ticket_id` and ` Ticket Id ` are one name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold())) or name.strip()


def is_column_name(cell: Any, options: ReadOptions, usual: bool = True) -> bool:
    """Whether a cell is a name that a header would hold: one that was asked for, or a `usual` one."""
    if not isinstance(cell, str) or len(cell) > 200:
        return False
    name = plain_name(cell)
    if usual and (_is_one_of(name, TEXT_NAMES | LABEL_NAMES | ID_NAMES) or name == SPLIT_COLUMN):
        return True
    asked = [*options.text_column, *options.label_columns, options.id_column]
    return any(name == plain_name(column) for column in asked if column)


def is_label_name(cell: Any) -> bool:
    return isinstance(cell, str) and _is_one_of(plain_name(cell[:200]), LABEL_NAMES)


def find_text_columns(table: Table, options: ReadOptions, preferred: tuple[str, ...] = ()) -> tuple[int, ...]:
    """The columns asked for, else the preferred ones where the table has them all, else the obvious one."""
    if options.text_column:
        return tuple(_place_of(table, name, "--text-column") for name in options.text_column)
    if preferred and has_columns(table, preferred):
        return tuple(_matches(table, name)[0] for name in preferred)

    reserved = (*options.label_columns, *table.label_columns, options.id_column)
    taken = {index for name in reserved if name for index in _matches(table, name)}
    free = [index for index in range(len(table.columns)) if index not in taken]
    candidates = _called(table, free, {"text"})
    if not candidates:
        values = _values(table)
        filled = [index for index in free if not all(map(_is_structured, values[index]))]
        named = _ending_in(table, filled or free, TEXT_NAMES)
        prose = [index for index in filled if is_prose(values[index])]
        others = [index for index in filled if not is_column_name(table.columns[index], ReadOptions())]
        candidates = [index for index in named if index in prose] or named or prose or others
        if len(free) == 1 and (len(table.columns) == 1 or not _called(table, free, ID_NAMES)):
            candidates = free
    if len(candidates) != 1:
        advice = "Name it with --text-column. Repeat the flag to join several, such as a subject and a body."
        raise InputError("Which column holds the text?", _columns_are(table), advice)
    return tuple(candidates)


def find_columns(table: Table, options: ReadOptions) -> Columns:
    text = find_text_columns(table, options)
    label = tuple(dict.fromkeys(_place_of(table, name, "--label-column") for name in options.label_columns))
    if both := [index for index in label if index in text]:
        cause = f"{quoted(table.columns[both[0]])} is given as both the text and the label."
        raise InputError("One column for two things", cause, "Check --text-column and --label-column.")
    free = [index for index in range(len(table.columns)) if index not in text and index not in label]
    split = next(iter(_called(table, free, {SPLIT_COLUMN})), None)
    ids = _called(table, free, {"id"}) or _called(table, free, ID_NAMES)
    row_id = _place_of(table, options.id_column, "--id-column") if options.id_column else next(iter(ids), None)
    findings: tuple[Finding, ...] = ()
    if options.label_column is None:
        found, doubt = _find_label(table, [index for index in free if index not in (split, row_id)])
        label = () if found is None else (found,)
        findings = (Finding("label_column", doubt),) if doubt else ()
    return Columns(text, label, row_id, split, findings)


def _find_label(table: Table, free: list[int]) -> tuple[int | None, str]:
    """The label's column, if any, and what to tell the user where it is not certain."""
    free = [index for index in free if not plain_name(table.columns[index]).startswith("predicted ")]
    certain = [index for index in free if table.columns[index] in table.label_columns]
    certain = certain or _called(table, free, {"label"})
    if len(certain) == 1:
        return certain[0], ""
    values = _values(table)
    filled = [index for index in free if values[index]]
    categorical = [index for index in filled if _is_categorical(values[index])]
    one_hot = _one_hot_advice(table, [index for index in filled if _is_one_hot(values[index])])
    named = certain or _ending_in(table, free, LABEL_NAMES)
    if len(named) > 1:
        advice = f"Name it with --label-column: it could be {_names(table, named)}.{one_hot}"
        raise InputError("Which column holds the label?", _columns_are(table), advice)
    if named:
        others = [index for index in categorical if index not in named]
        doubt = (
            f"{_names(table, named)} is read as the label because of its name, but {_names(table, others)} "
            f"could also be. Name the right one with --label-column.{one_hot}"
        )
        return named[0], doubt if others else ""
    if len(filled) == 1 and categorical:
        doubt = f"{_names(table, filled)} is the only other column, so it is read as the label."
        return filled[0], f'{doubt} If it is not one, pass --label-column "".'
    doubt = f"No column is clearly the label. {_columns_are(table)} If one holds labels, name it with --label-column."
    return None, doubt + one_hot if filled else ""


def _one_hot_advice(table: Table, indices: list[int]) -> str:
    flags = " ".join(f"--label-column {shlex.quote(table.columns[index])}" for index in indices[:FLAGS_SHOWN])
    more = " and so on" * (len(indices) > FLAGS_SHOWN)
    return f" If each yes-or-no column is a label (one-hot), pass {flags}{more}." if len(indices) > 1 else ""


def _names(table: Table, indices: list[int]) -> str:
    return listing([quoted(table.columns[index]) for index in indices], conjunction="or")


def has_columns(table: Table, names: Sequence[str]) -> bool:
    return all(len(_matches(table, name)) == 1 for name in names)


def _matches(table: Table, name: str) -> list[int]:
    if name in table.columns:
        return [table.columns.index(name)]
    return [index for index, column in enumerate(table.columns) if plain_name(column) == plain_name(name)]


def _place_of(table: Table, name: str, flag: str) -> int:
    matches = _matches(table, name)
    if len(matches) != 1:
        raise InputError(f"No column {quoted(name)}", _columns_are(table), f"Give one of them to {flag}.")
    return matches[0]


def _columns_are(table: Table) -> str:
    names = listing([quoted(column) for column in table.columns], 40)
    return f"{table.name} has the {'column' if len(table.columns) == 1 else 'columns'} {names}."


def _is_one_of(name: str, names: set[str]) -> bool:
    return name in names or name.removesuffix("s") in names


def _called(table: Table, indices: list[int], names: set[str]) -> list[int]:
    """A repeated name counts each time, so that neither column is chosen in silence."""
    repeated = {index: re.sub(r"_\d+$", "", table.columns[index]) for index in indices}
    spelled = {index: name if name in table.columns else table.columns[index] for index, name in repeated.items()}
    return [index for index, name in spelled.items() if _is_one_of(plain_name(name), names)]


def _ending_in(table: Table, indices: list[int], names: set[str]) -> list[int]:
    """As in `Ticket description` and `product_category`."""
    ending = [index for index in indices if _is_one_of(plain_name(table.columns[index]).rpartition(" ")[2], names)]
    return sorted({*_called(table, indices, names), *ending})


def _values(table: Table) -> list[list[str]]:
    """The cells of each column that are not empty, among the first rows."""
    head = table.head()
    return [
        [text for cells in head if (text := cell_text(cells[index]).strip())] for index in range(len(table.columns))
    ]


def is_prose(values: Sequence[str]) -> bool:
    """Mostly different values of several words. Scripts without spaces are known by their width in bytes."""
    wordy = sum(
        len(value.split(None, 3)) > 2 or len(value.encode(errors="replace")) > 2 * len(value) + 4
        for value in values
        if sum(map(str.isalpha, value[:200])) * 2 > len(value[:200]) and value[0] not in "[{"
    )
    return 2 * wordy >= len(values) and 2 * len(set(values)) > len(values)


def _is_structured(value: str) -> bool:
    return isinstance(cell_value(value), list | dict)


def _is_one_hot(values: Sequence[str]) -> bool:
    return all(cell_flag(value) is not None for value in values)


def _is_categorical(values: Sequence[str]) -> bool:
    dated = all(re.match(r"\d+[-/.]\d+[-/.]\d", value) for value in values)
    return 2 <= len(set(values)) <= 0.75 * len(values) and not dated
