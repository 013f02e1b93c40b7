"""Which columns hold the text, the label, the id and the split."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, islice
from typing import Any

from msgspec import Struct

from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding, SplitName
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.contents import are_flags, first_values, is_categorical, is_prose, is_structured, is_worded
from topotext.engine.tables.table import Table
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
ORIGIN_COLUMN = "topotext_origin"
"""In an export, it says how each label came."""
FLAGS_SHOWN = 30
NAME_CHARACTERS = 200
OPTION_MARK = " - "
"""Between a survey's question and one of its options, in the name of that option's column."""
_ABOUT_LABELS = {"is", "has", "multi", "single", "n", "no", "num", "number"}


class Columns(Struct, frozen=True):
    """The place of each column among a row's cells."""

    text: tuple[int, ...]
    label: tuple[int, ...] = ()
    """Several are one-hot, or each hold a label."""
    id: int | None = None
    split: int | None = None
    findings: tuple[Finding, ...] = ()
    parent: int | None = None
    origin: int | None = None


def plain_name(name: str) -> str:
    """`TicketID`, `ticket_id` and ` Ticket Id ` are one name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold())) or name.strip()


def is_column_name(cell: Any, options: ReadOptions, usual: bool = True) -> bool:
    """Whether a cell is a name that a header would hold: one that was asked for, or a `usual` one."""
    if not isinstance(cell, str) or len(cell) > NAME_CHARACTERS:
        return False
    name = plain_name(cell)
    if usual and (_is_one_of(name, TEXT_NAMES | LABEL_NAMES | ID_NAMES) or name == SPLIT_COLUMN):
        return True
    return any(name == plain_name(column) for column in asked_columns(options))


def asked_columns(options: ReadOptions) -> list[str]:
    return [name for names in options.named_columns().values() for name in names]


def options_that_fit(options: ReadOptions, table: Table) -> ReadOptions:
    """Without the columns that the table lacks."""
    lacking = {key for key, names in options.named_columns().items() if not (names and has_columns(table, names))}
    return ReadOptions(**{key: value for key, value in options.given().items() if key not in lacking})


def is_text_name(name: str) -> bool:
    return _is_one_of(plain_name(name), TEXT_NAMES)


def is_label_name(cell: Any) -> bool:
    return isinstance(cell, str) and _is_one_of(plain_name(cell[:200]), LABEL_NAMES)


def find_text_columns(table: Table, options: ReadOptions, preferred: tuple[str, ...] = ()) -> tuple[int, ...]:
    """The columns asked for, else the preferred ones where the table has them all, else the obvious one."""
    if options.text_column:
        return _indices_of(table, options.text_column, "--text-column", distinct=False)
    for names in (preferred, table.text_columns):
        if names and has_columns(table, names):
            return tuple(_matches(table, name)[0] for name in names)

    reserved = (*asked_columns(options), *table.label_columns)
    taken = {index for name in reserved for index in _matches(table, name)}
    free = [index for index in range(len(table.columns)) if index not in taken]
    candidates = free if len(table.columns) == 1 else _text_candidates(table, free)
    if len(candidates) != 1:
        could = f": it could be {_names(table, candidates)}" if 1 < len(candidates) < len(table.columns) else ""
        advice = f"Name it with --text-column{could}. Repeat the flag to join several, such as a subject and a body."
        raise InputError("Which column holds the text?", _columns_are(table), advice)
    return tuple(candidates)


def _text_candidates(table: Table, free: list[int]) -> list[int]:
    """Content comes before names, since `Time to first response` has a text's name and holds `2:18`."""
    called = _called(table, free, {"text"})
    first = [cell_text(cells[index]).strip() for _, cells in islice(table.scan(), 20) for index in called]
    if called and is_worded(list(filter(None, first))):
        return called
    values = first_values(table)
    filled = [index for index in free if not all(map(is_structured, values[index]))]
    prose = [index for index in filled if is_prose(values[index])]
    # `about 2 hours` and `about 5 hours` are one phrase with a number in it.
    prose = [index for index in prose if is_prose([re.sub(r"\d+", "0", each) for each in values[index]])] or prose
    worded = [index for index in filled if index in prose or is_worded(values[index])]
    if called:
        return called if {*called} & {*worded} else [*called, *prose]
    named = _outermost(table, _ending_in(table, worded, TEXT_NAMES))
    if both := [index for index in named if index in prose]:
        most = max(len(values[index]) for index in both)  # An `Agent note` in a few rows is not the tickets' text.
        return sorted({*both, *(index for index in _outermost(table, prose) if len(values[index]) > 2 * most)})
    if prose:
        return sorted({*_outermost(table, prose), *(index for index in named if not is_categorical(values[index]))})
    others = [index for index in worded if not is_column_name(table.columns[index], ReadOptions())]
    # Where nothing is worded, only a column's whole name counts: `message`, but not `first response`.
    alone = worded if len(free) == 1 and not _called(table, free, ID_NAMES) else []
    return named or alone or others or _called(table, free, TEXT_NAMES)


def find_columns(table: Table, options: ReadOptions) -> Columns:
    text = find_text_columns(table, options)
    label = _indices_of(table, options.label_columns, "--label-column")
    parents = (column_index(table, options.parent_column, "--parent-column"),) if options.parent_column else ()
    for (one, its), (other, others) in combinations({"text": text, "label": label, "parent": parents}.items(), 2):
        if both := {*its} & {*others}:
            cause = f"{quoted(table.columns[min(both)])} is given as both the {one} and the {other}."
            raise InputError("One column for two things", cause, f"Check --{one}-column and --{other}-column.")
    free = [index for index in range(len(table.columns)) if index not in {*text, *label, *parents}]
    split = next(iter(_called(table, free, {SPLIT_COLUMN})), None)
    origin = next((index for index in free if table.columns[index] == ORIGIN_COLUMN), None)
    ids = [index for index in free if table.columns[index] == table.id_column]
    ids = ids or _called(table, free, {"id"}) or _outermost(table, _called(table, free, ID_NAMES))
    row_id = column_index(table, options.id_column, "--id-column") if options.id_column else next(iter(ids), None)
    findings = [*_twins(table, text, "--text-column"), *_twins(table, label, "--label-column")]
    if options.label_column is None:
        label, doubt = _find_label(table, [index for index in free if index not in (split, row_id, origin)])
        findings += [Finding("label_column", doubt)] if doubt else []
    if parents and not label:
        raise InputError("Which column holds the label?", _columns_are(table), "--parent-column needs --label-column.")
    return Columns(text, label, row_id, split, tuple(findings), next(iter(parents), None), origin)


def _twins(table: Table, chosen: tuple[int, ...], flag: str) -> list[Finding]:
    """Jira repeats a column for each of a row's labels or comments."""
    names = {_unnumbered(table, index) for index in chosen}
    others = [
        index for index in range(len(table.columns)) if index not in chosen and _unnumbered(table, index) in names
    ]
    if not others:
        return []
    message = (
        f"The file has another column called {quoted(_unnumbered(table, others[0]))}, which is not read. "
        f"To read them all, pass {_flags(table, sorted([*chosen, *others]), flag)}."
    )
    return [Finding("repeated_column", message)]


def _find_label(table: Table, free: list[int]) -> tuple[tuple[int, ...], str]:
    """The label's columns, if any, and what to tell the user where that is not certain."""
    free = [index for index in free if not plain_name(table.columns[index]).startswith("predicted ")]
    certain = [index for index in free if table.columns[index] in table.label_columns]
    certain = certain or _called(table, free, {"label"})
    if len(certain) == 1 or table.states_labels:
        return tuple(certain), ""
    values = first_values(table)
    free = [index for index in free if not _is_about_labels(table.columns[index], values[index])]
    filled = [index for index in free if values[index]]
    categorical = [index for index in filled if is_categorical(values[index])]
    one_hot = _one_hot_advice(table, [index for index in filled if are_flags(values[index])])
    rows = max(map(len, values))
    likely = [index for index in free if _may_be_labels(values[index], rows) or _called(table, [index], LABEL_NAMES)]
    named = certain or _outermost(table, _ending_in(table, likely, LABEL_NAMES))
    named = named or [index for index in categorical if names_a_label(table.columns[index])]
    if len(named) > 1 and len({_unnumbered(table, index) for index in named}) == 1:
        return tuple(named), f"The {len(named):,} columns called {_names(table, named[:1])} are all read as labels."
    if len(named) > 1:
        advice = f"Name it with --label-column: it could be {_names(table, named)}.{one_hot}"
        raise InputError("Which column holds the label?", _columns_are(table), advice)
    if named:
        others = [index for index in categorical if index not in named]
        doubt = (
            f"{_names(table, named)} is read as the label because of its name, but {_names(table, others)} "
            f"could also be. Name the right one with --label-column.{one_hot}"
        )
        return tuple(named), doubt if others else ""
    if len(filled) == 1 and categorical:
        doubt = f"{_names(table, filled)} is the only other column, so it is read as the label."
        return tuple(filled), f'{doubt} If it is not one, pass --label-column "".'
    doubt = f"No column is clearly the label. {_columns_are(table)} If one holds labels, name it with --label-column."
    return (), doubt + one_hot if filled else ""


def names_a_label(column: str) -> bool:
    """As `category`, `product_category` and `category.name` do."""
    name = plain_name(column)
    return _is_one_of(name.removesuffix(" name").rpartition(" ")[2], LABEL_NAMES) and "predicted" not in name


def _is_about_labels(column: str, values: Sequence[str]) -> bool:
    """As `multi_label` and `num_labels` are, where they hold a flag or a count."""
    first, _, rest = plain_name(column).partition(" ")
    return first in _ABOUT_LABELS and names_a_label(rest) and (are_flags(values) or not is_worded(values))


def _may_be_labels(values: Sequence[str], rows: int) -> bool:
    """Not one value in every row, nor a new one in each, as an `SLA target` or an `Asset tag` has."""
    distinct = len(set(values))
    return not (distinct == 1 and len(values) == rows > 4) and not (
        distinct == len(values) >= 20 and not is_worded(values)
    )


def _flags(table: Table, indices: list[int], flag: str) -> str:
    flags = " ".join(f"{flag} {shlex.quote(table.columns[index])}" for index in indices[:FLAGS_SHOWN])
    return flags + " and so on" * (len(indices) > FLAGS_SHOWN)


def _one_hot_advice(table: Table, indices: list[int]) -> str:
    flags = _flags(table, indices, "--label-column")
    return f" If each yes-or-no column is a label (one-hot), pass {flags}." if len(indices) > 1 else ""


def _names(table: Table, indices: list[int]) -> str:
    return listing([quoted(table.columns[index], NAME_CHARACTERS) for index in indices], conjunction="or")


def has_columns(table: Table, names: Sequence[str]) -> bool:
    return all(len(_matches(table, name)) == 1 or _options_of(table, name) for name in names)


def _matches(table: Table, name: str) -> list[int]:
    """By its name, or else by what a survey's second header row calls it. A nested object is its `name`."""
    if name in table.columns:
        return [table.columns.index(name)]
    for names in (table.columns, *table.header[1:2]):
        if found := [index for index, each in enumerate(names) if plain_name(cell_text(each)) == plain_name(name)]:
            return found
    return [table.columns.index(f"{name}.name")] if f"{name}.name" in table.columns else []


def _options_of(table: Table, question: str) -> list[int]:
    """The columns of a survey's question that has one for each option."""
    return [index for index, each in enumerate(_questions(table)) if each and plain_name(each) == plain_name(question)]


def _questions(table: Table) -> list[str]:
    return [column.rpartition(OPTION_MARK)[0] if len(table.header) > 1 else "" for column in table.columns]


def column_index(table: Table, name: str, flag: str) -> int:
    return _indices_of(table, [name], flag)[0]


def _indices_of(table: Table, names: Sequence[str], flag: str, distinct: bool = True) -> tuple[int, ...]:
    """A name that is given again means the next column of that name, if there is one."""
    indices: list[int] = []
    for name in names:
        if len(found := _matches(table, name)) != 1 and not (found := _options_of(table, name)):
            raise InputError(f"No column {quoted(name)}", _columns_are(table), f"Give one of them to {flag}.")
        if found[0] in indices:
            twins = (at for at in range(len(table.columns)) if _unnumbered(table, at) == table.columns[found[0]])
            found = [at for at in twins if at not in indices][:1] or found * (not distinct)
        indices += found
    return tuple(indices)


def _columns_are(table: Table) -> str:
    """In full, so that they can be typed. A survey's question stands for the columns of all its options."""
    questions = _questions(table)
    sizes = Counter(filter(None, questions))
    shown = (each if sizes[each] > 1 else name for each, name in zip(questions, table.columns, strict=True))
    names = listing([quoted(column, NAME_CHARACTERS) for column in dict.fromkeys(shown)], 40)
    return f"{table.name} has the {'column' if len(table.columns) == 1 else 'columns'} {names}."


def _is_one_of(name: str, names: set[str]) -> bool:
    return name in names or name.removesuffix("s") in names


def _unnumbered(table: Table, index: int) -> str:
    """A column's name without the number that it got for being repeated, here or from pandas."""
    name = re.sub(r"[_.]\d+$", "", table.columns[index])
    return name if name != table.columns[index] and name in table.columns else table.columns[index]


def _called(table: Table, indices: list[int], names: set[str]) -> list[int]:
    """A repeated name counts each time, so that neither column is chosen in silence."""
    return [index for index in indices if _is_one_of(plain_name(_unnumbered(table, index)), names)]


def _outermost(table: Table, indices: list[int]) -> list[int]:
    """A record's own fields come before those that are nested in them."""
    return [index for index in indices if index < len(table.columns) - table.nested] or indices


def _ending_in(table: Table, indices: list[int], names: set[str]) -> list[int]:
    """As in `Ticket description` and `product_category`."""
    return [index for index in indices if _is_one_of(plain_name(_unnumbered(table, index)).rpartition(" ")[2], names)]
