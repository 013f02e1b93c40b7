import json

import pytest

from tests.conftest import THEMES, themed_rows
from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import resolve
from topotext.engine.runs.store import create_run
from topotext.engine.splits.assignment import prepare_split

NUMBERS = {label: number for number, label in enumerate(THEMES)}


@pytest.fixture
def evaluate(topotext, tmp_path):
    """Score new texts, labelled by `label(number)`, with a run whose labels are 0.0, 1.0 and 2.0."""
    data, new = tmp_path / "floats.csv", tmp_path / "new.csv"
    data.write_text("text,label\n" + "".join(f"{text},{NUMBERS[theme]}.0\n" for text, theme in themed_rows(25)))
    settings = resolve({"model": "tfidf", "data": str(data), "shots": 10})
    run = create_run(prepare_split(settings)[1], settings)
    train_run(run)

    def evaluate(label, header="text,label", more=""):
        new.write_text(f"{header}\n{more}" + "".join(f"{text},{label(NUMBERS[t])}\n" for text, t in themed_rows(4, 1)))
        outcome = topotext("evaluate", run.path, new, "--json")
        return json.loads(outcome.out), " ".join(outcome.err.split())

    return evaluate


def test_labels_that_the_run_spells_differently_or_lacks(evaluate):
    same, warnings = evaluate(float)
    assert (same["accuracy"] > 0.8, warnings) == (True, "")
    scores, warnings = evaluate(int)
    assert scores == same
    assert "“0” in the file and “0.0” in the run may be one label" in warnings

    scores, warnings = evaluate(lambda number: f"0{number}")
    assert scores["accuracy"] == 0
    assert "The run has no label “00”, “01” or “02”" in warnings

    scores, warnings = evaluate(lambda number: f"{number}.0,train", "text,label,split", "hidden,-1,test\n")
    assert scores["rows"] == same["rows"]
    assert "No test label occurs in training" in warnings
