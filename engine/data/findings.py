"""The checks that both the audit and a split make."""

from collections import Counter
from collections.abc import Sequence

from topotext.engine.data.copies import text_key
from topotext.engine.data.wording import at_rows, counted, listing, quoted
from topotext.engine.records.rows import Finding, Row

RARE_BELOW = 5
ROWS_NAMED = 100


def rare_labels(rows: Sequence[Row]) -> list[Finding]:
    counts = Counter(label for row in rows for label in row.labels or ())
    rare = {label: count for count, label in sorted((n, label) for label, n in counts.items() if n < RARE_BELOW)}
    if not rare:
        return []
    named = listing([f"{quoted(label)} has {counted(count, 'row')}" for label, count in rare.items()], 20)
    lines = [row.line for row in rows if any(label in rare for label in row.labels or ())]
    message = f"{named}. A label needs at least {RARE_BELOW} to be learned and scored with any trust."
    return [Finding("rare_label", message, tuple(lines[:ROWS_NAMED]))]


def overlap(rows: Sequence[Row]) -> list[Finding]:
    """The texts that a given split puts on two sides."""
    findings = []
    seen = {text_key(row.text) for row in rows if row.side == "train" and row.labels is not None}
    for side, earlier in (("validation", "training"), ("test", "training or validation")):
        held = [(text_key(row.text), row.line) for row in rows if row.side == side and row.labels is not None]
        lines = [line for key, line in held if key in seen]
        seen.update(key for key, _ in held)
        if lines:
            message = (
                f"The text of {counted(len(lines), f'{side} row')} is also in {earlier} ({at_rows(lines)}), "
                f"so {side} scores will be too high."
            )
            findings.append(Finding("overlap", message, tuple(lines[:ROWS_NAMED])))
    return findings
