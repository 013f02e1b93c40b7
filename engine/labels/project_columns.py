"""How a file's columns become a project's."""

import secrets

from msgspec.structs import asdict, replace

from topotext.engine.labels.importing import Source
from topotext.engine.reading.cells import storable
from topotext.engine.reading.columns import first_values, has_columns, is_prose, is_text_name, plain_name
from topotext.engine.reading.formats.project import Layout
from topotext.engine.reading.tables import Table, unique_names
from topotext.engine.settings import ReadOptions, column_names


def options_that_fit(options: ReadOptions, table: Table) -> ReadOptions:
    """Without the columns that the table lacks."""
    named = {key: column_names(value) for key, value in asdict(options).items() if key.endswith("_column")}
    empty = ReadOptions()
    return replace(options, **{key: getattr(empty, key) for key in named if not has_columns(table, named[key])})


def _longest_text_column(source: Source) -> str:
    values = dict(zip(source.table.columns, first_values(source.table), strict=True))
    return max(source.dataset.text_column, key=lambda name: sum(map(len, values[name])))


def first_layout(source: Source | None, reading: ReadOptions) -> Layout:
    if source:
        dataset, main = source.dataset, _longest_text_column(source)
        labels = column_names(dataset.label_column)
        columns = [storable(name) for name in source.table.columns if name not in labels[1:]]
        texts, id_column = dataset.text_column, dataset.id_column
        reading = replace(reading, label_column=dataset.label_column, encoding=None)
    else:
        columns, labels, main, texts, id_column = ["id", "text"], (), "text", ("text",), "id"
    if len(labels) != 1:
        columns = list(unique_names([*(name for name in columns if name not in labels), "label"]))
    return Layout(
        columns=columns,
        text_columns=texts,
        main_column=main,
        label_column=labels[0] if len(labels) == 1 else columns[-1],
        id_column=id_column,
        first_key=(1 + secrets.randbits(20)) << 32,
        reading=reading,
    )


def map_columns(source: Source, layout: Layout) -> dict[int, str]:
    """The project's name for each of the file's columns but those of labels. A new column is added to the project."""
    table, dataset = source
    roles = {} if has_columns(table, [layout.main_column]) else {_longest_text_column(source): layout.main_column}
    if dataset.id_column and layout.id_column:
        roles[dataset.id_column] = layout.id_column
    free = {plain_name(name): name for name in layout.columns if name not in (layout.label_column, *roles.values())}
    names = {}
    for index, name in enumerate(table.columns):
        if name not in column_names(dataset.label_column):
            is_ours = name in layout.columns and name not in (layout.label_column, *roles.values())
            names[index] = roles.get(name) or (name if is_ours else free.get(plain_name(name), ""))
            if not names[index] or list(names.values()).count(names[index]) > 1:
                names[index] = unique_names([*layout.columns, storable(name)])[-1]
                layout.columns.append(names[index])
            if name == dataset.id_column:
                layout.id_column = names[index]
    return names


def content_columns(source: Source, names: dict[int, str], layout: Layout) -> list[str]:
    """Those of text or other prose. A status or the time of the export may change while the row stays the same."""
    values = first_values(source.table)
    return [
        name for at, name in names.items() if name in layout.text_columns or is_text_name(name) or is_prose(values[at])
    ]
