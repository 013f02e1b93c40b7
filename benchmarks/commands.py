"""What the benchmarks share: running the command line as a user would, and saving a result."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import psutil

from topotext.engine.devices import processor

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benchmarks" / "peers"
RESULTS = ROOT / "benchmarks" / "results"
TOPOTEXT = [sys.executable, "-m", "topotext.app.cli.main"]
_PREDICT = """
import json, sys, time
from topotext.engine import Classifier
model, texts = Classifier.load(sys.argv[1], "cpu"), json.load(sys.stdin)
model.predict(["loads the encoder"])
began = time.time()
labels = model.predict(texts).tolist()
print(json.dumps({"labels": labels, "texts_a_second": len(texts) / (time.time() - began)}))
"""


def topotext(*arguments: object) -> Any:
    return json.loads(subprocess.check_output([*TOPOTEXT, *map(str, arguments), "--json"]))


def timed_prediction(run: str, texts: list[str]) -> dict[str, Any]:
    """`labels` and `texts_a_second`, from strings to labels, in a process of its own."""
    return json.loads(subprocess.check_output([sys.executable, "-c", _PREDICT, run], input=json.dumps(texts).encode()))


def machine() -> str:
    """The processor, and how many of its cores this process may use."""
    cores = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else psutil.cpu_count()
    return f"{processor()}, {cores} core{'s' * (cores != 1)}"


def save(name: str, figures: Any) -> None:
    text = json.dumps({"machine": machine(), "figures": figures}, indent=1) + "\n"
    (RESULTS / f"{name}.json").write_text(text)
    print(text)
