"""The earlier messages that a mail quotes. quotequail knows how mail programs introduce them, in several languages."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import quotequail

from topotext.engine.mail.signatures import is_detail
from topotext.engine.records.tickets import Aside

_LONGEST_INTRODUCTION = 250
_MOST_WRAPPED = 3
_MOST_HEADERS = 14
_FEWEST_UNLISTED_HEADERS = 4
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]")  # Mostly marks of writing direction.
_HEADER = re.compile(r"\*?([^\d:.,!?<>@*]{1,20}?) ?:")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)|\d[/.]\d\d?[/.]\d\d")
_TIME, _ADDRESS, _MAILBOX = re.compile(r"\d:\d\d"), re.compile(r"\w@\w"), re.compile(r"@[^<>]+[>\]]")
_RULED = re.compile(r"-{3,} ?(.+?) ?-{3,}")
# quotequail calls every message with headers a forward, Outlook's replies included.
_FORWARD_MARK = re.compile("forward|weitergeleitet|transféré|réexpédié|reenviado|doorgestuurd|vidarebef|пересыл", re.I)
_SUBJECT_PREFIX = re.compile(r"(?<!\w)(?:re|aw|sv|antw|(fwd?|wg|tr|rv|enc|doorst|转发|転送)) ?:", re.I)


def quoted_lines(lines: Sequence[str]) -> list[Aside | None]:
    """Which lines are quoted, and which introduce a message. A forwarded message is not a quotation."""
    bare = list(map(_normalised, lines))
    attributions, prefix = _attributions(lines, bare), _SUBJECT_PREFIX.search(bare[0])
    asides: list[Aside | None] = []
    is_forward = bool(prefix and prefix[1])
    below_reply = marked_is_content = False
    while (at := len(asides)) < len(lines):
        marked = _is_marked(lines[at])
        count, subject, starts_message = (attributions[at], "", True) if at in attributions else _headers(bare, at)
        if count:
            is_quoted = below_reply or (marked and not marked_is_content and at > 0 and bool(asides[-1]))
            is_forward |= not is_quoted and at not in attributions and bool(_FORWARD_MARK.search(bare[at]))
            below_reply |= starts_message and not (is_forward or marked or _is_above_marked(lines, at + count))
            marked_is_content = is_forward
            own: Aside | None = "quoted" if below_reply or (marked and not is_forward) else None
            asides += [own if subject and line.endswith(subject) else "header" for line in bare[at : at + count]]
        else:
            asides.append("quoted" if below_reply or (marked and not marked_is_content) else None)
            if lines[at] and not marked:  # After "It says:", the writer is showing something, such as an error.
                marked_is_content = is_forward or bare[at].endswith(":")
    return asides


def has_reply_prefix(subject: str) -> bool:
    """Such as "Re:" or "Fwd:", after which the words are somebody else's."""
    return bool(_SUBJECT_PREFIX.search(_normalised(subject)))


def _normalised(line: str) -> str:
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", line.lstrip("> ")[:_LONGEST_INTRODUCTION])).strip()


def _is_marked(line: str) -> bool:
    return line.startswith(">") and not line.startswith(">>> ")  # The latter is Python's prompt.


def _is_above_marked(lines: Sequence[str], following: int) -> bool:
    return _is_marked(next(filter(None, lines[following : following + 3]), ""))


def _attributions(lines: Sequence[str], bare: Sequence[str]) -> dict[int, int]:
    """Where "On DATE, NAME wrote:" starts, and how many lines a mail program has wrapped it over."""
    found: dict[int, int] = {}
    floor = 0
    for end, last in enumerate(bare, 1):
        if not last:
            floor = end
        elif last.endswith((":", "---")):
            above_marked = not _is_marked(lines[end - 1]) and _is_above_marked(lines, end)
            joined = {start: " ".join(bare[start:end]) for start in range(max(end - _MOST_WRAPPED, floor), end)}
            starts = [start for start in reversed(joined) if _is_attribution(joined[start], above_marked)]
            if starts:
                start = next((start for start in starts if _is_whole(joined[start])), starts[0])
                found[start], floor = end - start, end
    return found


def _is_attribution(line: str, above_marked: bool) -> bool:
    """People write such lines too, as in "At 10:15 I got this from a@example.org:", but not with all these details."""
    date, time, address = _DATE.search(line), _TIME.search(line), _ADDRESS.search(line)
    if above_marked:
        return bool(date and (time or address)) or _is_worded(line)
    return bool(date and ((time and _MAILBOX.search(line)) or ((time or address) and _is_worded(line))))


def _is_whole(attribution: str) -> bool:
    """If not, its date or its sender may be on the line above."""
    return _is_known_wording(attribution) or bool(_DATE.search(attribution) and _MAILBOX.search(attribution))


def _is_worded(line: str) -> bool:
    """quotequail expects "On DATE" first, but some programs give the date last, or none."""
    return line.endswith(" wrote:") or " wrote on " in line or _is_known_wording(line)


def _is_known_wording(line: str) -> bool:
    ruled = _RULED.fullmatch(line)
    return (quotequail.unwrap(f"{ruled[1]}:" if ruled else line) or {}).get("type") == "reply"


def _headers(lines: Sequence[str], at: int) -> tuple[int, str, bool]:
    """How many lines from here are headers, with the mark above them; the subject; and whether a message starts.

    A web form names its sender and subject too. But a mail program also gives the date or a mark, and does not go on
    to a field with a sentence in it.
    """
    first, found = lines[at], {}
    has_mark = (first.startswith(("--", "__")) or first.endswith(":")) and _is_mark(first)
    end = start = at + has_mark
    for index, line in enumerate(lines[start : start + _MOST_HEADERS], start):
        header = _HEADER.match(line)
        if header and (kind := _header_kind(header[1])):
            found[kind], end = line[header.end() :].strip("* "), index + 1
        elif not (found or has_mark) or (line and not (header and lines[index - 1])):
            break
    if "date" not in found and (unlisted := _headers_by_shape(lines, at)):
        return unlisted
    # "From: Paris" and "To: Rome" are no headers, and a bare rule introduces nothing.
    if "from" in found and len(found) > 1 and ("subject" in found or "@" in found["from"] or has_mark):
        is_form = not all(map(is_detail, _field_values(lines, end)))
        return end - at, found.get("subject", ""), has_mark or (len(found) > 2 and "date" in found and not is_form)
    return int(has_mark and bool(first.strip("_"))), "", True


def _headers_by_shape(lines: Sequence[str], at: int) -> tuple[int, str, bool] | None:
    """In any language, headers are fields above a message: first a name with its address, and soon a date and time."""
    start = at + bool(_RULED.fullmatch(lines[at]))
    if start == len(lines) or not _MAILBOX.search(lines[start]) or (start and _HEADER.match(lines[start - 1])):
        return None
    values = _field_values(lines, start)
    end = start + len(values)
    is_dated = any(_DATE.search(value) and _TIME.search(value) for value in values[1:3])
    if len(values) < _FEWEST_UNLISTED_HEADERS or not is_dated or not any(lines[end : end + 3]):
        return None
    subject = next((value for value in reversed(values) if not (_ADDRESS.search(value) or _TIME.search(value))), "")
    return end - at, subject, True


def _field_values(lines: Sequence[str], start: int) -> list[str]:
    """Of the lines from here that have the form "Name: value"."""
    fields = takewhile(bool, map(_HEADER.match, lines[start : start + _MOST_HEADERS]))
    return [field.string[field.end() :].strip("* ") for field in fields if field]


@lru_cache(1024)
def _is_mark(line: str) -> bool:
    """Such as "-----Original Message-----", or a rule around any words for a forward."""
    return quotequail.unwrap(line) == {"type": "forward"} or bool(_RULED.fullmatch(line) and _FORWARD_MARK.search(line))


@lru_cache(1024)
def _header_kind(name: str) -> str | None:
    """The English name of a mail header."""
    name = {"envoyé": "date"}.get(name.lower(), name)  # French Outlook's, which quotequail lacks.
    return next((kind for kind, value in (quotequail.unwrap(f"Bcc: y\n{name}: x") or {}).items() if value == "x"), None)
