"""Adding 10,000 rows to a project of 1,000,000, saving a label there, and killing two writers 100 times.

    python -m benchmarks.speed.project_scale

Each `project add` is a process of its own, and its time includes starting. A label's times are medians of 200, in
milliseconds. In each round of kills, two processes label rows as fast as they can and print each once it is saved,
until both are killed at random moments. Every printed label must then be in the project.
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.commands import TOPOTEXT, save
from benchmarks.speed.edit_latency import measure
from topotext.engine.projects.database import opened
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Row
from topotext.engine.tables.datasets import source_of

ROWS, ADDED, KILLS = 1_000_000, 10_000, 100
WRITER = """
import itertools, sys
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Row
edits = LabelEdits(sys.argv[1])
for key in itertools.count(int(sys.argv[2])):
    print(edits.set(Row("a text", key=key), ("x",)).key, flush=True)
"""


def add(path: Path, numbers: range, with_ids: bool) -> dict[str, float]:
    with path.open("w", newline="") as file:
        rows = ((n, f"Order {n}", f"Ticket {n}: my parcel has still not come", f"label {n % 20}") for n in numbers)
        writer = csv.writer(file)
        writer.writerow(("id", "subject", "text", "label")[not with_ids :])
        writer.writerows(row[not with_ids :] for row in rows)
    began = time.perf_counter()
    process = subprocess.Popen([*TOPOTEXT, "project", "add", "large", str(path)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return {"seconds": round(seconds, 2), "cpu": round(cpu, 2), "megabytes": round(usage.ru_maxrss / 1024)}


def kill_writers(source: str, first_key: int) -> dict[str, int]:
    generator, acknowledged = random.Random(0), set()
    for number in range(KILLS):
        starts = (first_key + 1_000 + 4_000 * (2 * number + which) for which in range(2))
        commands = ([sys.executable, "-c", WRITER, source, str(start)] for start in starts)
        writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
        # Once either has saved a label, the other is writing too, or waiting for the lock.
        lines = [writers[number % 2].stdout.readline()]
        for writer in writers:
            time.sleep(generator.uniform(0, 0.05))
            writer.kill()
        lines += [line for writer in writers for line in writer.stdout if writer.wait()]
        acknowledged |= {int(line) for line in lines if line.endswith("\n")}
    with opened(Path(source)) as (database, _):
        assert database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
    lost = acknowledged - {edit.key for edit in LabelEdits(source).current()}
    return {"rounds": KILLS, "acknowledged": len(acknowledged), "lost": len(lost)}


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOPOTEXT_HOME"] = home
        path = Path(home) / "rows.csv"
        figures: dict[str, object] = {
            "make": add(path, range(ROWS), True),
            "add_by_id": add(path, range(ROWS, ROWS + ADDED), True),
            "add_by_content": add(path, range(ROWS + ADDED // 2, ROWS + ADDED * 3 // 2), False),
        }
        source = source_of("large")
        with opened(Path(source)) as (_, layout):
            rows = (Row("a text", key=layout.first_key + number) for number in range(1, 1_000))
        edits = LabelEdits(source)
        figures["set"] = measure(lambda: edits.set(next(rows), ("new",)), 200)
        print(figures, file=sys.stderr)
        save("project-scale", figures | {"kills": kill_writers(source, layout.first_key)})


if __name__ == "__main__":
    main()
