"""What adding files to a project or importing labels came to, and the labels of a disputed row."""

import shlex
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.text import Text

from topotext.app.drawing.cases import named
from topotext.app.drawing.columns import widest
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import padded, plain
from topotext.engine.projects.additions import Added, Undone
from topotext.engine.projects.conflicts import Conflicts
from topotext.engine.projects.edit_log import Rename
from topotext.engine.projects.edits import Edit, Labels
from topotext.engine.projects.importing import Imported
from topotext.engine.wording import at_rows, counted, listing, quoted


def added_sentence(done: Added, happened: bool = True) -> str:
    new, name = counted(done.added + done.changed + done.recovered, "row"), Path(done.project).stem
    known = f" ({done.known:,} more {'were' if happened else 'are'} known)" * bool(done.known)
    edits = f" and the label edits of {done.edits:,}" * bool(done.edits)
    if happened:
        return f"Added {new}{known}{edits}. {name} has {counted(done.rows, 'row')}."
    return f"Would add {new}{known}{edits}. {name} would have {counted(done.rows, 'row')}."


def added_notes(done: Added) -> list[str]:
    """What was decided, in words that hold before and after."""

    def some(values: Sequence[str], most: int = 5) -> str:
        return listing([*map(quoted, values)], most)

    by = f"the text and the id in {quoted(done.id_column)}" if done.id_column else "the text and the other columns"
    changing = f", apart from {some(done.changing_columns)}" * bool(done.changing_columns)
    notes = {
        f"Rows are recognised by {by}{changing}.": done.files,
        f"New rows that repeat an earlier text, and inherit no label: {done.repeated:,}.": done.repeated,
        f"New rows with a known id and another text, which inherit no label: {done.changed:,} "
        f"({some(done.changed_ids)}).": done.changed,
        f"Known rows with a corrected text, which keep their labels: {done.corrected:,} "
        f"({some(done.corrected_ids)}).": done.corrected,
        f"Known rows with new values, whose earlier ones are kept too: {done.updated:,}.": done.updated,
        f"Known rows with another label, used unless the row has an edit: {done.relabelled:,}.": done.relabelled,
        f"Known rows that keep the label or value of a newer export: {done.outdated:,} "
        f"({at_rows(done.outdated_rows)}, which `topotext project history --row` shows).": done.outdated,
        f"Labels that the file's newer edits override: {len(done.overrode):,} "
        f"({some([each.text for each in done.overrode], 3)}).": done.overrode,
        f"Rows made from label edits whose texts are in no file any more: {done.recovered:,}.": done.recovered,
        f"Rows left out, since they were removed: {done.removed:,}.": done.removed,
    }
    return [note for note, applies in notes.items() if applies]


def undone_sentence(done: Undone, happened: bool = True) -> str:
    files, name = listing([Path(file).name for file in done.files]), Path(done.project).stem
    restored = f", and {counted(done.restored, 'row')} as before it" * bool(done.restored)
    words = f"{'Took' if happened else 'Would take'} back the add of {files}: {counted(done.taken_out, 'row')} out"
    words += f"{restored}. {name} {'has' if happened else 'would have'} {counted(done.rows, 'row')}."
    return words + f" Rows of that add that were labelled since, and so stay: {done.kept:,}." * bool(done.kept)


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
    words += f" Removed the label of {counted(done.unlabelled, 'row')}." * bool(done.unlabelled)
    words += f" Renamed {_renames(done.renames)}." * bool(done.renames)
    words += f" Changed the stored names {listing([*map(quoted, done.names)])}." * bool(done.names)
    words += f" Took {counted(done.policy_changes, 'change')} to the routing policy." * bool(done.policy_changes)
    words += f" Here already: {done.unchanged:,}." * bool(done.unchanged)
    words += f" {done.unmatched:,} matched no row." * bool(done.unmatched)
    return words + f" New labels: {listing([*map(quoted, done.new_labels)])}." * bool(done.new_labels)


def imported_notes(done: Imported, data: str) -> list[str]:
    """What was left out, or was done in a copy of the project and not here."""
    command = shlex.join(["topotext", "project", "remove", data, *(f"--row={row}" for row in done.removed_rows)])
    notes = {
        f"Left out {counted(sum(done.not_labels.values()), 'row')} with something that is not a label here: "
        f"{with_counts(done.not_labels)}.": done.not_labels,
        f"Did not rename {_renames(done.renames_left)}: the name that was chosen here stays.": done.renames_left,
        f"Labels that were removed there and changed here, and so stay: {done.removals_left:,}.": done.removals_left,
        f"Rows that were removed there, and stay here since a removal cannot be undone: {len(done.removed_rows):,}. "
        f"To remove them: {command}": done.removed_rows,
    }
    return [note for note, applies in notes.items() if applies]


def with_counts(counts: Mapping[str, int]) -> str:
    return listing([f"{quoted(each)} ({count:,})" for each, count in counts.items()])


def _renames(renames: Sequence[Rename]) -> str:
    return listing([f"{quoted(each.old)} to {quoted(each.new)}" for each in renames])
