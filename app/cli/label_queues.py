"""`topotext labels suggest`, `sample` and `suspects`: what to label next, and what looks wrong."""

import shlex
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec.structs import replace
from typer import Argument, Option

from topotext.app.cli import options
from topotext.app.cli.output import print_json, results, say, show, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.cases import Entry, Kind, case_table
from topotext.app.drawing.palette import ANSI
from topotext.engine import presets
from topotext.engine.errors import InputError
from topotext.engine.labelling.editing import as_last_read, edits_for, settings_for
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.origins import with_labels
from topotext.engine.projects.sample import draw_rows, fair_labels, sample_of
from topotext.engine.records.datasets import Row
from topotext.engine.records.review import Case, Suggestion, Suspect
from topotext.engine.runs.store import LATEST, find_run
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.tables.datasets import load_dataset, options_alike, usual_reading
from topotext.engine.tables.project_table import is_project, short_source
from topotext.engine.wording import counted, listing

Limit = Annotated[int, Option("--limit", "-n", min=1, metavar="N", help="The most texts to list.")]


@options.with_reading_flags
def suggest(
    reading: ReadOptions,
    run: Annotated[
        str | None, Argument(metavar="RUN", help="A run's name or folder. Without --data, latest unless given.")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="FILE", help="Choose among this file's texts, with its edits. It needs no run.")
    ] = None,
    limit: Limit = 100,
    encoder: options.Encoder = None,
    json: options.Json = False,
) -> None:
    """List the unlabelled texts most worth labelling, best first."""
    from topotext.engine.review.run_predictions import read_predictions
    from topotext.engine.review.suggestions import suggest_in_file, suggest_texts

    if encoder and (run or data is None):
        raise InputError("Encoder not used", "A run has its own encoder.", "Give --encoder with --data and no run.")
    if data is None:
        if reading.given():
            raise InputError("No file to read", "Options for reading a file were given.", "Name it with --data.")
        source = find_run(run or LATEST, needs_weights=True)
        settings, multi_label = source.settings(), source.manifest().multi_label
        found = suggest_texts(read_predictions(source), edits_for(settings), limit)
        cases, unlabelled = found.cases, found.unlabelled
        none_left = "This run has no unlabelled texts left. To choose among a file's, give --data FILE."
    else:
        asked, reading = find_run(run, needs_weights=True) if run else None, as_last_read(data, reading)
        if asked:
            reading = options_alike(data, reading, usual_reading(asked.settings(), data))
        settings = presets.resolve(presets.as_values(settings_for(data, reading)) | {"encoder": encoder})
        with reporting() as report:
            in_file = suggest_in_file(settings, limit, asked, report)
        cases, unlabelled, multi_label = in_file.cases, in_file.unlabelled, in_file.multi_label
        warn(*in_file.notices)
        none_left = f"Every text of {data} has a label."
    if json:
        print_json({"suggestions": _records(cases, multi_label), "unlabelled": unlabelled})
    elif cases:
        _print_cases("suggestions", cases, settings, f"of {counted(unlabelled, 'unlabelled text')}")
    else:
        say(none_left)


@options.with_reading_flags
def sample(
    data: options.Data,
    reading: ReadOptions,
    count: Annotated[
        int, Option("--count", "-n", min=0, metavar="N", help="How many rows. With 0, it only shows the sample so far.")
    ] = 100,
    json: options.Json = False,
) -> None:
    """Draw rows at random. Once labelled, they are what scores and shares rest on. Those still waiting come first."""
    from topotext.app.drawing.sample import drawn_rows, share_lines
    from topotext.engine.scoring.tally import tally_shares

    with reporting() as report:
        dataset = load_dataset(data, as_last_read(data, reading), report)
    if dataset.label_column:  # A wrong guess would answer the draw with a column of ratings.
        warn(*(finding.message for finding in dataset.findings if finding.kind == "label_column"))
    edits = LabelEdits(dataset.source)
    indices, edited = draw_rows(dataset, edits, count), with_labels(dataset, edits).rows
    found, known = sample_of(edited, edits), fair_labels(edited)
    drawn, shares = [replace(edited[at], labels=known.get(at)) for at in indices], tally_shares(found.rows)
    if len(drawn) < count:
        warn(f"Every row of {dataset.name} has now been drawn.")
    if json:
        rows = [{"row": row.line, "id": row.id, "text": row.text, "labels": row.labels} for row in drawn]
        state = {"labelled": len(found.rows), "waiting": len(found.waiting), "skipped": found.skipped}
        print_json({"rows": rows, **state, "shares": shares})
        return
    show(*[drawn_rows(drawn)] * bool(drawn), *share_lines(shares, min(results.width, 80), len(shares), ANSI))
    if not count or found.behind:
        warn(*found.caveats())
    say(f"The random sample has {counted(len(found.rows), 'label')}, and {counted(len(found.waiting), 'row')} waiting.")
    if found.waiting:
        command = ["topotext", "labels", "set", short_source(dataset.source), "LABEL", "--row"]
        command += [str(edited[found.waiting[0]].line), *reading.flags()]
        say(f"Label them from the top, in the Label screen's Sample view or with: {shlex.join(command)}")


def suspects(
    run: options.RunName = LATEST,
    limit: Limit = 100,
    with_test: Annotated[bool, options.switch("--with-test", help="Check the test rows too.")] = False,
    json: options.Json = False,
) -> None:
    """List the labels that look wrong, likeliest mistakes first."""
    from topotext.engine.review.run_predictions import read_predictions
    from topotext.engine.review.suspects import find_suspects

    source = find_run(run, needs_weights=True)
    predictions, settings = read_predictions(source), source.settings()
    with reporting() as report:
        found = find_suspects(predictions, edits_for(settings), limit, with_test, report)
    if with_test:
        warn("Fixing only the test labels that a model disputes makes its test score look better than it is.")
    if found.labelled and not found.checked:
        warn("The run has too few labelled texts to check one against the others. Label more, and train again.")
    elif found.checked < found.labelled:
        checked = (
            f"Checked only the {found.checked:,} of {found.labelled:,} labelled rows whose vectors the run stores."
        )
        warn(f"{checked} Rows that came after it are checked once you train again.")
    if json:
        print_json({"suspects": _records(found.cases, predictions.task.multi_label), "checked": found.checked})
    elif found.cases:
        _print_cases("suspects", found.cases, settings, f"suspected, among {found.checked:,} labels checked")
    else:
        say(f"No label looks wrong, of {found.checked:,} checked.")


def _records(cases: Sequence[Case], multi_label: bool) -> list[dict[str, Any]]:
    records = []
    for case in cases:
        row = case.row
        record: dict[str, Any] = {"row": row.line, "id": row.id, "text": row.text, "side": row.split}
        if multi_label:
            record |= {"labels": row.labels, "guess": case.guess}
        else:
            record |= {"label": row.labels and row.labels[0], "guess": case.guess[0] if case.guess else None}
        own: dict[str, Any] = {"doubt": case.doubt} if isinstance(case, Suspect) else {}
        own |= {"stands_for": case.stands_for} if isinstance(case, Suggestion) else {}
        own |= {} if row.answer is None else {"teacher": row.answer if multi_label else row.answer[0]}
        records.append(record | {"confidence": case.confidence, **own, "likeliest": case.likeliest})
    return records


def _print_cases(kind: Kind, cases: Sequence[Case], settings: Settings, among: str) -> None:
    show(case_table(kind, [Entry(case) for case in cases]))
    say(f"{len(cases):,} {among}.")
    if settings.data:
        say(f"Set a label with: {_set_command(settings, cases[0].row)}")
    if settings.more_data:
        files = listing([settings.data, *settings.more_data])
        say(f"FILE is the one of {files} that has the text. A row's number counts within its own file.")


def _set_command(settings: Settings, row: Row) -> str:
    # An unlabelled row's number may be of another file, so its text names it.
    elsewhere = settings.unlabelled and row.labels is None
    which = ["--text", "TEXT", f"--unlabelled={settings.unlabelled}"] if elsewhere else ["--row", str(row.line)]
    if settings.more_data:
        return shlex.join(["topotext", "labels", "set", "FILE", "LABEL", "--text", "TEXT"])
    # An edit of a plain file fits the text under one choice of columns.
    if not is_project(settings.data) and settings.text_column != as_last_read(settings.data, ReadOptions()).text_column:
        which += ReadOptions(text_column=settings.text_column).flags()
    return shlex.join(["topotext", "labels", "set", short_source(settings.data), "LABEL", *which])
