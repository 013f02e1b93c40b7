from textual.app import ComposeResult
from textual.widgets import Static

from topotext.app.tui.screens.base import ExplorerScreen


class TrainScreen(ExplorerScreen):
    def compose_body(self) -> ComposeResult:
        yield Static("Train")
