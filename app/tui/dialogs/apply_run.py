"""Applying a run to a file of new texts: labelling it, or checking it for drift."""

import asyncio
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import OptionList, Static

from topotext.app.drawing import drift as drawing
from topotext.app.drawing.figures import percent
from topotext.app.drawing.text import plain
from topotext.app.tui.dialogs import Choose, Confirm, Prompt
from topotext.app.tui.dialogs.base import Answer, Dialog
from topotext.app.tui.dialogs.browse import Browse
from topotext.app.tui.messages import LabelTexts
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.job_bar import JobBar
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import ASSETS, typed_path
from topotext.engine.preferences import load_preferences
from topotext.engine.review.drift import labelling_settings
from topotext.engine.runs.folder import Run
from topotext.engine.runs.protected import why_protected
from topotext.engine.settings import ReadOptions
from topotext.engine.wording import counted
from topotext.engine.workers.file_jobs import Compared, drift_in_worker, label_in_worker


async def apply_run(app: ExplorerApp, run: Run | None) -> None:
    """Ask for a file and what to do with it, and do that. Call it from a worker."""
    if run is None:
        raise InputError("No run", "No run has been trained yet.", "Train one, or open an export from Runs.")
    name = run.manifest().name
    if not (path := await app.push_screen_wait(Browse(Path.cwd()))):
        return
    options = load_preferences().files.get(str(path.resolve()), ReadOptions())
    choices = [("Label it, and save a copy with the answers", "label"), ("Check it for drift", "drift")]
    choice = await app.push_screen_wait(Choose(f"Use {name} on {path.name}", choices))
    if choice == "label" and (out := await _ask_for_output(app, path)):
        choice = await app.push_screen_wait(LabelFile(run, path, options, out))
    if choice == "drift" and (texts := await app.push_screen_wait(DriftView(run, path, options))):
        app.post_message(LabelTexts(labelling_settings(run, path, options), tuple(texts)))


async def _ask_for_output(app: ExplorerApp, source: Path) -> Path | None:
    suffix = source.suffix if source.suffix in (".tsv", ".xlsx", ".jsonl") else ".csv"
    suggestion = source.with_name(f"{source.stem}-labelled{suffix}")
    shown = suggestion.relative_to(Path.cwd()) if suggestion.is_relative_to(Path.cwd()) else suggestion
    question = "A .csv, .tsv, .xlsx or .jsonl file, for the rows with their predicted labels."
    typed = await app.push_screen_wait(Prompt("Save the answers as", question, str(shown)))
    if not (typed and typed.strip()):
        return None
    out = typed_path(typed.strip()).absolute()
    if cause := await asyncio.to_thread(why_protected, out):
        raise InputError("Will not replace the file", cause, "Give another name.")
    if out.is_file() and not await app.push_screen_wait(Confirm("Replace the file?", f"{out} exists.", "Replace")):
        return None
    return out


class _FileDialog(Dialog[Answer]):
    """Shows a worker's progress, and then its result or its error. Closing it stops the worker."""

    CSS_PATH = ASSETS / "styles" / "apply_run.tcss"
    hint = "esc close"

    def __init__(self, title: str, run: Run, path: Path, options: ReadOptions) -> None:
        super().__init__(title)
        self._source = run, str(path), options
        self._bar, self._message = JobBar(), Static("Working…", id="message")

    def _set_hint(self, hint: str) -> None:
        self.query_one(".dialog").border_subtitle = hint

    @work
    async def on_mount(self) -> None:
        try:
            await self._work()
        except TopotextError as error:
            self._message.update(plain(str(error), self.app.palette.error))

    async def _work(self) -> None:
        raise NotImplementedError


class LabelFile(_FileDialog[str | None]):
    """Answers "drift" if the user goes on to check the file."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "finish('drift')", show=False),
        Binding("enter", "finish(None)", show=False),
    ]

    def __init__(self, run: Run, path: Path, options: ReadOptions, out: Path) -> None:
        super().__init__(f"Label {path.name} with {run.manifest().name}", run, path, options)
        self._out = out

    def compose_body(self) -> ComposeResult:
        yield self._message
        yield self._bar

    async def _work(self) -> None:
        if done := await self._bar.run("start", lambda report: label_in_worker(*self._source, self._out, report)):
            lines = [
                f"Wrote {counted(done.rows, 'row')} to {self._out}.",
                f"The model abstained on {done.abstained:,} ({percent(done.abstained / max(done.rows, 1))}).",
            ]
            if done.truncated:
                lines.append(f"It read only the start of {counted(done.truncated, 'long text')}.")
            self._message.update(Text("\n").join(map(plain, lines + done.notices)))
            self._set_hint("d check it for drift · esc close")

    def action_finish(self, next_step: str | None) -> None:
        if not self._bar.busy:
            self.dismiss(next_step)


class DriftView(_FileDialog[list[str] | None]):
    """Answers with the texts of the group that the user wants to label."""

    AUTO_FOCUS = None

    def __init__(self, run: Run, path: Path, options: ReadOptions) -> None:
        super().__init__(f"Drift of {path.name} from {run.manifest().name}", run, path, options)
        self._compared: Compared | None = None

    def compose_body(self) -> ComposeResult:
        with VerticalScroll(id="comparison"):
            yield self._message
            yield self._bar
            yield DrawingView(id="shares")
        yield OptionList(id="groups", classes="panel", compact=True)

    async def _work(self) -> None:
        self._compared = await self._bar.run("start", lambda report: drift_in_worker(*self._source, report))
        if self._compared:
            groups = self._compared.drift.groups
            self.set_class(bool(groups), "-grouped")
            self._set_hint("↑↓ move · enter label this group · esc close" if groups else self.hint)
            self.query_one("#groups" if groups else "#comparison").focus()
            self.call_after_refresh(self._draw)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        if not self._compared:
            return
        drift, palette, groups = self._compared.drift, self.app.palette, self.query_one(OptionList)
        notices = [plain(notice, palette.warning) for notice in drift.notices]
        self._message.update(Text("\n").join([drawing.verdict(drift, palette), *notices]))
        # The groups get half of the height, and the labels what the verdict and the tests leave of the rest.
        most_labels = max(2, self.size.height // (2 if drift.groups else 1) - 8 - len(notices))
        self.query_one("#shares", DrawingView).show(
            lambda width, _, palette: drawing.shares(drift, width, palette, most_labels)
        )
        highlighted, unfamiliar = groups.highlighted or 0, sum(group.size for group in drift.groups)
        groups.border_title = f"{counted(unfamiliar, 'unfamiliar text')} in {counted(len(drift.groups), 'group')}"
        groups.set_options([drawing.group_lines(group, max(groups.size.width - 3, 10)) for group in drift.groups])
        groups.highlighted = highlighted

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self._compared:
            self.dismiss(self._compared.group_texts[event.option_index])
