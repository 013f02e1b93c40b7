"""How often a run abstains at its own thresholds: python -m benchmarks.accuracy.out_of_scope RUN OUT_OF_SCOPE

OUT_OF_SCOPE is a file of texts that have none of the run's labels. The run's own test texts are the comparison.
"""

import sys
from statistics import fmean

from benchmarks.commands import save, topotext
from topotext.engine import Classifier
from topotext.engine.tables.datasets import load_dataset


def main(run: str, data: str) -> None:
    model = Classifier.load(run)

    def abstained(texts: list[str]) -> float:
        return fmean(each.abstained for each in model.classify(texts))

    figures = {
        "out_of_scope": abstained([row.text for row in load_dataset(data).rows]),
        "test": 1 - topotext("runs", "show", run)["test"]["coverage"],
        "meaningless": abstained(["?", "the"]),
    }
    save("out-of-scope", figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
