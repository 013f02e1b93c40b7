"""From a dataset to the split that a run uses. It depends on the data, the options and the seed alone."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace
from xxhash import xxh3_128

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.projects.names import parse_names
from topotext.engine.records.datasets import ENOUGH, FAIR, Dataset, Finding, Origin, Row, Split
from topotext.engine.records.events import Report
from topotext.engine.settings import Settings
from topotext.engine.splits.draft import Draft, Relabelled
from topotext.engine.splits.teacher_labels import with_teacher_labels
from topotext.engine.splits.training_rows import TrainingRows, read_training_rows
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.findings import overlap, rare_labels, unscorable_test, unseen_labels
from topotext.engine.topology.label_text import label_text
from topotext.engine.wording import counted, listing, quoted

_MANY_NEAR_COPIES = 0.25


def prepare_split(settings: Settings, report: Report | None = None) -> tuple[Dataset, Split]:
    """Read the data that `settings` name, and split it. Both come back with the label edits applied."""
    rows = read_training_rows(settings, report)
    try:
        split = split_rows(
            rows.whole, settings, rows.relabelled, rows.names, unbiased=rows.unbiased, origins=rows.origins
        )
    except InputError as error:
        # Edits that stayed behind when the file moved or changed, or are disputed, are then why it has too few labels.
        hints = [
            notice.message for notice in rows.notices if notice.kind in ("moved_edits", "unused_labels", "disputed")
        ]
        raise InputError(error.title, error.cause, " ".join(hints) or error.advice) from None
    return rows.first, replace(split, notices=(*rows.notices, *split.notices), teachers=rows.teachers)


def rows_to_reserve(rows: TrainingRows) -> set[int]:
    """Those of a project that no training will see, also while it has too few labels to reserve any."""
    if not rows.unbiased or (draft := Draft(rows.whole.rows, 0, {})).given:
        return set()
    return {*draft.to_reserve(rows.unbiased, by_group=draft.group_near_copies(rows.relabelled) > _MANY_NEAR_COPIES)}


def split_rows(
    dataset: Dataset,
    settings: Settings,
    relabelled: Relabelled | None = None,
    names: Mapping[str, str] | None = None,
    draw_test: bool = True,
    unbiased: Mapping[int, bool] | None = None,
    origins: Mapping[int, Origin] | None = None,
) -> Split:
    """Put each row in a split.

    `relabelled` holds label edits by row index: the splits are drawn without regard to them. `names` are labels that
    need no example, with their descriptions, and default to those of `settings`. `unbiased` has the keys of a
    project's rows from which its lasting test split is drawn. `origins` say how rows came by their labels.
    """
    limits.check_row_count(len(dataset.rows))
    given, relabelled, origins = with_teacher_labels(dataset.rows, relabelled or {}, origins or {})
    draft = Draft(given, settings.seed, origins)
    near_copies = draft.group_near_copies(relabelled)
    if not draft.rows_in("train", "validation", "test"):
        # The edits are all the labels that there are, so those that may score must fill every split.
        draft.relabel({index: labels for index, labels in relabelled.items() if draft.origins[index] in FAIR})
        relabelled = {index: labels for index, labels in relabelled.items() if draft.origins[index] not in FAIR}
    edited = [relabelled.get(index, labels) for index, labels in enumerate(draft.labels) if draft.splits[index]]
    in_use = {label for labels in set(edited) for label in labels or ()}
    names = _spell_names(parse_names(settings.label) if names is None else names, in_use)
    _check_labels(dataset, edited, in_use | names.keys())

    may_reserve = unbiased if unbiased and not (settings.shots or draft.given) else {}
    reserved = draft.reserve(may_reserve, relabelled, by_group=near_copies > _MANY_NEAR_COPIES)
    drawn = draft.drawn(relabelled)
    # Enough of a random sample takes the place of a test split, unless one was asked for.
    by_sample = len(drawn) >= ENOUGH and not (settings.shots or (draft.given and draft.rows_in("test")))
    if settings.shots:
        draft.draw_shots(settings.shots, dataset.multi_label)
    elif by_sample:
        draft.draw_around_sample(drawn, relabelled)
    elif not draft.given:
        # Where a project reserves too few for a score of its own, a test split is drawn as well.
        draw_test &= 20 * len(reserved) < len(draft.rows_in("train"))
        draft.draw_tenths(("validation", "test") if draw_test else ("validation",))
    elif not draft.rows_in("validation"):
        draft.hold_out(("validation",))
    draft.thin_training(settings.train_share)
    draft.thin_test(settings.hide_labels, settings.test_rows)
    draft.relabel(relabelled)
    if by_sample:
        draft.hold_out_sample(drawn, ("validation", "test"))
    elif not draft.folds:
        draft.hold_out_sample([index for index in drawn if given[index].labels is None], ("validation",))
    spare = 0 if dataset.multi_label else draft.thin_bulk()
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
    notices += [*_near_copy_notices(rows, near_copies), *_origin_notices(rows)]
    if spare:
        message = f"So as not to drown the others, {spare:,} more with a bulk label train as unlabelled texts."
        notices.append(Finding("origins", f"{message} Labels that come by `topotext labels import` all train."))
    if reserved:
        message = f"The project keeps {len(reserved):,} randomly drawn labels out of training, to compare runs on."
        notices.append(Finding("reserved", message))
    if name_only := sorted(labels - trained):
        notices.append(_name_only_notice(name_only, names, settings))
    if moved and not by_sample and (draft.given or relabelled):
        message = f"No training row had {listing([quoted(label) for label in moved])}, so one was moved to training."
        notices.append(Finding("moved", message))
    return Split(
        name=dataset.name,
        rows=rows,
        labels=tuple(sorted(labels)),
        descriptions={name: description for name, description in sorted(names.items()) if description},
        named=tuple(sorted(names)),
        id_column=dataset.id_column,
        multi_label=dataset.multi_label,
        fingerprint=_fingerprint(rows, name_only),
        notices=tuple(notices),
    )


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
        raise InputError("Only one label", cause, "Name another. A column of labels is named with --label-column.")
    limits.check_label_count(len(labels), dataset.name)


def _near_copy_notices(rows: list[Row], near_copies: float) -> list[Finding]:
    """Only where there are so many that they bear on the score."""
    trained = {row.group for row in rows if row.split == "train"} - {None}
    tested = [row.group in trained for row in rows if row.split == "test"]
    if near_copies and 3 * sum(tested) > len(tested):
        message = f"{sum(tested):,} of the {len(tested):,} test rows have a near copy in training"
        return [Finding("near_copies", f"{message}, so test scores will be too high for texts that have none.")]
    if near_copies > _MANY_NEAR_COPIES:
        message = f"{100 * near_copies:.0f} % of the labelled texts nearly repeat another, and stay in its split."
        return [Finding("near_copies", message)]
    return []


def _origin_notices(rows: list[Row]) -> list[Finding]:
    counts, how = Counter(row.origin for row in rows), {"bulk": "in bulk", "teacher": "by a model"}
    given = [f"{counted(count, 'label')} given {how[origin]}" for origin, count in counts.items() if origin not in FAIR]
    notices = [f"The {listing(given)} can train, and cannot score."] * bool(given)
    if suspected := sum(row.suspected for row in rows):
        notices.append(
            f"Changing a suspect makes it agree with the model, and you have changed {suspected:,}. "
            "A score's interval reaches down to where those count as mistakes."
        )
    return [Finding("origins", notice) for notice in notices]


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
            origin = row.origin if row.origin not in ("file", "chosen") else ""
            described = f"{row.split}{row.fold}{origin}{row.labels}{len(row.text)}:{row.text}"
            digest.update(described.encode(errors="replace"))
    return digest.hexdigest()[:16]
