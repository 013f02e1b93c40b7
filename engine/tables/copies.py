"""When two texts are copies of one."""

from collections import defaultdict
from collections.abc import Iterable
from unicodedata import is_normalized, normalize

from xxhash import xxh3_64_intdigest


def composed(text: str) -> str:
    """With é as one character, where macOS writes an e and an accent."""
    return normalize("NFC", text)


def plain_form(text: str) -> str:
    """What is left of a text when case, spacing and Unicode's normal form are ignored."""
    return _folded(composed(text))


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def text_key(text: str, seed: int = 0) -> int:
    """A number that copies of a text share. Sorting by it is a shuffle that the seed decides."""
    return written_key(composed(text), seed)


def written_key(text: str, seed: int = 0) -> int:
    """The `text_key` without composing, for comparing with keys that formats 1 to 3 may have stored."""
    return xxh3_64_intdigest(_folded(text).encode(errors="replace"), seed)


def split_keys(texts: Iterable[str], seed: int) -> list[int]:
    """Copies share one. It is the `written_key` of one of them, so that decomposed data splits as it always has."""
    keys, spellings = [], defaultdict(set)
    for text in texts:
        keys.append(written_key(text, seed))
        if not is_normalized("NFC", text):
            spellings[text_key(text, seed)].add(keys[-1])
    also_composed = spellings.keys() & keys
    shared = {each: key if key in also_composed else min(its) for key, its in spellings.items() for each in its}
    return [shared.get(key, key) for key in keys]
