"""Words that change often."""

from rich.text import Text
from textual.widgets import Static


class Line(Static):
    """It takes no room while it has nothing to say."""

    def show(self, words: Text) -> None:
        if words != self.content or bool(words) != self.display:
            # Laying the screen out again costs more than the model's answer does.
            resized = not isinstance(self.content, Text) or words.cell_len != self.content.cell_len
            self.display = bool(words)
            self.update(words, layout=resized)
