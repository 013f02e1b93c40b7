"""The earlier messages that a mail quotes. quotequail knows how mail programs introduce them, in several languages."""

import re
from collections.abc import Sequence
from functools import lru_cache

import quotequail

from topotext.engine.records.tickets import Aside

_LONGEST_INTRODUCTION = 250
_MOST_HEADERS = 14
_HEADER = re.compile(r"\*?([-\w ]{1,20}):")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)|\d[/.]\d\d?[/.]\d\d|\d:\d\d")
_TIME, _ADDRESS = re.compile(r"\d:\d\d"), re.compile(r"\w@\w")
# quotequail calls every message with headers a forward, Outlook's replies included.
_FORWARD_MARK = re.compile("forward|weitergeleitet|transféré|réexpédié|reenviado|doorgestuurd|vidarebef|пересыл", re.I)
_FORWARD_SUBJECT = re.compile(r"(fwd?|wg|tr|rv|enc)\s?:", re.I)


def quoted_lines(lines: Sequence[str]) -> list[Aside | None]:
    """Which lines are quoted, or introduce a quotation. A forwarded message is content, and loses only its headers."""
    bare = [line.lstrip("> ")[:_LONGEST_INTRODUCTION] for line in lines]
    asides: list[Aside | None] = []
    next_is_forwarded = bool(_FORWARD_SUBJECT.match(bare[0]))
    below_reply = marked_is_content = False
    while (at := len(asides)) < len(lines):
        marked = lines[at].startswith(">") and not lines[at].startswith(">>> ")  # The latter is Python's prompt.
        above_marked = not marked and next(filter(None, lines[at + 1 : at + 3]), "").startswith(">")
        if count := _attribution(bare, at) or int(above_marked and _is_undated_attribution(bare[at])):
            asides += ["header"] * count
            following = next((line for line in lines[at + count : at + count + 3] if line), "")
            below_reply |= not marked and not following.startswith(">")
            marked_is_content = False
        elif headers := _headers(bare, at):
            count, subject = headers
            forwarded = not below_reply and (next_is_forwarded or bool(_FORWARD_MARK.search(bare[at])))
            below_reply |= not (forwarded or marked)
            next_is_forwarded, marked_is_content = False, forwarded
            own: Aside | None = None if forwarded else "quoted"
            asides += [own if subject and line.endswith(subject) else "header" for line in bare[at : at + count]]
        else:
            asides.append("quoted" if below_reply or (marked and not marked_is_content) else None)
            if lines[at] and not marked:  # After "It says:", the writer is showing something, such as an error.
                marked_is_content = lines[at].endswith(":")
    return asides


def _attribution(lines: Sequence[str], at: int) -> int:
    """How many lines from here say "On DATE, NAME wrote:", which a mail program may have wrapped."""
    if _is_attribution(lines[at]):
        return 1
    wrapped = lines[at : at + 2]
    return 2 * (_DATE.search(lines[at]) is not None and _is_attribution(" ".join(wrapped)) and _is_ending(wrapped[-1]))


def _is_undated_attribution(line: str) -> bool:
    return line.endswith(":") and (line.endswith(" wrote:") or (quotequail.unwrap(line) or {}).get("type") == "reply")


def _is_ending(line: str) -> bool:
    return bool(line) and not _is_attribution(line) and (len(line.split()) < 4 or "@" in line)


def _is_attribution(line: str) -> bool:
    """A date, and either a known wording or a time and an address, which say as much in any language."""
    if not line.endswith((":", "：")) or not (_DATE.search(line) or "@" in line):
        return False
    return bool(_TIME.search(line) and _ADDRESS.search(line)) or (quotequail.unwrap(line) or {}).get("type") == "reply"


def _headers(lines: Sequence[str], at: int) -> tuple[int, str] | None:
    """How many lines from here are a message's headers, with the mark above them, and its subject."""
    first, found = lines[at], {}
    has_mark = (first.startswith(("--", "__")) or first.endswith(":")) and _is_mark(first)
    end = start = at + has_mark
    for index, line in enumerate(lines[start : start + _MOST_HEADERS], start):
        header = _HEADER.match(line)
        if header and (kind := _header_kind(header[1])):
            found[kind], end = line[header.end() :].strip("* "), index + 1
        elif not (found or has_mark) or (line and not (header and lines[index - 1])):
            break
    # "From: Paris" and "To: Rome" are no headers, and a bare rule introduces nothing.
    if "from" in found and len(found) > 1 and ("subject" in found or "@" in found["from"] or has_mark):
        return end - at, found.get("subject", "")
    return (1, "") if has_mark and first.strip("_") else None


@lru_cache(1024)
def _is_mark(line: str) -> bool:
    """Such as "-----Original Message-----"."""
    return quotequail.unwrap(line) == {"type": "forward"}


@lru_cache(1024)
def _header_kind(name: str) -> str | None:
    """The English name of a mail header."""
    return next((kind for kind, value in (quotequail.unwrap(f"Bcc: y\n{name}: x") or {}).items() if value == "x"), None)
