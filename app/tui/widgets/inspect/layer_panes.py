"""Inside the network: the messages of each layer, and the two views that the contrast aligns."""

from dataclasses import replace

from rich.text import Text
from textual.binding import Binding

from topotext.app.drawing import two_views
from topotext.app.drawing.layers import draw_layer, layer_title
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.tui.widgets.inspect.messages import Select
from topotext.app.tui.widgets.inspect.pane import Pane
from topotext.engine.topology.neighbourhood import Simplex

_NOT_TUNED = "This run's encoder has stayed frozen, so no contrastive loss has given it two views."


class LayersPane(Pane):
    BINDINGS = [
        Binding("right", "step(1)", "Select", key_display="←→↑↓", tooltip="←→ along; ↓ to the edges; ↑ to the words"),
        Binding("left", "step(-1)", show=False),
        Binding("down", "to_size(2)", show=False),
        Binding("up", "to_size(1)", show=False),
        Binding("enter", "screen.edit", show=False),
    ]

    def draw(self, width: int) -> PaneContent:
        state = self.state
        if not (traced := state.traced):
            self.set_titles("Layers")
            wordless = state.first and state.first.answered and "The text has no words."
            return self.say(state.waiting() or wordless or "Predicting…", width)
        content = draw_layer(*traced, width, self.app.palette)
        spare = self.size.height - len(content.head) - len(content.keys) - len(content.foot)
        self.set_titles(
            layer_title(*traced), "page down for more" if spare < 0 else "a strong message is not an effect"
        )
        return replace(content, foot=[*content.foot, *[Text()] * (spare - 1)])  # The gate stays near its messages.

    def action_step(self, step: int) -> None:
        if (receiver := self.state.receiver) in (along := self.state.shape.by_dimension[len(receiver) - 1]):
            self._select(along[max(0, min(along.index(receiver) + step, len(along) - 1))])

    def action_to_size(self, size: int) -> None:
        if len(self.state.receiver) != size and self.state.shape.shape.words:
            self._select(self.state.shape.nearest_of_size(self.state.receiver, size))

    def clicked(self, x: int, row: int, twice: bool) -> None:
        self._select(self.content.keys[row])

    def _select(self, simplex: Simplex | None) -> None:
        if simplex:
            self.post_message(Select(simplex))


class TwoViewsPane(Pane):
    def draw(self, width: int) -> PaneContent:
        state = self.state
        views = state.explanation and state.explanation.views
        self.set_titles(two_views.TITLE, two_views.LEGEND if views and views.rank else "")
        if views:
            return two_views.draw_two_views(views, width, self.app.palette)
        answered = state.first and state.first.answered and state.explanation
        lacking = (_NOT_TUNED if answered.words else "The text has no words.") if answered else "Encoding texts…"
        return self.say(state.waiting() or lacking, width)
