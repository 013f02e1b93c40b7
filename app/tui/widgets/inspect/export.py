"""Saving what the Inspect screen shows."""

from pathlib import Path

import msgspec

from topotext.app.drawing.shape_layout import add_geometry
from topotext.app.tui.dialogs.outputs import may_write
from topotext.app.tui.dialogs.prompt import ask_line
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.inspect.state import InspectState
from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.records.explanations import Explanation
from topotext.engine.runs.protected import write_output


async def export_view(app: ExplorerApp, state: InspectState, suggested: str) -> str:
    """Ask for a name and save under it. Gives the name to suggest next time."""
    picture = app.export_screenshot(title="topotext")  # Before a dialog covers it.
    question = "End the name in .svg for a picture of this view, or .json for its numbers."
    if not (typed := await ask_line(app, "Export", question, suggested)):
        return suggested
    if await may_write(app, path := _export_path(typed)):
        write_output(path, picture.encode() if path.suffix.lower() == ".svg" else _as_json(state), force=True)
        app.tell(f"Saved {path}")
    return typed


def _export_path(typed: str) -> Path:
    path = typed_path(typed).absolute()
    if path.suffix.lower() not in (".svg", ".json"):
        raise InputError("Unknown format", f"{path.name} ends in neither .svg nor .json.", "Give one of those endings.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError("Cannot save there", f"{path} is not a file in an existing folder.", "Give another path.")
    return path


def _as_json(state: InspectState) -> bytes:
    """As `topotext inspect --json` prints it, with what is compared under `before` and `beside` (the second run)."""
    if not all(each.has_effects or each.error for each in state.clients) and state.text.strip():
        raise InputError("Not answered yet", "The model is still working on this text.", "Export it in a moment.")
    unexplained = Explanation.of(state.shape.remaining)
    unexplained.off = state.off
    add_geometry(state.explanation or unexplained, state.shape)
    record = (state.explanation or unexplained).as_json()
    if state.first and state.first.before:
        record["before"] = state.first.before.as_json()
    if state.second and state.second.explanation:
        record["beside"] = {"run": state.second.name, **state.second.explanation.as_json()}
    return msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"
