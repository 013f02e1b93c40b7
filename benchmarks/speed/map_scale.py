"""What the map costs and how true it is: python -m benchmarks.speed.map_scale LABELLED TRAINED DATA...

LABELLED gives the 5,000 texts that the explorer opens, and the agreement of neighbours. TRAINED is trained on, with 20
shots. 100,000 texts are drawn from the DATA together. Times are CPU seconds, which a busy machine changes least.
"""

import asyncio
import csv
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from sklearn.neighbors import NearestNeighbors

from benchmarks.commands import TOPOTEXT, save
from topotext.app.tui.app import TopotextApp
from topotext.engine.jobs.fit import train_run
from topotext.engine.labelling.text_map import map_data
from topotext.engine.presets import resolve
from topotext.engine.runs.store import create_run
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.training.map_recorder import MapRecorder

NETWORKS = [{"network": "message-passing"}, {"model": "gowtopgcn"}, {"model": "textgcn"}]


def written(path: Path, rows: list) -> str:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text", "label"], *([" ".join(row.text.split()), *row.labels] for row in rows)])
    return str(path)


def agreement(vectors: np.ndarray, labels: np.ndarray) -> float:
    """The share of each text's ten nearest that have its label."""
    nearest = NearestNeighbors(n_neighbors=10).fit(vectors).kneighbors(return_distance=False)
    return float((labels[nearest] == labels[:, None]).mean())


def neighbours(data: str) -> dict:
    mapped = map_data(resolve({"data": data}).located())
    labels = np.array([mapped.map.rows[at].labels[0] for at in mapped.firsts])
    points = np.array(mapped.map.points)[mapped.firsts]
    return {"texts": len(labels), "full_space": agreement(mapped.vectors, labels), "map": agreement(points, labels)}


async def opening(data: str) -> dict:
    """From the key to the picture, in the explorer and its worker together. A stall is time that a key would wait."""
    app, process = TopotextApp(data), psutil.Process()
    async with app.run_test(size=(140, 40)) as pilot:
        await pilot.pause(3)
        began, before, stall = time.time(), time.process_time(), 0.0
        await pilot.press("f7")
        while app.screen.map is None:
            waiting = time.process_time()
            await asyncio.sleep(0.01)
            stall = max(stall, time.process_time() - waiting)
        await pilot.pause()
        cpu = time.process_time() - before + sum(sum(each.cpu_times()[:2]) for each in process.children())
        figures = {"seconds": time.time() - began, "cpu_seconds": cpu, "longest_stall": stall}
        before = time.process_time()
        await pilot.press(*["right"] * 20)
        figures["cpu_seconds_a_key"] = (time.process_time() - before) / 20
        app.workers.cancel_all()
        await pilot.pause(0.5)
    return figures


def from_a_shell(data: str) -> dict:
    process = subprocess.Popen([*TOPOTEXT, "map", data, "--json"], stdout=subprocess.PIPE)
    found, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
    cpu = usage.ru_utime + usage.ru_stime
    return {"rows": found["rows"], "points": len(found["points"]), "cpu_seconds": cpu}


def recording(data: str, values: dict) -> dict:
    """Without the test split, whose scoring would flatter the share."""
    settings = resolve({"data": data, "shots": 20, "test": False, "device": "cpu"} | values)
    run, record, spent = create_run(prepare_split(settings)[1], settings), MapRecorder.record, []

    def timed(*arguments):
        before = time.process_time()
        record(*arguments)
        spent.append(time.process_time() - before)

    MapRecorder.record, before = timed, time.process_time()
    train_run(run)
    MapRecorder.record, rest = record, time.process_time() - before - sum(spent)
    frames = (run.path / "map.jsonl").read_text().count('"epoch"')
    return values | {"cpu_seconds": rest, "added": sum(spent) / rest, "frames": frames}


def main(labelled: str, trained: str, *sources: str) -> None:
    import torch_geometric  # noqa: F401 (its import is no part of a training's time)

    with TemporaryDirectory() as folder:
        os.environ["TOPOTEXT_HOME"], generator = folder, random.Random(0)
        figures = {"load_average": os.getloadavg()[0], "neighbours": neighbours(labelled)}
        some = written(Path(folder, "some.csv"), generator.sample(load_dataset(labelled).rows, 5_000))
        figures["open_5000"] = [asyncio.run(opening(some)) for _ in range(2)]
        rows = generator.sample([row for source in sources for row in load_dataset(source).rows], 100_000)
        many = written(Path(folder, "many.csv"), rows)
        figures["shell_100000"] = [from_a_shell(many) for _ in range(2)]
        figures["open_100000_again"] = asyncio.run(opening(many))
        figures["recording"] = [recording(trained, values) for values in NETWORKS]
    save("map-scale", figures | {"data": [Path(source).stem for source in (labelled, trained, *sources)]})


if __name__ == "__main__":
    main(*sys.argv[1:])
