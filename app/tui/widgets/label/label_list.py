"""The labels, to add, describe, rename and merge."""

from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding

from topotext.app.drawing.label_screen import LabelLine, label_columns
from topotext.app.tui.dialogs import Choose, Prompt
from topotext.app.tui.dialogs.label_names import AddNames
from topotext.app.tui.dialogs.merge_labels import MergeLabels
from topotext.app.tui.widgets.label.view import LabelView
from topotext.app.tui.widgets.listing import Listing
from topotext.engine.wording import counted, quoted

_EMPTY = "No labels yet. If you know them already, n takes their names, and t then trains from the names alone."


class LabelsView(LabelView):
    hint = "A label with no texts is learnt from its name and description."
    BINDINGS = [
        Binding("n", "add", "Add names", tooltip="Type or paste the names of labels, with descriptions if you like"),
        Binding("e,enter", "describe", "Describe", tooltip="Say in a few words which texts get this label"),
        Binding("r", "rename", "Rename", tooltip="In every row that has it"),
        Binding("m", "merge", "Merge", tooltip="Make one label of this and another"),
        Binding("d,delete", "remove_name", "Remove", show=False, tooltip="A label that no text has"),
    ]

    def compose(self) -> ComposeResult:
        self._list: Listing[LabelLine] = Listing("label-list", "Labels")
        yield self._list

    def redraw(self) -> None:
        names = sorted(self.session.names.items(), key=lambda item: item[0].casefold())
        lines = [LabelLine(name, self.session.counts[name], description) for name, description in names]
        self._list.show(lines, partial(label_columns, lines), empty=_EMPTY, cursor=self._list.cursor)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "add" or len(self._list.items) > (action == "merge")

    @property
    def _line(self) -> LabelLine:
        return self._list.items[self._list.cursor]

    def action_add(self) -> None:
        self.app.ask(
            AddNames(self.session.add_names), lambda named: self.changed(f"Saved {counted(len(named), 'name')}.")
        )

    def action_describe(self) -> None:
        name, _, description = self._line

        def described(typed: str) -> None:
            self.session.edits.add_names({name: typed})
            self.changed(f"Described {quoted(name)}.")

        self.app.ask(Prompt(f"Describe {quoted(name)}", "Which texts get this label?", description), described)

    def action_rename(self) -> None:
        old = self._line.name

        def renamed(typed: str) -> None:
            if (other := self.session.known_name(typed)) not in (None, old):
                self._merge(old, other)
            elif typed.strip() != old:
                self.session.edits.rename(old, typed)
                self.changed(f"Renamed {quoted(old)} to {quoted(typed)}.")

        self.app.ask(Prompt("Rename the label", value=old), renamed)

    def action_merge(self) -> None:
        name = self._line.name
        others = [(line.name, line.name) for line in self._list.items if line.name != name]
        self.app.ask(Choose(f"Merge {quoted(name)} with", others), partial(self._merge, name))

    def _merge(self, name: str, other: str) -> None:
        self.app.ask(MergeLabels(self.session.settings, other, name, self.session.counts), self.changed)

    def action_remove_name(self) -> None:
        self.session.remove_name(name := self._line.name)
        self.changed(f"Removed {quoted(name)}.")
