"""The bottom line of every screen."""

from textual.app import ComposeResult
from textual.widgets import Footer, Static


class StandingKey(Static):
    ALLOW_SELECT = False

    def __init__(self, key: str, description: str, action: str) -> None:
        super().__init__(f"[b $footer-key-foreground]{key}[/] {description}", id=f"key-{description.lower()}")
        self._action = action

    async def on_click(self) -> None:
        await self.run_action(self._action)


class KeyFooter(Static):
    """The screen's own keys, then those that always work, which are never pushed out of sight."""

    def compose(self) -> ComposeResult:
        yield Footer(compact=True, show_command_palette=False)
        yield StandingKey("F1", "Help", "screen.help")
        yield StandingKey("^p", "Palette", "app.command_palette")
        yield StandingKey("^q", "Quit", "app.quit")
