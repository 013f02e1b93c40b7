"""What `train` prints beside what new texts get, where the labels are no fair sample:

    python -m benchmarks.accuracy.fair_scores CASE DATA [--seeds 0-4]

DATA's labels stand for the person who labels. Each case is trained as it is, and again with 100 random labels added.
Both runs are then given a precision target of 95 %. 1,000 other texts are the new ones. Results are resumed.

- `bulk`: of 1,600 texts, the more typical half of each group gets the group's commonest label, in bulk.
- `near-copies`: 200 texts of 15 labels come four times each, with different reference numbers. 75 of them are labelled.
- `few`: of 1,600 texts, the five most typical of each group get its commonest label in bulk, up to 60, and 25 others
  are labelled one by one.
"""

import argparse
import csv
import json
import random
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.commands import RESULTS
from topotext.engine.errors import InputError
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.fit import train_run
from topotext.engine.jobs.policy_changes import adopt
from topotext.engine.labelling.group_changes import group_rows
from topotext.engine.models.matching.setup import open_encoder
from topotext.engine.presets import resolve
from topotext.engine.projects.edit_log import BULK
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import draw_rows
from topotext.engine.records.datasets import Dataset
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import write_run
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.datasets import load_dataset

PILE, NEW, SAMPLE, TARGET = 1_600, 1_000, 100, 0.95
Pairs = list[tuple[str, str]]


def draw_texts(case: str, pairs: Pairs, seed: int) -> tuple[Pairs, Pairs]:
    """The pile and the new texts. The seed draws from a fixed pool, so that the encoder's cache serves every seed."""
    fixed, generator = random.Random(1), random.Random(seed)
    if case != "near-copies":
        pool = fixed.sample(pairs, NEW + 2 * PILE)
        return generator.sample(pool[NEW:], PILE), pool[:NEW]
    labels = fixed.sample(sorted({label for _, label in pairs}), 15)
    pool = [pair for pair in fixed.sample(pairs, len(pairs)) if pair[1] in labels]
    new = [(f"{text} (ref {fixed.randrange(10_000, 100_000)})", label) for text, label in pool[:NEW]]
    requests = [pair for pair in generator.sample(pool[NEW:], 200) for _ in range(4)]
    return [(f"{text} (ref {generator.randrange(10_000, 100_000)})", label) for text, label in requests], new


def label_by_groups(case: str, dataset: Dataset, edits: LabelEdits, truth: dict[str, str]) -> None:
    by_line, groups = {row.line: row for row in dataset.rows}, group_rows(dataset.rows, resolve({}))[0]
    for group in groups if case == "bulk" else groups[:12]:
        rows = [by_line[line] for line in group.rows[: group.size // 2 if case == "bulk" else 5]]
        [(label, _)] = Counter(truth[row.text] for row in rows).most_common(1)
        edits.set_many(((row, (label,)) for row in rows), BULK)
    if case == "few":
        others = [by_line[group.rows[-1]] for group in groups[:25]]
        edits.set_many(((row, (truth[row.text],)) for row in others), "uncertain")


def compare(run: Run, new: Pairs) -> dict[str, Any]:
    metrics, predictions = run.metrics(), Predictor.load(run, "cpu").classify([text for text, _ in new])
    right = [each.label == label for each, (_, label) in zip(predictions, new, strict=True)]
    answered = [is_right for is_right, each in zip(right, predictions, strict=True) if not each.abstained]
    scores = metrics.scores
    printed = {
        "accuracy": scores and scores.accuracy,
        "interval": scores and scores.interval,
        "precision": scores and scores.routing.routed.precision,
        "coverage": scores and scores.coverage,
        "answered": metrics.answered,
    }
    true = {"accuracy": fmean(right), "precision": fmean(answered) if answered else None}
    return {"printed": printed, "true": true | {"answered": len(answered) / len(new)}}


def train_and_compare(path: Path, name: str, new: Pairs, seed: int) -> dict[str, Any]:
    settings = resolve({"data": str(path), "seed": seed, "device": "cpu"})
    train_run(run := write_run(path.with_name(name), prepare_split(settings)[1], settings, name=name))
    figures = compare(run, new)
    try:
        adopt(run, TARGET)
    except InputError:
        return figures | {"target": None}
    return figures | {"target": compare(run, new)}


def measure(case: str, pile: Pairs, new: Pairs, seed: int) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        in_file = 4 * 75 if case == "near-copies" else 0
        with (path := Path(folder) / "pile.csv").open("w", newline="", encoding="utf-8") as file:
            rows = ((text, label * (at < in_file)) for at, (text, label) in enumerate(pile))
            csv.writer(file).writerows([("text", "label"), *rows])
        dataset, truth = load_dataset(str(path)), dict(pile)
        edits = LabelEdits(dataset.source)
        if not in_file:
            label_by_groups(case, dataset, edits, truth)
        figures = {"alone": train_and_compare(path, "alone", new, seed)}
        drawn = (dataset.rows[index] for index in draw_rows(dataset, edits, SAMPLE))
        edits.set_many((row, (truth[row.text],)) for row in drawn)
        figures["sampled"] = train_and_compare(path, "sampled", new, seed)
        edits.close()
        for file in edits.path.parent.glob(f"{edits.path.stem}.*"):
            file.unlink()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=("bulk", "near-copies", "few"))
    parser.add_argument("data")
    parser.add_argument("--seeds", type=parse_seeds, default=range(5))
    parser.add_argument("--out", type=Path, default=RESULTS / "fair-scores.json")
    asked = parser.parse_args()
    results = json.loads(asked.out.read_text()) if asked.out.exists() else {}
    pairs = [*{row.text: row.labels[0] for row in load_dataset(asked.data).rows if row.text and row.labels}.items()]
    for seed in asked.seeds:
        if (key := f"{asked.case}|{Path(asked.data).stem}|{seed}") not in results:
            pile, new = draw_texts(asked.case, pairs, seed)
            # Prediction reads the cache, but never fills it.
            open_encoder(resolve({}), "cpu", None).encode_tokens([text for text, _ in new])
            results[key] = measure(asked.case, pile, new, seed)
            asked.out.write_text(json.dumps(results, separators=(",", ":")) + "\n")
            print(key, results[key], flush=True)


if __name__ == "__main__":
    main()
