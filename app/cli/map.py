"""`topotext map`: a run's texts, or a dataset's, in two dimensions."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from topotext.app.cli import options
from topotext.app.cli.output import print_json, results, show, warn
from topotext.app.cli.progress import reporting
from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import LATEST, find_run, list_runs
from topotext.engine.settings import ReadOptions

if TYPE_CHECKING:
    from topotext.engine.records.maps import Placed, TextMap


@options.with_reading_flags
def map(
    source: Annotated[str, Argument(metavar="RUN_OR_DATA", help="A run, for its model's space, or DATA.")],
    reading: ReadOptions,
    colour: Annotated[
        Literal["label", "prediction", "mistake", "confidence", "group"] | None,
        Option(help="What the colours show. By default the label, where there are any."),
    ] = None,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="A text of your own, to put on the map.")] = None,
    encoder: options.Encoder = None,
    language: Annotated[str | None, Option(metavar="NAME", help="The language of the words that name regions.")] = None,
    json: options.Json = False,
) -> None:
    """Draw the texts as points, with similar ones together. It needs no labels and no run."""
    from topotext.app.drawing.map_colours import choices
    from topotext.engine.labelling.editing import as_seen, edited_map
    from topotext.engine.labelling.text_map import map_data, map_run
    from topotext.engine.presets import resolve
    from topotext.engine.projects.edits import LabelEdits
    from topotext.engine.tables.datasets import source_of

    run = _run_named(source)
    if run and (reading.given() or encoder or language):
        cause = "A run is mapped from its own rows, in its own model's space."
        raise InputError("Option does not apply", cause, "Leave out the options for reading data, or map the data.")
    if text is not None and not text.strip():
        raise InputError("Blank text", "A blank text has no place on a map.", "Give --text some words.")
    with reporting() as report:
        if run:
            mapped = map_run(run, report)
        else:
            values = {"data": source_of(source), "encoder": encoder, "language": language}
            mapped = map_data(resolve(values | as_seen(source, reading).given()).located(), report)
        placed = mapped.place(text) if text else None
    text_map = edited_map(mapped.map, LabelEdits(mapped.map.source, mapped.map.rows) if mapped.map.source else None)
    warn(*text_map.notices)
    if colour and colour not in choices(text_map):
        cause = f"This map can be coloured by {' or '.join(choices(text_map))}."
        raise InputError(f"Cannot colour by {colour}", cause, "Predictions need a run, and labels need labelled rows.")
    if json:
        print_json(_as_json(text_map, placed))
    else:
        from topotext.app.drawing.map_texts import whole_map

        in_colour = bool(results.color_system) and not results.no_color
        size = min(results.width, 160), max(12, min(results.height - 7, results.width // 3))
        show(*whole_map(text_map, colour or choices(text_map)[0], placed, size, in_colour))


def _run_named(source: str) -> Run | None:
    """An existing path wins over a name, and a run's name over a dataset's."""
    if (path := typed_path(source)).exists():
        return find_run(source) if Run(path).exists else None
    is_run = source == LATEST or any(manifest.name == source for _, manifest in list_runs())
    return find_run(source, needs_weights=True) if is_run else None


def _as_json(text_map: "TextMap", placed: "Placed | None") -> dict[str, Any]:
    def labels(key: str, given: tuple[str, ...] | None) -> dict[str, Any]:
        return {f"{key}s": given} if text_map.multi_label else {key: given[0] if given else None}

    points = [
        {"row": row.line, "x": x, "y": y, **labels("label", row.labels), "id": row.id, "text": row.text, "group": group}
        for row, (x, y), group in zip(text_map.rows, text_map.points, text_map.groups, strict=True)
    ]
    for point, guess, confidence, held_out in zip(
        points, text_map.guesses, text_map.confidence, text_map.held_out, strict=False
    ):
        point |= labels("predicted_label", guess) | {"confidence": confidence, "held_out": held_out}
    found = {"points": points, "rows": text_map.total, "groups": [{"words": words} for words in text_map.words]}
    if not placed:
        return found
    each = zip(placed.nearest, placed.similarities, strict=True)
    nearest = [{"row": text_map.rows[at].line, "similarity": similarity} for at, similarity in each]
    return found | {"text": {"x": placed.point[0], "y": placed.point[1], "nearest": nearest}}
