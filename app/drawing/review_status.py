"""The scores of the run under review, and what a retrain changed."""

from rich.text import Text

from topotext.app.drawing.figures import percent, percent_range
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pieces import shown_word
from topotext.app.drawing.text import paragraph, plain, spread
from topotext.engine.records.review import NewLabel, PairedAccuracy, RunComparison
from topotext.engine.records.scores import Scores
from topotext.engine.scoring.basis import basis_in_brief
from topotext.engine.wording import counted

_TEXTS = {"test split": "test text", "validation split": "validation text", "out of fold": "out-of-fold text"}
_MOST_NEW_LABELS = 2


def score_line(scores: Scores | None, multi_label: bool, pending_edits: int, width: int, palette: Palette) -> Text:
    waiting = Text(f"✎ {counted(pending_edits, 'new edit')}" if pending_edits else "", palette.success)
    if scores is None:
        return spread(
            Text("No scores, and confidence is uncalibrated: label a random sample", palette.muted), waiting, width
        )
    first = Text.assemble((percent(scores.accuracy), "bold"), " exact" if multi_label else " accuracy")
    interval = Text(f" ({percent_range(scores.interval, 1)})", palette.muted)
    rows = Text(f" on {counted(scores.rows, _TEXTS.get(scores.scored_by, 'text'))}", palette.muted)
    basis = Text(basis_in_brief(scores.rests_on), palette.muted)
    others = {"micro-F1": scores.micro_f1} if multi_label else {}
    if scores.routing and scores.routing.parent_accuracy is not None:
        others["parents"] = scores.routing.parent_accuracy
    others |= {"macro-F1": scores.macro_f1, "coverage": scores.coverage}
    figures = [Text.assemble((f"   {name} ", palette.muted), percent(value)) for name, value in others.items()]
    if both := scores.teacher:
        bounds = f" ({percent_range(both.teacher_interval)})"
        bounds += f" on {both.rows:,} of them, ours {percent(both.student)}" * (both.rows < scores.rows)
        figures.insert(0, Text.assemble(("   teacher ", palette.muted), percent(both.teacher), (bounds, palette.muted)))
        basis = basis if width >= 150 else Text()
    for part in (interval, rows, basis, *figures):
        if first.cell_len + part.cell_len + (waiting.cell_len and waiting.cell_len + 2) > width:
            break
        first.append_text(part)
    return spread(first, waiting, width) if pending_edits else first


def comparison_lines(comparison: RunComparison, width: int, palette: Palette) -> list[Text]:
    """What a retrain changed: on the labels that both runs have, and then on each new one."""
    new = comparison.new_labels
    parts = [_paired(comparison.paired, comparison, palette) if comparison.paired else _not_compared(palette)]
    parts += [_new_label(each, palette) for each in new[:_MOST_NEW_LABELS]]
    if rest := new[_MOST_NEW_LABELS:]:
        found, held_out = sum(each.found for each in rest), sum(each.held_out for each in rest)
        words = f"+ {counted(len(rest), 'more new label')}: {found:,} of {counted(held_out, 'held-out text')} found."
        parts.append(Text(words, palette.muted))
    return [line for part in parts for line in paragraph(part, width)]


def _not_compared(palette: Palette) -> Text:
    return Text("This run and the one before have no held-out text in common, so they are not compared.", palette.muted)


def _paired(paired: PairedAccuracy, comparison: RunComparison, palette: Palette) -> Text:
    """Only a difference beyond noise gets an arrow and a colour."""
    sign, colour = ("▲", palette.success) if paired.after > paired.before else ("▼", palette.error)
    if within_noise := paired.verdict == "too few rows to tell":
        sign, colour = "≈", palette.text
    texts = counted(paired.rows, _TEXTS.get(paired.scored_by, "text")) + basis_in_brief(paired.rests_on)
    labels = "both scored against today's labels" + ", merges included" * comparison.merged
    broken = f"{paired.broken:,} broken"
    if paired.broken_by_new_labels:
        broken += f" ({paired.broken_by_new_labels:,} by a new label, so check their own)"
    return Text.assemble(
        (f"{sign} ", colour),
        ("Old labels only: " if comparison.new_labels else "Accuracy ", palette.text),
        (f"{percent(paired.before)} before, ", palette.text),
        (f"{percent(paired.after)} after", f"bold {colour}"),
        f", on the same {texts}, {labels}: {paired.fixed:,} fixed, {broken}{', within noise' * within_noise}.",
        style=palette.muted,
    )


def _new_label(new: NewLabel, palette: Palette) -> Text:
    found = f"finds {new.found:,} of its {counted(new.held_out, 'held-out text')}, where the old run could find none"
    facts = found if new.held_out else "not scored, as none of its texts is held out"
    if new.unlabelled:
        facts += f"; predicted for {new.predicted:,} of {counted(new.unlabelled, 'unlabelled text')}"
    return Text.assemble(
        ("+ ", palette.success), "New label ", (shown_word(new.label), "bold"), plain(f": {facts}.", palette.muted)
    )
