"""One text at a time, with its likeliest labels on the digit keys."""

import time
from collections.abc import Iterable, Mapping
from functools import partial

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from topotext.app.drawing import label_screen as drawing
from topotext.app.drawing.cases import Entry, named
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.ticket import draw_ticket
from topotext.app.tui.dialogs import Prompt
from topotext.app.tui.dialogs.pick_labels import label_picker
from topotext.app.tui.widgets.label.view import LabelView
from topotext.app.tui.widgets.panel import Panel
from topotext.engine.mail.parts import parts_of
from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.datasets import Row
from topotext.engine.records.label_queue import Candidate
from topotext.engine.records.review import Case
from topotext.engine.records.tickets import Ticket
from topotext.engine.wording import counted, quoted

_REACTION_SECONDS = 0.5
"""After a text has been on screen for this long, a key may be on its way, so its guesses keep their digits."""


class TextsView(LabelView, can_focus=True):
    hint = "Press a label's digit. The model learns from each answer."
    BINDINGS = [
        Binding("1", "digit(1)", "Label", key_display="1-9", tooltip="Give the label with this digit"),
        *(Binding(str(digit), f"digit({digit})", show=False) for digit in range(2, 10)),
        Binding("enter", "accept", "Accept", show=False, tooltip="Give the likeliest label, or the ticked ones"),
        Binding("slash,l", "search", "Other label", key_display="/", tooltip="Search all the labels"),
        Binding("n", "new", "New label", tooltip="Give this text a label that does not exist yet"),
        Binding("s,space", "skip", "Skip", tooltip="Leave this text until the file is next opened"),
        Binding("down", "scroll_text(1)", "Scroll the text", show=False, tooltip="Where it is too long to fit"),
        Binding("up", "scroll_text(-1)", show=False),
        Binding("f", "unfold", "Unfold", show=False, tooltip="Show quoted replies and signatures, or fold them again"),
    ]

    hides_guess = False

    _shown: int | None = None
    _shown_at = 0.0
    _scrolled: int | None = None
    """None keeps the marked sentence in view."""
    _top = 0
    _unfolded = _has_tickets = False
    _ticked: set[str] | None = None
    """With several labels a text, those that the user has chosen. Until then, the guess stands."""

    def compose(self) -> ComposeResult:
        self._text, self._guesses, self._counts = Panel(id="text"), Panel(id="guesses"), Panel(id="counts")
        yield self._text
        with Horizontal(id="choices") as self._choices:
            yield self._guesses
            yield self._counts

    @property
    def may_reorder(self) -> bool:
        reading = self.screen.is_active and self.has_focus
        return not reading or time.monotonic() < self._shown_at + _REACTION_SECONDS

    @property
    def _chosen(self) -> set[str]:
        guess = self.session.current and self.session.guess(self.session.current)
        return set(() if self.hides_guess else guess or ()) if self._ticked is None else self._ticked

    @property
    def _on_digits(self) -> list[str]:
        names = list(self.session.current.likeliest) if self.session.current else []
        return sorted(names, key=str.casefold) if self.hides_guess else names

    def redraw(self) -> None:
        session, current = self.session, self.session.current
        if (index := current.index if current else None) != self._shown:
            self._shown, self._shown_at = index, time.monotonic()
            self._scrolled, self._ticked, self._unfolded = None, None, False
        self._draw_counts()
        title = "Labels" if self.hides_guess else "Likeliest labels"
        if current is None:
            self._text.say(self._nothing_left() if session.up_to_date else "Choosing the next text…", "Text")
            self._guesses.present(None, title)
            return
        row, ticked = session.row(current.index), self._chosen if session.dataset.multi_label else None
        ticket = current.ticket or Preparation().ticket(row.text)
        self._has_tickets |= len(ticket.lines) > 1  # Then the text gets the room that the guesses leave.
        self._choices.styles.height = max(len(current.likeliest), 2) + 2 if self._has_tickets else None
        self._text.present(
            partial(self._ticket_lines, ticket, session.details.get(row.text, {})),
            f"Row {row.line:,}",
            drawing.REASONS[current.reason],
        )
        choices = dict.fromkeys(self._on_digits, 0.0) if self.hides_guess else current.likeliest
        remarks = [] if ticked is None else [f"enter saves {named(sorted(ticked))}"]
        if row.answer is not None and current.reason != "random":  # Seeing it would flatter the teacher's score.
            remarks.append(f"the teacher says {named(row.answer)}")
        self._guesses.present(
            lambda width, _, palette: drawing.guess_lines(choices, ticked, width, palette),
            title,
            " · ".join(remarks),
        )

    def _draw_counts(self) -> None:
        self._counts.present(partial(drawing.label_counts, self.session.label_counts()), "Labels so far")

    def _ticket_lines(
        self, ticket: Ticket, details: Mapping[str, str], width: int, height: int, palette: Palette
    ) -> list[Text]:
        lines, self._top = draw_ticket(ticket, details, width, height, palette, self._scrolled, self._unfolded)
        if len(ticket.lines) == 1 and not (ticket.marked or details):
            for line in lines:
                line.stylize("bold")
        return lines

    def _given(self, candidate: Candidate) -> str:
        """The main text, without markup."""
        return parts_of(candidate.ticket)[0].text if candidate.ticket else self.session.texts[candidate.index]

    def _nothing_left(self) -> str:
        if beyond := self.session.beyond_sample:
            return f"These are done. ctrl+r takes more from the other {counted(beyond, 'unlabelled text')}."
        if len(self.session.labels) < len(self.session.texts):
            return "Every text is labelled, skipped or in a dropped group. t trains."
        return "Every text has a label. t trains."

    def action_digit(self, digit: int) -> None:
        names = self._on_digits
        if digit <= len(names) and self.session.dataset.multi_label:
            self._ticked = self._chosen ^ {names[digit - 1]}
            self.redraw()
        elif digit <= len(names):
            self._answer([names[digit - 1]])

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._guesses and (at := event.get_content_offset(self._guesses)):
            self.call_later(self.app.run_action, f"digit({at.y + 1})", self)

    def action_accept(self) -> None:
        if self._on_digits and (self._chosen or self.session.dataset.multi_label):
            self._answer(self._chosen)

    def action_search(self) -> None:
        if current := self.session.current:
            likeliest = {} if self.hides_guess else current.likeliest
            entry = Entry(Case(Row(self._given(current)), tuple(self._chosen), 0, likeliest))
            self.app.ask(
                label_picker(entry, sorted(self.session.names), self.session.dataset.multi_label), self._answer
            )

    def action_new(self) -> None:
        if current := self.session.current:
            others = self._chosen if self.session.dataset.multi_label else ()
            question = quoted(self._given(current), 160)
            self.app.ask(Prompt("New label for this text", question), lambda name: self._answer([*others, name]))

    def action_skip(self) -> None:
        if current := self.session.current:
            self.session.skip()
            self.changed(f"Skipped {quoted(self._given(current))}")

    def action_scroll_text(self, lines: int) -> None:
        self._scrolled = self._top = max(0, self._top + lines)
        self.redraw()

    def action_unfold(self) -> None:
        self._unfolded = not self._unfolded
        self.redraw()

    def _answer(self, typed: Iterable[str]) -> None:
        if current := self.session.current:
            labels = self.session.answer(typed)
            self.changed(f"Saved {named(labels)} for {quoted(self._given(current), 80)}")
