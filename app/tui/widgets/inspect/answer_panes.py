"""The panes under the complex: the prediction, the reasons for it, and the nearest labelled texts."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from topotext.app.drawing.effects import Effects, draw_effects, ranked
from topotext.app.drawing.nearest import draw_nearest
from topotext.app.drawing.pieces import shown_word
from topotext.app.drawing.prediction import Verdict, draw_prediction
from topotext.app.drawing.sheet import Sheet
from topotext.app.tui.messages import InspectText
from topotext.app.tui.widgets.inspect.messages import Explain, Select
from topotext.app.tui.widgets.inspect.pane import ListPane


class PredictionPane(ListPane):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("slash", "screen.pick_label", show=False)]

    def draw(self, width: int) -> Sheet:
        inquiry, explanation = self.inquiry, self.inquiry.explanation
        compared = "pinned → now" if inquiry.pinned else "all on → now" if inquiry.off else ""
        self.entitle("Prediction", compared if explanation else "")
        if explanation is None:
            return self.say(inquiry.waiting() or "", width)
        verdicts = [Verdict(each.name, each.prediction, each.before) for each in inquiry.respondents]
        sheet = draw_prediction(verdicts, explanation, width, self.app.palette)
        label = inquiry.explained_label
        self.cursor = sheet.keys.index(label) if self.has_focus and label in sheet.keys else None
        return sheet

    def choose(self, row: int) -> None:
        """Choosing the likeliest label goes back to following whichever that is."""
        label, prediction = self.sheet.keys[row], self.inquiry.explanation and self.inquiry.explanation.prediction
        self.post_message(Explain(None if prediction and label == prediction.label else label))


class EffectsPane(ListPane):
    def draw(self, width: int) -> Sheet:
        inquiry, label = self.inquiry, self.inquiry.explained_label
        if inquiry.first is None or inquiry.explanation is None:
            self.entitle("Why")
            return self.say("Each piece's attention and effect will be listed here.", width)
        title = f"Why {shown_word(label, 30)}" if label else "Why"
        self.entitle(title, f"by {inquiry.order}" if inquiry.first.measured else "measuring…")
        columns = [Effects("effect", inquiry.measures.effects, not inquiry.first.measured)]
        if second := inquiry.second:
            beside = Effects(second.name, inquiry.measures_of(second).effects, not (second.measured or second.trouble))
            columns = [columns[0]._replace(heading=inquiry.first.name), beside]
        pieces = ranked(inquiry.shape, inquiry.measures, inquiry.order)
        self.cursor = pieces.index(inquiry.selected) if inquiry.selected in pieces else None
        return draw_effects(inquiry.shape, pieces, inquiry.measures.attention, columns, width, self.app.palette)

    def follow(self) -> None:
        row = self.cursor or 0
        self.reveal(range(row, row + 1))

    def choose(self, row: int) -> None:
        self.post_message(Select(self.sheet.keys[row]))

    def clicked(self, x: int, row: int, twice: bool) -> None:
        self.post_message(Select(self.sheet.keys[row], switch=twice))


class NearestPane(ListPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "inspect", "Inspect it", tooltip="Take this text instead")
    ]

    def draw(self, width: int) -> Sheet:
        explanation, first = self.inquiry.explanation, self.inquiry.first
        self.entitle("Nearest labelled texts")
        if explanation is None or not explanation.nearest:
            return self.say("This run was saved without its texts." if first and not first.run.has_rows else "", width)
        sheet = draw_nearest(explanation, width, self.app.palette, 2 if self.size.height > 4 else 1)
        self.cursor = min(self.cursor or 0, len(sheet.keys) - 1) if self.has_focus else None
        return sheet

    def clicked(self, x: int, row: int, twice: bool) -> None:
        super().clicked(x, row, twice)
        if twice:
            self.action_inspect()

    def action_inspect(self) -> None:
        if self.cursor is not None:
            self.post_message(InspectText(self.sheet.keys[self.cursor].text))
