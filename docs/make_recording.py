"""Makes the README's recording by driving the real explorer: python docs/make_recording.py

It takes the labels off the sample, and goes from there to a labelled file. The hidden labels supply the answers.
"""

import asyncio
import csv
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from html import escape
from pathlib import Path

from rich.segment import Segment
from textual.pilot import Pilot

from topotext.app.tui.app import TopotextApp
from topotext.engine.tables.datasets import load_dataset

PICTURE = Path(__file__).resolve().with_name("images") / "labelling-walk.svg"
COLUMNS, LINES = 80, 24
CELL_WIDTH, CELL_HEIGHT = 9, 18


class Recording:
    """An SVG that shows one frame after another. A line that recurs is stored once."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot = pilot
        self._lines: dict[str, int] = {}
        self._frames: list[tuple[list[int], str, float]] = []

    def _strips(self) -> list:
        return self.pilot.app.screen._compositor.render_strips()

    async def until(self, condition: str | Callable[[], object]) -> None:
        def shown() -> bool:
            return any(str(condition) in strip.text for strip in self._strips())

        async with asyncio.timeout(600):
            while not (condition() if callable(condition) else shown()):
                await asyncio.sleep(0.1)

    async def frame(self, caption: str, seconds: float) -> None:
        await self.pilot.pause(0.3)
        self.pilot.app.clear_notifications()
        with self.pilot.app._context():
            drawn = [_line(list(strip.simplify())) for strip in self._strips()]
        self._frames.append(([self._lines.setdefault(line, len(self._lines)) for line in drawn], caption, seconds))

    def svg(self) -> str:
        width, height = COLUMNS * CELL_WIDTH, (LINES + 2) * CELL_HEIGHT
        total, start, steps, frames = sum(seconds for *_, seconds in self._frames), 0.0, [], []
        for number, (lines, caption, seconds) in enumerate(self._frames):
            steps.append(f"{100 * start / total:.2f}%{{transform:translateX({-number * width}px)}}")
            uses = "".join(f'<use href="#l{line}" y="{y * CELL_HEIGHT}"/>' for y, line in enumerate(lines))
            words = (
                f'<text x="{width // 2}" y="{height - 12}" text-anchor="middle" fill="#fff">{escape(caption)}</text>'
            )
            frames.append(f'<g transform="translate({number * width})">{uses}{words}</g>')
            start += seconds
        style = (
            "text{font:15px 'DejaVu Sans Mono',Menlo,Consolas,monospace;white-space:pre}"
            f"#reel{{animation:play {total:.1f}s steps(1,end) infinite}}@keyframes play{{{''.join(steps)}}}"
        )
        lines = "\n".join(f'<g id="l{number}">{line}</g>' for line, number in self._lines.items())
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" xml:space="preserve">'
            f'<style>{style}</style><defs>\n{lines}\n</defs><rect width="{width}" height="{height}"/>'
            f'<g id="reel">\n{chr(10).join(frames)}\n</g></svg>\n'
        )


def _line(segments: list[Segment]) -> str:
    backgrounds, texts, column = [], [], 0
    for segment in segments:
        style, left, width = segment.style, column * CELL_WIDTH, segment.cell_length * CELL_WIDTH
        column += segment.cell_length
        if style and style.bgcolor:
            colour = style.bgcolor.get_truecolor().hex
            if backgrounds and backgrounds[-1][1] == colour:
                backgrounds[-1][2] += width
            else:
                backgrounds.append([left, colour, width])
        if segment.text.strip() and style and style.color:
            looks = ' font-weight="bold"' * bool(style.bold) + ' opacity=".6"' * bool(style.dim)
            index = f'x="{left}" y="14" textLength="{width}"'
            text = segment.text.replace(f"{Path.cwd()}{os.sep}", "").ljust(len(segment.text))  # No temporary folder.
            texts.append(f'<text {index} fill="{style.color.get_truecolor().hex}"{looks}>{escape(text)}</text>')
    boxes = (f'<rect x="{x}" width="{w}" height="{CELL_HEIGHT + 0.5}" fill="{fill}"/>' for x, fill, w in backgrounds)
    return "".join([*boxes, *texts])


async def name_groups(recording: Recording, truth: dict[str, str]) -> None:
    pilot, session = recording.pilot, recording.pilot.app.screen.session
    await recording.frame("The texts are sorted into groups", 3)
    for number, group in enumerate(session.groups[:6]):
        labels = [truth[session.texts[index]] for index in group.members[:5]]
        name = Counter(labels).most_common(1)[0][0]
        await pilot.press("enter", *name, "tab", *("down" if label == name else "space" for label in labels))
        if number < 2:
            await recording.frame("enter names a group, and labels its typical texts", 2)
        await pilot.press("enter")
    await recording.frame("Six groups are named", 2)


async def label_texts(recording: Recording, truth: dict[str, str]) -> None:
    pilot, session = recording.pilot, recording.pilot.app.screen.session
    await pilot.press("tab")
    for number in range(60):
        await recording.until(lambda: session.up_to_date)
        label, guesses = truth[session.texts[session.current.index]], list(session.current.likeliest)
        keys = [str(guesses.index(label) + 1)] if label in guesses else ["n", *label, "enter"]
        if number < 4 or number >= 57:
            await recording.frame(f"A key for each text, and the model learns from it: {keys[0]}", 1.3)
        await pilot.press(*keys)


async def merge_and_train(recording: Recording) -> None:
    pilot = recording.pilot
    await pilot.press("tab", "tab", "m", "enter")
    await recording.frame("m merges two labels, and u would undo it", 2.5)
    await pilot.press("enter", "t")
    await recording.until("New training")
    await recording.frame("t goes on to Train", 1.5)
    await pilot.press("enter")
    await recording.until("finished")
    await recording.frame("It learns from the labels and the unlabelled texts", 2.5)


async def label_a_file(recording: Recording) -> None:
    pilot = recording.pilot
    await pilot.press("f12")
    await recording.until("Open a file")
    await pilot.press(*"new", "enter")
    await recording.until("Label it")
    await recording.frame("F12 uses the model on a new file", 2)
    await pilot.press("enter")
    await recording.until("Save the answers")
    await pilot.press("enter")
    await recording.until(Path("new-labelled.csv").exists)
    await pilot.pause(1)
    await recording.frame("The new file is labelled", 4)


async def main() -> None:
    truth = {row.text: row.labels[0] for row in load_dataset("sample").rows if row.labels}
    for name, texts in (("tickets.csv", list(truth)[50:]), ("new.csv", list(truth)[:50])):
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text",), *zip(texts)])
    async with TopotextApp("tickets.csv").run_test(size=(COLUMNS, LINES)) as pilot:
        recording = Recording(pilot)
        await recording.until("Start labelling")
        await recording.frame("topotext tui tickets.csv: texts, and no labels", 2.5)
        await pilot.press("enter")
        await recording.until("Typical texts")
        await name_groups(recording, truth)
        await label_texts(recording, truth)
        await merge_and_train(recording)
        await label_a_file(recording)
    PICTURE.write_text(recording.svg(), encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOPOTEXT_HOME"] = home
        os.chdir(home)
        asyncio.run(main())
