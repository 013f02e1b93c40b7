"""The top line of every screen: the screens to go to, and the current run."""

from contextlib import suppress
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from topotext.app.drawing.text import visible
from topotext.app.tui.state import ExplorerApp
from topotext.engine.errors import TopotextError


class Tab(NamedTuple):
    name: str
    digit: str
    function_key: str
    """For when a text field has the focus and takes the digits."""
    summary: str


TABS = (
    Tab("data", "1", "f2", "Pick a dataset and check it"),
    Tab("train", "2", "f3", "Train a model and watch its curves"),
    Tab("runs", "3", "f4", "Compare, resume and export runs"),
    Tab("inspect", "4", "f5", "See a text's complex, and why it gets its label"),
    Tab("review", "5", "f6", "Find mistakes and fix labels"),
    Tab("map", "6", "f7", "See every text as a point, near those like it"),
    Tab("label", "7", "f9", "Group unlabelled texts, and label them one by one"),
    Tab("count", "#", "f11", "See each label's share of the texts, by segment and over time"),
    Tab("topics", "8", "f10", "Read a corpus model's topics"),
)
"""The last two are hidden for most runs, and must leave no gap in the digits."""


class TabLabel(Static):
    ALLOW_SELECT = False

    def __init__(self, tab: Tab) -> None:
        super().__init__(id=f"tab-{tab.name}")
        self.tab = tab

    def render(self) -> Content:
        """With whichever of its keys works at the moment."""
        if self.screen.has_class("-narrow"):
            return Content(self.tab.name.title()[: None if self.has_class("-current") else 3])
        focused = self.screen.focused
        typing = focused is not None and focused.check_consume_key("1", "1")
        key = self.tab.function_key.upper() if typing else self.tab.digit
        return Content.assemble((f"{key} ", "dim"), self.tab.name.title().ljust(len(self.tab.name) + 2 - len(key)))

    async def on_click(self) -> None:
        await self.run_action(f"app.show('{self.tab.name}')")


class CurrentRun(Static):
    ALLOW_SELECT = False
    app: ExplorerApp

    def render(self) -> Content:
        live = sum(snapshot.live for snapshot in self.app.runs)
        shown = Content.styled("" if not live else "● training" if live == 1 else f"● {live} training", "$text-accent")
        with suppress(TopotextError):
            if run := self.app.current_run:
                return Content.assemble(shown, ("  ◆ ", "$text-primary"), visible(run.manifest().name))
        return shown

    async def on_click(self) -> None:
        await self.run_action("screen.pick_current_run")


class TabStrip(Horizontal):
    app: ExplorerApp

    def compose(self) -> ComposeResult:
        yield Static("△ topotext", id="brand")
        for tab in TABS:
            yield TabLabel(tab).set_class(tab.name == self.app.current_mode, "-current")
        yield CurrentRun()

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self.redraw, init=False)
        self.watch(self.app, "current_run", self.redraw)
        self.watch(self.app, "runs", self.redraw, init=False)

    def redraw(self) -> None:
        for child in self.children:
            if isinstance(child, TabLabel):
                child.display = child.has_class("-current") or self._is_listed(child.tab.name)
            child.refresh()

    def _is_listed(self, name: str) -> bool:
        """Count's key always works, but there is room for its tab only where most of the run's texts have no label."""
        if name != "count":
            return bool(self.app.check_action("show", (name,)))
        counts = next((each.manifest.counts for each in self.app.runs if each.run == self.app.current_run), {})
        return 2 * counts.get("unlabelled", 0) > sum(counts.values())
