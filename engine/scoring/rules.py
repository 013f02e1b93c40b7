"""Phrases that decide a label, whatever the model says."""

import html
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from topotext.engine.topology.tokens import UNSPACED

_TYPOGRAPHY = str.maketrans({"’": "'", "\u00ad": None, "\u200b": None})


class Rule(NamedTuple):
    label: str
    phrase: str


def folded(text: str) -> str:
    """Without the differences that a rule ignores: case, spacing, and the forms of one character, HTML's included."""
    text = html.unescape(text)
    plain = text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)
    return " ".join(plain.split())


class RuleMatcher:
    """Finds whole words and phrases. In a script with no spaces, any run of characters counts as one."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        phrases = [(rule, phrase) for rule in rules if (phrase := folded(rule.phrase))]
        self._rules = [(rule, phrase, _whole(phrase)) for rule, phrase in sorted(phrases, key=lambda p: -len(p[1]))]

    def __call__(self, text: str) -> list[Rule]:
        """The rules that match: the longest phrase first, since it says most, and of equal ones the oldest."""
        text = folded(text) if self._rules else ""
        return [rule for rule, phrase, pattern in self._rules if phrase in text and pattern.search(text)]


def _whole(phrase: str) -> Any:
    import regex

    letter = rf"[\w--[_{UNSPACED}]]"
    starts, ends = (bool(regex.match(letter, end, regex.V1)) for end in (phrase[0], phrase[-1]))
    return regex.compile(f"(?<!{letter})" * starts + regex.escape(phrase) + f"(?!{letter})" * ends, regex.V1)
