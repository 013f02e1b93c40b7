"""The explorer: its screens, the messages between them, and the one place that shows errors."""

import gc
import shlex
import sys
from collections.abc import Iterable, Mapping
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs
from rich.text import Text
from textual.actions import SkipAction
from textual.app import SystemCommand, active_app
from textual.binding import Binding
from textual.dom import DOMNode
from textual.message import Message
from textual.screen import Screen
from textual.worker import WorkerFailed

from topotext.app.drawing.text import visible
from topotext.app.tui.messages import (
    ChooseData,
    ChooseRun,
    CountLabels,
    InspectText,
    LabelTexts,
    SetUpTraining,
    ShowError,
    WatchRun,
)
from topotext.app.tui.screens.base import ExplorerScreen, screen_class
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.styling import IndexedStylesheet
from topotext.app.tui.themes import DARK, own_themes, palette_of
from topotext.app.tui.widgets.tab_strip import TABS
from topotext.engine.errors import TopotextError, as_topotext_error
from topotext.engine.files import ASSETS
from topotext.engine.preferences import load_preferences, remember_theme
from topotext.engine.projects.database import InUse, this_thread
from topotext.engine.wording import counted

if TYPE_CHECKING:
    from textual.command import Provider

_STYLES = ASSETS / "styles"


def _screen(name: str) -> Screen:
    """Imported and styled on its first visit, so that the first frame waits for one screen only."""
    if name != TopotextApp.DEFAULT_MODE:
        stylesheet = active_app.get().stylesheet
        stylesheet.read_all([path for path in sorted(_STYLES.glob("*.tcss")) if not stylesheet.has_source(str(path))])
    return screen_class(name)()


def _other_screens() -> "type[Provider]":
    from topotext.app.tui.commands import OtherScreens

    return OtherScreens


def _collect_rarely() -> None:
    """Widgets and events are many small objects that live long, so frequent collections only cost time."""
    gc.set_threshold(100_000)
    gc.enable()


class TopotextApp(ExplorerApp):
    TITLE = "topotext"
    MODES = {tab.name: partial(_screen, tab.name) for tab in TABS}
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (70, "-normal"), (120, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (20, "-medium"), (34, "-tall")]
    BINDINGS = [Binding("ctrl+q", "quit", "Quit", show=False, priority=True)]
    COMMANDS = {*ExplorerApp.COMMANDS, _other_screens}
    CSS_PATH = [_STYLES / "app.tcss", _STYLES / "data.tcss"]

    def __init__(self, data: str | None = None) -> None:
        super().__init__(data)
        self.fault: BaseException | None = None
        """The latest error that nothing had foreseen."""
        for theme in own_themes():
            self.register_theme(theme)
        remembered = load_preferences().theme
        self.theme = remembered if remembered and remembered in self.available_themes else DARK
        self._parsed_for = self.theme
        self.stylesheet = IndexedStylesheet(self.get_css_variables())
        self.set_reactive(TopotextApp.palette, palette_of(self.get_css_variables()))

    def on_mount(self) -> None:
        this_thread.on_delay = self._saving_delayed
        self.watch(self, "theme", self._theme_changed, init=False)
        self._update_current_run()
        self.call_after_refresh(_collect_rarely)
        self.call_after_refresh(self._show_live_run)
        self.set_interval(1, self.survey_runs)
        if self._opened:
            self.run_worker(self.open_run(self._opened.pop()))

    async def _show_live_run(self) -> None:
        """It opens on a training that is going on, unless it was asked for other data or has been moved on."""
        from topotext.engine.tables.datasets import source_of

        await self.survey_runs()
        asked = self.data and source_of(self.data)
        live = [each for each in self.live_runs() if not each.manifest.benchmark]
        live = [each for each in live if not asked or asked == each.values.get("data")]
        if live and len(self._visited) == len(self.screen_stack) == 1 and not self._opened:
            self.post_message(WatchRun(live[0].run))

    async def action_quit(self) -> None:
        from topotext.engine.experiments.store import list_benchmarks
        from topotext.engine.projects import backlog

        await self.survey_runs()
        going_on = {each.name: each for each in list_benchmarks() if each.running}
        alone = [each for each in self.live_runs() if each.manifest.benchmark not in going_on]
        lines = [
            f"{name} carries on training. `topotext` shows it, and `topotext runs stop {shlex.quote(name)}` stops it."
            for name in (each.manifest.name for each in alone if not each.stopping)
        ]
        lines += [
            f"{each.title} carries on, with {counted(each.trials_left, 'trial')} to go. "
            "In `topotext`, 0 shows it and s stops it."
            for each in going_on.values()
            if not each.stop_file.exists()
        ]
        if waiting := ", ".join(backlog.waiting_sources()):
            lines.append(f"Waiting to save your edits of {waiting}, which another process is writing…")
        self.exit(message=Text("\n".join(map(visible, lines))) if lines else None)

    def on_unmount(self) -> None:
        this_thread.on_delay = None

    def _saving_delayed(self, error: TopotextError) -> None:
        """Called from the thread that saves edits which found their file locked."""
        if isinstance(error, InUse):
            words = f"{error.cause} Carry on: your edits are saved as soon as it has finished."
            self.tell(words, title="Waiting to save", severity="warning", timeout=8)
        elif not self.post_message(ShowError(error)):  # The app has closed.
            print(error, file=sys.stderr)

    def _theme_changed(self, theme: str) -> None:
        self.palette = palette_of(self.get_css_variables())
        self.run_worker(partial(remember_theme, theme), thread=True)

    def refresh_css(self, animate: bool = True) -> None:
        """Textual parses every stylesheet again at each screen's first visit, which only a new theme calls for."""
        if self.theme != self._parsed_for:
            self._parsed_for = self.theme
            super().refresh_css(animate)
        elif self.screen_stack:
            if self.screen._css_update_count not in (-1, self._css_update_count):  # A new screen is styled already.
                self.stylesheet.update(self.screen)
            self.screen._css_update_count = self._css_update_count

    async def _hand_over(self, name: str, message: Message) -> None:
        await self.action_show(name)
        handed = copy(message)
        handed.bubble = False  # type: ignore[misc]
        self.get_screen_stack(name)[0].post_message(handed)

    async def on_inspect_text(self, message: InspectText) -> None:
        if message.run:
            self.on_choose_run(ChooseRun(message.run))
        await self._hand_over("inspect", message)

    async def on_watch_run(self, message: WatchRun) -> None:
        self._awaited = message.run
        self._update_current_run()
        await self._hand_over("train", message)

    async def on_set_up_training(self, message: SetUpTraining) -> None:
        await self._hand_over("train", message)

    async def on_choose_data(self, message: ChooseData) -> None:
        await self._hand_over("train", message)

    async def on_label_texts(self, message: LabelTexts) -> None:
        await self._hand_over("label", message)

    async def on_count_labels(self, message: CountLabels) -> None:
        if message.run:
            self.on_choose_run(ChooseRun(message.run))
        await self._hand_over("count", message)

    def on_choose_run(self, message: ChooseRun) -> None:
        self.current_run, self._awaited = message.run, None

    def on_show_error(self, message: ShowError) -> None:
        if not isinstance(message.error, TopotextError):
            self.fault = message.error
        error = as_topotext_error(message.error)
        self.tell(error.cause, error.advice, title=error.title, severity="error", timeout=12)

    async def run_action(
        self, action: Any, default_namespace: DOMNode | None = None, namespaces: Mapping[str, DOMNode] | None = None
    ) -> bool:
        """Every key's action passes through here, so an action may simply raise."""
        try:
            return await super().run_action(action, default_namespace, namespaces)
        except SkipAction:
            raise
        except Exception as error:
            self.post_message(ShowError(error))
            return True

    def _handle_exception(self, error: Exception) -> None:
        # A worker's change of state does not bubble, so this is the only place that sees every failed one.
        if isinstance(error, WorkerFailed):
            self.post_message(ShowError(error.error))
        else:
            self.fault = error
            super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Close without Textual's traceback, since the command line shows `fault` as it does any error."""
        self.panic()

    def action_screenshot(self, filename: str | None = None, path: str | None = None) -> None:
        """Save it in the Downloads folder or, where there is none, as on most servers, in the current one."""
        downloads = platformdirs.user_downloads_path()
        try:
            saved = self.save_screenshot(filename, path or str(downloads if downloads.is_dir() else Path.cwd()))
        except OSError as error:
            self.post_message(ShowError(error))
        else:
            self.tell(f"Saved as {saved}", title="Screenshot")

    def get_key_display(self, binding: Binding) -> str:
        shown = super().get_key_display(binding)
        return shown.upper() if shown[:1] == "f" and shown[1:].isdigit() else shown

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        if isinstance(screen, ExplorerScreen):
            yield from screen.commands()
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
        yield SystemCommand(
            "Screenshot", "Save this screen as an SVG file", lambda: self.set_timer(0.1, self.action_screenshot)
        )
        yield SystemCommand("Quit", "Training carries on without the explorer", self.action_quit)
