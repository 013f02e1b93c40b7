"""How a run is going, and how it came out."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from topotext.app.drawing.bars import track
from topotext.app.drawing.figures import amount, duration, percent, percent_range, size
from topotext.app.drawing.learning_curve import doubling_estimate, point_name
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.scores import scope_facts, teacher_facts
from topotext.app.drawing.text import padded, plain, spread
from topotext.engine.records.events import Failed, Progress
from topotext.engine.records.runs import Manifest
from topotext.engine.records.scores import NOT_FINAL, Scores
from topotext.engine.runs.history import History
from topotext.engine.runs.overview import RunSnapshot
from topotext.engine.scoring.basis import basis_in_brief

SAMPLE_ORIGIN = "The sample is model-written and model-labelled, so its scores prove nothing."

_BADGES = {
    "queued": ("◌", "muted"),
    "running": ("●", "accent"),
    "stopping": ("◐", "warning"),
    "finished": ("✓", "success"),
    "stopped": ("■", "warning"),
    "interrupted": ("!", "warning"),
    "failed": ("✗", "error"),
}
_SCORED_BY = {
    "test split": "on the test split's {:,} rows",
    "validation split": "on the {:,} validation rows",
    "out of fold": "out of fold on {:,} rows",
    "file": "on {:,} rows of a file",
}


def status_badge(snapshot: RunSnapshot, palette: Palette) -> Text:
    status = "stopping" if snapshot.stopping else snapshot.status
    sign, role = _BADGES[status]
    return Text.assemble((f"{sign} {status}", getattr(palette, role)))


def headline(snapshot: RunSnapshot, device: str | None, width: int, palette: Palette) -> Text:
    manifest = snapshot.manifest
    shots = f"{snapshot.values['shots']} shots" if "shots" in snapshot.values else ""
    facts = [manifest.data, manifest.kind, shots, f"seed {manifest.seed}", device]
    named = Text.assemble(plain(manifest.name, "bold"), "  ", plain(" · ".join(filter(None, facts)), palette.muted))
    return spread(named, status_badge(snapshot, palette), width)


def latest_runs(snapshots: Sequence[RunSnapshot], width: int, palette: Palette) -> list[Text]:
    lines = []
    for snapshot in snapshots:
        manifest, scores = snapshot.manifest, snapshot.scores
        named = Text.assemble(plain(manifest.name), plain(f"  {manifest.kind}", palette.muted))
        outcome = Text(percent(scores.accuracy)) if scores and snapshot.finished else status_badge(snapshot, palette)
        lines.append(spread(named, outcome, width))
    return lines or [plain("None yet. Enter starts the first.", palette.muted)]


def progress_line(title: str, fraction: float, remarks: Iterable[str], width: int, palette: Palette) -> Text:
    """A title, a bar, and as many of the remarks as fit."""
    line, after = plain(title, width=max(1, width // 2)), ""
    for remark in filter(None, remarks):
        if line.cell_len + len(after) + len(remark) + 3 + 8 <= width:
            after += f"   {remark}"
    room = min(48, width - line.cell_len - len(after) - 1)
    return Text.assemble(line, " ", track(fraction, room, palette), plain(after, palette.muted))


def job_line(began: Progress, now: Progress, width: int, palette: Palette) -> Text:
    """For work that esc cancels. `began` is its task's first report."""
    left = now.seconds_left(began)
    remarks = [amount(now) if now.done else "", "" if left is None else f"{duration(left)} left", "esc cancels"]
    return progress_line(now.task, now.done / now.total if now.total else 0, remarks, width, palette)


def activity_line(snapshot: RunSnapshot, history: History, width: int, palette: Palette) -> Text:
    """What a live run is doing now; for any other, what it took or what can be done."""
    if not snapshot.live:
        return plain(_outcome(snapshot), palette.muted, width)
    if snapshot.stopping:
        return plain("Stopping, and keeping the best weights so far…", palette.muted, width)
    seconds = history.seconds_left
    left = "" if seconds is None else f"{duration(seconds)} left"
    if now := history.task:
        return progress_line(now.task, now.done / (now.total or 1), [left, amount(now)], width, palette)
    if snapshot.status == "queued" or not history.curves:
        waiting = "Waiting for its turn…" if snapshot.status == "queued" else "Loading the model…"
        return plain(waiting, palette.muted, width)
    stage, epochs = history.curves[-1].stage, history.curves[-1].epochs
    if history.curves[-1].is_learning_curve:
        title = " · ".join([stage.fit or stage.name, *map(point_name, epochs[-1:])])
        return progress_line(title, len(epochs) / (stage.epochs or 1), [], width, palette)
    title = f"{stage.fit or stage.name} · epoch {len(epochs):>{len(str(stage.epochs))}}/{stage.epochs}"
    speed = [f"{epochs[-1].rate:,.0f} texts/s", size(epochs[-1].memory)] if epochs else []
    first = [amount(history.progress)] if history.progress else []
    return progress_line(title, history.epochs_done / (stage.epochs or 1), [left, *(speed or first)], width, palette)


def _outcome(snapshot: RunSnapshot) -> str:
    if snapshot.status == "finished" and (metrics := snapshot.metrics):
        cost = f"Took {duration(metrics.seconds)} and {size(metrics.peak_memory)}."
        return f"{cost} Enter {'reviews its mistakes' if snapshot.scores else 'labels texts'}; F12 labels a new file."
    kept = "The best weights so far are kept." if snapshot.has_weights else "No weights were saved."
    return f"{kept} r resumes it." if snapshot.resumable else ""


def score_lines(snapshot: RunSnapshot, palette: Palette, with_shares: bool = True) -> list[Text]:
    """The accuracy with its interval, how it was got, and what it leaves out."""
    scores, metrics, multi_label = snapshot.scores, snapshot.metrics, snapshot.manifest.multi_label
    if not (scores and metrics):
        return []
    first = Text.assemble(
        (percent(scores.accuracy), f"bold {palette.success}" if snapshot.finished else palette.warning),
        " exact matches " if multi_label else " accuracy ",
        (f"(95 % interval {percent_range(scores.interval, 1)}), ", palette.muted),
        _SCORED_BY[scores.scored_by].format(scores.rows),
        basis_in_brief(scores.rests_on),
    )
    others = {"macro-F1": scores.macro_f1} | ({"micro-F1": scores.micro_f1} if multi_label else {})
    metric = ", micro-F1" * multi_label
    others |= {f"{name} part{metric}": value for name, value in scores.branches.items() if len(scores.branches) > 1}
    pairs = (Text.assemble(plain(f"{name} ", palette.muted), percent(value)) for name, value in others.items())
    scope = (fact for fact in scope_facts(metrics) if fact[0] != "new texts" or metrics.answered is not None)
    scope = (fact for fact in scope if with_shares or fact[0] != "shares")
    facts = (
        Text.assemble(plain(f"{name} ", palette.muted), plain(fact)) for name, fact in (*teacher_facts(scores), *scope)
    )
    caveat = [] if snapshot.finished else [plain(f"! {NOT_FINAL}", palette.warning)]
    return [*caveat, first, Text("   ").join(pairs), *facts]


def estimate_lines(snapshot: RunSnapshot, palette: Palette) -> list[Text]:
    if not snapshot.metrics or (gain := snapshot.metrics.doubling_gain) is None:
        return []
    return [Text.assemble(("estimate ", palette.muted), doubling_estimate(gain, snapshot.manifest.multi_label))]


def label_scores(scores: Scores, width: int, height: int, palette: Palette) -> list[Text]:
    """Each label's F1 under a caption, the worst first, in as many columns as fit."""
    across = max(1, width // 44)
    ranked = sorted(scores.per_label.items(), key=lambda item: item[1].f1)[: max(height - 2, 0) * across]
    if not ranked:
        return []
    each = (width + 3) // across - 3
    names = min(each // 2, max(plain(label, width=each).cell_len for label, _ in ranked)) or 1
    bars = [
        Text.assemble(padded(label, names), " ", track(score.f1, each - names - 9, palette), f" {percent(score.f1):>7}")
        for label, score in ranked
    ]
    down = -(-len(bars) // across)
    caption = "F1 of each label" if len(ranked) == len(scores.per_label) else f"F1 of the {len(ranked)} worst labels"
    return [Text(), plain(caption, palette.muted), *(Text("   ").join(bars[row::down]) for row in range(down))]


def split_lines(manifest: Manifest, width: int, palette: Palette) -> list[Text]:
    counts = {split: count for split, count in manifest.counts.items() if count} | {"labels": len(manifest.labels)}
    return [spread(plain(name, palette.muted), Text(f"{count:,}"), width) for name, count in counts.items()]


def remarks(snapshot: RunSnapshot, history: History, others: Sequence[RunSnapshot], palette: Palette) -> list[Text]:
    """In plain words, the most pressing first: a failure, the notices, early stopping, the queue and the split."""
    items = []
    if isinstance(ending := history.ending, Failed) and snapshot.status == "failed":
        items.append(("✗", palette.error, f"{ending.title}. {ending.cause} {ending.advice}"))
    if snapshot.status == "interrupted":
        items.append(("!", palette.warning, "Training was interrupted: its worker was killed, or ran out of memory."))
    about_the_split = [notice.message for notice in snapshot.manifest.notices]  # The training reports these too.
    reported = (notice.message for notice in reversed(history.notices))
    items += [("!", palette.warning, message) for message in reported if message not in about_the_split]
    if snapshot.status == "running" and history.curves and (curve := history.curves[-1]).epochs:
        stale, patience = curve.epochs[-1].stale, curve.stage.patience
        if 1 < stale < patience:
            items.append(
                ("·", palette.muted, f"No better validation loss for {stale} epochs; training stops at {patience}.")
            )
    for status, words in (("running", "Training now"), ("queued", "In the queue")):
        names = [
            other.manifest.name for other in reversed(others) if other.status == status and other.run != snapshot.run
        ]
        if names:
            items.append((_BADGES[status][0], palette.accent, f"{words}: {', '.join(names)}. w watches another run."))
    items += [("·", palette.muted, message) for message in about_the_split]
    if snapshot.values.get("data") == "sample":
        items.append(("·", palette.muted, SAMPLE_ORIGIN))
    return [
        Text.assemble((f"{sign} ", colour), plain(words, palette.muted if sign == "·" else ""))
        for sign, colour, words in items
    ]
