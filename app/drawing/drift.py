"""New texts beside those that a run learned from."""

from rich.text import Text

from topotext.app.drawing.bars import thin_bar
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import padded, plain
from topotext.engine.records.drift import Drift, Share
from topotext.engine.records.groups import Group
from topotext.engine.wording import counted

_MOST_NAME_CELLS = 28
_FIGURE_CELLS = 31


def verdict(drift: Drift, palette: Palette) -> Text:
    if not drift.changed:
        headline = Text("✓ No change found.", f"bold {palette.success}")
    else:
        causes = [f"more texts are {_name(kind)}" for kind, each in drift.tests.items() if each.changed][-1:]
        causes += ["the mix of labels has moved"] * any(each.changed for each in drift.labels.values())
        headline = Text(f"▲ Changed: {', and '.join(causes)}.", f"bold {palette.warning}")
    skipped = [f"{drift.left_out:,} that the run trained on"] * bool(drift.left_out)
    skipped += [f"{drift.blank:,} blank"] * bool(drift.blank)
    compared = f"Compared {counted(drift.texts, 'text')} with {drift.held_out_texts:,} of the run's own"
    compared += f", leaving out {' and '.join(skipped)}." if skipped else "."
    return Text.assemble(headline, "\n", (compared, palette.muted))


def shares(drift: Drift, width: int, palette: Palette, most_labels: int) -> list[Text]:
    """The shares abstained on and unfamiliar, and then the labels whose shares have moved most."""
    tests = [(_name(kind), each) for kind, each in drift.tests.items()]
    labels = list(drift.labels.items())[:most_labels]
    heading = "labels" if len(labels) == len(drift.labels) else f"{len(labels)} of {len(drift.labels):,} labels"
    names = [heading, *(name for name, _ in tests + labels)]
    name_cells = max(8, min(max(plain(name).cell_len for name in names), _MOST_NAME_CELLS, width - _FIGURE_CELLS))
    bar_cells = min(width - name_cells - _FIGURE_CELLS - 2, 40) // 2
    largest = max(max(each.share, each.expected) for _, each in tests + labels) or 1

    def figure(share: float, colour: str) -> Text:
        return Text.assemble(f" {percent(share):>8}", (f" {thin_bar(share / largest, bar_cells)}", colour))

    def line(name: str, each: Share) -> Text:
        mark = f" {'▲ rose' if each.share > each.expected else '▼ fell'}" if each.changed else ""
        then, now = figure(each.expected, palette.muted), figure(each.share, palette.primary)
        return Text.assemble(padded(name, name_cells), then, now, (mark, f"bold {palette.warning}"))

    header = Text(f"{'':{name_cells}} {'expected':>8} {'':{max(bar_cells, 0)}} {'now':>8}", palette.muted)
    return [header, *(line(*each) for each in tests), Text(heading, palette.muted), *(line(*each) for each in labels)]


def group_lines(group: Group, width: int) -> Text:
    """Its size and words, and under them its most typical text."""
    words = plain(", ".join(group.words) or "(no distinctive words)", "bold", width - 7)
    return Text.assemble(f"{group.size:>5,}  ", words, "\n", " " * 7, plain(group.examples[0], width=width - 7))


def _name(kind: str) -> str:
    return "abstained on" if kind == "abstained" else kind
