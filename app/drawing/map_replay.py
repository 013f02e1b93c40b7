"""A training's map at one epoch, over a slider of the epochs that were recorded."""

from collections.abc import Sequence

import numpy as np
from rich.text import Text

from topotext.app.drawing.map_colours import by_label
from topotext.app.drawing.map_picture import Viewport, draw_points
from topotext.app.drawing.palette import Palette
from topotext.engine.records.maps import BranchPoints

_CAPTION = 15


def draw_frame(
    branch: BranchPoints, labels: Sequence[str], width: int, height: int, palette: Palette, in_colour: bool
) -> list[Text]:
    """A text that the branch gets wrong is a cross, in its label's colour."""
    right = by_label(labels, labels, palette)
    of_point = right.of_point + len(right.keys) * np.isin(np.arange(len(labels)), branch.wrong)
    both = right._replace(keys=[*right.keys, *(key._replace(shape="×") for key in right.keys)], of_point=of_point)
    canvas = draw_points(np.array(branch.points), both, (width, height), palette, in_colour, as_shapes=True)
    return [*map(canvas.line, range(height))]


def slider(epochs: Sequence[int], shown: int, last: int, width: int, palette: Palette) -> Text:
    """From epoch 1 to `last`, with a knob at the one `shown`. It is heavy as far as there are `epochs` to show."""
    room = max(width - _CAPTION, 2)
    knob, reach = (round((epoch - 1) / max(last - 1, 1) * (room - 1)) for epoch in (shown, epochs[-1]))
    return Text.assemble(
        ("━" * knob + "●", palette.primary),
        ("━" * (reach - knob) + "─" * (room - reach - 1), palette.faint),
        f" epoch {shown}/{last}".rjust(_CAPTION),
    )


def epoch_at(column: int, last: int, width: int) -> int:
    """On the `slider`."""
    return min(1 + round(column / (max(width - _CAPTION, 2) - 1) * (last - 1)), last)


def point_at(branch: BranchPoints, cell: tuple[int, int], width: int, height: int) -> int | None:
    """The point that is drawn in this cell or beside it."""
    apart = np.abs(Viewport().in_cells(np.array(branch.points), (width, height)) - np.add(cell, 0.5)).max(1)
    return int(apart.argmin()) if apart.min() <= 1 else None
