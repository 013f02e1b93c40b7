"""What Review and Topics share: they read the current run off the interface's thread, and filter their lists."""

from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static
from textual.worker import Worker, WorkerState

from topotext.app.drawing.text import plain
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.filter_line import FilterLine
from topotext.app.tui.widgets.listing import Listing
from topotext.engine.errors import as_topotext_error
from topotext.engine.runs.folder import Run

Read = TypeVar("Read")


class ListFilter(FilterLine):
    """One line serves every list of a screen, since each list shows its own filter in its border."""

    _filtered: Listing[Any]

    def open_for(self, listing: Listing[Any]) -> None:
        self._filtered, self.value = listing, listing.typed
        self.open()

    def on_input_changed(self) -> None:
        if self.value != self._filtered.typed:
            self._filtered.filter(self.value)

    def on_blur(self, event: events.Blur) -> None:  # type: ignore[override]
        event.prevent_default()
        self.display = False


class RunReader(ExplorerScreen, Generic[Read]):
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding(
            "slash", "filter", "Filter", show=False, tooltip="Keep only the lines with what you type", priority=True
        )
    ]
    follows: ClassVar[str]
    """The run's file whose arrival or change means that it must be read again."""
    without_run: ClassVar[tuple[str, str]]
    way_out: ClassVar[str] = ""
    """The key to press when the run cannot be shown."""

    read: Read | None = None
    _seen: tuple[Run | None, int | None] | None = None

    def read_run(self, run: Run) -> Read:
        """Runs in a thread. What it raises takes the place of the screen's content."""
        raise NotImplementedError

    def compose_content(self) -> ComposeResult:
        raise NotImplementedError

    def show(self, read: Read) -> None:
        raise NotImplementedError

    def compose_body(self) -> ComposeResult:
        yield Static(id="nothing", classes="empty")
        with Vertical(id="content"):
            yield from self.compose_content()
            yield ListFilter(self)

    def on_mount(self) -> None:
        self.watch(self.app, "current_run", self.look)
        self.set_interval(1, self.look)

    def on_screen_resume(self) -> None:
        self.look()

    def look(self) -> None:
        """Another process may finish, resume or delete the run at any time."""
        run, changed = self.app.current_run, None
        with suppress(OSError):
            changed = (run.path / self.follows).stat().st_mtime_ns if run else None
        if self.is_active and (run, changed) != self._seen:
            self._seen = run, changed
            self.workers.cancel_group(self, "read")
            if run is None:
                self.show_nothing(*self.without_run)
            else:
                self.show_nothing("", "Reading the run…")
                self.run_worker(partial(self.read_run, run), group="read", thread=True, exit_on_error=False)

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        worker = event.worker
        if worker.group != "read" or worker.is_cancelled:
            return
        if event.state is WorkerState.SUCCESS:
            self.read = worker.result
            self.add_class("-read")
            self.show(worker.result)  # type: ignore[arg-type]
            self.refresh_bindings()
        elif worker.error:
            error = as_topotext_error(worker.error)
            self.show_nothing(error.title, error.cause, error.advice, self.way_out)

    def show_nothing(self, title: str, *sentences: str) -> None:
        self.read = None
        self.remove_class("-read")
        self.set_focus(None)
        lines = [plain(title, "bold"), Text(), *map(plain, filter(None, sentences))]
        self.query_one("#nothing", Static).update(Text("\n").join(lines))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return isinstance(self.focused, Listing) if action == "filter" else True

    def action_filter(self) -> None:
        assert isinstance(self.focused, Listing)
        self.query_one(ListFilter).open_for(self.focused)
