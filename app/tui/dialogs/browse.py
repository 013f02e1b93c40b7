"""A file browser. The path can be typed or pasted, and the list follows it."""

import os
from pathlib import Path

from rich.text import Text
from textual.binding import Binding
from textual.widgets import Input, OptionList

from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs.choose import Choose
from topotext.engine.files import typed_path

_MOST_LISTED = 500


class Browse(Choose[Path]):
    BINDINGS = [Binding("tab", "complete", show=False)]
    hint = "↑↓ move · tab complete · enter open · esc cancel"
    placeholder = "Type part of a name, or a path"

    def __init__(self) -> None:
        super().__init__("Open a file", (), empty="Nothing here has that name.")
        self._folder = self._listed = Path.cwd()

    def matching(self, typed: str) -> list[tuple[Text, Path]]:
        """What was typed up to its last slash is a folder, and the rest is part of a name in it."""
        start, tail = os.path.split(typed.strip())
        folder = self._listed = Path(os.path.normpath(self._folder / typed_path(start)))
        self.query_one(".dialog").border_title = plain(f"Open a file in {folder.name or folder}")
        try:
            with os.scandir(folder) as listing:
                found = [
                    (not entry.is_dir(), entry.name) for entry in listing if tail.casefold() in entry.name.casefold()
                ]
        except (OSError, ValueError):
            return []
        found = [(is_file, name) for is_file, name in found if tail.startswith(".") or not name.startswith(".")]
        found.sort(key=lambda each: (each[1] != tail, not each[1].startswith(tail), each[0], each[1].casefold()))
        entries = [
            (plain(name) if is_file else plain(f"{name}/", "bold"), folder / name)
            for is_file, name in found[:_MOST_LISTED]
        ]
        up = [(Text("../", "bold"), folder.parent)] * (folder != folder.parent and tail in ("", ".."))
        whole = [(Text("This folder, of mail or with a subfolder for each label", "italic"), folder)] * (not tail)
        return [*up, *entries, *whole]

    def accept(self, path: Path) -> None:
        if path.is_dir() and path != self._listed:
            self._folder = path
            self.query_one(Input).clear()
            self.refill("")
        else:
            self.dismiss(path)

    def action_complete(self) -> None:
        line, index = self.query_one(Input), self.query_one(OptionList).highlighted
        if index is not None and (path := self.matches[index][1]) != self._listed:
            if path.is_dir():
                self.accept(path)
            elif path.name.isprintable():
                line.value = line.value[: line.value.rfind(os.sep) + 1] + path.name
                line.action_end()
