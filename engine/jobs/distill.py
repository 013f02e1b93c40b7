"""Laying out a run that learns from another, and answers faster."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from topotext.engine import presets
from topotext.engine.errors import InputError
from topotext.engine.limits import check_row_count
from topotext.engine.records.datasets import Finding, Row, Split
from topotext.engine.records.events import Report
from topotext.engine.records.scores import Scores
from topotext.engine.runs import store
from topotext.engine.runs.folder import MANIFEST, Run
from topotext.engine.runs.kept_policy import settings_to_repeat, with_kept_policy
from topotext.engine.settings import DATA_SETTINGS, ReadOptions
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.datasets import FIND_ALL, load_texts

_NO_UNLABELLED = (
    "There are no unlabelled texts for the teacher to label, so this run learns from the labels alone. "
    "--unlabelled FILE gives it some."
)
_NOT_SCORED = (
    "This run has no score: its teacher trained on every labelled row, and passes on what it learned from them. "
    "To compare the two, run `topotext evaluate` on each with new labelled texts."
)


def create_student(
    teacher: Run,
    values: dict[str, object],
    unlabelled: str | None = None,
    options: ReadOptions = FIND_ALL,
    name: str | None = None,
    out: Path | None = None,
    report: Report | None = None,
    warn: Callable[[str], object] = lambda message: None,
) -> Run:
    """A run on the teacher's own rows and split, with the texts of `unlabelled` added."""
    manifest, teachers_settings = teacher.manifest(), settings_to_repeat(teacher)
    store.check_destination(name, out)
    if not teacher.has_rows:
        cause = f"{manifest.name} was exported without its texts."
        raise InputError("Nothing to learn from", cause, "Use the original.")
    keys = (*DATA_SETTINGS, "seed", "encoder", "prepare", "rules", *["precision"] * ("min_confidence" not in values))
    inherited = {key: getattr(teachers_settings, key) for key in keys}
    if values.get("network") == "transformer" and "encoder" not in presets.changed_values(teachers_settings):
        del inherited["encoder"]  # A preset's encoder may be large. One that the user chose may suit the language.
    settings = presets.resolve(
        {"preset": "distilled"} | inherited | values | {"model": "scn", "teacher": str(teacher.path)}, warn
    )
    rows, remarks = teacher.rows(), []
    if unlabelled:
        preferred = () if options.text_column else teachers_settings.text_column
        rows += _unseen(load_texts(unlabelled, options, preferred, report), rows)
        check_row_count(len(rows))
    if manifest.out_of_fold and not settings.cheap_to_refit:  # One fold calibrates it.
        rows = [replace(row, split="validation") if row.fold == 0 and row.split == "train" else row for row in rows]
    if not any(row.split == "unlabelled" for row in rows):
        remarks.append(_NO_UNLABELLED)
    elif manifest.out_of_fold:
        remarks.append(_NOT_SCORED)
        settings = replace(settings, test=False)
    split = Split(
        name=manifest.data,
        rows=rows,
        labels=manifest.labels,
        multi_label=manifest.multi_label,
        descriptions=manifest.descriptions,
        named=manifest.named,
        id_column=manifest.id_column,
        fingerprint=manifest.fingerprint.removesuffix(store.OUT_OF_FOLD),
        notices=tuple(Finding("distill", remark) for remark in remarks),
    )
    if settings.data and manifest.benchmark is None:
        split, settings = with_kept_policy(split, settings)
    student = store.create_run(split, settings.located(), name, out, stem=f"{manifest.name[:45]}-distilled")
    label_types = {"label_values": manifest.label_values, "indicator_columns": manifest.indicator_columns}
    student.write(MANIFEST, replace(student.manifest(), **label_types))
    return student


def comparable_scores(teacher: Run, student: Run) -> Scores | None:
    """The teacher's, where both runs were scored on the same rows in the same way."""
    theirs, own = ((metrics := run.metrics()) and metrics.test for run in (teacher, student))
    return theirs if theirs and own and theirs.scored_by == own.scored_by else None


def _unseen(added: list[Row], rows: list[Row]) -> list[Row]:
    """Without blanks, repeats, and texts that the run has already: a test text must not be learned from."""
    known = {"", *(plain_form(row.text) for row in rows)}
    distinct = {plain_form(row.text): row for row in added}
    return [replace(row, split="unlabelled") for form, row in distinct.items() if form not in known]
