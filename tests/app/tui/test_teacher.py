import threading

import pytest
from textual.widgets import Input

from tests.app.tui.conftest import see, shown, until
from tests.conftest import themed_rows
from tests.teachers import MockTeacher
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.dialogs.teacher import HideSecrets
from topotext.engine.labelling.teacher_plan import plan_questions
from topotext.engine.projects.answers import stored_answers
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.teacher import address


@pytest.mark.parametrize(
    ("typed", "drawn"),
    [
        ("https://ann:s3/c@t@host:8/v1?key=k", "https://••••••••••@host:8/v1?•••••"),
        ("https://ann:s3c", "https://ann:•••"),
        ("ann:s3c@host", "•••••••@host"),
        ("http://localhost:11434/v1", "http://localhost:11434/v1"),
        ("http://[::1]:80", "http://[::1]:80"),
        ("http:/", "http:/"),
    ],
)
def test_an_address_is_drawn_without_its_secrets(typed, drawn):
    assert HideSecrets()(typed).plain == drawn


async def test_a_teacher_names_groups_and_labels_texts_after_a_yes_until_it_is_stopped(
    tmp_path, tiny_encoder, monkeypatch
):
    def plan(request, _):
        request.wanted.settings["encoder"] = tiny_encoder
        return plan_questions(request.wanted)

    def answer(_):
        if len(mock.texts) == named + 3:
            stopped.wait(30)
        return "cards"

    monkeypatch.setattr("topotext.app.tui.dialogs.teacher.result_of", plan)
    monkeypatch.setattr(address.ipaddress.IPv4Address, "is_loopback", False)
    monkeypatch.setenv("no_proxy", "*")
    (pile := tmp_path.resolve() / "pile.csv").write_text("text\n" + "\n".join(dict(themed_rows(6))))
    edits, stopped, named = LabelEdits(str(pile)), threading.Event(), 99
    with MockTeacher(answer) as mock:
        async with TopotextApp(str(pile)).run_test() as pilot:
            await see(pilot, "Start labelling")
            await pilot.press("enter")
            await see(pilot, "Groups of similar texts", "^t Teacher")
            await pilot.press("ctrl+t", "down", "enter")
            await see(pilot, "Which teacher?")
            for field, value in zip(pilot.app.screen.query(Input), (f"{mock.chat}?version=2", "m"), strict=True):
                field.value = value
            await see(pilot, "completions?•••")
            assert "version" not in shown(pilot.app)
            await pilot.press("enter")
            await see(pilot, "Send the texts?")
            assert not mock.bodies
            await pilot.press("y")
            await see(pilot, "cards?")
            assert edits.is_empty
            await pilot.press("enter", "enter")
            await see(pilot, "1 label")

            edits.add_names({"other": ""})
            named = len(mock.texts)
            await pilot.press("ctrl+t", "enter")
            await see(pilot, "Which teacher?")
            await pilot.press("enter")
            await see(pilot, "This sends 18 texts")
            await pilot.press("y")
            await see(pilot, "2 of 18", "tokens in")
            await pilot.press("escape")
            stopped.set()
            await until(pilot, lambda: len(pilot.app.screen_stack) == 1)
            await pilot.press("f2")
            await see(pilot, "a model answered 3")
    assert len(stored_answers(edits)) == 3 == len(mock.texts) - named
    assert {*mock.paths} == {"/v1/chat/completions?version=2"}
