"""Whether `count`'s intervals hold the true shares: python -m benchmarks.accuracy.shares DATA... [--trainings N]

At most 3,000 of DATA's texts are the population, and the truth is their labels' shares. Each of 200 draws reveals 100
or 300 labels at random. To make that cheap, the texts are encoded once, and the model is the default's kernel ridge
regression with every label's name and no self-training, whose leave-one-out predictions have a closed form. Where DATA
has a column `airline`, its segments are measured too. If ppi-python is installed, it is given the same input.

`--trainings N` instead makes N draws of 100 from 1,000 texts by the whole way: the sample, a training and the count.
"""

import argparse
import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.commands import RESULTS, machine
from topotext.engine import presets
from topotext.engine.jobs.fit import train_run
from topotext.engine.mail.preparation import Preparation
from topotext.engine.models.matching.online import OnlineLearner
from topotext.engine.projects import sample as sample_module
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import draw_rows
from topotext.engine.review.counted_rows import CountedRows
from topotext.engine.review.counting import count
from topotext.engine.runs.store import write_run
from topotext.engine.scoring.metrics import wilson_interval
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.scoring.shares import Estimator, Sample, Unsampled
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.copies import text_key
from topotext.engine.tables.datasets import load_dataset

TEXTS, DRAWS, SIZES, SEGMENTS = 3_000, 200, (100, 300), "airline"
TRAINED_TEXTS = 1_000


class Learner(OnlineLearner):
    """It keeps each column of the kernel for the later draws."""

    def _kernel_columns(self, keys: list[int | str]) -> np.ndarray:
        kept = self._columns
        columns = super()._kernel_columns(keys)
        self._columns = kept | self._columns
        return columns


def judged(shares: np.ndarray, intervals: list, tally: np.ndarray, size: int, truth: np.ndarray) -> dict[str, float]:
    """Means over the labels."""
    low, high = np.transpose(intervals)
    return {
        "held": np.mean((low <= truth) & (truth <= high)),
        "width": np.mean(high - low),
        "tally_width": np.ptp([wilson_interval(round(share * size), size) for share in tally], axis=1).mean(),
        "error": np.abs(shares - truth).mean(),
        "tally_error": np.abs(tally - truth).mean(),
    }


def means(draws: list[dict[str, float]]) -> dict[str, float]:
    return {key: round(float(np.mean([each[key] for each in draws])), 5) for key in draws[0]} | {"cases": len(draws)}


def measure(rows: list[dict[str, str]]) -> dict[str, dict[str, float]]:
    learner = Learner([Preparation().parts(row["text"]) for row in rows], presets.resolve({"device": "cpu"}).located())
    learner.set_names(dict.fromkeys((row["label"] for row in rows), ""))
    truth = np.array([[row["label"] == label for label in learner.labels] for row in rows], float)
    values, everything = np.array([row.get(SEGMENTS, "") for row in rows]), np.ones(len(rows), bool)
    segments = [("all", everything), *((SEGMENTS, values == value) for value in sorted({*values} - {""}))]
    found, apart = defaultdict(list), defaultdict(float)
    for size, seed in ((size, seed) for size in SIZES for seed in range(100, 100 + DRAWS)):
        drawn = np.isin(np.arange(len(rows)), np.random.default_rng(seed).choice(len(rows), size, replace=False))
        learner.set_labels({at: rows[at]["label"] for at in np.flatnonzero(drawn).tolist()})
        regression, kernel, name_scores = learner.regression()
        logits = regression.head()(kernel, name_scores)
        logits[drawn] = regression.held_out
        probabilities = to_probabilities(logits, multi_label=False).astype(float)
        for kind, inside in segments:
            sample, others = (
                Sample(truth[inside & drawn], probabilities[inside & drawn]),
                probabilities[inside & ~drawn],
            )
            if not len(sample.truth):
                continue
            unsampled = Unsampled(len(others), others.sum(0), (others**2).sum(0))
            if inside is everything:
                estimator = Estimator(sample, unsampled)
            estimates, true = estimator(sample, unsampled), truth[inside].mean(0)
            model_error = np.abs(np.eye(len(true))[logits[inside].argmax(1)].mean(0) - true).mean()
            figures = judged(estimates.shares, estimates.intervals(), sample.truth.mean(0), len(sample.truth), true)
            found[f"{size} {kind}"].append(figures | {"model_error": model_error})
            if find_spec("ppi_py") and len(sample.truth) > 1:
                from ppi_py import ppi_mean_pointestimate

                weight = None if inside is everything else estimator.weight
                theirs = ppi_mean_pointestimate(*sample, others, lam=weight).clip(0, 1)
                apart[f"{size} {kind}"] = max(apart[f"{size} {kind}"], np.abs(theirs - estimates.shares).max())
    return {case: means(draws) | {"from_ppi_python": apart.get(case)} for case, draws in found.items()}


def seeded_key(seed: int, text: str, copy: int = 0) -> int:
    return text_key(text, seed << 32 | copy)


def measure_trainings(rows: list[dict[str, str]], trainings: int) -> Iterator[dict[str, dict[str, float]]]:
    """The truth is that of each draw's own texts. The sample follows their hash, which the seed is added to."""
    found = []
    for seed in range(100, 100 + trainings):
        shuffled = patch.object(sample_module, "text_key", partial(seeded_key, seed))
        with TemporaryDirectory() as folder, shuffled:
            order = np.random.default_rng(seed).permutation(len(rows))
            with (path := Path(folder, "texts.csv")).open("w", newline="") as file:
                csv.writer(file).writerows([("text",), *((rows[at]["text"],) for at in order[:TRAINED_TEXTS])])
            labels, dataset = [rows[at]["label"] for at in order[:TRAINED_TEXTS]], load_dataset(str(path))
            edits = LabelEdits(dataset.source, dataset.rows)
            edits.add_names(dict.fromkeys(labels, ""))
            drawn = draw_rows(dataset, edits, SIZES[0])
            edits.set_many((dataset.rows[at], (labels[at],)) for at in drawn)
            settings = presets.resolve({"data": str(path), "device": "cpu"})
            train_run(run := write_run(Path(folder, "run"), prepare_split(settings)[1], settings, name="shares"))
            counts = count(CountedRows(run, str(path), ReadOptions(), "cpu"))
            truth, whole = np.equal.outer(labels, counts.labels), counts.whole
            figures = judged(np.array(whole.shares), whole.intervals, truth[drawn].mean(0), len(drawn), truth.mean(0))
            found.append(figures | {"model_error": np.abs(whole.model_shares - truth.mean(0)).mean()})
        yield {f"{SIZES[0]} trained": means(found)}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", nargs="+", type=Path, help="CSV files with the columns text and label")
    parser.add_argument("--trainings", type=int, default=0)
    arguments, saved = parser.parse_args(), RESULTS / "shares.json"
    for path in arguments.data:
        with path.open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        rows = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:TEXTS]]
        for cases in measure_trainings(rows, arguments.trainings) if arguments.trainings else [measure(rows)]:
            figures = json.loads(saved.read_text())["figures"] if saved.exists() else {}
            figures[path.stem] = figures.get(path.stem, {}) | cases
            saved.write_text(json.dumps({"machine": machine(), "figures": figures}, indent=1) + "\n")
            print(path.stem, cases, flush=True)


if __name__ == "__main__":
    main()
