"""Texts under review: their labels, a prediction for them, and what has been done about it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from rich.table import Table
from rich.text import Text

from topotext.app.drawing.bars import rule
from topotext.app.drawing.columns import Column, Columns, widest
from topotext.app.drawing.figures import date_and_time, percent
from topotext.app.drawing.label_screen import label_name
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.tables import list_table
from topotext.app.drawing.text import plain
from topotext.app.drawing.ticket import draw_ticket, preview
from topotext.engine.projects.edit_history import DISPUTED
from topotext.engine.projects.edits import Edit
from topotext.engine.records.review import Case, Suspect
from topotext.engine.records.tickets import Ticket

Kind = Literal["answers", "suspects", "suggestions", "edits"]
_GUESS_TITLES = {"answers": "predicted", "suspects": "proposed", "suggestions": "predicted", "edits": ""}


class Entry(NamedTuple):
    case: Case
    edit: Edit | None = None

    @property
    def labels(self) -> tuple[str, ...] | None:
        return (self.edit or self.case.row).labels

    @property
    def words(self) -> str:
        """What a filter looks in."""
        return " ".join([self.case.row.text, *(self.labels or ()), *self.case.guess])


def named(labels: Sequence[str] | None) -> str:
    return "no label" if labels is None else ", ".join(labels) or "none applies"


def case_columns(kind: Kind, entries: Sequence[Entry], width: int, palette: Palette) -> list[Column[Entry]]:
    names = {named(labels) for entry in entries for labels in (entry.labels, entry.case.row.labels, entry.case.guess)}
    room = widest(names - {named(()), named(None)}, 9, max(width // (4 if kind == "edits" else 6), 8))

    def label(entry: Entry, width: int) -> Text:
        return label_name(named(entry.labels), width, palette, f"bold {palette.success}" if entry.edit else "")

    def guess(entry: Entry, width: int) -> Text:
        agrees = entry.labels is None or set(entry.labels) == set(entry.case.guess)
        colour = palette.muted if entry.edit else palette.primary if agrees else palette.accent
        return label_name(named(entry.case.guess), width, palette, colour)

    def text(entry: Entry, width: int) -> Text:
        style = palette.muted if entry.edit and kind != "edits" else ""
        return plain(preview(entry.case.row.text), style, width)

    mark: Column[Entry] = Column("", 1, lambda entry, _: _mark(entry, kind, palette))
    if kind == "edits":
        was: Column[Entry] = Column(
            "in this run", max(room, 11), lambda entry, width: plain(_was(entry), palette.muted, width), needs=50
        )
        return [mark, Column("text", 0, text), was, Column("label", room, label)]
    figure: Column[Entry] = Column(
        _figure_title(kind),
        8 if kind == "suspects" else 5,
        lambda entry, _: Text(_figure(entry), palette.muted),
        right=True,
        needs=60,
    )
    if any(len(entry.case.row.labels or ()) != 1 or len(entry.case.guess) != 1 for entry in entries):
        # Two lists of labels would not fit, and what differs between them is the point.
        title = "proposed change" if kind == "suspects" else "prediction adds, drops"
        change: Column[Entry] = Column(title, width * 3 // 10, lambda entry, room: _change(entry, room, palette))
        return [mark, Column("text", 0, text), change, figure]
    proposed = Column(_GUESS_TITLES[kind], room, guess, needs=50)
    return [mark, Column("text", 0, text), Column("label", room, label), proposed, figure]


def facts_of(entry: Entry) -> str:
    """Where the text comes from, and what has been done to it."""
    row = entry.case.row
    facts = [f"row {row.line:,}" if row.line else "", f"id {row.id}" if row.id else "", row.split or ""]
    if entry.edit:
        kept = entry.labels == row.labels
        facts.append(f"set to {named(entry.labels)}" if kept else f"{named(row.labels)} → {named(entry.labels)}")
        facts.append("disputed" if entry.edit.origin == DISPUTED else entry.edit.by and f"by {entry.edit.by}")
    return " · ".join(filter(None, facts))


def probability_bars(entry: Entry, width: int, height: int, palette: Palette) -> list[Text]:
    """The text's own labels are marked, and always find room."""
    likeliest, own = entry.case.likeliest, entry.labels or ()
    shown = sorted(likeliest, key=lambda label: label not in own)[:height]
    ranked = [item for item in likeliest.items() if item[0] in shown]

    def colour(label: str) -> str:
        return palette.primary if label in entry.case.guess else palette.muted

    columns: list[Column[tuple[str, float]]] = [
        Column(
            "",
            widest((label for label, _ in ranked), 6, width - 18) + 2,
            lambda item, room: Text("● " if item[0] in own else "  ") + label_name(item[0], room - 2, palette),
        ),
        Column("", 0, lambda item, room: rule(item[1], room, colour(item[0]))),
        Column("", 5, lambda item, _: Text(percent(item[1], 0), palette.muted), right=True),
    ]
    return list(map(Columns(columns, width).line, ranked))


def case_in_full(
    entry: Entry, width: int, height: int, palette: Palette, ticket: Ticket, details: Mapping[str, str]
) -> list[Text]:
    """The text's ticket, with the most probable labels beside it."""
    room = min(max(width * 9 // 20, 28), 48) if entry.case.likeliest and width >= 56 else 0
    words = width - (room and room + 3)
    lines = draw_ticket(ticket, details, words, height, palette).lines
    bars = probability_bars(entry, room, height, palette) if room else []
    return [
        Text.assemble(line, " " * (width - room - line.cell_len), beside)
        for line, beside in zip_longest(lines, bars, fillvalue=Text())
    ]


def first_cases(entries: Sequence[Entry], width: int, height: int, palette: Palette) -> list[Text]:
    """Labels that every line would repeat are left to the title."""
    alike = len({(entry.labels, entry.case.guess) for entry in entries}) == 1 < len(entries)
    columns = case_columns("answers", entries[:height], width, palette)
    kept = [*columns[:2], columns[-1]] if alike else columns
    return list(map(Columns(kept, width).line, entries[:height]))


def case_table(kind: Kind, entries: Sequence[Entry]) -> Table:
    """For the command line, where a text wraps and is cut only when it is very long."""
    cells: dict[str, Callable[[Entry], str]] = {
        "row": lambda entry: str(entry.case.row.line),
        "label": lambda entry: named(entry.labels),
        _GUESS_TITLES[kind]: lambda entry: named(entry.case.guess),
        _figure_title(kind): _figure,
    }
    if kind != "suspects":
        cells = {title: cell for title, cell in cells.items() if (title == "label") == (kind == "edits")}
    if kind == "suggestions" and not any(entry.case.likeliest for entry in entries):  # There is no model to guess.
        cells = {"row": cells["row"]}
    if kind == "suggestions" and any(entry.case.row.answer is not None for entry in entries):
        cells["teacher"] = lambda entry: "" if entry.case.row.answer is None else named(entry.case.row.answer)
    if kind == "edits":
        cells |= {"by": lambda entry: entry.edit.by if entry.edit else "", "when": _when}
    rows: list[list[str | Text]] = []
    for entry in entries:
        rows.append([*(cell(entry) for cell in cells.values()), plain(preview(entry.case.row.text), width=240)])
    return list_table([*cells, "text"], rows, figures=("row", _figure_title(kind)))


def _when(entry: Entry) -> str:
    return date_and_time(entry.edit.time) if entry.edit and entry.edit.time else ""


def _figure_title(kind: Kind) -> str:
    return "P(wrong)" if kind == "suspects" else "conf."


def _figure(entry: Entry) -> str:
    return percent(entry.case.doubt if isinstance(entry.case, Suspect) else entry.case.confidence, 0)


def _change(entry: Entry, width: int, palette: Palette) -> Text:
    """What the prediction adds to the row's labels and drops from them. An edit takes its place, and says so."""
    own, other = set(entry.case.row.labels or ()), entry.labels if entry.edit else entry.case.guess
    steps = [
        *(f"+{label}" for label in other or () if label not in own),
        *(f"−{label}" for label in sorted(own.difference(other or ()))),
    ]
    style = f"bold {palette.success}" if entry.edit else palette.accent if steps else palette.muted
    words = " ".join(steps) if steps and other is not None else named(other)
    return plain("edited: " * bool(entry.edit) + words, style, width)


def _mark(entry: Entry, kind: Kind, palette: Palette) -> Text:
    row = entry.case.row
    if entry.edit:
        return Text("✓" if entry.labels == row.labels else "✎", palette.success)
    wrong = kind == "answers" and set(row.labels or ()) != set(entry.case.guess)
    return Text("✗" if wrong else " ", palette.error)


def _was(entry: Entry) -> str:
    return named(entry.case.row.labels) if entry.case.row.split else "not in it"
