"""`topotext data groups`: a file's texts in groups, with no run and no labels."""

import shlex
from typing import Annotated

from typer import Option

from topotext.app.cli import options
from topotext.app.cli.output import print_json, results, say
from topotext.app.cli.progress import reporting
from topotext.app.drawing.groups import group_table
from topotext.engine import presets
from topotext.engine.reading.datasets import load_dataset
from topotext.engine.wording import counted


def groups(
    data: options.Data,
    count: Annotated[
        int | None, Option(min=1, metavar="N", help="How many groups. By default, more for more texts.")
    ] = None,
    encoder: options.Encoder = None,
    language: Annotated[str, Option(metavar="NAME", help="The language of the stop words and stems.")] = "english",
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_separator: options.LabelSeparator = None,
    id_column: options.IdColumn = None,
    encoding: options.Encoding = None,
    json: options.Json = False,
) -> None:
    """Sort the texts into groups, each with its distinctive words and typical texts. It needs no labels."""
    from topotext.engine.labelling.groups import group_rows

    settings = presets.resolve({"language": language} | ({"encoder": encoder} if encoder else {})).located()
    with reporting() as report:
        given = options.read_options(text_column, label_column, label_separator, id_column, encoding)
        found = group_rows(load_dataset(data, given, report).rows, settings, count, report)
    if json:
        print_json({"groups": found})
    else:
        results.print(group_table(found))
        command = shlex.join(["topotext", "tui", data])
        say(f"{counted(len(found), 'group')}. To name, merge and split them, run `{command}` and press l.")
