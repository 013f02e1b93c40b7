import asyncio
import csv
import json
import random

import pytest
from textual.widgets import Input

from tests.app.tui.conftest import SIZES, errors, see, shown, until
from tests.app.tui.made_runs import HOSTILE
from tests.conftest import read_sample, themed_rows
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.messages import LabelTexts
from topotext.engine.labelling.session import LabellingSession
from topotext.engine.presets import resolve
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import Sampler
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.workers.client import follow_labelling

TRUTH = dict(themed_rows(20))


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return str(path.resolve())


@pytest.fixture
def pile(tmp_path):
    return write_csv(tmp_path / "pile.csv", [("text",), *zip(TRUTH)])


@pytest.fixture
def begun(tmp_path):
    """Nine of its sixty texts have a label."""
    rows = [(text, theme * (index < 9)) for index, (text, theme) in enumerate(TRUTH.items())]
    return write_csv(tmp_path / "begun.csv", [("text", "label"), *rows])


def saved(data):
    return {edit.text: edit.labels for edit in LabelEdits(data).current()}


async def test_a_group_is_named_without_an_unticked_text_then_labelled_whole_and_each_is_one_undo(pile):
    async with TopotextApp(pile).run_test() as pilot:
        await see(pilot, "Start labelling")
        await pilot.press("enter")
        await see(pilot, "Groups of similar texts", "0 of 60 labelled")
        session = pilot.app.screen.session
        texts = [session.texts[index] for index in session.groups[0].members]
        await pilot.press("enter", *"one", "tab", "space")
        await see(pilot, "For 4 texts", "+ new label one")
        await pilot.press("enter")
        await see(pilot, "4 of 60 labelled · 1 label")
        assert saved(pile) == dict.fromkeys(texts[1:5], ("one",))
        await pilot.press("up", "a", "enter")
        await until(pilot, lambda: saved(pile) == dict.fromkeys(texts, ("one",)))
        await pilot.press("t", "u")
        await see(pilot, "4 of 60 labelled")
        assert errors(pilot.app) == ["Too few labels to train"]


async def test_groups_ignore_words_and_a_column_until_that_is_undone(tmp_path):
    data = write_csv(tmp_path / "shops.csv", [("text", "shop", "day"), *((text, "a", "b") for text in TRUTH)])
    async with TopotextApp(data).run_test() as pilot:
        await pilot.press("7")
        await see(pilot, "Groups of similar texts")
        session = pilot.app.screen.session
        word = session.groups[0].words[0]
        await pilot.press("x", "enter", *word, "enter", "x", *"shop", "enter")
        await see(pilot, f"ignoring column shop and {word}")
        await until(pilot, lambda: session.up_to_date)
        assert not any(word in group.words for group in session.groups)
        await pilot.press("u", "u")
        await until(pilot, lambda: session.groups[0].words[0] == word)


async def test_groups_are_split_merged_dropped_and_gone_through(pile):
    async with TopotextApp(pile).run_test() as pilot:
        await pilot.press("7")
        for keys, count in (((), 8), (["s"], 9), (["m", "enter"], 8), (["d"], 7), (["u"], 8)):
            await pilot.press(*keys)
            await see(pilot, f"1 of {count} ")
        await pilot.press("l")
        await see(pilot, "from the group that you chose")


async def test_digits_search_a_new_label_skip_and_undo(begun):
    async with TopotextApp(begun).run_test() as pilot:
        await pilot.press("7")
        await see(pilot, "Likeliest labels", "F2 Data")
        session, texts = pilot.app.screen.session, []
        for keys in (["1"], ["slash", *"gin", "enter"], ["n", *"odd", "enter"], ["9", "s"]):
            texts.append(session.texts[session.current.index])
            await see(pilot, texts[-1])
            await pilot.press(*keys)
        assert saved(begun) == {texts[0]: (TRUTH[texts[0]],), texts[1]: ("login",), texts[2]: ("odd",)}
        await see(pilot, "  odd  ", "12 of 60 labelled · 4 labels")
        await pilot.press("u", "u")
        await see(pilot, texts[2], "Undid odd", "11 of 60 labelled · 3 labels")


async def test_names_are_typed_refused_renamed_merged_and_go_on_to_train(pile):
    async with TopotextApp(pile).run_test() as pilot:
        await pilot.press("7")
        await see(pilot, "Groups of similar texts")
        await pilot.press("shift+tab", "n", *"a: x", "enter", "b", "enter", "A", "ctrl+s")
        await until(pilot, lambda: errors(pilot.app) == ["Duplicate label"])
        await pilot.press("c", "ctrl+s", "r", "d", "enter")
        await until(pilot, lambda: LabelEdits(pile).names() == {"d": "x", "b": "", "Ac": ""})
        await pilot.press("m", "b", "enter")
        await see(pilot, "Which name stays?")
        await pilot.press("enter")
        await see(pilot, "Merged “Ac” into “b”", "2 labels")
        await pilot.press("t")
        await see(pilot, "New training")
        assert pile in [field.value for field in pilot.app.screen.query(Input)]


async def test_with_several_labels_a_text_digits_tick_and_enter_saves(tmp_path):
    records = [{"text": text, "labels": [theme] if at < 9 else None} for at, (text, theme) in enumerate(TRUTH.items())]
    (path := tmp_path.resolve() / "tags.jsonl").write_text("\n".join(map(json.dumps, records)))
    async with TopotextApp(str(path)).run_test() as pilot:
        await pilot.press("7")
        await see(pilot, "1 ■", "2 □")
        first, second, _ = pilot.app.screen.session.current.likeliest
        await pilot.press("2", "enter")
        assert list(saved(str(path)).values()) == [tuple(sorted([first, second]))]


async def test_random_keys_raise_nothing(begun):
    keys, generator = [*"12nsuamdlre", "enter", "enter", "tab", "tab", "down", "slash", "escape"], random.Random(0)
    async with TopotextApp(begun).run_test() as pilot:
        await pilot.press("7")
        await see(pilot, "Likeliest labels")
        for key in generator.choices(keys, k=80):
            await pilot.press(key)
            await pilot.app.action_show("label")
        assert pilot.app.fault is None
        assert saved(begun)


async def test_hostile_texts_and_too_few_of_them_show_as_text_at_any_size(tmp_path):
    data = write_csv(tmp_path / "odd.csv", [("text", "label"), ("a", HOSTILE), (HOSTILE + " a page\n" * 3000, "")])
    async with TopotextApp(data).run_test(size=(140, 40)) as pilot:
        await pilot.press("7")
        await see(pilot, "[/b][red]x␛[31m😀表", " a page ", "more lines")
        await pilot.press("down", "shift+tab")
        await see(pilot, "Too few texts to group")
        await pilot.resize_terminal(40, 10)
        await pilot.press("s", "tab", "1", "1", "tab")
        assert "\x1b" not in shown(pilot.app)
        assert (len(saved(data)), errors(pilot.app)) == (1, [])


async def test_the_data_screen_labels_a_row_and_all_that_a_filter_lists(pile):
    late = [text for text in TRUTH if "late" in text]
    async with TopotextApp(pile).run_test() as pilot:
        await see(pilot, "60 rows")
        await pilot.press("slash", *"late", "enter")
        await see(pilot, f"{len(late)} of 60 rows")
        await pilot.press("l", *"first", "enter")
        await see(pilot, "1 label edit")
        await pilot.press("b", "enter")
        await see(pilot, f"For {len(late)} texts, replacing the label of 1")
        await pilot.press(*"slow", "enter")
        await see(pilot, f"{len(late)} label edits", f"{len(late)} of 60 rows")
        assert saved(pile) == dict.fromkeys(late, ("slow",))
        await pilot.press("u")
        await until(pilot, lambda: saved(pile) == {late[0]: ("first",)})


async def test_a_real_worker_learns_from_answers_and_its_death_loses_none(begun, tiny_encoder, monkeypatch):
    processes, spawn = [], asyncio.create_subprocess_exec

    async def spawn_and_note(*arguments, **options):
        processes.append(await spawn(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", spawn_and_note)
    async with TopotextApp(begun).run_test() as pilot:
        await pilot.press("7")
        await see(pilot, "Likeliest labels")
        monkeypatch.setattr("topotext.app.tui.screens.label.follow_labelling", follow_labelling)
        pilot.app.post_message(LabelTexts(resolve({"data": begun, "encoder": tiny_encoder})))
        session = await until(pilot, lambda: processes and pilot.app.screen.session)
        await pilot.press("n", *"odd", "enter")
        await until(pilot, lambda: session.up_to_date and "odd" in session.current.likeliest)
        processes[0].kill()
        await pilot.press("1")
        await see(pilot, "The model stopped", "ctrl+r tries again")
        assert len(saved(begun)) == 2


async def answer_the_sample(pilot, count):
    await pilot.press("7")
    await see(pilot, "Likeliest labels")
    await pilot.press("tab")
    session = pilot.app.screen.session
    for _ in range(count):
        await until(pilot, lambda: session.current and session.up_to_date)
        text = session.texts[session.current.index]
        await see(pilot, text, "drawn at random")
        await pilot.press(str(1 + sorted(session.names).index(TRUTH[text])))
    await until(pilot, lambda: session.up_to_date)
    await see(pilot, "points wide")
    return session


async def test_the_sample_view_asks_again_about_bulk_labels_and_draws_what_the_command_would(begun):
    dataset, edits = load_dataset(begun), LabelEdits(begun)
    edits.set_many(((row, ("login",)) for row in dataset.rows[9:]), "bulk")
    async with TopotextApp(begun).run_test() as pilot:
        session = await answer_the_sample(pilot, 4)
        sample = read_sample(dataset, edits)
        assert sample.indices == Sampler(dataset.rows, LabelEdits("elsewhere")).undrawn(len(sample.indices))
        assert [row.labels for row in sample.rows] == [(TRUTH[row.text],) for row in sample.rows]
        assert (sum(index >= 9 for index in sample.indices), session.counts.total()) == (4, 60)
        await see(pilot, f"Shares in the sample of {len(sample.rows)}")
        await pilot.press("enter", "s", "u", "u")  # There is no guess for enter to accept.
        await see(pilot, sample.rows[-1].text, "Undid")
        assert len(read_sample(dataset, edits).waiting) == 2


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_snapshot_of_the_sample(snap_compare, begun, size):
    assert snap_compare(TopotextApp(begun), terminal_size=size, run_before=lambda pilot: answer_the_sample(pilot, 6))


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("view", ["groups", "texts"])
def test_snapshot(snap_compare, begun, view, size):
    async def open_view(pilot):
        await pilot.press("7")
        await see(pilot, "Likeliest labels", "t Train")
        await pilot.press(*["shift+tab"] * (view == "groups"))
        await see(pilot, "Label all" if view == "groups" else "Skip")

    assert snap_compare(TopotextApp(begun), terminal_size=size, run_before=open_view)


async def test_a_ticket_shows_its_subject_and_columns_and_several_labels_can_be_switched_on(tmp_path):
    rows = [
        (f"T{index}", f"About {theme}", f"<p>{text}</p><p>Thanks,<br>Ann</p>", "phone", theme * (index < 9))
        for index, (text, theme) in enumerate(TRUTH.items())
    ]
    data = write_csv(tmp_path / "inbox.csv", [("id", "subject", "body", "channel", "label"), *rows])
    settings = resolve({"data": data, "text_column": ["subject", "body"]})
    async with TopotextApp().run_test(size=(100, 30)) as pilot:
        pilot.app.post_message(LabelTexts(settings))
        await see(pilot, "About ", "id T", "channel phone", "Thanks,", "Labels so far")
        assert "<p>" not in shown(pilot.app)
        await pilot.press("ctrl+l")
        await see(pilot, "enter saves")
        await pilot.press("2", "enter")
        await until(pilot, lambda: [len(labels) for labels in saved(data).values()] == [2])
        assert all("<p>" in text for text in saved(data))
        await pilot.press("ctrl+l")
        await until(pilot, lambda: "Several labels a text" in errors(pilot.app))
    assert LabellingSession(settings).training_settings().multi_label
