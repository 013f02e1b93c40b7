import asyncio
import json
import time
from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace
from textual.events import Key

from tests.app.tui.conftest import SIZES, errors, opening_on, shown, until
from tests.engine.review.staged import WRONG, many_labels, several_labels, staged_run, tickets
from topotext.app.tui.app import TopotextApp
from topotext.engine.jobs.policy_changes import adopt
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.records.datasets import Row
from topotext.engine.runs import folder, store
from topotext.engine.runs.kept_policy import KeptPolicy
from topotext.engine.runs.weights import read_policy

SUSPECTS = ["shift+tab"] * 2


async def open_review(pilot, waiting_for="Scores"):
    await until(pilot, lambda: waiting_for in shown(pilot.app))
    await until(pilot, lambda: not [worker for worker in pilot.app.workers if worker.node.parent])


@asynccontextmanager
async def reviewing(size=(80, 24), waiting_for="Scores", **options):
    app = opening_on("review")
    async with app.run_test(size=size, **options) as pilot:
        await open_review(pilot, waiting_for)
        yield pilot
    assert app.fault is None


def saved(run):
    return {edit.text: edit.labels for edit in LabelEdits(run.settings().data).current()}


def text_under_cursor(pilot):
    return pilot.app.focused.current.case.row.text


async def test_from_a_cell_to_its_texts_to_inspect(monkeypatch):
    monkeypatch.setattr(TopotextApp, "on_inspect_text", lambda app, message: asked.append(message))
    run, asked = staged_run(), []
    async with reviewing() as pilot:
        await pilot.press("tab")
        truth, guess = pilot.app.focused.cell
        await pilot.press("enter")
        assert f"{truth} predicted as {guess}" in shown(pilot.app)
        listed = pilot.app.focused.items
        assert len(listed) == run.metrics().test.confusion[truth][guess]
        await pilot.press("escape")
        assert pilot.app.focused.cell == (truth, guess)
        await pilot.press("enter", "enter")
        await until(pilot, lambda: asked)
        assert asked[0].text == listed[0].case.row.text


async def test_accept_keep_take_away_and_undo():
    run = staged_run()
    async with reviewing() as pilot:
        await pilot.press(*SUSPECTS)
        first, second = (entry.case for entry in pilot.app.focused.items)
        await pilot.press("a", "k")
        assert saved(run) == {first.row.text: first.guess, second.row.text: (WRONG[second.row.text],)}
        assert "1 new edit" in shown(pilot.app)
        await pilot.press("x")
        assert saved(run)[second.row.text] is None
        await pilot.press("u", "u", "u")
        assert saved(run) == {}
        assert text_under_cursor(pilot) == first.row.text


async def test_a_label_is_chosen_by_typing_and_a_new_one_is_offered_again():
    run = staged_run()
    async with reviewing() as pilot:
        await pilot.press("enter")
        texts = [entry.case.row.text for entry in pilot.app.focused.items[:3]]
        await pilot.press("l", *"LOG", "enter")
        await pilot.press("l", *"[/b]", "enter")
        await pilot.press("l", *"[/", "enter")
        await pilot.press("l", "escape", "shift+tab")
        assert saved(run) == dict(zip(texts, [("login",), ("[/b]",), ("[/b]",)], strict=True))
        assert shown(pilot.app).count("[/b]") >= 2


async def test_a_label_typed_ahead_of_its_dialog_makes_no_edit():
    run = staged_run()
    async with reviewing() as pilot:
        await pilot.press(*SUSPECTS)
        for key in "lakx":
            pilot.app.post_message(Key(key, key))
        await until(pilot, lambda: "Label of this text" in shown(pilot.app))
        assert saved(run) == {}


async def test_several_labels_are_ticked():
    run = staged_run(several_labels())
    async with reviewing() as pilot:
        await pilot.press(*SUSPECTS)
        text = text_under_cursor(pilot)
        await pilot.press("l", "down", "space", *"a b", "enter", "enter")
        assert saved(run) == {text: ("a b", "billing", "delivery")}


async def test_150_labels_open_on_the_worst_pairs_and_can_be_filtered():
    confusion = staged_run(many_labels()).metrics().test.confusion
    async with reviewing() as pilot:
        await pilot.press("tab")
        worst = pilot.app.focused.current
        assert worst.count == max(n for truth, row in confusion.items() for guess, n in row.items() if guess != truth)
        await pilot.press("slash", *"_149", "enter")
        pairs = pilot.app.focused.items
        assert pairs
        assert all("intent_149" in (pair.truth, pair.guess) for pair in pairs)
        await pilot.press("m")
        assert pilot.app.focused.cell == (pairs[0].truth, pairs[0].guess)
        await pilot.press("m", "escape")
        assert pilot.app.focused.current == pairs[0]
        assert len(pilot.app.focused.items) > len(pairs)


async def test_the_mouse_picks_a_view_and_opens_a_cell():
    staged_run()
    async with reviewing() as pilot:
        await pilot.click("Tab#confusion")
        await pilot.pause()
        await pilot.double_click("#matrix", offset=(14, 4))
        matrix = pilot.app.screen.query_one("#matrix")
        assert matrix.cell == (matrix.items[2], matrix.items[0])
        await until(pilot, lambda: pilot.app.focused.id == "texts")


async def test_a_retrain_learns_the_edits_and_shows_before_and_after():
    run = staged_run()
    async with reviewing() as pilot:
        await pilot.press(*SUSPECTS, "a", "a", "r")
        await pilot.press("tab")
        assert "Retraining" in shown(pilot.app)
        assert pilot.app.focused.id == "edits"
        await until(pilot, lambda: len(store.list_runs()) == 2 and "Reading the data" not in shown(pilot.app))
        await pilot.press("w")
        await until(pilot, lambda: pilot.app.current_mode == "train")
        await pilot.press("f6")
        await until(pilot, lambda: "before," in shown(pilot.app), seconds=180)
        after = pilot.app.current_run
        assert {row.text: row.labels for row in after.rows() if row.text in WRONG} == saved(run)
        before, now = (f"{100 * each.metrics().test.accuracy:.1f} %" for each in (run, after))
        assert f"{before} before, {now} after, on the same 30 test texts" in shown(pilot.app)
        assert "new edit" not in shown(pilot.app)


async def test_export_asks_before_replacing_and_never_writes_the_data(tmp_path, monkeypatch):
    run = staged_run(name="t")
    monkeypatch.chdir(tmp_path)
    out = tmp_path / "o.jsonl"
    out.write_text("mine")

    async def export(pilot, name, answer):
        await pilot.press("e")
        pilot.app.focused.value = name
        await pilot.press("enter")
        await until(pilot, lambda: "Replace the file?" in shown(pilot.app))
        await pilot.press(answer)

    async with reviewing() as pilot:
        await pilot.press(*SUSPECTS, "a")
        await export(pilot, "o.jsonl", "n")
        assert out.read_text() == "mine"
        await export(pilot, "o.jsonl", "y")
        await until(pilot, lambda: out.read_text() != "mine")
        [(text, labels)] = saved(run).items()
        written = {"text": text, "label": labels[0], "split": "train", "topotext_origin": "suspect"}
        assert written in map(json.loads, out.read_text().splitlines())
        await export(pilot, "t.jsonl", "y")
        assert await until(pilot, lambda: errors(pilot.app)) == ["Cannot write over the input"]


async def test_two_labels_are_merged_from_a_cell_and_the_merge_is_undone():
    edits = LabelEdits(staged_run().settings().data)
    async with reviewing() as pilot:
        await pilot.press("tab")
        pair = sorted(pilot.app.focused.cell)
        await pilot.press("g")
        await until(pilot, lambda: "name stays?" in shown(pilot.app))
        await pilot.press("enter")
        assert [sorted((rename.old, rename.new)) for rename in edits.renames()] == [pair]
        assert "1 new edit" in shown(pilot.app)
        await pilot.press("enter", "a")
        assert [edit.labels for edit in edits.current()] == [(edits.renames()[0].new,)]
        await pilot.press("u", "u")
        assert edits.renames() == []


async def test_a_threshold_is_adopted_and_its_cost_shows_on_a_small_screen():
    run = staged_run(noise=2.5)
    async with reviewing() as pilot:
        await pilot.press("tab", "tab", "down", "down")
        assert "accuracy  caught   lost" in shown(pilot.app)
        await pilot.press("a")
        await until(pilot, lambda: "Adopt this threshold?" in shown(pilot.app))
        await pilot.press("y")
        await until(pilot, lambda: "● 0.70" in shown(pilot.app))
        assert read_policy(run).min_confidence == 0.7


async def test_an_edited_text_keeps_the_models_prediction_beside_the_new_label():
    staged_run()
    async with reviewing(size=(140, 40)) as pilot:
        await pilot.press("enter")
        case = pilot.app.focused.current.case
        await pilot.press("l", *"mine", "enter")
        [line] = [line for line in shown(pilot.app).splitlines() if f"✎  {case.row.text}" in line]
        assert line.removesuffix("│").split()[-4:-2] == ["mine", case.guess[0]]


async def test_a_mistake_is_marked_as_one_though_its_label_came_from_an_edit():
    run = staged_run()
    LabelEdits(run.settings().data).set_many([(row, row.labels) for row in run.rows() if row.labels])
    run.write(folder.MANIFEST, replace(run.manifest(), created=time.time()))
    async with reviewing() as pilot:
        await pilot.press("enter")
        assert "✗" in shown(pilot.app)
        assert "✓" not in shown(pilot.app)
        await pilot.press("k")
        await until(pilot, lambda: "✓" in shown(pilot.app))


async def test_it_follows_what_another_shell_does():
    async with reviewing(waiting_for="Press 2 to train") as pilot:
        run = await asyncio.to_thread(staged_run)
        await until(pilot, lambda: "Suspects 2" in shown(pilot.app))
        edits = LabelEdits(run.settings().data)
        edits.set(Row(next(iter(WRONG))), ("billing",))
        await until(pilot, lambda: "Suspects 1" in shown(pilot.app))
        await pilot.press(*SUSPECTS)
        pilot.app.focused.go_to_text(list(WRONG)[1])
        await pilot.press("l")
        store.delete_run(run)
        await until(pilot, lambda: pilot.app.current_run is None)
        await pilot.press("enter")
        await until(pilot, lambda: "Press 2 to train" in shown(pilot.app))
        assert len(edits.current()) == 2  # The answer that was being given is kept.
        await pilot.press(*"alure", "tab", "enter", "slash")


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ((folder.ANSWERS, folder.METRICS), "has not scored its texts"),
        ((folder.ANSWERS, folder.ROWS), "saved without its texts"),
    ],
)
async def test_a_run_that_lacks_a_part_says_so(parts, words):
    run = staged_run()
    for part in parts:
        run.file(part).unlink()
    async with reviewing(waiting_for=words) as pilot:
        await pilot.press(*["enter", "tab"] * 5, "a")
        assert errors(pilot.app) == []


async def test_a_run_from_python_can_be_read_but_not_edited():
    run = staged_run()
    run.write_settings(replace(run.settings(), data=""))
    async with reviewing() as pilot:
        await pilot.press(*SUSPECTS, "a", "l", "r")
        assert errors(pilot.app) == ["Run has no data file"] * 3


async def test_awkward_texts_and_labels_stay_text_down_to_a_tiny_screen():
    awkward = "[/b][CLS] \x1b[2J 字幕 👩‍👩‍👧 שלום\n"
    staged_run(
        [
            {**each, "text": awkward + each["text"] * 40, "label": each["label"] and f"[/{each['label']}]"}
            for each in tickets()
        ]
    )
    async with reviewing() as pilot:
        assert "[/billing]" in shown(pilot.app)
        assert "[/b][CLS] ␛[2J 字幕" in shown(pilot.app)
        await pilot.resize_terminal(40, 10)
        await pilot.press("enter", "l", "enter", "tab", "m", "tab", "m", "tab", "tab", "end", "a", "tab")
        assert "[/b][CLS]" in shown(pilot.app)
        assert errors(pilot.app) == []


@pytest.mark.parametrize(
    ("keys", "size"),
    [([], SIZES[0]), (["tab"], SIZES[1]), (["tab", "tab"], SIZES[0]), ([*SUSPECTS, "a"], SIZES[1])],
    ids=["scores-80x24", "confusion-140x40", "confidence-80x24", "suspects-140x40"],
)
def test_snapshot(snap_compare, keys, size):
    staged_run(noise=2.5)

    async def arrange(pilot):
        await open_review(pilot)
        await pilot.press(*keys)

    assert snap_compare(opening_on("review"), terminal_size=size, run_before=arrange)


async def test_parents_scores_a_precision_target_and_the_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parents = {"billing": "office > billing", "login": "office > login", "delivery": "post > delivery", None: None}
    run = staged_run([each | {"label": parents[each["label"]]} for each in tickets()], noise=2.5)
    async with reviewing() as pilot:
        await pilot.press("m")
        assert sorted(pilot.app.focused.items) == ["office", "post"]
        await pilot.press("tab", "tab", "p")
        await until(pilot, lambda: "Precision target" in shown(pilot.app))
        await pilot.press(*"85 %", "enter")
        await until(pilot, lambda: "A precision of 85 %" in shown(pilot.app))
        assert read_policy(run).target is None
        await pilot.press("y")
        await until(pilot, lambda: "● for 85 %" in shown(pilot.app))
        await pilot.press("h")
        await until(pilot, lambda: "Write a report" in shown(pilot.app))
        await pilot.press("enter")
        await until(pilot, (tmp_path / "tickets-report.html").exists)
    assert read_policy(run).target.target == 0.85


async def test_a_rule_is_added_and_it_and_the_target_are_withdrawn():
    run = staged_run(noise=2.5)
    adopt(run, precision=0.85)
    word = run.rows()[0].text.split()[0]

    async def answer(pilot, question, *keys):
        await until(pilot, lambda: question in shown(pilot.app))
        await pilot.press(*keys)

    def kept():
        policy = KeptPolicy([run.settings().data])
        return policy.rules(()), policy.precision

    async with reviewing() as pilot:
        await pilot.press("tab", "tab", "tab", "a")
        await answer(pilot, "A text with this word", *word, "enter")
        await answer(pilot, "Label for", *"[/legal]", "enter")
        await until(pilot, lambda: "It matches" in shown(pilot.app))
        assert kept() == ((), 0.85)
        await answer(pilot, "Add this rule?", "enter")
        await until(pilot, lambda: shown(pilot.app).count("this run and later") == 2)
        assert (read_policy(run).rules, 0.85) == kept() == ((("[/legal]", word),), 0.85)
        await pilot.press("x")
        await answer(pilot, "Withdraw the precision target?", "y")
        await until(pilot, lambda: shown(pilot.app).count("this run and later") == 1 and pilot.app.focused)
        await pilot.press("x")
        await answer(pilot, "Withdraw this rule?", "y")
        await until(pilot, lambda: "No rules and no precision target" in shown(pilot.app))
    assert (read_policy(run).rules, read_policy(run).target) == kept() == ((), None)
