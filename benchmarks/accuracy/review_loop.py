"""Do the two review queues help? Measured with the default model on any fully labelled dataset.

    python -m benchmarks.accuracy.review_loop suspects stackoverflow
    python -m benchmarks.accuracy.review_loop suggestions stackoverflow

Each seed's result is printed as it comes. With --results, it is also kept there, and a rerun carries on.
"""

import argparse
import json
import random
import statistics
import tempfile
from pathlib import Path

from msgspec.structs import replace
from scipy import stats

from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import parse_assignments, resolve
from topotext.engine.records.datasets import Dataset, Row, Split
from topotext.engine.review.run_predictions import RunPredictions, read_predictions
from topotext.engine.review.suggestions import suggest_texts
from topotext.engine.review.suspects import find_suspects
from topotext.engine.runs.store import write_run
from topotext.engine.settings import Settings
from topotext.engine.splits.assignment import split_rows
from topotext.engine.tables.datasets import load_dataset

LABELLED = 100


def train(split: Split, settings: Settings) -> tuple[RunPredictions, float]:
    """The run's evidence, and its test accuracy in per cent where it has one."""
    with tempfile.TemporaryDirectory() as folder:
        run = write_run(Path(folder), split, settings, name="review-loop")
        train_run(run)
        metrics = run.metrics()
        return read_predictions(run), 100 * metrics.test.accuracy if metrics and metrics.test else float("nan")


def suspects(dataset: Dataset, values: dict) -> dict[str, float]:
    """Flip a tenth of the training labels, and count the flipped among as many suspects from the top."""
    settings = resolve({"shots": 20, "test": False} | values)
    split, generator = split_rows(dataset, settings), random.Random(settings.seed)
    training = [index for index, row in enumerate(split.rows) if row.split == "train"]
    rows, flipped = list(split.rows), set()
    for index in generator.sample(training, len(training) // 10):
        wrong = generator.choice([label for label in split.labels if (label,) != rows[index].labels])
        rows[index] = replace(rows[index], labels=(wrong,))
        flipped.add(rows[index])
    listed = [case.row for case in find_suspects(train(replace(split, rows=rows), settings)[0], None, len(rows)).cases]

    def precision(queue: list[Row]) -> float:
        return 100 * len(flipped.intersection(queue[: len(flipped)])) / len(flipped)

    return {
        "flipped among the top": precision(listed),
        "the same, training rows only": precision([row for row in listed if row.split == "train"]),
        "flipped and listed at all": 100 * len(flipped.intersection(listed)) / len(flipped),
    }


def suggestions(dataset: Dataset, values: dict) -> dict[str, float]:
    """From 5 shots, reveal the labels of the suggested texts or of random ones, and train again."""
    settings = resolve({"shots": 5, "hide_labels": 2000, "test_rows": 3000} | values)
    split, index = split_rows(dataset, settings), {row.line: index for index, row in enumerate(dataset.rows)}
    evidence, before = train(split, settings)

    def accuracy_with(chosen: list[Row]) -> float:
        revealed = {index[row.line]: dataset.rows[index[row.line]].labels for row in chosen}
        return train(split_rows(dataset, settings, revealed), settings)[1]

    pool = [row for row in split.rows if row.split == "unlabelled"]
    suggested = accuracy_with([case.row for case in suggest_texts(evidence, None, LABELLED).cases])
    drawn = accuracy_with(random.Random(settings.seed).sample(pool, LABELLED))
    return {"before": before, "random": drawn, "suggested": suggested, "margin": suggested - drawn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queue", choices=["suspects", "suggestions"])
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--results", type=Path)
    asked = parser.parse_args()

    measure = suspects if asked.queue == "suspects" else suggestions
    dataset, results = load_dataset(asked.data), []
    kept = json.loads(asked.results.read_text()) if asked.results and asked.results.exists() else {}
    for seed in asked.seeds:
        key = " ".join([asked.queue, dataset.name, *asked.set, f"seed {seed}"])
        if key not in kept:
            kept[key] = measure(dataset, parse_assignments(asked.set) | {"seed": seed})
            if asked.results:
                asked.results.write_text(json.dumps(kept, indent=1))
        results.append(kept[key])
        print(f"{key}:", ", ".join(f"{name} {value:.1f}" for name, value in kept[key].items()), flush=True)
    for name in results[0] if len(results) > 1 else ():
        each = [result[name] for result in results]
        reach = stats.t.ppf(0.975, len(each) - 1) * stats.sem(each)
        print(f"{name}: {statistics.fmean(each):.1f} ± {reach:.1f} (mean and 95 % interval over {len(each)} seeds)")


if __name__ == "__main__":
    main()
