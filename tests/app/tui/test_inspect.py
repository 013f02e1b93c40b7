import json
import random
import re
from contextlib import asynccontextmanager
from xml.etree import ElementTree

import pytest
from textual import events

from tests.app.tui.conftest import SIZES, errors, opening_on, shown, until
from tests.app.word_model import LABELS, WordInspector
from topotext.app.tui.messages import InspectText
from topotext.engine.presets import resolve
from topotext.engine.records.datasets import Row, Split
from topotext.engine.records.events import Ended, Saved
from topotext.engine.runs import store
from topotext.engine.runs.folder import WEIGHTS
from topotext.engine.topology.tokens import words_of

PARCEL = "I paid for the order but the parcel never came"
LONG = "I paid for two lamps on Monday but the parcel never came and the courier will not answer my calls"
TICKET = (
    "Hello, I ordered two lamps on Monday and paid by card the same day.\nThe parcel never came, although the "
    "tracking page says that it was delivered. I called the courier twice and nobody could tell me where the parcel "
    "is. My neighbours have not seen it either. Please send the lamps again this week, as they are a present for my "
    "mother and her birthday is on Saturday."
)


@pytest.fixture
def staged(monkeypatch):
    """`staged(name, **settings)` lists a run that the word model answers for."""
    monkeypatch.setattr("topotext.engine.workers.inspector_client.Inspector", WordInspector)

    def staged(name="tickets", **values):
        rows = [Row("my password", ("login",), split="train"), Row("refund me", ("billing",), split="test")]
        split = Split(name="tickets", rows=rows, labels=LABELS, multi_label=False, fingerprint="staged")
        run = store.create_run(split, resolve(values), name)
        run.file(WEIGHTS).touch()
        run.events.append(Ended(status="finished"))
        return run

    return staged


async def paste(pilot, text):
    pilot.app.post_message(events.Paste(text))
    await pilot.pause()
    await settled(pilot)


async def settled(pilot):
    screen = pilot.app.get_screen_stack("inspect")[0]
    state = screen.state
    await until(
        pilot,
        lambda: not state.pending_redraw and (not state.text.strip() or all(one.has_effects for one in state.clients)),
    )


@asynccontextmanager
async def inspecting(text=PARCEL, size=(100, 36)):
    async with opening_on("inspect").run_test(size=size) as pilot:
        await paste(pilot, text)
        yield pilot


async def press(pilot, *keys):
    """Returns the screen's words, with the bars and the spaces between them left out."""
    await pilot.press(*keys)
    await settled(pilot)
    return re.sub("[ ━╸╺]+", " ", shown(pilot.app))


async def click_on(pilot, words, times=1):
    y, line = next((y, line) for y, line in enumerate(shown(pilot.app).split("\n")) if words in line)
    await pilot.click(offset=(line.index(words) + 1, y), times=times)
    return await press(pilot)


async def test_the_complex_follows_each_key_with_no_model():
    async with inspecting("") as pilot:
        assert "F3 opens Train" in shown(pilot.app)
        assert "Typing a next would close one" in await press(pilot, *"a b c")
        assert "3 edges · 1 triangle" in await press(pilot, *" a")
        assert "2 edges · 0 triangles" in await press(pilot, "backspace")
        assert "Linked to 1 word" in await press(pilot, "enter")


async def test_the_words_stay_put_while_typing_and_the_arcs_are_one_key_away():
    async with inspecting("", size=(80, 24)) as pilot:
        await press(pilot, *"the box is wet ")
        pane = pilot.app.screen.panes.complex
        centres = pane.diagram.layout.centres
        assert "1 hole" in await press(pilot, *"the")
        assert "0 holes" in await press(pilot, *"re ")
        assert pane.diagram.layout.centres[:4] == centres
        assert "the ─▶ box ─▶ is" in await press(pilot, "ctrl+b")
        assert "─▶" not in await press(pilot, "ctrl+b")
        assert pane.diagram.layout.centres[:4] == centres


async def test_the_answer_beside_the_text_keeps_its_confidence_after_a_longer_one(staged):
    staged()
    async with inspecting("hello", size=(60, 24)) as pilot:
        assert re.search(r"abstains \(.*… 33 %", shown(pilot.app).split("\n")[1])
        assert "delivery 69 %" in (await press(pilot, *" parcel")).split("\n")[1]


async def test_the_selection_goes_over_words_edges_and_triangles_and_back_to_the_text(staged):
    staged()
    async with inspecting() as pilot:
        assert "Word the, used twice" in await press(pilot, "enter", "right", "right", "right")
        assert "Forward edge the→order" in await press(pilot, "down")
        assert "Triangle the·order·but, a cycle" in await press(pilot, "down")
        assert "Word came" in await press(pilot, "up", "up", "end")
        assert f"{PARCEL}!" in await press(pilot, "up", "!")


async def test_switching_a_piece_off_moves_the_prediction_by_its_effect(staged):
    staged()
    async with inspecting() as pilot:
        assert "delivery falls from 80 % to 47 %" in await click_on(pilot, "parcel+")
        centres = pilot.app.screen.panes.complex.diagram.layout.centres
        assert "×" in await press(pilot, "space")
        assert pilot.app.screen.panes.complex.diagram.layout.centres == centres
        off = await press(pilot, "a")
        assert "delivery 80→47 %" in off
        assert "┄× never" in off
        assert "parcel switched off" in off
        assert "2 off" in await click_on(pilot, " came         .", times=2)
        assert "1 off" in await press(pilot, "space")
        assert "delivery 80 %" in await press(pilot, "u")


async def test_a_piece_stays_off_through_an_edit_until_the_text_loses_it(staged):
    staged()
    async with inspecting("refund parcel") as pilot:
        await press(pilot, "enter", "right", "space", "escape", "home", *"my ")
        await until(pilot, lambda: "69→86 %" in shown(pilot.app))
        assert "off" not in await press(pilot, "end", "backspace")


async def test_a_pinned_text_shows_before_and_after(staged):
    staged()
    async with inspecting("the parcel") as pilot:
        after = await press(pilot, "ctrl+g", "ctrl+w", *"refund")
        assert "pinned delivery 69 % the −parcel +refund" in after
        assert "billing 15→86 %" in after
        assert "pinned" not in await press(pilot, "ctrl+g")


async def test_any_label_can_be_explained(staged):
    staged()
    async with inspecting() as pilot:
        why = await press(pilot, "ctrl+l", *"bill", "enter")
        assert "Why billing" in why
        assert "parcel .36 −24.0 −1.30" in why
        assert "Why login" in await press(pilot, "tab", "tab", "down")
        await press(pilot, "home", "escape", "ctrl+u")
        await paste(pilot, "password")
        assert "Why login" in shown(pilot.app), "the top row follows the likeliest label"


async def test_a_second_run_answers_beside_the_first_and_leaves_when_deleted(staged):
    second = staged("words", model="tfidf")
    staged()
    async with inspecting(size=(140, 40)) as pilot:
        await press(pilot, "ctrl+o", "enter")
        await until(pilot, lambda: pilot.app.screen.state.second)
        both = await press(pilot)
        assert "delivery 80 % 59 %" in both
        assert "parcel .36 +1.50 │ +0.75" in both
        store.delete_run(second)
        await until(pilot, lambda: "59 %" not in shown(pilot.app))
        assert not errors(pilot.app)


async def test_the_transformers_attention_by_layer_and_head(staged):
    staged()
    async with inspecting("not good") as pilot:
        assert "layer 1 of 3 · mean of 4 heads" in await press(pilot, "ctrl+t")
        seen = await press(pilot, "enter", "]", ".", ".", "right")
        assert "layer 2 of 3 · head 2 of 4" in seen
        assert "“not” gives .62 of its attention to “good”" in seen
        assert "layer 3 of 3" in await click_on(pilot, "L3")
        assert "Word not" in await press(pilot, "t")


async def test_an_unfinished_run_says_which_epoch_answers(staged):
    run = staged()
    run.events.cut_back(0)
    run.events.append(Saved("fold 1", "tune", 3))
    async with inspecting() as pilot:
        assert "fold 1, tune, epoch 3" in shown(pilot.app)
        run.events.append(Ended("finished"))
        await until(pilot, lambda: "epoch 3" not in shown(pilot.app))


async def test_a_baseline_says_that_it_has_no_attention(staged):
    staged(model="tfidf")
    async with inspecting() as pilot:
        assert "attention" not in shown(pilot.app)
        assert "no transformer attention" in await press(pilot, "ctrl+t")


async def test_texts_come_from_history_neighbours_examples_and_other_screens(staged):
    staged()
    async with inspecting("first") as pilot:
        text_input = pilot.app.screen.text_input
        await press(pilot, "shift+tab", "enter")
        assert text_input.value == "The parcel never turned up"
        await press(pilot, "ctrl+n")
        await until(pilot, lambda: text_input.value == "refund me")
        await press(pilot, "up", "up")
        assert text_input.value == "first"
        await press(pilot, "ctrl+r", *"tur", "enter")
        assert text_input.value == "The parcel never turned up"
        await press(pilot, "f4")
        pilot.app.post_message(InspectText("from\nafar"))
        await until(pilot, lambda: "from↵afar" in shown(pilot.app) and "2 words" in shown(pilot.app))


async def test_a_long_text_wraps_and_shows_the_complex_of_the_sentence_under_the_cursor(staged):
    staged()
    async with inspecting(TICKET, size=(80, 24)) as pilot:
        top = " ".join(line.strip("❯ ") for line in shown(pilot.app).splitlines()[1:7])
        assert top.startswith(TICKET.replace("\n", "↵"))
        assert "Sentence 5 of 5" in shown(pilot.app)
        assert "Sentence 1 of 5" in await press(pilot, *["up"] * 4, "home")
        seen = await press(pilot, "enter", "]", "right")
        assert "Sentence 2 of 5" in seen
        assert "Word parcel, used twice. Without it, delivery falls" in seen
        assert "Sentence 1 of 5" in await press(pilot, "left", "left")
        seen = await press(pilot, "f")
        assert f"Complex · {len(set(words_of(TICKET)))} words" in seen
        assert "One sentence" in seen
        assert "Sentence 1 of 5" in await press(pilot, "f")
        await press(pilot, "tab", "tab", "down")
        state = pilot.app.screen.state
        assert state.excerpt.from_whole(state.selected), "the sentence follows the piece chosen in the table"


async def test_export(staged, tmp_path, monkeypatch):
    staged()
    monkeypatch.chdir(tmp_path)

    async def export(name, *answer):
        await pilot.press("ctrl+s")
        await until(pilot, lambda: "End the name" in shown(pilot.app))
        pilot.app.focused.value = name
        await press(pilot, "enter", *answer)

    async with inspecting() as pilot:
        await export("a.svg")
        assert "Prediction" in "".join(ElementTree.parse("a.svg").getroot().itertext())
        (tmp_path / "a.json").write_text("mine")
        await export("a.json", "n")
        assert (tmp_path / "a.json").read_text() == "mine"
        await export("a.json", "y")
        record = json.loads((tmp_path / "a.json").read_text())
        assert record["words"][6]["effect"] == pytest.approx(0.328, abs=1e-3)
        await export("a.png")
        assert errors(pilot.app) == ["Unknown format"]


async def test_odd_text_shows_as_text_and_reaches_the_model_as_it_was(staged):
    staged()
    odd = "[/b] [CLS] \x1b[31m 👨‍👩‍👧 荷物 שלום\u202e\nsecond line"
    async with inspecting(odd) as pilot:
        assert "[/b] [CLS] ␛[31m" in shown(pilot.app)
        assert pilot.app.screen.state.explanation.text == odd
        assert "Type a text above" in await press(pilot, "ctrl+u", "space")
        await paste(pilot, "\n".join(f"line {number} of a page" for number in range(410)))
        assert "holds only the start" in shown(pilot.app)
        await paste(pilot, "x" * 1_000_001)
        assert errors(pilot.app) == ["Text too long"]


async def test_a_small_terminal_shows_one_pane_at_a_time(staged):
    staged()
    async with inspecting(size=(80, 24)) as pilot:
        await pilot.resize_terminal(40, 10)
        await until(pilot, lambda: "Prediction" not in shown(pilot.app))
        for title in ("Complex", "Prediction", "Why delivery", "Matches"):
            assert title in await press(pilot, "tab")
        await pilot.resize_terminal(80, 24)
        assert "Complex" not in await press(pilot, "z")
        assert "Complex" in await press(pilot, "z")


async def test_random_keys_raise_nothing(staged):
    staged("graph", model="gowtopgcn")
    staged(window=3)
    keys = ["left", "right", "up", "down", "down", "tab", "tab", "enter", "space", "end", "backspace", *"uptzsbe"]
    generator = random.Random(0)
    async with inspecting(size=(80, 24)) as pilot:
        await pilot.press(*generator.choices(keys, k=40))
        assert not errors(pilot.app)


async def test_a_real_worker_answers_is_replaced_when_killed_and_leaves_with_its_run(trained):
    run = trained(model="tfidf")
    async with inspecting("my parcel is late") as pilot:
        first = pilot.app.screen.state.first
        whole, effect = first.explanation.prediction.probabilities["delivery"], first.explanation.words[1].effect
        assert "Why delivery" in shown(pilot.app)
        first._inspector.worker.process.kill()
        await until(pilot, lambda: errors(pilot.app) == ["The model stopped"])
        assert "1 off" in await press(pilot, "enter", "right", "space")
        assert whole - first.explanation.prediction.probabilities["delivery"] == pytest.approx(effect, abs=1e-5)

        worker = first._inspector.worker.process
        store.delete_run(run)
        await until(pilot, lambda: "No run yet" in shown(pilot.app) and worker.returncode is not None)
        assert "late" in shown(pilot.app)


async def test_no_word_is_hidden_when_the_answer_narrows_the_input(staged):
    def paint_before_wrapping(message):
        if isinstance(message, events.Resize) and app.screen_stack:
            shown(app)

    staged()
    app = opening_on("inspect")
    async with app.run_test(size=(80, 24), message_hook=paint_before_wrapping) as pilot:
        await pilot.pause()
        await paste(pilot, LONG)
        await pilot.pause()
        first, second = shown(pilot.app).split("\n")[1:3]
        typed, answer, _ = first.partition("delivery")
        assert answer
        assert [*typed.split(), *second.split()] == ["❯", *LONG.split()]


async def test_a_corpus_model_opens_on_its_graph_and_has_no_layers(staged):
    staged(model="gowtopgcn")
    async with inspecting(size=(140, 40)) as pilot:
        for keys, title in (([], "Corpus graph"), (["ctrl+t"], "Complex"), (["ctrl+t"], "Transformer")):
            assert re.findall("╭─ (Corpus graph|Complex|Transformer|Layer)", await press(pilot, *keys)) == [title]


VIEWS = {
    "no_run": (None, "where is my box", []),
    "selection": ({}, PARCEL, ["enter", "right", "right", "right", "down"]),
    "off": ({}, PARCEL, ["enter", "end", "left", "left", "space"]),
    "compare": ({}, "the parcel never came", ["ctrl+o", "enter", "ctrl+g", "home", *"paid "]),
    "window": ({"window": 3}, LONG, ["enter", "down", "down", "right"]),
    "transformer": ({}, PARCEL, ["ctrl+t", "enter", "]", ".", ".", "right"]),
    "arcs": ({}, PARCEL, ["enter", "a", "right", "right", "right", "down"]),
    "ticket": ({}, TICKET, ["up", "up", "up"]),
    "corpus": ({"model": "gowtopgcn"}, LONG, []),
}
SMALL, LARGE = SIZES
SHOTS = [(view, SMALL) for view in ("no_run", "selection", "off", "compare", "ticket", "corpus", "arcs")]
SHOTS += [(view, LARGE) for view in ("selection", "window", "transformer", "ticket")]


@pytest.mark.parametrize(("view", "size"), SHOTS, ids=[f"{view}-{size[0]}x{size[1]}" for view, size in SHOTS])
def test_snapshot(snap_compare, staged, view, size):
    values, text, keys = VIEWS[view]
    if values is not None:
        staged("words", model="tfidf")
        staged(**values)

    async def arrange(pilot):
        if view in ("off", "corpus"):
            pilot.app.theme = "topotext-light"
            await pilot.pause()
        await paste(pilot, text)
        await press(pilot, *keys)

    assert snap_compare(opening_on("inspect"), terminal_size=size, run_before=arrange)


async def test_the_sentence_with_most_attention_is_listed_and_drawn_and_another_can_be_chosen(staged):
    staged()
    text = "Hi! I do hope that you are all well today. The parcel never came to us." + " We had rain all week." * 3
    async with inspecting(text, size=(80, 24)) as pilot:
        assert re.search(r"the top 3 of 6 sentences.*\d % ━{7}\S* +The parcel never came", shown(pilot.app), re.S)
        state = pilot.app.screen.state
        assert state.text[slice(*state.excerpt.span)] == "The parcel never came to us."
        await press(pilot, "tab", "down")
        assert state.text[slice(*state.excerpt.span)] == "We had rain all week."
