"""A distilled run beside its teacher: python -m benchmarks.accuracy.distillation DATA...

The teacher is the default model, with `--shots` labels a class and unlabelled texts up to 10,000 rows in all. It is
kept, and used again.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.commands import RESULTS, save, topotext
from topotext.engine.presets import resolve
from topotext.engine.splits.assignment import prepare_split

ROWS, TEST_ROWS = 10_000, 2000


def teacher_for(data: str, shots: int, folder: Path, unlabelled: int = 0, test_rows: int = TEST_ROWS) -> dict[str, Any]:
    name = f"{Path(data).stem}-teacher{unlabelled or ''}"
    if not any(run["name"] == name and run["status"] == "finished" for run in topotext("runs", "list")):
        dataset, split = prepare_split(resolve({"data": data, "shots": shots, "test_rows": test_rows}))
        others = sorted({row.text for row in dataset.rows} - {row.text for row in split.rows})
        room = unlabelled or ROWS - sum(row.split != "test" for row in split.rows)
        file = folder / "unlabelled.jsonl"
        chosen = random.Random(0).sample(others, min(room, len(others)))
        file.write_text("".join(json.dumps({"text": text}) + "\n" for text in chosen))
        topotext(
            "train", data, "--shots", shots, "--set", f"test_rows={test_rows}", "--unlabelled", file, "--name", name
        )
    return topotext("runs", "show", name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--shots", type=int, default=20)
    arguments = parser.parse_args()
    saved = RESULTS / "distillation.json"
    figures = json.loads(saved.read_text())["figures"] if saved.exists() else {}
    for data in arguments.data:
        with tempfile.TemporaryDirectory() as folder:
            teacher = teacher_for(data, arguments.shots, Path(folder))
        student = topotext("distill", teacher["run"])
        figures[Path(data).stem] = {
            "teacher": teacher["test"]["accuracy"],
            "student": student["test"]["accuracy"],
            "calibration_error": student["test"]["calibration_error"],
            "counts": student["counts"],
        }
        save("distillation", figures)


if __name__ == "__main__":
    main()
