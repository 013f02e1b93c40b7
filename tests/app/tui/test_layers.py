"""The views of a network's inside, by their keys, with a real worker."""

from tests.app.tui.conftest import errors, see, shown
from tests.app.tui.test_inspect import click_on, inspecting, press
from tests.engine.models.message_passing.test_simplicial_model import FROZEN
from topotext.app.tui.app import TopotextApp
from topotext.engine.inference.explainer import Explainer
from topotext.engine.records.questions import Question
from topotext.engine.runs.history import History

TEXT = "my parcel is my refund for my card"
SMALL = FROZEN | {"layers": 2, "epochs": 2}


async def test_stepping_through_the_layers_shows_the_networks_own_numbers(trained):
    run = trained(**SMALL)
    explanation = Explainer.load(run).explain(Question(TEXT, layers=True), effects=False)
    first, second = ({update.receiver: update for update in layer} for layer in explanation.layers.updates)
    async with inspecting(TEXT, size=(80, 24)) as pilot:
        assert "t Layers" in await press(pilot, "enter", "right")
        screen = await press(pilot, "t")
        assert "Layer 1 of 2 · messages to “parcel”" in screen
        assert f"let in {round(100 * first[1,].gate)} %" in screen
        strength = next(each.strength for each in first[1,].messages if each.sender == (2,))
        assert f"is parcel→is {strength:.1f}" in screen
        assert f"{strength / first[1,].strength:.0%}" in screen.partition("Layer 1 of 2")[0]  # On the shape.
        screen = await press(pilot, "shift+tab", "down", "]", "]")  # The shape's own keys drive the list.
        assert "Layer 2 of 2 · messages to “parcel→is”" in screen and "△ my·parcel·is" in screen
        assert f"let in {round(100 * second[1, 2].gate)} %" in screen
        assert "messages to “my→parcel”" in await click_on(pilot, "my→parcel ")
        await see(pilot, "page down for more")
        before = await press(pilot, "shift+tab")
        assert pilot.app.focused is pilot.app.screen.panes.complex and "─┬▶ sum" in before
        assert "─┬▶ sum" not in await press(pilot, "pagedown")
        assert "it is switched off" in await press(pilot, "space")
        screen = await press(pilot, "u", "t")
        assert f"Cosine {explanation.views.cosine:.2f}".replace("-", "−") in screen and "◀ this text" in screen
        await pilot.resize_terminal(140, 40)
        await see(pilot, "Complex", "Layer 2 of 2", "◀ this text")
        assert "Transformer" in await press(pilot, "t")
        assert not errors(pilot.app)


async def test_train_plots_the_agreement_beside_the_loss_or_in_its_place(trained):
    last = History(trained(**SMALL)).curves[0].epochs[-1].agreement
    async with TopotextApp().run_test(size=(80, 24)) as pilot:
        await pilot.press("f4")
        await see(pilot, "tickets", "finished")
        await pilot.press("enter")
        await see(pilot, "Loss")
        assert "cosine on validation" not in shown(pilot.app)
        await pilot.press("v")
        await see(pilot, "Two views · cosine", f"own is 1st of {last.texts} for {100 * last.first:.0f} %")
        assert "─ Loss" not in shown(pilot.app)
        await pilot.press("v")
        await pilot.resize_terminal(140, 40)
        await see(pilot, "Two views · cosine", "─ Loss")
