"""Whole words in scripts that have no spaces, such as Chinese, Japanese and Thai, to show to a person."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import pairwise

import regex

from topotext.engine.topology.tokens import UNSPACED, words_of

_RUN = regex.compile(rf"([{UNSPACED}][{UNSPACED}\p{{M}}ー]*)")
_GRAMMAR = regex.compile(r"\X|\p{Hiragana}{1,4}")
"""Single characters and short words in hiragana are mostly particles and endings."""
_FEWEST_PAIRS = 3
_SMALLEST_DICE = 0.6


def word_splitter(texts: Sequence[str]) -> Callable[[str], list[str]]:
    """From a text to its words. ICU's dictionaries split compounds, so two that mostly come together here are one."""
    if not find_spec("icu4py"):  # The light environment leaves out its 42 MB.
        return words_of
    runs = [_segments(run) for text in texts if not text.isascii() for run in _RUN.findall(text)]
    if not runs:
        return words_of
    words = Counter(word for run in runs for word in run)
    compounds = {
        (first, second)
        for (first, second), count in Counter(pair for run in runs for pair in pairwise(run)).items()
        if count >= _FEWEST_PAIRS and 2 * count >= _SMALLEST_DICE * (words[first] + words[second])
        if bool(_GRAMMAR.fullmatch(first)) == bool(_GRAMMAR.fullmatch(second))
    }

    def joined(run: str) -> Iterator[str]:
        left = _segments(run)[::-1]
        while left:
            word = left.pop()
            word += left.pop() if left and (word, left[-1]) in compounds else ""
            if not _GRAMMAR.fullmatch(word):
                yield word

    def split(text: str) -> list[str]:
        parts = enumerate(_RUN.split(text))
        return [word for index, part in parts for word in (joined(part) if index % 2 else words_of(part))]

    return split


def _segments(run: str) -> list[str]:
    from icu4py.breakers import WordBreaker

    return list(WordBreaker(run, "und"))
