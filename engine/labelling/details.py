"""A row's other columns, such as its id, sender or date, which help a person to label it."""

from collections.abc import Iterable
from contextlib import suppress

from topotext.engine.errors import TopotextError
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.columns import find_columns, has_columns
from topotext.engine.tables.datasets import locate
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.row_parser import row_text

_MOST_COLUMNS = 8
_LONGEST_VALUE = 100


def read_details(settings: Settings, texts: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each of these texts, the other columns of its first row. A file that has gone or changed gives none."""
    wanted, details = set(texts), {}
    for data in filter(None, (settings.data, *settings.more_data, settings.unlabelled)):
        with suppress(TopotextError, OSError):
            table = open_table(locate(data), options := settings.read_options())
            if not has_columns(table, [*options.text_column, *options.label_columns]):
                options = ReadOptions(text_column=options.text_column * has_columns(table, options.text_column))
            columns = find_columns(table, options)
            used = {*columns.text, *columns.label, columns.split}
            others = sorted(set(range(len(table.columns))) - used, key=lambda index: (index != columns.id, index))
            for line, cells in table.scan() if others else ():
                if (text := row_text(table, line, cells, columns.text).strip()) in wanted:
                    values = ((table.columns[at], cell_text(cells[at]).strip()[:_LONGEST_VALUE]) for at in others)
                    details[text] = dict([each for each in values if each[1]][:_MOST_COLUMNS])
                    wanted.remove(text)
    return details
