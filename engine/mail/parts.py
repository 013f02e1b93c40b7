"""A ticket as the parts that a model reads one by one: the main text, each message, and the boilerplate."""

import re
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from topotext.engine.mail.phrases import has_content
from topotext.engine.records.tickets import Ticket

MESSAGE_WEIGHT = 0.25
"""Of each message in a main text that has several, such as a forward and the note above it. The main text's is 1."""
NOTE_WEIGHT = 4.0
"""The most for such a note, where it has content. People forward a receipt to ask about it, so the note can win."""
BOILERPLATE_WEIGHT = 0.01
_QUOTED_WEIGHT = 0.06
"""Of the latest quoted message. Each one before it has half as much as the next."""
_MOST_MESSAGES = 3
"""With full weight, and as many that are quoted. The last of each takes in any others."""
_QUOTE_MARKS = re.compile(r"^\s*+((?!>>> )[>\s]+)?")


class Part(NamedTuple):
    text: str
    weight: float = 1.0
    """From the structure alone, before any evidence."""
    starts: tuple[tuple[int, int], ...] = ((0, 0),)
    """Where each of its lines starts: in this text, and in the ticket's."""

    def span_in_ticket(self, span: tuple[int, int]) -> tuple[int, int]:
        return self._in_ticket(span[0]), self._in_ticket(span[1] - 1) + 1

    def _in_ticket(self, offset: int) -> int:
        here, there = self.starts[bisect_right(self.starts, offset, key=lambda each: each[0]) - 1]
        return there + offset - here


def line_parts(ticket: Ticket) -> list[tuple[float, int]]:
    """For each line, its part's weight and number. Headers and signatures end a message, and a blank line goes with
    the line above it."""
    parts: list[tuple[float, int]] = [(MESSAGE_WEIGHT, 0)] * ticket.has_subject
    numbers, has_ended = {None: -1, "quoted": -1}, {None: True, "quoted": True}
    for line in ticket.lines[ticket.has_subject :]:
        if parts and not line.text.strip("> \t"):
            parts.append(parts[-1])
        elif line.aside in numbers:
            number = numbers[line.aside] = min(numbers[line.aside] + has_ended[line.aside], _MOST_MESSAGES - 1)
            has_ended[line.aside] = False
            parts.append((_QUOTED_WEIGHT / 2**number if line.aside else MESSAGE_WEIGHT, number))
        else:
            has_ended |= dict.fromkeys(has_ended, True) if line.aside in ("header", "signature") else {}
            parts.append((BOILERPLATE_WEIGHT, 0))
    return parts


def parts_of(ticket: Ticket) -> list[Part]:
    """The main text first, and none blank. Each starts with the subject, if there is one, and has no `>` marks."""
    if not any(line.aside for line in ticket.lines):
        text = ticket.text
        return [Part(text.strip(), 1, ((0, len(text) - len(text.lstrip())),))] * bool(text.strip())
    lines, end = [], 0
    for line in ticket.lines:
        text, end = _QUOTE_MARKS.sub("", line.text), end + len(line.text) + 1
        lines.append((text, end - 1 - len(text)))
    subject, main, by_part = lines[: ticket.has_subject], [], defaultdict(list)
    for each, part in list(zip(lines, line_parts(ticket), strict=True))[ticket.has_subject :]:
        by_part[part].append(each)
        main += [each] * (part[0] == MESSAGE_WEIGHT)
    others = [(weight, own) for (weight, _), own in by_part.items() if any(text for text, _ in own)]
    if sum(weight == MESSAGE_WEIGHT for weight, _ in others) < 2:
        others = [(weight, own) for weight, own in others if weight != MESSAGE_WEIGHT]
    others.sort(key=lambda each: -each[0])
    if others and others[0][0] == MESSAGE_WEIGHT and _starts_with_note(ticket):
        others[0] = NOTE_WEIGHT, others[0][1]
    parts = [(1.0, main), *others]
    return [_joined([*subject, *own], weight) for weight, own in parts if any(text for text, _ in own)]


def _starts_with_note(ticket: Ticket) -> bool:
    """Whether words with content stand above the first headers, and more of the main text below them."""
    body = ticket.lines[ticket.has_subject :]
    end = next((at for at, line in enumerate(body) if line.aside == "header"), 0)
    return all(any(not line.aside and has_content(line.text) for line in side) for side in (body[:end], body[end:]))


def _joined(lines: list[tuple[str, int]], weight: float) -> Part:
    first = next(at for at, (text, _) in enumerate(lines) if text)
    starts, offset = [], 0
    for text, start in lines[first:]:
        starts.append((offset, start))
        offset += len(text) + 1
    return Part("\n".join(text for text, _ in lines[first:]).rstrip(), weight, tuple(starts))
