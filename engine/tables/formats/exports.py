"""The exports of labelling tools. Each is recognised by its columns, and mapped onto a table of texts and labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from topotext.engine.errors import InputError
from topotext.engine.records.datasets import Finding
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import cell_flag, cell_text, cell_value, label_key
from topotext.engine.tables.columns import (
    asked_columns,
    column_index,
    find_text_columns,
    has_columns,
    is_label_name,
    names_a_label,
    plain_name,
)
from topotext.engine.tables.contents import are_flags, first_values, is_categorical, is_prose
from topotext.engine.tables.copies import text_key
from topotext.engine.tables.findings import about_rows
from topotext.engine.tables.formats.objects import object_table
from topotext.engine.tables.table import HEAD_ROWS, Table
from topotext.engine.wording import listing, quoted

Item = dict[str, Any]
Answer = tuple[str, ...]
Task = tuple[Item, dict[str, list[Answer]]]
"""A text's own fields, and for each question the labels that each annotator chose."""

_LABEL_STUDIO_COLUMNS = {"annotation id", "annotator", "created at", "updated at", "lead time", "agreement"}
_ARGILLA_1_COLUMNS = {"inputs", "prediction", "prediction_agent", "multi_label", "status", "event_timestamp"}
_PRODIGY_ANSWERS = {"accept", "reject", "ignore"}


def map_export(table: Table, options: ReadOptions, keep_columns: bool = False) -> Table:
    """Any other table is returned as it is. With `keep_columns`, so is an export whose text has a column already."""
    mapped = _nested_export(table) or (None if keep_columns else _flat_export(table, options))
    asked = asked_columns(options)
    # Whoever names a column that the mapping drops, such as a model's suggestions, wants the file as it stands.
    return table if mapped is None or (has_columns(table, asked) and not has_columns(mapped, asked)) else mapped


def _nested_export(table: Table) -> Table | None:
    names = set(table.columns)
    is_task = names & {"annotations", "completions"} or names <= {"id", "data", "meta", "predictions"}
    if "data" in names and "text" not in names and is_task and _all_objects(table, "data"):
        return _answer_table(table, _label_studio)
    if names >= {"fields", "responses"} and _all_objects(table, "fields"):
        return _answer_table(table, _argilla_nested)
    return None


def _flat_export(table: Table, options: ReadOptions) -> Table | None:
    names = set(table.columns)
    if has_columns(table, ["annotation_id", "annotator"]):
        return _label_studio_rows(table, options)
    if any(name.endswith(".responses") or f"{name}-suggestion" in names for name in names):
        return _answer_table(table, _argilla_flat)
    is_argilla_1 = "annotation_agent" in names or (names & _ARGILLA_1_COLUMNS and not any(map(is_label_name, names)))
    if "annotation" in names and names & {"text", "inputs"} and is_argilla_1:
        return _answer_table(table, _argilla_1)
    if "answer" in names and names & {"label", "accept"} and _has_prodigy_answers(table):
        return _prodigy(table)
    return _row_for_each_category(table, options)


def _has_prodigy_answers(table: Table) -> bool:
    """Whether most answers are Prodigy's. They may start anywhere, after rows that were imported."""
    answers = islice(filter(None, (_verdict(item) for _, item in _rows(table))), HEAD_ROWS)
    known = [answer in _PRODIGY_ANSWERS for answer in answers]
    return 2 * sum(known) > len(known)


def _verdict(item: Item) -> str:
    return label_key(cell_text(item["answer"])).rstrip(".")


def _label_studio(item: Item) -> Task:
    """The JSON export. Skipped annotations and a model's predictions are no labels, and ground truth wins."""
    given = [
        each for each in _objects(item.get("annotations") or item.get("completions")) if not each.get("was_cancelled")
    ]
    answers = defaultdict(list)
    for annotation in [each for each in given if each.get("ground_truth")] or given:
        for result in _objects(annotation.get("result")):
            value = _object(result.get("value"))
            paths = [" > ".join(map(cell_text, _items(path))) for path in _items(value.get("taxonomy"))]
            chosen = value.get("choices", paths or value.get("rating"))
            if chosen is not None and "start" not in value:  # With a start, it is about a span of the text.
                answers[str(result.get("from_name", "label"))].append(_answer(chosen))
    return _only(item, "id") | _object(item["data"]), answers


def _label_studio_rows(table: Table, options: ReadOptions) -> Table:
    """CSV and JSON-MIN, which have a row for each annotation, and columns for the questions and for what was imported.

    Only a task with no annotation tells those apart, since there the questions' columns are empty.
    """
    kept = [name for name in table.columns if plain_name(name) not in _LABEL_STUDIO_COLUMNS]
    mapped = _answer_table(table, lambda item: ({name: item[name] for name in kept}, {}))
    if options.label_column is not None:
        return mapped
    annotation = table.columns[column_index(table, "annotation_id", "")]
    unread = (item for _, item in _rows(table) if not cell_text(item[annotation]).strip())
    imported = {name for item in unread for name, cell in item.items() if cell_text(cell)}
    values = dict(zip(mapped.columns, first_values(mapped), strict=True))
    answers = [name for name, own in values.items() if own and name not in imported and not is_prose(own)]
    if imported and answers:
        mapped.label_columns = tuple(filter(is_label_name, answers)) or tuple(answers)
        others = [quoted(name) for name in values if name in imported and is_label_name(name)]
        message = (
            f"The answers are in {quoted(mapped.label_columns[0])}. {listing(others)} was imported with the texts."
        )
    else:
        rivals = [name for name in answers if is_categorical(values[name]) and plain_name(name) not in ("label", "id")]
        others = list(map(quoted, rivals)) if has_columns(mapped, ["label"]) else []
        message = (
            "“label” is read as the label, but it may have been imported with the texts, and the answers be in "
            f"{listing(others, conjunction='or')}. Name the right one with --label-column."
        )
    mapped.findings += (Finding("label_column", message),) if others else ()
    return mapped


def _row_for_each_category(table: Table, options: ReadOptions) -> Table | None:
    """A row for each text and category, with true or false, as Label Sleuth writes."""
    categories = [name for name in table.columns if names_a_label(name) or name in options.label_columns]
    if not categories or len(table.columns) < 3:
        return None
    values = dict(zip(table.columns, first_values(table), strict=True))
    flags = [name for name, own in values.items() if own and are_flags(own)]
    categories = [name for name in categories if values[name] and name not in flags]
    flags = [name for name in flags if is_label_name(name)] or [name for name in flags if len(set(values[name])) > 1]
    if len(categories) != 1 or len(flags) != 1 or flags[0] in options.label_columns:
        return None
    [category], [flag] = categories, flags
    try:
        text = [table.columns[index] for index in find_text_columns(table, options)]
    except InputError:
        return None

    def key(item: Item) -> int:
        return text_key("\n".join(cell_text(item[name]) for name in text))

    verdicts: dict[int, dict[str, bool]] = defaultdict(dict)
    denied = []
    for line, item in _rows(table):
        name, applies = cell_text(item[category]).strip(), cell_flag(cell_text(item[flag]).strip())
        if name and applies is not None:
            verdicts[key(item)][name] = applies
            denied += [line] * (not applies)
    # Reviews with a product's category and a 0 or 1 have this shape too, but there a text has one category.
    judged_both_ways = sum(len(set(own.values())) > 1 for own in verdicts.values())
    is_label_sleuth = plain_name(category) == "category name" and values[flag][0].casefold() in ("true", "false")
    if not verdicts or (5 * judged_both_ways < len(verdicts) and not is_label_sleuth):
        return None
    chosen = {each: tuple(name for name in own if own[name]) for each, own in verdicts.items()}
    yes_or_no = len({name for own in verdicts.values() for name in own}) == 1
    several = yes_or_no or any(len(labels) > 1 for labels in chosen.values())

    def items() -> Iterator[tuple[int, Item]]:
        seen = set()
        for line, item in _rows(table):
            if (each := key(item)) not in seen:
                seen.add(each)
                labels = chosen.get(each) if yes_or_no else chosen.get(each) or None
                yield (
                    line,
                    {name: item[name] for name in item if name != flag} | {category: _label_cell(labels, several)},
                )

    start = f"Each row says whether its {quoted(category)} applies, so a text's rows are joined. {quoted(flag)} says no"
    findings = about_rows("rejected", start + " in {}. Those are not examples of their category.", denied)
    return _mapped(table, items, (category,), findings)


def _argilla_nested(item: Item) -> Task:
    """Version 2 keys the responses by question, and version 1 lists them by annotator."""
    responses = defaultdict(list, _object(item["responses"]))
    for response in _objects(item["responses"]):
        for question, value in _object(response.get("values")).items():
            responses[question].append(_object(value) | _only(response, "status"))
    answers = {question: _submitted(_objects(given)) for question, given in responses.items()}
    return _only(item, "id") | _object(item["fields"]), answers


def _argilla_flat(item: Item) -> Task:
    """Version 2 has `QUESTION.responses`, and version 1 `QUESTION` beside `QUESTION-suggestion`."""
    answers = {}
    for name, cell in item.items():
        if name.endswith(".responses"):
            statuses = dict(enumerate(_items(item.get(f"{name}.status"))))
            given = [{"value": value, "status": statuses.get(index)} for index, value in enumerate(_items(cell))]
            answers[name.removesuffix(".responses")] = _submitted(given)
        elif f"{name}-suggestion" in item:
            answers[name] = _submitted(_objects(cell))
    marks = (".responses", ".suggestion", "-suggestion", "_server_id")
    return {
        name: cell for name, cell in item.items() if name not in answers and not any(mark in name for mark in marks)
    }, answers


def _argilla_1(item: Item) -> Task:
    """Version 1's text classification. Its client writes the annotation as names, and its server as an object."""
    inputs = {} if item.get("text") else _object(item.get("inputs"))
    fields = inputs or {"text": item.get("text") or item.get("inputs")}
    stored = _object(item["annotation"])
    chosen = [each.get("class") for each in _objects(stored["labels"])] if "labels" in stored else item["annotation"]
    annotated = cell_text(chosen) and item.get("status") not in ("Discarded", "Edited")
    return _only(item, "id") | fields, {"annotation": [_answer(chosen)] if annotated else []}


def _submitted(responses: list[Item]) -> list[Answer]:
    """Without drafts, discarded responses and marked spans."""
    values = [each.get("value") for each in responses if each.get("status") in (None, "submitted")]
    return [_answer(value) for value in values if value is not None and not _objects(value)]


def _answer_table(table: Table, read: Callable[[Item], Task]) -> Table:
    """A column for each question, with the answer that most annotators gave. A tie leaves the row unlabelled."""
    several: dict[str, bool] = {}
    disputed = []
    for line, item in _rows(table):
        for question, answers in read(item)[1].items():
            if answers:
                several[question] = several.get(question, False) or any(len(answer) != 1 for answer in answers)
            if len(set(answers)) > 1:
                disputed.append(line)

    def items() -> Iterator[tuple[int, Item]]:
        for line, item in _rows(table):
            fields, answers = read(item)
            # An imported label must not be mistaken for the answer to the question of the same name.
            row = {f"imported {name}" if name in several else name: cell for name, cell in fields.items()}
            yield (
                line,
                row | {name: _label_cell(_majority(answers.get(name, [])), many) for name, many in several.items()},
            )

    message = "Annotators disagree on {}. Each has the answer that most gave, or no label in a tie."
    findings = about_rows("disagreement", message, list(dict.fromkeys(disputed)))
    return _mapped(table, items, tuple(several), findings)


def _prodigy(table: Table) -> Table:
    """A row has the options that were chosen in `accept`, or asks whether its `label` applies."""
    accepted: dict[int, set[str]] = defaultdict(set)
    asked: set[str] = set()
    lines = defaultdict(list)
    several = False
    for line, item in _rows(table):
        lines[verdict if (verdict := _verdict(item)) in ("", "accept", "reject") else "ignore"].append(line)
        chosen, is_choice = _prodigy_labels(item)
        asked.update(() if is_choice else chosen)
        if _is_accepted(item):
            # Questions about one text add up. Two choices for one text are left for the audit to compare.
            labels = set() if is_choice else accepted[text_key(cell_text(item.get("text")))]
            labels.update(chosen)
            several |= len(labels) != 1
    yes_or_no = len(asked) == 1 and "accept" not in table.columns
    column = "label" if "label" in table.columns else "accept"

    def items() -> Iterator[tuple[int, Item]]:
        for line, item in _rows(table):
            chosen, is_choice = _prodigy_labels(item)
            labels: Answer | None = None
            if _is_accepted(item):
                labels = chosen if is_choice else tuple(sorted(accepted[text_key(cell_text(item.get("text")))]))
            elif _verdict(item) == "reject" and yes_or_no:
                labels = ()
            others = {name: cell for name, cell in item.items() if name not in ("accept", "answer")}
            yield line, others | {column: _label_cell(labels, several or yes_or_no)}

    rejected = "They are read as unlabelled, since a rejection does not say which label is right."
    if yes_or_no:
        rejected = f"They are read as known not to be {quoted(min(asked))}."
    ignored = "The answer is “ignore”, or is not understood, in {}. They are read as unlabelled."
    findings = about_rows("rejected", "The answer is “reject” in {}. " + rejected, lines["reject"])
    findings += about_rows("ignored", ignored, lines["ignore"])
    return _mapped(table, items, (column,), findings)


def _is_accepted(item: Item) -> bool:
    """A row that has a label and no answer was imported, and is taken at its word."""
    return _verdict(item) == "accept" or (not _verdict(item) and bool(_prodigy_labels(item)[0]))


def _prodigy_labels(item: Item) -> tuple[Answer, bool]:
    is_choice = isinstance(cell_value(item.get("accept")), list)
    return _answer(item["accept"] if is_choice else item.get("label")), is_choice


def _mapped(
    table: Table,
    items: Callable[[], Iterator[tuple[int, Item]]],
    labels: tuple[str, ...],
    findings: tuple[Finding, ...],
) -> Table:
    mapped = object_table(table.name, items)
    mapped.label_columns, mapped.findings = labels, table.findings + table.scan_findings() + findings
    mapped.from_spreadsheet, mapped.semicolons = table.from_spreadsheet, table.semicolons
    return mapped


def _majority(answers: list[Answer]) -> Answer | None:
    ranked = Counter(answers).most_common(2)
    return ranked[0][0] if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]) else None


def _label_cell(labels: Answer | None, several: bool) -> str | list[str] | None:
    return None if labels is None else list(labels) if several else labels[0]


def _answer(cell: Any) -> Answer:
    return tuple(sorted(filter(None, map(cell_text, _items(cell)))))


def _rows(table: Table) -> Iterator[tuple[int, Item]]:
    return ((line, dict(zip(table.columns, cells, strict=True))) for line, cells in table.scan())


def _first_cells(table: Table, name: str) -> list[Any]:
    index = table.columns.index(name)
    return [cells[index] for cells in table.head()]


def _all_objects(table: Table, name: str) -> bool:
    cells = _first_cells(table, name)
    return bool(cells) and all(isinstance(cell, dict) for cell in cells)


def _only(item: Item, name: str) -> Item:
    return {name: item[name]} if name in item else {}


def _items(cell: Any) -> list[Any]:
    value = cell_value(cell)
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _object(cell: Any) -> Item:
    value = cell_value(cell)
    return value if isinstance(value, dict) else {}


def _objects(cell: Any) -> list[Item]:
    return [item for item in _items(cell) if isinstance(item, dict)]
