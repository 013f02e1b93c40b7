"""Prediction on long texts, beside SetFit and as they grow: python -m benchmarks.speed.long_texts PEERS_PYTHON FILE...

Each file has the columns `title`, `body`, `label` and `split`. Both tools label every second test text on one thread,
with a cold cache, in CPU time. SetFit's encoder is the same one, untuned, which changes nothing in its speed. Then one
text is made of more and more of the others.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks.commands import save, topotext
from topotext.engine import Classifier

_SETFIT = """
import json, sys, time
from setfit import SetFitModel
model, texts = SetFitModel.from_pretrained(sys.argv[1], device="cpu"), json.load(sys.stdin)
model.model_head.fit(model.encode(texts[:2]), [0, 1])
began = time.process_time()
model.predict(texts)
print(json.dumps([len(texts) / (time.process_time() - began), model.model_body.max_seq_length]))
"""


def seconds(model: Classifier, texts: list[str]) -> float:
    began = time.process_time()
    model.predict(texts)
    return time.process_time() - began


def main(peers_python: str, *files: str) -> None:
    csv.field_size_limit(10**8)
    figures = {}
    for file in map(Path, files):
        with file.open(encoding="utf-8", newline="") as opened:
            texts = [f"{row['title']}\n{row['body']}" for row in csv.DictReader(opened) if row["split"] == "test"]
        run = topotext("train", file, "--text-column=title", "--text-column=body", "--no-test")["run"]
        with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, TOPOTEXT_HOME=empty):
            model, sample = Classifier.load(run, "cpu"), texts[::2]
            model.predict([" ".join(texts[1:10:2])])
            own = {"topotext": len(sample) / seconds(model, sample)}
            joined = "\n".join(texts)
            for size in (500, 5_000, 50_000):
                own[f"seconds for {size} characters"] = (
                    seconds(model, [joined[at:][:size] for at in range(0, 10**5, 10**4)]) / 10
                )
        command = [peers_python, "-P", "-c", _SETFIT, str(model.encoder)]
        own["setfit"], own["setfit's tokens"] = json.loads(
            subprocess.check_output(command, input=json.dumps(sample).encode())
        )
        figures[file.stem] = own
        save("long-text-speed", figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
