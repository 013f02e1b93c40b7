"""The cells that judge the default model: python -m benchmarks.accuracy.suite FOLDER [STUDY]... [--seeds 0-2]

FOLDER holds the datasets as NAME.csv. Each result is saved as it comes, in results/suite.json, and a second run does
only what is missing. `measure.sh suite` runs this beside the few-shot cells and the ablations.
 Every cell is trained through the Python API, with and without its unlabelled texts.
"""

import argparse
import json
import random
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy.draws import Draw, draw, scores, texts_by_label
from benchmarks.commands import RESULTS
from topotext.engine import Classifier
from topotext.engine.experiments.plan import parse_seeds
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.mail.parts import Part
from topotext.engine.models.matching.online import OnlineLearner
from topotext.engine.models.matching.setup import open_encoder
from topotext.engine.presets import resolve
from topotext.engine.records.label_queue import LabellingState

REAL = {"airline_complaints": (1200, 800), "consumer_complaints": (700, 400)}
"""How many texts are at hand to label, and how many others are scored."""
SIBLINGS = [
    ("clinc150", "calendar calendar_update reminder reminder_update alarm"),
    ("clinc150", "todo_list todo_list_update shopping_list shopping_list_update order"),
    ("banking77", "card_arrival card_delivery_estimate request_refund Refund_not_showing_up exchange_rate"),
]
Labelled = dict[str, list[str]]
Cells = Iterator[tuple[str, Callable[[], Draw]]]


def shuffled(by_label: Labelled, seed: int) -> list[tuple[str, str]]:
    rows = [(text, label) for label, texts in by_label.items() for text in texts]
    return random.Random(seed).sample(rows, len(rows))


@cache
def queue_order(rows: tuple[tuple[str, str], ...], count: int) -> list[int]:
    """The texts that the Label screen offers, five at a time, to someone who names no label ahead."""
    texts, chosen = [text for text, _ in rows], list[int]()
    queue = LabellingQueue(texts, OnlineLearner([[Part(text)] for text in texts], resolve({})))
    while len(chosen) < count:
        labels = {index: (rows[index][1],) for index in chosen}
        names = dict.fromkeys(sorted({label for (label,) in labels.values()}), "")
        sample = [index for index in range(len(texts)) if index not in labels]
        state = LabellingState(labels=labels, names=names, position=len(chosen), sample=sample)
        chosen += [each.index for each in queue.update(state, 5).queue]
    return chosen


def real_draw(by_label: Labelled, sizes: tuple[int, int], count: int, by_queue: bool, seed: int) -> Draw:
    rows = shuffled(by_label, seed)
    pool, test = rows[: sizes[0]], rows[-sizes[1] :]
    chosen = set(queue_order(tuple(pool), 300)[:count] if by_queue else range(count))
    unlabelled = [text for index, (text, _) in enumerate(pool) if index not in chosen]
    return Draw(sorted(by_label), [pool[index] for index in sorted(chosen)], unlabelled, test)


def sibling_draw(by_label: Labelled, names: list[str], seed: int) -> Draw:
    own = {name: random.Random(seed).sample(by_label[name], 90) for name in names}
    test = [(text, name) for name, texts in own.items() for text in texts[60:]]
    return Draw(names, [], [text for texts in own.values() for text in texts[:60]], test)


def names_draw(by_label: Labelled, seed: int) -> Draw:
    rows = shuffled(by_label, seed)
    return Draw(sorted(by_label), [], [text for text, _ in rows[:3000]], rows[3000:5000])


def beside_draw(by_label: Labelled, with_examples: int, seed: int) -> Draw:
    drawn = draw(by_label, "even", 40, seed, 40)
    return drawn._replace(labelled=[row for row in drawn.labelled if row[1] in drawn.labels[:with_examples]])


def real(data: Callable[[str], Labelled], seed: int) -> Cells:
    ways = [(0, False), *product((100, 300), (False, True))]
    for (name, sizes), (count, by_queue) in product(REAL.items(), ways):
        way = "queue" if by_queue else "random"
        yield f"{name}|{count} {way}", partial(real_draw, data(name), sizes, count, by_queue, seed)


def doubled(data: Callable[[str], Labelled], seed: int) -> Cells:
    """Twice the labels of other cells, to check what their runs expected of that."""
    for count in (200, 600):
        name = "airline_complaints"
        yield f"{name}|{count} random", partial(real_draw, data(name), REAL[name], count, False, seed)
    for name in ("banking77", "snippets", "stackoverflow", "mr"):
        yield f"{name}|60 10", partial(draw, data(name), "60", 10, seed)


def siblings(data: Callable[[str], Labelled], seed: int) -> Cells:
    for name, names in SIBLINGS:
        yield names.split()[0], partial(sibling_draw, data(name), names.split(), seed)


def names(data: Callable[[str], Labelled], seed: int) -> Cells:
    for name in ("banking77", "clinc150", "snippets", "stackoverflow"):
        yield name, partial(names_draw, data(name), seed)


def uneven(data: Callable[[str], Labelled], seed: int) -> Cells:
    mixes = [*product(("banking77", "snippets", "stackoverflow"), ("60", "90", "absent")), ("mr", "60"), ("mr", "90")]
    for (name, mix), shots in product([*mixes, ("stackoverflow", "zipf")], (0, 5, 20)):
        yield f"{name}|{mix} {shots}", partial(draw, data(name), mix, shots, seed)


def beside(data: Callable[[str], Labelled], seed: int) -> Cells:
    """Some labels have 40 examples, and the others only their names."""
    for name in ("banking77", "snippets", "stackoverflow", "mr"):
        for count in (0, 1) if name == "mr" else (0, 2, 4):
            yield f"{name}|{count}", partial(beside_draw, data(name), count, seed)


def measure(drawn: Draw, seed: int, with_unlabelled: bool, settings: dict[str, Any], gives_names: bool) -> dict:
    model, (new, truths) = Classifier(seed=seed, settings=settings), map(list, zip(*drawn.test, strict=True))
    if drawn.labelled:
        texts, labels = map(list, zip(*drawn.labelled, strict=True))
        more = drawn.unlabelled if with_unlabelled else None
        model.fit(texts, labels, unlabelled=more, label_names=drawn.labels if gives_names else None)
    else:
        model.fit(drawn.unlabelled, None, label_names=drawn.labels)
    answers = model.classify(new)
    guesses, confidence = [str(each.label) for each in answers], np.array([each.confidence for each in answers])
    gaps = np.bincount((confidence * 10).astype(int).clip(0, 9), confidence - np.equal(truths, guesses))
    found = Counter(truth for truth, guess in zip(truths, guesses, strict=True) if truth == guess)
    figures = scores(truths, guesses) | {
        "calibration_error": np.abs(gaps).sum() / len(new),
        "worst_recall": min(found[label] / count for label, count in Counter(truths).items()),
        "answered": np.mean([not each.abstained for each in answers]),
        "reported": model.metrics_.answered,
        "doubling_gain": model.metrics_.doubling_gain,
    }
    return {name: value and round(float(value), 4) for name, value in figures.items()}


STUDIES = {each.__name__: each for each in (siblings, real, uneven, beside, names, doubled)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", default=[name for name in STUDIES if name != "doubled"])
    parser.add_argument("--seeds", type=parse_seeds, default=(0, 1, 2))
    parser.add_argument("--only", nargs="*", default=[], help="the cells whose names contain all of these")
    parser.add_argument("--set", type=json.loads, default={}, help="settings, as JSON")
    parser.add_argument("--name", default="suite", help="of the results file")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    out, encoder = RESULTS / f"{asked.name}.json", open_encoder(resolve({}), "cpu", None)
    results = json.loads(out.read_text()) if out.exists() else {}
    data = cache(lambda name: texts_by_label(str(asked.folder / f"{name}.csv")))
    for study, seed in product(asked.studies, asked.seeds):
        for (cell, make), method in product(STUDIES[study](data, seed), ("default", "no unlabelled")):
            if (key := f"{study}|{cell}|{seed}|{method}") in results or not all(each in key for each in asked.only):
                continue
            if method == "default" or (study != "doubled" and make().labelled):
                encoder.encode_tokens(
                    [text for text, _ in make().test if len(text) < 400]
                )  # Predicting only reads the cache.
                results[key] = measure(make(), seed, method == "default", asked.set, gives_names=study == "beside")
                out.write_text(json.dumps(results, separators=(",", ":")).replace("},", "},\n") + "\n")


if __name__ == "__main__":
    main()
