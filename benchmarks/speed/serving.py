"""The server under wrk, beside a file and a direct call:

    python -m benchmarks.speed.serving EXPORT DATA [--peers PYTHON]

Thirty-two clients send one of DATA's texts each, on loopback. Rounds of that alternate with rounds of the same texts
as a file, and both wall time and CPU time are kept, since a busy machine distorts the first. With --peers, the Python
of the peers' environment, it measures SetFit instead, on the export's encoder and the same web framework.
It needs Linux and wrk.
"""

import argparse
import http.client
import json
import os
import random
import re
import resource
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.commands import PEERS, TOPOTEXT, save
from topotext.engine.inference.predictor import Predictor
from topotext.engine.runs.store import find_run
from topotext.engine.runs.weights import read_encoder_reference
from topotext.engine.tables.datasets import load_dataset

SCRIPT = Path(__file__).with_suffix(".lua")
CLIENTS, TEXTS, ROUND_SECONDS = 32, 1024, 10


@contextmanager
def serving(command: list[str]) -> Iterator[tuple[psutil.Process, int]]:
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(int(found[1]) for line in server.stderr if (found := re.search(r"127.0.0.1:(\d+)", line)))
            yield psutil.Process(server.pid), port
        finally:
            server.terminate()


def load(server: psutil.Process, port: int, cases: Path) -> dict[str, float]:
    """One round of wrk. Its CPU time counts, since it shares the cores."""

    def cpu_seconds() -> float:
        return sum(server.cpu_times()[:2]) + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    options = [f"-t{CLIENTS}", f"-c{CLIENTS}", f"-d{ROUND_SECONDS}", "--timeout", "30", "-s", SCRIPT]
    before = cpu_seconds()
    printed = subprocess.check_output(["wrk", *options, f"http://127.0.0.1:{port}", "--", cases])
    figures = json.loads(printed.splitlines()[-1])
    while server.cpu_percent(interval=0.5):  # Each client leaves a request behind, which the server finishes.
        pass
    cpu_ms = 1000 * (cpu_seconds() - before) / (figures["requests"] + CLIENTS)
    return figures | {"cpu_ms_a_text": cpu_ms, "memory": server.memory_info().rss}


def as_file(predictor: Predictor, texts: list[str]) -> dict[str, float]:
    """Without the start of a process or the writing of rows, both of which would flatter the server."""
    began, cpu = time.perf_counter(), time.process_time()
    predictor.classify(texts)
    cpu_ms = 1000 * (time.process_time() - cpu) / len(texts)
    return {"texts": len(texts), "seconds": time.perf_counter() - began, "cpu_ms_a_text": cpu_ms}


def one_client(port: int, texts: list[str], predictor: Predictor | None = None) -> dict[str, float]:
    """Median milliseconds of a request and, in turn with it, of a direct call."""
    connection, times = http.client.HTTPConnection("127.0.0.1", port), {}

    def request(text: str) -> None:
        connection.request(
            "POST", "/predict", compact({"texts": [text]}).encode(), {"Content-Type": "application/json"}
        )
        response = connection.getresponse()
        assert response.status == 200
        response.read()

    calls = {"request_ms": request} | ({"direct_ms": lambda text: predictor.classify([text])} if predictor else {})
    for text in texts:
        for name, call in calls.items():
            began = time.perf_counter()
            call(text)
            times.setdefault(name, []).append(1000 * (time.perf_counter() - began))
    return {name: statistics.median(each) for name, each in times.items()}


def write_cases(path: Path, answers: list[dict[str, str]]) -> Path:
    lines = (f"{compact({'texts': [each['text']]})}\t{compact({'predictions': [each]})[:-3]}\n" for each in answers)
    path.write_text("".join(lines), "utf-8")
    return path


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def peak_memory(server: psutil.Process) -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export")
    parser.add_argument("data")
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--requests", type=int, default=100_000, help="how many to watch the memory over")
    arguments = parser.parse_args()
    run = find_run(arguments.export)
    texts = sorted({row.text for row in load_dataset(arguments.data).rows if row.text.isprintable()} - {""})
    texts = random.Random(0).sample(texts, TEXTS)
    predictor, manifest, encoder = Predictor.load(run, "cpu"), run.manifest(), read_encoder_reference(run)
    known = predictor.classify(texts[:100] if arguments.peers else texts)
    answers = [{"text": each.text, "label": each.label} for each in known]
    figures = {"model": f"{manifest.model} {manifest.preset}", "data": Path(arguments.data).stem}
    figures |= {"encoder": encoder and encoder["name"], "load_average": psutil.getloadavg()[0]}
    with TemporaryDirectory() as folder:
        if arguments.peers:
            Path(folder, "training.json").write_text(json.dumps(answers))
            script = str(PEERS / "setfit_server.py")
            os.environ["OMP_WAIT_POLICY"] = "passive"  # Or the spinning of torch's idle threads would count against it.
            with serving([arguments.peers, script, encoder["name"], f"{folder}/training.json"]) as (server, port):
                cases = write_cases(Path(folder, "cases"), [{"text": text} for text in texts])
                figures |= {"model": "setfit", "one_client": one_client(port, texts[:100])}
                figures |= {"rounds": [load(server, port, cases)], "peak_memory": peak_memory(server)}
            return save("serving-setfit", figures)
        with serving([*TOPOTEXT, "serve", str(run.path), "--port", "0", "--device", "cpu"]) as (server, port):
            rounds, files, cases = [], [], write_cases(Path(folder, "cases"), answers)
            figures |= {"one_client": one_client(port, texts[:200], predictor), "files": files, "rounds": rounds}
            while sum(each["requests"] for each in rounds) < arguments.requests:
                files.append(as_file(predictor, texts))
                rounds.append(load(server, port, cases))
            return save(f"serving-{manifest.preset}", figures | {"peak_memory": peak_memory(server)})


if __name__ == "__main__":
    main()
