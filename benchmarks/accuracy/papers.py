"""Runs each paper's table, and prints our accuracy beside the published one: python -m benchmarks.accuracy.papers

Each result is added to benchmarks/results/papers.json as it comes, and is not measured again. A few-shot training
that was cut short goes on from its checkpoint. The tables of docs/papers.md are rewritten at the end.
"""

import argparse
import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from benchmarks.accuracy import corpus_steps
from benchmarks.commands import RESULTS, ROOT, topotext
from topotext.engine.presets import parse_assignments

SAVED = RESULTS / "papers.json"
PAGE = ROOT / "docs" / "papers.md"
PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text("utf-8"))


Result = dict[str, Any]


def train_few_shot(data: str, model: str, seed: int, settings: list[str]) -> Result:
    options = [f"--set={each}" for each in settings]
    [result] = topotext("bench", data, "--models", model, "--preset", "paper", "--seeds", seed, *options)["results"]
    branches = {name: shares[0] for name, shares in result["branches"].items()}
    return {"accuracy": result["accuracy"][0], "branches": branches}


def train_on_corpus(data: str, model: str, seed: int, settings: list[str]) -> Result:
    """Also the accuracy with the test texts in the graph, which is what these papers report."""
    figures = corpus_steps.measure(
        parse_assignments(settings) | {"data": data, "model": model, "preset": "paper", "seed": seed}
    )
    return {"accuracy": figures["test"], "branches": {}, "in_graph": figures.get("in_graph"), "epoch": figures["epoch"]}


class Row(NamedTuple):
    title: str
    model: str
    settings: tuple[str, ...] = ()
    """What differs from the model's `paper` preset."""


class Paper(NamedTuple):
    datasets: dict[str, str]
    """Each one's name and heading, in the order of the published figures."""
    train: Callable[[str, str, int, list[str]], Result]
    protocol: tuple[str, ...]
    seeds: range
    published: dict[str, list[float]]
    rows: dict[str, Row]


PAPERS = {
    "cscn": Paper(
        {"twitter": "Twitter", "mr": "MR", "snippets": "Snippets", "stackoverflow": "StackOverflow"},
        train_few_shot,
        ("shots=20",),
        range(10),
        PUBLISHED["accuracy"],
        {
            "scn": Row("SCN", "scn"),
            "transformer-alone": Row("BERT", "cscn", ("mix=transformer",)),
            "cscn": Row("C-SCN", "cscn"),
            "no-triangles": Row("C-SCN, words and edges", "cscn", ("max_dim=1",)),
            "words-only": Row("C-SCN, words only", "cscn", ("max_dim=0",)),
            "contextual-words": Row("C-SCN, contextual word vectors", "cscn", ("word_vectors=contextual",)),
            "separate-losses": Row("C-SCN, separate losses", "cscn", ("contrast_epochs=100",)),
            "sum-for-gru": Row("C-SCN, a sum for the GRU", "cscn", ("update=sum",)),
            "scn-with-sum": Row("SCN, a sum for the GRU", "scn", ("update=sum",)),
        },
    ),
    "gowtopgcn": Paper(
        {"ohsumed": "Ohsumed"},
        train_on_corpus,
        (),
        range(1),
        PUBLISHED["ohsumed"],
        {"textgcn": Row("TextGCN", "textgcn"), "gowtopgcn": Row("GOWTopGCN", "gowtopgcn")},
    ),
}


def saved() -> list[Result]:
    return json.loads(SAVED.read_text("utf-8")) if SAVED.exists() else []


def measure(paper: Paper, row: str, data: str, seed: int, changes: list[str], folder: Path | None) -> None:
    trial = {"row": row, "data": data, "seed": seed, "changes": sorted(changes)}
    if any(trial.items() <= each.items() for each in saved()):
        return
    _, model, settings = paper.rows[row]
    source = str(folder / f"{data}.csv") if folder else data
    result = trial | paper.train(source, model, seed, [*paper.protocol, *settings, *changes])
    results = [*saved(), result]  # Read last, since another process may have added to them meanwhile.
    SAVED.write_text("[\n" + ",\n".join(map(json.dumps, results)) + "\n]\n", "utf-8")


def table(paper: Paper, results: list[Result]) -> str:
    """In Markdown. Results with changed settings have lines of their own, which name the changes."""
    lines = [["accuracy, %", *paper.datasets.values()], ["---"] * (1 + len(paper.datasets))]
    for name, row in paper.rows.items():
        if name in paper.published:
            lines.append([f"**{row.title}**, published", *(f"{each:.1f}" for each in paper.published[name])])
        ours: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for result in (each for each in results if each["row"] == name):
            title = row.title + "".join(f", `{change}`" for change in result["changes"])
            ours[title][result["data"]].append(result["accuracy"])
            if result.get("in_graph"):
                ours[f"{title}: test texts in the graph"][result["data"]].append(result["in_graph"])
            for branch, share in result["branches"].items():
                ours[f"{title}: {branch} branch"][result["data"]].append(share)
        lines += [[title, *(_cell(own[data]) for data in paper.datasets)] for title, own in ours.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(shares: list[float]) -> str:
    if len(shares) < 2:
        return f"{100 * shares[0]:.1f} (1 seed)" if shares else "not run"
    return f"{100 * fmean(shares):.1f} ± {100 * stdev(shares):.1f} ({len(shares)} seeds)"


def rewritten(page: str) -> str:
    def block(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n{table(PAPERS[found[1]], saved())}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", block, page, flags=re.DOTALL)


def main() -> None:
    rows = [name for paper in PAPERS.values() for name in paper.rows]
    datasets = [name for paper in PAPERS.values() for name in paper.datasets]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", choices=rows, default=rows, help="With none, it measures nothing.")
    parser.add_argument("--datasets", nargs="+", choices=datasets, default=datasets)
    parser.add_argument("--seeds", type=int, nargs="+", help="By default 0 to 9 with few labels, and 0 on a corpus.")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="A change to every row run.")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="Of NAME.csv files, in place of the catalogue's.")
    given = parser.parse_args()
    for paper in PAPERS.values():
        for row, seed, data in product(paper.rows, given.seeds or paper.seeds, paper.datasets):
            if row not in given.rows or data not in given.datasets:
                continue
            if data == "ohsumed" and not given.data:
                print(f"Skipped {row}: Ohsumed is not in the catalogue. Give --data, a folder with ohsumed.csv.")
            else:
                measure(paper, row, data, seed, given.set, given.data)
        print(table(paper, saved()), end="\n\n", flush=True)
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
