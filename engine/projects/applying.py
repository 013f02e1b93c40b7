"""Which labels a dataset's rows have once its edits and renames are applied."""

from collections.abc import MutableSet
from functools import cache

from topotext.engine.projects.edit_history import EditHistory
from topotext.engine.projects.edit_index import Indexed, Matcher, deciding
from topotext.engine.projects.edit_log import Edit, Rename
from topotext.engine.projects.renames import rename_file_labels
from topotext.engine.records.datasets import Dataset, Labels
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.project_table import is_project


def file_labels(history: EditHistory, dataset: Dataset, used: MutableSet[Rename] | None = None) -> dict[Labels, Labels]:
    exports = [] if is_project(dataset.source) else history.exports
    return rename_file_labels(dataset.rows, [rename for _, rename in history.renames], exports, used)


def match_rows(history: EditHistory, dataset: Dataset) -> tuple[dict[int, Labels], int, list[Edit]]:
    if not history.index and not history.renames:
        return {}, 0, []
    renames_used: set[Rename] = set()
    renamed = file_labels(history, dataset, renames_used)
    # The file may spell a label another way by now, and that must not make two labels of it.
    spelling = {label_key(label): label for labels in renamed.values() for label in labels or ()}

    @cache
    def spell(labels: Labels) -> Labels:
        return labels and tuple(sorted({spelling.setdefault(label_key(label), label) for label in labels}))

    matcher = Matcher(history.index, dataset.rows)
    relabelled: dict[int, Labels] = {}
    applied: set[Indexed] = set()
    matched: set[Indexed] = set()
    merged: set[int] = set()
    for index, row in enumerate(dataset.rows):
        own, shared = matcher.find(row) if history.index else ([], [])
        entries = deciding(own, shared) if own or shared else []
        labels = history.decide(entries).labels if entries else None
        if entries and (dataset.multi_label or labels is None or len(labels) == 1):
            relabelled[index] = spell(labels)
            applied.add(entries[-1])
            matched.update(own)
            if shared and id(shared) not in merged:  # Many copies of a text share one list.
                merged.add(id(shared))
                matched.update(shared)
        elif renamed[row.labels] != row.labels:
            relabelled[index] = renamed[row.labels]
    unmatched = [history.decide(deciding(each, [])) for each in history.by_row() if each[-1] not in matched]
    return relabelled, len(applied) + len(renames_used), unmatched
