from tests.app.cli.test_options import EVERY_OPTION
from tests.app.tui.conftest import see
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.dialogs.pick_columns import PickColumns


async def test_one_hot_columns_and_unread_rows(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text,wheel,bell\nmy tyre is flat,1,0\nit does not ring,0,1\nnot read yet,0,0\n")
    async with TopotextApp(str(path)).run_test() as pilot:
        await see(pilot, "3 unlabelled")
        await pilot.press("c")
        await see(pilot, "[unused]", "[none]")
        await pilot.press("down", "right", "right", "down", "right", "right", "down", "down", "down", "right")
        await see(pilot, "[unlabelled]")
        await pilot.press("down", "down", "enter")
        await see(pilot, "3 rows · 2 labels · 1 unlabelled", "wheel + bell")


async def test_a_parent_column_and_several_labels_a_text(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text,label,team\nmy tyre is flat,wheel,shop\nyou charged me twice,refund,desk\n")
    async with TopotextApp(str(path)).run_test() as pilot:
        await see(pilot, "2 rows")
        await pilot.press("c")
        await see(pilot, "[as in the file]")
        await pilot.press("down", "down", *["right"] * 4, *["down"] * 4, "right", "down", "enter")
        await see(pilot, "shop > wheel", "several")


async def test_a_long_name_is_shown_to_its_end(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(f"text,{'Which of these do you own? ' * 3}[b]Oven\nmy tyre is flat,1\n")
    async with TopotextApp(str(path)).run_test() as pilot:
        await see(pilot, "1 row")
        await pilot.press("c")
        await see(pilot, "[unused]")
        await pilot.press("down")
        await see(pilot, "own? [b]Oven")


async def test_accepting_at_once_keeps_every_option():
    picked, columns = [], [name for names in EVERY_OPTION.named_columns().values() for name in names]
    async with TopotextApp().run_test() as pilot:
        await pilot.app.push_screen(PickColumns([*columns, "other"], EVERY_OPTION), picked.append)
        await see(pilot, "[several]", "cp1252")
        await pilot.press("enter")
    assert picked == [EVERY_OPTION]
