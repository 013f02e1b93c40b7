"""What the command line and the explorer do with label edits: find the row, spell the labels, export the data."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.preferences import load_preferences
from topotext.engine.presets import resolve
from topotext.engine.projects.answers import with_answers
from topotext.engine.projects.conflicts import find_conflicts
from topotext.engine.projects.edit_log import BULK
from topotext.engine.projects.edited_tables import edited_cells, with_origin_column
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.notes import note_export
from topotext.engine.projects.sample import with_origins
from topotext.engine.projects.unused import describe_unused, find_unused
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.records.events import Report
from topotext.engine.records.maps import TextMap
from topotext.engine.runs.store import list_runs
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.splits.training_rows import read_training_rows
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.columns import ORIGIN_COLUMN
from topotext.engine.tables.copies import composed
from topotext.engine.tables.datasets import FIND_ALL, locate, read_source, source_of
from topotext.engine.tables.project_table import is_project
from topotext.engine.tables.writers import check_destination, writing
from topotext.engine.wording import counted


class Exported(NamedTuple):
    rows: int
    applied: int
    unmatched: int
    notices: list[str]
    """About labels that are not in the export."""


def edits_for(settings: Settings) -> LabelEdits | None:
    """A run trained from Python has no dataset for edits to belong to."""
    return LabelEdits(settings.data) if settings.data else None


def load_all_rows(settings: Settings, report: Report | None = None) -> Dataset:
    """The rows of every file that a training would read, before the edits of the first, which reach them all."""
    return read_training_rows(replace(settings, edits=True), report).whole


def count_labels(settings: Settings) -> Counter[str]:
    """The rows of each label, with the edits applied."""
    dataset = load_all_rows(settings)
    return Counter(label for row in LabelEdits(dataset.source).apply(dataset)[0].rows for label in row.labels or ())


def filter_rows(rows: Sequence[Row], typed: str, lines: Iterable[int] | None = None) -> list[Row]:
    """Those whose text or label contains `typed`, in any case, and which are on one of the `lines`."""
    wanted, kept = composed(typed).strip().casefold(), None if lines is None else set(lines)
    return [
        row
        for row in rows
        if (kept is None or row.line in kept)
        and any(wanted in composed(part).casefold() for part in (row.text, *(row.labels or ())))
    ]


def edited_map(text_map: TextMap, edits: LabelEdits | None) -> TextMap:
    """With its labels and predictions as they are now. `edits` must have been opened for the map's rows."""
    if edits is None or edits.is_empty:
        return text_map
    renamed, edited = cache(partial(edits.renamed, since=text_map.created)), edits.histories(text_map.rows)
    rows = [
        replace(row, labels=edits.labels_of(row, text_map.created) if index in edited else renamed(row.labels))
        for index, row in enumerate(text_map.rows)
    ]
    return replace(text_map, rows=rows, guesses=[renamed(guess) or () for guess in text_map.guesses])


def label_rows(edits: LabelEdits, rows: Sequence[Row], label: str, multi_label: bool) -> int:
    """Label the rows that are not blank in one step, and count them. With several labels a text, this one is added."""
    pairs = [(row, (label, *(row.labels or ())) if multi_label else (label,)) for row in rows if row.text.strip()]
    return len((edits.set_many(pairs, BULK) if pairs else edits.add_names({label: ""})).edits)


def settings_for(data: str, options: ReadOptions) -> Settings:
    """The default model's, on this data."""
    return resolve({"data": source_of(data)} | options.given())


def as_last_read(data: str, given: ReadOptions) -> ReadOptions:
    """The options given, and for the rest those of the newest run on this data, so that an edit meets its labels."""
    source = source_of(data)
    for run, manifest in list_runs():
        with suppress(TopotextError):
            if manifest.benchmark is None and (settings := run.settings()).data == source:
                usual = settings.read_options()  # A project knows its own text columns.
                return (replace(usual, text_column=()) if is_project(source) else usual).overridden_by(given)
    return given


def as_seen(data: str, given: ReadOptions = FIND_ALL) -> ReadOptions:
    """As `as_last_read`, but that the columns chosen in the explorer come before the run's."""
    return as_last_read(data, load_preferences().files.get(source_of(data), FIND_ALL).overridden_by(given))


def no_dataset(name: str) -> InputError:
    cause = f"{name} was trained from Python or exported without its texts, so it has no data to keep edits for."
    return InputError("Run has no data file", cause, "Fix the labels where they came from, or train from a file.")


def known_labels(own: Iterable[str], edits: LabelEdits, since: float = 0.0) -> list[str]:
    """A dataset's labels, or those of a run that was made at the time `since`, as renamed, and any that edits added."""
    added = (label for edit in edits.standing() for label in edit.labels or ())
    return sorted({*(edits.renamed(tuple(own), since) or ()), *edits.names(), *added})


def spell_labels(typed: Iterable[str], known: Iterable[str], multi_label: bool) -> tuple[str, ...]:
    """A label that differs from a known one only in case or spacing is that one. Any other is new."""
    spellings = {label_key(label): label for label in known}
    labels = tuple(sorted({spellings.setdefault(label_key(name), name.strip()) for name in typed}))
    if not multi_label and len(labels) != 1:
        cause = f"Each text of this dataset has one label, and {len(labels)} were given."
        raise InputError("One label needed", cause, "Give one, in quotes if it has spaces, or see --label-separator.")
    return labels


def export_edited(data: str, options: ReadOptions, out: Path) -> Exported:
    """Write the data with its edits and all its other columns."""
    check_destination(out, locate(data))
    table, dataset = read_source(data, options)
    edits = LabelEdits(dataset.source)
    edited, applied, unmatched = edits.apply(dataset)
    answered = with_answers(with_origins(dataset, edits), edits)
    columns, rows = edited_cells(table, answered, options.label_separator, options.parent_column)
    columns, rows = with_origin_column((columns, rows), answered.rows)
    with writing(out, columns, table.from_spreadsheet, table.semicolons, table.header) as write:
        for cells in rows:
            write(cells)
    with suppress(TopotextError, OSError):  # A project that is read-only can be exported too.
        note_export(edits, dataset)
    unused, notices = find_unused(edited, {}, unmatched), []
    if unused:
        notices.append(describe_unused(unused, dataset, options))
    if by_model := sum(row.origin == "teacher" for row in answered.rows):
        notices.append(f"The labels of {counted(by_model, 'row')} are a model's, as the column {ORIGIN_COLUMN} says.")
    if disputed := len(find_conflicts(dataset, edits).conflicts):
        notices.append(f"The labels of {counted(disputed, 'row')} are disputed, and were left empty.")
    return Exported(len(edited.rows), applied, len(unmatched), notices)
