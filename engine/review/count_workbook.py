"""A count as a workbook: the shares with their charts, typical quotes, and every row with its label."""

import math
import re
from collections.abc import Sequence
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

from xlsxwriter.utility import quote_sheetname, xl_range_abs

from topotext.engine.errors import InputError
from topotext.engine.files import replacing
from topotext.engine.records.counts import FEW_SAMPLED, Breakdown, Counts, Segment
from topotext.engine.review.count_wording import HOW_TO_CHECK, UNCHECKED, basis, findings
from topotext.engine.review.counted_rows import CountedRows
from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.table import unique_names
from topotext.engine.tables.typed_cells import as_number, cell_types
from topotext.engine.tables.writers import (
    XLSX_CHARACTERS,
    XLSX_COLUMNS,
    XLSX_ROWS,
    Book,
    check_destination,
    new_book,
)
from topotext.engine.wording import counted

_QUOTES = 5
_QUOTE_LENGTHS = range(40, 400)
"""A text of this length is quoted before a more typical one that says too little or too much."""
_MOST_BARS, _MOST_SERIES = 25, 6
_COLOURS = "#1f6fb2", "#d9531e", "#1d9078", "#8e5bb5", "#c79a12", "#5b6575"
_GREY = "#7b8494"
_CHART_WIDTH, _CHART_HEIGHT, _ROW_HEIGHT = 820, 340, 20
_SENTENCE_COLUMNS, _SENTENCE_CHARACTERS = 7, 110
_ROWS_A_REPORT = 5_000
_INTERVAL = "share", "95 % interval from", "to", "minus", "plus"
_PERCENT = {"num_format": "0.0%"}
_HEADING = {"bold": True, "bottom": 1, "text_wrap": True, "valign": "bottom"}


def check_workbook(out: Path, rows: CountedRows) -> None:
    if out.suffix.lower() != ".xlsx":
        raise InputError("Unknown format", f"A count is written as a workbook, not as {out.name}.", "End it in .xlsx.")
    check_destination(out, Path(rows.dataset.source) if Path(rows.dataset.source).is_absolute() else None)
    columns = len(rows.table.columns) + 3 + len(rows.labels) * rows.multi_label
    if len(rows.dataset.rows) >= XLSX_ROWS or columns > XLSX_COLUMNS:
        cause = f"A sheet holds {XLSX_ROWS:,} rows and {XLSX_COLUMNS:,} columns, too few for {rows.dataset.name}."
        raise InputError("Too big for xlsx", cause, "Use --json for the shares, and `predict --out` for the rows.")


def write_workbook(out: Path, rows: CountedRows, counts: Counts) -> list[str]:
    """Returns any notices."""
    check_workbook(out, rows)
    with replacing(out, is_output=True) as draft, new_book(draft) as book:
        sheets = [_summary(_Sheet(book, "Summary"), counts)]
        sheets += [_breakdown(_Sheet(book, f"By {each.by.name}"), counts, each) for each in counts.breakdowns]
        sheets += [_quotes(_Sheet(book, "Quotes"), rows, counts), _rows(_Sheet(book, "Rows"), rows, counts)]
    cut = sum(sheet.cut for sheet in sheets)
    return [f"A cell holds {XLSX_CHARACTERS:,} characters, so {counted(cut, 'longer text')} got cut short."] * (cut > 0)


class _Sheet:
    """Charts take users' words only from cells, since XlsxWriter reads a title such as `=A1` as a formula."""

    def __init__(self, book: Book, name: str) -> None:
        taken = {sheet.name.casefold() for sheet in book.workbook.worksheets()}
        name = base = " ".join(re.findall(r"[\w.-]+", name))[:27].strip()
        for number in range(2, len(taken) + 3):
            name = f"{base} {number}" if name.casefold() in taken else name
        self.book, self.sheet = book, book.workbook.add_worksheet(name)
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(1, 0)
        self.row = self.cut = 0
        self._formats: dict[str, Any] = {}

    def format(self, style: dict[str, Any] | None) -> Any:
        if style and (key := repr(style)) not in self._formats:
            self._formats[key] = self.book.workbook.add_format(style)
        return self._formats[key] if style else None

    def add(self, cells: Sequence[Any], styles: Sequence[dict[str, Any] | None] = ()) -> None:
        for column, cell in enumerate(cells):
            if isinstance(cell, str) and 2 * len(cell) > XLSX_CHARACTERS:
                units = cell.encode("utf-16-le", "replace")
                if len(units) > 2 * XLSX_CHARACTERS:
                    cell, self.cut = units[: 2 * XLSX_CHARACTERS - 2].decode("utf-16-le", "ignore") + "…", self.cut + 1
            style = self.format(styles[column]) if column < len(styles) else None
            self.book.write(self.sheet, self.row, column, cell, style)
        self.row += 1

    def headings(self, names: Sequence[str], texts: int = 1) -> None:
        """Those after the first `texts` stand over numbers."""
        self.sheet.set_row(self.row, 32)
        self.add(names, [_HEADING | {"align": "left" if at < texts else "right"} for at in range(len(names))])

    def title(self, words: str) -> None:
        self.add([words], [{"bold": True, "font_size": 14}])

    def sentences(self, *sentences: str) -> None:
        """Each is wrapped across the first columns. A blank row follows."""
        wrapped = {"text_wrap": True, "valign": "top"}
        for sentence in sentences:
            self.sheet.set_row(self.row, 15 * (1 + len(sentence) // _SENTENCE_CHARACTERS))
            self.sheet.merge_range(self.row, 0, self.row, _SENTENCE_COLUMNS, "", self.format(wrapped))
            self.add([sentence], [wrapped])
        self.row += 1

    def cells(self, row: int, column: int, rows: int = 1) -> list[Any]:
        return [self.sheet.name, row, column, row + rows - 1, column]

    def chart(
        self, kind: str, row: int, series: Sequence[dict[str, Any]], height: int, most: float, **across: Any
    ) -> None:
        """`most` is what the shares' axis must reach, which a spreadsheet would choose without the intervals."""
        chart = self.book.workbook.add_chart({"type": kind})
        for each in series:
            chart.add_series(each)
        shares = {"num_format": "0%", "min": 0, "major_gridlines": {"visible": True, "line": {"color": "#dde1e8"}}}
        shares["max"] = max(math.ceil(most * (steps := 10 if most > 0.2 else 50)), 1) / steps
        chart.set_x_axis(shares if kind == "bar" else across)
        chart.set_y_axis(across if kind == "bar" else shares)
        chart.set_title({"none": True})
        chart.set_legend({"none": True} if kind == "bar" else {"position": "bottom"})
        chart.set_size({"width": _CHART_WIDTH, "height": height})
        self.sheet.insert_chart(row, 0, chart)

    def room(self, height: int) -> int:
        """Leave rows for a chart, and return the first."""
        self.row += (rows := height // _ROW_HEIGHT + 2)
        return self.row - rows


def _error_bars(sheet: _Sheet, row: int, column: int, rows: int, colour: str = "#1c2330") -> dict[str, Any]:
    """From two columns of cells, since LibreOffice ignores lengths that are given as numbers."""
    minus, plus = (
        f"={quote_sheetname(sheet.sheet.name)}!{xl_range_abs(row, at, row + rows - 1, at)}"
        for at in (column, column + 1)
    )
    return {"type": "custom", "minus_values": minus, "plus_values": plus, "line": {"color": colour, "width": 0.75}}


def _highest(segments: Sequence[Segment], labels: int) -> float:
    return max(
        each.intervals[at][1] if each.intervals else each.shares[at] for each in segments for at in range(labels)
    )


def _interval(segment: Segment, label: int) -> list[float]:
    """The cells under `_INTERVAL`."""
    assert segment.intervals
    share, (low, high) = segment.shares[label], segment.intervals[label]
    return [share, low, high, share - low, high - share]


def _summary(sheet: _Sheet, counts: Counts) -> _Sheet:
    whole, bars = counts.whole, min(len(counts.labels), _MOST_BARS)
    sheet.sheet.hide_gridlines(2)
    sheet.sheet.set_column(0, 0, 32)
    sheet.sheet.set_column(1, _SENTENCE_COLUMNS, 12)
    sheet.title(f"Labels of {counts.data}")
    sheet.sentences(basis(counts), *[HOW_TO_CHECK] * (not counts.checked), *counts.notices)
    height = 70 + 26 * bars
    chart_row = sheet.room(height)
    names = [*_INTERVAL, "about this many texts", "model's own count"]
    sheet.headings(["label", *(names if counts.checked else [f"share, {UNCHECKED}", "texts"])])
    first, thousands = sheet.row, {"num_format": "#,##0"}
    for at, (label, share) in enumerate(zip(counts.labels, whole.shares, strict=True)):
        texts = round(share * whole.rows)
        if whole.intervals:
            cells = [label, *_interval(whole, at), texts, whole.model_shares[at]]
            sheet.add(cells, [None, _PERCENT | {"bold": True}, *[_PERCENT] * 4, thousands, _doubtful(_PERCENT)])
        else:
            sheet.add([label, share, texts], [None, _PERCENT, thousands])
    series = {"categories": sheet.cells(first, 0, bars), "values": sheet.cells(first, 1, bars), "gap": 50}
    series["fill"] = {"color": "#7fb2dd" if counts.checked else _GREY}
    if counts.checked:
        series["y_error_bars"] = _error_bars(sheet, first, 4, bars)
    sheet.chart("bar", chart_row, [series], height, _highest([whole], bars), reverse=True)
    sheet.row += 1
    sheet.sentences(
        *[f"The chart has the {bars} commonest labels."] * (bars < len(counts.labels)),
        f"The model is the run {counts.run}."
        + " The shares correct its errors, so a tally of the sheet Rows gives other figures." * counts.checked,
    )
    return sheet


def _doubtful(style: dict[str, Any]) -> dict[str, Any]:
    return style | {"italic": True, "font_color": _GREY}


def _breakdown(sheet: _Sheet, counts: Counts, breakdown: Breakdown) -> _Sheet:
    by, segments, labels = breakdown.by, breakdown.segments, counts.labels
    sheet.sheet.hide_gridlines(2)
    sheet.sheet.set_column(0, 0, 26)
    sheet.sheet.set_column(1, max(len(labels) + 3, _SENTENCE_COLUMNS), 14)
    sheet.title(f"Labels by {by.name}" + f" of {by.column}" * bool(by.every))
    sheet.sentences(*findings(counts, breakdown))
    chart_row, heading = sheet.room(_CHART_HEIGHT), "week of" if by.every == "week" else by.name
    date_format = {"num_format": "mmm yyyy" if by.every == "month" else "yyyy-mm-dd"}

    def name(segment: Segment) -> tuple[Any, dict[str, Any]]:
        return segment.start or as_number(segment.name), {"align": "left"} | (date_format if segment.start else {})

    def share_style(segment: Segment) -> dict[str, Any]:
        return _PERCENT if segment.sampled >= FEW_SAMPLED else _doubtful(_PERCENT)

    # What is unchecked has a table of its own, so that no chart mixes the two.
    checked = [each for each in segments if each.intervals]
    tables = {"Shares, corrected by the random sample": checked, f"The model's own count, {UNCHECKED}": segments}
    charted = checked or segments
    drawn = [each for each in charted if each.start] if by.every else charted[:_MOST_BARS]
    size, top = min(len(labels), _MOST_SERIES), sheet.row + 1
    which = f"the {size} commonest labels" if size < len(labels) else "these shares"
    which += f" in the first {len(drawn)} segments" * (not by.every and len(drawn) < len(charted))
    notes = [f"The chart has {which}{', with their 95 % intervals' * bool(checked)}."] * bool(drawn)
    notes += [f"Grey shares rest on under {FEW_SAMPLED} sampled rows."] * any(
        each.sampled < FEW_SAMPLED for each in checked
    )
    for title, parts in tables.items():
        if parts:
            sheet.add([title], [{"bold": True}])
            sheet.headings([heading, "texts", "sampled", *labels])
            for each in parts:
                (cell, style), shares = name(each), each.shares if parts is checked else each.model_shares
                styles = [share_style(each) if parts is checked else _PERCENT] * len(labels)
                sheet.add([cell, each.rows, each.sampled, *shares], [style, {"num_format": "#,##0"}, None, *styles])
            sheet.sentences(*[*notes, *breakdown.notices] * (parts is charted))
    series = [_series(sheet, top, drawn, at) for at in range(size if drawn else 0)]
    if checked:
        sheet.add(["Intervals"], [{"bold": True}])
        sheet.headings(["label", heading, *_INTERVAL, "sampled"], texts=2)
        for at, own in enumerate(series):
            colour = _COLOURS[at] if by.every else "#1c2330"
            own["y_error_bars"] = _error_bars(sheet, sheet.row + at * len(checked), 5, len(drawn), colour)
        for (at, label), each in product(enumerate(labels), checked):
            cell, style = name(each)
            sheet.add([label, cell, *_interval(each, at), each.sampled], [None, style, *[share_style(each)] * 5])
    if series:
        across: dict[str, Any] = {"name": sheet.cells(top, 0)[:3], "data": [heading]}
        across |= date_format | {"date_axis": True} if by.every else {}
        across |= {"major_unit_type": "months"} if by.every == "month" else {}
        sheet.chart("line" if by.every else "column", chart_row, series, _CHART_HEIGHT, _highest(drawn, size), **across)
    return sheet


def _series(sheet: _Sheet, top: int, segments: Sequence[Segment], label: int) -> dict[str, Any]:
    colour, size = {"color": _COLOURS[label]}, len(segments)
    series: dict[str, Any] = {
        "name": sheet.cells(top, 3 + label)[:3],
        "categories": sheet.cells(top + 1, 0, size),
        "values": sheet.cells(top + 1, 3 + label, size),
    }
    marker = {"type": "circle", "size": 5, "fill": colour, "border": colour}
    drawing = {"line": colour | {"width": 2}, "marker": marker} if segments[0].start else {"fill": colour, "gap": 80}
    return series | drawing


def _quotes(sheet: _Sheet, rows: CountedRows, counts: Counts) -> _Sheet:
    for column, width in enumerate((26, 90, 22, 8)):
        sheet.sheet.set_column(column, column, width)
    sheet.sheet.freeze_panes(1, 0)
    sheet.headings(["label", "typical quote", "labelled by", "row"], texts=3)
    typical, top = dict(zip(rows.labels, rows.typical(), strict=True)), {"valign": "top"}
    for label in counts.labels:
        likelier = typical[label][: max(len(typical[label]) // 2, _QUOTES)]
        fitting = (at for at in likelier if len(rows.rows[at].text) in _QUOTE_LENGTHS)
        for number, at in enumerate(islice(rows.distinct(chain(fitting, typical[label])), _QUOTES)):
            row, line = rows.rows[at], top | ({} if number else {"top": 4})
            quote = row.text[: _QUOTE_LENGTHS.stop] + "…" * (len(row.text) > _QUOTE_LENGTHS.stop)
            styles = [line | {"bold": not number}, line | {"text_wrap": True}, line, line]
            sheet.sheet.set_row(sheet.row, 3 + 15 * (1 + len(quote) // 85))
            sheet.add([label, " ".join(quote.split()), rows.label(at)[1], row.line], styles)
    return sheet


def _rows(sheet: _Sheet, rows: CountedRows, counts: Counts) -> _Sheet:
    table, dataset, flags = rows.table, rows.dataset, counts.labels * rows.multi_label
    dated = {each.by.column: each.by.date_format for each in counts.breakdowns if each.by.every}
    types = cell_types(table, (*dataset.text_column, dataset.id_column or ""), dated)
    own = "counted label" if "label" in map(str.casefold, table.columns) else "label"
    names = unique_names([*table.columns, own, "labelled by", "confidence", *flags])
    first = [[convert(cell) for convert, cell in zip(types, cells, strict=True)] for cells in table.head()[:100]]
    lengths = [max(len(cell_text(cell)) for cell in column) for column in zip(*first, strict=True)]
    lengths += [max(map(len, counts.labels)) * (1 + rows.multi_label), 21, 10, *[8] * len(flags)]
    for column, length in enumerate(lengths):
        sheet.sheet.set_column(column, column, min(max(length, min(len(names[column]), 14)) + 3, 70))
    sheet.sheet.freeze_panes(1, 0)
    sheet.sheet.autofilter(0, 0, len(dataset.rows), len(names) - 1)
    sheet.headings(names, texts=len(names))
    positions, order = {row.line: at for at, row in enumerate(rows.rows)}, [*map(rows.labels.index, flags)]
    for done, (line, cells) in enumerate(table.scan()):
        if rows.report and done % _ROWS_A_REPORT == 0:
            rows.report("write", done, len(dataset.rows), "rows")
        added: list[Any] = []
        if line in positions:
            labels, who, confidence = rows.label(positions[line])
            added = [
                "; ".join(labels),
                who,
                confidence,
                *(rows.indicators([labels])[0, order].tolist() if flags else ()),
            ]
        sheet.add([*(convert(cell) for convert, cell in zip(types, cells, strict=True)), *added])
    return sheet
