import asyncio
import re
import runpy
import shlex
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest
import typer.main
from fastapi.testclient import TestClient

from tests.app.tui.conftest import see
from tests.conftest import themed_rows
from topotext.app.cli.main import command_line
from topotext.app.server import listening
from topotext.app.tui.app import TopotextApp
from topotext.engine.presets import parse_assignments, resolve

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def examples(page, *languages):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [code for kind, code in blocks if kind in languages]


def commands_of(page):
    """The arguments of each line that starts with `topotext`, up to any operator of the shell."""
    lines = re.findall(r"^topotext (.*)", "".join(examples(page, "sh", "")).replace("\\\n", ""), re.MULTILINE)
    return [list(takewhile(lambda word: word[:1] not in "&|>", shlex.split(line, comments=True))) for line in lines]


def test_the_settings_page_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_settings_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run python docs/make_settings_page.py"


def links_of(page):
    """Each link's file, and its anchor or an empty string."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [(page.parent / file if file else page, anchor) for file, anchor in found]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_index_lists_every_page():
    broken = [
        (page.name, file.name, anchor)
        for page in (*PAGES, ROOT / "CHANGELOG.md")
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []
    index = ROOT / "docs" / "README.md"
    assert set(PAGES[1:]) <= {index, *(file for file, _ in links_of(index))}


def test_the_results_tables_are_those_of_the_saved_results():
    script = runpy.run_path(str(ROOT / "benchmarks" / "results_page.py"))
    for page in script["PAGES"]:
        text = page.read_text("utf-8")
        assert "<!-- end -->" in text
        assert script["rewritten"](text) == text, "run python -m benchmarks.results_page"


def test_the_readmes_commands_and_python_run(topotext, tickets, tiny_encoder, tmp_path, monkeypatch):
    """As written, but that the default encoder's name leads to a tiny one. `.ci/run` runs its `make test`."""
    shutil.copytree(tiny_encoder, tmp_path / resolve({}).encoder)
    for name in ("tickets.csv", "new.csv"):
        shutil.copy(tickets, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(TopotextApp, "run", lambda app: asyncio.run(opens(app)))

    monkeypatch.setattr(listening, "run_until_signal", lambda app, _: answers(app))

    def answers(app):
        with TestClient(app, base_url="http://127.0.0.1") as client:
            assert (
                client.post("/predict", json={"texts": ["late parcel"]}).json()["predictions"][0]["label"] == "delivery"
            )

    async def opens(app):
        async with app.run_test() as pilot:
            await see(pilot, "delivery")

    readme = PAGES[0].read_text("utf-8")
    commands = commands_of(PAGES[0])
    assert {"tui", "train", "predict", "serve"} <= {command[0] for command in commands}
    for command in commands:
        outcome = topotext(*command, *(["--port", 0] if command[0] == "serve" else []))
        assert outcome.code == 0, (command, outcome.err)
    assert "predicted_label" in (tmp_path / "labelled.csv").read_text()
    [code] = examples(PAGES[0], "python")
    with pytest.warns(UserWarning):  # Of so few texts.
        exec(code, names := {})
    assert names["model"].predict(["my parcel is late"]) == ["delivery"]
    for target in re.findall(r"^make (\S+)", readme, re.MULTILINE):
        subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", [page for page in PAGES[1:] if examples(page, "python")], ids=lambda page: page.name)
def test_a_page_s_python_runs(page, tiny_encoder, tmp_path, monkeypatch):
    shutil.copytree(tiny_encoder, tmp_path / resolve({}).encoder)
    monkeypatch.chdir(tmp_path)
    texts, labels = map(list, zip(*themed_rows(6), strict=True))
    names = {"texts": texts, "labels": labels, "more_texts": [text for text, _ in themed_rows(8, seed=1)]}
    for code in examples(page, "python"):
        exec(code, names)
    assert names["model"].predict(["parcel courier late"]) == ["delivery"]


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if commands_of(page)], ids=lambda page: page.name)
def test_a_page_s_commands_parse_and_their_settings_go_together(page):
    for words in commands_of(page):
        command = typer.main.get_command(command_line())
        while hasattr(command, "get_command"):
            command = command.get_command(None, name := words.pop(0))
            assert command, name
        context = command.make_context(name, words)
        if name == "train":
            given = {key: context.params[key] for key in ("model", "preset")}
            resolve(given | parse_assignments(context.params["assignments"] or ()))
