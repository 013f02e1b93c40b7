"""JSON and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import storable
from topotext.engine.tables.columns import SPLIT_NAMES, is_column_name
from topotext.engine.tables.decoding import (
    BLOCK,
    LINE_CHARACTERS,
    count_lines,
    lines_of,
    open_text,
    text_of,
    unpacked_size,
)
from topotext.engine.tables.formats.grids import empty_file, grid_table
from topotext.engine.tables.formats.nested import page_records, record_lists
from topotext.engine.tables.table import Record, Table, unique_names
from topotext.engine.wording import listing, quoted

# Unlike msgspec's, this decoder takes the half surrogates and NaNs that real exports hold.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_STRUCTURE = re.compile(r"[][{},]")


def read_json(path: Path, encoding: str, options: ReadOptions, any_size: bool) -> Table:
    """Either form, whatever the file is called: a first line that is whole, with more after it, means JSON Lines."""
    if not _is_json_lines(path, encoding):
        limits.check_document_size(size := unpacked_size(path), path.name)
        if not any_size and size > min(2 * limits.TRAINING_ROWS, LINE_CHARACTERS):
            _check_document(path, encoding)
        return _document(path, encoding, options)
    if not any_size and count_lines(path) > limits.TRAINING_ROWS:
        rows = islice(filter(str.strip, lines_of(path, encoding)), limits.TRAINING_ROWS + 1)
        limits.check_row_count(sum(1 for _ in rows), path.name)

    def items() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(lines_of(path, encoding), 1):
            if line.strip():
                yield number, _decode(line, path, number)

    def records() -> Iterator[tuple[int, Any]]:
        return enumerate((record for _, page in items() for record in page_records(page, options)), 1)

    return object_table(path.name, records if _is_page(next(items(), (0, None))[1], options) else items)


def _is_page(item: Any, options: ReadOptions) -> bool:
    return page_records(item, options) not in ([], [item])


def _is_json_lines(path: Path, encoding: str) -> bool:
    with open_text(path, encoding, "replace") as file:
        lines = (line.lstrip("\ufeff") for line in iter(partial(file.readline, LINE_CHARACTERS), ""))
        first, second = islice(chain(filter(str.strip, lines), ["", ""]), 2)
    whole = first.endswith("\n")  # Decoding the cut start of a huge document would only spend memory.
    return not first or (bool(second) and (first[0] == second[0] == "{" or (whole and is_json(first))))


def is_json(line: str) -> bool:
    try:
        _DECODER.decode(line)
    except (ValueError, RecursionError):
        return False
    return True


def _check_document(path: Path, encoding: str) -> None:
    """Refuse, a block at a time, a list or a string that is certainly past a limit. The exact checks come later."""
    commas = [0]  # Of each list or object that is open.
    in_string, unbroken, held = False, 0, ""
    with open_text(path, encoding, "replace") as file:
        while block := file.read(BLOCK):
            block = _ESCAPE.sub("_", held + block)
            held = "\\" if block.endswith("\\") else ""
            parts = block.split('"')
            unbroken = unbroken + len(block) if in_string and len(parts) == 1 else 0
            if unbroken > LINE_CHARACTERS:
                raise limits.text_too_long(f"A text in {path.name}")
            for mark in _STRUCTURE.findall("".join(parts[in_string::2])):
                if mark == ",":
                    commas[-1] += 1
                elif mark in "[{":
                    commas.append(0)
                elif len(commas) > 1 and (closed := commas.pop()) > limits.TRAINING_ROWS:
                    limits.check_row_count(closed, path.name)
            limits.check_row_count(max(commas), path.name)
            in_string ^= len(parts) % 2 == 0


def _document(path: Path, encoding: str, options: ReadOptions) -> Table:
    document = _decode(text_of(path, encoding), path)
    if isinstance(document, dict) and isinstance(document.get("columns"), list) and "data" in document:
        document = [document["columns"], *_items(document["data"], options)]
    items = _items(document, options)
    if items and all(isinstance(item, list) and not _is_annotated_text(item) for item in items):
        return grid_table(path.name, lambda: enumerate(items, 1), len(items), options)
    lists = record_lists(document, options) if isinstance(document, dict) else {}
    findings: tuple[Finding, ...] = ()
    if len(lists) > 1 and items is next(iter(lists.values())):
        chosen, *others = map(quoted, lists)
        message = f"The rows are those under {chosen}, not {listing(others)}. To use others, name their --text-column."
        findings = (Finding("records", message),)
    if items and _is_page(items[0], options):
        items = [record for page in items for record in page_records(page, options)]
    return replace(object_table(path.name, lambda: enumerate(items, 1)), findings=findings)


def _items(document: Any, options: ReadOptions) -> list[Any]:
    """The rows of a document, in the shapes that programs export."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(rasa := document.get("rasa_nlu_data"), dict):
        return _items(rasa.get("common_examples", []), options)
    if isinstance(document.get("data"), dict) and "annotations" in document:  # One task of Label Studio.
        return [document]
    values = list(document.values())
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if lists and all(key.casefold() in SPLIT_NAMES for key in lists):
        return [_with_default(item, "split", split) for split, items in lists.items() for item in items]
    has_names = any(is_column_name(key, options) for key in document)
    of_objects = [value for value in lists.values() if value and isinstance(value[0], dict)]
    by_key = len(values) > 1 and all(isinstance(value, dict) for value in values) and _are_alike(values)
    by_label = len(of_objects) > 1 and len(lists) == len(values) and _are_alike([each[0] for each in of_objects])
    if "text" not in document and not by_key and not by_label:
        if found := list(record_lists(document, options).values()):
            return found[0]
        if len(of_objects) == 1:
            return of_objects[0]
    if values and len(lists) == len(values):
        if len(lists) == 1 or (has_names and len({len(value) for value in values}) == 1):
            return [dict(zip(document, cells, strict=True)) for cells in zip_longest(*values)]
        return [_with_default(item, "label", label) for label, items in lists.items() for item in items]
    if values and all(isinstance(value, dict) for value in values):
        if has_names:
            return [{name: cells.get(key) for name, cells in document.items()} for key in dict.fromkeys(chain(*values))]
        if len(values) == 1 and any(isinstance(inner, list) for inner in values[0].values()):
            return _items(values[0], options)
        return [{"id": key, **item} for key, item in document.items()]
    return [document] if document else []


def _with_default(item: Any, name: str, value: str) -> dict[str, Any]:
    """The key above a list of records does not replace what a record says itself."""
    fields = _as_object(item)
    return fields | {name: value if fields.get(name) is None else fields[name]}


def _are_alike(objects: list[dict[str, Any]]) -> bool:
    """Whether they are records of one kind, unlike the `tickets` and the `users` of one answer."""
    first = objects[0].keys()
    return all(2 * len(first & each.keys()) >= len(first | each.keys()) > 0 for each in objects[1:20])


def _is_annotated_text(item: Any) -> bool:
    """spaCy's pair, `["a text", {"cats": ...}]`."""
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], dict)


def _as_object(item: Any) -> dict[str, Any]:
    if _is_annotated_text(item):
        return {"text": item[0], **item[1]}
    if isinstance(item, list):
        return {f"column {index}": cell for index, cell in enumerate(item, 1)}
    return item if isinstance(item, dict) else {"text": item}


def object_table(name: str, items: Callable[[], Iterator[tuple[int, Any]]]) -> Table:
    # A key may first appear on the last row, as a label does in a file that is half labelled.
    keys: dict[str, Any] = {}
    count = 0
    for _, item in items():
        keys.update(_as_object(item))
        limits.check_column_count(len(keys), name)
        count += 1
    if not keys:
        raise empty_file(name)

    def scan() -> Iterator[Record]:
        for line, item in items():
            yield line, list(map(_as_object(item).get, keys))

    return Table(name=name, columns=unique_names(map(storable, keys)), scan=scan, rows_at_most=count)


def _decode(content: str, path: Path, line: int | None = None) -> Any:
    try:
        return _DECODER.decode(content)
    except json.JSONDecodeError as error:
        column = error.pos + 1 if line else error.colno
        cause = f"Line {line or error.lineno:,} of {path.name}, column {column:,}: {error.msg.removesuffix(' at')}."
        raise InputError("Broken JSON", cause, "Fix that line, or export the file again.") from error
    except (ValueError, RecursionError) as error:
        cause = f"{path.name} has a number that is too long, or nesting that is too deep."
        raise InputError("Broken JSON", cause, "Export the file again as a list of flat objects.") from error
