"""The greeting above a message and the signature below it, found by their words and their shape."""

import re
from collections.abc import Sequence
from itertools import takewhile

from topotext.engine.mail.phrases import is_courtesy
from topotext.engine.records.tickets import Aside

_MOST_LINES = 16
_MOST_CLOSING_WORDS = 5
_LONGEST_LINE = 120
_LONGEST_UNCASED = 12
_CONTACT = re.compile(r"\w@\w|\bwww\.|\d[\d ().-]{7}\d| \| ")
_NAME = re.compile(r"[^\W\d_]+\.?( [^\W\d_]+(['.-][^\W\d_]*)?){0,3}")
_POSTSCRIPT = re.compile(r"(P\.? ?)+[SD]\b", re.IGNORECASE)
_COMMAS = (",", "，", "、", "،")


def greeting_and_signature(lines: Sequence[str], recurring: Sequence[bool]) -> list[Aside | None]:
    """For one message. A signature is a closing with the names, titles and addresses below it, up to a sentence."""
    asides: list[Aside | None] = [None] * len(lines)
    filled = [at for at, line in enumerate(lines) if line.strip()]
    body = list(filled)
    while body and is_courtesy(lines[body[0]].strip()):
        asides[body.pop(0)] = "greeting"
    if body and body != filled and _is_signature([lines[at] for at in body], [recurring[at] for at in body]):
        return [aside or ("signature" if at in body else None) for at, aside in enumerate(asides)]
    # In a language whose phrases are not listed, a greeting is a few words and a comma above a signed message.
    may_greet = body == filled and len(body) > 1 and _is_phrase(lines[body[0]].strip())
    candidates, is_signed = body[1 + may_greet :][-_MOST_LINES:], False
    for number, at in enumerate(candidates):
        below = list(takewhile(lambda each: not _POSTSCRIPT.match(lines[each].strip()), candidates[number + 1 :]))
        details = list(takewhile(lambda each: recurring[each] or is_detail(lines[each].strip()), below))
        is_stated = lines[at] == "-- "  # RFC 3676.
        if is_stated or _closes(lines[at - 1].strip(), lines[at].strip(), [lines[each].strip() for each in details]):
            is_signed = True
            for each in [at, *(below if is_stated else details)]:
                asides[each] = "signature"
    if may_greet and is_signed:
        asides[body[0]] = "greeting"
    return asides


def _is_signature(lines: Sequence[str], recurring: Sequence[bool]) -> bool:
    """Whether all that follows a message's courtesies is a signature, so that the last of them was its closing."""
    if len(lines) > _MOST_LINES or any(_POSTSCRIPT.match(line.strip()) for line in lines):
        return False
    are_details = all(recurs or is_detail(line.strip()) for line, recurs in zip(lines, recurring, strict=True))
    return lines[0] == "-- " or (_is_name(lines[0].strip()) and are_details)


def _closes(above: str, line: str, details: Sequence[str]) -> bool:
    """A courtesy, a rule above details, a few words and a comma above a name, or a name above a way to reach it."""
    if is_courtesy(line) or (line == "--" and details):
        return True
    if not details or (above and not above.endswith((".", "?", "!"))):
        return False
    if _is_phrase(line):
        return _is_name(details[0]) and not (" " in line and line.istitle())
    return not above and " " in line and _is_name(line) and any(_CONTACT.search(each) for each in details)


def _is_phrase(line: str) -> bool:
    return line.endswith(_COMMAS) and len(line.split()) <= _MOST_CLOSING_WORDS and len(line) < 40


def _is_name(line: str) -> bool:
    return line.istitle() and bool(_NAME.fullmatch(line))


def is_detail(line: str) -> bool:
    """Whether it is like a name, a title or an address, and not like a sentence."""
    if len(line) > _LONGEST_LINE or line.endswith(("?", "!", "？", "！", "。")):
        return False
    words = [word for word in line.split() if word.rstrip(".,").isalpha()]
    if line.lower() == line.upper():  # A script with no capitals.
        return sum(map(str.isalpha, line)) <= _LONGEST_UNCASED
    if line.isupper():
        return len(words) < 3
    return len(words) < 2 or 2 * sum(word.islower() for word in words) < len(words)
