"""The explorer's end of an inspection worker."""

from collections.abc import AsyncGenerator

from topotext.engine.errors import TopotextError
from topotext.engine.records.questions import Answer, Question, Ready
from topotext.engine.runs.folder import WEIGHTS, Run
from topotext.engine.workers.transport import Worker, start_worker

_DEATHS_IN_A_ROW = 3


def weights_stamp(run: Run) -> int | None:
    """It changes whenever the run saves new weights."""
    try:
        return run.file(WEIGHTS).stat().st_mtime_ns
    except FileNotFoundError:
        return None


class Inspector:
    """Keeps one run's model loaded in another process. It follows new weights while the run trains."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.worker: Worker | None = None
        self._question: Question | None = None

    def ask(self, question: Question) -> None:
        """Never blocks. Only the newest question is certain to be answered, even one asked before `replies` began."""
        self._question = question
        if self.worker:
            self.worker.send(question)

    async def replies(self) -> AsyncGenerator[Ready | Answer | TopotextError]:
        """Start the worker and yield its replies. Cancelling, or closing the iterator, ends the worker.

        A worker that dies is reported and replaced. The iterator ends if the model cannot be loaded.
        """
        deaths = 0
        while deaths < _DEATHS_IN_A_ROW:
            if deaths:
                yield TopotextError("The model stopped", "Its worker died, so another is starting.")
            async with start_worker("inspection", str(self.run.path)) as self.worker:
                if self._question:
                    self.ask(self._question)
                async for reply in self.worker.replies(Ready | Answer):
                    deaths = deaths if isinstance(reply, Ready) else 0
                    yield reply
                if await self.worker.process.wait() == 0:
                    return
            deaths += 1
        yield TopotextError("The model keeps stopping", "Its worker died three times.", "Choose the run again.")
