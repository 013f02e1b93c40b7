"""Labels of two levels, written `parent > child`."""

import re
from collections.abc import Sequence

import numpy as np

_TWO_LEVELS = re.compile(r"(.+?)\s*(?<![-=])>(?!=)\s*(\S.*)", re.S)


def parent_of(label: str) -> str | None:
    return found[1] if (found := _TWO_LEVELS.fullmatch(label)) else None


def top_level(label: str) -> str:
    """The label's parent or, where it has none, the label itself."""
    return parent_of(label) or label


class Parents:
    """The top level of a run's labels. It is false where no label has a parent."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._parents = set(map(parent_of, labels)) - {None}
        names, self._numbers = np.unique(np.array(list(map(top_level, labels)), object), return_inverse=True)
        self.names: list[str] = names.tolist()

    def __bool__(self) -> bool:
        return bool(self._parents)

    def __contains__(self, name: object) -> bool:
        return name in self._parents

    def likeliest(self, probabilities: np.ndarray) -> tuple[list[str], np.ndarray]:
        """For each text, the top-level name whose labels' probabilities have the largest sum, and that sum."""
        sums = np.zeros((len(self.names), len(probabilities)))
        np.add.at(sums, self._numbers, probabilities.T)
        return [self.names[number] for number in sums.argmax(0)], sums.max(0).clip(max=1)
