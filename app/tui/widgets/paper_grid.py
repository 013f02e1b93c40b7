"""One of the papers' tables. Each cell has the published figure, and under it ours and the user's."""

from collections.abc import Sequence

from rich.text import Text
from textual.binding import Binding
from textual.coordinate import Coordinate
from textual.widgets import DataTable

from topotext.app.drawing import papers as drawing
from topotext.app.drawing.benchmark import standing
from topotext.app.drawing.text import cut
from topotext.app.tui.state import ExplorerApp
from topotext.engine.experiments.papers import Cell, Result, Table, cells_of
from topotext.engine.experiments.store import Benchmark

_LEAST_NAME, _WIDEST_GAP = 12, 8


class PaperGrid(DataTable[Text]):
    app: ExplorerApp
    BINDINGS = [Binding("enter", "select_cursor", "Run it", tooltip="Measure this cell, after an estimate of the time")]

    def __init__(self) -> None:
        super().__init__(cell_padding=0, cursor_foreground_priority="renderable")
        self._cells: list[list[Cell]] = []

    @property
    def cell(self) -> Cell | None:
        return self._cells[self.cursor_row][self.cursor_column - 1] if self._cells else None

    def validate_cursor_coordinate(self, value: Coordinate) -> Coordinate:
        """The first column has the rows' names. DataTable loses its own row labels if it is painted as it fills."""
        row, column = super().validate_cursor_coordinate(value)
        return Coordinate(row, max(column, 1))

    def show(self, table: Table, results: Sequence[Result], latest: dict[Cell, Benchmark], at: Cell) -> None:
        """With the cursor `at` that cell, or else in its row or its column."""
        palette, roomy, scrolled = self.app.palette, self.screen.has_class("-wide"), self.scroll_offset
        self._cells, rows = cells_of(table), []
        for cells in self._cells:
            names = [Text(f" {cells[0].row.title}", "bold")]
            columns = [[self._published(cell, latest.get(cell))] for cell in cells]
            measurements = [cell.measurements(results) for cell in cells]
            for yours in (False, True):
                first = [next((each for each in own if each.yours == yours), None) for own in measurements]
                if any(first):
                    names.append(Text("   yours" if yours else "   ours", palette.muted))
                    for lines, cell, measured in zip(columns, cells, first, strict=True):
                        lines.append(drawing.brief(cell, measured, palette, " " * roomy))
            rows.append((names, columns))
        self._lay_out(rows)
        row_names, data_names = [cells[0].row_name for cells in self._cells], [c.data_name for c in self._cells[0]]
        self.scroll_x, self.scroll_y = scrolled
        self.move_cursor(
            row=row_names.index(at.row_name) if at.row_name in row_names else len(row_names) - 1,
            column=data_names.index(at.data_name) + 1 if at.data_name in data_names else 1,
        )

    def _lay_out(self, rows: Sequence[tuple[list[Text], list[list[Text]]]]) -> None:
        """Where room is short the rows' names give way, since a figure that is cut short would be another figure."""
        headings = [[Text(cell.data.title, self.app.palette.text)] for cell in self._cells[0]]
        for lines, cell in zip(headings, self._cells[0], strict=True):
            lines += [Text("needs file", "not bold")] * bool(cell.data.missing)
        columns = zip(headings, *(cells for _, cells in rows), strict=True)
        widths = [max(line.cell_len for lines in column for line in lines) for column in columns]
        room = self.screen.size.width - 1 - sum(widths)  # Less the scrollbar.
        longest = max(names[0].cell_len for names, _ in rows)
        gap = min(max((room - longest) // len(widths), 1), _WIDEST_GAP)
        name_width = max(min(longest, room - gap * len(widths)), _LEAST_NAME)
        self.clear(columns=True)
        self.header_height = max(map(len, headings))
        self.add_column("", width=name_width + gap)
        for number, (lines, width) in enumerate(zip(headings, widths, strict=True), 1):
            self.add_column(Text("\n").join(lines), width=width + gap * (number < len(widths)))
        for names, cells in rows:
            cut_names = [cut(name, name_width) for name in names]
            self.add_row(*(Text("\n").join(lines) for lines in (cut_names, *cells)), height=len(names))

    def _published(self, cell: Cell, latest: Benchmark | None) -> Text:
        line, palette = Text(drawing.points(cell.published), "bold"), self.app.palette
        if latest and not latest.finished:
            return line + Text(f" {standing(latest)[0]} {len(latest.trials)}/{latest.plan.size}", palette.accent)
        return line
