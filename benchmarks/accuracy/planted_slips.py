"""How many planted slips `labels suspects` lists, of 20 among 200 labels.

    python -m benchmarks.accuracy.planted_slips DATA[:LABELS]... [--seeds 0 1 2]

For each seed, 200 rows are drawn, from that many random labels where :LABELS is given, and a tenth get another label at
random. The default model trains on them twice: with the labels in the file, and with all of them as edits of a file
that has none. Each row of output has the slips that were listed, and the length of the list. With --clean,
no slip is planted, and 100 rows are drawn too.
"""

import argparse
import csv
import json
import random
import tempfile
from pathlib import Path

from benchmarks.commands import save
from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import resolve
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.review.run_predictions import read_predictions
from topotext.engine.review.suspects import find_suspects
from topotext.engine.runs.store import write_run
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.copies import text_key
from topotext.engine.tables.datasets import load_dataset

LABELLED, SLIPS = 200, 20


def planted(data: str, most_labels: int | None, seed: int, slips: int = SLIPS) -> list[tuple[str, str]]:
    """Texts with their labels. The first `slips` are wrong."""
    generator = random.Random(seed)
    rows = list(
        {text_key(row.text): (row.text, row.labels[0]) for row in load_dataset(data).rows if row.labels}.values()
    )
    names = sorted({label for _, label in rows})
    names = generator.sample(names, most_labels or len(names))
    rows = generator.sample([row for row in rows if row[1] in names], LABELLED)
    wrong = [(text, generator.choice([name for name in names if name != label])) for text, label in rows[:slips]]
    return wrong + rows[slips:]


def listed(rows: list[tuple[str, str]], as_edits: bool, seed: int, folder: Path) -> dict[str, int]:
    folder.mkdir()
    with (path := folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *((text, "" if as_edits else label) for text, label in rows)])
    edits = LabelEdits(str(path))
    if as_edits:
        edits.set_many(zip(load_dataset(str(path)).rows, ((label,) for _, label in rows), strict=True))
    settings = resolve({"data": str(path), "seed": seed})
    train_run(run := write_run(folder / "run", prepare_split(settings)[1], settings, name="slips"))
    found = {case.row.text for case in find_suspects(read_predictions(run), edits, LABELLED).cases}
    edits.path.unlink(missing_ok=True)
    edits.path.with_suffix(".json").unlink(missing_ok=True)
    return {"slips": sum(text in found for text, _ in rows[:SLIPS]), "listed": len(found)}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--clean", action="store_true")
    arguments, figures = parser.parse_args(), []
    for data, _, labels in (each.partition(":") for each in arguments.data):
        for seed in arguments.seeds:
            rows = planted(data, int(labels) if labels else None, seed, 0 if arguments.clean else SLIPS)
            given = {"100": rows[:100], "200": rows} if arguments.clean else {"file": rows, "edits": rows}
            with tempfile.TemporaryDirectory() as scratch:
                ways = {way: listed(own, way == "edits", seed, Path(scratch) / way) for way, own in given.items()}
            figures.append({"data": Path(data).stem, "labels": len({label for _, label in rows}), "seed": seed} | ways)
            print(json.dumps(figures[-1]), flush=True)
    save("clean-suspects" if arguments.clean else "planted-slips", figures)


if __name__ == "__main__":
    main()
