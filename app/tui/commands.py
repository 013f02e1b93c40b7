"""The palette's commands from the screens that are not on show."""

import asyncio
from collections.abc import Iterator
from functools import partial

from textual.binding import Binding
from textual.command import Hit, Hits, Provider

from topotext.app.tui.screens.base import ExplorerScreen, screen_class
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.tab_strip import TABS

_SECONDS_TO_READ = 3
_POLL = 0.05


class OtherScreens(Provider):
    """Each goes to its screen and acts there, as its key would."""

    async def startup(self) -> None:
        names = [tab.name for tab in TABS if tab.name != self.app.current_mode]
        shown = [name for name in names if self.app.check_action("show", (name,))]
        self._commands = await asyncio.to_thread(
            lambda: {(name, binding.description): binding for name in shown for binding in _own_bindings(name)}
        )

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for (name, description), binding in self._commands.items():
            title = f"{name.title()}: {description}"
            if score := matcher.match(title):
                first_key = next(iter(Binding.make_bindings([binding])))
                explanation = f"{self.app.get_key_display(first_key)}  {binding.tooltip}"
                act = partial(self._start, name, binding)
                # Behind a command of the present screen that matches as well.
                yield Hit(score / 2, matcher.highlight(title), act, help=explanation)

    def _start(self, name: str, binding: Binding) -> None:
        assert isinstance(self.app, ExplorerApp)
        self.app.run_worker(_act(self.app, name, binding))


def _own_bindings(name: str) -> Iterator[Binding]:
    screen = screen_class(name)
    for owner in (screen, *screen.parts):
        for binding in owner.BINDINGS:
            if isinstance(binding, Binding) and binding.tooltip and binding.key != "escape":
                yield binding


async def _act(app: ExplorerApp, name: str, wanted: Binding) -> None:
    """A screen that has just opened may have to read something before the action applies."""
    await app.action_show(name)
    for _ in range(round(_SECONDS_TO_READ / _POLL)):
        await asyncio.sleep(_POLL)
        if app.current_mode != name or not isinstance(screen := app.screen, ExplorerScreen):
            return
        for first, *_ in screen.described_bindings():
            if (first.binding.action, first.binding.description) == (wanted.action, wanted.description):
                await app.run_action(wanted.action, first.node)
                return
    app.tell(f"“{wanted.description}” does not apply here at the moment. F1 lists what does.")
