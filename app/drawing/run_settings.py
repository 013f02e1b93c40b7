"""One run's scores and settings, or what tells several runs apart."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.text import Text

from topotext.app.drawing.curves import MARKS
from topotext.app.drawing.figures import percent, percent_range
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.run_status import estimate_lines, score_lines
from topotext.app.drawing.text import padded, plain
from topotext.engine.runs.overview import RunSnapshot, differing_values, same_split
from topotext.engine.settings import Settings

_FIRST = ("data", "model", "preset", "network", "shots", "seed", "encoder")


def describe_runs(snapshots: Sequence[RunSnapshot], width: int, palette: Palette) -> list[Text]:
    if len(snapshots) > 1:
        return _differences(snapshots, width, palette)
    return _one_run(snapshots[0], width, palette) if snapshots else []


def setting_lines(values: Mapping[str, Any], width: int, palette: Palette) -> list[Text]:
    """What was trained on what, then the model's own settings, then those that every model has."""
    keys = sorted(
        values, key=lambda key: _FIRST.index(key) if key in _FIRST else 9 + (key in Settings.__struct_fields__)
    )
    names = min(width * 3 // 5, max(map(len, values), default=0) + 2)
    return [
        Text.assemble(padded(key, names, palette.muted), _value(values[key], width - names))
        for key in keys
        if values[key] != []
    ]


def _one_run(snapshot: RunSnapshot, width: int, palette: Palette) -> list[Text]:
    scored = [*score_lines(snapshot, palette), *estimate_lines(snapshot, palette), Text()] if snapshot.scores else []
    return scored + setting_lines(snapshot.values, width, palette)


def _differences(snapshots: Sequence[RunSnapshot], width: int, palette: Palette) -> list[Text]:
    """A column for each run, under the mark that its curve has."""
    differing = differing_values(snapshots)
    rows = {key: differing[key] for key in _FIRST if key in differing} | differing
    scores = [snapshot.scores for snapshot in snapshots]
    outcomes = {
        "accuracy": [each and percent(each.accuracy) for each in scores],
        "interval": [each and percent_range(each.interval) for each in scores],
    }
    names = min(width * 2 // 5, max(map(len, outcomes | rows)) + 1)
    each = min(26, max(3, (width - names) // len(snapshots)))
    heads = [
        padded(f"{MARKS[index % len(MARKS)]} {snapshot.manifest.name}", each - 1, f"bold {palette.series(index)}")
        for index, snapshot in enumerate(snapshots)
    ]
    lines = [Text.assemble(" " * names, Text(" ").join(heads))]
    for key, values in (outcomes | rows).items():
        cells = Text(" ").join(_value(value, each - 1) for value in values)
        lines.append(Text.assemble(padded(key, names - 1, palette.muted), " ", cells))
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    if any(snapshot.scores and not snapshot.finished for snapshot in snapshots):
        lines.append(plain("! A run that did not finish has the scores of its weights so far.", palette.warning))
    if not rows:
        lines.append(plain("Their settings are the same.", palette.muted))
    if not same_split(snapshots):
        lines.append(plain("! Their splits differ, so they were scored on different rows.", palette.warning))
    return lines


def _value(value: Any, width: int) -> Text:
    """A path or an encoder's name is told by its end."""
    text = setting_text(value)
    return padded(text.rpartition("/")[2] or text, max(1, width))


def setting_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "–" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
