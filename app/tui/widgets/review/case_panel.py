"""The box under Review's lists. It shows a text as a ticket, and asks the run which sentence has most attention."""

import asyncio
import re
from contextlib import aclosing, suppress
from functools import partial

from topotext.app.drawing.cases import Entry, case_in_full, facts_of
from topotext.app.tui.widgets.drawing_view import Draw
from topotext.app.tui.widgets.panel import Panel
from topotext.engine.errors import TopotextError
from topotext.engine.labelling.details import read_details
from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.questions import Answer, Question
from topotext.engine.records.tickets import Ticket
from topotext.engine.runs.folder import Run
from topotext.engine.workers.client import Inspector

_SECOND_SENTENCE = re.compile(r"[.!?]\s+\S|[\n。！？].")


class CasePanel(Panel):
    _run: Run | None = None
    _entry: Entry | None = None
    _inspector: Inspector | None = None
    _marked: tuple[str, tuple[int, int] | None] = "", None
    """The text that was last answered, and its sentence."""
    _preparation: Preparation
    _details: dict[str, dict[str, str]]

    def present(self, draw: Draw | None, title: str, subtitle: str = "") -> None:
        self._entry = None
        self.remove_class("-ticket")
        super().present(draw, title, subtitle)

    def show_case(self, run: Run, entry: Entry) -> None:
        if run != self._run:
            self.workers.cancel_node(self)
            self._run, self._inspector, self._marked = run, None, ("", None)
            self._preparation, self._details = Preparation(), {}
            self.run_worker(self._read(run))
        self._entry = entry
        self._draw()

    def _draw(self) -> None:
        if not (self._entry and self._run):
            return
        text = self._entry.case.row.text
        ticket, (answered, span) = self._preparation.ticket(text), self._marked
        if answered == text:
            ticket = Ticket(ticket.lines, ticket.has_subject, span)
        elif _SECOND_SENTENCE.search(ticket.text):
            if self._inspector is None:  # A worker costs seconds, so none starts for texts of one sentence.
                self._inspector = Inspector(self._run)
                self.run_worker(self._listen(self._inspector))
            self._inspector.ask(Question(text, effects=False))
        # It stays tall for the run's other texts, or the list above would jump.
        self.set_class(self.has_class("-ticket") or len(ticket.lines) > 1, "-ticket")
        draw = partial(case_in_full, self._entry, ticket=ticket, details=self._details.get(text, {}))
        super().present(draw, "Text", facts_of(self._entry))

    async def _read(self, run: Run) -> None:
        from topotext.engine.runs.weights import read_preparation

        with suppress(TopotextError, OSError):  # The screen itself says when its run is damaged or gone.
            self._preparation = await asyncio.to_thread(read_preparation, run)
            self._draw()
            self._details = await asyncio.to_thread(
                lambda: read_details(run.settings(), (row.text for row in run.rows()))
            )
            self._draw()

    async def _listen(self, inspector: Inspector) -> None:
        async with aclosing(inspector.replies()) as replies:
            async for reply in replies:
                if isinstance(reply, Answer):
                    top = reply.explanation.top_sentence
                    self._marked = reply.question.text, top.span if top else None
                    if self._entry and self._entry.case.row.text == reply.question.text:
                        self._draw()
