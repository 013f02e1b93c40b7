"""The views of one screen."""

from collections.abc import Mapping

from textual.widgets import Tab, Tabs


class ViewTabs(Tabs, can_focus=False):
    def __init__(self, titles: Mapping[str, str]) -> None:
        self.by_name = {name: Tab(title, id=name) for name, title in titles.items()}
        super().__init__(*self.by_name.values())

    def step(self, step: int) -> str:
        """Go on to another of those that are listed, and give its name."""
        names = [name for name, tab in self.by_name.items() if tab.display]
        self.active = names[(names.index(self.active) + step) % len(names)]
        return self.active
