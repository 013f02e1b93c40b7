"""A model's labels on their way into a split. They join it after it is drawn, as edits do, and so only train."""

from collections.abc import Mapping

from msgspec.structs import replace

from topotext.engine.records.datasets import Origin, Row
from topotext.engine.splits.draft import Relabelled
from topotext.engine.tables.copies import text_key


def with_teacher_labels(
    rows: list[Row], relabelled: Relabelled, origins: Mapping[int, Origin]
) -> tuple[list[Row], Relabelled, Mapping[int, Origin]]:
    """A model's answer is the label of each text that has no other, in any of its copies."""
    if "teacher" not in origins.values() and all(row.answer is None and row.origin != "teacher" for row in rows):
        return rows, relabelled, origins
    rows, edits, how, answered, labelled = list(rows), dict(relabelled), dict(origins), [], set()
    for index, row in enumerate(rows):
        labels = edits.get(index, row.labels)
        if labels is not None and how.get(index, row.origin) != "teacher":
            labelled.add(text_key(row.text))
            if row.origin == "teacher" and row.answer is None:  # A person has checked an exported answer.
                rows[index] = replace(row, answer=row.labels)
        elif row.split in (None, "train") and labels is not None:
            rows[index] = replace(row, labels=None, answer=labels)
            edits.pop(index, None)
            answered.append(index)
        elif labels is None and row.answer is not None:
            answered.append(index)
    for index in answered:
        if text_key(rows[index].text) not in labelled:
            rows[index], edits[index], how[index] = replace(rows[index], labels=None), rows[index].answer, "teacher"
    return rows, edits, how
