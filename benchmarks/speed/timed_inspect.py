"""The explorer at 140×40, with its real worker, for inspect_latency.py to time keystrokes in.

    python -m benchmarks.speed.timed_inspect RUN_FOLDER

For each line of standard input it shows that text, presses one more key, and prints the milliseconds from the key to
the complex, the prediction and the effects. It runs under this version and under release e181761.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import topotext.app.tui  # noqa: F401 (it sets the frame rate, before Textual reads it)

# isort: split
from textual import events

from topotext.app.tui.app import TopotextApp
from topotext.app.tui.messages import InspectText
from topotext.app.tui.screens.inspect import InspectScreen
from topotext.engine.runs.folder import Run

TIMEOUT = 300


def stages_shown(screen: InspectScreen, text: str) -> int:
    """How many of the complex, the prediction and the effects the screen has for this text."""
    state = screen.state
    if not state.first or state.text != text:
        return 0
    return 1 + state.first.answered + state.first.has_effects


class TimedApp(TopotextApp):
    DEFAULT_MODE = "inspect"

    def __init__(self) -> None:
        super().__init__()
        self.awaited = ""
        self.seen: list[float] = []
        self.complete = asyncio.Event()

    def _display(self, screen, renderable) -> None:
        if renderable is None or self._batch_count or not isinstance(screen, InspectScreen):
            return
        renderable.render_segments(self.console)
        self.seen += [time.perf_counter()] * (stages_shown(screen, self.awaited) - len(self.seen))
        if len(self.seen) == 3:
            self.complete.set()

    async def time(self, text: str, message: object) -> list[float]:
        self.awaited, self.seen = text, []
        self.complete.clear()
        start = time.perf_counter()
        self.post_message(message)
        try:
            await asyncio.wait_for(self.complete.wait(), TIMEOUT)
        except TimeoutError:
            raise SystemExit(f"{len(self.seen)} of the 3 stages showed in {TIMEOUT} s, for {text!r}.") from None
        return [1000 * (moment - start) for moment in self.seen]


async def main(run: Run) -> None:
    app = TimedApp()
    async with app.run_test(size=(140, 40)):
        await app.time("warming up", InspectText("warming up", run))
        print("ready", file=sys.__stdout__, flush=True)
        while text := (await asyncio.to_thread(sys.stdin.readline)).removesuffix("\n"):
            await app.time(text, InspectText(text))
            await asyncio.sleep(0.1)
            print(json.dumps(await app.time(text + "x", events.Key("x", "x"))), file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    asyncio.run(main(Run(Path(sys.argv[1]).resolve())))
