"""Where data can come from: the sample, the user's files and the catalogue."""

from pathlib import Path

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from topotext.app.drawing.text import plain
from topotext.engine.preferences import load_preferences
from topotext.engine.projects.database import SUFFIX
from topotext.engine.tables import catalogue
from topotext.engine.tables.project_table import project_paths

BROWSE = "browse"
"""The entry that opens the file browser. A file's source is an absolute path, so none is called this."""


class SourceList(OptionList):
    BINDINGS = [
        Binding("enter", "select", "Train on it", tooltip="Go on to Train with this data, once it is downloaded"),
        Binding("enter", "label", "Start labelling", tooltip="This data has no labels yet"),
    ]

    has_labels = True
    """False where the data under the cursor is known to have none."""

    def __init__(self) -> None:
        super().__init__(markup=False, classes="panel")
        self.border_title = "Data"

    @property
    def source(self) -> str | None:
        return self.highlighted_option.id if self.highlighted_option else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"select": self.has_labels, "label": not self.has_labels}.get(action, True)

    async def action_label(self) -> None:
        await self.run_action("screen.label_texts")

    def list_sources(self, highlighted: str) -> None:
        sources = dict.fromkeys([*load_preferences().files, *map(str, project_paths().values())])
        files = [Path(file) for file in sources if Path(file).is_absolute()]
        names = [file.name.removesuffix(SUFFIX) for file in files]
        options = [Option("  sample", "sample"), *_heading("Your files")]
        for file, name in zip(files, names, strict=True):
            folder = f"  {file.parent.name}" if names.count(name) > 1 else ""
            options.append(Option(plain(f"  {name}") + plain(folder, "dim"), str(file)))
        options += [Option(Text("+ Open a file…", "italic"), BROWSE), *_heading("Catalogue")]
        for entry in catalogue.entries():
            options.append(Option(Text.assemble(("  " if entry.downloaded else "↓ ", "dim"), entry.name), entry.name))
        self.set_options(options)
        self.highlighted = next((index for index, option in enumerate(options) if option.id == highlighted), 0)

    def on_click(self, event: events.Click) -> None:
        """One click only moves the cursor, so that the data can be looked at. Two go on."""
        index = event.style.meta.get("option")
        if index is not None and event.chain == 1 and self.options[index].id not in (None, BROWSE):
            event.prevent_default()
            self.highlighted = index


def _heading(title: str) -> list[Option]:
    return [Option(" ", disabled=True), Option(Text(title, "bold"), disabled=True)]
