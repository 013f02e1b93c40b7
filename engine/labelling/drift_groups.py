"""Labelling the groups of unfamiliar texts that a check for drift has found."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import asdict, replace

from topotext.engine.errors import InputError
from topotext.engine.labelling.editing import known_labels
from topotext.engine.labelling.joining import on_project
from topotext.engine.projects.edits import Edit, LabelEdits
from topotext.engine.projects.row_matching import match_edits
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.tables.columns import has_columns
from topotext.engine.tables.datasets import locate, read_source
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.project_table import is_project


def settings_with(run: Run, source: str, options: ReadOptions) -> Settings:
    """The run's settings, on the project that now has its data and the new file, or else on the new file alone."""
    settings = run.settings()
    if is_project(source):
        return replace(on_project(settings, source), edits=True)
    if not options.text_column and has_columns(open_table(locate(source), options), settings.text_column):
        options = replace(options, text_column=settings.text_column)
    return replace(settings, data=source, more_data=(), unlabelled=None, edits=True, **asdict(options))


class DriftLabelling:
    """The rows of each group in the data of `settings`, whose text columns need not be those that were checked."""

    def __init__(self, settings: Settings, groups: Sequence[Sequence[str]], report: Report | None = None) -> None:
        table, dataset = read_source(settings.data, settings.read_options(), report)
        self.settings, self.multi_label = settings, dataset.multi_label
        self.edits = LabelEdits(dataset.source, dataset.rows)
        self._own = self.edits.file_labels(dataset)
        found = iter(match_edits([Edit(text, None) for texts in groups for text in texts], dataset.rows, table))
        self._groups = [[[dataset.rows[at] for at in next(found)] for _ in texts] for texts in groups]

    def unlabelled(self, group: int, most: int | None = None) -> list[Row]:
        """The rows of the group's most typical texts that have no label."""
        texts = (rows for rows in self._groups[group] if rows and all(self._labels(row) is None for row in rows))
        if not (rows := [row for copies in islice(texts, most) for row in copies]):
            raise InputError("Nothing to label", "Every text of this group has a label.", "Move on to the next.")
        return list(dict.fromkeys(rows))

    def labels_in(self, group: int) -> list[str]:
        """Among its most typical texts, the commonest first."""
        rows = (row for copies in self._groups[group][:50] for row in copies[:1])
        return [name for name, _ in Counter(name for row in rows for name in self._labels(row) or ()).most_common()]

    def known_labels(self, run: Run) -> list[str]:
        own = {label for labels in self._own.values() for label in labels or ()}
        return sorted({*own, *known_labels(run.manifest().labels, self.edits, since=run.manifest().created)})

    def _labels(self, row: Row) -> tuple[str, ...] | None:
        return edit.labels if (edit := self.edits.edit_of(row)) else self._own[row.labels]
