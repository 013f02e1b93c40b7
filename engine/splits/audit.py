"""What is wrong with a dataset, before anything is trained on it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from topotext.engine.projects.answers import read_answers, teachers
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.origins import with_labels
from topotext.engine.records.datasets import Dataset, Finding, Row
from topotext.engine.splits.leaks import leaks
from topotext.engine.tables.copies import text_key
from topotext.engine.tables.findings import (
    ROWS_NAMED,
    overlap,
    rare_labels,
    still_true,
    unscorable_test,
    unseen_labels,
)
from topotext.engine.wording import at_rows, counted, listing, quoted


def audit(dataset: Dataset) -> list[Finding]:
    """The findings, those that invalidate a score first. They include what reading noticed."""
    from topotext.engine.mail.findings import set_aside_findings  # It loads numpy.

    rows = [row for row in dataset.rows if row.text.strip()]
    labels = sorted({label for combination in {row.labels for row in rows} for label in combination or ()})
    distinct, copies = _group_copies(rows)
    conflicts = [group for group in copies if len({row.labels for row in group} - {None}) > 1]
    duplicates = [group for group in copies if len({row.labels for row in group} - {None}) <= 1]
    return [
        *leaks([row for row in distinct if row.labels is not None]),
        *overlap(rows),
        *_conflicts(conflicts),
        *(unscorable_test(rows) or unseen_labels(rows)),
        *_too_few_labels(labels, rows),
        *_similar_labels(labels),
        *rare_labels(rows),
        *_duplicates(duplicates),
        *set_aside_findings(rows, len(dataset.text_column) > 1),
        *_blanks([row.line for row in dataset.rows if not row.text.strip()]),
        *still_true(dataset),
    ]


def with_edits(dataset: Dataset) -> Dataset:
    """The dataset as training would see it, with findings that count its stored label edits and a model's answers."""
    edits = LabelEdits(dataset.source)
    edited, applied, unmatched = edits.apply(dataset)
    findings = [*edited.findings]
    if applied or unmatched:
        message = f"This includes {counted(applied, 'label edit')}"
        message += f"; {len(unmatched):,} more matched no row" * bool(unmatched)
        findings.append(Finding("edits", f"{message}. --no-edits shows the file's own labels."))
    if any(row.origin == "teacher" for row in dataset.rows):
        count = sum(row.origin == "teacher" and row.labels is not None for row in with_labels(dataset, edits).rows)
        findings += [Finding("teacher", f"The labels of {counted(count, 'row')} are a model's.")] * bool(count)
    if answers := [each for at, each in read_answers(edited, edits).items() if edited.rows[at].labels is None]:
        message = f"Answers by {teachers(answers)} will train for {counted(len(answers), 'unlabelled row')}."
        findings.append(Finding("teacher", f"{message} They are not counted here, and cannot score."))
    return replace(edited, findings=tuple(findings))


def _group_copies(rows: Sequence[Row]) -> tuple[Iterable[Row], list[list[Row]]]:
    """The first row of each text, and all the rows of each text that comes more than once."""
    first: dict[int, Row] = {}
    copies: dict[int, list[Row]] = {}
    for row in rows:
        key = text_key(row.text)
        if key in first:
            copies.setdefault(key, [first[key]]).append(row)
        else:
            first[key] = row
    return first.values(), list(copies.values())


def _lines(groups: list[list[Row]]) -> tuple[int, ...]:
    return tuple([row.line for group in groups[:ROWS_NAMED] for row in group][:ROWS_NAMED])


def _blanks(lines: list[int]) -> list[Finding]:
    message = f"{counted(len(lines), 'row')} with no text will be left out ({at_rows(lines)})."
    return [Finding("blank", message, tuple(lines[:ROWS_NAMED]))] if lines else []


def _duplicates(groups: list[list[Row]]) -> list[Finding]:
    if not groups:
        return []
    most = max(groups, key=len)
    message = (
        f"{counted(len(groups), 'repeated text')} in {sum(map(len, groups)):,} rows, "
        f"such as {quoted(most[0].text)} ({at_rows([row.line for row in most])}). "
        "A drawn split keeps copies together."
    )
    return [Finding("duplicate", message, _lines(groups))]


def _conflicts(groups: list[list[Row]]) -> list[Finding]:
    if not groups:
        return []
    examples = []
    for group in groups[:3]:
        names = dict.fromkeys(" + ".join(row.labels) or "no label" for row in group if row.labels is not None)
        lines = at_rows([row.line for row in group])
        examples.append(f"{quoted(group[0].text)} is {listing([quoted(name) for name in names], 4)} ({lines})")
    more = f"; and {len(groups) - 3:,} more" if len(groups) > 3 else ""
    message = f"{counted(len(groups), 'text')} with labels that disagree: {'; '.join(examples)}{more}."
    return [Finding("conflict", message, _lines(groups))]


def _too_few_labels(labels: list[str], rows: Sequence[Row]) -> list[Finding]:
    """One label is enough where other rows are known not to have it."""
    if len(labels) > 1 or (labels and any(row.labels == () for row in rows)):
        return []
    has = f"The only label is {quoted(labels[0])}" if labels else "No text has a label"
    return [Finding("too_few_labels", f"{has}, and training needs two labels, with examples or by name.")]


def _similar_labels(labels: list[str]) -> list[Finding]:
    """Labels that share one of their variants, which avoids comparing every pair."""
    by_variant = defaultdict(list)
    for label in labels:
        for variant in _variants(label):
            by_variant[variant].append(label)
    groups = sorted({tuple(group) for group in by_variant.values() if len(group) > 1})
    if not groups:
        return []
    named = "; ".join(listing([quoted(label) for label in group], 4) for group in groups[:8])
    more = f"; and {len(groups) - 8:,} more" if len(groups) > 8 else ""
    return [Finding("similar_labels", f"These labels are nearly the same, and are kept apart: {named}{more}.")]


def _variants(label: str) -> set[str]:
    """The label without its accents, joining marks and plural, and with any one letter of a long word dropped."""
    if re.fullmatch(r"[-+\d.,]+", label):
        return {re.sub(r"[.,]0+$", "", label)}
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label[:100].casefold()))
    words = re.split(r"(?<!\d)[\s_./-]+|[\s_./-]+(?!\d)", bare)
    variants = {"".join(word.removesuffix("s") if len(word) > 3 else word for word in words), "".join(words)}
    for index, word in enumerate(words):
        before, after = "".join(words[:index]), "".join(words[index + 1 :])
        if len(word) >= 6 and word.isalpha():
            variants.update(before + word[:cut] + word[cut + 1 :] + after for cut in range(1, len(word)))
    return variants
