"""The settings of a new training, and the command line that equals them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical, VerticalScroll
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.run_status import setting_text
from topotext.app.drawing.text import plain, visible
from topotext.app.tui.command_line import train_command
from topotext.app.tui.widgets.fields import Choice, Field
from topotext.app.tui.widgets.sketch import Sketch
from topotext.engine import presets
from topotext.engine.config import ReadOptions, Settings
from topotext.engine.errors import InputError
from topotext.engine.models import registry

SAMPLE_ORIGIN = "The sample is model-written and model-labelled: it shows how topotext works, not how well."

_MAIN = ("data", "model", "preset", "shots", "seed", "device", "name")
_READING = ReadOptions.__struct_fields__
_DEVICES = ("auto", "cpu", "cuda", "mps")
_PLACEHOLDERS = {"shots": "every labelled row", "seed": "0", "name": "after the data and the model"}
_EXPLANATIONS = {
    "name": "What the run is called in Runs and on the command line.",
    "shots": "Rows of each label to train on, and as many again to validate on. The other rows are the test split.",
    "device": "auto takes CUDA, then MPS, then the CPU.",
}


class TrainingForm(Container):
    """It holds only what the user has set. Everything else shows the preset's value, and follows it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "Train", priority=True, tooltip="Start this training, or queue it behind another"),
        Binding("up", "app.focus_previous", show=False, priority=True),
        Binding("down", "app.focus_next", show=False, priority=True),
        Binding("ctrl+o", "unfold", "More settings", tooltip="Show or fold away the model's other settings"),
        Binding("ctrl+y", "copy_command", "Copy command", tooltip="Copy the same training as a shell command"),
        Binding("ctrl+r", "reset", "Defaults", tooltip="Put every setting back to its default"),
    ]

    @dataclass
    class Submitted(Message):
        settings: Settings
        name: str | None

    def __init__(self, data: str, options: ReadOptions, id: str) -> None:
        super().__init__(id=id)
        self._models = registry.entries()
        self._given: dict[str, Any] = {"data": data}
        self._reading = {data: options}
        self._unfolded = False
        self._explained = "model"

    def compose(self) -> ComposeResult:
        with Vertical(id="form-side"), VerticalScroll(id="fields", classes="panel", can_focus=False) as fields:
            fields.border_title = "New training"
            for name in _MAIN:
                yield Field(name, self._control(name, self._choices(name)))
            yield Vertical(id="more")
            with Container(id="form-buttons"):
                yield Button("Train", "primary", id="start", compact=True, action="submit")
                unfold = Button("▸ More settings", id="unfold", compact=True, action="unfold")
                unfold.can_focus = False
                yield unfold
        with Vertical(id="about-side"):
            yield Sketch(id="about", classes="panel")
            yield Sketch(id="command", classes="panel")

    def on_mount(self) -> None:
        self._describe()

    def focus_first(self) -> None:
        self.query(Choice).first().focus()

    async def take_data(self, data: str, options: ReadOptions) -> None:
        self._reading[data] = options
        await self._show(self._given | {"data": data})

    async def take_settings(self, settings: Settings) -> None:
        self._reading[settings.data] = settings.read_options()
        changed = {key: value for key, value in presets.changed_values(settings).items() if key not in _READING}
        self._unfolded = any(key not in _MAIN for key in changed)
        await self._show(changed | {"model": settings.model, "preset": settings.preset})

    async def action_reset(self) -> None:
        await self._show({"data": self._given.get("data", "")})

    async def action_unfold(self) -> None:
        self._unfolded = not self._unfolded
        await self._show(self._given)
        if self._unfolded:
            self.query("#more Field").first(Field).control.focus()
        else:
            self.focus_first()

    def action_submit(self) -> None:
        self.post_message(self.Submitted(self._settings(), self._given.get("name")))

    def action_copy_command(self) -> None:
        self.app.copy_to_clipboard(train_command(self._settings(), self._given.get("name")))
        self.notify("The command is on the clipboard.")

    def on_input_changed(self, event: Input.Changed) -> None:
        name = event.input.name or ""
        # A field shows control characters as signs, so an untouched one must not replace its value.
        if event.value != self._typed(name):
            self._given[name] = event.value
            if not event.value:
                del self._given[name]
            self._describe()

    async def on_choice_changed(self, event: Choice.Changed) -> None:
        name = event.choice.name or ""
        self._given[name] = event.choice.value
        if name in ("model", "preset"):
            await self._show(self._given)
        self._describe()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self._explained = event.widget.name or "model"
        self._describe()

    def _base(self) -> Settings:
        """The chosen model and preset, with nothing changed."""
        model = self._given.get("model", Settings().model)
        known, preset = list(self._models[model].presets()), self._given.get("preset", Settings().preset)
        return presets.resolve({"model": model, "preset": preset if preset in known else known[0]})

    def _settings(self) -> Settings:
        data, base = self._given.get("data", ""), self._base()
        if not data.strip():
            raise InputError("No data", "The form names no data.", "Type a path, or pick one on the Data screen.")
        # What was set for another model is kept, in case the user goes back to it.
        given = {key: value for key, value in self._given.items() if key in base.__struct_fields__}
        options = self._reading.get(data, ReadOptions())
        reading = {key: getattr(options, key) for key in _READING}
        return presets.resolve(given | reading | {"model": base.model, "preset": base.preset})

    def _choices(self, name: str) -> tuple[str, ...]:
        if name == "preset":
            return tuple(self._models[self._base().model].presets())
        return {"model": tuple(self._models), "device": _DEVICES}.get(name, ())

    def _typed(self, name: str) -> str:
        return visible(setting_text(self._given[name])) if name in self._given else ""

    def _chosen(self, name: str, base: Settings) -> str:
        return (name != "preset" and self._typed(name)) or setting_text(getattr(base, name))

    def _control(self, name: str, choices: tuple[str, ...], base: Settings | None = None) -> Widget:
        if choices:
            return Choice(choices, self._chosen(name, base or self._base()), name)
        placeholder = setting_text(getattr(base, name)) if base else _PLACEHOLDERS.get(name, "")
        return Input(self._typed(name), placeholder=placeholder, name=name, compact=True)

    async def _show(self, given: Mapping[str, Any]) -> None:
        registry.entry(given.get("model", Settings().model))  # A repeated run's model may not be installed.
        self._given = dict(given)
        base, more = self._base(), self.query_one("#more")
        await more.remove_children()
        for field in self.query(Field):
            name = field.control.name or ""
            if isinstance(field.control, Choice):
                field.control.offer(self._choices(name), self._chosen(name, base))
            elif isinstance(field.control, Input):
                field.control.value = self._typed(name)
        self.query_one("#unfold", Button).label = "▾ Fewer settings" if self._unfolded else "▸ More settings"
        if self._unfolded:
            others = [each for each in presets.describe(type(base)) if each.name not in (*_MAIN, *_READING)]
            others.sort(key=lambda each: each.name in Settings.__struct_fields__)  # The model's own come first.
            await more.mount_all(Field(each.name, self._control(each.name, each.choices, base)) for each in others)
        self.set_class(self._unfolded, "-unfolded")
        self._describe()

    def _describe(self) -> None:
        about, command = self.query_one("#about", Sketch), self.query_one("#command", Sketch)
        base, name = self._base(), self._explained
        about.border_title = name.replace("_", " ").capitalize()
        about.show(lambda width, height, palette: list(self._explanation(name, base, height, palette)))
        try:
            line = plain(train_command(self._settings(), self._given.get("name")))
            command.border_title = "The same from a shell"
            command.remove_class("-invalid")
        except InputError as error:
            line, command.border_title = plain(f"{error.cause} {error.advice}"), error.title
            command.add_class("-invalid")
        command.show(lambda *_: line)

    def _explanation(self, name: str, base: Settings, height: int, palette: Palette) -> Iterator[Text]:
        options: dict[str, str] = {}
        if name == "model":
            options = {model: entry.summary for model, entry in self._models.items()}
        elif name == "preset":
            for preset, values in self._models[base.model].presets().items():
                changes = ", ".join(f"{key} {setting_text(value)}" for key, value in values.items())
                options[preset] = changes or "the model's defaults"
        else:
            described = (each.description for each in presets.describe(type(base)) if each.name == name)
            yield plain(_EXPLANATIONS.get(name) or next(described, ""))
        for option, summary in options.items():
            if option == getattr(base, name):
                yield Text.assemble(plain(f"{option:<10} ", f"bold {palette.primary}"), plain(summary))
            elif height > len(options) + 1:
                yield plain(f"{option:<10} {summary}", palette.muted)
        if self._given.get("data") == "sample" and name in ("data", "model"):
            yield from [Text()] * (height > len(options) + 3)
            yield plain(SAMPLE_ORIGIN, palette.warning)
