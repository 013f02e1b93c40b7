"""Whether Inspect's shape can be read, and what a key costs: python -m benchmarks.speed.shape_drawing RUN DATA...

It draws 200 texts of up to 25 words, taken equally from the DATA, in the real app while the RUN answers.

- Pasted: each text is put on an 80×24 screen. It fits if the whole drawing is in sight with no scrolling. A word is
  covered unless its pane shows it whole, at its own place, with a cell between it and any other word.
- Typed: each text is laid out key by key in the same pane, with the same checks after every key.
- A key's time is the app's CPU time from the key to the frame that holds the new shape, with that frame's escape codes
  made, for every key of four of the texts. Keys come 0.15 s apart.
"""

import asyncio
import random
import sys
import time
from itertools import combinations

import topotext.app.tui  # noqa: F401 (it sets the frame rate, before Textual reads it)

# isort: split
from rich.cells import cell_len
from textual import events

from benchmarks.commands import save
from benchmarks.speed.inspect_latency import summary
from topotext.app.drawing.shape import ShapeDiagram
from topotext.app.drawing.shape_costs import crosses
from topotext.app.drawing.shape_layout import ShapeLayout
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.messages import InspectText
from topotext.app.tui.screens.inspect import InspectScreen
from topotext.engine.runs.store import find_run
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.topology.ablation import AblatedComplex

TEXTS, MOST_WORDS, TIMED_TEXTS = 200, 25, 4
SECONDS_BETWEEN_KEYS, TIMEOUT = 0.15, 120


class TimedApp(TopotextApp):
    DEFAULT_MODE = "inspect"
    awaited: tuple[str, asyncio.Future] | None = None

    def _display(self, screen, renderable) -> None:
        if renderable is None or self._batch_count or not isinstance(screen, InspectScreen):
            return
        renderable.render_segments(self.console)
        if self.awaited and screen.state.text == self.awaited[0] and not self.awaited[1].done():
            self.awaited[1].set_result(time.process_time())

    async def time_key(self, key: str) -> float:
        self.awaited = self.screen.state.text + key, asyncio.Future()
        start = time.process_time()
        self.post_message(events.Key("space" if key == " " else key, key))
        return 1000 * (await asyncio.wait_for(self.awaited[1], TIMEOUT) - start)

    async def show(self, text: str, run=None) -> None:
        self.post_message(InspectText(text, run))
        state = self.screen.state
        async with asyncio.timeout(TIMEOUT):
            while state.text != text or state.pending_redraw or (text and not (state.first and state.first.answered)):
                await asyncio.sleep(0.05)


def covers(layout: ShapeLayout) -> bool:
    spans = [
        (y, x - cell_len(label) // 2, x + (cell_len(label) + 1) // 2)
        for label, (x, y) in zip(layout.labels, layout.centres, strict=True)
    ]
    return any(a[0] == b[0] and a[1] <= b[2] and b[1] <= a[2] for a, b in combinations(spans, 2))


def shows_every_word(diagram: ShapeDiagram) -> bool:
    placed = zip(diagram.layout.labels, diagram.layout.centres, strict=True)
    return all(diagram.line(y).plain[x - len(label) // 2 :].startswith(label) for label, (x, y) in placed)


def has_a_crossing(layout: ShapeLayout) -> bool:
    lines = [[complex(*layout.centres[word]) for word in edge] for edge in layout.shape.edges]
    return any(crosses(*first, *second) for first, second in combinations(lines, 2))


async def readability(run, texts: list[str]) -> dict:
    pasted = dict.fromkeys(["fit", "covered", "crossing", "drawn by sentence"], 0)
    typed = dict.fromkeys(["fit", "covered", "crossing", "keys", "keys that move an earlier word"], 0)
    async with (app := TimedApp()).run_test(size=(80, 24)) as pilot:
        for number, text in enumerate(texts, 1):
            print(f"{number} of {len(texts)}", end="\r", file=sys.__stderr__)
            await app.show("")
            await app.show(text, run)
            await pilot.pause()
            pane, state = app.screen.panes.complex, app.screen.state
            layout = pane.diagram.layout
            in_sight = pane.display and not pane.max_scroll_y
            pasted["fit"] += in_sight and not state.sentences
            pasted["drawn by sentence"] += bool(state.sentences)
            pasted["covered"] += covers(layout) or not shows_every_word(pane.diagram)
            pasted["crossing"] += has_a_crossing(layout)

            last, fits, covered = None, in_sight and not state.sentences, False
            for end in range(1, len(text) + 1):
                shape = AblatedComplex(text[:end], state.shape.rule)
                now = ShapeLayout(shape, layout.width, layout.room, last, text[end - 1].isalnum())
                earlier = min(len(last.centres), len(now.centres)) - 1 if last else 0
                typed["keys that move an earlier word"] += (
                    bool(last) and now.centres[:earlier] != last.centres[:earlier]
                )
                last, fits, covered = now, fits and now.height <= now.room, covered or covers(now)
            typed["keys"] += len(text)
            typed["fit"] += fits
            typed["covered"] += covered or not shows_every_word(ShapeDiagram(last))
            typed["crossing"] += has_a_crossing(last)
    return {"texts": len(texts), "pasted": pasted, "typed": typed}


async def key_times(run, texts: list[str], size: tuple[int, int]) -> dict:
    times = []
    async with (app := TimedApp()).run_test(size=size):
        await app.show("warming up", run)
        for text in texts:
            await app.show("")
            for key in text:
                await asyncio.sleep(SECONDS_BETWEEN_KEYS)
                times.append(await app.time_key(key))
    return {"keys": len(times), "milliseconds": summary(times)}


def main(name: str, *data: str) -> None:
    run, generator, texts = find_run(name, needs_weights=True), random.Random(100), []
    for each in data:
        short = [words for row in load_dataset(each).rows if 0 < len(words := row.text.split()) <= MOST_WORDS]
        texts += map(" ".join, generator.sample(short, TEXTS // len(data)))
    figures = asyncio.run(readability(run, texts))
    print(figures, file=sys.stderr)
    timed = generator.sample(texts, TIMED_TEXTS)
    for size in ((80, 24), (140, 40)):
        figures["{}×{}".format(*size)] = asyncio.run(key_times(run, timed, size))
    save("shape-drawing", figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
