"""The report's sections, worded for someone who knows the tickets and not the model."""

import time
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element, tostring

from topotext.app.drawing.learning_curve import doubling_estimate
from topotext.app.drawing.run_charts import has_accuracy, main_curve
from topotext.app.drawing.text import visible
from topotext.app.report.charts import Line, axis, chart
from topotext.app.report.counts import count_sections
from topotext.app.report.learning_curve import learning_curve
from topotext.app.report.markup import Content, own_words, table, tag
from topotext.engine.files import ASSETS
from topotext.engine.records.counts import Counts
from topotext.engine.records.routing import Routed, RoutingScores
from topotext.engine.records.scores import Scores
from topotext.engine.review.report import Report
from topotext.engine.scoring.basis import basis_in_words, side_by_side_in_words
from topotext.engine.scoring.metrics import NO_LABEL, wilson_interval
from topotext.engine.scoring.parents import parent_of, top_level
from topotext.engine.scoring.target_wording import doubts
from topotext.engine.wording import counted

_LONGEST_EXAMPLE = 300
_FEW_TICKETS = 10
_SCORED_BY = {
    "test split": "They were set aside beforehand, and played no part in training or in choosing when to answer.",
    "out of fold": (
        "None could be spared for a test. The labelled tickets were split into parts, and each scored part was "
        "answered by a model trained on the others (cross-validation). The model in use was then trained on all of "
        "them. The same answers chose when it answers, so the precision may be a little too high."
    ),
    "validation split": "The same tickets tuned the model and chose when it answers, so the figures may be too high.",
}


def report_page(report: Report, counts: Counts | None = None) -> str:
    manifest, scores = report.manifest, report.scores
    day = time.strftime("%Y-%m-%d", time.localtime(manifest.created))
    about = tag("p.about", own_words(manifest.name), ", trained on ", own_words(manifest.data), f" on {day}")
    sections = {
        **(count_sections(counts) if counts else {}),
        "More tickets, or fewer mistakes": _trade_off(report, scores) if scores else (),
        "Each label": _labels(report, scores) if scores else (),
        "The commonest confusions": _confusions(report),
        "Rules": _rules(report),
        "Training": _training(report),
        "How the scores were got": _method(report),
        "Would more labels help?": _more_labels(report),
    }
    body = [tag("section", tag("h2", title), *parts) for title, each in sections.items() if (parts := list(each))]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", content="default-src 'none'; style-src 'unsafe-inline'", http_equiv="Content-Security-Policy"),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{visible(manifest.name)}: routing report"),
        tag("style", (ASSETS / "report.css").read_text("utf-8")),
    )
    main = tag("main", tag("header", about, *_lead(report)), *body, tag("footer", "Made by topotext."))
    return f"<!DOCTYPE html>\n{tostring(tag('html', head, tag('body', main), lang='en'), 'unicode', method='html')}\n"


def _lead(report: Report) -> Iterator[Content]:
    scores, target = report.scores, report.policy.target
    if not scores:
        yield tag("h1", "Not measured yet")
        yield tag(
            "p",
            "No ticket that a person read and labelled was kept out of training, so how often it is right is unknown. "
            "To find out, label a random sample of the tickets, with “topotext labels sample”, and train again.",
        )
    elif not scores.routing:
        yield tag("h1", f"Answers {_percent(scores.coverage)} of tickets")
        yield tag("p", "How many of them rightly was not stored in this export. The original run's report has it.")
    else:
        yield from _routed(scores, scores.routing, chose_thresholds=bool(target) and not _is_tested(report))
    if scores and scores.rests_on:
        yield tag("p", f"This rests on {basis_in_words(scores.rests_on)}.")
    if target:
        aim = f"It is set to answer as many tickets as it can with {100 * target.target:g}\xa0% of them right."
        shown = "A test that allows for the choice of thresholds shows that, with 90\xa0% confidence."
        yield tag("p", f"{aim} {shown if target.shown else 'That is an aim.'}")
    yield from (tag("p.note", visible(caveat)) for caveat in report.caveats)
    if not _is_tested(report):
        yield from _doubts(report)


def _is_tested(report: Report) -> bool:
    """Whether the first figures are from a test split, and so outweigh what the held-out answers left in doubt."""
    return bool(report.scores and report.scores.scored_by == "test split" and report.scores.coverage)


def _doubts(report: Report) -> Iterator[Content]:
    for doubt in doubts(report.policy.target) if report.policy.target else ():
        yield tag("p.note", visible(doubt).replace(" %", "\xa0%"))


def _routed(scores: Scores, routing: RoutingScores, chose_thresholds: bool) -> Iterator[Content]:
    """Rows that chose the thresholds meet the target by construction, so a plain interval on them forecasts nothing."""
    rows, routed = scores.rows, routing.routed
    worth = (scores.effective_rows or rows) / rows  # Below 1 where some of the rows are near copies.
    if routed.precision is None:
        yield tag("h1", "Answers no tickets")
        yield tag("p", f"Of {counted(rows, 'ticket')} whose right label is known, it was confident enough of none.")
        return
    share = f"{_percent(routed.rows / rows)} of tickets" + " (parent labels included)" * bool(routing.by_parent.rows)
    yield tag("h1", f"Answers {share}, {_percent(routed.precision)} of them rightly")
    parts = {
        "right": (routed.right, "answered rightly"),
        "wrong": (routed.rows - routed.right, "answered wrongly"),
        "left": (rows - routed.rows, "left for a person"),
    }
    yield tag("div.split", *(tag(f"span.{kind}", style=f"flex:{n}") for kind, (n, _) in parts.items() if n))
    keys = (tag("li", tag(f"span.{kind}"), tag("b", f"{n:,}"), f"\xa0{words}") for kind, (n, words) in parts.items())
    yield tag("ul.legend.counts", *keys)
    rightly = f", and {_range(routed.right, routed.rows, worth)} of those rightly."
    chosen = ". The same tickets chose when it answers, so it may be right less often on new ones."
    yield tag(
        "p",
        f"This is measured on {counted(rows, 'ticket')} that the answering model had not learned from. On new tickets "
        f"like them, expect it to answer {_range(routed.rows, rows, worth)}{chosen if chose_thresholds else rightly}",
    )
    for part, how in ((routing.by_parent, "only a parent label, such as a team"), (routing.by_rule, "a rule's label")):
        if part.rows:
            yield tag("p", f"Of those answered, {part.rows:,} got {how}, and {part.right:,} of these were right.")


def _trade_off(report: Report, scores: Scores) -> Iterator[Content]:
    def points(counts: list[Routed]) -> list[tuple[float, float]]:
        return [(each.rows / scores.rows, each.right / each.rows) for each in counts if each.rows]

    if len(report.trade_off) < 2:
        yield tag("p", "This curve needs more scored tickets than this copy of the run holds.")
        return
    target, has_parents = report.policy.target, bool(report.trade_off_with_parents)
    lines = [
        Line("labels alone" if has_parents else "as the threshold falls", points(report.trade_off), "first"),
        Line("with parent labels", points(report.trade_off_with_parents), "second"),
        Line("target", [(0, target.target), (1, target.target)] if target else [], "target"),
        Line("as it is set now", points([scores.routing.routed] if scores.routing else []), "now"),
    ]
    lowest = min(precision for line in lines for _, precision in line.points)
    yield tag(
        "p",
        "The model answers only when its confidence reaches a threshold. A lower threshold answers more tickets, and "
        "more of them wrongly."
        + " The curve is of one threshold for all labels, and the dot of each label's own."
        * bool(report.policy.label_thresholds),
    )
    across, up = axis(0, 1, _percent), axis(min(lowest, 0.95), 1, _percent, 0.01)
    yield chart("Answered rightly (precision)", "share of tickets answered (coverage)", across, up, lines)


def _labels(report: Report, scores: Scores) -> Iterator[Content]:
    routing, nothing = scores.routing, Routed(0, 0)
    if not routing:
        rows = (
            tag("tr", tag("th", own_words(name), scope="row"), *(tag("td", cell) for cell in cells))
            for name, own in scores.per_label.items()
            for cells in [(f"{own.support:,}", _percent(own.precision), _percent(own.recall))]
        )
        yield tag("p", "These count the model's best guess for every ticket, confident or not.")
        yield table(["label", "tickets", "precision", "recall"], rows)
        return

    def row(kind: str, name: str, labels: list[str], routed: Routed) -> Element:
        tickets = sum(scores.per_label[label].support for label in labels if label in scores.per_label)
        figures = f"{tickets:,}", _percent(routed.right / tickets) if tickets else "–", f"{routed.rows:,}"
        cells = (tag("td", each) for each in figures)
        return tag(kind, tag("th", own_words(name), scope="row"), *cells, _precision_cell(routed))

    def all_rows() -> Iterator[Element]:
        names = sorted({*report.manifest.labels, *scores.per_label}, key=lambda label: (top_level(label), label))
        for top, group in groupby(names, top_level):
            labels = list(group)
            if is_parent := routing.parent_accuracy is not None and any(map(parent_of, labels)):
                yield row("tr.parent", top, labels, routing.per_parent.get(top, nothing))
            for label in labels:
                name = label.removeprefix(top).lstrip().removeprefix(">").lstrip() if is_parent else label
                yield row(
                    "tr.child" if is_parent else "tr", name or label, [label], routing.per_label.get(label, nothing)
                )

    yield tag(
        "p",
        "How many tickets belong to each label, and the share that reached it. Then how many were sent to it, and the "
        f"share that belong there, which is pale for under {_FEW_TICKETS} tickets.",
    )
    yield table(["label", "tickets", "reached it", "sent to it", "rightly"], all_rows(), "labels")


def _precision_cell(routed: Routed) -> Element:
    if routed.precision is None:
        return tag("td", "–")
    bar = tag("span.bar", tag("span.right", style=f"width:{100 * routed.precision:.1f}%"))
    return tag("td.few" if routed.rows < _FEW_TICKETS else "td", bar, tag("span.figure", _percent(routed.precision)))


def _confusions(report: Report) -> Iterator[Content]:
    if not report.pairs:
        return
    items = []
    for pair in report.pairs:
        truth, guess = (tag("b", own_words(label)) for label in (pair.truth, pair.guess))
        words: list[Content]
        words = [truth, " was missed"] if pair.guess == NO_LABEL else [truth, " was predicted as ", guess]
        words = [guess, " was given wrongly"] if pair.truth == NO_LABEL else words
        texts = (" ".join(text.split()) for text in report.examples.get((pair.truth, pair.guess), ()))
        quotes = (tag("blockquote", own_words(t[:_LONGEST_EXAMPLE] + "…" * (len(t) > _LONGEST_EXAMPLE))) for t in texts)
        items.append(tag("li", tag("span.count", f"{pair.count:,}\xa0×"), tag("div", *words, *quotes)))
    yield tag("p", "These count the best guess for every ticket, also for those that were left for a person.")
    yield tag("ol.confusions", *items)


def _rules(report: Report) -> Iterator[Content]:
    if rules := report.policy.rules:
        yield tag("p", "A ticket with one of these phrases gets its label, whatever the model says.")
        rows = (tag("tr", tag("td", own_words(phrase)), tag("td", own_words(label))) for label, phrase in rules)
        yield table(["phrase", "label"], rows, "rules")


def _training(report: Report) -> Iterator[Content]:
    if not (curve := main_curve(report.curves)) or len(epochs := curve.epochs) < 2:
        return
    if curve.is_learning_curve:
        yield from learning_curve(curve, report.manifest.multi_label)
        return

    def line(name: str, field: str, kind: str) -> Line:
        return Line(name, [(each.epoch, value) for each in epochs if (value := getattr(each, field)) is not None], kind)

    across, charts = axis(0, epochs[-1].epoch, "{:g}".format, 1), []
    losses = [line(epochs[0].loss_name, "loss", "first"), line("validation", "validation_loss", "second")]
    if values := [value for each in losses for _, value in each.points]:
        up = axis(min(0, *values), max(values), "{:g}".format, 0.01)
        charts.append(chart("Loss (lower is better)", "epoch", across, up, losses))
    if has_accuracy(curve):
        accuracy = line("validation", "accuracy", "second")
        up = axis(min(0.9, *(value for _, value in accuracy.points)), 1, _percent, 0.01)
        charts.append(chart("Micro-F1" if report.manifest.multi_label else "Accuracy", "epoch", across, up, [accuracy]))
    which = f" These curves are of {curve.stage.fit}." if curve.stage.fit else ""
    yield tag("p", f"An epoch is one pass over the training tickets. Validation tickets are kept out of it.{which}")
    yield tag("div.pair", *charts)


def _method(report: Report) -> Iterator[Content]:
    manifest, scores, target = report.manifest, report.scores, report.policy.target
    counts = ", ".join(f"{count:,} {split}" for split, count in manifest.counts.items() if count)
    facts = {"Model": f"{manifest.model}, preset {manifest.preset}", "Tickets": counts}
    if scores:
        yield tag("p", f"The figures are of {counted(scores.rows, 'labelled ticket')}. {_SCORED_BY[scores.scored_by]}")
        yield tag(
            "p",
            "An answer is right if it agrees with the label in the data"
            f"{', in every label' * manifest.multi_label}. Ranges are 95\xa0% Wilson intervals. They hold for tickets "
            "like these, in the same mix of labels; new topics and new wording make them worse.",
        )
        low, high = map(_percent, scores.interval)
        facts["Right, if it answered every ticket"] = f"{_percent(scores.accuracy)} ({low} to {high})"
        if scores.routing and scores.routing.parent_accuracy is not None:
            facts["Right in the parent label, likewise"] = _percent(scores.routing.parent_accuracy)
        if scores.teacher:
            facts["The language model that taught it"] = side_by_side_in_words(scores.teacher)
        facts["Macro-F1"] = _percent(scores.macro_f1)
    facts["Thresholds"] = (
        f"chosen by conformal selection, from {counted(target.rows, 'held-out answer')}"
        if target
        else f"a confidence of {report.policy.min_confidence:.2f}, with no precision target"
    )
    yield tag("dl", *(each for name, fact in facts.items() for each in (tag("dt", name), tag("dd", visible(fact)))))
    if _is_tested(report):
        yield from _doubts(report)


def _more_labels(report: Report) -> Iterator[Content]:
    if report.doubling_gain is not None:
        estimate = doubling_estimate(report.doubling_gain, report.manifest.multi_label)
        yield tag("p", f"{estimate} This is an estimate, made by extending the learning curve.")


def _percent(fraction: float) -> str:
    """Never rounded up to all, nor down to none."""
    figure = min(max(round(100 * fraction), 1), 99) if 1e-9 < fraction < 1 - 1e-9 else round(100 * fraction)
    return f"{figure}\xa0%"


def _range(some: int, of: int, worth: float = 1) -> str:
    low, high = wilson_interval(some * worth, of * worth)
    return f"{100 * low:.0f} to {100 * high:.0f}\xa0%"
