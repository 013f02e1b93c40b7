"""How often a precision target is wrongly called shown: python -m benchmarks.accuracy.shown_targets [DRAWS]

Each simulated model answers 20,000 texts with four labels. A draw takes its held-out answers from those, fits the
temperature and asks for 95 %, and the truth is the precision of the chosen thresholds on all 20,000. Figures are shares
of all draws, but for the coverage, which is a mean.
"""

import sys
from itertools import product

import numpy as np

from benchmarks.commands import save
from topotext.engine.scoring.policy import Policy, to_probabilities
from topotext.engine.scoring.precision import choose_thresholds

LABELS, TEXTS, TARGET = ("a", "b", "c", "d"), 20_000, 0.95
MODELS = {
    "at most 92 %": (8, 0.08, 0),
    "at most 94 %": (8, 0.06, 0),
    "just under 95 % throughout": (400, 0.051, 0),
    "one label is often wrong": (8, 0, 0.2),
    "74 % overall": (2.5, 0, 0),
    "91 % overall": (8, 0, 0),
    "96 % overall": (20, 0, 0),
    "99 % overall": (60, 0, 0),
}
"""The spread of its logits, and the share of all its answers and of one label's that are wrong at any confidence."""


def population(spread: float, noise: float, label_noise: float, generator: np.random.Generator) -> tuple:
    logits = spread * generator.normal(size=(TEXTS, len(LABELS)))
    truths = (logits + generator.gumbel(size=logits.shape)).argmax(1)
    guesses = logits.argmax(1)
    wrong = generator.random(TEXTS) < noise + label_noise * (guesses == 0)
    return logits, np.where(wrong, (guesses + 1) % len(LABELS), truths)


def draw(logits: np.ndarray, truths: np.ndarray, rows: np.ndarray) -> dict[str, float]:
    def loss(temperature: float) -> float:
        own = to_probabilities(logits[rows] / temperature, multi_label=False)[np.arange(len(rows)), truths[rows]]
        return -np.log(own + 1e-12).mean()

    temperature = min(logits.std() / np.geomspace(0.5, 100, 25), key=loss)
    probabilities, named = to_probabilities(logits / temperature, False), [{LABELS[each]} for each in truths[rows]]
    policy = choose_thresholds(Policy(), LABELS, probabilities[rows], np.ones(len(rows)), named, TARGET)
    target, guesses = policy.target, probabilities.argmax(1)
    answered = probabilities.max(1) >= np.array(policy.label_thresholds)[guesses]
    precision = (guesses == truths)[answered].mean() if answered.any() else np.nan
    return {
        "stored": target.precision is not None,
        "shown": target.shown,
        "wrongly shown": target.shown and precision < TARGET,
        "interval misses": bool(target.interval) and not target.interval[0] <= precision <= target.interval[1],
        "coverage": answered.mean(),
    }


def main() -> None:
    draws, figures = int(sys.argv[1]) if sys.argv[1:] else 200, {}
    for (name, model), rows in product(MODELS.items(), (60, 200, 1000)):
        generator = np.random.default_rng(0)
        logits, truths = population(*model, generator)
        found = [draw(logits, truths, generator.integers(TEXTS, size=rows)) for _ in range(draws)]
        figures[f"{name}|{rows}"] = {key: round(float(np.mean([each[key] for each in found])), 3) for key in found[0]}
        print(name, rows, round((logits.argmax(1) == truths).mean(), 3), figures[f"{name}|{rows}"], flush=True)
    save("shown-targets", figures)


if __name__ == "__main__":
    main()
