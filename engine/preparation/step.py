"""The step between a user's text and a model: HTML becomes text, and what is not the request is set aside."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.preparation.html import without_html
from topotext.engine.preparation.recurring import find_recurring, line_key
from topotext.engine.preparation.replies import quoted_lines
from topotext.engine.preparation.signatures import is_greeting, signature_start
from topotext.engine.reading.copies import text_key
from topotext.engine.records.datasets import Row
from topotext.engine.records.tickets import Aside, Line, Ticket

_STORED_AS = "preparation"
_MOST_TEXTS = 20_000
_MOST_CHARACTERS = 10_000_000


class Preparation(Struct, frozen=True, kw_only=True):
    """It holds the hashes of lines, and no text. By default it is switched off, and changes nothing."""

    enabled: bool = False
    has_subject: bool = False
    """Whether a text's first line is a subject, which is never set aside."""
    recurring: frozenset[int] = frozenset()
    predictive: frozenset[int] = frozenset()
    """Recurring lines that go with a label. They are kept wherever they stand."""

    @classmethod
    def fit(cls, rows: Iterable[Row], has_subject: bool = False, enabled: bool = True) -> Self:
        """From the rows' lines, and the labels of those that have some. Copies of a text count once."""
        if not enabled:
            return cls(has_subject=has_subject)
        by_shape = cls(enabled=True, has_subject=has_subject)
        sample = sample_rows(rows)
        bodies = [by_shape._body(row.text) for row in sample]
        recurring, predictive = find_recurring(bodies, [row.labels for row in sample])
        return cls(enabled=True, has_subject=has_subject, recurring=recurring, predictive=predictive)

    @classmethod
    def stored_in(cls, values: Mapping[str, Any]) -> Self:
        """From a model's `State.values`. A run that has none reads its texts whole."""
        return msgspec.convert(values.get(_STORED_AS, {}), cls)

    def as_values(self) -> dict[str, Any]:
        return {_STORED_AS: msgspec.to_builtins(self, order="deterministic")}

    def apply(self, text: str) -> str:
        """What the model is given. It is blank only if the text is."""
        if not self.enabled or ("\n" not in text and "<" not in text):
            return text
        return given_text(self.ticket(text))

    def rows(self, rows: Iterable[Row]) -> list[Row]:
        return [row if (text := self.apply(row.text)) == row.text else replace(row, text=text) for row in rows]

    def ticket(self, text: str) -> Ticket:
        if not self.enabled:
            return Ticket([Line(line) for line in text.split("\n")], self.has_subject and "\n" in text)
        lines = (without_html(text) or text).strip().replace("\r\n", "\n").split("\n")
        has_subject = self.has_subject and len(lines) > 1 and not _is_html(text.lstrip().partition("\n")[0])
        asides = self._asides([line.strip() for line in lines], has_subject)
        return Ticket(list(map(Line, lines, asides)), has_subject)

    def _body(self, text: str) -> list[Line]:
        ticket = self.ticket(text)
        lines = (Line(line.text.strip(), line.aside) for line in ticket.lines[ticket.has_subject :])
        return [line for line in lines if line.text]

    def _asides(self, lines: list[str], has_subject: bool) -> list[Aside | None]:
        """Where nothing would be left of the body, less is set aside: a text may be all quotation, or all template."""
        code, first = _code_lines(lines), int(has_subject)
        prose = ["```" if is_code else line for line, is_code in zip(lines, code, strict=True)]
        replies = quoted_lines(prose)
        keys = [line_key(line) if self.recurring or self.predictive else 0 for line in prose]
        recurring = [key in self.recurring and line != "```" for key, line in zip(keys, prose, strict=True)]
        headers: list[Aside | None] = [aside if aside == "header" else None for aside in replies]
        for structure, drops_recurring in ((replies, True), (headers, False)):
            asides: list[Aside | None] = [None] * first
            for aside, run in groupby(structure[first:]):
                span = slice(len(asides), len(asides) + len(list(run)))
                asides += structure[span] if aside else _in_message(prose[span], recurring[span], drops_recurring)
            asides = [None if key in self.predictive else aside for key, aside in zip(keys, asides, strict=True)]
            if any(line.strip("> ") and not aside for line, aside in zip(lines[first:], asides[first:], strict=True)):
                return asides
        return [None] * len(lines)


def given_text(ticket: Ticket) -> str:
    return "\n".join(line.text for line in ticket.lines if not line.aside).strip()


def _is_html(line: str) -> bool:
    return without_html(line) != line


def _in_message(lines: Sequence[str], recurring: Sequence[bool], drops_recurring: bool) -> list[Aside | None]:
    lines = [line.lstrip("> ") for line in lines]
    start = signature_start(lines, recurring)
    asides: list[Aside | None] = [
        "signature" if at >= start else "recurring" if recurs and drops_recurring else None
        for at, recurs in enumerate(recurring)
    ]
    first = next((at for at, line in enumerate(lines[:-1]) if line), None)
    if first is not None and start < len(lines) and is_greeting(lines[first], lines[first + 1]):
        asides[first] = "greeting"
    return asides


def _code_lines(lines: Sequence[str]) -> list[bool]:
    """Those of Markdown's fenced blocks, where a line such as `}` recurs and still belongs."""
    code, inside = [], False
    for line in lines:
        is_fence = line.startswith("```") and line.count("```") == 1
        code.append(inside or is_fence)
        inside ^= is_fence
    return code


def sample_rows(rows: Iterable[Row]) -> list[Row]:
    """Different texts, the labelled ones first, within the bounds. With one line each, there is nothing to learn."""
    rows = list(rows)
    if not any("\n" in row.text or "<" in row.text for row in rows):
        return []
    by_key = {text_key(row.text): row for row in sorted(rows, key=lambda row: row.labels is not None)}
    sample, characters = [], 0
    for key in sorted(by_key, key=lambda key: (by_key[key].labels is None, key))[:_MOST_TEXTS]:
        if characters < _MOST_CHARACTERS:
            sample.append(by_key[key])
            characters += len(by_key[key].text)
    return sample
