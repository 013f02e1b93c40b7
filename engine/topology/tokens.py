"""Lower-cased words and punctuation marks, in any script."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

_ASCII = re.compile(r"#?\w++(?:['-]\w++)*+|[^\w\s]")
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_FULL_STOPS = frozenset(".!?。！？")


class Token(NamedTuple):
    word: str
    start: int
    end: int


@cache
def _any_script() -> Any:
    """As `_ASCII`, with marks kept in their word. Kana go in runs; whatever else has no spaces goes by grapheme."""
    import regex

    letter = rf"[\w--[{UNSPACED}]]"
    kana = r"\p{Katakana}[\p{Katakana}\p{M}ー]*|\p{Hiragana}[\p{Hiragana}\p{M}ー]*"
    return regex.compile(rf"#?{letter}++(?:['’-]{letter}++)*+|{kana}|(?![\s\x1c-\x1f])\X", regex.V1)


def clean_text(text: str) -> str:
    """The text as a model reads it: no outer spaces, and no lone surrogate, which no library can encode."""
    return text.strip().encode(errors="replace").decode()


def tokens_of(text: str) -> Iterator[Token]:
    for match in (_ASCII if text.isascii() else _any_script()).finditer(text):
        yield Token(_plain(match[0]), *match.span())


def words_of(text: str, limit: int | None = None) -> list[str]:
    """The tokens without their spans, or the first `limit` of them."""
    if limit is not None and len(text) > limit:
        return [token.word for token in islice(tokens_of(text), limit)]
    return _ASCII.findall(text.lower()) if text.isascii() else list(map(_plain, _any_script().findall(text)))


def _plain(word: str) -> str:
    return word.lower() if word.isascii() else unicodedata.normalize("NFC", word.lower()).replace("’", "'")


def without_words(text: str, words: Collection[str]) -> str:
    """The text as a person would leave it after deleting every occurrence of these words."""
    kept, position = [], 0
    for token in tokens_of(text):
        if token.word in words:
            kept.append(text[position : token.start])
            position = token.end
            # The sentences stay apart, or a full stop would seem to be what the answer rests on.
            if token.word in _FULL_STOPS and (text[position : position + 1] == " " or not token.word.isascii()):
                kept[-1] = kept[-1].rstrip(" ") + "\n\n"
    kept.append(text[position:])
    result = [kept[0]]
    for part in filter(None, kept[1:]):
        before = result[-1][-1:]
        if before.isspace():
            part = part.lstrip(" ")
        elif before.isascii() and before.isalnum() and part[0].isalnum():
            part = " " + part  # Taking the comma from "a,b" must not make the new word "ab".
        if part:
            result.append(part)
    return "".join(result).strip()
