"""Near copies: texts that have the same words but for their numbers, or but for a few.

MinHash with banding (Broder, 1997) finds them, in time and memory that grow with the number of words.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from xxhash import xxh3_64_intdigest

from topotext.engine.projects.row_matching import UNSPACED
from topotext.engine.tables.copies import composed

SIMILAR = 0.75
"""The least share of two texts' words that both have (their Jaccard index)."""
_BANDS, _BAND_WIDTH = 12, 4
_LIKELY = 0.55
"""Signatures that agree less than this are not worth comparing word by word."""
_TEXTS_A_CHUNK = 5_000
_CHARACTERS_READ = 3_000
_CODE = re.compile(r"(?<![!-~])[!-~]*?(?:[0-9]|\w@\w|://)[!-~]*", re.ASCII)
"""A number, reference, date or address."""
_WORD = re.compile(f"[{UNSPACED}]+|[^\\W_{UNSPACED}]+")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]{{4,}}")


def near_copies(texts: Sequence[str]) -> tuple[list[int], list[int]]:
    """Two numbers for each text. Those with the same words but for their codes share the first, and those that are
    linked by a chain of similar texts share the second. The groups do not depend on the order of the texts."""
    forms = np.empty(len(texts), np.uint64)
    signatures = np.empty((len(texts), _BANDS * _BAND_WIDTH), np.uint16)
    for start in range(0, len(texts), _TEXTS_A_CHUNK):
        chunk = slice(start, start + _TEXTS_A_CHUNK)
        words = [*map(_words, texts[chunk])]
        forms[chunk], signatures[chunk] = [xxh3_64_intdigest(b" ".join(each)) for each in words], _signatures(words)
    _, first, same = np.unique(forms, return_index=True, return_inverse=True)
    signatures, parents = signatures[first], list(range(len(first)))

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = at = parents[parents[at]]
        return at

    @lru_cache(_TEXTS_A_CHUNK)
    def word_set(at: int) -> set[bytes]:
        return set(_words(texts[first[at]]))

    for one, other in _candidates(signatures):
        if root(one) != root(other) and _are_similar(word_set(one), word_set(other)):
            parents[root(one)] = root(other)
    return same.tolist(), [root(at) for at in same.tolist()]


def _words(text: str) -> list[bytes]:
    """With a 0 for each code. In a script without spaces, every three characters in a row count as a word."""
    text, half = composed(text), _CHARACTERS_READ // 2
    plain = _CODE.sub(" 0 ", (text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}").casefold())
    if not plain.isascii():
        plain = _UNSPACED_RUN.sub(lambda run: " ".join(run[0][at : at + 3] for at in range(len(run[0]) - 2)), plain)
    words = _WORD.findall(plain)
    # A text with no word, such as a number or an emoji, is a copy only of itself.
    return (" ".join(words) if {*words} - {"0"} else text).encode(errors="replace").split() or [b""]


def _signatures(words: Sequence[list[bytes]]) -> np.ndarray:
    """Two texts agree in a column with a chance that is their Jaccard index."""
    hashes = np.fromiter(map(xxh3_64_intdigest, chain.from_iterable(words)), np.uint64)
    starts = np.cumsum([0, *map(len, words[:-1])])
    factors = (np.uint64(xxh3_64_intdigest(b"", seed) | 1) for seed in range(_BANDS * _BAND_WIDTH))
    return np.array([np.minimum.reduceat(hashes * factor, starts) >> np.uint64(24) for factor in factors], np.uint16).T


def _candidates(signatures: np.ndarray) -> Iterator[tuple[int, int]]:
    """Of the texts that agree in a whole band, each with the one before it, so that the pairs stay few."""
    for band in signatures.view(np.uint64).T:
        order = np.argsort(band, kind="stable")
        agreeing = np.flatnonzero(band[order[1:]] == band[order[:-1]])
        for start in range(0, len(agreeing), _TEXTS_A_CHUNK):
            at = agreeing[start : start + _TEXTS_A_CHUNK]
            at = at[(signatures[order[at]] == signatures[order[at + 1]]).mean(1) >= _LIKELY]
            yield from zip(order[at].tolist(), order[at + 1].tolist(), strict=True)


def _are_similar(one: set[bytes], other: set[bytes]) -> bool:
    return len(one & other) >= SIMILAR * len(one | other)
