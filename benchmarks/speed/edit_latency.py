"""How long a label edit takes to reach the disk, as the edits of a large dataset pile up.

    python -m benchmarks.speed.edit_latency > benchmarks/results/edit-latency.json

Times are medians in milliseconds. `wall` includes the wait for the disk, and `cpu` does not.
"""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable

from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Dataset, Row

ROWS = 100_000


def measure(action: Callable[[], object], times: int) -> dict[str, float]:
    wall, cpu = [], []
    for _ in range(times):
        began = time.perf_counter(), time.process_time()
        action()
        wall.append(time.perf_counter() - began[0])
        cpu.append(time.process_time() - began[1])
    return {"wall": round(1000 * statistics.median(wall), 2), "cpu": round(1000 * statistics.median(cpu), 2)}


def with_stored(stored: int, rows: list[Row]) -> dict[str, object]:
    source, waiting = f"rows-{stored}", iter(rows[::-1])
    edits = LabelEdits(source, rows)
    for row in rows[: min(stored, 5_000)]:
        edits.set(row, ("edited",))
    if stored > 5_000:
        edits.set_many((row, ("edited",)) for row in rows[5_000:stored])
    dataset = Dataset(name="rows", source=source, rows=rows)
    return {
        "stored_edits": stored,
        "set": measure(lambda: edits.set(next(waiting), ("new",)), 200),
        "undo": measure(edits.undo, 200),
        "open_and_apply": measure(lambda: LabelEdits(source).apply(dataset), 3),
        "rename": measure(lambda: edits.rename("edited", "renamed"), 5),
    }


def main() -> None:
    rows = [Row(f"Ticket {n}: my parcel has still not come", (f"label {n % 20}",), str(n)) for n in range(ROWS)]
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOPOTEXT_HOME"] = home
        print(json.dumps({"rows": ROWS, "results": [with_stored(n, rows) for n in (100, 5_000, ROWS)]}, indent=1))


if __name__ == "__main__":
    main()
