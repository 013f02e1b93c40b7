"""The bottom line of every screen."""

from collections.abc import Callable, Container
from functools import partial

from textual.binding import Binding
from textual.content import Content

from topotext.app.tui.widgets.button_line import ButtonLine, Part, gap

_STANDING = (("F1", "Help", "screen.help"), ("^p", "Palette", "app.command_palette"), ("^q", "Quit", "app.quit"))


class KeyFooter(ButtonLine):
    """The screen's own keys, then those that always work, which are never pushed out of sight."""

    def __init__(self, main_actions: Container[str]) -> None:
        super().__init__()
        self._main_actions = main_actions
        self._listed: list[Binding] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def parts(self) -> list[Part]:
        is_wide = self.screen.has_class("-wide")
        standing = [
            _button(f" {key}", f"{name} ", partial(self.run_action, action))
            for key, name, action in (_STANDING if is_wide else _STANDING[:1])
        ]
        room = self.size.width - sum(part.words.cell_length for part in standing)
        own = self._own_keys(room - 1, 2 if is_wide else 1)
        return [*own, gap(room - sum(part.words.cell_length for part in own)), *standing]

    def _own_keys(self, room: int, between: int) -> list[Part]:
        """A key that does not fit whole is left to the help and the palette. The main actions get their room first."""
        app = self.app
        if app.app_focus or not self._listed:  # No widget has the focus while another window has it.
            self._listed = [each.binding for each in self.screen.active_bindings.values() if each.binding.show]
        buttons: dict[str, Part] = {}
        for each in self._listed:
            press = partial(app.simulate_key, each.key)
            buttons.setdefault(each.action, _button(app.get_key_display(each), each.description, press, each.tooltip))
        for action in sorted(buttons, key=lambda action: action not in self._main_actions):
            room -= buttons[action].words.cell_length
            if room < 0:
                del buttons[action]
            room -= between
        return [part for at, button in enumerate(buttons.values()) for part in (gap(between if at else 1), button)]


def _button(key: str, description: str, press: Callable[[], object], tooltip: str = "") -> Part:
    return Part(Content.assemble((key, "bold $footer-key-foreground"), f" {description}"), press, tooltip)
