from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace

from tests.app.tui.conftest import SIZES, shown, until
from tests.engine.review.staged import staged_run, with_topics
from topotext.app.tui.app import TopotextApp
from topotext.engine.runs import folder, store


async def open_topics(pilot, waiting_for="Label mix"):
    await pilot.press("f10")
    await until(pilot, lambda: waiting_for in shown(pilot.app))


@asynccontextmanager
async def reading(waiting_for="Label mix", **options):
    app = TopotextApp()
    async with app.run_test(**options) as pilot:
        await open_topics(pilot, waiting_for)
        yield pilot
    assert app.fault is None


async def test_from_a_topic_to_a_word_to_its_neighbour_and_on_to_a_text(monkeypatch):
    monkeypatch.setattr(TopotextApp, "on_inspect_text", lambda app, message: asked.append(message))
    run, asked = with_topics(staged_run()), []
    async with reading() as pilot:
        assert "Neighbours of parcel" in shown(pilot.app)  # The largest topic comes first.
        await pilot.press("enter", "down")
        assert "Neighbours of courier" in shown(pilot.app)
        await pilot.press("enter", "enter")
        await until(pilot, lambda: "Neighbours of locked" in shown(pilot.app))
        await pilot.press("right", "down", "enter")
        await until(pilot, lambda: asked)
        assert asked[0].text == run.rows()[run.topics()[2].typical[1]].text


async def test_sorting_and_filtering():
    with_topics(staged_run())
    async with reading() as pilot:
        topics = pilot.app.focused
        await pilot.press("s")
        assert [each.number for each in topics.items] == [3, 1, 2]
        await pilot.press("slash", *"tax", "enter")
        assert [each.number for each in topics.items] == [1]
        await pilot.press("slash", *"zzz", "enter", "right", "enter")
        assert "Nothing matches" in shown(pilot.app)
        await pilot.press("escape")
        assert len(topics.items) == 3


async def test_a_run_without_topics_has_no_such_tab():
    graph = with_topics(staged_run(name="graph"))
    staged_run(name="plain")
    async with TopotextApp().run_test() as pilot:
        await pilot.press("f10")
        assert pilot.app.current_mode == "data" and "Topics" not in shown(pilot.app)
        pilot.app.current_run = graph
        await until(pilot, lambda: "Topics" in shown(pilot.app))
        await open_topics(pilot, "3 topics")
        store.delete_run(graph)
        await until(pilot, lambda: "plain is a tfidf run" in shown(pilot.app))


async def test_awkward_words_no_texts_and_a_tiny_screen():
    run = with_topics(staged_run())
    odd = {"words": ("[/b]", "c++(", "字幕"), "labels": {}, "neighbours": {"[/b]": [("[CLS]", 0.0)]}}
    run.write(folder.TOPICS, [replace(topic, **odd) for topic in run.topics()])
    run.file(folder.ROWS).unlink()
    async with reading("without its texts") as pilot:
        assert "Neighbours of [/b]" in shown(pilot.app)
        await pilot.resize_terminal(40, 10)
        await pilot.press(*["right", "enter", "down"] * 4)
        assert "[/b] c++( 字幕" in shown(pilot.app)


@pytest.mark.parametrize("size", SIZES, ids=lambda size: "{}x{}".format(*size))
def test_snapshot(snap_compare, size):
    with_topics(staged_run())
    assert snap_compare(TopotextApp(), terminal_size=size, run_before=open_topics)
