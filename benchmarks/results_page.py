"""Rewrites the tables of docs/results.md and the README from benchmarks/results: python benchmarks/results_page.py

A table stands between `<!-- NAME -->` and `<!-- end -->`, and is made by the function of that name.
"""

import json
import math
import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean, stdev
from typing import Any

from scipy.special import stdtrit

HERE = Path(__file__).resolve().parent
PAGES = (HERE.parent / "docs" / "results.md", HERE.parent / "README.md")
PUBLISHED = tomllib.loads((HERE / "published.toml").read_text())
FIVE = {
    "twitter": "Twitter",
    "twitter_no_emoticons": "without emoticons",
    "mr": "MR",
    "snippets": "Snippets",
    "stackoverflow": "StackOverflow",
}
FOUR = {data: title for data, title in FIVE.items() if data != "twitter_no_emoticons"}
PEERS = {"setfit": "SetFit", "model2vec": "model2vec", "fasttext": "fastText"}

Cell = Callable[[str], str]
"""From a dataset's name to what stands in its column."""


@cache
def saved(name: str) -> Any:
    return json.loads((HERE / "results" / f"{name}.json").read_text())


def result(studies: str, variant: str, data: str) -> dict[str, Any] | None:
    every = (each for study in studies.split() for each in saved(study)["results"])
    return next((each for each in every if (each["variant"], each["data"]) == (variant, data)), None)


def peer(tool: str, data: str) -> dict[str, Any]:
    every = map(json.loads, (HERE / "results" / "peers.jsonl").read_text().splitlines())
    return next(each for each in every if (each["peer"], each["data"], each["seed"]) == (tool, data, 0))


def score(studies: str, variant: str, key: str = "accuracy", spread: bool = True) -> Cell:
    def cell(data: str) -> str:
        shares = (result(studies, variant, data) or {}).get(key)
        if not shares:
            return ""
        return f"{100 * fmean(shares):.1f}" + (f" ± {100 * stdev(shares):.1f}" if spread and len(shares) > 1 else "")

    return cell


def gain(has: tuple[str, str], lacks: tuple[str, str]) -> Cell:
    """The mean difference over the seeds that both have, and half of its 95 % interval."""

    def cell(data: str) -> str:
        first, second = ((result(*each, data) or {})["accuracy"] for each in (has, lacks))
        points = [100 * (a - b) for a, b in zip(first, second, strict=False)]
        return f"{fmean(points):+.1f} ± {stdtrit(len(points) - 1, 0.975) * stdev(points) / math.sqrt(len(points)):.1f}"

    return cell


def published(name: str, kind: str = "accuracy") -> Cell:
    figures = dict(zip(FOUR, PUBLISHED[kind].get(name, ()), strict=False))
    return lambda data: f"{figures[data]:,}" if data in figures else ""


def of_peer(tool: str, key: str, scale: float = 1, digits: int = 0) -> Cell:
    return lambda data: f"{peer(tool, data)[key] * scale:,.{digits}f}"


def table(headings: Iterable[str], rows: Iterable[Sequence[object]]) -> str:
    headings = list(headings)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, ["---"] * len(headings), *rows))


def by_data(corner: str, rows: dict[str, Cell], columns: dict[str, str] = FIVE) -> str:
    return table([corner, *columns.values()], ([name, *map(cell, columns)] for name, cell in rows.items()))


def headline() -> str:
    rows = {
        "topotext": score("fast", "cscn", spread=False),
        "topotext, `--preset accurate`": score("accurate", "cscn", spread=False),
        "SetFit, on the default's encoder": of_peer("setfit", "accuracy", 100, 1),
        "fastText": of_peer("fasttext", "accuracy", 100, 1),
    }
    columns = {data: title for data, title in FIVE.items() if data != "twitter"}
    return by_data("accuracy, %", rows, columns | {"twitter_no_emoticons": "Twitter without emoticons"})


def twenty_shots() -> str:
    rows = {
        "**C-SCN `accurate`**, 3 seeds": score("accurate", "cscn"),
        "**C-SCN `fast`**, 10 seeds": score("fast", "cscn"),
        "… its macro-F1": score("fast", "cscn", "macro_f1"),
        "… its calibration error": score("fast", "cscn", "calibration_error", spread=False),
        "… with no pool and no refit, 3 seeds": score("branches", "twenty-labels-alone"),
        "… its transformer branch trained alone, 3 seeds": score("branches", "transformer-alone"),
        "SCN `fast`, 3 seeds": score("branches", "scn"),
        "regression on the encoder and TF-IDF, 10 seeds": score("fast", "regression"),
        "`encoder` baseline, 10 seeds": score("fast", "encoder"),
        "`tfidf` baseline, 10 seeds": score("fast", "tfidf"),
        "C-SCN `fast`, seed 0": of_peer("topotext", "accuracy", 100, 1),
        **{f"{name}, seed 0": of_peer(tool, "accuracy", 100, 1) for tool, name in PEERS.items()},
        **{
            f"published: {name}": published(name.lower().replace("-", "")) for name in ("C-SCN", "SCN", "GIFT", "SHINE")
        },
    }
    return by_data("%", rows)


def other_amounts() -> str:
    amounts = {"5 shots, 3 seeds": "five-shots", "all labels, seed 0": "all-labels", "10 shots, seed 0": "clinc"}
    models = {"C-SCN `fast`": "cscn", "regression": "regression"}
    rows = {f"{a}: {m}": score(study, variant) for a, study in amounts.items() for m, variant in models.items()}
    return by_data("accuracy, %", rows, FIVE | {"clinc150": "CLINC150"})


def speed() -> str:
    def ratios(key: str, over: str, under: str) -> list[str]:
        each = [peer(over, data)[key] / peer(under, data)[key] for data in FOUR]
        return [f"**{ratio:.1f}×**" for ratio in (*each, geometric_mean(each))]

    def machine(data: str) -> str:
        [only] = {peer(tool, data)["machine"] for tool in tools}  # Times from two machines make no ratio.
        return re.sub(r".*(EPYC|Xeon).*", r"\1", only)

    tools = {"topotext": "topotext `fast`"} | PEERS
    kinds = {
        "training, s": ("train_seconds", 1),
        "memory, MB": ("peak_memory", 1e-6),
        "texts a second": ("texts_a_second", 1),
    }
    figures = {f"{kind}: {name}": of_peer(tool, *how) for kind, how in kinds.items() for tool, name in tools.items()}
    rows = [
        *([name, *map(cell, FOUR), ""] for name, cell in ({"machine": machine} | figures).items()),
        ["training speed, beside SetFit's", *ratios("train_seconds", "setfit", "topotext")],
        ["prediction rate, beside SetFit's", *ratios("texts_a_second", "topotext", "setfit")],
    ]
    return table(["", *FOUR.values(), "geometric mean"], rows)


def distilled() -> str:
    rows = (
        [
            FIVE[data],
            f"{100 * own['teacher']:.1f}",
            f"{100 * own['student']:.1f}",
            f"{own['texts_a_second']:,.0f}",
            *(f"{own['texts_a_second'] / peer(tool, data)['texts_a_second']:.2g}×" for tool in PEERS),
        ]
        for data, own in saved("distillation")["figures"].items()
    )
    return table(["", "teacher, %", "distilled, %", "texts a second", *(f"of {n}'s" for n in PEERS.values())], rows)


def topology() -> str:
    def part(has: str, lacks: str) -> Cell:
        return lambda data: gain(("ablations", has), ("ablations", lacks))(data) if data in FOUR else ""

    rows = {
        "the simplicial branch, in the default": gain(("fast", "cscn"), ("branches", "transformer-alone")),
        "the simplicial branch": part("cscn", "transformer-alone"),
        "edges": part("no-triangles", "words-only"),
        "triangles": part("cscn", "no-triangles"),
        "word order, and edges that hear their words": part("cscn", "no-word-order"),
        "`window = 3`, which gives every text triangles": part("window-3", "cscn"),
        "contrast": part("cscn", "no-contrast"),
    }
    return by_data("points added by", rows)


def ablations() -> str:
    def both(variant: str) -> Cell:
        return lambda data: f"{score('ablations', variant)(data)} ({published(variant)(data)})"

    names = {
        "C-SCN": "cscn",
        "words and edges": "no-triangles",
        "words only": "words-only",
        "SCN alone": "scn",
        "the transformer alone": "transformer-alone",
        "contextual word vectors": "contextual-words",
        "separate losses": "separate-losses",
        "a sum for the GRU": "sum-for-gru",
        "SCN with a sum": "scn-with-sum",
    }
    return by_data("accuracy, % (published)", {name: both(variant) for name, variant in names.items()}, FOUR)


def eta() -> str:
    rows = {"0": score("ablations", "no-contrast"), "0.02, as in `fast`": score("ablations", "cscn")}
    return by_data("η", rows | {value: score("eta", f"cscn eta={value}") for value in ("0.1", "0.5", "1")}, FOUR)


def parameters() -> str:
    def counted(studies: str, variant: str) -> Cell:
        return lambda data: f"{(result(studies, variant, data) or {})['parameters']:,}"

    rows = {
        "C-SCN `fast`, words only": counted("ablations", "words-only"),
        "… and edges": counted("ablations", "no-triangles"),
        "… and triangles": counted("ablations", "cscn"),
        "SCN `fast`": counted("ablations", "scn"),
        "C-SCN `paper`": counted("paper-two-labels paper-many-labels", "cscn"),
        "published: C-SCN": published("cscn", "parameters"),
        "published: SCN": published("scn", "parameters"),
    }
    return by_data("trained parameters", rows, FOUR)


def paper() -> str:
    studies = "paper-two-labels paper-many-labels"

    def branch(name: str) -> Cell:
        return lambda data: f"{100 * (result(studies, 'cscn', data) or {})['branches'][name][0]:.1f}"

    rows = {
        "C-SCN `paper`": score(studies, "cscn"),
        "… its transformer branch": branch("transformer"),
        "… its simplicial branch": branch("complex"),
        "published: C-SCN": published("cscn"),
        "BERT, fine-tuned alone": score("bert", "transformer-alone"),
        "published: BERT": published("transformer-alone"),
    }
    return by_data("accuracy, %", rows, FOUR)


def corpus() -> str:
    every = (each for study in ("", "-share", "-layers", "-width") for each in saved(f"corpus{study}")["results"])
    rows = (
        [f"`{each['variant']}`"]
        + [
            f"{100 * shares[0]:.1f}" if shares else ""
            for shares in (each["accuracy"], each["macro_f1"], each["branches"].get("votes"))
        ]
        for each in every
    )
    return table(["%", "accuracy", "macro-F1", "votes alone"], rows)


def complexes() -> str:
    figures = saved("complex-speed")["figures"]
    shares = {
        f"{name}, % of the epochs' time": lambda data, key=key: f"{100 * figures['shares'][data][key]:.1f}"
        for name, key in (("building complexes", "complexes"), ("building batches", "batches"))
    }
    lengths = ([name, *(f"{ms:.1f}" for ms in own.values())] for name, own in figures["milliseconds"].items())
    tokens = next(iter(figures["milliseconds"].values()))
    return f"{by_data('', shares, FOUR)}\n\n{table(['ms for one text, by its tokens', *tokens], lengths)}"


def generated_scale() -> str:
    rows = (
        [f"{int(size):,}", f"{own['edges']:,}", f"{own['seconds']:,.0f}", f"{own['peak_memory'] / 1e9:.1f}"]
        for size, own in saved("generated-scale")["figures"].items()
    )
    return table(["generated documents", "edges", "seconds", "memory, GB"], rows)


def predict_memory() -> str:
    rows = (
        [run, f"{own['rows']:,}", f"{own['seconds']:,.0f}", f"{own['peak_memory'] / 1e6:,.0f}"]
        for run, sizes in saved("predict-memory")["figures"].items()
        for own in sizes
    )
    return table(["run", "rows", "seconds", "memory, MB"], rows)


def random_kills() -> str:
    rows = (
        [
            f"`{model}`",
            len(own["killed_in"]),
            ", ".join(dict.fromkeys(own["killed_in"])),
            f"{own['largest_difference']:g}",
        ]
        for model, own in saved("random-kills")["figures"].items()
    )
    return table(["model", "kills", "in", "largest change in a probability"], rows)


def rewritten(page: str) -> str:
    def block(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n{globals()[found[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", block, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(rewritten(path.read_text("utf-8")), "utf-8")
