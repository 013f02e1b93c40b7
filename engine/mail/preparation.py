"""The step between a user's text and a model: HTML becomes text, and what may not be the request weighs less."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from topotext.engine.mail.html import without_html
from topotext.engine.mail.parts import Part, parts_of
from topotext.engine.mail.phrases import has_content, is_notice
from topotext.engine.mail.recurring import find_recurring, line_key, template_key
from topotext.engine.mail.replies import has_reply_prefix, quoted_lines
from topotext.engine.mail.signatures import greeting_and_signature
from topotext.engine.records.datasets import Row
from topotext.engine.records.tickets import Aside, Line, Ticket
from topotext.engine.tables.copies import text_key, written_key

_STORED_AS = "preparation"
_MOST_TEXTS = 20_000
_MOST_CHARACTERS = 10_000_000
_MOST_TESTED = 1000
_SHORTEST_FOOTER = 50
_FEWEST_SENTENCE_WORDS = 5
_CODE = "```"
_LINE_END = re.compile(r"\r\n?|\n")
_Content = Literal["new", "recurring"] | None


class Preparation(Struct, frozen=True, kw_only=True):
    """It holds the hashes of lines, and no text. By default it is switched off, and changes nothing."""

    enabled: bool = False
    has_subject: bool = False
    """Whether a text's first line is a subject, which never weighs less."""
    recurring: frozenset[int] = frozenset()
    constant: frozenset[int] = frozenset()
    """The recurring lines that nearly every text has."""
    informative: frozenset[Aside] = frozenset()
    """The kinds of line that keep their full weight, because they help to predict the labels."""

    @classmethod
    def fit(cls, rows: Iterable[Row], has_subject: bool = False, enabled: bool = True) -> Self:
        """From the rows' lines, and the labels of those that have some. Copies of a text count once."""
        fitted = cls(enabled=enabled, has_subject=has_subject)
        if not enabled or not (sample := sample_rows(rows)):
            return fitted
        recurring, constant = find_recurring([_body(*fitted._lines(row.text)) for row in sample])
        fitted = replace(fitted, recurring=recurring, constant=constant)
        if labelled := [(row.text, row.labels) for row in sample if row.labels is not None][:_MOST_TESTED]:
            from topotext.engine.mail.informative import (
                informative_kinds,  # NumPy, which the app starts without.
            )

            texts, labels = zip(*labelled, strict=True)
            fitted = replace(fitted, informative=informative_kinds(list(map(fitted.ticket, texts)), labels))
        return fitted

    @classmethod
    def stored_in(cls, values: Mapping[str, Any]) -> Self:
        """From a model's `State.values`. A run that has none reads its texts whole."""
        return msgspec.convert(values.get(_STORED_AS, {}), cls)

    def as_values(self) -> dict[str, Any]:
        return {_STORED_AS: msgspec.to_builtins(self, order="deterministic")}

    def parts(self, text: str) -> list[Part]:
        """What a model answers from. Together they have every line of the text, which must not be blank."""
        return parts_of(self.ticket(text)) if self._may_change(text) else [Part(text)]

    def main_text(self, text: str) -> str:
        """What a model trains on. It is blank only if the text is."""
        return self.parts(text)[0].text if self._may_change(text) and text.strip() else text

    def ticket(self, text: str) -> Ticket:
        if not self.enabled:
            return Ticket([Line(line) for line in text.split("\n")], self.has_subject and "\n" in text)
        lines, has_subject = self._lines(text)
        if has_subject and _may_be_request(lines[0]):  # A text may come with no subject, or with nothing else.
            first, *others = map(Line, lines, self._asides(lines, has_subject=False))
            if not first.aside and all(line.aside or not line.text.strip() for line in others):
                return Ticket([first, *others])
        return Ticket(list(map(Line, lines, self._asides(lines, has_subject))), has_subject)

    def _may_change(self, text: str) -> bool:
        return self.enabled and _may_have_lines(text)

    def _lines(self, text: str) -> tuple[list[str], bool]:
        lines = _LINE_END.split((without_html(text) or text).strip())
        first = _LINE_END.split(text.lstrip(), 1)[0]
        return lines, self.has_subject and len(lines) > 1 and without_html(first) == first

    def _asides(self, lines: list[str], has_subject: bool) -> list[Aside | None]:
        """Where the sender's own words have no content, the earlier messages are read in full; failing those, all is.

        Own words that only repeat other texts' may be a form's or a cover note, so they too let those be read.
        """
        prose = [_CODE if is_code else line for line, is_code in zip(lines, _code_lines(lines), strict=True)]
        structure, body = quoted_lines([line.strip() for line in prose])[has_subject:], prose[has_subject:]
        keys = [self._keys(_bare(line)) for line in body]
        contents = list(map(self._content, map(_bare, body), keys))
        asides: list[Aside | None] = []
        for aside, run in groupby(structure):
            span = slice(len(asides), len(asides) + len(list(run)))
            own = self._in_message(body[span], [key in self.recurring for key, _ in keys[span]], contents[span])
            asides += [aside if aside == "header" else each or aside for each in own]
        new = {aside for aside, content in zip(asides, contents, strict=True) if content == "new"}
        full = {None, *self.informative} if None in new else {None, "quoted", *self.informative}
        for at, both in enumerate(keys if full & new else ()):  # With no other content, it may be the request.
            if asides[at] in full and not self.constant.isdisjoint(both):
                asides[at] = "recurring"
        if not any(content and aside in full for aside, content in zip(asides, contents, strict=True)):
            return [None] * len(lines)
        light = [None if aside in full or not line.strip() else aside for line, aside in zip(body, asides, strict=True)]
        return [None, *light] if has_subject else light

    @staticmethod
    def _in_message(lines: Sequence[str], recurs: Sequence[bool], contents: Sequence[_Content]) -> list[Aside | None]:
        """The greeting, the signature, and long lines that recur: below the message's content, or notices above it."""
        asides = greeting_and_signature([line.lstrip("> ") for line in lines], recurs)
        new = (at for at, content in enumerate(contents) if content == "new" and not asides[at])
        last = max(new, default=None)
        for at, line in enumerate(lines):
            is_long = recurs[at] and len(_bare(line)) >= _SHORTEST_FOOTER
            if is_long and last is not None and (at >= last or is_notice(line)):
                asides[at] = asides[at] or "recurring"
        return asides

    def _keys(self, line: str) -> tuple[int, int]:
        if not self.recurring or line in ("", _CODE):
            return 0, 0
        key = line_key(line)
        return key if line.isascii() or key in self.recurring else written_key(line), template_key(line)

    def _content(self, line: str, keys: tuple[int, int]) -> _Content:
        if line != _CODE and not has_content(line):
            return None
        return "new" if self.recurring.isdisjoint(keys) else "recurring"


def _may_have_lines(text: str) -> bool:
    return "\n" in text or "\r" in text or "<" in text


def _may_be_request(subject: str) -> bool:
    is_sentence = subject.rstrip().endswith(tuple(".?!。？！؟")) or len(subject.split()) >= _FEWEST_SENTENCE_WORDS
    return is_sentence and has_content(subject) and not has_reply_prefix(subject)


def _body(lines: Sequence[str], has_subject: bool) -> list[Line]:
    """Its lines that are not blank, without their `>` marks, and with what the structure alone says of them."""
    structure = quoted_lines([line.strip() for line in lines])
    return [line for line in list(map(Line, map(_bare, lines), structure))[has_subject:] if line.text]


def _bare(line: str) -> str:
    return line.lstrip("> \t").strip()


def _code_lines(lines: Sequence[str]) -> list[bool]:
    """Those of Markdown's fenced blocks, where a line such as `}` recurs and still belongs."""
    code, inside = [], False
    for line in lines:
        is_fence = line.lstrip().startswith(_CODE) and line.count(_CODE) == 1
        code.append(inside or is_fence)
        inside ^= is_fence
    return code


def sample_rows(rows: Iterable[Row]) -> list[Row]:
    """Different texts, the labelled ones first, within the bounds. With one line each, there is nothing to learn."""
    rows = list(rows)
    if not any(_may_have_lines(row.text) for row in rows):
        return []
    by_key = {text_key(row.text): row for row in sorted(rows, key=lambda row: row.labels is not None)}
    sample, characters = [], 0
    for key in sorted(by_key, key=lambda key: (by_key[key].labels is None, key))[:_MOST_TEXTS]:
        if characters < _MOST_CHARACTERS:
            sample.append(by_key[key])
            characters += len(by_key[key].text)
    return sample
