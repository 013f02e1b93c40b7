"""Saving what the Inspect screen shows."""

from pathlib import Path

import msgspec

from topotext.app.tui.widgets.inspect.inquiry import Inquiry
from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.records.explanations import Explanation


def export_path(typed: str) -> Path:
    path = typed_path(typed.strip()).absolute()
    if path.suffix.lower() not in (".svg", ".json"):
        raise InputError("Unknown format", f"{path.name} ends in neither .svg nor .json.", "Give one of those endings.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError("Cannot save there", f"{path} is not a file in an existing folder.", "Give another path.")
    return path


def as_json(inquiry: Inquiry) -> bytes:
    """As `topotext inspect --json` prints it, with what is compared under `before` and `beside`."""
    if not all(each.measured or each.trouble for each in inquiry.respondents) and inquiry.text.strip():
        raise InputError("Not answered yet", "The model is still working on this text.", "Export it in a moment.")
    unexplained = Explanation.of(inquiry.shape.remaining)
    unexplained.off = inquiry.off
    record = (inquiry.explanation or unexplained).as_json()
    if inquiry.first and inquiry.first.before:
        record["before"] = inquiry.first.before.as_json()
    if inquiry.second and inquiry.second.explanation:
        record["beside"] = {"run": inquiry.second.name, **inquiry.second.explanation.as_json()}
    return msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"
