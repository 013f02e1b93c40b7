import subprocess
import sys

from textual.css.stylesheet import Stylesheet

from tests.app.tui.conftest import errors, see, shown, until
from tests.app.tui.made_runs import curve, make_run
from tests.engine.review.staged import staged_run, with_topics
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.themes import LIGHT, palette_of
from topotext.app.tui.widgets.tab_strip import TABS
from topotext.engine.errors import InputError
from topotext.engine.preferences import load_preferences, remember_theme


def assert_styled_as_textual_would(app):
    """The explorer skips rules that cannot match, and restyling that would change nothing."""
    for widget in app.screen.walk_children(with_self=True):
        rules = widget.styles.base.get_rules()
        Stylesheet.apply(app.stylesheet, widget)
        assert widget.styles.base.get_rules() == rules, widget


async def test_every_screen_opens_and_has_help(tickets):
    app = TopotextApp(str(tickets))
    async with app.run_test() as pilot:
        for tab in TABS:
            if tab.name == "topics":
                app.current_run = with_topics(staged_run())
            await pilot.press(tab.typing_key, "f1")
            await see(pilot, "esc close")
            await pilot.press("escape")
            assert (app.current_mode, app.screen.help_page, errors(app)) == (tab.name, tab.name, [])
            assert_styled_as_textual_would(app)


async def test_digits_clicks_and_esc_move_between_screens():
    app = TopotextApp()
    async with app.run_test() as pilot:
        await pilot.press("2", "up", "3")
        await see(pilot, "F4 Runs", "topotext train 3")
        await pilot.click(offset=(shown(app).index("Runs"), 0))
        await until(pilot, lambda: app.current_mode == "runs")
        await pilot.press("escape", "escape")
        assert app.current_mode == "data"
        await pilot.click(offset=(shown(app).splitlines()[-1].index("Open a file"), 23))
        await see(pilot, "tab complete")
        await pilot.press("escape")
        await pilot.click(offset=(76, 23))
        await see(pilot, "k keys")


async def test_the_current_run_is_the_newest_with_weights_until_one_is_chosen():
    older, newer = make_run("older", curve(), 0.8, days_old=3), make_run("newer", curve(), 0.8, days_old=2)
    make_run("no-weights", curve(), days_old=1)
    app = TopotextApp()
    async with app.run_test() as pilot:
        assert app.current_run == newer
        await pilot.press("f8", "down", "enter")
        await see(pilot, "◆ older")
        assert app.current_run == older
        await pilot.click(offset=(76, 0))
        await see(pilot, "Choose a run")


async def test_any_workers_error_is_a_titled_message():
    def refuse():
        raise InputError("No [/b]", "Because \x1b[2J.", "Try [again].")

    app = TopotextApp()
    async with app.run_test(notifications=True) as pilot:
        app.screen.run_worker(refuse, thread=True)
        await see(pilot, "No [/b]", "Because ␛[2J.", "Try [again].")
        app.screen.query_one("SourceList").run_worker(lambda: 1 / 0, thread=True)
        await see(pilot, "Unexpected error", "ZeroDivisionError")


async def test_the_palette_offers_what_fits_the_moment_and_runs_it():
    run, app = make_run("only", curve(), 0.8), TopotextApp()
    async with app.run_test() as pilot:
        await pilot.press("3")
        await see(pilot, "Scores and settings")
        titles = {command.title for command in app.get_system_commands(app.screen)}
        assert {"Rename", "Delete", "Theme"} <= titles
        assert not {"Stop", "Resume", "Open a file"} & titles
        await pilot.press("ctrl+p", *"renam")
        await until(pilot, lambda: "another name" in shown(app) and "Go to" not in shown(app))
        await pilot.press("enter")
        await see(pilot, "Rename the run")
        await pilot.press("x", "enter")
        await until(pilot, lambda: run.manifest().name == "x")


async def test_the_palette_finds_another_screens_action_and_does_it_there():
    make_run("only", curve(), 0.8)
    async with TopotextApp().run_test() as pilot:
        await pilot.press("ctrl+p", *"rename")
        await see(pilot, "Runs: Rename")
        await pilot.press("enter")
        await see(pilot, "Rename the run")
        assert pilot.app.current_mode == "runs"


async def test_the_theme_is_remembered_and_reaches_the_drawings():
    app = TopotextApp()
    async with app.run_test() as pilot:
        dark = app.palette
        await pilot.press("3")
        app.theme = LIGHT
        await until(pilot, lambda: load_preferences().theme == LIGHT)
        assert app.palette != dark
        await pilot.press("1")
        assert_styled_as_textual_would(app)
    assert TopotextApp().palette == app.palette
    remember_theme("one that is gone")
    assert TopotextApp().palette == dark


def test_every_theme_gives_a_palette():
    for theme in TopotextApp().available_themes.values():
        palette = palette_of(theme.to_color_system().generate())
        assert palette.primary != palette.background


def test_the_first_screens_load_no_heavy_library():
    screens = ", ".join(f"topotext.app.tui.screens.{name}" for name in ("data", "train", "runs"))
    heavy = "{'torch', 'transformers', 'numpy', 'sklearn'}"
    code = f"import sys, topotext.app.tui.app, {screens}; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_snapshot_of_a_finished_run_in_the_light_theme(snap_compare):
    make_run("tickets-cscn", curve(), 0.86)
    remember_theme(LIGHT)

    async def open_run(pilot):
        await pilot.press("3")
        await see(pilot, "Scores and settings")
        await pilot.press("enter")
        await see(pilot, "Took 0:42", "Label a file")

    assert snap_compare(TopotextApp(), run_before=open_run)


async def test_a_screenshot_goes_to_the_current_folder_where_there_is_no_downloads_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_downloads_path", lambda: tmp_path / "Downloads")
    monkeypatch.chdir(tmp_path)
    app = TopotextApp()
    async with app.run_test():
        app.action_screenshot("here.svg")
        (tmp_path / "Downloads").mkdir()
        app.action_screenshot("there.svg")
    assert sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.svg")) == [
        "Downloads/there.svg",
        "here.svg",
    ]
