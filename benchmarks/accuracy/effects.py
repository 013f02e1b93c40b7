"""Whether an effect points at words that matter: remove one word from each test text and see the answer fall.

python -m benchmarks.accuracy.effects RUN [--texts 200]
"""

import argparse
import random
import statistics

from topotext.engine.inference.explainer import Explainer
from topotext.engine.records.questions import Question
from topotext.engine.runs.store import find_run
from topotext.engine.topology.tokens import without_words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--texts", type=int, default=200)
    arguments = parser.parse_args()
    run, generator = find_run(arguments.run, needs_weights=True), random.Random(0)
    explainer = Explainer.load(run)
    texts = [row.text for row in run.rows() if row.split == "test" and len(set(row.text.split())) > 1]
    falls: dict[str, list[float]] = {"top by effect": [], "top by attention": [], "at random": []}
    for text in generator.sample(texts, arguments.texts):
        explanation = explainer.explain(Question(text))
        assert explanation.prediction
        words, label = explanation.words, explanation.explained_label
        removed = (
            max(words, key=lambda word: word.effect or 0),
            max(words, key=lambda word: word.attention or 0),
            generator.choice(words),
        )
        shorter = explainer.predictor.classify([without_words(text, {word.text}) for word in removed])
        for own, prediction in zip(falls.values(), shorter, strict=True):
            own.append(explanation.prediction.probabilities[label] - prediction.probabilities[label])
    for choice, own in falls.items():
        error = statistics.stdev(own) / len(own) ** 0.5
        print(f"{choice:17} lowers the answer by {100 * statistics.fmean(own):.1f} ± {100 * error:.1f} points")


if __name__ == "__main__":
    main()
