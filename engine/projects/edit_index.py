"""A dataset's edits by the rows that they reach."""

from collections.abc import Sequence

from msgspec import Struct

from topotext.engine.projects.edit_log import (
    Edit,
)
from topotext.engine.records.datasets import Row
from topotext.engine.tables.copies import plain_form


class Indexed(Struct, frozen=True, order=True, gc=False, cache_hash=True):
    step: int
    position: int
    edit: Edit


Index = dict[str | int, dict[str | None, list[Indexed]]]
"""The edits by their row's key, or else by the plain form of their text and then by id. The oldest are first."""


def address(edit: Edit) -> tuple[str | int, str | None]:
    """Equal for two edits of the same rows."""
    return (plain_form(edit.text), edit.id) if edit.key is None else (edit.key, None)


class Matcher:
    """Finds the edits that reach a row, given the rows that there are now."""

    def __init__(self, index: Index, rows: Sequence[Row]) -> None:
        self._index = index
        self._texts_by_id = {row.id: row.text for row in reversed(rows) if row.id is not None}
        self._shared: dict[tuple[str, bool], list[Indexed]] = {}

    def forget(self) -> None:
        self._shared.clear()

    def find(self, row: Row) -> tuple[list[Indexed], list[Indexed]]:
        """The edits of this very row, and those that apply to every copy of its text, oldest first."""
        own = self._index[row.key][None] if row.key in self._index else []
        text = plain_form(row.text)
        if not (by_id := self._index.get(text)):
            return own, []
        if row.id is not None and row.id in by_id:
            own = sorted(own + by_id[row.id]) if own else by_id[row.id]
            if not self._texts_by_id:
                return own, by_id.get(None, [])
        if (key := (text, row.id is None)) not in self._shared:
            self._shared[key] = sorted(
                entry
                for row_id, entries in by_id.items()
                if row.id is None or row_id is None or plain_form(self._texts_by_id.get(row_id, "")) != text
                for entry in entries
            )
        return own, self._shared[key]


def deciding(own: list[Indexed], shared: list[Indexed]) -> list[Indexed]:
    """As much of a row's history as bears on its labels: only an imported label leaves earlier ones standing."""
    newest = sorted(own[-1:] + shared[-1:])[-1:]
    return sorted(own + shared) if newest and newest[0].edit.imported else newest
