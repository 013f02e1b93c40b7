"""Accuracy on mails, tickets and abstracts: python -m benchmarks.accuracy.long_texts FILE.csv... [--name NAME]

Each file has a `split` column, and `text`, or `title` and `body`. Where it has a `request` column, with the part of the
text that decides the label, it also gives how often the sentence with most attention is that part, on 200 test texts.
"""

import argparse
import csv
import json
from pathlib import Path

from benchmarks.commands import RESULTS, topotext
from topotext.engine.inference.explainer import Explainer
from topotext.engine.records.questions import Question
from topotext.engine.runs.store import find_run


def request_found(run: str, rows: list[dict[str, str]]) -> float:
    explainer = Explainer.load(find_run(run))
    found = (explainer.explain(Question(row["text"]), effects=False).sentences for row in rows)
    tops = [max(each, key=lambda sentence: sentence.attention).text.rstrip(".") for each in found]
    return sum(top in row["request"] or row["request"] in top for top, row in zip(tops, rows, strict=True)) / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--name", default="long-texts", help="of the results file, which is resumed")
    asked = parser.parse_args()
    csv.field_size_limit(10**8)
    out = RESULTS / f"{asked.name}.json"
    results = json.loads(out.read_text()) if out.exists() else {}
    for path in (path for path in asked.files if path.stem not in results):
        with path.open(encoding="utf-8", newline="") as file:
            test = [row for row in csv.DictReader(file) if row["split"] == "test"]
        columns = [f"--text-column={name}" for name in ("title", "body", "text") if name in test[0]]
        summary = topotext("train", path, *columns, "--label-column", "label")
        own = results[path.stem] = {name: round(summary["test"][name], 4) for name in ("accuracy", "macro_f1")}
        if "request" in test[0]:
            own["request_found"] = request_found(summary["run"], test[:200])
        out.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
