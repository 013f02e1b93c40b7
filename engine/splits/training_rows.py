"""From the files that a training names to one set of rows, with their label edits and the names of labels."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.projects.answers import Answer, read_answers, with_examples
from topotext.engine.projects.conflicts import find_conflicts
from topotext.engine.projects.edit_log import FILE, SAMPLED, SINGLE
from topotext.engine.projects.edits import Edit, LabelEdits, Labels, find_moved_edits
from topotext.engine.projects.lookup import project_with
from topotext.engine.projects.names import parse_names
from topotext.engine.projects.origins import with_labels
from topotext.engine.projects.sample import mark_sample, sample_of
from topotext.engine.projects.unused import UnusedLabels, describe_unused, find_unused
from topotext.engine.records.datasets import Dataset, Finding, Origin, Row
from topotext.engine.records.events import Report
from topotext.engine.settings import ReadOptions, Settings, column_names
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.datasets import load_alike, load_dataset, load_texts, source_of, usual_reading
from topotext.engine.tables.findings import still_true
from topotext.engine.tables.project_table import short_source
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
    unused: UnusedLabels | None = None
    unbiased: dict[int, bool] | None = None
    """By key, the rows of a project that may be reserved for comparing runs, and whether each was drawn at random."""
    origins: Mapping[int, Origin] | None = None
    """How the rows came by their labels, by index, where they do not say so themselves."""
    teachers: tuple[str, ...] = ()
    """The models whose answers the rows have."""


def read_training_rows(settings: Settings, report: Report | None = None) -> TrainingRows:
    """The edits of `settings.data` reach the rows of every file, since a run's reviews are saved there."""
    names = parse_names(settings.label)
    first = whole = load_dataset(settings.data, settings.read_options(), report)
    notices: list[Finding] = []
    for data in settings.more_data:
        whole = _join(whole, _read_further(data, settings, first, notices, report), notices)
    if settings.unlabelled:
        texts = load_texts(settings.unlabelled, settings.read_options(), first.text_column, report, len(whole.rows))
        whole = replace(whole, rows=whole.rows + texts)
    if not settings.edits:
        return TrainingRows(first, whole, {}, names, [*first.findings, *notices], unbiased=_unbiased(first.rows, ()))

    edits = LabelEdits(first.source)
    relabelled, applied, unmatched = edits.match(whole)
    _prefer_newer_edits(relabelled, whole.rows, edits, settings.more_data)
    stored, labelled = edits.names(), with_labels(whole, edits)
    is_one_file, whole = whole is first, _answered(whole, answers := read_answers(labelled, edits))
    unused = find_unused(whole, relabelled, unmatched, [*stored, *names] if settings.learns_from_names else ())
    edited, left_out = edits.apply(first)[0], _left_out_notices(whole, edits, unused, settings)
    notices[:0] = [*_edit_notices(first, applied, len(unmatched)), *left_out, *still_true(edited)]
    if not settings.learns_from_names:
        used = {relabelled.get(index, row.labels) for index, row in enumerate(whole.rows)}
        used |= {row.answer for row in whole.rows}
        keys = {label_key(label) for labels in used for label in labels or ()}
        # With no labelled row at all, the split says which model can do without one.
        if keys and (name_only := [quoted(name) for name in stored if label_key(name) not in keys]):
            message = f"Left out {listing(name_only)}: {settings.model} needs an example of each label."
            notices.append(Finding("names", message))
            stored = {name: description for name, description in stored.items() if label_key(name) in keys}
    for typed, description in names.items():
        [name] = edits.renamed((typed,)) or ()
        stored[name] = (stored.get(name) or description) if name != typed else (description or stored.get(name, ""))
    unbiased = _unbiased(first.rows, edits.every_edit())
    sample = sample_of(labelled.rows, edits)
    # A sample is drawn from one dataset, so that it misses the rows of further files is no news.
    notices += [Finding("sample", each) for each in sample._replace(behind=sample.behind * is_one_file).caveats()]
    marked = enumerate(mark_sample(labelled.rows, sample))
    origins = {at: row.origin for at, row in marked if row.origin != whole.rows[at].origin}
    for at in (at for at, row in enumerate(labelled.rows) if row.suspected):
        whole.rows[at] = replace(whole.rows[at], suspected=True)
    teachers = tuple(sorted({answer.by for answer in answers.values()}))
    return TrainingRows(edited, whole, relabelled, stored, notices, unused, unbiased, origins, teachers)


def _answered(dataset: Dataset, answers: Mapping[int, Answer]) -> Dataset:
    if not answers:
        return dataset
    rows = [replace(row, answer=answers[at].labels) if at in answers else row for at, row in enumerate(dataset.rows)]
    return replace(dataset, rows=with_examples(rows, answers))


def _unbiased(rows: Sequence[Row], edits: Sequence[Edit]) -> dict[int, bool]:
    """Not those that a model chose to ask about, which are harder or more typical than most, or a search found."""
    first = {edit.key: edit.origin for edit in reversed(edits)}
    chosen = {key: origin == SAMPLED for key, origin in first.items() if key and origin in (SAMPLED, FILE, SINGLE, "")}
    return chosen | {row.key: False for row in rows if row.key and row.labels is not None and row.origin != "chosen"}


def _left_out_notices(
    dataset: Dataset, edits: LabelEdits, unused: UnusedLabels | None, settings: Settings
) -> list[Finding]:
    """About the labels that people gave and that do not train."""
    notices = []
    if unused:
        notices.append(Finding("unused_labels", describe_unused(unused, dataset, settings.read_options())))
    elif home := project_with(dataset.source):
        name = short_source(str(home))
        message = f"{dataset.name} is part of the project {name}. To use the labels given there, train on that."
        notices.append(Finding("in_project", message))
    if disputed := len(find_conflicts(dataset, edits).conflicts):
        command = shlex.join(["topotext", "labels", "conflicts", short_source(dataset.source)])
        message = f"The labels of {counted(disputed, 'row')} are disputed, and train only once settled. See: {command}"
        notices.append(Finding("disputed", message))
    return notices


def _read_further(
    data: str, settings: Settings, first: Dataset, notices: list[Finding], report: Report | None
) -> Dataset:
    """With its own edits. Its columns are found afresh where it lacks the named ones."""
    if [source_of(each) for each in (settings.data, *settings.more_data)].count(source_of(data)) > 1:
        raise InputError("Same file twice", f"{data} is given more than once.", "Name each file once.")
    dataset = load_alike(data, ReadOptions(encoding=settings.encoding), usual_reading(settings, data), report)
    edits, applied, unmatched = LabelEdits(dataset.source), 0, list[Edit]()
    if settings.edits:
        dataset, (_, applied, unmatched) = with_labels(dataset, edits), edits.match(dataset)
        dataset = _answered(dataset, read_answers(dataset, edits))
    labelled = sum(row.labels is not None for row in dataset.rows)
    message = f"{dataset.name} adds {counted(len(dataset.rows), 'row')}, {labelled:,} of them labelled"
    if (dataset.text_column, dataset.label_column) != (first.text_column, first.label_column):
        columns = [*dataset.text_column, *column_names(dataset.label_column)]
        message += f", from its {'column' if len(columns) == 1 else 'columns'} {listing(columns)}"
    notices.append(Finding("more_data", f"{message}."))
    notices += [replace(finding, message=f"In {dataset.name}: {finding.message}") for finding in dataset.findings]
    if settings.edits:
        notices += _edit_notices(dataset, applied, len(unmatched), f" to {dataset.name}")
        notices += _left_out_notices(dataset, edits, find_unused(dataset, {}, unmatched), settings)
    return dataset


def _join(earlier: Dataset, later: Dataset, notices: list[Finding]) -> Dataset:
    """A text that both have labelled counts once, as the later has it. A label is spelled as the earlier has it."""
    limits.check_row_count(len(earlier.rows) + len(later.rows))
    again = {plain_form(row.text) for row in later.rows if row.labels is not None and row.origin != "teacher"}
    kept = [row for row in earlier.rows if row.labels is None or plain_form(row.text) not in again]
    if repeated := len(earlier.rows) - len(kept):
        message = f"{later.name} labels the text of {counted(repeated, 'earlier row')} again, and its labels are used."
        notices.append(Finding("duplicate", message))
    spelling = {label_key(label): label for labels in {row.labels for row in earlier.rows} for label in labels or ()}
    spelled = {
        labels: labels and tuple(sorted({spelling.get(label_key(label), label) for label in labels}))
        for labels in {labels for row in later.rows for labels in (row.labels, row.answer)}
    }
    rows = kept + [replace(row, labels=spelled[row.labels], answer=spelled[row.answer]) for row in later.rows]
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
