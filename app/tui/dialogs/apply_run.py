"""Applying a run to a file of new texts: labelling it, counting it, or checking it for drift."""

from functools import partial
from pathlib import Path

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import OptionList, Static

from topotext.app.drawing import drift as drawing
from topotext.app.drawing.figures import percent
from topotext.app.drawing.text import plain, spread
from topotext.app.tui.dialogs import Choose
from topotext.app.tui.dialogs.base import Answer, Dialog
from topotext.app.tui.dialogs.browse import Browse
from topotext.app.tui.dialogs.label_rows import LabelRows
from topotext.app.tui.dialogs.outputs import ask_for_output
from topotext.app.tui.dialogs.projects import offer_to_add, run_job
from topotext.app.tui.messages import CountLabels, LabelTexts, SetUpTraining
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.job_bar import JobBar
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.files import ASSETS
from topotext.engine.labelling.drift_groups import DriftLabelling, settings_with
from topotext.engine.preferences import load_preferences
from topotext.engine.projects.edits import describe_change
from topotext.engine.review.drift import labelling_settings
from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions
from topotext.engine.wording import counted
from topotext.engine.workers.client import result_of
from topotext.engine.workers.requests import CheckDrift, Compared, PredictFile

_EXAMPLES = 10
_GROUP_KEYS = "enter name · a label all · l one by one · t train · esc close"


async def apply_run(app: ExplorerApp, run: Run | None) -> None:
    """Ask for a file and what to do with it, and do that. Call it from a worker."""
    if run is None:
        raise InputError("No run", "No run has been trained yet.", "Train one, or open an export from Runs.")
    name = run.manifest().name
    if not (path := await app.push_screen_wait(Browse())):
        return
    options = load_preferences().files.get(str(path.resolve()), ReadOptions())
    choices = [("Label it, and save a copy with the answers", "label"), ("Check it for drift", "drift")]
    choices.append(("Count its labels, by segment and over time", "count"))
    choice = await app.push_screen_wait(Choose(f"Use {name} on {path.name}", choices))
    if choice == "count":
        app.post_message(CountLabels(str(path.resolve()), run))
    if choice == "label" and (out := await _ask_for_output(app, path)):
        choice = await app.push_screen_wait(LabelFile(run, path, options, out))
    if choice == "drift" and (next_step := await app.push_screen_wait(DriftView(run, path, options))):
        app.post_message(next_step)


async def _ask_for_output(app: ExplorerApp, source: Path) -> Path | None:
    suffix = source.suffix if source.suffix in (".tsv", ".xlsx", ".jsonl") else ".csv"
    suggestion = source.with_name(f"{source.stem}-labelled{suffix}")
    shown = suggestion.relative_to(Path.cwd()) if suggestion.is_relative_to(Path.cwd()) else suggestion
    question = "A .csv, .tsv, .xlsx or .jsonl file, for the rows with their predicted labels."
    return await ask_for_output(app, "Save the answers as", question, str(shown), strict=True)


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

    BINDINGS = [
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
        run, data, options = self._source
        request = PredictFile(str(run.path), data, options, str(self._out))
        if done := await self._bar.run("start", partial(result_of, request)):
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


class DriftView(_FileDialog[LabelTexts | SetUpTraining | None]):
    """It stays open while its groups are named. It answers with what the user wants to do next, if anything."""

    AUTO_FOCUS = None
    BINDINGS = [
        Binding("a", "name(None)", show=False),
        Binding("l", "one_by_one", show=False),
        Binding("u", "undo", show=False),
        Binding("t", "train", show=False),
    ]

    def __init__(self, run: Run, path: Path, options: ReadOptions) -> None:
        super().__init__(f"Drift of {path.name} from {run.manifest().name}", run, path, options)
        self._compared: Compared | None = None
        self._labelling: DriftLabelling | None = None
        self._named = 0

    def compose_body(self) -> ComposeResult:
        with VerticalScroll(id="comparison"):
            yield self._message
            yield self._bar
            yield DrawingView(id="shares")
        yield OptionList(id="groups", classes="panel", compact=True)

    async def _work(self) -> None:
        run, data, options = self._source
        self._compared = await self._bar.run("start", partial(result_of, CheckDrift(str(run.path), data, options)))
        if self._compared:
            groups = self._compared.drift.groups
            self.set_class(bool(groups), "-grouped")
            self._set_hint(_GROUP_KEYS if groups else self.hint)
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
        groups.set_options([self._group_lines(at, max(groups.size.width - 3, 10)) for at in range(len(drift.groups))])
        groups.highlighted = highlighted

    def _group_lines(self, index: int, width: int) -> Text:
        assert self._compared
        labels = self._labelling.labels_in(index) if self._labelling else []
        mark = plain("  ✓ " + ", ".join(labels), f"bold {self.app.palette.success}", width // 2) if labels else Text()
        words, example = drawing.group_lines(self._compared.drift.groups[index], width).split()
        return Text("\n").join([spread(words, mark, width) if labels else words, example])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        has_groups = bool(self._compared and self._compared.drift.groups)
        needs = {"name": has_groups, "one_by_one": has_groups, "undo": self._named > 0, "train": bool(self._labelling)}
        return needs.get(action, True)

    def on_option_list_option_selected(self) -> None:
        self.action_name(_EXAMPLES)

    async def _start_labelling(self) -> DriftLabelling | None:
        """The first time, ask where the labels are to go."""
        assert self._compared
        if not self._labelling:
            run, path, options = self._source
            file, groups = str(Path(path).resolve()), self._compared.group_texts
            settings = labelling_settings(run, Path(path), options)
            if settings.data != file:
                if not (source := await offer_to_add(self.app, file, settings.data, settings.read_options())):
                    return None
                settings = settings_with(run, source, options)
            self._labelling = await run_job(self.app, "Reading", partial(DriftLabelling, settings, groups))
        return self._labelling

    @work(exclusive=True, group="label")
    async def action_name(self, most: int | None) -> None:
        groups = self.query_one(OptionList)
        if not (labelling := await self._start_labelling()):
            return
        index = groups.highlighted or 0
        title, rows = "Name this group" if most else "Label the whole group", labelling.unlabelled(index, most)
        known = labelling.known_labels(self._source[0])
        proposed = next(iter(labelling.labels_in(index)), "")
        dialog = LabelRows(title, rows, labelling.edits, known, labelling.multi_label, proposed)
        if sentence := await self.app.push_screen_wait(dialog):
            self._named += 1
            groups.highlighted = min(index + 1, groups.option_count - 1)
            self.app.tell(sentence, timeout=3)
        self._draw()

    @work(exclusive=True, group="label")
    async def action_one_by_one(self) -> None:
        if labelling := await self._start_labelling():
            rows = labelling.unlabelled(self.query_one(OptionList).highlighted or 0)
            self.dismiss(LabelTexts(labelling.settings, tuple(row.text for row in rows)))

    def action_undo(self) -> None:
        if self._labelling and (change := self._labelling.edits.undo()):
            self._named -= 1
            self.app.tell(f"Undid {describe_change(change)}", timeout=3)
            self._draw()

    def action_train(self) -> None:
        if self._labelling:
            self.dismiss(SetUpTraining(self._labelling.settings))
