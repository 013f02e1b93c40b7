"""What a map's colours stand for, their legend, and what its regions are called."""

import colorsys
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from rich.color import Color
from rich.text import Text

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import cut, flow, plain
from topotext.engine.records.maps import TextMap
from topotext.engine.wording import counted

ColourBy = Literal["label", "prediction", "mistake", "confidence", "group"]
SHAPES = "●▲■◆○△□◇"
MOST_COLOURS = len(SHAPES)
_CONFIDENCE_STEPS = (0.5, 0.8, 0.95)


class Key(NamedTuple):
    """A line of the legend. With no name it is left out of it."""

    name: str
    colour: str
    shape: str
    dim: bool = False
    """Whether its points give way to those that are not dim."""


class Colouring(NamedTuple):
    keys: list[Key]
    of_point: np.ndarray
    """Indices into `keys`."""
    names: list[tuple[str, str]]
    """What a region can be called, and in what colour."""
    name_of_point: np.ndarray
    remark: str = ""


def choices(text_map: TextMap) -> list[ColourBy]:
    """What it can be coloured by, the most telling first."""
    labelled, predicted = any(row.labels is not None for row in text_map.rows), bool(text_map.guesses)
    possible: dict[ColourBy, bool] = {
        "label": labelled,
        "prediction": predicted,
        "mistake": labelled and predicted,
        "confidence": predicted,
        "group": True,
    }
    return [name for name, can in possible.items() if can]


def label_name(labels: Sequence[str] | None) -> str | None:
    """Several labels are one class, since a point has one colour."""
    return None if labels is None else ", ".join(labels) or "none applies"


def classes(text_map: TextMap, by: ColourBy) -> list[str | None]:
    """Each point's prediction where the map is coloured by that, and otherwise its label."""
    return [*map(label_name, text_map.guesses if by == "prediction" else (row.labels for row in text_map.rows))]


def commonest(names: Sequence[str | None]) -> list[str]:
    """Those that get colours unless others are chosen."""
    return sorted(name for name, _ in Counter(filter(None, names)).most_common(MOST_COLOURS))


def toggled(chosen: Sequence[str], label: str) -> list[str]:
    """A label keeps its colour while others come and go. With none free, the last is taken."""
    names = [*chosen, *[""] * (MOST_COLOURS - len(chosen))]
    if label in names:
        names[names.index(label)] = ""
    else:
        names[names.index("") if "" in names else -1] = label
    return names


def colour_map(text_map: TextMap, by: ColourBy, palette: Palette, chosen: Sequence[str] | None = None) -> Colouring:
    """The `chosen` labels have colours, and an empty name among them keeps a colour free."""
    words = [" ".join(each[:2]) for each in text_map.words]
    if by == "group":
        return _by_group(text_map, words, palette)
    labels = classes(text_map, by)
    names = [label or words[group] for label, group in zip(labels, text_map.groups, strict=True)]
    if by in ("label", "prediction"):
        return by_label(labels, names, palette, chosen)
    keys, of_point = _mistakes(text_map, palette) if by == "mistake" else _confidence(text_map, palette)
    distinct, name_of_point = _numbered(names)
    return Colouring(keys, of_point, [(name, palette.text) for name in distinct], name_of_point)


def by_label(
    labels: Sequence[str | None], names: Sequence[str], palette: Palette, chosen: Sequence[str] | None = None
) -> Colouring:
    """`names` says what each point would have its region called."""
    chosen = commonest(labels) if chosen is None else chosen
    keys = [Key(*each) for each in zip(chosen, _colours(palette), SHAPES, strict=False)]
    others = len({*labels} - {None, *chosen})
    keys += [Key(counted(others, "other"), palette.muted, "•", True), Key("no label", palette.muted, "·", True)]
    index: dict[str | None, int] = {None: len(keys) - 1, **{label: at for at, label in enumerate(chosen)}}
    distinct, name_of_point = _numbered(names)
    coloured = [(name, keys[index[name]].colour if name in index else palette.text) for name in distinct]
    return Colouring(keys, np.array([index.get(label, len(chosen)) for label in labels]), coloured, name_of_point)


def legend(colouring: Colouring, width: int, palette: Palette, most_lines: int = 2) -> list[Text]:
    """The keys that some point has. Their names are cut until they fit."""
    keys = [colouring.keys[at] for at in np.unique(colouring.of_point) if colouring.keys[at].name]
    lines = [plain(colouring.remark, palette.muted, width)]
    for room in range(40, 3, -1) if keys else ():
        names = zip(keys, _told_apart([key.name for key in keys], room), strict=True)
        entries = (
            Text.assemble((f"{key.shape} ", key.colour), plain(name, palette.muted * key.dim, room))
            for key, name in names
        )
        lines = flow(entries, width)
        if len(lines) <= most_lines:
            break
    return [cut(line, width) for line in lines[:most_lines]]


def _told_apart(names: list[str], room: int) -> list[str]:
    """Names that would be cut to the same start lose their middle instead."""
    starts = [plain(name, width=room).plain for name in names]
    return [
        f"{name[: room // 3]}…{name[room // 3 + 1 - room :]}" if starts.count(start) > 1 and len(name) > room else name
        for name, start in zip(names, starts, strict=True)
    ]


def _mistakes(text_map: TextMap, palette: Palette) -> tuple[list[Key], np.ndarray]:
    keys = [
        Key("wrong", palette.error, "×"),
        Key("right", palette.primary, "•", True),
        Key("trained on", palette.muted, "∘", True),
        Key("no label", palette.faint, "·", True),
    ]
    each = zip(text_map.rows, text_map.guesses, text_map.held_out, strict=True)
    found = [3 if row.labels is None else 0 if {*row.labels} != {*guess} else 2 - new for row, guess, new in each]
    return keys, np.array(found)


def _confidence(text_map: TextMap, palette: Palette) -> tuple[list[Key], np.ndarray]:
    keys = [
        Key("under 50 %", palette.error, "○"),
        Key("50 to 80 %", palette.warning, "◔"),
        Key("80 to 95 %", palette.success, "◕"),
        Key("95 % or more", palette.primary, "●"),
    ]
    return keys, np.digitize(text_map.confidence, _CONFIDENCE_STEPS)


def _by_group(text_map: TextMap, words: list[str], palette: Palette) -> Colouring:
    """There are more groups than colours, so each takes the one whose nearest use is furthest away."""
    points, groups, colours = np.array(text_map.points), np.array(text_map.groups), _colours(palette)
    centres = np.array([np.median(points[groups == group], 0) for group in range(len(words))])
    nearest_use, keys = np.full((len(words), MOST_COLOURS), np.inf), []
    for group, centre in enumerate(centres):
        at = int(nearest_use[group].argmax())
        nearest_use[:, at] = np.minimum(nearest_use[:, at], np.linalg.norm(centres - centre, axis=1))
        keys.append(Key("", colours[at], SHAPES[at]))
    names = [(name, key.colour) for name, key in zip(words, keys, strict=True)]
    remark = f"{counted(len(words), 'group')} of similar texts, named by their words. Colours recur."
    return Colouring(keys, groups, names, groups, remark)


def _colours(palette: Palette) -> list[str]:
    """The palette's six, then a pink and a cyan as light as its purple and its green."""
    further = _with_hue(palette.secondary, 0.87, "hot_pink"), _with_hue(palette.success, 0.52, "dark_orange")
    return [*map(palette.series, range(6)), *further]


def _with_hue(colour: str, hue: float, in_any_terminal: str) -> str:
    if not (triplet := Color.parse(colour).triplet):
        return in_any_terminal
    _, lightness, saturation = colorsys.rgb_to_hls(*triplet.normalized)
    return Color.from_rgb(*(255 * part for part in colorsys.hls_to_rgb(hue, lightness, saturation))).name


def _numbered(values: Sequence[Hashable]) -> tuple[list[str], np.ndarray]:
    numbers: dict[Hashable, int] = {}
    found = np.array([numbers.setdefault(value, len(numbers)) for value in values])
    return list(map(str, numbers)), found
