"""Whether a precision target holds on test texts:

    python -m benchmarks.accuracy.precision_target even|uneven|parents DATA... [--shots N] [--seeds 0-4]

`even` draws N training and N validation texts for each label, and has 1,000 test texts and, with up to 60 labels, 500
unlabelled ones. `uneven` has the draws of draws.py. Both ask for 95 %. `parents` asks for 90 %, with the parent labels
and without, on DATA's own test split, from up to N texts a label that are scored out of fold. Results are resumed.
"""

import argparse
import json
import random
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.accuracy import draws
from benchmarks.commands import RESULTS
from topotext.engine import Classifier
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.inference.predictor import Predictor
from topotext.engine.models.matching.setup import open_encoder
from topotext.engine.presets import resolve
from topotext.engine.records.datasets import Row
from topotext.engine.records.models import Task
from topotext.engine.runs.folder import Run
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.scoring.metrics import score
from topotext.engine.scoring.precision import choose_thresholds
from topotext.engine.tables.datasets import load_dataset

TEST, UNLABELLED, MANY_LABELS = 1000, 500, 60
Pairs = list[tuple[str, str]]


def even_draw(data: str, shots: int, seed: int, validated: bool) -> tuple[draws.Draw, Pairs]:
    """With its validation texts. The seed draws from a fixed pool, so that the encoder's cache serves every seed."""
    rows = list({row.text: row for row in load_dataset(data).rows if row.labels}.values())
    random.Random(1).shuffle(rows)
    test = ([row for row in rows if row.split == "test"] or rows)[:TEST]
    tested = {row.text for row in test}
    rest, pools = [row for row in rows if row.split != "test" and row.text not in tested], defaultdict(list)
    for row in rest[UNLABELLED:]:
        pools[row.labels[0]].append((row.text, row.labels[0]))
    many, generator = len(pools) > MANY_LABELS, random.Random(seed)
    drawn = [pool[: (3 if many else 6) * shots] for pool in pools.values()]
    drawn = [generator.sample(pool, len(pool)) for pool in drawn]
    train, validation = ([pair for pool in drawn for pair in pool[start : start + shots]] for start in (0, shots))
    unlabelled = [] if many else [row.text for row in rest[:UNLABELLED]]
    return draws.Draw(list(pools), train, unlabelled, [(r.text, r.labels[0]) for r in test]), validation * validated


def measure(drawn: draws.Draw, validation: Pairs, seed: int, target: float) -> dict[str, Any]:
    model = Classifier(seed=seed).fit(
        *zip(*drawn.labelled, strict=True),
        unlabelled=drawn.unlabelled,
        validation=tuple(zip(*validation, strict=True)) or None,
    )
    with TemporaryDirectory() as folder:
        model.save(folder)
        stored, predictor = StoredPolicy(Run(Path(folder))), Predictor.load(Run(Path(folder)), "cpu")
        shares = stored.shares()
    texts, truths = zip(*drawn.test, strict=True)
    probabilities, familiarity = predictor.probabilities(texts)
    held_out, answers = stored.scored(stored.chosen_on)

    def routing(mark: str) -> dict[str, Any]:
        """With this between a parent and its child."""
        labels = tuple(label.replace(">", mark) for label in predictor.task.labels)
        known = [{row.labels[0].replace(">", mark)} for row in held_out]
        policy = choose_thresholds(
            stored.policy, labels, answers.probabilities, answers.familiarity, known, target, shares
        )
        rows = [Row("", (truth.replace(">", mark),)) for truth in truths]
        found = score(rows, probabilities, familiarity, policy, Task(labels, False), "file")
        routed, said = found.routing.routed, policy.target.coverage + policy.target.parent_coverage
        return {
            "precision": routed.precision,
            "routed": routed.rows / len(rows),
            "labelled": found.coverage,
            "said": said,
        }

    right = (np.array(predictor.task.labels)[probabilities.argmax(1)] == truths)[np.argsort(-probabilities.max(1))]
    counts = np.arange(1, len(right) + 1)
    figures = routing(">") | {"hindsight": float(counts[right.cumsum() >= target * counts].max(initial=0) / len(right))}
    return figures | ({"without_parents": routing("/")} if predictor.router.parents else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=("even", "uneven", "parents"))
    parser.add_argument("data", nargs="+")
    parser.add_argument("--shots", type=int, default=20)
    parser.add_argument("--seeds", type=parse_seeds, default=range(5))
    parser.add_argument("--out", type=Path, default=RESULTS / "precision-target.json")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    results, encoder = (
        json.loads(asked.out.read_text()) if asked.out.exists() else {},
        open_encoder(resolve({}), "cpu", None),
    )
    for data in asked.data:
        by_label = draws.texts_by_label(data)
        mixes = ("60", "90", "absent")[: 2 + (len(by_label) > 3)] if asked.study == "uneven" else [asked.study]
        for mix, seed in product(mixes, asked.seeds):
            if (key := f"{Path(data).stem}|{mix}|{asked.shots}|{seed}") in results:
                continue
            if asked.study == "uneven":
                drawn, validation = draws.draw(by_label, mix, asked.shots, seed), []
            else:
                drawn, validation = even_draw(data, asked.shots, seed, validated=asked.study == "even")
            encoder.encode_tokens([text for text, _ in drawn.test])  # Prediction reads the cache, but never fills it.
            results[key] = measure(drawn, validation, seed, 0.9 if asked.study == "parents" else 0.95)
            asked.out.write_text(json.dumps(results, separators=(",", ":")) + "\n")
            print(key, results[key], flush=True)


if __name__ == "__main__":
    main()
