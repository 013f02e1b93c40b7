"""A count as a workbook: the shares with their charts, typical quotes, and every row with its label."""

import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from topotext.engine.errors import InputError
from topotext.engine.files import replacing
from topotext.engine.records.counts import FEW_SAMPLED, Breakdown, Counts, Segment
from topotext.engine.review.count_wording import HOW_TO_CHECK, UNCHECKED, basis, findings
from topotext.engine.review.counted_rows import CountedRows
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
_CHART_WIDTH, _CHART_HEIGHT, _ROW_HEIGHT = 760, 340, 20
_SENTENCE_COLUMNS, _SENTENCE_CHARACTERS = 6, 100
_ROWS_A_REPORT = 5_000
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

    def chart(self, kind: str, row: int, series: Sequence[dict[str, Any]], height: int, **across: Any) -> None:
        chart = self.book.workbook.add_chart({"type": kind})
        for each in series:
            chart.add_series(each)
        shares = {"num_format": "0%", "min": 0, "major_gridlines": {"visible": True, "line": {"color": "#dde1e8"}}}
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


def _error_bars(points: Sequence[tuple[Segment, int]]) -> dict[str, Any]:
    """For a label's share in each of these segments."""
    ends = [
        (each.shares[at], *(each.intervals[at] if each.intervals else [each.shares[at]] * 2)) for each, at in points
    ]
    return {
        "type": "custom",
        "minus_values": [round(share - low, 4) for share, low, _ in ends],
        "plus_values": [round(high - share, 4) for share, _, high in ends],
        "line": {"color": "#1c2330", "width": 0.75},
    }


def _summary(sheet: _Sheet, counts: Counts) -> _Sheet:
    whole, bars = counts.whole, min(len(counts.labels), _MOST_BARS)
    sheet.sheet.hide_gridlines(2)
    sheet.sheet.set_column(0, 0, 32)
    sheet.sheet.set_column(1, _SENTENCE_COLUMNS, 12)
    sheet.title(f"Labels of {counts.data}")
    sheet.sentences(basis(counts), *[HOW_TO_CHECK] * (not counts.checked), *counts.notices)
    height = 70 + 26 * bars
    chart_row = sheet.room(height)
    names = ["share", "95 % interval from", "to", "about this many texts", "model's own count"]
    sheet.headings(["label", *(names if counts.checked else [f"share ({UNCHECKED})", "texts"])])
    first, thousands = sheet.row, {"num_format": "#,##0"}
    for at, (label, share) in enumerate(zip(counts.labels, whole.shares, strict=True)):
        texts = round(share * whole.rows)
        if whole.intervals:
            cells = [label, share, *whole.intervals[at], texts, whole.model_shares[at]]
            sheet.add(cells, [None, _PERCENT | {"bold": True}, _PERCENT, _PERCENT, thousands, _doubtful(_PERCENT)])
        else:
            sheet.add([label, share, texts], [None, _PERCENT, thousands])
    series = {"categories": sheet.cells(first, 0, bars), "values": sheet.cells(first, 1, bars), "gap": 50}
    series["fill"] = {"color": "#7fb2dd" if counts.checked else _GREY}
    if counts.checked:
        series["y_error_bars"] = _error_bars([(whole, at) for at in range(bars)])
    sheet.chart("bar", chart_row, [series], height, reverse=True)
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
    sheet.sheet.set_column(1, max(len(labels) + 3, _SENTENCE_COLUMNS), 13)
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
    for title, parts in tables.items():
        if not parts:
            continue
        is_charted = parts is (checked or segments)
        sheet.add([title], [{"bold": True}])
        sheet.headings([heading, "texts", "sampled", *labels])
        top = sheet.row - 1
        for each in parts:
            (cell, style), shares = name(each), each.shares if parts is checked else each.model_shares
            styles = [share_style(each) if parts is checked else _PERCENT] * len(labels)
            sheet.add([cell, each.rows, each.sampled, *shares], [style, {"num_format": "#,##0"}, None, *styles])
        drawn = [each for each in parts if each.start] if by.every else parts[:_MOST_BARS]
        notes = [f"Grey shares rest on under {FEW_SAMPLED} sampled rows."] * any(
            parts is checked and each.sampled < FEW_SAMPLED for each in parts
        )
        if is_charted and drawn:
            across = date_format | {"date_axis": True, "major_unit_type": "months"} if by.every == "month" else {}
            across = across or (date_format | {"date_axis": True} if by.every else {"name": sheet.cells(top, 0)[:3]})
            series = [_series(sheet, top, drawn, at, parts is checked) for at in range(min(len(labels), _MOST_SERIES))]
            sheet.chart("line" if by.every else "column", chart_row, series, _CHART_HEIGHT, **across)
            which = f"the {len(series)} commonest labels" if len(series) < len(labels) else "these shares"
            which += f" in the first {len(drawn)} segments" * (not by.every and len(drawn) < len(parts))
            notes.append(f"The chart has {which}{', with their 95 % intervals' * (parts is checked)}.")
        sheet.sentences(*[" ".join(notes)] * bool(notes), *breakdown.notices * is_charted)
    if checked:
        sheet.add(["95 % intervals"], [{"bold": True}])
        sheet.headings(["label", heading, "share", "from", "to", "sampled"], texts=2)
        for at, label in enumerate(labels):
            for each in checked:
                (cell, style), ends = name(each), (each.intervals or [])[at]
                sheet.add([label, cell, each.shares[at], *ends, each.sampled], [None, style, *[share_style(each)] * 3])
    return sheet


def _series(sheet: _Sheet, top: int, segments: Sequence[Segment], label: int, checked: bool) -> dict[str, Any]:
    colour, size = {"color": _COLOURS[label]}, len(segments)
    series: dict[str, Any] = {
        "name": sheet.cells(top, 3 + label)[:3],
        "categories": sheet.cells(top + 1, 0, size),
        "values": sheet.cells(top + 1, 3 + label, size),
    }
    if segments[0].start:
        marker = {"type": "circle", "size": 5, "fill": colour, "border": colour}
        series |= {"line": colour | {"width": 2}, "marker": marker}
    else:
        series |= {"fill": colour, "gap": 80}
    if checked:
        series["y_error_bars"] = _error_bars([(each, label) for each in segments])
        series["y_error_bars"] |= {"line": colour | {"width": 0.75}} if segments[0].start else {}
    return series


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
            sheet.add([label, " ".join(quote.split()), rows.label(at)[1], row.line], styles)
    return sheet


def _rows(sheet: _Sheet, rows: CountedRows, counts: Counts) -> _Sheet:
    table, dataset, flags = rows.table, rows.dataset, counts.labels * rows.multi_label
    dated = {each.by.column: each.by.date_format for each in counts.breakdowns if each.by.every}
    types = cell_types(table, (*dataset.text_column, dataset.id_column or ""), dated)
    own = "counted label" if "label" in map(str.casefold, table.columns) else "label"
    names = unique_names([*table.columns, own, "labelled by", "confidence", *flags])
    for column, name in enumerate(names):
        sheet.sheet.set_column(column, column, 70 if name in dataset.text_column else 12 if name in flags else 21)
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
