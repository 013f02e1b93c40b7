"""A new run beside an old one, on rows that neither trained on."""

from collections.abc import Sequence

from rich.text import Text

from topotext.app.drawing.cases import named
from topotext.app.drawing.columns import Column, Columns, widest
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import paragraph, plain
from topotext.app.drawing.ticket import preview
from topotext.engine.records.review import ChangedAnswer, LabelChange, PairedRuns
from topotext.engine.scoring.basis import basis_in_words
from topotext.engine.wording import counted, listing, quoted


def paired_report(paired: PairedRuns, width: int, palette: Palette, most: int) -> list[Text]:
    """`most` is how many labels, broken texts and fixed texts are listed."""
    lines = [line for sentence in _summary(paired, palette) for line in paragraph(sentence, width)]
    if changed := [(label, each) for label, each in paired.per_label.items() if each.fixed or each.broken]:
        columns = Columns(_label_columns([label for label, _ in changed], width, palette), width)
        lines += [Text(), columns.heading(palette.muted), *map(columns.line, changed[:most])]
        lines += _more(len(changed) - most, palette)
    for title, texts in (("broken", paired.broken_texts), ("fixed", paired.fixed_texts)):
        if texts:
            table = Columns(_text_columns(title, texts[:most], width, palette), width)
            lines += [Text(), table.heading(palette.muted), *map(table.line, texts[:most])]
            lines += _more(len(texts) - most, palette)
    return lines


def _summary(paired: PairedRuns, palette: Palette) -> list[Text]:
    mark, colour = {"better": ("✓", palette.success), "worse": ("✗", palette.error)}.get(
        paired.verdict, ("?", palette.warning)
    )
    lines = [Text(f"{mark} {paired.verdict.capitalize()}.", f"bold {colour}")]
    if paired.rows:
        among = f"On the {counted(paired.rows, 'labelled row')} that neither trained on"
        chance = "p < 0.001" if paired.p_value < 0.001 else f"p = {paired.p_value:.3f}"
        accuracy = f"accuracy went from {percent(paired.before)} to {percent(paired.after)}"
        lines.append(Text(f"{among}, {accuracy}: {paired.fixed:,} fixed and {paired.broken:,} broken ({chance})."))
        lines.append(Text(f"The comparison rests on {basis_in_words(paired.rests_on)}.", palette.muted))
    else:
        cause = "One or the other trained on every row that could score." if paired.left_out else "No row can score."
        lines.append(Text(cause))
    if paired.new_labels:
        lines.append(plain(f"Labels gained: {listing([*map(quoted, paired.new_labels)], 20)}."))
    if paired.unlabelled:
        texts = counted(paired.unlabelled, "unlabelled text")
        lines.append(Text(f"The answer changes for {percent(paired.unlabelled_changed)} of {texts}."))
    lines += [plain(notice, palette.warning) for notice in paired.notices]
    if paired.failures:
        return [*lines, Text("✗ The check fails.", f"bold {palette.error}"), *map(plain, paired.failures)]
    alike = f"The runs differ on {percent(paired.changed)} of the texts, which is under 5 %."
    why = "The rows rule out a loss of 5 points." if paired.loss_ruled_out else alike
    return [*lines, Text.assemble(("✓ The check passes. ", f"bold {palette.success}"), why)]


def _label_columns(labels: Sequence[str], width: int, palette: Palette) -> list[Column[tuple[str, LabelChange]]]:
    def count(number: int, colour: str) -> Text:
        return Text(f"{number:,}", colour if number else palette.muted)

    return [
        Column("label", widest(labels, 5, max(8, width - 49)), lambda item, room: plain(item[0], "", room)),
        Column("rows", 6, lambda item, _: Text(f"{item[1].rows:,}"), right=True),
        Column("recall was", 10, lambda item, _: Text(percent(item[1].before, 0)), right=True, needs=57),
        Column("now", 6, lambda item, _: Text(percent(item[1].after, 0)), right=True, needs=57),
        Column("fixed", 6, lambda item, _: count(item[1].fixed, palette.success), right=True),
        Column("broken", 6, lambda item, _: count(item[1].broken, palette.error), right=True),
    ]


def _text_columns(
    title: str, texts: Sequence[ChangedAnswer], width: int, palette: Palette
) -> list[Column[ChangedAnswer]]:
    room = widest((named(labels) for each in texts for labels in (each.before, each.after)), 5, max(8, width // 5))
    was, now = (palette.success, palette.error) if title == "broken" else (palette.error, palette.success)
    return [
        Column(f"{title} texts", 0, lambda each, room: plain(preview(each.text), "", room)),
        Column("was", room, lambda each, room: plain(named(each.before), was, room)),
        Column("now", room, lambda each, room: plain(named(each.after), now, room)),
    ]


def _more(count: int, palette: Palette) -> list[Text]:
    return [Text(f"… and {count:,} more", palette.muted)] * (count > 0)
