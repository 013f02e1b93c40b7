"""Texts to be labelled, with the keys that label them."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.binding import Binding
from textual.message import Message

from topotext.app.drawing.cases import Entry, Kind, case_columns
from topotext.app.tui.messages import InspectText
from topotext.app.tui.widgets.listing import Listing
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.review import Case


class CaseList(Listing[Entry]):
    BINDINGS = [
        Binding("enter", "open", "Inspect", tooltip="See why the run predicts what it does"),
        Binding("l", "screen.label", "Set label", tooltip="Choose this text's label, or type a new one"),
        Binding("a", "accept", "Accept", tooltip="Give this text the label proposed beside it"),
        Binding("k", "keep", "Keep", tooltip="Its label is right: never list it as a suspect again"),
        Binding("x", "unlabel", "Remove the label", show=False, tooltip="Make it an unlabelled text"),
    ]

    @dataclass
    class Relabel(Message):
        entry: Entry
        labels: tuple[str, ...] | None

    def __init__(self, id: str, kind: Kind, title: str = "") -> None:
        super().__init__(id, title)
        self.kind = kind
        self._cases: Sequence[Case] = ()
        self.entries: list[Entry] = []
        self.run_created = 0.0

    def show_cases(self, cases: Sequence[Case], edits: LabelEdits | None, empty: str, cursor: int = 0) -> None:
        self._cases = cases
        self.entries = entries = [self.entry(case, edits) for case in cases]
        self.show(
            entries,
            lambda width, palette: case_columns(self.kind, entries, width, palette),
            lambda entry: entry.words,
            empty,
            cursor,
        )

    def entry(self, case: Case, edits: LabelEdits | None) -> Entry:
        """The edit that gave a suspect its label has not dealt with it, nor has one before the run with a mistake."""
        edit = edits.edit_of(case.row) if edits else None
        if edit and edit.labels == case.row.labels:
            is_open = not edit.confirmed if self.kind == "suspects" else edit.time < self.run_created
            edit = None if is_open else edit
        return Entry(case, edit)

    def mark(self, edits: LabelEdits | None) -> None:
        """An edited text keeps its place, so that what was done stays in sight."""
        self.show_cases(self._cases, edits, self._empty, self.cursor)

    def go_to_text(self, text: str) -> None:
        self.go_to(next((at for at, entry in enumerate(self.items) if entry.case.row.text == text), self.cursor))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("accept", "keep") and self.kind == "edits":
            return False
        return bool(self.items) if action in ("accept", "keep", "unlabel") else super().check_action(action, ())

    def action_open(self) -> None:
        if self.current:
            self.post_message(InspectText(self.current.case.row.text))

    def action_accept(self) -> None:
        self._relabel(self.items[self.cursor].case.guess)

    def action_keep(self) -> None:
        self._relabel(self.items[self.cursor].case.row.labels)

    def action_unlabel(self) -> None:
        self._relabel(None)

    def _relabel(self, labels: tuple[str, ...] | None) -> None:
        # The cursor moves on here, not when the edit is saved, so that keys pressed in a burst each get their own text.
        self.post_message(self.Relabel(self.items[self.cursor], labels))
        self.move_on()

    def move_on(self) -> None:
        if self.kind != "edits":
            self.action_move(1)
