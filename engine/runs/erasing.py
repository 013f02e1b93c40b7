"""Erasing a project's removed rows from its runs."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topotext.engine.errors import TopotextError
from topotext.engine.records.datasets import Row
from topotext.engine.runs import weights
from topotext.engine.runs.folder import CHECKPOINTS, Run
from topotext.engine.runs.kept_policy import work_of
from topotext.engine.runs.store import list_runs


class Erased(NamedTuple):
    """The names of runs."""

    erased: list[str]
    holding: list[str]
    """Those that still have such a text: they are of other data, or are training."""


def erase_from_runs(project: Path, is_removed: Callable[[Row, bool], bool], dry_run: bool = False) -> Erased:
    """`is_removed` is the test that `remove_rows` gives."""
    work, done = {*work_of([str(project)])}, Erased([], [])
    for run, manifest in list_runs():
        try:
            rows, settings = run.rows(), run.settings()
        except TopotextError:
            continue
        held = [at for at, row in enumerate(rows) if row.text and is_removed(row, False)]
        is_ours = not work.isdisjoint([settings.data, *settings.more_data, settings.unlabelled])
        gone = [at for at in held if is_ours and is_removed(rows[at], True)]
        try:
            if gone and not dry_run:
                _erase(run, gone)
        except (TopotextError, OSError):
            gone = []
        done.erased.extend([manifest.name] * bool(gone))
        done.holding.extend([manifest.name] * (held != gone))
    return done


def _erase(run: Run, positions: list[int]) -> None:
    """Their texts and their vectors. The texts go last, so that what a kill cuts short is found again."""
    with run.held():
        shutil.rmtree(run.file(CHECKPOINTS), ignore_errors=True)  # They are of a training on other rows.
        if answers := weights.read_answers(run):
            weights.write_answers(run, answers.where(~np.isin(answers.rows, positions)))
        if run.has_weights:
            state, policy, index = weights.read_model(run)
            kept = ~np.isin(index.rows, positions)
            index.rows, index.vectors = index.rows[kept], index.vectors[kept]
            weights.write_model(run, state, policy, index)
        rows = run.rows()
        for at in positions:
            rows[at] = Row("")
        run.write_rows(rows)
