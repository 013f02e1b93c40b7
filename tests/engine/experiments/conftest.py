import pytest

from topotext.engine.experiments import trials
from topotext.engine.jobs.fit import train_run
from topotext.engine.runs import store
from topotext.engine.splits.assignment import prepare_split


@pytest.fixture
def started(monkeypatch):
    """The names of the runs that were started. They train in this process, which saves a worker's start for each."""
    names = []

    def start_here(settings, name, **membership):
        names.append(name)
        train_run(run := store.create_run(prepare_split(settings)[1], settings, name, **membership))
        return run

    monkeypatch.setattr(trials, "start_training", start_here)
    return names
