"""Label edits from before the database. They are read as they are until the first new step copies them into it.

Format 1 kept a file's edits in a JSON header, and format 2 added a JSON Lines log and a file of changes to the groups.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from topotext.engine.files import data_home, write_atomically
from topotext.engine.records.label_queue import GroupChange


def with_draws(change: Any, sampled: str, draw_of: Callable[[Any], Any]) -> Any:
    """Formats 2 and 3 stored no draws. The origin "random" of an answer said that the Label screen drew its text."""
    if not (asked := [edit for edit in change.edits if edit.origin == "random"]):
        return change
    edits = tuple(replace(edit, origin=sampled) if edit.origin == "random" else edit for edit in change.edits)
    one_each = {edit.time: edit for edit in asked if not edit.imported}.values()
    return replace(change, edits=edits, values=(*change.values, *map(draw_of, one_each)))


def times_of_bulk_edits(edits: Iterable[Any]) -> set[float]:
    """Formats 1 to 3 gave `labels set --row N --row M` no origin. Its edits share their time and their labels."""
    first: dict[tuple[float, object], str] = {}
    unmarked = (edit for edit in edits if edit.time and not edit.origin)
    return {edit.time for edit in unmarked if first.setdefault((edit.time, edit.labels), edit.text) != edit.text}


class _Header(msgspec.Struct):
    edits: list[Any] = []


class EarlierEdits:
    def __init__(self, header: Path) -> None:
        self._header, self._log = header, header.with_suffix(".jsonl")
        self._groups = data_home() / "groups" / header.name
        self.files = self._header, self._log
        """Those that an earlier release may still be adding edits to."""

    def entries(self, kind: Any, reading: Callable[[Path], AbstractContextManager[None]]) -> list[Any]:
        """As today's log has them, each of this `kind`. A line that a kill cut short never happened."""
        entries = []
        with suppress(FileNotFoundError), reading(self._header):
            edits = enumerate(msgspec.json.decode(self._header.read_bytes(), type=_Header).edits)
            entries += [msgspec.convert({"type": "change", "key": str(n), "edits": [each]}, kind) for n, each in edits]
        with suppress(FileNotFoundError, msgspec.DecodeError):  # It only arranges the groups.
            changes = msgspec.json.decode(self._groups.read_bytes(), type=list[GroupChange])
            entries.append(msgspec.convert({"type": "grouping", "changes": changes}, kind))
        with suppress(FileNotFoundError), reading(self._log):
            lines = self._log.read_bytes()
            entries += msgspec.json.Decoder(kind).decode_lines(lines[: lines.rfind(b"\n") + 1])
        return entries

    def renumber(self, version: int) -> None:
        """An earlier release then refuses the edits, where it would otherwise miss the database. They all stay."""
        header = msgspec.json.decode(self._header.read_bytes())
        write_atomically(self._header, msgspec.json.encode(header | {"format": version}))

    def delete(self) -> None:
        self._log.unlink(missing_ok=True)
        self._groups.unlink(missing_ok=True)
