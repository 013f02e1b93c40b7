"""The rows to which people gave different labels, one at a time, with each label on a digit key."""

from collections.abc import Iterable, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from topotext.app.drawing.cases import named
from topotext.app.drawing.projects import agreement_sentence, disputed_labels
from topotext.app.drawing.text import paragraph, plain
from topotext.app.tui.dialogs.pick_labels import label_picker
from topotext.app.tui.widgets.label.view import LabelView
from topotext.app.tui.widgets.panel import Panel
from topotext.engine.projects.conflicts import Conflict
from topotext.engine.projects.edits import Edit, Labels
from topotext.engine.wording import quoted


class DisputesView(LabelView, can_focus=True):
    hint = "Press the digit of the right label. A disputed row does not train until then."
    BINDINGS = [
        Binding("1", "digit(1)", "Settle", key_display="1-9", tooltip="Give the label with this digit"),
        *(Binding(str(digit), f"digit({digit})", show=False) for digit in range(2, 10)),
        Binding("slash,l", "search", "Other label", key_display="/", tooltip="Where none of these is right"),
        Binding("s,space,right", "move(1)", "Skip", tooltip="Leave this row disputed, and go to the next"),
        Binding("left", "move(-1)", show=False),
        Binding("down", "scroll_text(1)", "Scroll the text", show=False, tooltip="Where it is too long to fit"),
        Binding("up", "scroll_text(-1)", show=False),
    ]

    _position = _scrolled = 0

    def compose(self) -> ComposeResult:
        self._text, self._given = Panel(id="disputed"), Panel(id="given")
        yield self._text
        yield self._given

    @property
    def _current(self) -> Conflict | None:
        conflicts = self.session.conflicts.conflicts
        return conflicts[self._position % len(conflicts)] if conflicts else None

    def redraw(self) -> None:
        found, current = self.session.conflicts, self._current
        agreement = agreement_sentence(found)
        if current is None:
            self._text.say(f"Nothing is disputed. {agreement}", "Disputes")
            self._given.present(None, "Labels given")
            return
        row, self._position = current.rows[0], self._position % len(found.conflicts)
        title = f"Row {row.line:,} · dispute {self._position + 1:,} of {len(found.conflicts):,}"
        self._text.present(lambda width, height, _: self._wrapped(row.text, width, height), title)
        self._given.present(
            lambda width, _, palette: disputed_labels(_choices(current), width, palette), "Labels given", agreement
        )

    def _wrapped(self, text: str, width: int, height: int) -> list[Text]:
        lines = [line for part in text.split("\n") for line in paragraph(plain(part, "bold"), width)]
        self._scrolled = max(0, min(self._scrolled, len(lines) - height))
        return lines[self._scrolled :]

    def action_digit(self, digit: int) -> None:
        if (current := self._current) and digit <= len(choices := _choices(current)):
            self._settle(current, choices[digit - 1][0] or ())

    def action_search(self) -> None:
        if current := self._current:
            dialog = label_picker(current.rows[0], sorted(self.session.names), self.session.dataset.multi_label)
            self.app.ask(dialog, lambda typed: self._settle(current, typed))

    def action_move(self, step: int) -> None:
        self._position, self._scrolled = self._position + step, 0
        self.redraw()

    def action_scroll_text(self, lines: int) -> None:
        self._scrolled += lines
        self.redraw()

    def _settle(self, conflict: Conflict, typed: Iterable[str]) -> None:
        labels, self._scrolled = self.session.settle(conflict, typed), 0
        self.changed(f"Settled on {named(labels)} for {quoted(conflict.rows[0].text, 80)}")


def _choices(conflict: Conflict) -> Sequence[tuple[Labels, dict[str, Edit]]]:
    """Each label that was given, with who gave it."""
    choices: dict[Labels, dict[str, Edit]] = {}
    for by, edit in conflict.labels.items():
        choices.setdefault(edit.labels, {})[by] = edit
    return list(choices.items())
