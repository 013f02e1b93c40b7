"""A distilled run beside its teacher, 20 shots and 10,000 rows in all: python benchmarks/distillation.py DATA..."""

import argparse
from pathlib import Path

from commands import save, timed_prediction, topotext

from topotext.engine.runs.folder import Run

ROWS, SHOTS = 10_000, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    figures = {}
    for data in parser.parse_args().data:
        hidden = ROWS - 2 * SHOTS * len(topotext("data", "check", data)["labels"])
        teacher = topotext("train", data, "--shots", SHOTS, "--hide-labels", hidden, "--set", "test_rows=3000")
        student = topotext("distill", teacher["run"])
        texts = [row.text for row in Run(Path(student["run"])).rows() if row.side == "test"]
        figures[Path(data).stem] = {
            "teacher": teacher["test"]["accuracy"],
            "student": student["test"]["accuracy"],
            "calibration_error": student["test"]["calibration_error"],
            "test_rows": len(texts),
            "texts_a_second": timed_prediction(student["run"], texts)["texts_a_second"],
        }
        save("distillation", figures)


if __name__ == "__main__":
    main()
