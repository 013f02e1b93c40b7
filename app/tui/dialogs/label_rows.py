"""One label for many rows, after a look at them."""

from collections.abc import Iterable, Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList

from topotext.app.drawing.columns import Column
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain
from topotext.app.drawing.ticket import preview
from topotext.app.tui.dialogs.choose import Choose
from topotext.app.tui.dialogs.pick_labels import new_label_option, search_labels
from topotext.app.tui.widgets.listing import Listing
from topotext.engine.labelling.editing import label_rows
from topotext.engine.projects.edit_requests import rows_reached
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Row
from topotext.engine.tables.cells import label_key
from topotext.engine.wording import counted, quoted

_FEW = 5


class _Preview(Listing[int]):
    BINDINGS = [
        Binding("space,x", "screen.tick", show=False),
        Binding("enter", "screen.move('select')", show=False),
    ]


class LabelRows(Choose[str]):
    """Saves the label for the ticked rows as one edit, and answers with a sentence on it."""

    AUTO_FOCUS = "Input"
    hint = "tab, then space unticks a text · enter save · esc cancel"
    placeholder = "Type a new label, or part of a known one"

    def __init__(
        self,
        title: str,
        rows: Sequence[Row],
        edits: LabelEdits,
        known: Iterable[str],
        multi_label: bool,
        proposed: str = "",
    ) -> None:
        super().__init__(title, (), empty="Type a name.")
        self._rows, self._edits, self._multi_label = rows, edits, multi_label
        self._known, self._proposed = sorted(known, key=str.casefold), proposed
        self._unticked: set[int] = set()
        self._preview = _Preview("preview", headed=False)

    def compose_body(self) -> ComposeResult:
        yield from super().compose_body()
        yield self._preview

    def on_mount(self) -> None:
        self.set_class(len(self._rows) > _FEW, "-many")
        self._preview.show(range(len(self._rows)), self._columns)
        self._count()

    def _columns(self, width: int, palette: Palette) -> list[Column[int]]:
        def text(index: int, room: int) -> Text:
            if index in self._unticked:
                return Text.assemble("□ ", plain(preview(self._rows[index].text), "strike", room), style=palette.muted)
            return Text.assemble(("■ ", palette.success), plain(preview(self._rows[index].text), "", room))

        def label(index: int, room: int) -> Text:
            return plain(", ".join(self._rows[index].labels or ()), palette.accent, room)

        return [Column("", 0, text), *[Column("", width // 5, label)] * any(row.labels for row in self._rows)]

    def _ticked(self) -> list[Row]:
        return [row for index, row in enumerate(self._rows) if index not in self._unticked]

    def _count(self) -> None:
        ticked = self._ticked()
        replaced = 0 if self._multi_label else sum(bool(row.labels) for row in ticked)
        warning = f", replacing the label of {replaced:,}" * bool(replaced)
        self._preview.retitle(f"For {counted(len(ticked), 'text')}{warning}")

    def action_tick(self) -> None:
        """Copies that one edit reaches go together."""
        reached = {*map(id, rows_reached([self._rows[self._preview.cursor]], self._rows))}
        together = {index for index, row in enumerate(self._rows) if id(row) in reached}
        self._unticked = (
            self._unticked - together if self._preview.cursor in self._unticked else self._unticked | together
        )
        self._preview.action_move(1)
        self._count()

    def matching(self, typed: str) -> list[tuple[Text, str]]:
        """What was typed comes first, as a new label unless it is known, since a name is often part of another."""
        first = typed.strip() or self._proposed
        found = sorted(search_labels(typed, self._known), key=lambda label: label_key(label) != label_key(first))
        is_new = first and not (found and label_key(found[0]) == label_key(first))
        new = [(new_label_option(first, self.app.palette), first)] if is_new else []
        return [*new, *((plain(label), label) for label in found)]

    def refill(self, typed: str) -> None:
        super().refill(typed)
        if not (typed.strip() or self._proposed):  # A stray enter must not give many rows an arbitrary label.
            self.query_one(OptionList).highlighted = None

    def accept(self, label: str) -> None:
        with self.app.showing_errors():
            count = label_rows(self._edits, self._ticked(), label, self._multi_label)
            self.dismiss(f"Saved {quoted(label)} for {counted(count, 'text')}. u undoes it.")
