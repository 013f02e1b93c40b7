"""The panes under the complex: the prediction, the reasons for it, and the labelled texts that it resembles."""

from textual.binding import Binding

from topotext.app.drawing.effects import Effects, draw_effects, with_an_effect
from topotext.app.drawing.nearest import draw_nearest, nearest_title
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.pieces import shown_word
from topotext.app.drawing.prediction import RunAnswer, describe_weights, draw_prediction
from topotext.app.tui.messages import InspectText
from topotext.app.tui.widgets.inspect.messages import Explain, Select
from topotext.app.tui.widgets.inspect.pane import ListPane


class PredictionPane(ListPane):
    BINDINGS = [Binding("slash", "screen.pick_label", show=False)]

    def draw(self, width: int) -> PaneContent:
        state, explanation = self.state, self.state.explanation
        compared = "pinned → now" if state.pinned else "all on → now" if state.off else ""
        self.set_titles("Prediction", (compared or describe_weights(explanation)) if explanation else "")
        if explanation is None:
            return self.say(state.waiting() or "", width)
        columns = [RunAnswer(each.name, each.prediction, each.before) for each in state.clients]
        content = draw_prediction(columns, explanation, width, self.app.palette)
        label = state.explained_label
        self.cursor = content.keys.index(label) if self.has_focus and label in content.keys else None
        return content

    def choose(self, row: int) -> None:
        """Choosing the predicted label goes back to following whichever that is."""
        label, prediction = self.content.keys[row], self.state.explanation and self.state.explanation.prediction
        self.post_message(Explain(None if prediction and label == prediction.label else label))


class EffectsPane(ListPane):
    def draw(self, width: int) -> PaneContent:
        state, label = self.state, self.state.explained_label
        if state.first is None or state.explanation is None:
            self.set_titles("Why")
            return self.say("Each piece's attention and effect will be listed here.", width)
        title = f"Why {shown_word(label, 30)}" if label else "Why"
        self.set_titles(title, f"by {state.order}" if state.first.has_effects else "measuring…")
        columns = [Effects("", state.attributions.effects, not state.first.has_effects)]
        if second := state.second:
            other = Effects(
                second.name, state.attributions_of(second).effects, not (second.has_effects or second.error)
            )
            columns = [columns[0]._replace(heading=state.first.name), other]
        pieces = state.shape.ranked(state.attributions, state.order)
        pieces = with_an_effect(state.shape, pieces, columns) if state.order == "effect" else pieces
        self.cursor = pieces.index(state.selected) if state.selected in pieces else None
        return draw_effects(state.shape, pieces, state.attributions.attention, columns, width, self.app.palette)

    def follow(self) -> None:
        row = self.cursor or 0
        self.reveal(range(row, row + 1))

    def choose(self, row: int) -> None:
        self.post_message(Select(self.content.keys[row]))

    def clicked(self, x: int, row: int, twice: bool) -> None:
        self.post_message(Select(self.content.keys[row], switch=twice))


class NearestPane(ListPane):
    BINDINGS = [Binding("enter", "inspect", "Inspect it", tooltip="Explain this labelled text instead")]

    def draw(self, width: int) -> PaneContent:
        explanation, first = self.state.explanation, self.state.first
        matches = self.state.shape.strongest_matches(self.state.attributions)
        self.set_titles(nearest_title(matches))
        if explanation is None or not (matches or explanation.nearest):
            return self.say("This run was saved without its texts." if first and not first.run.has_rows else "", width)
        lines_each = 2 if self.size.height > len(matches) + 4 else 1
        content = draw_nearest(self.state.shape, matches, explanation, width, self.app.palette, lines_each)
        self.cursor = min(self.cursor or 0, len(content.keys) - 1) if self.has_focus else None
        return content

    def clicked(self, x: int, row: int, twice: bool) -> None:
        super().clicked(x, row, twice)
        if twice:
            self.action_inspect()

    def action_inspect(self) -> None:
        if self.cursor is not None:
            self.post_message(InspectText(self.content.keys[self.cursor].text))
