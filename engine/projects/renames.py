"""Applying renames to labels, but not a second time to a file that was exported with them.

An export records which labels a sample of its rows had before and after, and that tells the two files apart.
"""

import time
from collections.abc import Iterable, MutableSet, Sequence

from topotext.engine.projects.edit_log import Exported, Rename
from topotext.engine.records.datasets import Labels, Row
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.copies import written_key

_SAMPLES = 200


def apply_renames(labels: Labels, renames: Sequence[Rename], used: MutableSet[Rename] | None = None) -> Labels:
    if not labels or not renames:
        return labels
    for rename in renames:
        keys = label_key(rename.old), label_key(rename.new)
        before, labels = labels, tuple(rename.new if label_key(label) in keys else label for label in labels)
        if used is not None and labels != before:
            used.add(rename)
    return tuple(sorted(set(labels)))


def before_renames(labels: Labels, renames: Sequence[Rename]) -> Labels:
    """Names that the renames turn into these labels. A label that has no such name stays as it is."""

    def earlier(label: str) -> str:
        names = (label, *(rename.old for rename in renames))
        return next((name for name in names if apply_renames((name,), renames) == (label,)), label)

    return labels and tuple(map(earlier, labels))


def rename_file_labels(
    rows: Sequence[Row], renames: Sequence[Rename], exports: Sequence[Exported], used: MutableSet[Rename] | None = None
) -> dict[Labels, Labels]:
    """What each row's own labels are called now. In an export, those that it wrote take only the later renames."""
    own = {row.labels for row in rows}
    export = next((each for each in reversed(exports) if _is_export(rows, _keys(own), each)), None)

    def renamed(label: str) -> tuple[str, ...]:
        since = export.time if export and label_key(label) in export.after else -1
        return apply_renames((label,), [rename for rename in renames if rename.time > since], used) or ()

    return {labels: labels and tuple(sorted({new for old in labels for new in renamed(old)})) for labels in own}


def describe_export(rows: Sequence[Row], renamed: dict[Labels, Labels], renames: Sequence[Rename]) -> Exported | None:
    """None where the renames would leave the export as it is, as they do unless an old name is in use again."""
    if all(apply_renames(labels, renames) == labels for labels in renamed.values()):
        return None
    changed = [row for row in rows if renamed[row.labels] != row.labels]
    samples = {
        written_key(row.text): (row.labels or (), renamed[row.labels] or ())
        for row in changed[:: len(changed) // _SAMPLES + 1]
    }
    return Exported(time.time(), _keys(renamed), _keys(renamed.values()), samples) if samples else None


def _is_export(rows: Sequence[Row], labels: frozenset[str], export: Exported) -> bool:
    """The sampled rows decide. Where the file has none of them, its set of labels does."""
    lead = 0
    for row in rows:
        if sample := export.samples.get(written_key(row.text)):
            lead += (row.labels == sample[1]) - (row.labels == sample[0])
    return lead > 0 if lead else len(labels - export.after) < len(labels - export.before)


def _keys(combinations: Iterable[Labels]) -> frozenset[str]:
    return frozenset(label_key(label) for labels in combinations for label in labels or ())
