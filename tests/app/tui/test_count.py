from tests.app.cli.test_count import label_a_sample, pile, sheets  # noqa: F401
from tests.app.tui.conftest import errors, see, until
from topotext.app.tui.app import TopotextApp
from topotext.app.tui.messages import CountLabels


async def test_a_file_is_counted_checked_divided_listed_and_written(trained, pile, tmp_path, monkeypatch):  # noqa: F811
    trained(model="tfidf")
    monkeypatch.chdir(tmp_path)
    async with TopotextApp().run_test() as pilot:
        await pilot.press("#")
        await see(pilot, "135 texts of tickets")
        pilot.app.post_message(CountLabels(str(pile)))
        await see(pilot, "Unchecked", "601 texts of pile")
        await pilot.press("s")
        await see(pilot, "Shares in the sample of 0")
        label_a_sample(pile, 90)
        await pilot.press("f11")
        await see(pilot, "with 95 % intervals")
        await pilot.press(*["down"] * pilot.app.screen.counts.labels.index("billing"), "b", *"stars", "enter")
        await see(pilot, "billing by stars", "Larger than chance", "▲")
        await pilot.press("tab", "enter")
        await see(pilot, "billing where stars is 1", "labelled by")
        await pilot.press("escape", "b", *"month", "enter")
        await see(pilot, "billing by month", "“billing”", "2018-05", "model's count")
        await pilot.press("w", "enter")
        await until(pilot, (tmp_path / "pile-counts.xlsx").exists)
        assert list(sheets(tmp_path / "pile-counts.xlsx")) == ["Summary", "By stars", "By month", "Quotes", "Rows"]
        assert errors(pilot.app) == []
