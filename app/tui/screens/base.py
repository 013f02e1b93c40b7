"""What every screen of the explorer shares."""

import pkgutil
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual import work
from textual.actions import SkipAction
from textual.app import ComposeResult, SystemCommand
from textual.binding import ActiveBinding, Binding
from textual.widget import Widget

from topotext.app.tui.messages import ChooseRun
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.styling import StyledOnce
from topotext.app.tui.widgets.key_footer import KeyFooter
from topotext.app.tui.widgets.tab_strip import TABS, TabStrip


class ExplorerScreen(StyledOnce[None]):
    """The tab strip, `compose_body` and the footer.

    A binding with a description is listed in the help and the palette, where its tooltip explains it.
    An action or a worker may raise: the app shows the error.
    The screen has the class -narrow, -normal or -wide, and -short, -medium or -tall.
    """

    app: ExplorerApp
    help_page: ClassVar[str] = ""
    """Its file in assets/help, without `.md`."""
    parts: ClassVar[tuple[type[Widget], ...]] = ()
    """Its widgets whose actions the palette offers on the other screens, beside its own."""
    main_actions: ClassVar[tuple[str, ...]] = ()
    """Those that keep their place in the footer where not all keys fit."""

    BINDINGS = [
        *(
            Binding(
                f"{tab.digit},{tab.typing_key}",
                f"app.show('{tab.name}')",
                f"Go to {tab.name.title()}",
                show=False,
                tooltip=tab.summary,
            )
            for tab in TABS
        ),
        Binding("ctrl+x", "show_unless_cutting", show=False, priority=True),
        Binding("f1,question_mark", "help", "Help", show=False, tooltip="What this screen shows, and its keys"),
        Binding("f8", "pick_current_run", "Choose the run", show=False, tooltip="For Inspect, Review and Topics"),
        Binding(
            "f12",
            "use_on_file",
            "Label a file",
            show=False,
            tooltip="With the current run, or check the file for drift",
        ),
        Binding("escape", "app.go_back", "Back", show=False, tooltip="To the screen before this one"),
    ]

    def compose(self) -> ComposeResult:
        yield TabStrip()
        yield from self.compose_body()
        yield KeyFooter(self.main_actions)

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def described_bindings(self) -> list[list[ActiveBinding]]:
        """The explorer's own bindings that apply now, the screen's first, with the keys of one action together."""
        by_action: dict[str, list[ActiveBinding]] = {}
        for node in (self.focused or self).ancestors_with_self[:-1]:
            built_in = next(kind for kind in type(node).__mro__ if kind.__module__.startswith("textual"))
            inherited = {(binding.action, binding.description) for _, binding in built_in._merged_bindings or ()}  # type: ignore[attr-defined]
            for _, binding in node._bindings:
                own = (
                    binding.description
                    and (binding.action, binding.description) not in inherited
                    and not binding.system
                )
                if own and self.app._check_action_state(binding.action, node):
                    by_action.setdefault(binding.action, []).append(ActiveBinding(node, binding, True))
        shared = {binding.action for binding in ExplorerScreen.BINDINGS if isinstance(binding, Binding)}
        return sorted(by_action.values(), key=lambda same: same[0].binding.action in shared)

    def commands(self) -> Iterator[SystemCommand]:
        for first, *_ in self.described_bindings():
            binding = first.binding
            explanation = f"{self.app.get_key_display(binding)}  {binding.tooltip}"
            yield SystemCommand(
                binding.description, explanation, partial(self.app.run_action, binding.action, first.node)
            )

    async def action_show_unless_cutting(self) -> None:
        """A text field takes the key of Experiments even when it has nothing to cut."""
        if getattr(self.focused, "selected_text", ""):
            raise SkipAction
        await self.app.action_show("experiments")

    def action_help(self) -> None:
        from topotext.app.tui.dialogs.help import Help

        self.app.push_screen(Help(self.help_page, self.described_bindings()))

    @work
    async def action_use_on_file(self) -> None:
        from topotext.app.tui.dialogs.apply_run import apply_run

        await apply_run(self.app, self.app.current_run)

    @work
    async def action_pick_current_run(self) -> None:
        from topotext.app.tui.dialogs import PickRun

        if run := await self.app.push_screen_wait(PickRun()):
            self.post_message(ChooseRun(run))


def screen_class(name: str) -> type[ExplorerScreen]:
    return pkgutil.resolve_name(f"topotext.app.tui.screens.{name}:{name.title()}Screen")
