"""The top line of every screen: the screens to go to, and the current run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from textual.content import Content

from topotext.app.drawing.text import visible
from topotext.app.tui.widgets.button_line import ButtonLine, Part, gap
from topotext.engine.errors import TopotextError


class Tab(NamedTuple):
    name: str
    digit: str
    typing_key: str
    """For when a text field has the focus and takes the digits. No function key is left for Experiments."""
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
    Tab("experiments", "0", "ctrl+x", "Reproduce the papers' tables, and run sweeps and ablations"),
)
"""Count and Topics are hidden for most runs, and must leave no gap in the digits."""

_BRAND = " △ topotext  "
_RUN_ROOM, _LEAST_RUN_ROOM = 18, 11


def captions(tabs: Sequence[Tab], width: int, typing: bool, shows_run: bool) -> list[tuple[str, str]]:
    """Each tab's key, as it works at the moment, and its name, in the roomiest form that fits.

    The spaces go first, then the ends of the longest names, then the current run, and only then the keys.
    """
    keys = [tab.typing_key.replace("ctrl+", "^").upper() if typing else tab.digit for tab in tabs]
    names = [tab.name.title() for tab in tabs]
    # In the first two, a digit and a function key take the same room, so that the tabs stay put.
    spaced = [(f"{key} ", name + " " * (2 - len(key))) for key, name in zip(keys, names, strict=True)]
    close, tight = [*zip((key.ljust(2) for key in keys), names, strict=True)], [*zip(keys, names, strict=True)]
    cut, shorter = ([(key, name if len(name) < n else f"{name[:3]}.") for key, name in tight] for n in (8, 7))
    forms = [(spaced, _RUN_ROOM), (close, _RUN_ROOM), (tight, _RUN_ROOM), (tight, _LEAST_RUN_ROOM)]
    forms += [(cut, _LEAST_RUN_ROOM), (tight, 0), (cut, 0), (shorter, 0), ([("", name) for name in names], 0)]
    for form, room in forms:
        if sum(1 + len(key + name) for key, name in form) + room * shows_run <= width:
            return form
    return [("", name[:3]) for name in names]


class TabStrip(ButtonLine):
    def __init__(self) -> None:
        super().__init__()
        self._own_tab = self.app.current_mode

    def on_mount(self) -> None:
        self.watch(self.screen, "focused", self.redraw, init=False)
        self.watch(self.app, "current_run", self.redraw, init=False)
        self.watch(self.app, "runs", self.redraw, init=False)

    def parts(self) -> list[Part]:
        app, focused = self.app, self.screen.focused
        tabs = [tab for tab in TABS if tab.name == self._own_tab or self._is_listed(tab.name)]
        typing = focused is not None and focused.check_consume_key("1", "1")
        brand = _BRAND * self.screen.has_class("-wide")
        shows_run = bool(app.current_run or any(each.live for each in app.runs))
        parts = [Part(Content.styled(brand, "bold $text-primary"))]
        for tab, (key, name) in zip(tabs, captions(tabs, self.size.width - len(brand), typing, shows_run), strict=True):
            words = Content.assemble(" ", (key, "dim"), name)
            if tab.name == self._own_tab:
                words = words.stylize_before("bold $background on $primary")
            parts.append(Part(words, partial(app.run_action, f"show('{tab.name}')")))
        room = self.size.width - sum(part.words.cell_length for part in parts) - 2
        run = self._current_run(room).truncate(room, ellipsis=True) if room > 0 else Content()
        return [*parts, gap(1 + room - run.cell_length), Part(run, partial(self.run_action, "screen.pick_current_run"))]

    def _current_run(self, room: int) -> Content:
        live = sum(snapshot.live for snapshot in self.app.runs)
        shown = Content.styled("" if not live else "● training" if live == 1 else f"● {live} training", "$text-accent")
        with suppress(TopotextError):
            if run := self.app.current_run:
                name = Content.assemble(("◆ ", "$text-primary"), visible(run.manifest().name))
                fits = len(shown) + 2 + name.cell_length <= room
                return Content.assemble(shown if fits else shown[:1], "  " if fits else " " * bool(live), name)
        return shown

    def _is_listed(self, name: str) -> bool:
        """Count's key always works, but there is room for its tab only where most of the run's texts have no label."""
        if name != "count":
            return bool(self.app.check_action("show", (name,)))
        counts = next((each.manifest.counts for each in self.app.runs if each.run == self.app.current_run), {})
        return 2 * counts.get("unlabelled", 0) > sum(counts.values())
