"""Labels that a person gave and that a training would not use, and the command that keeps them."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from topotext.engine.errors import TopotextError
from topotext.engine.projects.database import opened
from topotext.engine.projects.edits import Edit, LabelEdits, Labels
from topotext.engine.projects.lookup import free_name, project_with
from topotext.engine.records.datasets import Dataset
from topotext.engine.settings import ReadOptions
from topotext.engine.tables import project_table
from topotext.engine.tables.cells import label_key
from topotext.engine.wording import listing, quoted


class UnusedLabels(NamedTuple):
    labels: int
    classes: list[str]
    """Those that only the unused labels have."""
    project: str
    """The name or the path of the project that would keep them, which may be a new one."""
    files: list[str]
    """What to add to it."""
    need_multi_label: bool
    """Whether some give a text several labels, or none, and the data is read with one."""

    def sentence(self, happened: bool = True) -> str:
        verb = ("was" if self.labels == 1 else "were") if happened else "would"
        words = f"{self.labels:,} of your labels {verb} not {'used' if happened else 'be used'}"
        if count := len(self.classes):
            gone = "would be" if not happened else "is" if count == 1 else "are"
            words += f", and {count:,} {'class' if count == 1 else 'classes'} {gone} gone"
            words += f" ({listing([quoted(name) for name in self.classes], 3)})"
        return f"{words}."


def find_unused(
    dataset: Dataset, relabelled: Mapping[int, Labels], unmatched: Sequence[Edit], names: Sequence[str] = ()
) -> UnusedLabels | None:
    """Edits that match no row and, for a project, those that its files have got since they were added."""
    unused, files = list(unmatched), [] if project_table.is_project(dataset.source) else [dataset.source]
    if not files:
        with opened(Path(dataset.source)) as (_, layout):
            added = layout.files
        for file, then in added.items():
            with suppress(TopotextError):  # A file's damaged edits are no reason to stop the project's training.
                if later := [edit for edit in LabelEdits(file).current() if edit.time > then.time]:
                    unused += later
                    files.append(file)
    if not (unused := [edit for edit in unused if edit.labels is not None]):
        return None
    used = {relabelled.get(index, row.labels) for index, row in enumerate(dataset.rows)}
    kept = {label_key(label) for labels in (*used, names) for label in labels or ()}
    classes = sorted({label for edit in unused for label in edit.labels or () if label_key(label) not in kept})
    home = dataset.source if project_table.is_project(dataset.source) else project_with(dataset.source)
    name = project_table.short_source(str(home)) if home else free_name(dataset.name)
    several = not dataset.multi_label and any(len(edit.labels or ()) != 1 for edit in unused)
    return UnusedLabels(len(unused), classes, name, files, several)


def describe_unused(unused: UnusedLabels, dataset: Dataset, options: ReadOptions) -> str:
    """With a command that reads the file as `dataset` was read."""
    if unused.need_multi_label:
        return f"{unused.sentence()} To use those that give a text several labels, or none, pass --multi-label."
    command = ["topotext", "project", "add", unused.project, *unused.files]
    if project_table.is_project(dataset.source):
        return f"{unused.sentence()} They were given outside the project. To keep them: {shlex.join(command)}"
    if len(dataset.columns) > 1:
        found = {"text_column": dataset.text_column, "label_column": dataset.label_column}
        options = replace(options, id_column=dataset.id_column, **found)
    command += options.flags()
    cause = f"No row has their texts now. To keep them, and then use {shlex.quote(unused.project)} as DATA"
    return f"{unused.sentence()} {cause}: {shlex.join(command)}"
