"""Asking a teacher from the Label screen: where it is, what will be sent, and the progress."""

import asyncio
import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from rich.highlighter import Highlighter
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import Input, Static

from topotext.app.drawing import teacher as drawing
from topotext.app.drawing.run_status import progress_line
from topotext.app.drawing.text import plain, visible
from topotext.app.tui.dialogs import Choose, Confirm
from topotext.app.tui.dialogs.base import Dialog, Form
from topotext.app.tui.dialogs.projects import import_from_file, run_job
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.fields import Field
from topotext.engine.errors import InputError
from topotext.engine.labelling.groups import EXAMPLES
from topotext.engine.labelling.session import LabellingSession
from topotext.engine.presets import as_values
from topotext.engine.teacher.address import CHAT, KEY_VARIABLE, SYSTEM_ONE, Address
from topotext.engine.teacher.asking import COUNT, Asked, Asking, Wanted
from topotext.engine.teacher.client import Teacher
from topotext.engine.teacher.naming import Naming
from topotext.engine.workers.client import result_of
from topotext.engine.workers.requests import PlanQuestions

# The credentials, a password whose @ is still to come (digits alone are a port), and the query.
_SECRET = re.compile(r"^(?:\w+://)?+(?:(.*)@|[^/:\[]*:(?!/|\d*(?:/|$))(.*))|\?(.*)")


class HideSecrets(Highlighter):
    """Shows dots for the parts of an address that `Address.shown` leaves out."""

    def highlight(self, text: Text) -> None:
        for found in _SECRET.finditer(text.plain):
            start, end = found.span(found.lastindex or 0)
            text.plain = text.plain[:start] + "•" * (end - start) + text.plain[end:]


class Typed(NamedTuple):
    address: str = ""
    model: str = ""
    texts: str = str(COUNT)


class WhichTeacher(Form[Typed | None]):
    hint = "tab next field · enter go on · esc cancel"

    def __init__(self, typed: Typed, with_count: bool) -> None:
        super().__init__("Which teacher?")
        self._inputs, self._with_count = [Input(visible(value), compact=True) for value in typed], with_count
        self._inputs[0].highlighter = HideSecrets()

    def compose_body(self) -> ComposeResult:
        words = f"The address ends in {CHAT} or {SYSTEM_ONE}. Any key is read from {KEY_VARIABLE}."
        yield Static(
            words + " The number of texts includes those with a saved answer." * self._with_count, classes="question"
        )
        yield from map(Field, ("Address", "Model", "Texts")[: 2 + self._with_count], self._inputs)

    def on_input_submitted(self) -> None:
        if blank := next((each for each in self._inputs if not each.value.strip()), None):
            blank.focus()
            return
        typed = Typed(*(each.value.strip() for each in self._inputs))
        with self.app.showing_errors():
            Address.parse(typed.address)
            if not (typed.texts.isdecimal() and len(typed.texts) < 10 and int(typed.texts)):
                raise InputError("How many texts?", "That is not a number from 1 up.", "Type one, in digits.")
            self.dismiss(typed)


class _AskingProgress(Dialog[Exception | None]):
    hint = "esc stop"

    def __init__(self, teacher: Teacher, total: int, job: Callable[[Callable[[Asked], object]], None]) -> None:
        super().__init__(f"Asking {teacher.model}")
        self._teacher, self._total, self._job, self._done = teacher, total, job, Asked()
        self._bar = DrawingView()

    def compose_body(self) -> ComposeResult:
        yield self._bar

    @work
    async def on_mount(self) -> None:
        self.set_interval(0.2, self._show)
        self._show()
        try:
            await asyncio.to_thread(self._job, partial(setattr, self, "_done"))
            self.dismiss(None)
        except Exception as error:
            self.dismiss(error)
        finally:
            self._teacher.stop.set()  # The app may be closing.

    def _show(self) -> None:
        done, title = self._done, "Stopping" if self._teacher.stop.is_set() else "Asking"
        facts = " · ".join(filter(None, [drawing.tokens(done), f"{done.failed:,} with no label" * bool(done.failed)]))
        self._bar.show(
            lambda width, _, palette: [
                progress_line(
                    title, done.asked / (self._total or 1), [f"{done.asked:,} of {self._total:,}"], width, palette
                ),
                plain(facts, palette.muted, width),
                plain("Each answer is saved as it comes.", palette.muted, width),
            ]
        )

    def action_cancel(self) -> None:
        self._teacher.stop.set()


class TeacherDialogs:
    """Its methods ask through dialogs, so they are called from a worker. What was typed is kept in memory alone."""

    def __init__(self, app: ExplorerApp) -> None:
        self._app, self._typed = app, Typed()
        self._address: Address | None = None
        """The last one, with the password and the query that are not shown again."""
        self.group_names: dict[tuple[str, ...], str] = {}
        """By the group's words."""

    async def open(self, session: LabellingSession) -> None:
        choices = [("Ask it to label the texts most worth it", "ask"), ("Ask it to name the groups", "name")]
        choices = [*choices[: 1 + bool(session.groups)], ("Import its labels from a file", "import")]
        choice = await self._app.push_screen_wait(Choose("A language model as the teacher", choices))
        if choice == "import":
            await import_from_file(self._app, session.dataset.source, session.settings.read_options(), from_model=True)
        elif choice and (typed := await self._app.push_screen_wait(WhichTeacher(self._typed, choice == "ask"))):
            if not self._address or typed.address != self._address.shown:
                self._address = Address.parse(typed.address)
            self._typed = typed._replace(address=self._address.shown)
            with closing(await asyncio.to_thread(Teacher, self._address, typed.model)) as teacher:
                await (self._ask if choice == "ask" else self._name_groups)(session, teacher)

    async def _ask(self, session: LabellingSession, teacher: Teacher) -> None:
        wanted = Wanted(as_values(session.settings), teacher.model, teacher.address.protocol, int(self._typed.texts))
        if not (plan := await run_job(self._app, "Choosing the texts", partial(result_of, PlanQuestions(wanted)))):
            return
        asking = Asking(plan, teacher)
        if await self._send(teacher, drawing.plan_sentence(plan, teacher), len(plan.texts), asking.run):
            self._tell(asking.done, teacher, "text")
        if asking.error:
            raise asking.error

    async def _name_groups(self, session: LabellingSession, teacher: Teacher) -> None:
        groups = [(group.words, group.previews[:EXAMPLES]) for group in session.groups]
        naming = Naming(teacher, session.edits, groups, session.names)
        try:
            if await self._send(teacher, drawing.naming_sentence(naming, teacher), len(naming.unnamed), naming.run):
                self._tell(naming.done, teacher, "group", "Enter accepts a group's name, after a preview.")
        finally:
            self.group_names |= {
                (*words,): name for (words, _), name in zip(groups, naming.names(), strict=True) if name
            }

    async def _send(self, teacher: Teacher, sentence: str, total: int, job: Callable[..., None]) -> bool:
        if total and teacher.address.is_loopback:
            self._app.tell(sentence)
        elif total and not await self._app.push_screen_wait(Confirm("Send the texts?", sentence, "Send")):
            return False
        if error := await self._app.push_screen_wait(_AskingProgress(teacher, total, job)):
            raise error
        return True

    def _tell(self, done: Asked, teacher: Teacher, noun: str, *more: str) -> None:
        lines = [drawing.asked_sentence(done, teacher.model, noun), *drawing.failure_notes(done), *more]
        self._app.tell(" ".join(lines), timeout=15)
