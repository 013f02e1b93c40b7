"""Groups of similar texts."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from topotext.app.drawing.tables import list_table
from topotext.app.drawing.text import plain
from topotext.engine.records.groups import Group


def group_table(groups: Sequence[Group], examples: int = 2) -> Table:
    """For the command line."""
    rows: list[list[str | Text]] = []
    for number, group in enumerate(groups, 1):
        lines = [plain(", ".join(group.words), "bold"), *(plain(text, width=160) for text in group.examples[:examples])]
        lines[:0] = [plain(f"Suggested name: {group.name}")] * bool(group.name)
        rows.append([str(number), f"{group.texts:,}", f"{group.size:,}", Text("\n").join(lines)])
    figures = "group", "texts", "rows"
    return list_table((*figures, "words, and typical texts"), rows, figures)
