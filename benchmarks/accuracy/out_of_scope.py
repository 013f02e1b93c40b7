"""How often a run abstains at its own thresholds: python -m benchmarks.accuracy.out_of_scope RUN OUT_OF_SCOPE...

Each file has texts with none of the run's labels, and 1,000 are drawn. Its own test texts are the comparison.
"""

import random
import sys
from pathlib import Path
from statistics import fmean

from benchmarks.commands import save, topotext
from topotext.engine import Classifier
from topotext.engine.tables.datasets import load_dataset


def main(run: str, *data: str) -> None:
    model = Classifier.load(run)

    def abstained(texts: list[str]) -> float:
        return fmean(each.abstained for each in model.classify(random.Random(0).sample(texts, min(len(texts), 1000))))

    figures = {Path(each).stem: abstained([row.text for row in load_dataset(each).rows]) for each in data}
    figures["test"] = 1 - topotext("runs", "show", run)["test"]["coverage"]
    save("out-of-scope", figures | {"meaningless": abstained(["?", "the"])})


if __name__ == "__main__":
    main(*sys.argv[1:])
