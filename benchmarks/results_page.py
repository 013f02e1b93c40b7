"""Rewrites the tables of the README and the docs from the saved results: python -m benchmarks.results_page

A table stands between `<!-- NAME -->` and `<!-- end -->`, and is made by the function of that name.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean, stdev
from typing import Any

from topotext.app.drawing.papers import points as in_points
from topotext.engine.experiments.findings import margin_of
from topotext.engine.experiments.papers import Cell as PaperCell
from topotext.engine.experiments.papers import paper_of, shipped_results, tables
from topotext.engine.experiments.plan import assignments
from topotext.engine.wording import counted

HERE = Path(__file__).resolve().parent
_EVERY_PAGE = HERE.parent / "README.md", *sorted((HERE.parent / "docs").glob("*.md"))
PAGES = [page for page in _EVERY_PAGE if "<!-- end -->" in page.read_text("utf-8")]
SIX = {
    "twitter": "Twitter",
    "twitter_no_emoticons": "without emoticons",
    "mr": "MR",
    "snippets": "Snippets",
    "stackoverflow": "StackOverflow",
    "trec": "TREC",
}
EIGHT = SIX | {"banking77_10_shots": "Banking77", "clinc150_10_shots": "CLINC150"}
TITLES = SIX | {"banking77": "Banking77", "clinc150": "CLINC150"}
PEERS = {"setfit": "SetFit", "model2vec": "model2vec", "fasttext": "fastText"}
FAST, TUNED = "fast fast-intents", "tuned"

Cell = Callable[[str], str]
"""From a dataset's name to what stands in its column."""


@cache
def saved(name: str) -> Any:
    return json.loads((HERE / "results" / f"{name}.json").read_text())


def result(studies: str, variant: str, data: str) -> dict[str, Any]:
    every = (each for study in studies.split() for each in saved(study)["results"])
    return next((each for each in every if (each["variant"], each["data"]) == (variant, data)), {})


def peer(file: str, tool: str, data: str) -> dict[str, Any]:
    every = map(json.loads, (HERE / "results" / f"{file}.jsonl").read_text().splitlines())
    return next((each for each in every if (each["peer"], each["data"], each["seed"]) == (tool, data, 0)), {})


def score(studies: str, variant: str, key: str = "accuracy", spread: bool = True, seeds: int | None = None) -> Cell:
    def cell(data: str) -> str:
        shares = result(studies, variant, data).get(key, [])[:seeds]
        if not shares:
            return ""
        return f"{100 * fmean(shares):.1f}" + (f" ± {100 * stdev(shares):.1f}" if spread and len(shares) > 1 else "")

    return cell


def gain(has: tuple[str, str], lacks: tuple[str, str]) -> Cell:
    """The mean difference over the seeds that both have, and half of its 95 % interval."""

    def cell(data: str) -> str:
        first, second = (result(*each, data)["accuracy"] for each in (has, lacks))
        points = [100 * (a - b) for a, b in zip(first, second, strict=False)]
        if len(points) == 1:
            return f"{points[0]:+.1f}"
        return f"{fmean(points):+.1f} ± {margin_of(points):.1f}"

    return cell


def peer_accuracy(file: str, tool: str) -> Cell:
    return lambda data: f"{100 * found['accuracy']:.1f}" if (found := peer(file, tool, data)) else ""


def table(headings: Iterable[str], rows: Iterable[Sequence[object]]) -> str:
    headings = list(headings)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, ["---"] * len(headings), *rows))


def percent(shares: Iterable[float]) -> str:
    """Their mean."""
    return f"{100 * fmean(shares):.1f}"


def by_teacher(name: str) -> dict[str, list[dict[str, Any]]]:
    """Each teacher's results, one for each seed."""
    teachers = "stronger", "weaker", "random", "none"
    found = {each: [own for case, own in saved(name).items() if case.startswith(each)] for each in teachers}
    return {each: seeds for each, seeds in found.items() if seeds}


def by_data(corner: str, rows: dict[str, Cell], columns: dict[str, str] = EIGHT) -> str:
    return table([corner, *columns.values()], ([name, *map(cell, columns)] for name, cell in rows.items()))


def headline() -> str:
    rows = {
        "topotext": score(FAST, "cscn", seeds=1),
        "SetFit, on the default's encoder": peer_accuracy("setfit-e5", "setfit"),
        "fastText": peer_accuracy("peers", "fasttext"),
    }
    return by_data("accuracy, %", rows, {data: SIX[data] for data in ("trec", "mr", "snippets")})


def accuracy() -> str:
    rows = {
        "**`fast`**": score(FAST, "cscn"),
        "… its macro-F1": score(FAST, "cscn", "macro_f1"),
        "… its calibration error": score(FAST, "cscn", "calibration_error", spread=False),
        "**`accurate`**, seed 0": score(TUNED, "cscn"),
        "… its calibration error ": score(TUNED, "cscn", "calibration_error"),
    }
    return by_data("%", rows)


def peers() -> str:
    rows = {
        "topotext `fast`": score(FAST, "cscn", seeds=1),
        "SetFit, on e5-small-v2": peer_accuracy("setfit-e5", "setfit"),
        **{
            f"{name}{', on all-MiniLM-L6-v2' * (tool != 'fasttext')}": peer_accuracy("peers", tool)
            for tool, name in PEERS.items()
        },
    }
    return by_data("accuracy, %, seed 0", rows, SIX)


def tuning() -> str:
    cases = {
        "emotion:64each": ("Emotion, accuracy", "64 a class", "accuracy", 76.2),
        "emotion:64each folds": ("Emotion, accuracy", "64 a class, no test split", "accuracy", 76.2),
        "counterfactual:64each": ("Counterfactual, MCC", "64 a class", "matthews", 61.9),
        "sst5:64each": ("SST-5, accuracy", "64 a class", "accuracy", 51.9),
        "emotion:8each": ("Emotion, accuracy", "8 a class", "accuracy", 48.8),
        "counterfactual:8each": ("Counterfactual, MCC", "8 a class", "matthews", 40.3),
        "sst5:8each": ("SST-5, accuracy", "8 a class", "accuracy", 43.6),
    }

    figures = saved("tuning")["figures"]

    def row(name: str, title: str, labels: str, key: str, published: object) -> list[object]:
        run, fast = figures[name], figures.get(name.replace(" accurate ", " fast "))
        frozen = run["branches"].get("frozen")
        added = None if frozen is None else run["accuracy"] - frozen
        shares = run[key], fast[key] if fast else None, added, run["calibration_error"]
        accurate, quick, *rest = ("" if each is None else f"{100 * each:.1f}" for each in shares)
        return [title, labels, name.split()[-1], accurate, quick, published, *rest]

    rows = (
        row(name, *about)
        for case, about in cases.items()
        for name in sorted(figures)
        if name.startswith(f"{case} accurate ")
    )
    last = "accuracy over the frozen member", "calibration error"
    return table(["%", "labels", "seed", "`accurate`", "`fast`", "SetFit", *last], rows)


def scarce_labels() -> str:
    figures, sizes = saved("scarce-labels")["figures"], (2, 5, 10, 20, 36)
    titles = {"cscn": "`fast`", "encoder": "the `encoder` baseline"}
    rows = ([title, *(percent([figures[f"{model} {size}"]]) for size in sizes)] for model, title in titles.items())
    return table(["accuracy, %, by rows a label", *map(str, sizes)], rows)


def branches() -> str:
    alone = "transformer-alone", "transformer-alone"
    rows = {"the transformer branch alone": score(*alone), "the complex adds": gain(("fast", "cscn"), alone)}
    return by_data("%", rows, SIX)


def topology() -> str:
    def of(model: str, dimension: int) -> tuple[str, str]:
        return "topology", f"{model} max_dim={dimension}"

    rows: dict[str, Cell] = {}
    for model, name in {"cscn": "C-SCN", "scn": "SCN"}.items():
        rows[f"{name}, words only"] = score(*of(model, 0))
        rows[f"{name}: edges add"] = gain(of(model, 1), of(model, 0))
        rows[f"{name}: triangles add"] = gain(of(model, 2), of(model, 1))
    return by_data("%", rows, {data: SIX[data] for data in ("trec", "snippets")})


def suite_mean(cell: str, key: str, method: str = "default", name: str = "suite") -> float:
    """In percent, over the seeds and over the cells whose names match this pattern."""
    found = [own[key] for each, own in saved(name).items() if re.fullmatch(rf"{cell}\|\d+\|{method}", each)]
    return 100 * fmean(found) if found else math.nan


def suite_cells(cell: str, key: str) -> list[str]:
    """The figure, and that with no unlabelled texts. From names alone there is no such figure."""
    figures = suite_mean(cell, key), suite_mean(cell, key, "no unlabelled")
    return ["" if math.isnan(each) else f"{each:.1f}" for each in figures]


def suite_rows(title: str, names_only: str, *labelled: str) -> list[list[str]]:
    """A row of accuracies, and one of macro-F1."""
    return [
        [name, suite_cells(names_only, key)[0], *(each for cell in labelled for each in suite_cells(cell, key))]
        for key, name in {"accuracy": title, "macro_f1": "… macro-F1"}.items()
    ]


def real_use() -> str:
    ways = {"0 random": "names alone", "100 random": "100 at random", "100 queue": "100 by the queue"}
    ways |= {"300 random": "300 at random", "300 queue": "300 by the queue"}

    def figures(data: str, way: str) -> list[str]:
        cell = rf"real\|{data}_complaints\|{way}"
        error = f"{suite_mean(cell, 'calibration_error'):.1f}"
        return [*suite_cells(cell, "accuracy"), *suite_cells(cell, "macro_f1"), error]

    rows = (
        [f"{data}, {title}", *figures(data, way)] for data in ("airline", "consumer") for way, title in ways.items()
    )
    return table(["labels", "accuracy", "labels only", "macro-F1", "labels only", "calibration error"], rows)


def names_alone() -> str:
    cells = {TITLES[name]: rf"names\|{name}" for name in ("banking77", "clinc150", "snippets", "stackoverflow")}
    cells |= {f"`{name}` …": rf"siblings\|{name}" for name in ("calendar", "todo_list", "card_arrival")}
    keys = {
        "accuracy": "accuracy",
        "calibration error": "calibration_error",
        "the worst label's recall": "worst_recall",
    }
    rows = ([title, *(f"{suite_mean(cell, key):.1f}" for cell in cells.values())] for title, key in keys.items())
    return table(["%", *cells], rows)


def uneven() -> str:
    mixes = {"60": "one has 60 %", "90": "one has 90 %", "absent": "two never occur", "zipf": "all 20, by Zipf's law"}
    rows = (
        row
        for data in ("banking77", "mr", "snippets", "stackoverflow")
        for mix, title in mixes.items()
        if f"uneven|{data}|{mix} 0|0|default" in saved("suite")
        for row in suite_rows(f"{TITLES[data]}, {title}", *(rf"uneven\|{data}\|{mix} {shots}" for shots in (0, 5, 20)))
    )
    return table(["accuracy", "names alone", "5 a class", "labels only", "20 a class", "labels only"], rows)


def names_beside_examples() -> str:
    def rows(data: str) -> list[list[str]]:
        cells = (rf"beside\|{data}\|{count}" for count in ("0", "[12]", "[14]"))
        return suite_rows(TITLES[data], *cells)

    some = "two have examples (on MR, one)", "labels only", "all but one have", "labels only"
    every = (row for data in ("banking77", "mr", "snippets", "stackoverflow") for row in rows(data))
    return table(["accuracy", "names alone", *some], every)


def doubling() -> str:
    airline = r"\w+\|airline_complaints\|{} random"
    cases = {f"airline, {count} labels": (airline.format(count), airline.format(2 * count)) for count in (100, 300)}
    sets = r"\w+\|(?!mr)\w+\|60 {}"
    cases |= {f"three sets, {each} labels a class": (sets.format(each), sets.format(2 * each)) for each in (5, 10)}
    rows = (
        [
            title,
            f"{suite_mean(cell, 'doubling_gain', name='baseline'):.1f}",
            f"{suite_mean(twice, 'accuracy', name='baseline') - suite_mean(cell, 'accuracy', name='baseline'):.1f}",
        ]
        for title, (cell, twice) in cases.items()
    )
    return table(["points of accuracy", "expected of twice the labels", "gained"], rows)


def parts() -> str:
    cells = r"real\|airline_complaints\|100 random", r"uneven\|\w+\|60 5"

    def row(title: str, setting: str) -> list[str]:
        name = setting.partition("=")[0]
        without = ("no unlabelled", "suite") if name == "self_training" else ("default", f"ablation-{name}")
        gains = (
            suite_mean(cell, key, name="baseline") - suite_mean(cell, key, *without)
            for cell in cells
            for key in ("accuracy", "macro_f1")
        )
        return [title, f"`{setting}`", *map("{:+.1f}".format, gains)]

    settings = {
        "the labels' names": "label_names=0",
        "the complex": "mix=transformer",
        "attention": "attention=false",
        "learning the kernels' weights": "epochs=0",
        "the unlabelled texts": "self_training=0",
        "balancing": "balance=false",
    }
    headings = ["part", "`--set` without it", "airline, accuracy", "macro-F1", "four sets, accuracy", "macro-F1"]
    return table(headings, (row(*each) for each in settings.items()))


def multi_label() -> str:
    figures = saved("multi-label")["figures"]
    rows = ([name, *(f"{100 * own[name]:.1f}" for own in figures.values())] for name in figures["1"])
    return table(["micro-F1, %", "names alone", "one fold", "two folds"], rows)


def wrapped() -> str:
    def row(data: str) -> list[str]:
        each = [saved("long-texts")[f"{data}-{form}"] for form in ("plain", "mail", "long")]
        shares = [*(own["accuracy"] for own in each), *(own["request_found"] for own in each[1:])]
        return [TITLES[data], *(f"{100 * share:.1f}" for share in shares)]

    rows = map(row, ("banking77", "clinc150", "trec"))
    found = "the request has most attention, in mail"
    return table(["%", "accuracy, plain", "as mail", "after 300 words", found, "after 300 words"], rows)


def speed() -> str:
    columns = {data: title for data, title in SIX.items() if peer("speed", "setfit", data)}

    def figures(tool: str, key: str) -> list[float]:
        return [peer("speed", tool, data)[key] for data in columns]

    def ratios(key: str, over: str, under: str) -> list[str]:
        each = [a / b for a, b in zip(figures(over, key), figures(under, key), strict=True)]
        return [f"**{ratio:.1f}×**" for ratio in (*each, geometric_mean(each))]

    kinds = {
        "training, s": ("train_seconds", 1),
        "memory, MB": ("peak_memory", 1e-6),
        "texts a second": ("texts_a_second", 1),
    }
    rows = [
        [f"{kind}: {name}", *(f"{scale * each:,.0f}" for each in figures(tool, key)), ""]
        for kind, (key, scale) in kinds.items()
        for tool, name in {"topotext": "topotext `fast`", "setfit": "SetFit"}.items()
    ]
    rows.append(["training speed, beside SetFit's", *ratios("train_seconds", "setfit", "topotext")])
    rows.append(["prediction rate, beside SetFit's", *ratios("texts_a_second", "topotext", "setfit")])
    return table(["", *columns.values(), "geometric mean"], rows)


def distilled() -> str:
    rates = saved("linear-student")["figures"]
    rows = (
        [
            TITLES[data],
            *(f"{100 * own[key]:.1f}" for key in ("teacher", "student")),
            f"{rates[data]['texts_a_second']:,.0f}",
            f"{rates[data]['texts_a_second'] / rates[data]['model2vec_texts_a_second']:.2f}×",
        ]
        for data, own in saved("distillation")["figures"].items()
    )
    return table(["", "teacher, %", "distilled, %", "texts a second", "of model2vec's rate"], rows)


def students() -> str:
    def row(data: str, kind: str, own: dict[str, Any]) -> list[str]:
        pair, setfit = own["pair"], own.get("setfit_texts_a_second")
        shares = own["teacher"], own["accuracy"], pair["accuracy"], pair["share"], pair["said"]["share"]
        ratios = (pair["texts_a_second"] / own["teacher_texts_a_second"], setfit and pair["texts_a_second"] / setfit)
        name = re.sub(r" layers=(\d+)", r", \1 layers", kind)
        return [
            TITLES[data],
            name,
            *(percent([each]) for each in shares),
            *(f"{each:.1f}" if each else "" for each in ratios),
        ]

    figures = saved("students")["figures"]
    rows = (row(data, kind, own) for data, kinds in figures.items() for kind, own in kinds.items())
    passed_on = "goes on, %", "expected", "the pair's rate over the teacher's", "over SetFit's"
    return table(["data", "student", "teacher, %", "student, %", "pair, %", *passed_on], rows)


def aims() -> str:
    def row(title: str, pattern: str) -> list[str]:
        runs = [own for case, own in saved("precision-target").items() if re.match(pattern, case)]
        precisions = [own["precision"] for own in runs if own["routed"]]
        coverages = (percent(own[key] for own in runs) for key in ("routed", "said", "hindsight"))
        return [title, percent(precisions), percent([min(precisions)]), *coverages]

    cases = {TITLES[data]: rf"{data}\|even" for data in ("snippets", "stackoverflow", "trec", "banking77", "clinc150")}
    cases["uneven labels"] = r"\w+\|(60|90|absent)"
    headings = ["%", "precision", "the lowest", "coverage", "expected coverage", "the best in hindsight"]
    return table(headings, (row(*each) for each in cases.items()))


def labelling_order() -> str:
    figures = saved("labelling-curves")["figures"]

    def row(condition: str, order: str, count: int) -> list[str]:
        cells = (percent(run[order][count + 1] for run in own[condition]) for own in figures.values())
        return [f"{condition}, {count} {order} labels a class", *cells]

    cases = ("codes", "suggested", 4), ("codes", "random", 4), ("names", "suggested", 2), ("names", "random", 4)
    return table(["accuracy, %", *map(TITLES.__getitem__, figures)], (row(*each) for each in cases))


def teacher_fallback() -> str:
    def row(name: str, seeds: list[dict[str, Any]]) -> list[str]:
        return [name, percent(own["accuracy"] for own in seeds), percent(own["fallback"]["share"] for own in seeds)]

    return table(["teacher", "pair, %", "goes on, %"], (row(*each) for each in by_teacher("teacher_fallback").items()))


def corpus_figures(name: str, data: str) -> dict[str, dict[str, float]]:
    """By row, in percent."""
    own = (each for each in saved("corpus-steps") if (each["table"], each["data"]) == (name, data))
    return {each["row"]: {key: 100 * share for key, share in each["figures"].items()} for each in own}


def corpus_presets() -> str:
    rows = (
        [title, f"`{row}`", *(f"{figures[key]:.1f}" if key in figures else "" for key in ("test", "graph", "votes"))]
        for data, title in {"ohsumed": "Ohsumed", "dblp_titles": "DBLP"}.items()
        for row, figures in corpus_figures("presets", data).items()
    )
    return table(["accuracy, %", "model", "whole", "GCN alone", "ridge classifier alone"], rows)


def corpus_changes(name: str, key: str) -> str:
    rows = corpus_figures(name, "ohsumed").items()
    return table(["change", "accuracy, %"], ([row, f"{figures[key]:.1f}"] for row, figures in rows))


def corpus_readings() -> str:
    return corpus_changes("readings", "in_graph")


def corpus_ablations() -> str:
    return corpus_changes("ablations", "test")


def printed_and_true(score_name: str, part: Callable[[Any], Any]) -> str:
    """A score and the coverage, for each run that has this part."""

    def cells(figures: Any) -> list[str]:
        shares = (figures[kind][name] for name in (score_name, "answered") for kind in ("printed", "true"))
        return ["none" if each is None else f"{100 * each:.0f}" for each in shares]

    rows = (
        [*key.split("|")[::2], labels, *cells(figures)]
        for name, labels in (("alone", "0"), ("sampled", "100"))
        for key, runs in sorted(saved("fair-scores").items())
        if (figures := part(runs[name]))
    )
    return table(["case", "seed", "random labels", f"printed {score_name}", "true", "printed coverage", "true"], rows)


def fair_scores() -> str:
    return printed_and_true("accuracy", lambda run: run)


def fair_targets() -> str:
    return printed_and_true("precision", lambda run: run["target"])


def teacher() -> str:
    def row(name: str, seeds: list[dict[str, Any]]) -> list[str]:
        taught, students = [own["teacher"] for own in seeds if "teacher" in own], [own["student"] for own in seeds]
        return [name, percent(taught) if taught else "", percent(students), percent([min(students)])]

    headings = ["teacher", "its accuracy, %", "the student's", "on its worst seed"]
    return table(headings, (row(*each) for each in by_teacher("teacher").items()))


def share_intervals() -> str:
    names = {
        "airline_complaints": "Airline complaints",
        "consumer_complaints": "Consumer complaints",
        "mr": "MR",
        "banking77": "Banking77",
    }
    kinds, rows = {"all": "", "airline": ", by airline", "trained": ", trained in full"}, []
    for data, name in names.items():
        for case, own in sorted(
            saved("shares")["figures"][data].items(), key=lambda each: (list(kinds).index(each[0].split()[1]), each[0])
        ):
            size, kind = case.split()
            points = (f"{100 * own[key]:.1f}" for key in ("error", "tally_error", "model_error"))
            width = f"{own['width'] / own['tally_width']:.2f}"
            rows.append([name + kinds[kind], size, f"{100 * own['held']:.1f}", width, *points])
    errors = "mean error, points", "a tally's", "the model's own"
    return table(["", "labels", "intervals that hold, %", "width, against Wilson's for a tally", *errors], rows)


def paper_table(name: str) -> str:
    """Every row of that table's paper. Results with other settings have lines of their own, which name them.

    `test_rows` is left to the page's text, since it only draws a sample of the test rows.
    """

    def figure(shares: list[float]) -> str:
        margin = "" if len(shares) < 2 else f" ± {in_points(margin_of(shares))}"
        return f"{in_points(fmean(shares))}{margin} ({counted(len(shares), 'seed')})"

    paper, results = paper_of(tables()[name]), shipped_results()
    has_results = {each.data for each in results}
    columns = [data for data, own in paper.data.items() if data in has_results or not (own.beside or own.missing)]
    lines: dict[str, dict[str, str]] = defaultdict(dict)
    for key, row in paper.rows.items():
        cells = [PaperCell(key, data) for data in columns]
        for cell in filter(lambda cell: cell.published, cells):
            lines[f"**{row.title}**, published"][cell.data_name] = in_points(cell.published)
        for cell in cells:
            for measured in cell.measurements(each for each in results if each.row == key):
                changes = {name: value for name, value in measured.settings.items() if name != "test_rows"}
                title = row.title + "".join(f", `{change}`" for change in assignments(changes))
                lines[title][cell.data_name] = figure(measured.accuracies)
                for part, shares in measured.other_accuracies().items():
                    if key in ("cscn", "eta-0") or not part.endswith("branch"):  # The page discusses only those.
                        lines[f"{title}: {part}"][cell.data_name] = figure(shares)
    rows = ([title, *(own.get(data, "") for data in columns)] for title, own in lines.items())
    return table(["accuracy, %", *(paper.data[data].title for data in columns)], rows)


def cscn() -> str:
    return paper_table("cscn-2")


def gowtopgcn() -> str:
    return paper_table("gowtopgcn-3")


def rewritten(page: str) -> str:
    def block(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n{globals()[found[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", block, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(rewritten(path.read_text("utf-8")), "utf-8")
