"""Finished runs whose answers are made up, so that what review should find is known and no model is trained."""

import json
import random

import numpy as np

from tests.conftest import THEMES, themed_rows
from topotext.engine.files import data_home
from topotext.engine.presets import resolve
from topotext.engine.records.events import Ended
from topotext.engine.records.models import State, Task
from topotext.engine.records.scores import Metrics
from topotext.engine.records.topics import Topic
from topotext.engine.runs import folder, store, weights
from topotext.engine.scoring.metrics import score
from topotext.engine.scoring.policy import NeighbourIndex, Policy
from topotext.engine.splits.assignment import prepare_split

WRONG = {"refund the invoice tax payment": "login", "courier shipped my parcel late": "billing"}
"""Training rows with a wrong label."""
SIDES = ("train", "train", "train", "validation", "test")


def tickets():
    """Records for a JSON Lines file: 150 labelled, the two wrong ones, and 30 unlabelled."""
    rows = themed_rows(60)
    records = [{"text": text, "label": label, "split": SIDES[at % 5]} for at, (text, label) in enumerate(rows[:150])]
    records += [{"text": text, "label": label, "split": "train"} for text, label in WRONG.items()]
    return records + [{"text": text, "label": None, "split": None} for text, _ in rows[150:]]


def several_labels():
    """Each text joins two tickets. The last one lacks a label that it should have."""
    rows = themed_rows(70)
    random.Random(0).shuffle(rows)
    records = [
        {"text": f"{one} {other}", "labels": sorted({first, second}) if at < 95 else None, "split": SIDES[at % 5]}
        for at, ((one, first), (other, second)) in enumerate(zip(rows[::2], rows[1::2], strict=True))
    ]
    return [*records, {"text": "refund invoice tax parcel courier late", "labels": ["billing"], "split": "train"}]


def many_labels(count=150):
    return [
        {"text": f"intent_{number:03} asked in way {way}", "label": f"intent_{number:03}", "split": split}
        for number in range(count)
        for way, split in enumerate((*SIDES, *["test"] * 5))
    ]


def staged_run(records=None, name="tickets", noise=1.6, **values):
    """A text's vector counts each label's words, and the answer is that count with seeded noise."""
    path = data_home().parent / f"{name}.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records or tickets()))
    settings = resolve({"data": str(path), "model": "tfidf"} | values)
    split = prepare_split(settings)[1]
    run, task = store.create_run(split, settings, name), Task(split.labels, split.multi_label)
    rows, generator = run.rows(), np.random.RandomState(0)
    words = [set(THEMES.get(label.split(" > ")[-1], [label])) for label in task.labels]
    counts = np.array([[sum(word in own for word in row.text.split()) for own in words] for row in rows], float)
    vectors = counts + generator.normal(0, 0.3, counts.shape)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    logits = 4 * np.minimum(counts, 1) + generator.normal(0, noise, counts.shape)
    odds = np.exp(logits - 2)
    probabilities = (odds / (1 + odds if task.multi_label else odds.sum(1, keepdims=True))).astype(np.float32)
    familiarity = generator.uniform(0.3, 0.9, len(rows)).astype(np.float32)
    policy = Policy(task.multi_label, min_confidence=0.55, min_familiarity=0.32)
    held_out = np.array([row.split != "train" or run.manifest().out_of_fold for row in rows])
    indices = np.arange(len(rows))
    weights.write_model(run, State({}, {}), policy, NeighbourIndex(indices, vectors))
    weights.write_answers(run, weights.Answers(indices, probabilities, held_out, familiarity, vectors.astype("f2")))

    def scores(split_name, scored_by):
        own = [index for index, row in enumerate(rows) if row.split == split_name]
        return score([rows[at] for at in own], probabilities[own], familiarity[own], policy, task, scored_by)

    folded = run.manifest().out_of_fold
    metrics = Metrics(
        test=scores("train", "out of fold") if folded else scores("test", "test split"),
        validation=None if folded else scores("validation", "validation split"),
        min_confidence=policy.min_confidence,
        min_familiarity=policy.min_familiarity,
        seconds=1,
        test_seconds=0,
        peak_memory=1,
    )
    run.write(folder.METRICS, metrics)
    run.events.append(Ended("finished"))
    return run


def with_topics(run):
    """One topic for each theme, in which every word's neighbours are its theme's and the next theme's first."""
    rows, themes = run.rows(), list(THEMES.items())
    topics = []
    for number, (label, words) in enumerate(themes):
        other, strangers = themes[(number + 1) % 3]
        neighbours = {
            word: [(near, 0.9 / rank) for rank, near in enumerate([strangers[1], "today", *words], 1) if near != word]
            for word in words
        }
        topic = Topic(
            words=tuple(words),
            coherence=(0.31, -0.04, 0.42)[number],
            share=(0.3, 0.5, 0.2)[number],
            labels={label: 0.85, other: 0.15},
            typical=tuple([index for index, row in enumerate(rows) if row.labels == (label,)][:5]),
            neighbours=neighbours,
        )
        topics.append(topic)
    run.write(folder.TOPICS, topics)
    return run
