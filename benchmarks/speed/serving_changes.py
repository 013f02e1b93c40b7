"""The server through reloads, beside long texts, and after a hostile one:

    python -m benchmarks.speed.serving_changes EXPORT SHORT_DATA LONG_DATA

It serves a link to one of two copies of EXPORT, which differ in a rule, and points the link at the other twenty times,
with a SIGHUP each, while four clients ask. Every answer is compared with that of the model it names. Then one client
sends 64 of LONG_DATA's texts a request, while another sends single short ones. All of it is on loopback, on Linux.
"""

import argparse
import http.client
import json
import random
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import psutil

from benchmarks.commands import TOPOTEXT, save
from benchmarks.speed.serving import serving
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.export import copy_run
from topotext.engine.jobs.policy_changes import change_rules
from topotext.engine.runs.store import find_run
from topotext.engine.runs.weights import weights_hash
from topotext.engine.tables.datasets import load_dataset

RELOADS, CLIENTS, SHORT_REQUESTS = 20, 4, 150


class Client:
    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def ask(self, route: str, texts: list[str] | None = None) -> Any:
        """None unless the status is 200."""
        self._connection.request("POST" if texts else "GET", route, texts and json.dumps({"texts": texts}))
        response = self._connection.getresponse()
        body = response.read()
        return json.loads(body) if response.status == 200 else None

    def milliseconds(self, route: str, texts: list[str]) -> float:
        began = time.perf_counter()
        assert self.ask(route, texts)
        return 1000 * (time.perf_counter() - began)


def reloads(server: psutil.Process, port: int, link: Path, expected: dict[str, dict[str, Any]]) -> dict[str, int]:
    done = Event()

    def ask(texts: list[str]) -> list[Any]:
        client, answers = Client(port), []
        for text in cycle(texts):
            if done.wait(0.02):
                break
            answers.append(client.ask("/predict", [text]))
        return answers

    def is_as_named(answer: dict[str, Any]) -> bool:
        own = expected[answer["model"]][answer["text"]]
        distance = max(abs(share - own.probabilities[label]) for label, share in answer["probabilities"].items())
        return (answer["label"], answer["rule"]) == (own.label, own.rule) and distance < 1e-5

    ids, texts, memory = list(expected), list(next(iter(expected.values()))), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask, texts[number::CLIENTS]) for number in range(CLIENTS)]
        try:
            for number in range(1, RELOADS + 1):
                link.with_name("next").symlink_to(str(number % 2))
                link.with_name("next").replace(link)
                server.send_signal(signal.SIGHUP)
                deadline = time.monotonic() + 60
                while Client(port).ask("/model")["id"] != ids[number % 2]:
                    assert time.monotonic() < deadline
                    time.sleep(0.1)
                time.sleep(0.3)
                memory.append(server.memory_info().rss)
        finally:
            done.set()
    responses = [response for client in clients for response in client.result()]
    answers = [response["predictions"][0] for response in responses if response]
    return {
        "requests": len(responses),
        "failed": len(responses) - len(answers),
        "unlike_the_model_named": sum(not is_as_named(answer) for answer in answers),
        "by_the_rule": sum(bool(answer["rule"]) for answer in answers),
        "memory_after_the_second": memory[1],
        "memory_after_the_last": memory[-1],
    }


def beside_long_texts(port: int, short: list[str], long: list[str]) -> dict[str, float]:
    done = Event()

    def keep_busy() -> None:
        client = Client(port)
        while not done.is_set():
            client.milliseconds("/predict", random.sample(long, 64))

    with ThreadPoolExecutor(1) as pool:
        busy, client = pool.submit(keep_busy), Client(port)
        try:
            times = [time.sleep(0.03) or client.milliseconds("/predict", [text]) for text in short[:SHORT_REQUESTS]]
        finally:
            done.set()
    busy.result()
    return {"median_ms": statistics.median(times), "p95_ms": statistics.quantiles(times, n=20)[-1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("export", "short_data", "long_data"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    short, long = (
        random.Random(0).sample(sorted({row.text for row in load_dataset(data).rows if row.text}), 400)
        for data in (arguments.short_data, arguments.long_data)
    )
    with TemporaryDirectory() as folder:
        expected, link = {}, Path(folder, "current")
        for number in range(2):
            run = copy_run(find_run(arguments.export), Path(folder, str(number)), with_texts=False)
            change_rules(run, f"rule {number}", ["the"])
            answers = Predictor.load(run, "cpu").classify(short[:100])
            expected[f"{run.manifest().name}@{weights_hash(run)}"] = {each.text: each for each in answers}
        link.symlink_to("0")
        with serving([*TOPOTEXT, "serve", str(link), "--port", "0", "--device", "cpu"]) as (server, port):
            client, before = Client(port), server.memory_info().rss
            client.milliseconds("/predict", ["a-" * 500_000])
            figures: dict[str, Any] = {"memory_left_by_one_long_word": server.memory_info().rss - before}
            figures["explain_long_ms"] = statistics.median(client.milliseconds("/explain", [each]) for each in long[:5])
            figures["beside_long_texts"] = beside_long_texts(port, short, long)
            figures["reloads"] = reloads(server, port, link, expected)
    save("serving-changes", figures | {"load_average": psutil.getloadavg()[0]})


if __name__ == "__main__":
    main()
