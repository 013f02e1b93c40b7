"""Label: from unlabelled texts to a first set of labels, by groups, one text at a time, or by name."""

import asyncio
from contextlib import aclosing
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import ContentSwitcher

from topotext.app.drawing.label_screen import progress_summary
from topotext.app.drawing.text import plain
from topotext.app.tui.messages import LabelTexts, SetUpTraining
from topotext.app.tui.screens.worker_screen import WorkerScreen
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.label.disputes import DisputesView
from topotext.app.tui.widgets.label.groups import GroupsView
from topotext.app.tui.widgets.label.label_list import LabelsView
from topotext.app.tui.widgets.label.sample import SampleView
from topotext.app.tui.widgets.label.texts import TextsView
from topotext.app.tui.widgets.label.view import LabelView
from topotext.app.tui.widgets.view_tabs import ViewTabs
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.labelling.editing import settings_for
from topotext.engine.labelling.session import LabellingSession
from topotext.engine.projects.lookup import layout_of
from topotext.engine.records.label_queue import Update
from topotext.engine.scoring.basis import USELESS_TEACHER
from topotext.engine.settings import Settings
from topotext.engine.workers.client import follow_labelling

if TYPE_CHECKING:
    from topotext.app.tui.dialogs.teacher import TeacherDialogs

_VIEWS = ("groups", "texts", "sample", "labels", "disputes")
_WAY_OUT = "Every answer so far is saved. ctrl+r tries again."


class LabelScreen(WorkerScreen):
    help_page = "label"
    main_actions = ("undo", "train", "teacher")
    BINDINGS = [
        Binding("u", "undo", "Undo", tooltip="Take back the newest answer, skip, or change to the groups or labels"),
        Binding("t", "train", "Train", tooltip="Train on these labels, names and unlabelled texts"),
        Binding("i", "import", "Import", tooltip="Take the labels of a colleague or an old system"),
        Binding("ctrl+t", "teacher", "Teacher", tooltip="Ask a language model for labels, or for the groups' names"),
        Binding("tab,right_square_bracket", "view(1)", "Next view", show=False, tooltip="The next tab"),
        Binding("shift+tab,left_square_bracket", "view(-1)", show=False),
        Binding("ctrl+r", "reopen", "Read again", show=False, tooltip="After the file has changed"),
        Binding("ctrl+e", "encoder", "Change the encoder", show=False, tooltip="For texts that are not in English"),
        Binding("ctrl+l", "multi_label", "Several labels", show=False, tooltip="Let a text have several, or one again"),
        Binding("escape", "back", "Back", show=False, tooltip="Cancel the preparation, and go back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.session: LabellingSession | None = None
        """None until its worker has first answered."""
        self._settings: Settings | None = None
        self._followed: object = None
        """The Data screen's choice when this screen was last opened."""
        self._layout: object = None
        """That of the open project, which changes when it gets rows or other text columns."""
        self._changed = asyncio.Event()
        self._teacher: TeacherDialogs | None = None

    def compose_body(self) -> ComposeResult:
        self._progress, self._status = DrawingView(id="progress"), DrawingView(id="status")
        self._tabs = ViewTabs({view: view.title() for view in _VIEWS})
        yield self.card
        with Vertical(id="content"):
            yield self._progress
            yield self._tabs
            with ContentSwitcher() as self._switcher:
                yield GroupsView(id="groups")
                yield TextsView(id="texts")
                yield SampleView(id="sample")
                yield LabelsView(id="labels")
                yield DisputesView(id="disputes")
            yield self._status

    def on_mount(self) -> None:
        self.set_interval(1, self._follow_edits)

    def on_screen_resume(self) -> None:
        if self._followed != self.app.data_in_view:
            self._followed = self.app.data_in_view
            self._open(settings_for(*self.app.data_in_view))
        elif self._settings and self._layout != layout_of(self._settings.data):
            self._open(self._settings)
        self._follow_edits()

    def on_label_texts(self, message: LabelTexts) -> None:
        self._followed = self.app.data_in_view
        if message.first or message.settings != self._settings:
            self._open(message.settings, message.first)
        if message.sample:
            self._switcher.current = self._tabs.active = "sample"
            if self.session:
                self._show_view("sample")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        needs_session = action in ("undo", "train", "view", "import", "teacher", "multi_label")
        return self.session is not None or not needs_session

    # The session and its worker

    def _open(self, settings: Settings, first: tuple[str, ...] = ()) -> None:
        self._settings, self._layout = settings, layout_of(settings.data)
        self.show_card("Reading the texts…")
        self._run_session(settings, first)

    @work(exclusive=True)
    async def _run_session(self, settings: Settings, first: tuple[str, ...]) -> None:
        try:
            session = await asyncio.to_thread(LabellingSession, settings, first)
            async with aclosing(follow_labelling(session.start(), session.state, self._changed)) as replies:
                async for reply in replies:
                    if isinstance(reply, Update):
                        self._receive(session, reply, bool(first))
                    elif self.session is None:
                        self.show_progress(reply, "Getting ready to group the texts and guess their labels")
        except Exception as error:
            self.show_failure(error, "", _WAY_OUT)

    def _receive(self, session: LabellingSession, update: Update, requested: bool) -> None:
        view, was_useless = self._view if self.session else None, session.useless_teacher
        session.receive(update, not isinstance(view, TextsView) or view.may_reorder)
        if self.session is None:
            self.session = session
            for view in self.query(LabelView):
                view.session = session
            self.add_class("-ready")
            first = "groups" if session.groups and not (session.names or requested) else "texts"
            first = "sample" if self._switcher.current == "sample" and not requested else first
            self._show_view("disputes" if session.conflicts.conflicts and not requested else first)
            self.warn_of_encoder(update.notices)
        elif isinstance(view, TextsView) or update.groups is not None:
            self._view.redraw()
        if update.useless_teacher and not was_useless:
            self.app.tell(USELESS_TEACHER, severity="warning", timeout=15)

    def _follow_edits(self) -> None:
        """Those from another screen or shell. Under a dialog it waits, so that its answer goes to the text it shows."""
        try:
            disputed = self.session and len(self.session.conflicts.conflicts)
            if self.is_active and self.session and self.session.refresh():
                self._view.redraw()
                self._show_change("")
                if len(self.session.conflicts.conflicts) > (disputed or 0):
                    self._show_view("disputes")
        except (TopotextError, OSError) as error:
            self.workers.cancel_node(self)
            self.show_failure(error, "", _WAY_OUT)

    def forget(self) -> None:
        self.session = None

    # The views

    @property
    def _view(self) -> LabelView:
        shown = self._switcher.visible_content
        assert isinstance(shown, LabelView)
        return shown

    def _show_view(self, name: str) -> None:
        self._switcher.current = self._tabs.active = name
        if self.session and isinstance(self._view, TextsView):
            self.session.offer_only_sample(name == "sample")
        self._view.redraw()
        self._view.take_focus()
        self._show_change(self._view.hint)

    def action_view(self, step: int) -> None:
        self._show_view(self._tabs.step(step))

    def on_tabs_tab_activated(self) -> None:
        if self.session and self._switcher.current != self._tabs.active:
            self._show_view(self._tabs.active)

    def on_label_view_changed(self, message: LabelView.Changed) -> None:
        if self.session and message.go_to:
            self._show_view(message.go_to)
        self._show_change(message.sentence)

    def _show_change(self, sentence: str) -> None:
        if session := self.session:
            if not session.up_to_date:
                self._changed.set()
            disputed, tab = len(session.conflicts.conflicts), self._tabs.by_name["disputes"]
            tab.display = bool(disputed) or self._tabs.active == "disputes"
            tab.label = f"Disputes {disputed:,}" if disputed else "Disputes"
            facts = session.dataset.name, len(session.labels), len(session.texts), len(session.names), session.estimate
            self._progress.show(lambda width, _, palette: progress_summary(*facts, width, palette))
            self._status.show(lambda width, _, palette: plain(sentence, palette.muted, width))

    def action_undo(self) -> None:
        assert self.session
        undone = self.session.undo()
        self._view.changed(f"Undid {undone}" if undone else "There is nothing to undo.")

    def action_train(self) -> None:
        assert self.session
        self.post_message(SetUpTraining(self.session.training_settings()))

    @work(group="import")
    async def action_import(self) -> None:
        from topotext.app.tui.dialogs.projects import import_from_file

        assert self.session
        await import_from_file(self.app, self.session.dataset.source, self.session.settings.read_options())

    @work(group="import")
    async def action_teacher(self) -> None:
        from topotext.app.tui.dialogs.teacher import TeacherDialogs

        assert self.session
        self._teacher = self._teacher or TeacherDialogs(self.app)
        self.query_one(GroupsView).suggested = self._teacher.group_names
        try:
            await self._teacher.open(self.session)
        finally:
            if self.session:
                self._view.changed(self._view.hint)

    def action_reopen(self) -> None:
        if self._settings:
            self._open(self._settings)

    def action_multi_label(self) -> None:
        assert self.session
        settings, is_on = self.session.settings, self.session.dataset.multi_label
        if is_on and (self.session.has_multi_label_edits or not settings.multi_label):
            cause = "Some texts have several labels, or none, in the file or in your answers."
            raise InputError("Several labels a text", cause, "Give each of those one label first.")
        self.notify("Each text has one label." if is_on else "A text may have several labels: the digits tick them.")
        self._open(replace(settings, multi_label=not is_on))

    def action_encoder(self) -> None:
        def chosen(encoder: str) -> None:
            if self._settings and encoder:
                self._open(replace(self._settings, encoder=encoder))

        self.ask_for_encoder(self._settings.encoder if self._settings else "", chosen)

    async def action_back(self) -> None:
        if self.session is None:
            self.workers.cancel_node(self)
            self._settings = self._followed = None
        await self.app.action_go_back()
