"""The lines that recur across a file, such as disclaimers and the fixed words of a form."""

from collections import Counter
from collections.abc import Sequence

from topotext.engine.tables.copies import text_key

_FEWEST_TEXTS = 3
_SMALLEST_SHARE = 0.005
_NEARLY_ALL = 0.8


def line_key(line: str) -> int:
    """A hash that ignores case and spacing."""
    return text_key(line)


def template_key(line: str) -> int:
    """A hash that also ignores names and numbers, so that it is the same for each "Enquiry 17 from Ann Lee".

    A form's answer, such as "Product: Card", keeps them.
    """
    if ": " in line:
        return line_key(line)
    first, *others = line.split() or [""]
    fixed = (word for word in others if word == word.lower() and "@" not in word and not any(map(str.isdigit, word)))
    return text_key(" ".join([first, *fixed]), seed=1)


def find_recurring(texts: Sequence[Sequence[str]]) -> tuple[frozenset[int], frozenset[int]]:
    """The keys of the lines and templates that recur, and of those that nearly every text has."""
    counts = Counter(
        key for lines in texts for key in {each(line) for line in lines for each in (line_key, template_key)}
    )
    fewest = max(_FEWEST_TEXTS, _SMALLEST_SHARE * len(texts))
    recurring = frozenset(key for key, count in counts.items() if count >= fewest)
    return recurring, frozenset(key for key in recurring if counts[key] >= _NEARLY_ALL * len(texts))
