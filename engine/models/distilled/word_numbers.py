"""Many texts as their words' numbers. Making a string of each word would cost several times as much."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topotext.engine.topology.tokens import words_of

_SPACE, _LETTER, _MARK, _JOINER, _HASH = range(5)
_SPECIAL = {"_": _LETTER, "'": _JOINER, "-": _JOINER, "#": _HASH}
_KINDS = bytes(
    _SPACE if each.isspace() else _LETTER if each.isalnum() else _SPECIAL.get(each, _MARK)
    for each in map(chr, range(256))
)
_KEY_BYTES = 16
_MASKS = np.array([b"\xff" * length for length in range(_KEY_BYTES + 1)]).view(np.uint64).reshape(-1, 2)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SLOT_BITS = 19


class Tokens(NamedTuple):
    numbers: np.ndarray
    """Each text's are together and in order. Those of `unmet` follow the vocabulary's."""
    rows: np.ndarray
    """The text of each."""
    unmet: list[str]
    """The distinct words that the vocabulary lacks."""
    truncated: np.ndarray


class WordNumbers:
    """A hash table in NumPy finds a short ASCII word by its bytes. Whatever it misses is looked up in `numbers`.

    Word 0 stands for none. Where words share a slot, the earlier one has it.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.numbers = {word: number for number, word in enumerate(words) if number}
        short = [word if len(word) < _KEY_BYTES and word.isascii() else "" for word in words]
        self._keys = np.array(short, f"S{_KEY_BYTES}").view(np.uint64).reshape(-1, 2)
        self._table = np.zeros(1 << _SLOT_BITS, np.int32)
        slots, firsts = np.unique(_slots(self._keys), return_index=True)
        self._table[slots] = firsts

    def __call__(self, texts: Sequence[str], limit: int) -> Tokens:
        """The first `limit` of each text's `words_of`."""
        others = [row for row, text in enumerate(texts) if len(text) > limit or not text.isascii()]
        plain, truncated = list(texts), np.zeros(len(texts), bool)
        for row in others:
            plain[row] = ""
        joined = " ".join(["", *plain, " " * _KEY_BYTES]).lower()
        starts, ends = _spans(content := joined.encode())
        numbers = self._from_table(content, starts, ends)
        text_ends = np.cumsum(np.fromiter(map(len, plain), np.int64, len(plain)) + 1)
        counts = np.diff(np.searchsorted(starts, text_ends), prepend=0).tolist()

        missed = numbers == 0
        words = [joined[start:end] for start, end in zip(starts[missed].tolist(), ends[missed].tolist(), strict=True)]
        for row in others:
            own = words_of(texts[row], limit + 1)
            truncated[row] = len(own) > limit
            words += own[:limit]
            counts.append(min(len(own), limit))
        unmet: dict[str, int] = {}
        known, first = self.numbers.get, len(self._keys)
        numbers = np.concatenate([numbers, np.zeros(sum(counts) - len(numbers), np.int64)])
        numbers[numbers == 0] = [known(word) or unmet.setdefault(word, first + len(unmet)) for word in words]
        return Tokens(numbers, np.repeat(np.array([*range(len(texts)), *others], int), counts), list(unmet), truncated)

    def _from_table(self, content: bytes, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Each token's number, or 0."""
        windows = np.ndarray(len(content) - _KEY_BYTES + 1, f"V{_KEY_BYTES}", content, strides=(1,))
        keys = windows[starts].view(np.uint64).reshape(-1, 2) & _MASKS.take(ends - starts, 0, mode="clip")
        numbers = self._table.take(_slots(keys))
        differences = self._keys.take(numbers, 0) ^ keys
        return numbers * ((differences[:, 0] | differences[:, 1]) == 0)


def _spans(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The start and end of each token, as `words_of` has them, in ASCII that begins and ends with a space."""
    kinds = np.frombuffer(content.translate(_KINDS), np.uint8)
    is_letter, is_filled = kinds == _LETTER, kinds != _SPACE
    in_word = is_letter.copy()
    in_word[1:-1] |= (kinds[1:-1] == _JOINER) & is_letter[:-2] & is_letter[2:]
    is_cut = ~((in_word[:-1] & in_word[1:]) | ((kinds[:-1] == _HASH) & is_letter[1:]))
    return np.flatnonzero(is_cut & is_filled[1:]) + 1, np.flatnonzero(is_cut & is_filled[:-1]) + 1


def _slots(keys: np.ndarray) -> np.ndarray:
    return ((keys[:, 0] ^ keys[:, 1] * _MIXER) * _MIXER >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
