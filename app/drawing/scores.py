"""Scores and run summaries as the command line prints them."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from topotext.app.drawing.figures import duration, percent, size
from topotext.app.drawing.learning_curve import doubling_estimate
from topotext.app.drawing.routing import routing_facts
from topotext.app.drawing.tables import fact_table
from topotext.app.drawing.text import plain
from topotext.engine import registry
from topotext.engine.records.scores import FEWEST_TEXTS, NOT_FINAL, Metrics, Scores
from topotext.engine.review.confusion import worst_pairs
from topotext.engine.runs.summary import RunSummary
from topotext.engine.scoring.basis import HOW_TO_SCORE, basis_in_words, reliability_in_words, side_by_side_in_words
from topotext.engine.wording import counted, listing

_WORST_PAIRS = 5


def score_facts(scores: Scores, multi_label: bool = False) -> list[tuple[str, str]]:
    low, high = scores.interval
    how = f"95 % interval {100 * low:.1f} to {100 * high:.1f}; {scores.scored_by}, {counted(scores.rows, 'row')}"
    facts = [
        ("exact matches" if multi_label else "accuracy", f"{percent(scores.accuracy)} ({how})"),
        *[("rests on", basis_in_words(scores.rests_on))] * bool(scores.rests_on),
        *teacher_facts(scores),
        ("F1", f"macro {percent(scores.macro_f1)}, micro {percent(scores.micro_f1)}"),
        ("calibration", f"error {scores.calibration_error:.3f}"),
        *routing_facts(scores),
    ]
    if scores.branches:
        each = ", ".join(f"{name} {percent(share)}" for name, share in scores.branches.items())
        facts.append(
            ("branches", f"{'micro-F1' if multi_label else 'accuracy'} of each one's part of this model: {each}")
        )
    if fallback := scores.fallback:
        words = f"{percent(fallback.share)} went on to {fallback.name}"
        words += f", which gave no answer for {counted(fallback.unanswered, 'row')}" * bool(fallback.unanswered)
        facts.append(("fallback", f"{words}; without it, {percent(fallback.accuracy_alone)} are right"))
    if scores.left_out:
        who = "the run or its fallback" if scores.fallback else "the run"
        facts.append(("left out", f"{counted(scores.left_out, 'row')} that {who} trained on"))
    return facts


def teacher_facts(scores: Scores) -> list[tuple[str, str]]:
    return [("teacher", side_by_side_in_words(scores.teacher))] if scores.teacher else []


def scope_facts(summary: RunSummary | Metrics) -> list[tuple[str, str]]:
    """What the scores leave out, and what the run expects of new texts."""
    scores, facts = summary.test or summary.validation, []
    if summary.teacher:
        facts.append(("model's labels", reliability_in_words(summary.teacher)))
    if scores and summary.unscored:
        facts.append(("not scored", f"{listing(summary.unscored)}: no held-out row"))
    if summary.answered is not None:
        facts.append(("new texts", f"{percent(summary.answered)} coverage expected"))
    elif summary.seconds is not None and not (scores and scores.rows >= FEWEST_TEXTS and not summary.unscored):
        facts.append(("new texts", "unknown coverage: there are too few texts to measure it on"))
    return facts


def run_summary(summary: RunSummary, detailed: bool = False) -> Group:
    """The learned weights of its kernels are shown only if `detailed`."""
    rows = ", ".join(f"{count:,} {split}" for split, count in summary.counts.items() if count)
    if summary.test and summary.test.scored_by == "out of fold" and summary.test.rows < summary.counts["train"]:
        rows += f"; {summary.test.rows:,} were held out for the scores, and then trained on too"
    facts = [("rows", rows)]
    if scores := summary.test or summary.validation:
        facts += [("not final", NOT_FINAL)] * (summary.status != "finished")
        facts += score_facts(scores, summary.multi_label)
    elif summary.status == "finished" and summary.unscored == summary.labels:
        facts.append(("no score", f"No label can score it. {HOW_TO_SCORE}"))
    facts += scope_facts(summary)
    if summary.transductive_accuracy is not None:
        facts.append(("transductive", f"{percent(summary.transductive_accuracy)} with the test texts in the graph"))
    if about := registry.network_summary(summary.model, summary.network):
        about = "only its frozen member answers" if summary.details.get("tuned_share") == 0 else about
        facts.append(("network", f"{summary.network}: {about}"))
    details = {key: value for key, value in summary.details.items() if detailed or not key.endswith("_weight")}
    if details:
        facts.append(("model", ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in details.items())))
    if summary.peak_memory:
        facts.append(("took", f"{duration(summary.seconds)}, {size(summary.peak_memory)}"))
    if summary.doubling_gain is not None:
        facts.append(("estimate", doubling_estimate(summary.doubling_gain, summary.multi_label)))
    about = f" · {summary.status} · {summary.model} {summary.preset} on {summary.data}, seed {summary.seed}"
    return Group(Text.assemble(plain(summary.name, "bold"), plain(about)), fact_table(facts))


def score_report(scores: Scores, multi_label: bool = False) -> Group:
    from topotext.engine.scoring.metrics import parent_scores

    parents = {f"{name} (parent)": each for name, each in parent_scores(scores).items()}
    labels = Table("label", box=box.SIMPLE_HEAD)
    for heading in ("precision", "recall", "F1", "rows"):
        labels.add_column(heading, justify="right")
    for label, each in (parents | scores.per_label).items():
        labels.add_row(plain(label), *map(percent, (each.precision, each.recall, each.f1)), f"{each.support:,}")
    pairs = worst_pairs(scores)[:_WORST_PAIRS]
    worst = [(f"{pair.count:,} ×", f"{pair.truth} predicted as {pair.guess}") for pair in pairs]
    return Group(fact_table(score_facts(scores, multi_label)), labels, fact_table(worst))
