"""The settings of a new training, and the command line that equals them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Button, Input

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.run_settings import setting_text
from topotext.app.drawing.run_status import SAMPLE_ORIGIN, latest_runs
from topotext.app.drawing.text import plain, visible
from topotext.app.tui.command_line import train_command
from topotext.app.tui.dialogs import Prompt
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.fields import Choice, Field
from topotext.app.tui.widgets.method_choice import MethodChoice, estimated_times, method_of
from topotext.app.tui.widgets.value_list import NamedValue, ValueList
from topotext.engine import presets, registry
from topotext.engine.errors import InputError
from topotext.engine.runs.overview import RunSnapshot
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.wording import counted

_PRESET_SUMMARIES = {
    "fast": "for a laptop: seconds on a few hundred texts",
    "accurate": "a larger model, which cscn tunes: minutes, and 440 MB",
    "paper": "as published; with BERT, 440 MB and up to hours on a CPU",
}
_MAIN = ("data", "model", "preset", "shots", "seed", "name")
_READING = ReadOptions.__struct_fields__
_DEVICES = ("auto", "cpu", "cuda", "mps")
_PLACEHOLDERS = {"shots": "every labelled row", "seed": "0", "name": "after the data and the model"}
_EXPLANATIONS = {
    "name": "What the run is called in Runs and on the command line.",
    "shots": "Rows of each label to train on, and as many again to validate on. The other rows are the test split.",
    "precision": "A new precision target, such as 0.95. Left empty, the data keeps the one that it has, and its rules.",
    "device": "auto takes a GPU that suits the model.",
}


class FormInput(Input):
    BINDINGS = [Binding("enter", "submit", "Train")]


class TrainingForm(Container):
    """It holds only what the user has set. Everything else shows the preset's value, and follows it."""

    app: ExplorerApp
    BINDINGS = [
        Binding("enter", "submit", "Train", tooltip="Start this training, or queue it behind another"),
        # Keys that move the focus go first, so that what is typed straight after lands in the new field.
        Binding("up", "move(-1)", show=False, priority=True),
        Binding("down", "move(1)", show=False, priority=True),
        Binding(
            "ctrl+o", "unfold", "More settings", priority=True, tooltip="Show or fold away the model's other settings"
        ),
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
        self._method = MethodChoice()
        self._more = ValueList(id="more")
        self._more.display = False

    def compose(self) -> ComposeResult:
        base = self._base()
        with VerticalScroll(id="fields", can_focus=False) as fields:
            fields.border_title = "New training"
            for name in _MAIN:
                if name == "model":
                    yield Field("method", self._method).add_class("-method")
                if choices := self._choices(name):
                    yield Field(name, Choice(choices, self._chosen(name, base), name))
                else:
                    yield Field(
                        name, FormInput(self._typed(name), _PLACEHOLDERS.get(name, ""), name=name, compact=True)
                    )
            with Container(id="form-buttons"):
                yield Button("Train", "primary", id="start", compact=True)
                yield Button("▸ More settings", id="unfold", compact=True)
            yield self._more
        with Vertical(id="about-side"):
            yield DrawingView(id="about", classes="panel")
            yield DrawingView(id="command", classes="panel")
            yield DrawingView(id="latest", classes="panel")

    def on_mount(self) -> None:
        self._show(self._given)
        self.watch(self.app, "runs", self._list_latest)
        self.watch(self.app, "summaries", self._estimate_times, init=False)

    def _list_latest(self, runs: Sequence[RunSnapshot]) -> None:
        latest = self.query_one("#latest", DrawingView)
        latest.border_title = "Latest runs"
        latest.show(lambda width, height, palette: latest_runs(runs[:height], width, palette))

    def focus_first(self) -> None:
        self.screen.set_focus(self._method)

    def take_data(self, data: str, options: ReadOptions) -> None:
        self._reading[data] = options
        self._show(self._given | {"data": data})

    def take_settings(self, settings: Settings) -> None:
        self._reading[settings.data] = settings.read_options()
        changed = {key: value for key, value in presets.changed_values(settings).items() if key not in _READING}
        self._more.display = any(key not in _MAIN for key in changed if key != "network" or not method_of(settings))
        self._show(changed | {"model": settings.model, "preset": settings.preset})

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._more.has_focus if action == "move" else True

    def action_move(self, step: int) -> None:
        (self.screen.focus_next if step > 0 else self.screen.focus_previous)()

    async def on_input_submitted(self) -> None:
        await self.run_action("submit")

    def action_reset(self) -> None:
        self._show({"data": self._given.get("data", "")})

    def action_unfold(self) -> None:
        self._more.display = not self._more.display
        self._show(self._given)
        if self._more.display:
            self.screen.set_focus(self._more)
        else:
            self.focus_first()

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        await self.run_action("submit" if event.button.id == "start" else "unfold")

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
            if not event.value.strip():
                del self._given[name]
            self._describe()

    def on_choice_changed(self, event: Choice.Changed) -> None:
        given = self._given | {event.choice.name or "": event.choice.value}
        if event.choice is self._method and (method := self._method.method):
            given = {key: value for key, value in self._given.items() if key != "network"}
            given |= {"model": "cscn", "preset": method.preset}
            if method.network != self._models["cscn"].preset_networks[method.preset]:
                given["network"] = method.network
        self._show(given)

    @work
    async def on_value_list_stepped(self, event: ValueList.Stepped) -> None:
        name, value, base = event.name, event.choice, self._base()
        if value is None:
            several = isinstance(getattr(base, name), tuple)
            question = f"{_description(name, base)}{' Separate them with semicolons.' * several}"
            typed = "; ".join(map(str, self._given.get(name, ()))) if several else self._chosen(name, base).strip("–")
            question += " Leave it empty for the preset's value."
            value = await self.app.push_screen_wait(Prompt(name, question, typed))
        if value is not None:
            others = {key: given for key, given in self._given.items() if key != name}
            if value.strip() in ("", setting_text(getattr(base, name))):
                self._show(others)
            elif isinstance(getattr(base, name), tuple):
                self._show(others | {name: tuple(filter(None, map(str.strip, value.split(";"))))})
            else:
                self._show(others | {name: value})

    def on_descendant_focus(self) -> None:
        self._describe()

    def on_option_list_option_highlighted(self) -> None:
        self._describe()

    def _base(self) -> Settings:
        """The chosen model, preset and network, with nothing changed."""
        model = self._given.get("model", Settings().model)
        known, preset = list(self._models[model].presets()), self._given.get("preset", Settings().preset)
        network = name if (name := self._given.get("network")) in self._models[model].networks else None
        return presets.resolve({"model": model, "preset": preset if preset in known else known[0], "network": network})

    def _settings(self) -> Settings:
        data, base = self._given.get("data", ""), self._base()
        if not data.strip():
            raise InputError("No data", "The form names no data.", "Type a path, or pick one on the Data screen.")
        # What was set for another model or network is kept, in case the user goes back to it.
        given = {key: value for key, value in self._given.items() if key in base.__struct_fields__}
        reading = asdict(self._reading.get(data, ReadOptions()))
        return presets.resolve(
            given | reading | {key: getattr(base, key, None) for key in ("model", "preset", "network")}
        )

    def _choices(self, name: str) -> tuple[str, ...]:
        entry = self._models[self._given.get("model", Settings().model)]
        if name == "preset":
            return tuple(entry.presets())
        return {"model": tuple(self._models), "network": tuple(entry.networks), "device": _DEVICES}.get(name, ())

    def _typed(self, name: str) -> str:
        return visible(setting_text(self._given[name])) if name in self._given else ""

    def _chosen(self, name: str, base: Settings) -> str:
        return (name not in ("preset", "network") and self._typed(name)) or setting_text(getattr(base, name))

    def _show(self, given: Mapping[str, Any]) -> None:
        self._given = dict(given)
        base = self._base()
        for field in self.query(Field):
            name = field.control.name or ""
            if field.control is self._method:
                self._method.offer((), method.title if (method := method_of(base)) else "")
            elif isinstance(field.control, Choice):
                field.control.offer(self._choices(name), self._chosen(name, base))
            elif isinstance(field.control, Input):
                field.control.value = self._typed(name)
        others = [
            each for each in presets.describe(type(base)) if each.name not in (*_MAIN, *_READING, *base.unused, "rules")
        ]
        others.sort(key=lambda each: each.name in Settings.__struct_fields__)  # The model's own come first.
        self._more.show(
            [
                NamedValue(name, self._chosen(name, base), choices or self._choices(name), name in given)
                for name, _, choices, *_ in others
            ]
        )
        changed = sum(each.name in given for each in others)
        label = f"{'▾' if self._more.display else '▸'} More settings" + f" ({changed} changed)" * bool(changed)
        self.query_one("#unfold", Button).label = label
        self.query_one("#unfold").refresh(layout=True)
        self.query_one("#fields").set_class(self._more.display, "-unfolded")
        self._describe()

    def _estimate_times(self) -> None:
        summary, shots = self.app.summaries.get(self._given.get("data", "")), self._typed("shots").strip()
        self._method.times = estimated_times(summary, int(shots[:9]) if shots.isdecimal() else None) if summary else ()
        self._method.refresh()
        self.query_one("#fields").border_subtitle = (
            f"times are rough estimates, for {counted(summary.rows, 'text')} on a CPU"
            if summary
            else "times are estimated once Data has read the texts"
        )

    def _describe(self) -> None:
        self._estimate_times()
        about, command = self.query_one("#about", DrawingView), self.query_one("#command", DrawingView)
        focused = self._more.current if self._more.has_focus else self.screen.focused
        base, name = self._base(), (focused and focused.name) or "method"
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
        if name == "method":
            yield plain(self._method.method.explanation if self._method.method else self._models[base.model].summary)
        elif name == "model":
            options = {model: entry.summary for model, entry in self._models.items()}
        elif name == "network":
            options = {network: entry.summary for network, entry in self._models[base.model].networks.items()}
        elif name == "preset":
            for preset, values in self._models[base.model].presets().items():
                changes = ", ".join(f"{key} {setting_text(value)}" for key, value in values.items())
                options[preset] = _PRESET_SUMMARIES.get(preset) or changes or "the model's defaults"
        else:
            yield plain(_description(name, base))
        on_sample = self._given.get("data") == "sample" and name in ("data", "method", "model")
        for option, summary in options.items():
            if option == getattr(base, name):
                yield Text.assemble(plain(f"{option:<10} ", f"bold {palette.primary}"), plain(summary))
            elif height >= len(options) + 2 * on_sample:  # The sample's notice wraps, and must stay in view.
                yield plain(f"{option:<10} {summary}", palette.muted)
        if on_sample:
            yield from [Text()] * (height > max(len(options), 2) + 3)
            yield plain(SAMPLE_ORIGIN, palette.muted)


def _description(name: str, settings: Settings) -> str:
    described = (each.description for each in presets.describe(type(settings)) if each.name == name)
    return _EXPLANATIONS.get(name) or next(described, "")
