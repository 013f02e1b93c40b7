"""Another run as the fallback."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from topotext.engine.errors import InputError, TopotextError
from topotext.engine.inference.predictor import Predictor
from topotext.engine.records.predictions import Prediction
from topotext.engine.runs import weights
from topotext.engine.runs.folder import WEIGHTS, Run
from topotext.engine.wording import counted, listing, quoted


class FallbackRun:
    """It is checked at once, and loaded for the first text that goes on."""

    def __init__(self, first: Run, run: Run, device: str, warn: Callable[[str], object]) -> None:
        check_pair(first, run)
        self.run, self._device, self._stamp = run, device, run.weights_stamp
        self.name, self.policy = run.manifest().name, weights.read_policy(run)
        if unused := set(self.policy.rules).difference(weights.read_policy(first).rules):
            warn(
                f"The fallback {self.name} has {counted(len(unused), 'rule')} that {first.manifest().name} lacks. "
                "Only the rules of the run that is asked first hold for the pair."
            )

    def load(self, predictor: Predictor) -> str:
        if np.isnan(self._predictor.probabilities(["the first pass loads the encoder"])[0]).any():
            raise self.run.damaged(WEIGHTS, "its answers are not numbers")
        return f"{self.name}@{weights.weights_hash(self.run)}"

    def ask(self, predictor: Predictor, own: Sequence[Prediction]) -> tuple[np.ndarray, np.ndarray, list[bool]]:
        mine, outputs = self._predictor, [output for _, output in self._predictor.outputs([each.text for each in own])]
        return (
            np.concatenate([mine.policy.calibrate(each.probabilities) for each in outputs]),
            np.concatenate([mine.index.familiarity(each.vectors, each.unknown, each.closeness) for each in outputs]),
            [is_cut for each in outputs for is_cut in each.truncated.tolist()],
        )

    def notices(self) -> list[str]:
        return []

    @cached_property
    def _predictor(self) -> Predictor:
        if self.run.weights_stamp != self._stamp:
            cause = f"{self.name}, in {self.run.path}, was changed or deleted before its first text."
            raise TopotextError("The fallback has changed", cause, "Start again.")
        return Predictor.load(self.run, self._device)


def check_pair(first: Run, fallback: Run) -> None:
    own, other = first.manifest(), fallback.manifest()
    columns, theirs = first.settings().text_column, fallback.settings().text_column
    advice = "Choose a run of the same data, or distil one from the other."
    if first.path == fallback.path:
        cause, advice = f"{own.name} cannot be its own fallback.", "Choose another run."
    elif own.labels != other.labels:
        alone = ((each.name, sorted({*each.labels} - {*rest.labels})) for each, rest in ((own, other), (other, own)))
        each = [f"only {name} has {listing([*map(quoted, labels)])}" for name, labels in alone if labels]
        cause = f"Their labels differ: {', and '.join(each)}."
    elif own.multi_label != other.multi_label:
        several, one = (own, other) if own.multi_label else (other, own)
        cause = f"{several.name} gives a text several labels, and {one.name} gives it one."
    # A run that was fitted to strings in Python names no column, and reads any one.
    elif columns != theirs and ((columns and theirs) or len(columns + theirs) > 1):
        read = [listing([*map(quoted, each)]) if each else "one column" for each in (columns, theirs)]
        cause = f"Their text columns differ: {own.name} reads {read[0]}, and {other.name} reads {read[1]}."
    else:
        return
    raise InputError("Unsuitable fallback", cause, advice)
