"""Each label's share of a dataset, by segment and by period, and the differences that are larger than chance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import has_draws
from topotext.engine.records.counts import FEW_SAMPLED, Breakdown, By, Counts, Difference, Period, Segment
from topotext.engine.records.events import Report
from topotext.engine.review.counted_rows import CountedRows
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import own_data
from topotext.engine.scoring.shares import Estimator, Sample, Unsampled, holm, p_values
from topotext.engine.scoring.significance import SIGNIFICANCE
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.segments import Segments, choose_columns, possible_divisions
from topotext.engine.wording import counted, listing, quoted

_FEWEST_COMPARED = 5


class _Totals(NamedTuple):
    """By segment."""

    rows: np.ndarray
    guessed: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    """These two are of the probabilities outside the sample."""
    sample: Sample
    of_sample: np.ndarray
    """The segment of each sampled row."""

    def within(self, chosen: np.ndarray) -> tuple[Sample, Unsampled]:
        inside = chosen[self.of_sample]
        others = int(self.rows[chosen].sum() - inside.sum())
        sample = Sample(self.sample.truth[inside], self.sample.probabilities[inside])
        return sample, Unsampled(others, self.sums[chosen].sum(0), self.squares[chosen].sum(0))


def count(rows: CountedRows, divisions: Sequence[By] = ()) -> Counts:
    divided = [rows.segments(by) for by in divisions]  # Before the model is loaded, so that a fault shows at once.
    everything, notices = Segments(["all"], [0] * len(rows.rows), [], []), list(_notices(rows))
    # The model's answers for rows that it has learnt by heart would make it seem better than it is.
    uses_model = rows.is_sample_held_out()
    if not uses_model:
        notices.append(
            "The run may have trained on rows of the random sample, and has no held-out predictions of them, so the "
            "shares are the sample's tally alone. The default model, trained here, gives narrower intervals."
        )
    whole, *totals = _totals(rows, [everything, *divided], uses_model)
    estimator = Estimator(*whole.within(np.ones(1, bool))) if len(rows.sampled) else None
    order = np.argsort([-share for share in _segments(whole, everything, estimator)[0].shares], kind="stable")

    def ordered(own: _Totals, segments: Segments) -> list[Segment]:
        return [_in_order(segment, order) for segment in _segments(own, segments, estimator)]

    compared = [
        list(_comparisons(own, segments, estimator, rows.labels, by.column)) if estimator else []
        for own, segments, by in zip(totals, divided, divisions, strict=True)
    ]
    adjusted = iter(holm(np.array([each.p_value for own in compared for each in own])).tolist())
    breakdowns = []
    for by, segments, own, tested in zip(divisions, divided, totals, compared, strict=True):
        parts, tested = ordered(own, segments), [replace(each, p_value=next(adjusted)) for each in tested]
        found = sorted((each for each in tested if each.p_value < SIGNIFICANCE), key=lambda each: each.p_value)
        small = list(_small_segments(parts, by)) if estimator else []
        breakdowns.append(Breakdown(by, parts, found, len(tested), segments.notices + small))
    dataset = rows.dataset
    taken = (*dataset.text_column, dataset.id_column, dataset.label_column)
    return Counts(
        run=rows.manifest.name,
        data=dataset.name,
        labels=[rows.labels[at] for at in order],
        multi_label=rows.multi_label,
        whole=ordered(whole, everything)[0],
        breakdowns=breakdowns,
        notices=notices,
        divisions=possible_divisions(rows.table, but=taken),
    )


def count_for_report(
    run: Run, data: str | None, by: Sequence[str], every: Period | None, date_format: str | None, report: Report | None
) -> Counts | None:
    """Where nothing is asked for, only the run's own data is counted, and only if it has a random sample."""
    is_asked, data = bool(data or by or every or date_format), data or own_data(run)
    if is_asked and not data:
        raise InputError("Nothing to count", "The run's own data is not here.", "Name the texts with --data.")
    if not data or not (is_asked or has_draws(LabelEdits(data))):
        return None
    try:
        rows = CountedRows(run, data, ReadOptions(), report=report)
    except InputError:
        if is_asked:
            raise
        return None  # The rest of the report needs no data.
    return count(rows, choose_columns(rows.table, by, every, date_format)) if is_asked or len(rows.sampled) else None


def _totals(rows: CountedRows, divided: Sequence[Segments], uses_model: bool) -> list[_Totals]:
    truth = rows.indicators([rows.rows[at].labels or () for at in rows.sampled])
    sample, is_other = Sample(truth, uses_model * rows.probabilities(rows.sampled)), np.ones(len(rows.rows))
    is_other[rows.sampled] = 0
    of_rows = [np.array(segments.of_rows) for segments in divided]
    sums = [np.zeros((3, len(segments.names), len(rows.labels))) for segments in divided]
    for positions in rows.steps():
        others = uses_model * is_other[positions, None] * rows.probabilities(positions)
        parts = rows.indicators([*map(rows.guess, positions)]), others, others**2
        for own, segment_of in zip(sums, of_rows, strict=True):
            for total, part in zip(own, parts, strict=True):
                np.add.at(total, segment_of[positions], part)
    return [
        _Totals(np.bincount(segment_of), own[0], own[1], own[2], sample, segment_of[rows.sampled])
        for own, segment_of in zip(sums, of_rows, strict=True)
    ]


def _segments(totals: _Totals, segments: Segments, estimator: Estimator | None) -> list[Segment]:
    found = []
    for number, name in enumerate(segments.names):
        sample, others = totals.within(np.arange(len(segments.names)) == number)
        estimates = estimator(sample, others) if estimator and len(sample.truth) else None
        guessed = (totals.guessed[number] / totals.rows[number]).tolist()
        segment = Segment(
            name=name,
            rows=int(totals.rows[number]),
            sampled=len(sample.truth),
            shares=estimates.shares.tolist() if estimates else guessed,
            intervals=estimates.intervals() if estimates else None,
            model_shares=guessed,
            start=segments.starts[number] if number < len(segments.starts) else None,
        )
        found.append(segment)
    return found


def _in_order(segment: Segment, order: np.ndarray) -> Segment:
    lists = {name: getattr(segment, name) for name in ("shares", "intervals", "model_shares")}
    return replace(segment, **{name: own and [own[at] for at in order] for name, own in lists.items()})


def _comparisons(
    totals: _Totals, segments: Segments, estimator: Estimator, labels: Sequence[str], column: str
) -> Iterator[Difference]:
    """Which ones are made depends on the numbers of rows alone, and never on a label."""
    numbers, size = np.arange(len(segments.names)), len(segments.starts or segments.names)
    # Of two segments, each against the other is one comparison, and of two periods it is the trend.
    pairs = [(False, number, numbers == number) for number in range(size if size > 2 else not segments.starts)]
    if len(segments.starts) > 1:
        before = np.cumsum(totals.rows[:size])
        middle = int(np.abs(before[:-1] - before[-1] / 2).argmin()) + 1
        pairs.append((True, middle, (numbers >= middle) & (numbers < size)))
    for is_trend, number, chosen in pairs:
        both = totals.within(chosen), totals.within(~chosen & (numbers < size))
        if min(len(sample.truth) for sample, _ in both) >= _FEWEST_COMPARED:
            own, other = (estimator(*each) for each in both)
            for at, p_value in enumerate(p_values(own, other).tolist()):
                yield Difference(
                    label=labels[at],
                    column=column,
                    kind="trend" if is_trend else "segment",
                    by=segments.names[number],
                    share=float(own.shares[at]),
                    other_share=float(other.shares[at]),
                    p_value=p_value,
                )


def _notices(rows: CountedRows) -> Iterator[str]:
    yield from (finding.message for finding in (*rows.table.findings, *rows.table.scan_findings()))
    if ignored := listing([*map(quoted, rows.ignored_columns)]):
        yield f"None of the run's labels is in {ignored}, so that is not read as the label."
    yield from rows.sample.caveats()
    if blank := len(rows.dataset.rows) - len(rows.rows):
        yield f"The count leaves out {counted(blank, 'row')} with no text."
    if unknown := rows.unknown_labels:
        names = listing([*map(quoted, unknown)], conjunction="or")
        yield f"The run has no label {names}, so only the random sample counts for that. Train again to add it."


def _small_segments(segments: Sequence[Segment], by: By) -> Iterator[str]:
    def named(chosen: list[Segment]) -> str:
        names = listing([each.name if by.every else quoted(each.name) for each in chosen], 4)
        return f"{counted(len(chosen), by.every)} ({names})" if by.every else f"{by.column} {names}"

    if none := [each for each in segments if not each.sampled and (each.start or not by.every)]:
        yield f"The sample has no row for {named(none)}. The shares there are the model's own count, unchecked."
    if few := [each for each in segments if 0 < each.sampled < FEW_SAMPLED and (each.start or not by.every)]:
        where = "each of " * (len(few) > 1) + named(few)
        yield f"The sample has under {FEW_SAMPLED} rows for {where}, so go by the intervals there."
