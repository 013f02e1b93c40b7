"""Where people have given a row different labels, and how well they agree over all."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from topotext.engine.projects.edit_history import current_user, labels_key, standing_labels
from topotext.engine.projects.edit_log import UNREAD
from topotext.engine.projects.edits import Edit, LabelEdits
from topotext.engine.records.datasets import Dataset, Row
from topotext.engine.tables.copies import plain_form

SETTLED = "settled"
"""The origin of an edit that was made to settle a dispute."""


class Conflict(NamedTuple):
    rows: list[Row]
    """One, or the copies of a text that no id tells apart."""
    labels: dict[str, Edit]
    """By who gave them."""


class Conflicts(NamedTuple):
    conflicts: list[Conflict]
    """Those that are not settled yet."""
    agreement: float | None
    """Krippendorff's alpha of the labels as they were given, so settling does not raise it."""
    compared: int
    """The rows that two or more have labelled."""


def find_conflicts(dataset: Dataset, edits: LabelEdits) -> Conflicts:
    conflicts: dict[Hashable, Conflict] = {}
    ratings: dict[Hashable, list[Hashable]] = {}
    with edits.history() as whole:
        has_imports = any(edit.imported for _, change in whole.changes.values() for edit in change.edits)
    for index, history in edits.histories(dataset.rows).items() if has_imports else ():
        row, standing = dataset.rows[index], standing_labels(history)
        unit = row.id, plain_form(row.text), *((name, edit.labels) for name, edit in standing.items())
        if len({labels_key(edit.labels) for edit in standing.values()}) > 1:
            conflicts.setdefault(unit, Conflict([], standing)).rows.append(row)
        if len(given := _independent_labels(history)) > 1:
            ratings[unit] = given
    return Conflicts(list(conflicts.values()), krippendorff_alpha(ratings.values()), len(ratings))


def krippendorff_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """For nominal values, from those that each unit was given: 1 - observed disagreement / expected disagreement.

    None where there are not two different values to disagree on.
    """
    totals: Counter[Hashable] = Counter()
    observed = 0.0
    for values in units:
        if len(values) > 1:
            counts = Counter(values)
            totals.update(counts)
            observed += _unequal_pairs(counts) / (len(values) - 1)
    return 1 - observed * (totals.total() - 1) / _unequal_pairs(totals) if len(totals) > 1 else None


def _unequal_pairs(counts: Counter[Hashable]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())


def _independent_labels(history: Sequence[Edit]) -> list[Hashable]:
    """Each person's, less the edits of someone who could see the others' labels, after an import or in a copy."""
    first = next((number for number, edit in enumerate(history) if edit.imported and not edit.replaces), len(history))
    given = [*history[:first][-1:], *(edit for edit in history[first:] if edit.imported and not edit.replaces)]
    read = (edit for edit in given if edit.origin not in UNREAD)
    by_person = {edit.by or current_user(): edit.labels for edit in read if edit.labels is not None}
    return [*map(labels_key, by_person.values())]
