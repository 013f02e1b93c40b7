"""A screen's help page, and its keys."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.containers import VerticalScroll
from textual.widgets import Markdown, Static

from topotext.app.tui.dialogs.base import Dialog
from topotext.engine.files import ASSETS


class Help(Dialog[None]):
    BINDINGS = [
        Binding("f1,question_mark,q", "cancel", show=False),
        Binding("k", "show_keys", show=False),
    ]
    hint = "↑↓ scroll · k keys · esc close"

    def __init__(self, page: str, bindings: Sequence[Sequence[ActiveBinding]]) -> None:
        super().__init__("Help")
        self._page, self._described = (ASSETS / "help" / f"{page}.md").read_text(encoding="utf-8"), bindings

    def compose_body(self) -> ComposeResult:
        keys = Table.grid(padding=(0, 2))
        for same_action in self._described:
            shown = " ".join(self.app.get_key_display(each.binding) for each in same_action)
            binding = same_action[0].binding
            keys.add_row(Text(shown, "bold"), Text(binding.description), Text(binding.tooltip, "dim"))
        keys.add_row(Text("^p", "bold"), "Palette", Text("Find any of these by name, or change the theme", "dim"))
        keys.add_row(Text("^q", "bold"), "Quit", Text("Training carries on without the explorer", "dim"))
        with VerticalScroll():
            yield Markdown(self._page, open_links=False)
            yield Static("Keys", id="keys-title")
            yield Static(keys)

    def action_show_keys(self) -> None:
        self.query_one("#keys-title").scroll_visible(top=True, animate=False)
