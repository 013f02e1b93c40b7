"""What wrapping one-line texts as mail costs the groups and abstention, with and without preparation.

    python -m benchmarks.accuracy.mail groups DATA
    python -m benchmarks.accuracy.mail abstention DATA OUT_OF_SCOPE

Each seed draws 15 labels. Groups: 40 texts of each are sorted into 15 groups with their labels hidden, and purity is
the share that have their group's commonest label. Abstention: a run trains on 10 texts of each, and answers 200 others
and 200 that are out of scope. A quoted reply is another of the texts, so reading it misleads.
"""

import html
import random
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import mean

from topotext.engine import Classifier, presets
from topotext.engine.labelling.group_changes import group_rows
from topotext.engine.records.datasets import Row
from topotext.engine.tables.datasets import load_dataset

SEEDS, LABELS = (0, 1, 2), 15
NAMES = ["Ann", "Bo", "Carla", "Dev", "Emre", "Fay", "Gus", "Hana", "Ivo", "Jo", "Kim", "Lars", "Mia", "Noor"]
ENDINGS = [
    "Many thanks\n{name}",
    "Regards,\n\n{name} Example\nOffice Manager\nTel: +44 20 7946 0{number}",
    "-- \n{name}\nthe best way out is always through",
    "Get Outlook for iOS",
    "Yours faithfully,\n{name}\n\nExample Ltd is registered in England.\nWe accept no liability for viruses.",
]
Wrapper = Callable[[str, str, random.Random], str]
"""From a request, another text and a generator to a mail."""


def signed(text: str, other: str, draw: random.Random) -> str:
    ending = draw.choice(ENDINGS).format(name=draw.choice(NAMES), number=draw.randint(100, 999))
    return f"{draw.choice(['Hi', 'Hello', 'Dear'])} {draw.choice(NAMES)},\n{text}\n\n{ending}"


def attribution(draw: random.Random) -> str:
    return f"On {draw.randint(1, 28)} Mar 2025 at 9:{draw.randint(10, 59)}, {draw.choice(NAMES)} <a@example.org> wrote:"


def replied(text: str, other: str, draw: random.Random) -> str:
    own, quotation = signed(text, other, draw), f"{attribution(draw)}\n> {other}"
    headers = f"From: {draw.choice(NAMES)} <a@example.org>\nSent: Monday\nSubject: Your case"
    return draw.choice([f"{own}\n\n{quotation}", f"{quotation}\n\n{own}", f"{own}\n\n{headers}\n\n{other}"])


def in_html(text: str, other: str, draw: random.Random) -> str:
    own = html.escape(signed(text, other, draw)).replace("\n", "<br>")
    quotation = f"<div>{html.escape(attribution(draw))}</div><blockquote>{html.escape(other)}</blockquote>"
    return f'<div dir="ltr" style="font-family:Arial">{own}</div>{draw.choice(["", quotation])}'


WRAPPERS: dict[str, Wrapper] = {"plain": lambda text, *_: text, "signed": signed, "replied": replied, "HTML": in_html}


def drawn(rows: Sequence[Row], each: int, seed: int) -> tuple[list[Row], list[Row]]:
    """`each` rows of every drawn label, and their other rows."""
    draw = random.Random(seed)
    known = sorted({row.labels for row in rows if row.labels})
    chosen, counts, parts = set(draw.sample(known, min(LABELS, len(known)))), Counter[object](), ([], [])
    for row in draw.sample(rows, len(rows)):
        if row.labels in chosen:
            counts[row.labels] += 1
            parts[counts[row.labels] > each].append(row)
    return parts


def wrapped(rows: Sequence[Row], others: Sequence[Row], wrapper: Wrapper, seed: int) -> list[str]:
    draw = random.Random(seed)
    return [wrapper(row.text, draw.choice(others).text, draw) for row in rows]


def purity(rows: Sequence[Row], wrapper: Wrapper, prepare: bool, seed: int) -> list[float]:
    sample, others = drawn(rows, 40, seed)
    unlabelled = [Row(text, line=at) for at, text in enumerate(wrapped(sample, others, wrapper, seed))]
    groups, _ = group_rows(unlabelled, presets.resolve({"prepare": prepare}), LABELS)
    return [sum(max(Counter(sample[at].labels for at in group.rows).values()) for group in groups) / len(sample)]


def abstention(rows: Sequence[Row], foreign: Sequence[Row], wrapper: Wrapper, prepare: bool, seed: int) -> list[float]:
    """The shares abstained on, out of scope and in scope."""
    train, others = drawn(rows, 10, seed)
    labels = [label for row in train for label in row.labels or ()]
    model = Classifier(settings={"prepare": prepare}).fit(wrapped(train, others, wrapper, seed), labels)
    asked = random.Random(seed).sample(foreign, 200), others[:200]
    return [mean(each.abstained for each in model.classify(wrapped(part, others, wrapper, seed + 1))) for part in asked]


def main(study: str, *data: str) -> None:
    files, measure = [load_dataset(each).rows for each in data], {"groups": purity, "abstention": abstention}[study]
    for name, wrapper in WRAPPERS.items():
        for prepare in (True, False)[: 1 if name == "plain" else 2]:
            results = [measure(*files, wrapper, prepare, seed) for seed in SEEDS]
            figures = [f"{100 * mean(each):.1f}" for each in zip(*results, strict=True)]
            print(name, "prepared" if prepare else "whole", *figures, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
