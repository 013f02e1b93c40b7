"""From a dataset to the split that a run uses. It depends on the data, the options and the seed alone."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace
from xxhash import xxh3_128

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.projects.names import parse_names
from topotext.engine.records.datasets import Dataset, Finding, Row, Split, SplitName
from topotext.engine.records.events import Report
from topotext.engine.settings import Settings
from topotext.engine.splits import draws
from topotext.engine.splits.training_rows import read_training_rows
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.copies import text_key
from topotext.engine.tables.findings import overlap, rare_labels, unscorable_test, unseen_labels
from topotext.engine.topology.label_text import label_text
from topotext.engine.wording import counted, listing, quoted

FOLDS_BELOW = 1_000
"""With fewer labelled rows than this, a tenth is too small to score on."""


def prepare_split(settings: Settings, report: Report | None = None) -> tuple[Dataset, Split]:
    """Read the data that `settings` name, and split it. Both come back with the label edits applied."""
    rows = read_training_rows(settings, report)
    try:
        split = split_rows(rows.whole, settings, rows.relabelled, rows.names, unbiased=rows.unbiased)
    except InputError as error:
        # Edits that stayed behind when the file moved or changed, or are disputed, are then why it has too few labels.
        hints = [
            notice.message for notice in rows.notices if notice.kind in ("moved_edits", "unused_labels", "disputed")
        ]
        raise InputError(error.title, error.cause, " ".join(hints) or error.advice) from None
    return rows.first, replace(split, notices=(*rows.notices, *split.notices))


def split_rows(
    dataset: Dataset,
    settings: Settings,
    relabelled: Mapping[int, tuple[str, ...] | None] | None = None,
    names: Mapping[str, str] | None = None,
    draw_test: bool = True,
    unbiased: Mapping[int, bool] | None = None,
) -> Split:
    """Put each row in a split.

    `relabelled` holds label edits by row index: the splits are drawn without regard to them. `names` are labels that
    need no example, with their descriptions, and default to those of `settings`. `unbiased` has the keys of a
    project's rows from which its lasting test split is drawn.
    """
    limits.check_row_count(len(dataset.rows))
    relabelled = relabelled or {}
    draft = _Draft(dataset.rows, settings.seed)
    if not draft.rows_in("train", "validation", "test"):
        # The edits are all the labels that there are, so they must fill every split.
        draft.relabel(relabelled)
        relabelled = {}
    edited = [relabelled.get(index, labels) for index, labels in enumerate(draft.labels) if draft.splits[index]]
    in_use = {label for labels in set(edited) for label in labels or ()}
    names = _spell_names(parse_names(settings.label) if names is None else names, in_use)
    _check_labels(dataset, edited, in_use | names.keys())

    reserved = set() if settings.shots or draft.given else draft.reserve(unbiased or {}, relabelled)
    if settings.shots:
        draft.draw_shots(settings.shots, dataset.multi_label)
    elif not draft.given:
        # Where a project reserves too few for a score of its own, a test split is drawn as well.
        draw_test &= 20 * len(reserved) < len(draft.rows_in("train"))
        draft.draw_tenths(("validation", "test") if draw_test else ("validation",))
    elif not draft.rows_in("validation"):
        draft.hold_out(("validation",))
    draft.thin_training(settings.train_share)
    draft.thin_test(settings.hide_labels, settings.test_rows)
    draft.relabel(relabelled)
    moved = draft.give_each_label_a_training_row()

    rows = draft.finish()
    # For the checks of a given split, a label that has a name is as good as one that has a training row.
    named = Row("", tuple(names), split="train")
    notices = unscorable_test([*rows, named]) if draft.given else []
    if notices:
        draft.assign(draft.rows_in("test"), "unlabelled")
        rows = draft.finish()
    trained = {label for row in rows if row.split == "train" for label in row.labels or ()}
    labels = trained | names.keys()
    none_applies = dataset.multi_label and any(row.split == "train" and not row.labels for row in rows)
    if len(labels) < (1 if none_applies else 2):
        cause = f"The training rows of {dataset.name} have {counted(len(labels), 'label')}, and a classifier needs two."
        raise InputError("Too few labels to train on", cause, "Mark rows of each label `train` in the split column.")
    if not settings.shots:
        notices += rare_labels(rows)
    if draft.given:
        notices += [*unseen_labels([*rows, named]), *overlap(rows)]
    if reserved:
        message = f"The project keeps {len(reserved):,} randomly drawn labels out of training, to compare runs on."
        notices.append(Finding("reserved", message))
    if name_only := sorted(labels - trained):
        notices.append(_name_only_notice(name_only, names, settings))
    if moved and (draft.given or relabelled):
        message = f"No training row had {listing([quoted(label) for label in moved])}, so one was moved to training."
        notices.append(Finding("moved", message))
    return Split(
        name=dataset.name,
        rows=rows,
        labels=tuple(sorted(labels)),
        descriptions={name: description for name, description in sorted(names.items()) if description},
        multi_label=dataset.multi_label,
        fingerprint=_fingerprint(rows, name_only),
        notices=tuple(notices),
    )


class _Draft:
    """A split being drawn, as lists parallel to the dataset's rows. A row whose split is None is left out."""

    def __init__(self, rows: list[Row], seed: int) -> None:
        self.rows = rows
        self.given = any(row.split for row in rows)
        self.keys = [text_key(row.text, seed) for row in rows]
        self.labels = [None if row.split == "unlabelled" else row.labels for row in rows]
        self.splits: list[SplitName | None] = [
            None if not row.text.strip() else "unlabelled" if labels is None else row.split or "train"
            for row, labels in zip(rows, self.labels, strict=True)
        ]
        self.folds: dict[int, int] = {}

    def rows_in(self, *splits: SplitName) -> list[int]:
        return [index for index, split in enumerate(self.splits) if split in splits]

    def assign(self, indices: Iterable[int], split: SplitName | None) -> None:
        for index in indices:
            self.splits[index] = split

    def strata(self, indices: list[int]) -> draws.Strata:
        return draws.stratify((self.keys[index], self.labels[index] or ()) for index in indices)

    def hold_out(self, splits: tuple[SplitName, ...]) -> None:
        training = self.rows_in("train")
        held = draws.hold_out(self.strata(training), splits)
        for index in training:
            self.splits[index] = held.get(self.keys[index], "train")

    def reserve(self, unbiased: Mapping[int, bool], relabelled: Mapping[int, tuple[str, ...] | None]) -> set[int]:
        """Move a project's reserved texts, with their copies, to the test split, and return those with a label."""
        if not unbiased:
            return set()
        edited = (relabelled.get(index, labels) for index, labels in enumerate(self.labels))
        labelled = {index: labels for index, labels in enumerate(edited) if labels is not None and self.splits[index]}
        if len(labelled) < draws.RESERVE_FROM:
            return set()
        first: dict[int, tuple[int, bool]] = {}
        for key, row in zip(self.keys, self.rows, strict=True):
            if row.key and row.key in unbiased:
                first.setdefault(key, (row.key, unbiased[row.key]))
        texts, reserved = draws.reserve(first), set()
        for index, labels in labelled.items():
            if self.keys[index] in texts:
                self.labels[index], self.splits[index] = labels, "test"
                reserved.add(self.keys[index])
        return reserved

    def draw_tenths(self, splits: tuple[SplitName, ...]) -> None:
        labelled = self.rows_in("train")
        if len(labelled) < FOLDS_BELOW:
            self.folds = draws.assign_folds(self.strata(labelled))
        self.hold_out(splits)

    def draw_shots(self, shots: int, multi_label: bool) -> None:
        candidates = {index: (self.keys[index], self.labels[index] or ()) for index in self.rows_in("train")}
        drawn = draws.draw_shots(candidates, shots, multi_label)
        taken = {self.keys[index] for index in drawn}
        self.assign(self.rows_in("validation"), None)
        for index in candidates:
            self.splits[index] = drawn.get(index, None if self.given or self.keys[index] in taken else "test")

    def thin_training(self, share: float) -> None:
        if share < 1:
            training = self.rows_in("train")
            unused = draws.beyond_share(self.strata(training), share)
            self.assign((index for index in training if self.keys[index] in unused), None)

    def thin_test(self, hide: int, keep: int | None) -> None:
        """Hide from one end of a shuffle and keep from the other, so that neither choice disturbs the other."""
        if not hide and keep is None:
            return
        # The keys' high bits chose the test rows, so their low bits shuffle them.
        test = sorted(self.rows_in("test"), key=lambda index: (self.keys[index] & 0xFFFF_FFFF, self.keys[index]))
        if hide > len(test):
            cause = f"--hide-labels asks for {hide:,} test rows, and there are {len(test):,}."
            raise InputError("Too few test rows to hide", cause, "Hide fewer, or give more texts with --unlabelled.")
        hidden = {self.keys[index] for index in test[:hide]}
        scored = [index for index in test[hide:] if self.keys[index] not in hidden]
        self.assign(test, None)
        self.assign(test[:hide], "unlabelled")
        self.assign(scored[-keep:] if keep else scored, "test")

    def relabel(self, relabelled: Mapping[int, tuple[str, ...] | None]) -> None:
        """A labelled row keeps its split. A newly labelled one joins its copies, or else training."""
        if not relabelled:
            return
        placed = {self.keys[index]: self.splits[index] for index in self.rows_in("train", "validation", "test")}
        for index, labels in relabelled.items():
            key = self.keys[index]
            self.labels[index] = labels
            if self.splits[index] and labels is None:
                self.splits[index] = "unlabelled"
            elif self.splits[index] == "unlabelled":
                self.splits[index] = placed.get(key, "train")
                if self.folds:
                    self.folds.setdefault(key, key % draws.FOLDS)

    def give_each_label_a_training_row(self) -> list[str]:
        """Move one text for each label that training lacks, but never from a given test split. Returns the labels."""
        trained = {label for index in self.rows_in("train") for label in self.labels[index] or ()}
        spare = self.rows_in("validation") if self.given else self.rows_in("validation", "test")
        first: dict[str, int] = {}
        for index in spare:
            for label in self.labels[index] or ():
                if label not in trained:
                    first[label] = min(self.keys[index], first.get(label, self.keys[index]))
        moving = set(first.values())
        self.assign((index for index in spare if self.keys[index] in moving), "train")
        return sorted(first)

    def finish(self) -> list[Row]:
        # An unlabelled copy would put a text in two splits, and let a model train on what it is scored on.
        labelled = {self.keys[index] for index in self.rows_in("train", "validation", "test")}
        rows = []
        for row, key, labels, split in zip(self.rows, self.keys, self.labels, self.splits, strict=True):
            if split == "unlabelled":
                if key not in labelled:
                    rows.append(Row(row.text, None, row.id, row.line, split, key=row.key))
            elif split:
                rows.append(Row(row.text, labels, row.id, row.line, split, self.folds.get(key), row.key))
        return rows


def _spell_names(names: Mapping[str, str], in_use: set[str]) -> dict[str, str]:
    """A name that differs from a label in use only in case or spacing is that label."""
    spelling = {label_key(label): label for label in in_use}
    spelled: dict[str, str] = {}
    for name, description in names.items():
        label = name if name in in_use else spelling.setdefault(label_key(name), name)
        spelled[label] = description or spelled.get(label, "")
    return spelled


def _check_labels(dataset: Dataset, labelled: list[tuple[str, ...] | None], labels: set[str]) -> None:
    if not labelled:
        where = f" in {listing(dataset.text_column)}" if dataset.text_column else ""
        raise InputError("No texts", f"{dataset.name} has no text{where}.", "Check the file, or --text-column.")
    if not labels:
        advice = "Name the labels with --label NAME, or label some rows, in the file or with `topotext tui`."
        if not dataset.source:
            advice = "Give some labels, or their names as label_names."
        elif found := [finding.message for finding in dataset.findings if finding.kind == "label_column"]:
            advice = f"{found[0]} {advice}"
        elif dataset.label_column is None and len(dataset.columns) > 1:
            advice = f"Its columns are {listing(dataset.columns, 30)}. Name the one with labels with --label-column. "
            advice += "If there is none, name the labels with --label NAME."
        raise InputError("No labelled rows", f"No text in {dataset.name} has a label.", advice)
    # One label is enough where other rows are known not to have it.
    if len(labels) == 1 and not (dataset.multi_label and () in labelled):
        [label] = labels
        if any(labelled):
            cause = f"Every labelled row of {dataset.name} is {quoted(label)}, and a classifier needs two labels."
            raise InputError("Only one label", cause, "Add rows or the name of another label, or check --label-column.")
        cause = f"{quoted(label)} is the only label named, and a classifier needs two."
        raise InputError("Only one label", cause, "Name another.")
    limits.check_label_count(len(labels), dataset.name)


def _name_only_notice(labels: list[str], descriptions: Mapping[str, str], settings: Settings) -> Finding:
    named, one = listing([quoted(label) for label in labels]), len(labels) == 1
    if not settings.learns_from_names:
        cause = f"{named} {'has' if one else 'have'} no training row, and {settings.model} ({settings.preset}) "
        cause += "cannot learn from a name alone."
        raise InputError("Labels with no example", cause, "Use the default model and preset, or label rows of each.")
    learned = (
        "has no example, so it is learned from its name"
        if one
        else "have no examples, so they are learned from their names"
    )
    message = f"{named} {learned}."
    if codes := [quoted(label) for label in labels if not label_text(label, descriptions.get(label, ""))]:
        message += f" A code says little or nothing: describe {listing(codes)}, as in --label 'NAME: description'."
    return Finding("names", message)


def _fingerprint(rows: list[Row], name_only: list[str]) -> str:
    digest = xxh3_128("\n".join(name_only).encode(errors="replace"))
    for row in rows:
        if row.labels is not None:
            digest.update(f"{row.split}{row.fold}{row.labels}{len(row.text)}:{row.text}".encode(errors="replace"))
    return digest.hexdigest()[:16]
