"""Up to format 3 a routing policy was kept in its runs alone, and a withdrawal as a later run without it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from topotext.engine.settings import Settings


def policy_of_runs(runs: Iterable[tuple[Settings, dict[str, Any], float]], target: str) -> dict[str, Any]:
    """From each run, oldest first: its settings, its policy's named values, and when its settings last changed.

    `target` is the name of the precision target. Any other is a rule's.
    """
    said: list[tuple[float, dict[str, Any]]] = []
    had: dict[str, set[str]] = defaultdict(set)
    for settings, own, changed in runs:
        withdrawn = [name for name in had[settings.data] - {target} if settings.rules is not None]
        withdrawn += [target] * (target in had[settings.data] and settings.min_confidence is not None)
        said.append((changed, dict.fromkeys(withdrawn) | own))
        had[settings.data].update(own)
    return {name: value for _, values in sorted(said, key=lambda each: each[0]) for name, value in values.items()}
