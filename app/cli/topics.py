"""`topotext topics`."""

from topotext.app.cli import options
from topotext.app.cli.output import answer, warn
from topotext.app.drawing.figures import percent
from topotext.app.drawing.tables import list_table
from topotext.app.drawing.topic_panels import marked_coherence
from topotext.engine.errors import InputError
from topotext.engine.inference.advice import topic_advice
from topotext.engine.runs.store import find_run


def topics(run: options.RunName, json: options.Json = False) -> None:
    """Show a corpus model's topics: their words, their share of the texts and their coherence (NPMI)."""
    found = find_run(run, needs_weights=True)
    learnt = found.topics()
    if not learnt:
        cause = f"{found.manifest().name} was trained without topics."
        raise InputError("No topics", cause, "Train with --model gowtopgcn, and leave its topics setting above 0.")
    warn(*topic_advice(learnt))
    rows = []
    for number, topic in sorted(enumerate(learnt, 1), key=lambda each: -each[1].share):
        main = next((f"{label} {percent(share, 0)}" for label, share in topic.labels.items()), "–")
        rows.append((str(number), percent(topic.share), marked_coherence(topic), main, ", ".join(topic.words)))
    figures = "topic", "share", "coherence"
    answer(json, {"topics": learnt}, list_table((*figures, "main label", "words"), rows, figures))
