import csv
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.app.tui.conftest import SIZES, errors, see, shown, until
from tests.app.tui.made_runs import HOSTILE
from tests.conftest import themed_rows
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.screens import data
from topotext.engine.preferences import load_preferences
from topotext.engine.tables import catalogue
from topotext.engine.tables.datasets import load_dataset


def write_csv(path, rows):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture
def messy(tmp_path):
    """60 clean rows, then a conflict with the first of them, a blank and an unlabelled row."""
    rows = themed_rows(20)
    extra = [(rows[0][0], "login"), ("", "login"), ("is anybody there", "")]
    return write_csv(tmp_path / "exports" / "desk.csv", [("text", "label"), *rows, *extra])


@pytest.fixture
def serve(monkeypatch):
    """Serve a folder on loopback as the catalogue's address."""
    servers = []

    def serve(folder):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("TOPOTEXT_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(("label", "screen"), [("", "label"), ("billing", "train")])
async def test_enter_during_the_reading_waits_to_learn_which_screen_comes_next(tmp_path, monkeypatch, label, screen):
    path, may_read = (
        write_csv(tmp_path / "pile.csv", [("text", "label"), ("a", label), ("b", label)]),
        threading.Event(),
    )
    monkeypatch.setattr(data, "load_dataset", lambda *arguments: may_read.wait(60) and load_dataset(*arguments))
    async with TopotextApp(str(path)).run_test() as pilot:
        await see(pilot, "Reading…")
        await pilot.press("enter")
        waited_on = pilot.app.current_mode
        may_read.set()
        await until(pilot, lambda: pilot.app.current_mode != "data")
        assert (waited_on, pilot.app.current_mode) == ("data", screen)


async def test_a_browsed_file_is_shown_remembered_and_forgotten(messy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with TopotextApp().run_test() as pilot:
        await see(pilot, "model-written and model-labelled")
        await pilot.press("o", "e", "x", "enter", "d", "enter")
        await see(pilot, "63 rows · 3 labels · 1 unlabelled", "text from “text”")
    async with TopotextApp().run_test() as pilot:
        await see(pilot, "desk.csv")
        await pilot.press("down", "d")
        await until(pilot, lambda: not load_preferences().files)
    assert messy.exists()


async def test_a_finding_and_the_filter_narrow_the_rows(messy):
    async with TopotextApp(str(messy)).run_test() as pilot:
        await see(pilot, "! conflict")
        await pilot.press("a", "enter")
        await see(pilot, "2 of 63 rows", "62 login")
        await pilot.press("escape", "slash", *"ANYB")
        await see(pilot, "1 of 63 rows", "is anybody there")
        await pilot.press("enter", "enter")
        await until(pilot, lambda: pilot.app.current_mode == "inspect")
        await see(pilot, "is anybody there")


async def test_columns_are_picked_remembered_and_reach_the_command(tmp_path):
    rows = [(text, f"more about {text}", label) for text, label in themed_rows(5)]
    path = write_csv(tmp_path / "a.csv", [("subject", "body", "queue"), *rows])
    app = TopotextApp(str(path))
    async with app.run_test() as pilot:
        await see(pilot, "Which column holds the text?")
        await pilot.press("c")
        await see(pilot, "[unused]")
        await pilot.press("right", "down", "right", "down", "right", "right", "enter")
        await see(pilot, "15 rows · 3 labels", "subject + body")
        await pilot.press("enter", "ctrl+y")
    assert app.clipboard.endswith("--text-column subject --text-column body --label-column queue")
    assert load_preferences().files[str(path.resolve())].text_column == ("subject", "body")


async def test_a_missing_file_is_an_error_and_is_not_remembered(tmp_path):
    app = TopotextApp(str(tmp_path / "absent.csv"))
    async with app.run_test() as pilot:
        await see(pilot, "500 rows")
        assert len(errors(app)) == 1
    assert load_preferences().files == {}


async def test_hostile_text_shows_as_text_at_any_size(tmp_path, monkeypatch):
    rows = [(f"{HOSTILE} {number}", HOSTILE if number % 2 else "[b]") for number in range(6)]
    write_csv(tmp_path / "[red]\x1b[2J.csv", [("text", "label"), *rows, rows[0], ("a page\n" * 3000, "[b]")])
    monkeypatch.chdir(tmp_path)
    app = TopotextApp()
    async with app.run_test(size=(140, 40)) as pilot:
        await pilot.press("o", "r")
        await see(pilot, "[red]␛[2J.csv")
        await pilot.press("enter")
        await see(pilot, "[/b][red]x␛[31m😀表", "a page↵a page", "! duplicate")
        assert "\x1b" not in shown(app)
        await pilot.resize_terminal(40, 10)
        await pilot.press("tab", "tab", "end", "escape", "enter")
        await see(pilot, "New training")
        assert "\x1b" not in shown(app)
        assert errors(app) == []


async def test_a_failed_download_says_so_and_leaves_nothing(serve, tmp_path):
    serve(tmp_path)
    app = TopotextApp("mr")
    async with app.run_test() as pilot:
        await see(pilot, "enter downloads it", "Credit:")
        await pilot.press("enter")
        await until(pilot, lambda: errors(app) == ["Cannot download mr"])
    assert not catalogue.entry("mr").downloaded


async def test_a_download_shows_its_progress_and_esc_cancels_it(monkeypatch):
    ended, app = threading.Event(), TopotextApp("mr")

    def endless_fetch(name, report):
        try:
            while not ended.wait(0.02):
                report("download", 2_000_000, 8_000_000, "bytes")
        finally:
            ended.set()

    monkeypatch.setattr(catalogue, "fetch", endless_fetch)
    async with app.run_test() as pilot:
        await see(pilot, "enter downloads it")
        await pilot.press("enter")
        await see(pilot, "2.0 MB of 8.0 MB", "esc cancels")
        await pilot.press("escape")
        await until(pilot, lambda: ended.is_set() and "esc cancels" not in shown(app))
        assert errors(app) == []


async def test_a_downloaded_dataset_is_shown_with_its_credit(serve, shared):
    serve(shared / "data" / "upstream")
    async with TopotextApp("mr").run_test() as pilot:
        await see(pilot, "enter downloads it")
        await pilot.press("enter")
        await see(pilot, "10,662 rows · 2 labels", "Credit:")


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_snapshot_of_a_file(snap_compare, messy, size):
    assert snap_compare(TopotextApp(str(messy)), terminal_size=size, run_before=lambda pilot: see(pilot, "a Audit"))
