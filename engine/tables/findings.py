"""The checks that both the audit and a split make."""

from collections import Counter
from collections.abc import Sequence

from topotext.engine.records.datasets import Dataset, Finding, Row
from topotext.engine.tables.cells import number_key
from topotext.engine.tables.copies import text_key
from topotext.engine.wording import at_rows, counted, counted_rows, listing, quoted

RARE_BELOW = 5
ROWS_NAMED = 100


def about_rows(kind: str, message: str, lines: Sequence[int]) -> tuple[Finding, ...]:
    """None without lines. They are counted and named in place of the message's first `{}`."""
    return (Finding(kind, message.replace("{}", counted_rows(lines), 1), tuple(lines[:ROWS_NAMED])),) if lines else ()


def still_true(dataset: Dataset) -> list[Finding]:
    """What reading noticed, less that no column is the label, once edits have labelled the rows."""
    labelled = dataset.label_column is None and any(row.labels is not None for row in dataset.rows)
    return [finding for finding in dataset.findings if not (labelled and finding.kind == "label_column")]


def rare_labels(rows: Sequence[Row]) -> list[Finding]:
    counts = Counter(label for row in rows for label in row.labels or ())
    rare = {label: count for count, label in sorted((n, label) for label, n in counts.items() if n < RARE_BELOW)}
    if not rare:
        return []
    named = listing([f"{quoted(label)} has {counted(count, 'row')}" for label, count in rare.items()], 20)
    lines = [row.line for row in rows if any(label in rare for label in row.labels or ())]
    message = f"{named}. A label needs at least {RARE_BELOW} to be learned and scored reliably."
    return [Finding("rare_label", message, tuple(lines[:ROWS_NAMED]))]


def overlap(rows: Sequence[Row]) -> list[Finding]:
    """The texts that a `split` column puts in two splits."""
    findings = []
    seen = {text_key(row.text) for row in rows if row.split == "train" and row.labels is not None}
    for split, earlier in (("validation", "training"), ("test", "training or validation")):
        held = [(text_key(row.text), row.line) for row in rows if row.split == split and row.labels is not None]
        lines = [line for key, line in held if key in seen]
        seen.update(key for key, _ in held)
        if lines:
            message = (
                f"The text of {counted(len(lines), f'{split} row')} is also in {earlier} ({at_rows(lines)}), "
                f"so {split} scores will be too high."
            )
            findings.append(Finding("overlap", message, tuple(lines[:ROWS_NAMED])))
    return findings


def unscorable_test(rows: Sequence[Row]) -> list[Finding]:
    """A given test split that shares no label with training, as when a benchmark hides its labels behind `-1`."""
    trained, tested = _trained_and_tested(rows)
    test = [row for row in rows if row.split == "test" and row.labels is not None]
    if not trained or not tested or trained & tested or any(row.labels == () for row in test):
        return []
    message = (
        f"No test label occurs in training: the test rows have {_named(tested)}, and the training rows "
        f"{_named(trained)}. The test rows cannot be scored, and are used as unlabelled texts."
    )
    if set(map(number_key, trained)) & set(map(number_key, tested)):
        message += " Those look like the same numbers, written in two ways."
    return [Finding("unseen_label", message, tuple(row.line for row in test[:ROWS_NAMED]))]


def unseen_labels(rows: Sequence[Row]) -> list[Finding]:
    trained, tested = _trained_and_tested(rows)
    unseen = tested - trained
    lines = [row.line for row in rows if row.split == "test" and unseen.intersection(row.labels or ())]
    message = f"Only test rows have {_named(unseen)}, so they will count as errors."
    return [Finding("unseen_label", message, tuple(lines[:ROWS_NAMED]))] if trained and unseen else []


def _trained_and_tested(rows: Sequence[Row]) -> tuple[set[str], set[str]]:
    pairs = {(row.split, label) for row in rows for label in row.labels or ()}
    trained = {label for split, label in pairs if split not in ("test", "unlabelled")}
    return trained, {label for split, label in pairs if split == "test"}


def _named(labels: set[str]) -> str:
    return listing([quoted(label) for label in sorted(labels)])
