"""The two kinds of table that the command line prints."""

from collections.abc import Container, Iterable, Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from topotext.app.drawing.text import plain


def list_table(headings: Sequence[str], rows: Iterable[Iterable[str | Text]], figures: Container[str] = ()) -> Table:
    """Strings are shown as plain text. The columns that are named in `figures` are aligned right."""
    columns = (
        Column(each, justify="right", no_wrap=True) if each in figures else Column(each, overflow="fold")
        for each in headings
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    return table


def fact_table(facts: Iterable[tuple[str, str]], style: str = "dim") -> Table:
    """Values beside their names, which have the `style`."""
    table = Table.grid(Column(style=style, no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in facts:
        table.add_row(plain(name), plain(value))
    return table
