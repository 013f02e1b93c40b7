"""The Label screen's order against a random one: python -m benchmarks.accuracy.labelling_curves DATA... [--seeds 0-4]

Each seed divides 4,000 of DATA's texts into 3,000 to label and 1,000 to score on. The hidden labels answer the queue,
from none up to four a class. With "codes" the labels are called L0, L1 and so on, and each is unknown until a text has
it. With "names" the real names are known from the start. To save time the model learns each time that the labels have
grown by a quarter, where the screen's learns from every answer. `--plot` draws docs/images/labelling.svg.
"""

import argparse
import json
import random
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks.commands import RESULTS, machine
from topotext.engine import presets
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.labelling.session_texts import ESTIMATE_WINDOW
from topotext.engine.mail.parts import Part
from topotext.engine.models.matching.online import OnlineLearner
from topotext.engine.records.label_queue import LabellingState
from topotext.engine.tables.datasets import load_dataset

UNLABELLED, TEST = 3_000, 1_000
LABELS_A_CLASS = (0.5, 1, 2, 3, 4)
SAVED = RESULTS / "labelling-curves.json"


class Subset:
    """Some of a learner's texts, so that one encoding serves every seed and the queue never sees a test text."""

    def __init__(self, learner: OnlineLearner, indices: np.ndarray) -> None:
        self.learner, self.indices, self.vectors = learner, indices, learner.vectors[indices]
        self.set_names = learner.set_names

    @property
    def labels(self) -> list[str]:
        return list(self.learner.labels)

    def set_labels(self, labels: Mapping[int, str]) -> None:
        self.learner.set_labels({int(self.indices[index]): label for index, label in labels.items()})

    def probabilities(self) -> np.ndarray:
        return self.learner.probabilities()[self.indices]


def curves(learner: OnlineLearner, texts: list[str], truth: np.ndarray, named: bool, seed: int) -> dict:
    test, unlabelled = np.split(np.random.default_rng(seed).permutation(len(texts)), [TEST])
    part, answers = Subset(learner, unlabelled), truth[unlabelled].tolist()
    classes = sorted(set(truth.tolist()))
    budgets = [round(each * len(classes)) for each in LABELS_A_CLASS]

    def names(labelled: list[int]) -> dict[str, str]:
        return dict.fromkeys(classes if named else sorted({answers[index] for index in labelled}), "")

    def accuracy(labelled: list[int], scored: np.ndarray = test) -> float:
        if len(known := names(labelled)) < 2:
            return float(np.isin(truth[scored], list(known)).mean())
        part.set_names(known)
        part.set_labels({index: answers[index] for index in labelled})
        return float(np.mean(np.array(part.labels)[learner.probabilities()[scored].argmax(1)] == truth[scored]))

    result = {"labels": [0, *budgets], "suggested": [accuracy([])]}
    queue, labelled, outcomes = LabellingQueue([texts[index] for index in unlabelled], part), [], []
    for budget in budgets:
        while len(labelled) < budget:
            labels = {index: (answers[index],) for index in labelled}
            sample = [index for index in range(len(unlabelled)) if index not in labels]
            state = LabellingState(labels=labels, names=names(labelled), position=len(labelled), sample=sample)
            for each in queue.update(state, min(max(2, len(labelled) // 4), budget - len(labelled))).queue:
                labelled.append(each.index)
                outcomes += [next(iter(each.likeliest)) == answers[each.index]] if each.reason == "random" else []
        result["suggested"].append(accuracy(labelled))
    result["estimate"] = float(np.mean(outcomes[-ESTIMATE_WINDOW:])) if outcomes else None
    result["accuracy_on_the_rest"] = accuracy(labelled, np.delete(unlabelled, labelled))
    drawn = np.random.default_rng([seed, 1]).permutation(len(unlabelled)).tolist()
    return result | {"random": [result["suggested"][0], *(accuracy(drawn[:budget]) for budget in budgets)]}


def measure(data: str, seeds: list[int]) -> dict[str, list[dict]]:
    rows = list({row.text: row for row in load_dataset(data).rows if row.text and row.labels}.values())
    rows = random.Random(0).sample(rows, UNLABELLED + TEST)
    texts, truth = [row.text for row in rows], np.array([row.labels[0] for row in rows])
    learner = OnlineLearner([[Part(text)] for text in texts], presets.resolve({}))
    codes = np.array([f"L{number}" for number in np.unique(truth, return_inverse=True)[1]])
    return {
        "codes": [curves(learner, texts, codes, False, seed) for seed in seeds],
        "names": [curves(learner, texts, truth, True, seed) for seed in seeds],
    }


def plot(figures: dict) -> str:
    """A panel for each dataset, with the mean accuracy over the seeds against the labels a class."""
    lines = {"suggested": "#2563eb", "random": "#d97706"}
    dashes = {"names": "none", "codes": "5 3"}
    width = 270 * len(figures) + 20
    parts = [f'<rect width="{width}" height="290" fill="white"/>']
    for panel, (data, measured) in enumerate(figures.items()):
        parts.append(
            f'<g transform="translate({50 + 270 * panel} 230)"><text y="-212" font-weight="bold">{data}</text>'
        )
        for level in range(0, 101, 20):
            parts.append(f'<path d="M0 {-2 * level}h220" stroke="#ddd"/>')
            parts.append(f'<text x="-6" y="{4 - 2 * level}" text-anchor="end">{level} %</text>')
        parts += [f'<text x="{55 * count}" y="15" text-anchor="middle">{count}</text>' for count in range(5)]
        parts.append('<text x="110" y="30" text-anchor="middle">labels a class</text>')
        for condition, runs in measured.items():
            for order, colour in lines.items():
                means = zip((0, *LABELS_A_CLASS), np.mean([run[order] for run in runs], 0), strict=True)
                points = " ".join(f"{55 * count:.0f},{-200 * mean:.1f}" for count, mean in means)
                style = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes[condition]}"'
                parts.append(f'<polyline points="{points}" {style}/>')
        parts.append("</g>")
    for index, (condition, order) in enumerate((condition, order) for condition in dashes for order in lines):
        left, style = 50 + 190 * index, f'stroke="{lines[order]}" stroke-dasharray="{dashes[condition]}"'
        parts.append(f'<path d="M{left} 277h26" stroke-width="2" {style}/>')
        parts.append(f'<text x="{left + 32}" y="281">{order}, with {condition}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} 290" font-family="sans-serif" font-size="12">'
    return "\n".join([head, *parts, "</svg>\n"])


def summary(data: str, measured: dict[str, list[dict]]) -> str:
    def mean(condition: str, key: str) -> np.ndarray:
        return 100 * np.mean([run[key] for run in measured[condition]], 0).round(3)

    shown = ((condition, key) for condition in measured for key in ("suggested", "random"))
    return "\n".join(f"{data:<12}{condition:<7}{key:<11}{mean(condition, key)}" for condition, key in shown)


def saved_figures() -> dict:
    return json.loads(SAVED.read_text())["figures"] if SAVED.exists() else {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*")
    parser.add_argument("--seeds", default="0-4")
    parser.add_argument("--plot", action="store_true")
    asked = parser.parse_args()
    for data in asked.data:
        measured = measure(data, list(parse_seeds(asked.seeds)))
        figures = dict(sorted((saved_figures() | {Path(data).stem: measured}).items()))
        SAVED.write_text(json.dumps({"machine": machine(), "seeds": asked.seeds, "figures": figures}) + "\n")
        print(summary(Path(data).stem, measured), flush=True)
    if asked.plot:
        (RESULTS.parents[1] / "docs" / "images" / "labelling.svg").write_text(plot(saved_figures()))


if __name__ == "__main__":
    main()
