"""The phrases of correspondence, such as "Kind regards" and "One for you", which say nothing of any subject."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache

from topotext.engine.files import ASSETS
from topotext.engine.topology.stop_words import all_stop_words
from topotext.engine.topology.tokens import Token, tokens_of

_LONGEST_COURTESY = 100
_MOST_WORDS_AFTER_COURTESY = 4
_FEWEST_NOTICE_WORDS = 4
_NOTICE_SHARE = 2 / 3


def phrases() -> list[str]:
    return [*_section("courtesies"), *_section("cover_notes"), *_section("notices")]


def has_content(line: str) -> bool:
    """Whether it has a word that is not a name, a number, an address, a stop word or a word of those phrases."""
    for number, token in enumerate(_words(line)):
        opens_sentence = not number and line[token.end : token.end + 1] != "," and not line.istitle()
        if token.word not in _common_words() and (opens_sentence or not line[token.start : token.end].istitle()):
            return True
    return False


def is_courtesy(line: str) -> bool:
    """Whether it is a greeting or a closing, perhaps with a name or a few common words after it."""
    words = list(_words(line)) if len(line) <= _LONGEST_COURTESY else []
    start = tuple(token.word for token in words)
    length = next((length for length in range(len(words), 0, -1) if start[:length] in _courtesies()), 0)
    return 0 < length >= len(words) - _MOST_WORDS_AFTER_COURTESY and all(
        token.word in _common_words() or line[token.start : token.end].istitle() for token in words[length:]
    )


def is_notice(line: str) -> bool:
    """Whether most of its content is in the words of the notices, such as a mail gateway's warning."""
    content = {token.word for token in _words(line)} - _common_words()
    return len(content & _notice_words()) >= max(_FEWEST_NOTICE_WORDS, _NOTICE_SHARE * len(content))


def _words(line: str) -> Iterator[Token]:
    if "@" in line:
        line = " ".join(" " * len(each) if "@" in each[1:] else each for each in line.split(" "))
    return (token for token in tokens_of(line) if token.word[0].isalpha() and not token.word[-1].isdigit())


@cache
def _courtesies() -> frozenset[tuple[str, ...]]:
    return frozenset(tuple(token.word for token in _words(phrase)) for phrase in _section("courtesies"))


@cache
def _common_words() -> frozenset[str]:
    listed = [*_section("courtesies"), *_section("cover_notes")]
    return all_stop_words() | {token.word for phrase in listed for token in _words(phrase)}


@cache
def _notice_words() -> frozenset[str]:
    return frozenset(token.word for phrase in _section("notices") for token in _words(phrase))


@cache
def _section(name: str) -> list[str]:
    listed = tomllib.loads((ASSETS / "correspondence.toml").read_text("utf-8"))[name]
    return re.split(r" / |\n", listed.strip())
