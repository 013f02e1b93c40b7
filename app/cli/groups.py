"""`topotext data groups`: a file's texts in groups, with no run and no labels."""

import shlex
from typing import Annotated

from typer import Option

from topotext.app.cli import options
from topotext.app.cli.output import print_json, say, show, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.groups import group_table
from topotext.engine import presets
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.wording import counted


@options.with_reading_flags
def groups(
    data: options.Data,
    reading: ReadOptions,
    count: Annotated[
        int | None, Option(min=1, metavar="N", help="How many groups. By default, more for more texts.")
    ] = None,
    encoder: options.Encoder = None,
    language: Annotated[str, Option(metavar="NAME", help="The language of the stop words and stems.")] = "english",
    json: options.Json = False,
    prepare: options.Prepare = None,
) -> None:
    """Sort the texts into groups, each with its distinctive words and typical texts. It needs no labels."""
    from topotext.engine.labelling.groups import group_rows

    with reporting() as report:
        dataset = load_dataset(data, reading, report)
        values = {"language": language, "encoder": encoder, "prepare": prepare, "text_column": dataset.text_column}
        found, notices = group_rows(dataset.rows, presets.resolve(values).located(), count, report)
    warn(*notices)
    if json:
        print_json({"groups": found, "notices": notices})
    else:
        show(group_table(found))
        command = shlex.join(["topotext", "tui", data])
        say(f"{counted(len(found), 'group')}. To name, merge and split them, run `{command}` and press l.")
