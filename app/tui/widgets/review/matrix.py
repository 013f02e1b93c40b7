"""The confusion matrix, with a cursor on one cell."""

from rich.text import Text
from textual import events
from textual.binding import Binding

from topotext.app.drawing.confusion import Matrix
from topotext.app.tui.widgets.listing import Listing
from topotext.engine.records.scores import Scores


class MatrixListing(Listing[str]):
    """Its items are the true labels, so a filter thins the rows and leaves the columns."""

    BINDINGS = [
        Binding("left", "across(-1)", show=False),
        Binding("right", "across(1)", show=False),
        Binding("enter", "open", "Texts", tooltip="List the texts of this cell"),
    ]
    _scores: Scores
    _labels: list[str]
    _column = _first = 0
    _matrix: Matrix | None = None

    def show_scores(self, scores: Scores, labels: list[str]) -> None:
        self._scores, self._labels, self._matrix = scores, labels, None
        self._column = self._first = 0
        self.show(labels, lambda width, palette: [])

    @property
    def cell(self) -> tuple[str, str] | None:
        return None if self.current is None else (self.current, self._labels[self._column])

    def go_to_cell(self, truth: str, guess: str) -> None:
        if truth in self.items:
            self._column = self._labels.index(guess)
            self.go_to(self.items.index(truth))

    def action_across(self, columns: int) -> None:
        if self.items:
            self._column = max(min(self._column + columns, len(self._labels) - 1), 0)
            self.go_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        at, matrix = event.get_content_offset(self), self._matrix
        if at and matrix and at.x >= matrix.margin:
            self.action_across(self._first + (at.x - matrix.margin) // matrix.cell - self._column)

    def heading(self, width: int) -> Text:
        return self._fitted(width).heading(self._first, self._column)

    def line(self, index: int, width: int) -> Text:
        chosen = self._column if index == self.cursor else None
        return self._fitted(width).line(self.items[index], self._first, chosen)

    def _fitted(self, width: int) -> Matrix:
        """The matrix for this width and theme, scrolled so that the cursor's column shows."""
        if not self._matrix or (self._matrix.width, self._matrix.palette) != (width, self.app.palette):
            self._matrix = Matrix(self._scores, self._labels, width, self.app.palette)
        across = self._matrix.across
        first = min(max(self._first, self._column - across + 1), self._column)
        self._first = min(first, max(len(self._labels) - across, 0))
        return self._matrix
