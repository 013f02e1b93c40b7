"""The groups of similar texts, to name, merge, split and drop."""

from collections.abc import Mapping, Sequence

from textual.app import ComposeResult
from textual.binding import Binding

from topotext.app.drawing import label_screen as drawing
from topotext.app.drawing.label_screen import GroupLine
from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs import Choose, Prompt
from topotext.app.tui.dialogs.label_rows import LabelRows
from topotext.app.tui.widgets.label.view import LabelView
from topotext.app.tui.widgets.listing import Listing
from topotext.app.tui.widgets.panel import Panel
from topotext.engine.errors import InputError
from topotext.engine.labelling.groups import EXAMPLES, FEWEST_TEXTS
from topotext.engine.records.label_queue import TextGroup
from topotext.engine.wording import counted, listing, quoted


class GroupsView(LabelView):
    hint = "Name the groups that you recognise. Tab goes on to single texts."
    suggested: Mapping[tuple[str, ...], str] = {}
    """A teacher's names, by the group's words."""
    BINDINGS = [
        Binding("enter,n", "name", "Name", tooltip="Make it a label, with its typical texts as the first examples"),
        Binding("a", "label_all", "Label all", tooltip="Give one label to all its unlabelled texts, after a preview"),
        Binding("l", "one_by_one", "Label one by one", show=False, tooltip="Go through this group's texts"),
        Binding("m", "merge", "Merge", tooltip="Join it with another group"),
        Binding("s", "split", "Split", tooltip="Divide it in two"),
        Binding("d,delete", "drop", "Drop", tooltip="Take it off the list, and never offer its texts"),
        Binding("x", "ignore", "Ignore", tooltip="Group again without some words, or what tells a column apart"),
    ]

    def compose(self) -> ComposeResult:
        self._list: Listing[GroupLine] = Listing("group-list", "Groups of similar texts")
        self._typical = Panel(id="typical")
        yield self._list
        yield self._typical

    def redraw(self) -> None:
        session = self.session
        lines = [
            GroupLine(group, session.labels_in(group).most_common(), self.suggested.get((*group.words,), ""))
            for group in session.groups
        ]
        few = f"Too few texts to group: that needs {FEWEST_TEXTS}. Tab goes on to label them one by one."
        empty = few if len(session.texts) < FEWEST_TEXTS else "Every group has been dropped. u brings the last back."
        ignored = listing([*(f"column {name}" for name in session.ignored.columns), *session.ignored.words], 4)
        self._list.retitle("Groups of similar texts" + f", ignoring {ignored}" * bool(ignored))
        self._list.show(lines, drawing.group_columns, empty=empty, cursor=self._list.cursor)

    def on_listing_moved(self) -> None:
        group = self._list.current.group if self._list.current else TextGroup([], [], [])
        texts = [
            (text, self.session.labels.get(at, ())) for at, text in zip(group.members, group.previews, strict=False)
        ]
        self._typical.present(
            lambda width, height, palette: drawing.labelled_texts(texts[:height], width, palette), "Typical texts"
        )

    async def on_listing_opened(self) -> None:
        await self.app.run_action("name", self)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self._list.items) > (action == "merge")

    @property
    def _line(self) -> GroupLine:
        return self._list.items[self._list.cursor]

    def _unlabelled(self) -> list[int]:
        if indices := [index for index in self._line.group.members if index not in self.session.labels]:
            return indices
        raise InputError("Nothing to label", "Every text of this group has a label.", "Rename it in the Labels view.")

    def action_name(self) -> None:
        self._label("Name this group", self._unlabelled()[:EXAMPLES])

    def action_label_all(self) -> None:
        self._label("Label the whole group", self._unlabelled())

    def _label(self, title: str, indices: Sequence[int]) -> None:
        session, line = self.session, self._line
        proposed = line.labels[0][0] if line.labels else line.suggested or " ".join(line.group.words[:2])
        rows = session.rows_to_edit(*indices)

        def saved(sentence: str) -> None:
            self._list.action_move(1)
            self.changed(sentence)

        self.app.ask(LabelRows(title, rows, session.edits, session.names, session.dataset.multi_label, proposed), saved)

    def action_one_by_one(self) -> None:
        self.session.request(indices := self._unlabelled())
        self.changed(f"This group's {counted(len(indices), 'unlabelled text')} come first.", go_to="texts")

    def action_merge(self) -> None:
        line, lines = self._line, self._list.items

        def chosen(other: TextGroup) -> None:
            self.session.change_groups("merge", line.group, other)
            self._list.action_move(-any(each.group is other for each in lines[: self._list.cursor]))
            self.changed(f"Merged two groups into one of {len(line.group.members) + len(other.members):,} texts.")

        others = (lines[number] for number in line.group.neighbours)
        options = [
            (plain(f"{len(each.group.members):>5,}  ", "dim") + plain(each.words), each.group) for each in others
        ]
        self.app.ask(Choose(f"Merge {quoted(line.words, 24)} with (most similar first)", options), chosen)

    def action_split(self) -> None:
        self.session.change_groups("split", self._line.group)
        self.changed(f"Split {quoted(self._line.words)} in two.")

    def action_drop(self) -> None:
        self.session.change_groups("drop", self._line.group)
        self.changed(f"Dropped {quoted(self._line.words)}. u brings it back.")

    def action_ignore(self) -> None:
        dataset, ignored = self.session.dataset, self.session.ignored

        def regroup(words: Sequence[str], columns: Sequence[str]) -> None:
            if (tuple(words), tuple(columns)) != (ignored.words, ignored.columns):
                self.session.ignore(words, columns)
                self._list.go_to(0)
                self.changed("Grouped the texts afresh. Their labels stay, and u brings the earlier groups back.")

        def chosen(column: str) -> None:
            if column in ignored.columns:
                regroup(ignored.words, [name for name in ignored.columns if name != column])
            elif column:
                regroup(ignored.words, [*ignored.columns, column])
            else:
                prompt = Prompt("Words to ignore", "With spaces between them.", " ".join(ignored.words))
                self.app.ask(prompt, lambda typed: regroup(typed.replace(",", " ").split(), ignored.columns))

        options = [
            (f"{'Stop ignoring' if name in ignored.columns else 'The values of'} the column {name}", name)
            for name in dict.fromkeys([*dataset.columns, *ignored.columns])
            if name not in (*dataset.text_column, dataset.id_column)
        ]
        self.app.ask(Choose("What should the groups ignore?", [("Words that you type…", ""), *options]), chosen)
