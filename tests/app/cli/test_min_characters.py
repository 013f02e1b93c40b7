import json
import shlex

import pytest

from tests.app.tui.conftest import see
from tests.conftest import themed_rows
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.command_line import train_command
from topotext.engine.runs.store import find_run

FLAG = "--min-characters", "5"


@pytest.fixture
def week(tmp_path):
    def week(name, suffix=""):
        rows = [(text + suffix, label) for text, label in themed_rows(10)]
        rows[3:3] = [("ok", "billing"), ("thx", "login")]
        (path := tmp_path / name).write_text("text,label\n" + "\n".join(map(",".join, rows)))
        return path

    return week


@pytest.fixture
def run(topotext):
    def run(*arguments):
        outcome = topotext(*arguments, "--json")
        assert outcome.code == 0, outcome.err
        return [json.loads(line) for line in outcome.out.splitlines()]

    return run


def test_data_check_skips_short_rows_and_refuses_a_bad_value(run, topotext, week):
    assert [run("data", "check", week("a.csv"), *flag)[0]["rows"] for flag in ((), FLAG)] == [32, 30]
    assert "min_characters cannot be 'few'" in topotext("data", "check", week("a.csv"), FLAG[0], "few").err


def test_a_run_remembers_it(run, week, tmp_path):
    run("train", week("a.csv"), "--model", "tfidf", *FLAG)
    run("runs", "repeat", "latest")
    repeated = find_run("latest")
    assert (repeated.settings().min_characters, len(repeated.rows())) == (5, 30)
    assert shlex.join(FLAG) in train_command(repeated.settings())
    assert run("evaluate", "latest", week("b.csv", " today"))[0]["rows"] == 30
    assert run("labels", "export", tmp_path / "a.csv", tmp_path / "out.csv")[0]["rows"] == 30
    assert [len(run("predict", "latest", "--file", tmp_path / "b.csv", *flag)) for flag in ((), FLAG)] == [32, 30]


def test_a_project_remembers_it(run, week):
    assert run("project", "add", "desk", week("a.csv"), *FLAG)[0]["added"] == 30
    assert run("project", "add", "desk", week("b.csv", " today"))[0]["added"] == 30


async def test_the_columns_dialog_has_a_field_for_it(week):
    async with TopotextApp(str(week("a.csv"))).run_test() as pilot:
        await see(pilot, "32 rows")
        await pilot.press("c")
        await see(pilot, "min characters", "every row")
        await pilot.press(*["down"] * 6, "5", "enter")
        await see(pilot, "30 rows")
