"""`topotext data`: the catalogue, a download, and the audit of a file."""

from typing import Annotated, Any

import msgspec
import typer
from rich.table import Table
from rich.text import Text

from topotext.app.cli import options
from topotext.app.cli.groups import groups
from topotext.app.cli.output import answer, print_json, say, show
from topotext.app.cli.progress import reporting
from topotext.app.drawing.bars import bar
from topotext.app.drawing.figures import percent, size
from topotext.app.drawing.palette import ANSI
from topotext.app.drawing.tables import fact_table
from topotext.app.drawing.text import plain
from topotext.engine.records.datasets import Dataset, Finding
from topotext.engine.settings import ReadOptions, column_names
from topotext.engine.splits.audit import audit, with_edits
from topotext.engine.splits.statistics import Summary, summarise
from topotext.engine.tables import catalogue
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.tables.spooled_texts import text_spool
from topotext.engine.wording import counted

commands = typer.Typer(help="The catalogue of public data, and the audit of your own.", no_args_is_help=True)

_LABELS_SHOWN = 20


@commands.command("list")
def list_catalogue(json: options.Json = False) -> None:
    """List the public datasets that can be named in place of a file."""
    entries = catalogue.entries()
    if json:
        print_json(entries)
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("name", no_wrap=True)
    for heading in ("rows", "labels", "download"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("description and credit")
    for entry in entries:
        download = "done" if entry.downloaded else size(entry.size)
        about = Text.assemble(entry.summary, "\n", (entry.credit, "dim"))
        table.add_row(entry.name, f"{entry.rows:,}", f"{entry.labels:,}", download, about)
    show(table)
    say("`sample` is built in: support messages, model-written and model-labelled.")


@commands.command()
def get(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name from `data list`.")], json: options.Json = False
) -> None:
    """Download a dataset of the catalogue, and print where its CSV file is."""
    with reporting() as report:
        path = catalogue.fetch(name, report)
    entry = catalogue.entry(name)
    if json:
        print_json({**msgspec.structs.asdict(entry), "path": str(path)})
    else:
        say(f"{entry.name}: {counted(entry.rows, 'row')}, {counted(entry.labels, 'label')}. Credit: {entry.credit}.")
        print(path)


@commands.command()
@options.with_reading_flags
def check(
    data: options.Data,
    reading: ReadOptions,
    no_edits: options.NoEdits = False,
    json: options.Json = False,
) -> None:
    """Show how a file is read, and audit it with its label edits: leaks, conflicts, duplicates and odd labels."""
    with reporting() as report, text_spool() as spool:
        dataset = load_dataset(data, reading, report, spool)
        if not no_edits:
            dataset = with_edits(dataset)
        summary, findings = summarise(dataset), audit(dataset)
    parts = _facts(dataset, summary), *_balance(summary), Text(), _findings(findings)
    answer(json, _as_json(dataset, summary, findings), *parts)


commands.command()(groups)


def _as_json(dataset: Dataset, summary: Summary, findings: list[Finding]) -> dict[str, Any]:
    return {
        "rows": summary.rows,
        "labels": summary.labels,
        "unlabelled": summary.unlabelled,
        "multi_label": dataset.multi_label,
        "text_column": dataset.text_column[0] if len(dataset.text_column) == 1 else dataset.text_column,
        "label_column": dataset.label_column,
        "id_column": dataset.id_column,
        "median_words": summary.median_words,
        "triangle_share": summary.triangle_share,
        "findings": findings,
    }


def _facts(dataset: Dataset, summary: Summary) -> Table:
    labels = counted(len(summary.labels), "label") + (", several per text" if dataset.multi_label else "")
    triangles = f"{percent(summary.triangle_share, 0)} have a triangle"
    facts = {
        "data": dataset.name,
        "rows": f"{summary.rows:,}, of which {summary.unlabelled:,} unlabelled",
        "text": f"{' + '.join(dataset.text_column)} (median {counted(summary.median_words, 'word')}; {triangles})",
        "label": f"{' + '.join(column_names(dataset.label_column)) or 'no column'} ({labels})",
        "id": dataset.id_column,
    }
    return fact_table((name, fact) for name, fact in facts.items() if fact)


def _balance(summary: Summary) -> list[Table | Text]:
    if not summary.labels:
        return []
    table = Table.grid(padding=(0, 2))
    table.add_column()
    table.add_column(justify="right")
    most = max(summary.labels.values())
    for label, count in list(summary.labels.items())[:_LABELS_SHOWN]:
        table.add_row(plain(label, width=32), f"{count:,}", Text(bar(count / most, 30), ANSI.secondary))
    if len(summary.labels) > _LABELS_SHOWN:
        table.add_row(Text(f"and {len(summary.labels) - _LABELS_SHOWN:,} more", "dim"))
    return [Text(), table]


def _findings(findings: list[Finding]) -> Table | Text:
    table = fact_table(((each.kind.replace("_", " "), each.message) for each in findings), ANSI.warning)
    return table if findings else Text("The audit found nothing.")
