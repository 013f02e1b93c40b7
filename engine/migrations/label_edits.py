"""Label edits from before the database.

Format 1 kept a file's edits in a JSON header, and format 2 added a JSON Lines log and a file of changes to the groups.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from topotext.engine.files import data_home
from topotext.engine.records.label_queue import GroupChange


def log_file(header: Path) -> Path:
    return header.with_suffix(".jsonl")


def earlier_entries(header: Path, edits: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """As today's log has them, given the header's own edits. A line that a kill cut short never happened."""
    entries = [{"type": "change", "key": str(number), "edits": [edit]} for number, edit in enumerate(edits)]
    with suppress(FileNotFoundError, msgspec.DecodeError):  # It only arranges the groups.
        changes = msgspec.json.decode(_groups_file(header).read_bytes(), type=list[GroupChange])
        entries.append({"type": "grouping", "changes": msgspec.to_builtins(changes)})
    with suppress(FileNotFoundError):
        lines = log_file(header).read_bytes()
        entries += msgspec.json.Decoder().decode_lines(lines[: lines.rfind(b"\n") + 1])
    return entries


def delete_earlier_files(header: Path) -> None:
    log_file(header).unlink(missing_ok=True)
    _groups_file(header).unlink(missing_ok=True)


def _groups_file(header: Path) -> Path:
    return data_home() / "groups" / header.name
