"""From the files that a training names to one set of rows, with their label edits and the names of labels."""

import shlex
from typing import NamedTuple

from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.labels.edits import LabelEdits, Labels, find_moved_edits
from topotext.engine.labels.names import parse_names
from topotext.engine.reading.cells import label_key
from topotext.engine.reading.copies import plain_form
from topotext.engine.reading.datasets import load_alike, load_dataset, load_texts, source_of
from topotext.engine.records.datasets import Dataset, Finding, Row
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions, Settings, column_names
from topotext.engine.wording import counted, listing, quoted


class TrainingRows(NamedTuple):
    first: Dataset
    """`settings.data`, with its edits."""
    whole: Dataset
    """The rows of every file, before the edits in `relabelled`."""
    relabelled: dict[int, Labels]
    names: dict[str, str]
    """Labels that need no example, each with its description."""
    notices: list[Finding]


def read_training_rows(settings: Settings, report: Report | None = None) -> TrainingRows:
    """The edits of `settings.data` reach the rows of every file, since a run's reviews are saved there."""
    names = parse_names(settings.label)
    first = whole = load_dataset(settings.data, settings.read_options(), report)
    notices = list(first.findings)
    for data in settings.more_data:
        whole = _join(whole, _read_further(data, settings, first, notices, report), notices)
    if settings.unlabelled:
        texts = load_texts(settings.unlabelled, settings.read_options(), first.text_column, report, len(whole.rows))
        whole = replace(whole, rows=whole.rows + texts)
    if not settings.edits:
        return TrainingRows(first, whole, {}, names, notices)

    edits = LabelEdits(first.source)
    relabelled, applied, unmatched = edits.match(whole)
    _prefer_newer_edits(relabelled, whole.rows, edits, settings.more_data)
    notices[:0] = _edit_notices(first, applied, len(unmatched))
    stored = edits.names()
    if not settings.learns_from_names:
        used = {relabelled.get(index, row.labels) for index, row in enumerate(whole.rows)}
        keys = {label_key(label) for labels in used for label in labels or ()}
        # With no labelled row at all, the split says which model can do without one.
        if keys and (unused := [quoted(name) for name in stored if label_key(name) not in keys]):
            message = f"Left out {listing(unused)}: {settings.model} needs an example of each label."
            notices.append(Finding("names", message))
            stored = {name: description for name, description in stored.items() if label_key(name) in keys}
    for typed, description in names.items():
        [name] = edits.renamed((typed,)) or ()
        stored[name] = (stored.get(name) or description) if name != typed else (description or stored.get(name, ""))
    return TrainingRows(edits.apply(first)[0], whole, relabelled, stored, notices)


def _read_further(
    data: str, settings: Settings, first: Dataset, notices: list[Finding], report: Report | None
) -> Dataset:
    """With its own edits. Its columns are found afresh where it lacks the named ones."""
    if [source_of(each) for each in (settings.data, *settings.more_data)].count(source_of(data)) > 1:
        raise InputError("Same file twice", f"{data} is given more than once.", "Name each file once.")
    dataset = load_alike(data, ReadOptions(encoding=settings.encoding), settings.read_options(), report)
    applied = unmatched = 0
    if settings.edits:
        dataset, applied, left = LabelEdits(dataset.source).apply(dataset)
        unmatched = len(left)
    labelled = sum(row.labels is not None for row in dataset.rows)
    message = f"{dataset.name} adds {counted(len(dataset.rows), 'row')}, {labelled:,} of them labelled"
    if (dataset.text_column, dataset.label_column) != (first.text_column, first.label_column):
        columns = [*dataset.text_column, *column_names(dataset.label_column)]
        message += f", from its {'column' if len(columns) == 1 else 'columns'} {listing(columns)}"
    notices.append(Finding("more_data", f"{message}."))
    notices += [replace(finding, message=f"In {dataset.name}: {finding.message}") for finding in dataset.findings]
    if settings.edits:
        notices += _edit_notices(dataset, applied, unmatched, f" to {dataset.name}")
    return dataset


def _join(earlier: Dataset, later: Dataset, notices: list[Finding]) -> Dataset:
    """A text that both have labelled counts once, as the later has it. A label is spelled as the earlier has it."""
    limits.check_row_count(len(earlier.rows) + len(later.rows))
    again = {plain_form(row.text) for row in later.rows if row.labels is not None}
    kept = [row for row in earlier.rows if row.labels is None or plain_form(row.text) not in again]
    if repeated := len(earlier.rows) - len(kept):
        message = f"{later.name} labels the text of {counted(repeated, 'earlier row')} again, and its labels are used."
        notices.append(Finding("duplicate", message))
    spelling = {label_key(label): label for labels in {row.labels for row in earlier.rows} for label in labels or ()}
    spelled = {
        labels: labels and tuple(sorted({spelling.get(label_key(label), label) for label in labels}))
        for labels in {row.labels for row in later.rows}
    }
    rows = kept + [replace(row, labels=spelled[row.labels]) for row in later.rows]
    return replace(earlier, rows=rows, multi_label=earlier.multi_label or later.multi_label)


def _prefer_newer_edits(
    relabelled: dict[int, Labels], rows: list[Row], edits: LabelEdits, more_data: tuple[str, ...]
) -> None:
    """A further file's own edit of a text, which its rows already have, stands if it is the newer."""
    for data in more_data:
        times = {plain_form(edit.text): edit.time for edit in LabelEdits(source_of(data)).current()}
        for index in list(relabelled):
            time = times.get(plain_form(rows[index].text))
            if time and (edit := edits.edit_of(rows[index])) and edit.time < time:
                relabelled[index] = edits.renamed(rows[index].labels)


def _edit_notices(dataset: Dataset, applied: int, unmatched: int, where: str = "") -> list[Finding]:
    if applied or unmatched:
        kept = f", and kept {unmatched:,} that matched no row" if unmatched else ""
        message = f"Applied {counted(applied, 'label edit')}{where}{kept}. --no-edits trains on the file's own labels."
        return [Finding("edits", message)]
    if old := find_moved_edits(dataset):
        command = shlex.join(["topotext", "labels", "copy", old, dataset.source])
        return [Finding("moved_edits", f"{old} has gone, and its label edits fit this file. To use them: {command}")]
    return []
