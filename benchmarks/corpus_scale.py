"""How training and one prediction grow with the corpus, from finished runs of different sizes.

    topotext train DATA --model gowtopgcn --no-test --name tenth --set train_share=0.1
    topotext train DATA --model gowtopgcn --no-test --name whole
    python benchmarks/corpus_scale.py tenth whole

Each figure is followed by its ratio to the first run's. The runs take turns at each text, so that a busy machine
slows them alike. The last column is the largest gap between a text's probabilities alone and in one batch.
"""

import argparse
import statistics
import time

import numpy as np

from topotext.engine.inference.predictor import Predictor
from topotext.engine.runs.store import find_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--texts", type=int, default=200, help="How many validation texts to time.")
    arguments = parser.parse_args()
    runs = [find_run(name, needs_weights=True) for name in arguments.runs]
    predictors = [Predictor.load(run, "cpu") for run in runs]
    texts = [row.text for row in runs[0].rows() if row.split == "validation"][: arguments.texts]

    seconds: list[list[float]] = [[] for _ in runs]
    alone: list[list[np.ndarray]] = [[] for _ in runs]
    for text in texts:
        for predictor, times, answers in zip(predictors, seconds, alone, strict=True):
            began = time.process_time()
            answers.append(predictor.probabilities([text])[0])
            times.append(time.process_time() - began)

    print("| training texts | training, s | peak memory, MB | one prediction, CPU ms | alone against batch |")
    print("|---|---|---|---|---|")
    first = None
    for run, predictor, times, answers in zip(runs, predictors, seconds, alone, strict=True):
        metrics = run.metrics()
        assert metrics
        rows = sum(row.split == "train" for row in run.rows())
        figures = [rows, metrics.seconds, metrics.peak_memory / 1e6, 1000 * statistics.median(times)]
        first = first or figures
        cells = [f"{figure:,.5g} ({figure / base:.2f}×)" for figure, base in zip(figures, first, strict=True)]
        gap = np.abs(np.vstack(answers) - predictor.probabilities(texts)[0]).max()
        print(f"| {' | '.join(cells)} | {gap:.0e} |")


if __name__ == "__main__":
    main()
