"""Whether what a model or another system wrote is one of the labels."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from topotext.engine.tables.cells import label_key

_WRAPPINGS = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (
        r"<think>.*</think>(?P<within>.+)",
        r"```\w*\n(?P<within>.+)```",
        r"(?P<within>.+)[.!。]",
        r"(\*\*|__|[*_`\"'])(?P<within>.+)\1",
        r"[“‘«「\[](?P<within>.+)[”’»」\]]",
        r"\**(?:label|category|class|answer|intent|topic)s?(?:\*\*:|:\*\*|:)(?P<within>.+)",
        r"[-*•] (?P<within>.+)",
    )
]
_MOST_WRAPPINGS = 6
_PLACEHOLDERS = {"no label", "no answer", "not parsable", "unparsable", "n/a", "null"}
_LONGEST_NAME = 6
"""In words, of one that ends as a sentence does."""


class LabelReader:
    """`**Billing.**`, `Label: billing` and `{"label": "billing"}` are `billing`. A sentence that mentions it is not."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._exact = {label_key(label): label for label in labels}
        self._alike: dict[str, str | None] = {}
        for label in self._exact.values():
            self._alike[_loose_key(label)] = None if _loose_key(label) in self._alike else label

    def label(self, written: str) -> str | None:
        for form in _unwrapped(written):
            if found := self._exact.get(label_key(form)) or self._alike.get(_loose_key(form)):
                return found
        # A line of its own, with reasons after it.
        first, *others = form.splitlines() or [""]
        found = self.label(first) if others else None
        return found if found and {*map(self.label, others)} <= {None, found} else None

    def labels(self, written: str, several: bool) -> tuple[str, ...] | None:
        """None unless all of it is labels. With `several`, it may be a list of them, or an empty one."""
        if found := self.label(written):
            return (found,)
        for form in _unwrapped(written) if several else ():
            parts = _from_json(form)
            parts = parts if isinstance(parts, list) else re.split(r"[,;\n]", form)
            each = {self.label(part) if isinstance(part, str) else None for part in parts}
            if None not in each:
                return tuple(sorted(filter(None, each)))
        return None


def could_be_label(written: str) -> bool:
    """Not a sentence, nor what programs write in place of an answer."""
    is_sentence = len(written.split()) > _LONGEST_NAME and written.rstrip().endswith((".", "!"))
    return not is_sentence and _loose_key(bare(written)) not in _PLACEHOLDERS


def bare(written: str) -> str:
    """Without quotes, emphasis and the like."""
    return [*_unwrapped(written)][-1]


def _unwrapped(written: str) -> Iterator[str]:
    """As it is, and then with one wrapping less at a time, since a label may have some of its own."""
    for _ in range(_MOST_WRAPPINGS):
        yield (written := written.strip())
        if isinstance(value := _from_json(written), str):
            written = value
        elif found := next(filter(None, (wrapping.fullmatch(written) for wrapping in _WRAPPINGS)), None):
            written = found["within"]
        else:
            return


def _from_json(written: str) -> object:
    """The value of a JSON list or string, also as the only one of an object. Numbers stay as they are written."""
    with suppress(ValueError, RecursionError):
        if written.startswith(("{", "[", '"')):
            value = json.loads(written, parse_int=str, parse_float=str)
            return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value
    return None


def _loose_key(label: str) -> str:
    """Another system may write `lost_card` or `lost-card` for `lost card?`. A sign, as in `-1`, is no such hyphen."""
    return label_key(re.sub(r"(?<=\w)[_-](?=\w)|(?<=\w)\?$", " ", label))
