"""The field that a text is typed in. It wraps, and shows a long text coloured by effect."""

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.widgets import TextArea

from topotext.app.drawing.text import visible
from topotext.app.tui.messages import ShowError
from topotext.engine.errors import InputError
from topotext.engine.limits import check_text_length

_HISTORY_LENGTH = 200


class TextInput(TextArea):
    """One wrapped line, with a sign for each line break and control character. `value` has the real characters."""

    BINDINGS = [
        Binding("enter", "screen.select", "Select words", tooltip="Move over the complex's words, edges and triangles"),
        Binding("ctrl+n", "screen.example", "Example", tooltip="A text that the run did not train on"),
        Binding("up", "up", "Earlier text", show=False, tooltip="From the top line, recall the text before this one"),
        Binding("down", "down", "Later text", show=False, tooltip="After the last one, go to the complex"),
    ]

    def __init__(self) -> None:
        super().__init__(placeholder="Type or paste a text", compact=True, highlight_cursor_line=False)
        self.match_cursor_bracket = self.cursor_blink = False
        self.earlier_texts: list[str] = []
        """Oldest first."""
        self._hidden: dict[int, str] = {}
        self._marked: Text | None = None

    @property
    def value(self) -> str:
        return self.text.translate(self._hidden) if self._hidden else self.text

    @property
    def position(self) -> int:
        """The cursor's offset in `value`."""
        return self.cursor_location[1]

    def move_to(self, position: int) -> None:
        self.move_cursor((0, position))

    def show(self, text: str) -> None:
        self._hidden.clear()
        self.load_text(self._as_signs(text))
        self.move_to(len(text))

    def mark(self, marked: Text | None) -> None:
        """Show the text with these styles, for as long as it stays the same."""
        if marked != self._marked:
            self._marked = marked
            self.notify_style_update()
            self.refresh()

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        return self._marked.copy() if self._marked and self._marked.plain == line.plain else line

    def on_resize(self) -> None:
        """A TextArea wraps again at its new width, but repaints only if its number of lines has changed."""
        self.refresh()

    def remember(self) -> None:
        if self.value.strip() and self.value not in self.earlier_texts:
            self.earlier_texts = [*self.earlier_texts[1 - _HISTORY_LENGTH :], self.value]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """F6 and F7, which select text in a TextArea, go to their screens."""
        return action not in ("select_line", "select_all")

    async def action_up(self) -> None:
        if self.navigator.is_first_wrapped_line(self.cursor_location):
            await self._recall(-1)
        else:
            self.action_cursor_up()

    async def action_down(self) -> None:
        if self.navigator.is_last_wrapped_line(self.cursor_location):
            await self._recall(1)
        else:
            self.action_cursor_down()

    async def _recall(self, step: int) -> None:
        self.remember()
        texts = self.earlier_texts
        index = (texts.index(self.value) if self.value in texts else len(texts)) + step
        if index >= len(texts):
            await self.run_action("screen.select")
        elif index >= 0:
            self.show(texts[index])

    def action_delete_to_start_of_line(self) -> None:
        self.remember()
        self.delete((0, 0), self.cursor_location)

    async def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.prevent_default()  # It goes on to its binding, and does not break the line.
        elif event.key == "backspace":
            # A binding runs only after its key has bubbled up, by when a fast typist's next letter is already in.
            event.stop()
            self.action_delete_left()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        self._paste(event.text)

    def action_paste(self) -> None:
        self._paste(self.app.clipboard)

    def _paste(self, text: str) -> None:
        pasted = text.replace("\r\n", "\n").replace("\r", "\n")
        try:
            check_text_length(self.text + pasted)
        except InputError as error:
            self.post_message(ShowError(error))
        else:
            self.replace(self._as_signs(pasted), *self.selection, maintain_selection_offset=False)

    def _as_signs(self, text: str) -> str:
        for character in set(text):
            if (sign := visible(character)) not in (character, " ") and sign not in text:
                self._hidden.setdefault(ord(sign), character)
        return visible(text)
