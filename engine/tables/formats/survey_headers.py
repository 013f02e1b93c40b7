"""Headers of two or three rows, as survey tools write them: a name, then a question or an option, then metadata."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from topotext.engine.tables.cells import cell_text, label_key
from topotext.engine.tables.columns import OPTION_MARK, plain_name
from topotext.engine.tables.contents import is_categorical, is_code, is_prose
from topotext.engine.tables.table import Record

ENOUGH_SIGNS = 3
_OPEN_ANSWER = "open ended response"
_QUESTION_NUMBER = re.compile(r"[QV]\d")
_RESPONDENT = re.compile(r"respon(se|dent) ?id", re.IGNORECASE)


def stacked_header(head: list[Record], likeliest: Record) -> list[Record]:
    """The header's rows if it has several. `likeliest` is the best single header, which may be any of them, or data."""
    untitled = [row for row in head if row == likeliest or any(_texts(row[1], len(row[1]))[1:])]
    return _adjacent_header(untitled, likeliest) or _adjacent_header(head, likeliest)


def _adjacent_header(head: list[Record], likeliest: Record) -> list[Record]:
    for index, (upper, lower) in enumerate(pairwise(head[: head.index(likeliest) + 2])):
        width = max(len(upper[1]), len(lower[1]))
        if width > max(len(upper[1]), len(head[-1][1])) or upper[1] == lower[1]:
            continue
        names, second, *below = (_texts(cells, width) for _, cells in head[index:])
        if sum(map(bool, names)) < 2 or not below:
            continue
        for count, (cells, later) in enumerate(zip([second, below[0]], [below[0], *below[1:2]], strict=False), 2):
            if _is_metadata(cells) and not _is_metadata(later):
                return head[index : index + count]
        columns = [[cell for cell in column if cell] for column in zip(*below, strict=True)]
        # A title has a header below it too, but one that lists no options, and names more columns than it does.
        is_no_title = (
            upper == likeliest
            or _OPEN_ANSWER in map(plain_name, second)
            or any(map(_is_option, second, columns))
            or (
                any(map(_repeats, names, second))
                and all(name or not cell for name, cell in zip(names, second, strict=True))
            )
        )
        if is_no_title and _is_survey(names, second, columns) and _continues_header(names, second, columns, len(below)):
            return [upper, lower]
    return []


def column_names(rows: Sequence[Sequence[Any]]) -> list[str]:
    """By the first row. A question that spans several columns is followed by each one's option."""
    names = _texts(rows[0], len(rows[0]))
    options = _texts(rows[1], len(names)) if len(rows) > 1 else []
    spanned = {index for index, option in enumerate(options) if option and not names[index]}
    named, question = list(names), ""
    for index, option in enumerate(options):
        question = names[index] or question
        if option and {index, index + 1} & spanned:
            named[index] = OPTION_MARK.join(filter(None, [question, option]))
    return named


def _texts(cells: Sequence[Any], width: int) -> list[str]:
    return [*(" ".join(cell_text(cell).split()) for cell in cells[:width]), *[""] * (width - len(cells))]


def _is_metadata(cells: list[str]) -> bool:
    return any(cell.startswith('{"ImportId"') for cell in cells)


def _is_survey(names: list[str], cells: list[str], columns: list[list[str]]) -> bool:
    """Whether the two rows have something that a survey tool writes. No other table loses a row, however odd."""
    return any(
        _QUESTION_NUMBER.match(name)
        or _RESPONDENT.fullmatch(name)
        or plain_name(cell).endswith(_OPEN_ANSWER)
        or (name.endswith(("?", "？", "؟")) and not cells[0])
        or (" " in cell and cell.replace(" ", "").casefold() == name.casefold())
        or (not name and index > 0 and _is_option(cell, values))
        for index, (name, cell, values) in enumerate(zip(names, cells, columns, strict=True))
    )


def _repeats(name: str, cell: str) -> bool:
    """As `Start Date` under `StartDate`."""
    return bool(cell) and plain_name(name).replace(" ", "") == plain_name(cell).replace(" ", "")


def _is_option(cell: str, values: list[str]) -> bool:
    """A ticked option is written as its own name."""
    return 3 * sum(label_key(value) == label_key(cell) for value in values) > 2 * len(values)


def _continues_header(names: list[str], cells: list[str], columns: list[list[str]], rows: int) -> bool:
    """Each cell that is unlike those below it is a sign of a header, and each that is like them a sign of data."""
    signs, lacks_a_code, words_over_codes = 0, False, 0
    for name, cell, values in zip(names, cells, columns, strict=True):
        has_codes = bool(values) and sum(map(is_code, values)) >= 0.9 * len(values)
        if not cell:
            is_always_given = has_codes and len(values) == rows
            lacks_a_code |= is_always_given
            signs += is_always_given and bool(_RESPONDENT.fullmatch(name))
        elif _is_option(cell, values):
            signs += 1 if not name else -(len(values) == rows)
        elif cell in values or (has_codes and is_code(cell)):
            signs -= 2
        elif plain_name(cell).endswith(_OPEN_ANSWER):
            signs += ENOUGH_SIGNS
        elif _repeats(name, cell) or plain_name(cell) == "response":
            signs += 4 if has_codes else 2
        elif _QUESTION_NUMBER.match(name) and cell.endswith("?"):
            signs += 1 if is_prose(values) else 2
        elif has_codes:
            words_over_codes += 1
        elif is_prose(values):
            signs += -1 if is_prose([cell]) else 1
        else:
            signs += is_categorical(values) or not name
    # A first row of data may lack its id, or have one `n/a`.
    return signs + lacks_a_code + max(0, 2 * words_over_codes - 1) >= ENOUGH_SIGNS
