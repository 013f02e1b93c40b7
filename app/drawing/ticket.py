"""A mail or a ticket as a person reads it, for the screens where it is labelled."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from topotext.app.drawing.palette import Palette, background_tint
from topotext.app.drawing.text import cut, paragraph, plain, visible
from topotext.engine.mail.phrases import is_notice
from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.tickets import Line, Ticket
from topotext.engine.wording import counted

_ASIDE_NAMES = {
    "quoted": "quoted reply",
    "header": "mail header",
    "greeting": "greeting",
    "signature": "signature",
    "recurring": "recurring text",
}
_MOST_CHARACTERS = 20_000
_MOST_PREVIEWED = 50_000
_LONGEST_DETAIL = 40


class TicketLines(NamedTuple):
    lines: list[Text]
    scroll: int
    """How many of the body's lines are above those shown."""


def describe_aside(lines: Sequence[Line]) -> str:
    names = dict.fromkeys(_ASIDE_NAMES[line.aside] for line in lines if line.aside)
    return ", ".join(names)


@lru_cache(512)
def preview(text: str) -> str:
    """For a list, where a text has one line: the request first, notices last, and no markup, greeting or blank."""
    main = Preparation(enabled=True).main_text(text[:_MOST_PREVIEWED])
    return "\n".join(sorted(filter(str.strip, main.splitlines()), key=is_notice)) if "\n" in main else main


def draw_ticket(
    ticket: Ticket,
    details: Mapping[str, str],
    width: int,
    height: int,
    palette: Palette,
    scroll: int | None = None,
    unfold: bool = False,
) -> TicketLines:
    """The subject and the row's other columns, and under them as much of the body as fits.

    What weighs less is dimmed, and folded where room is short. With no `scroll`, the marked sentence is in view.
    """
    marked = list(_marked(ticket, palette))
    head = paragraph(marked.pop(0)[1], width, 2 if height > 5 else 1) if ticket.has_subject else []
    if details and height > len(head) + 2:
        named = (
            f"{name} {value[:_LONGEST_DETAIL]}{'…' * (len(value) > _LONGEST_DETAIL)}" for name, value in details.items()
        )
        head += paragraph(plain(" · ".join(named), palette.secondary), width, 2 if height > 9 else 1)
    head += [Text()] * (bool(head) and height > 9)
    room = max(height - len(head), 1)
    body, first_marked = _body(marked, width, palette, folded=False)
    if len(body) > room and not unfold:
        body, first_marked = _body(marked, width, palette, folded=True)
    if scroll is None:
        scroll = 0 if first_marked < room - 2 else first_marked - (room > 2)
    scroll = max(0, min(scroll, len(body) - room))
    shown = body[scroll : scroll + room]
    if room > 2 and scroll:
        shown[0] = Text(f"↑ {counted(scroll + 1, 'more line')}", palette.muted)
    if (below := len(body) - scroll - room) > 0:
        more = Text(f"↓ {counted(below + 1, 'more line')}", palette.muted)
        shown[-1] = more if room > 2 else cut(shown[-1] + "…", width)
    return TicketLines([*head, *shown][:height], scroll)


def _marked(ticket: Ticket, palette: Palette) -> Iterator[tuple[Line, Text, bool]]:
    """Each line with its styles, and whether it has a part of the marked sentence."""
    start, end = ticket.marked or (0, 0)
    offset, left = 0, _MOST_CHARACTERS
    mark = f"bold {background_tint(palette.primary, 0.25, palette) or 'underline'}"
    for number, line in enumerate(ticket.lines):
        is_title = ticket.has_subject and not number
        text = Text(visible(line.text[:left]), palette.muted if line.aside else "bold" if is_title else "")
        has_mark = start < offset + len(line.text) and offset < end
        if has_mark:
            text.stylize(mark, max(start - offset, 0), end - offset)
        offset += len(line.text) + 1
        yield line, text, has_mark
        if (left := left - len(line.text) - 1) < 0:
            yield Line("…"), Text("The rest is too long to show.", f"italic {palette.muted}"), False
            return


def _body(
    marked: Sequence[tuple[Line, Text, bool]], width: int, palette: Palette, folded: bool
) -> tuple[list[Text], int]:
    """The wrapped lines, and the first of them that is marked. Folding also leaves out the blank ones."""
    lines: list[Text] = []
    first_marked = None
    kept = [each for each in marked if each[0].text.strip()] if folded else marked
    for is_aside, group in groupby(kept, lambda each: each[0].aside is not None and not each[2]):
        run = list(group)
        if is_aside and folded and len(run) > 1:
            summary = f"▸ {describe_aside([line for line, _, _ in run])} · {counted(len(run), 'line')}"
            lines.append(plain(summary, f"italic {palette.muted}", width))
            continue
        for line, text, has_mark in run:
            if line.text.strip():
                wrapped = paragraph(text, width, 1 if is_aside and folded else None)
                if has_mark and first_marked is None:
                    first_marked = len(lines) + next((at for at, each in enumerate(wrapped) if each.spans), 0)
                lines += wrapped
            elif lines and lines[-1]:
                lines.append(Text())
    return lines, first_marked or 0
