"""What adding files to a project or importing labels came to, and the labels of a disputed row."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.text import Text

from topotext.app.drawing.cases import named
from topotext.app.drawing.columns import widest
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import padded, plain
from topotext.engine.labels.conflicts import Conflicts
from topotext.engine.labels.edits import Edit, Labels
from topotext.engine.labels.importing import Imported
from topotext.engine.labels.projects import Added
from topotext.engine.wording import counted, listing, quoted


def added_sentence(done: Added) -> str:
    known = f" ({done.known:,} more were known)" * bool(done.known)
    edits = f" and the label edits of {done.edits:,}" * bool(done.edits)
    new = counted(done.added + done.changed + done.recovered, "row")
    return f"Added {new}{known}{edits}. {Path(done.project).stem} has {counted(done.rows, 'row')}."


def added_notes(done: Added) -> list[str]:
    ids, overrode = listing([*map(quoted, done.changed_ids)], 5), listing([quoted(e.text) for e in done.overrode], 3)
    notes = {
        f"A known id came with quite another text, in {counted(done.changed, 'row')} ({ids}). Each is a new row, and "
        "inherits no label. The earlier text keeps its label.": done.changed,
        f"The file gives {counted(done.relabelled, 'known row')} another label than before, which is now used unless "
        "the row has an edit.": done.relabelled,
        f"The file's newer edits overrode {counted(len(done.overrode), 'label')}: {overrode}.": done.overrode,
        f"Made {counted(done.recovered, 'row')} from label edits whose texts are in no file any more.": done.recovered,
        f"Left out {counted(done.removed, 'row')} that had been removed.": done.removed,
    }
    return [note for note, applies in notes.items() if applies]


def agreement_sentence(found: Conflicts) -> str:
    if not found.compared:
        return "No row has labels from two people."
    alpha = "not defined, with one label," if found.agreement is None else f"{found.agreement:.2f}"
    return f"Krippendorff's alpha is {alpha} on the {counted(found.compared, 'row')} that several have labelled."


def disputed_labels(choices: Sequence[tuple[Labels, Mapping[str, Edit]]], width: int, palette: Palette) -> list[Text]:
    """Each label after its digit key, with who gave it and when."""
    room = widest((named(labels) for labels, _ in choices), 8, width * 3 // 5)

    def given(by: str, edit: Edit) -> str:
        return f"{by} ({time.strftime('%Y-%m-%d', time.localtime(edit.time))})" if edit.time else by

    return [
        Text.assemble(
            (f"{digit}  ", f"bold {palette.accent}"),
            padded(named(labels), room + 2),
            plain(", ".join(given(*each) for each in edits.items()), palette.muted, max(1, width - room - 5)),
        )
        for digit, (labels, edits) in enumerate(choices, 1)
    ]


def imported_sentence(done: Imported, by: str) -> str:
    words = f"Imported {counted(done.imported, 'label')} by {by}."
    words += f" {done.unchanged:,} had been imported before." * bool(done.unchanged)
    words += f" {done.unmatched:,} matched no row." * bool(done.unmatched)
    return words + f" New labels: {listing([*map(quoted, done.new_labels)])}." * bool(done.new_labels)
