"""The lines that recur across a file, such as disclaimers and the fixed words of a form."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from topotext.engine.records.tickets import Line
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


def find_recurring(texts: Sequence[Sequence[Line]]) -> tuple[frozenset[int], frozenset[int]]:
    """The keys of the lines and templates that recur, and of those that nearly every text has.

    A message counts once, however many replies quote it, so only a line that different messages share recurs.
    """
    messages = [
        [(aside, [line.text for line in run]) for aside, run in groupby(each, attrgetter("aside"))] for each in texts
    ]
    seen = {text_key(" ".join(lines)) for own in messages for aside, lines in own if aside != "quoted"}
    in_texts, in_messages = Counter[int](), Counter[int]()
    for own in messages:
        keys, counted = set[int](), set[int]()
        for aside, lines in own:
            found, message = (
                {key(line) for line in lines for key in (line_key, template_key)},
                text_key(" ".join(lines)),
            )
            keys |= found
            if aside != "quoted" or message not in seen:
                counted |= found
            seen.add(message)
        in_texts.update(keys)
        in_messages.update(counted)
    fewest = max(_FEWEST_TEXTS, _SMALLEST_SHARE * len(texts))
    constant = frozenset(key for key, count in in_texts.items() if count >= max(fewest, _NEARLY_ALL * len(texts)))
    return constant | {key for key, count in in_messages.items() if count >= fewest}, constant
