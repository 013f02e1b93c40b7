"""Makes the README's pictures by driving the real explorer through a real training: python docs/make_screenshots.py"""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from textual.events import Paste
from textual.pilot import Pilot

from topotext.app.tui.app import TopotextApp

IMAGES = Path(__file__).with_name("images")
SENTENCE = "the driver left the box in the rain and now the lamp is wet"


async def until_shown(pilot: Pilot, *words: str) -> None:
    async with asyncio.timeout(600):
        while not all(word in pilot.app.export_screenshot().replace("&#160;", " ") for word in words):
            await asyncio.sleep(1)


async def save(pilot: Pilot, name: str) -> None:
    await pilot.pause(2)
    pilot.app.clear_notifications()
    await pilot.pause(0.5)
    # A page that shows the picture may not fetch fonts for it.
    picture = re.sub(r"@font-face \{.*?\}", "", pilot.app.export_screenshot(), flags=re.DOTALL)
    (IMAGES / f"{name}.svg").write_text(picture, encoding="utf-8")


async def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    async with TopotextApp().run_test(size=(120, 36)) as pilot:
        await until_shown(pilot, "delivery")
        await pilot.press("enter")
        await until_shown(pilot, "New training")
        await pilot.press("enter")
        await until_shown(pilot, "finished", "out of fold")
        await save(pilot, "train")
        await pilot.press("f5")
        pilot.app.post_message(Paste(SENTENCE))
        await until_shown(pilot, "Why ", "by effect", "2 triangles")
        await save(pilot, "inspect")
        await pilot.press("f6")
        await until_shown(pilot, "recall")
        await pilot.press("tab")
        await save(pilot, "review")
        await pilot.press("f7")
        await until_shown(pilot, "By label")
        await pilot.press("t", *SENTENCE)
        await until_shown(pilot, "Nearest to", " %")
        await save(pilot, "map")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOPOTEXT_HOME"] = home
        asyncio.run(main())
