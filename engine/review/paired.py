"""Whether a new run is better than an old one, on the rows of some data that neither trained on."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from statistics import fmean

from msgspec.structs import replace

from topotext.engine.chunks import chunks
from topotext.engine.inference.predictor import Predictor
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.row_matching import is_same_text
from topotext.engine.projects.sample import with_origins
from topotext.engine.records.datasets import FAIR, Row
from topotext.engine.records.events import Report
from topotext.engine.records.review import ChangedAnswer, LabelChange, PairedRuns
from topotext.engine.review.check import checked
from topotext.engine.runs.folder import Run
from topotext.engine.scoring.basis import count_origins, scoring_rows
from topotext.engine.scoring.significance import mcnemar
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.copies import text_key
from topotext.engine.tables.datasets import load_alike, usual_reading
from topotext.engine.wording import counted, listing, quoted

_MOST_SAMPLED = 5_000
_TEXTS_A_STEP = 256

_Answer = frozenset[str]


def compare_on_data(
    old: Run, new: Run, data: str, options: ReadOptions, device: str = "auto", report: Report | None = None
) -> PairedRuns:
    """Each run reads its own text columns. Labels go by their present names, and copies of a text count once."""
    runs = old, new
    as_read = [load_alike(data, options, usual_reading(run.settings(), data), report) for run in runs]
    data_edits = LabelEdits(as_read[1].source)
    versions = [dataset.rows for dataset in as_read]
    # An edit of a plain file fits the text under one choice of columns.
    edited = [data_edits.match(dataset)[0] for dataset in as_read]
    marked = [with_origins(dataset, data_edits).rows for dataset in as_read]
    given = [marked[at in edited[1] or at not in edited[0]][at] for at in range(len(versions[1]))]

    source = new.settings().data or old.settings().data
    renames = LabelEdits(source) if source and not data_edits.renames() else data_edits
    known = [_present_names(run, renames) for run in runs]
    spelling = {label_key(name): name for names in known for name in names.values()}

    @cache
    def truth(labels: tuple[str, ...]) -> _Answer:
        now = (each for label in labels for each in ([label] if label_key(label) in spelling else _now(renames, label)))
        return frozenset(spelling.get(label_key(label), label) for label in now)

    seen = [_trained_on(run) for run in runs]
    pairs = [(at, rows) for at, rows in enumerate(zip(*versions, strict=True)) if all(row.text for row in rows)]
    trained = {text_key(rows[1].text) for _, rows in pairs if any(saw(row) for saw in seen for row in rows)}
    scored: dict[int, int] = {}
    unlabelled: dict[int, int] = {}
    learned: dict[int, int] = {}
    unseen = [at for at, rows in pairs if text_key(rows[1].text) not in trained]
    may_score = {unseen[at] for at in scoring_rows([given[at] for at in unseen])}
    for at, rows in pairs:
        key = text_key(rows[1].text)
        (learned if key in trained else scored if at in may_score else unlabelled).setdefault(key, at)
    unlabelled = {key: at for key, at in unlabelled.items() if key not in scored}
    sample, old_sample = ([part[key] for key in sorted(part)[:_MOST_SAMPLED]] for part in (unlabelled, learned))

    asked, answers = [*scored.values(), *sample, *old_sample], []
    for run, own, names in zip(runs, versions, known, strict=True):
        spelt = {label: spelling[label_key(name)] for label, name in names.items()}
        steps = chunks([own[at].text for at in asked], _TEXTS_A_STEP, report, "compare")
        guesses = chain.from_iterable(map(Predictor.load(run, device).best_guesses, steps))
        answers.append([frozenset(spelt.get(label, label) for label in guess) for guess in guesses])
    outcomes = [
        (replace(versions[1][at], origin=given[at].origin), truth(given[at].labels or ()), before, after)
        for at, before, after in zip(scored.values(), *answers, strict=False)
    ]
    had, has = ({spelling[label_key(name)] for name in names.values()} for names in known)
    differs = {at: before != after for at, before, after in zip(asked, *answers, strict=True)}

    def share_changed(*parts: dict[int, int]) -> float | None:
        """A part that was sampled counts by its whole size."""
        shares = [fmean(differs[at] for at in part.values() if at in differs) for part in parts if part]
        return fmean(shares, [len(part) for part in parts if part]) if shares else None

    notices = [
        f"{run.manifest().name} was saved without its texts, so rows that it trained on could not be left out."
        for run in runs
        if not run.has_rows
    ]
    if unknown := sorted({label for _, labels, _, _ in outcomes for label in labels} - had - has):
        notices.append(f"Neither run has {listing([*map(quoted, unknown)], 5)}, so those rows count as wrong for both.")
    if unread := sum(given[at].origin not in FAIR for at in unseen):
        notices.append(f"Left out {counted(unread, 'label')} given in bulk or by a model, since those score nothing.")
    paired = replace(
        tally(outcomes),
        lost_labels=sorted(had - has),
        new_labels=sorted(has - had),
        left_out=sum(given[at].labels is not None and text_key(rows[1].text) in trained for at, rows in pairs),
        unlabelled=len(sample),
        unlabelled_changed=share_changed(unlabelled),
        changed=share_changed(scored, unlabelled, learned),
        notices=notices,
    )
    return checked(paired, old, new, as_read[1].source, share_changed(scored, unlabelled))


def tally(outcomes: Sequence[tuple[Row, _Answer, _Answer, _Answer]]) -> PairedRuns:
    """From each row with its labels, the old run's answer and the new run's."""
    fixed: list[ChangedAnswer] = []
    broken: list[ChangedAnswer] = []
    counts: dict[str, Counter[str]] = {}
    for row, truth, before, after in outcomes:
        if (before == truth) != (after == truth):
            changed = ChangedAnswer(row.line, row.id, row.text, sorted(truth), sorted(before), sorted(after))
            (fixed if after == truth else broken).append(changed)
        for label in truth:
            was, now = label in before, label in after
            counts.setdefault(label, Counter()).update(rows=1, fixed=now > was, broken=was > now, was=was, now=now)
    per_label = {
        label: LabelChange(
            each["rows"], each["was"] / each["rows"], each["now"] / each["rows"], each["fixed"], each["broken"]
        )
        for label, each in sorted(counts.items(), key=lambda item: (item[1]["fixed"] - item[1]["broken"], item[0]))
    }
    verdict, p_value = mcnemar(len(fixed), len(broken))
    right = sum(before == truth for _, truth, before, _ in outcomes)
    return PairedRuns(
        verdict=verdict,
        p_value=p_value,
        rows=len(outcomes),
        before=right / len(outcomes) if outcomes else None,
        after=(right + len(fixed) - len(broken)) / len(outcomes) if outcomes else None,
        fixed=len(fixed),
        broken=len(broken),
        fixed_texts=fixed,
        broken_texts=broken,
        per_label=per_label,
        rests_on=count_origins([row for row, *_ in outcomes]),
    )


def _now(renames: LabelEdits, label: str, since: float = 0.0) -> tuple[str, ...]:
    return renames.renamed((label,), since) or ()


def _present_names(run: Run, renames: LabelEdits) -> dict[str, str]:
    manifest = run.manifest()
    return {label: _now(renames, label, manifest.created * run.settings().edits)[0] for label in manifest.labels}


def _trained_on(run: Run) -> Callable[[Row], bool]:
    """A row is known by its key, its text, or its id where the text has been cleaned since."""
    settings = run.settings()
    # A student has learnt from its teacher, which may have trained on the validation rows.
    splits = ("train", "validation") if settings.teacher_folder else settings.training_splits
    rows = [row for row in run.rows() if row.split in splits]
    keys, texts = {row.key for row in rows} - {None}, {text_key(row.text) for row in rows}
    by_id = {row.id: row.text for row in rows if row.id is not None}
    return lambda row: (
        row.key in keys or text_key(row.text) in texts or (row.id in by_id and is_same_text(row.text, by_id[row.id]))
    )
