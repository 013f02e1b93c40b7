"""The greeting above a message and the signature below it, found by their shape."""

import re
from collections.abc import Sequence
from itertools import pairwise

_MOST_LINES = 16
_MOST_CLOSING_WORDS = 5
_LONGEST_LINE = 120
_LONGEST_UNCASED = 12
_CONTACT = re.compile(r"\w@\w|\bwww\.|\d[\d ().-]{7}\d| \| ")
_NAME = re.compile(r"[^\W\d_]+\.?( [^\W\d_]+(['.-][^\W\d_]*)?){1,3}")
_COMMONEST = re.compile(r"Sent from my \w+( \w+)?|(Thanks|Cheers|Best),|((Best|Kind|Warm) [Rr]|R)egards,?")
"""For a run that has met no mail. Other closings are known by their shape, or because they recur."""
_COMMAS = (",", "，", "、")


def is_greeting(line: str, following: str) -> bool:
    """For the first line of a message that is signed: a few words and a comma, which end no sentence."""
    most_words = 5 if not following else 3 if line.istitle() else 0
    return line.endswith(_COMMAS) and len(line.split()) <= most_words and len(line) < 40


def signature_start(lines: Sequence[str], recurring: Sequence[bool]) -> int:
    """Where the signature begins: at `--`, or at a closing or a name above nothing but names, titles and addresses.

    It always has some content above it. With no signature, this is the number of lines.
    """
    filled = [at for at, line in enumerate(lines) if line]
    content = next((at for at in filled if not recurring[at] and not lines[at].endswith(_COMMAS)), None)
    # With no other content, a line that recurs may be the request.
    candidates = [at for at in filled[1:] if content is None or at > content][-_MOST_LINES:]
    start, has_contact = len(lines), False
    for at in reversed(candidates):
        line = lines[at]
        is_short = (
            len(line.split()) <= _MOST_CLOSING_WORDS and line[0].isalpha() and not line[0].islower() and ":" not in line
        )
        stands_apart = not lines[at - 1] or lines[at - 1].endswith((".", "?", "!"))
        closes = is_short and ((stands_apart and line.endswith(_COMMAS)) or (recurring[at] and content is not None))
        is_name = has_contact and not lines[at - 1] and line.istitle() and _NAME.fullmatch(line)
        if closes or is_name or _COMMONEST.fullmatch(line):
            start = at
        elif not (recurring[at] or _is_detail(line)):
            break
        has_contact |= bool(_CONTACT.search(line[:_LONGEST_LINE]))
    dashes = (
        at for at, below in pairwise(candidates) if lines[at] == "--" and (recurring[below] or _is_detail(lines[below]))
    )
    return min([start, *dashes])


def _is_detail(line: str) -> bool:
    """Whether it is like a name, a title or an address, and not like a sentence."""
    if len(line) > _LONGEST_LINE or line.endswith(("?", "!", "？", "！", "。")):
        return False
    words = [word for word in line.split() if word.rstrip(".,").isalpha()]
    if line.lower() == line.upper():  # A script with no capitals.
        return sum(map(str.isalpha, line)) <= _LONGEST_UNCASED
    if line.isupper():
        return len(words) < 4
    return len(words) < 2 or 2 * sum(word.islower() for word in words) <= len(words)
