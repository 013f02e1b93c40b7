"""A tiny encoder, a small dataset and trained runs, so that most tests need no download."""

import csv
import gc
import os
import random
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

os.environ.pop("NO_COLOR", None)  # Snapshots are in colour.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every child process compiles the package again.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")  # A test may load them before topotext.

THEMES = {
    "billing": ["invoice", "refund", "charged", "payment", "card", "price", "receipt", "tax"],
    "delivery": ["parcel", "courier", "late", "tracking", "address", "box", "shipped", "driver"],
    "login": ["password", "locked", "account", "code", "reset", "email", "sign", "username"],
}
FILLERS = ["the", "my", "is", "not", "was", "a", "and", "again", "please", "today", "still", "never"]


def themed_rows(per_label, seed=0, words=4):
    """(text, label) pairs, all different, that a working model separates."""
    generator, rows = random.Random(seed), {}
    while len(rows) < per_label * len(THEMES):
        label = list(THEMES)[len(rows) % len(THEMES)]
        tokens = generator.choices(THEMES[label], k=words) + generator.choices(FILLERS, k=3)
        generator.shuffle(tokens)
        rows.setdefault(" ".join(tokens), label)
    return list(rows.items())


def pytest_sessionstart():
    gc.set_threshold(100_000)  # As the explorer and the workers do.


def pytest_collection_finish():
    gc.freeze()  # The libraries stay loaded, so the collector need not walk them.


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own TOPOTEXT_HOME."""
    monkeypatch.setenv("TOPOTEXT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the benchmark data is not beside the checkout, in ../shared")
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a two-layer BERT with random weights, which knows the themes' words and single letters."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *(w for theme in THEMES.values() for w in theme)]
    words = list(dict.fromkeys([*words, *letters, *(f"##{letter}" for letter in letters), *".,?!"]))
    folder = tmp_path_factory.mktemp("encoder")
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=64,
    )
    model = BertModel(config)
    torch.nn.init.normal_(model.embeddings.word_embeddings.weight, std=0.2)
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    """A CSV file with 40 rows for each of three labels, and 15 with none."""
    rows = themed_rows(45)
    path = tmp_path_factory.mktemp("data") / "tickets.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows[:120], *((text, "") for text, _ in rows[120:])])
    return path


@pytest.fixture(scope="session")
def _train_once(tmp_path_factory, tickets, tiny_encoder):
    trained = {}

    def train_once(values):
        from topotext.engine.jobs.fit import train_run
        from topotext.engine.presets import resolve
        from topotext.engine.runs.store import write_run
        from topotext.engine.splits.assignment import prepare_split

        key = repr(sorted(values.items()))
        if key not in trained:
            settings = resolve({"data": str(tickets), "encoder": tiny_encoder, "shots": 10, "device": "cpu"} | values)
            run = write_run(tmp_path_factory.mktemp("run"), prepare_split(settings)[1], settings, name="trained")
            train_run(run)
            trained[key] = run.path
        return trained[key]

    return train_once


@pytest.fixture
def trained(_train_once, home):
    """`trained(name, **settings)` lists a finished run on the tickets in this test's home, trained once for all."""
    from topotext.engine.runs import store
    from topotext.engine.runs.folder import Run

    def trained(name="tickets", **values):
        run = Run(Path(shutil.copytree(_train_once(values), store.runs_home() / name)))
        store.rename_run(run, name)
        return run

    return trained


@pytest.fixture
def new_run(tickets, tiny_encoder):
    """`new_run(**settings)` lays out a run on the tickets, ready to train."""
    from topotext.engine.presets import resolve
    from topotext.engine.runs.store import create_run
    from topotext.engine.splits.assignment import prepare_split

    def new_run(**values):
        settings = resolve({"data": str(tickets), "encoder": tiny_encoder, "shots": 10, "device": "cpu"} | values)
        return create_run(prepare_split(settings)[1], settings)

    return new_run


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def topotext(monkeypatch, capsys):
    """Run the command line in this process."""
    from topotext.app.cli.main import main

    def topotext(*arguments):
        monkeypatch.setattr(sys, "argv", ["topotext", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main()
        return Outcome(exit.value.code or 0, *capsys.readouterr())

    return topotext


def read_sample(dataset, edits):
    """The random sample of a dataset as it was read, before its edits."""
    from topotext.engine.projects.sample import sample_of, with_labels

    return sample_of(with_labels(dataset, edits).rows, edits)
