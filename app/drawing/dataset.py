"""A dataset at a glance: its size, label balance and lengths, and a catalogue entry's card."""

from rich.text import Text

from topotext.app.drawing.bars import columns, slab
from topotext.app.drawing.columns import both_ends
from topotext.app.drawing.figures import percent, size
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import padded, plain
from topotext.engine.errors import TopotextError
from topotext.engine.records.datasets import Dataset
from topotext.engine.settings import column_names
from topotext.engine.splits.statistics import Summary
from topotext.engine.tables.catalogue import CatalogueEntry
from topotext.engine.wording import counted


def overview(dataset: Dataset, summary: Summary, palette: Palette) -> Text:
    facts = [counted(summary.rows, "row"), counted(len(summary.labels), "label")]
    facts += [f"{summary.unlabelled:,} unlabelled"] * bool(summary.unlabelled)
    facts += ["several labels per text"] * dataset.multi_label
    return Text.assemble(plain(dataset.name, f"bold {palette.primary}", 40), "  ", " · ".join(facts))


def columns_read(dataset: Dataset) -> str:
    label = " + ".join(column_names(dataset.label_column))
    parts = {"text": " + ".join(dataset.text_column), "label": label, "id": dataset.id_column}
    return " · ".join(f"{role} from “{column}”" for role, column in parts.items() if column)


def label_balance(summary: Summary, width: int, height: int, palette: Palette) -> list[Text]:
    """The commonest first. Where they do not all fit, the middle is left out, since the ends show the balance."""
    counts = list(summary.labels.items())
    if not counts:
        return [plain("No text has a label.", palette.muted)]
    first, left_out, last = both_ends(counts, height)
    shown = [*first, *last]
    most = counts[0][1]
    names = min(width // 2 - 1, max((plain(label, width=width).cell_len for label, _ in shown), default=1))
    digits = len(f"{most:,}")
    lines = [
        Text.assemble(
            padded(label, max(1, names)),
            " ",
            (slab(count / most, width - names - digits - 2), palette.primary),
            (f" {count:>{digits},}", palette.muted),
        )
        for label, count in shown
    ]
    if left_out:
        lines.insert(len(first), plain(f"⋮ {left_out:,} more", palette.muted))
    return lines


def length_histogram(summary: Summary, width: int, height: int, palette: Palette) -> list[Text]:
    """Texts by their length in words, over an axis, and the share with a triangle."""
    if not summary.lengths:
        return [plain("Every text is blank.", palette.muted)]
    merged = -(-len(summary.lengths) // max(width, 1))
    counts = [sum(summary.lengths[start : start + merged]) for start in range(0, len(summary.lengths), merged)]
    each = width // len(counts)
    if each > 2:  # There is room for a gap between the columns.
        stretched = [count * bool(cell < each - 1) for count in counts for cell in range(each)][:-1]
    else:
        stretched = [counts[cell * len(counts) // width] for cell in range(width)]
    rows = columns(stretched, max(1, height - 2))
    longest = f"{len(summary.lengths) * summary.bin_words}+ words"
    return [
        *(Text.assemble((row, palette.secondary)) for row in rows),
        plain("1" + longest.rjust(len(stretched) - 1), palette.muted, width),
        Text.assemble(percent(summary.triangle_share, 0), (" have a triangle", palette.muted)),
    ]


def catalogue_card(entry: CatalogueEntry, palette: Palette) -> list[Text]:
    return [
        plain(entry.summary),
        Text(),
        plain(f"{counted(entry.rows, 'row')} · {counted(entry.labels, 'label')}"),
        plain(f"Credit: {entry.credit}", palette.muted),
        Text(),
        Text.assemble(("enter", f"bold {palette.primary}"), f" downloads it ({size(entry.size)})."),
    ]


def error_card(error: TopotextError, palette: Palette) -> list[Text]:
    key = f"bold {palette.primary}"
    keys = Text.assemble(("c", key), " picks its columns and encoding, and ", ("o", key), " opens another file.")
    return [plain(error.cause), Text(), plain(error.advice, palette.muted), Text(), keys]
