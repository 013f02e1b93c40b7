"""The runs that the Inspect screen asks: the current one, and a second to compare it with."""

import asyncio
from collections.abc import Callable
from typing import Literal

from topotext.app.tui.dialogs import PickRun
from topotext.app.tui.messages import ShowError
from topotext.app.tui.screens.base import ExplorerScreen
from topotext.app.tui.widgets.inspect.state import InspectState
from topotext.engine.errors import TopotextError
from topotext.engine.runs.folder import Run
from topotext.engine.workers.inspector_client import InspectorClient


class InspectedRuns:
    """Keeps the state's two clients, and their workers, in step with the app's runs."""

    def __init__(
        self,
        screen: ExplorerScreen,
        state: InspectState,
        on_change: Callable[[], None],
        on_reply: Callable[[InspectorClient, bool], None],
    ) -> None:
        """`on_reply` is also told whether the reply brought the run's way of preparing mail."""
        self._screen, self._state, self._on_change, self._on_reply = screen, state, on_change, on_reply
        self.current: Run | None = None

    def follow(self) -> None:
        """A worker costs seconds to start, so none starts for a screen that is not in view."""
        if not self._screen.is_current:
            return
        app, state = self._screen.app, self._state
        if state.second and (state.second.run == app.current_run or not state.second.run.exists):
            self._set("second", None)
        if app.current_run != self.current:
            self.current = app.current_run
            self._set("first", self.current)
        names = {snapshot.run: snapshot.manifest.name for snapshot in app.runs}
        for client in state.clients:
            client.name = names.get(client.run, client.name)
            before = client.history.unfinished_weights
            client.follow_weights()
            if client.history.unfinished_weights != before:
                self._on_change()

    def restart_if_ended(self, run: Run | None) -> None:
        if (first := self._state.first) and first.ended and first.run == run:
            self._set("first", run)

    async def toggle_second(self) -> None:
        if self._state.second:
            self._set("second", None)
            return
        dialog = PickRun("Compare with a second run", lambda run: run.has_weights and run != self.current)
        if run := await self._screen.app.push_screen_wait(dialog):
            self._set("second", run)

    def _set(self, slot: Literal["first", "second"], run: Run | None) -> None:
        screen, state, client = self._screen, self._state, None
        if (leaving := getattr(state, slot)) and not leaving.run.exists:
            screen.app.tell(f"{leaving.name} has been deleted.", severity="warning")
        screen.workers.cancel_group(screen, slot)
        state.open_error = ""
        try:
            client = run and InspectorClient(run)
        except TopotextError as error:
            state.open_error = f"{error.title}. F8 chooses another."
            screen.post_message(ShowError(error))
        setattr(state, slot, client)
        if client:
            screen.run_worker(self._listen(client), group=slot)
        if state.first is None:
            screen.workers.cancel_group(screen, "second")
            state.second = None
        if state.first is None or state.label not in state.first.labels:
            state.label = None
        state.rebuild_complex()
        self._on_change()

    async def _listen(self, client: InspectorClient) -> None:
        while not client.run.has_weights:
            await asyncio.sleep(0.5)
        self._on_change()
        preparation = None
        async for error in client.changes():
            if error and client.run.exists:
                self._screen.post_message(ShowError(error))
            before, preparation = preparation, client.preparation
            self._on_reply(client, bool(preparation and preparation != before and preparation.enabled))
