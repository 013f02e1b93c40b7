"""The label, or the labels, of one text."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Button, Input, OptionList, Static

from topotext.app.drawing.cases import Entry
from topotext.app.drawing.columns import widest
from topotext.app.drawing.figures import percent
from topotext.app.drawing.label_screen import label_name
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import cut, plain
from topotext.app.drawing.ticket import preview
from topotext.app.tui.dialogs.choose import Choose
from topotext.engine.records.datasets import Row
from topotext.engine.records.review import Case
from topotext.engine.tables.cells import label_key


def search_labels(typed: str, labels: Sequence[str]) -> list[str]:
    """Those that contain every typed word: the very label first, then those that start as typed, at either level."""
    wanted = label_key(typed)
    keys = {label: label_key(label) for label in labels}
    found = (label for label, key in keys.items() if all(word in key for word in wanted.replace(">", " ").split()))

    def starts_as_typed(key: str) -> bool:
        return key.startswith(wanted) or key.rpartition(">")[2].lstrip().startswith(wanted)

    return sorted(found, key=lambda label: (keys[label] != wanted, not starts_as_typed(keys[label])))


def new_label_option(name: str, palette: Palette) -> Text:
    return Text.assemble(("+ new label ", palette.accent), plain(name))


class PickLabel(Choose[tuple[str, ...]]):
    """The likeliest labels come first, and a name that is not among them is offered as a new one."""

    placeholder = "Type to filter, or to name a new label"
    marks = ("● ", "  ")

    def __init__(self, entry: Entry, known: Sequence[str], title: str = "Label of this text") -> None:
        super().__init__(title, ())
        self.entry, self.ticked = entry, set(entry.labels or ())
        self.labels = list(dict.fromkeys([*entry.case.likeliest, *known, *self.ticked]))

    def compose_body(self) -> ComposeResult:
        yield Static(plain(preview(self.entry.case.row.text), width=400), classes="question")
        yield from super().compose_body()

    def matching(self, typed: str) -> list[tuple[Text, tuple[str, ...]]]:
        palette, likeliest = self.app.palette, self.entry.case.likeliest
        found, room, options = search_labels(typed, self.labels), widest(self.labels, 8, 40), []
        for label in found:
            mark = (self.marks[0], palette.success) if label in self.ticked else (self.marks[1], palette.muted)
            probability = f"{percent(likeliest[label], 0):>7}" if label in likeliest else ""
            name = cut(label_name(label, room, palette), room, pad=True)
            options.append((Text.assemble(mark, name, (probability, palette.muted)), (label,)))
        if typed.strip() and label_key(typed) not in map(label_key, found):
            options.append((new_label_option(typed.strip(), palette), (typed.strip(),)))
        return options  # type: ignore[return-value]


class PickLabels(PickLabel):
    """Several, starting from the text's own or, where it has none, from the guess."""

    hint = "space tick · enter save · esc cancel"
    marks = ("■ ", "□ ")

    def __init__(self, entry: Entry, known: Sequence[str]) -> None:
        super().__init__(entry, known, "Labels of this text")
        self.ticked = set(entry.case.guess if entry.labels is None else entry.labels)
        self.labels.sort(key=lambda label: label not in self.ticked)

    def compose_body(self) -> ComposeResult:
        yield from super().compose_body()
        save = Button("Save", "primary", compact=True)
        save.can_focus = False
        yield save

    def on_input_changed(self, event: Input.Changed) -> None:
        """The field takes the space key, and no name starts with one."""
        if event.value == " ":
            event.prevent_default()
            self.query_one(OptionList).action_select()

    def accept(self, value: tuple[str, ...]) -> None:
        self.ticked ^= set(value)
        if value[0] not in self.labels:
            self.labels.insert(0, value[0])
        with self.prevent(Input.Changed):
            self.query_one(Input).clear()
        self.refill("")
        self.query_one(OptionList).highlighted = self.labels.index(value[0])

    def on_input_submitted(self, event: Input.Submitted) -> None:  # type: ignore[override]
        if not event.value.strip():
            event.prevent_default()
            self.on_button_pressed()

    def on_button_pressed(self) -> None:
        self.dismiss(tuple(sorted(self.ticked)))


def label_picker(text: Entry | Row, known: Sequence[str], multi_label: bool) -> PickLabel:
    """A bare row has no likeliest labels."""
    entry = text if isinstance(text, Entry) else Entry(Case(text, (), 0, {}))
    return (PickLabels if multi_label else PickLabel)(entry, known)
