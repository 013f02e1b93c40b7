"""The complex of a text, or of one sentence of a long text, with a selection that the arrow keys move."""

from rich.text import Text
from textual.binding import Binding

from topotext.app.drawing.arcs import ArcDiagram
from topotext.app.drawing.captions import TOO_LARGE_FOR_A_SHAPE, complex_title, describe_complex, describe_piece, legend
from topotext.app.drawing.layers import message_shares
from topotext.app.drawing.marked_text import effects_legend
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.pieces import Scales
from topotext.app.drawing.shape import ShapeDiagram
from topotext.app.drawing.shape_layout import ShapeLayout, has_shape
from topotext.app.drawing.text import paragraph
from topotext.app.tui.widgets.inspect.messages import Select, StepSentence
from topotext.app.tui.widgets.inspect.pane import Pane
from topotext.engine.topology.neighbourhood import Simplex

_EMPTY = (
    "Type a text above, and its complex is drawn here as you go: its words, the edges from each to the next, and the "
    "triangles where three words are all linked. Ctrl+n tries an example."
)
_SHARES = "% is the share of the messages that each edge brings"
_MOVE_HELP = "←→ along; ↓ to edges, then triangles; ↑ back"


class ComplexPane(Pane):
    BINDINGS = [
        Binding("right", "step(1)", "Select", key_display="←→↑↓", tooltip=_MOVE_HELP),
        Binding("left", "step(-1)", show=False),
        Binding("down", "change_dimension(1)", show=False),
        Binding("up", "change_dimension(-1)", show=False),
        Binding("home", "step(-1_000_000)", show=False),
        Binding("end", "step(1_000_000)", show=False),
        Binding("right_square_bracket", "sentence(1)", "Sentence", key_display="[ ]", tooltip="The next or previous"),
        Binding("left_square_bracket", "sentence(-1)", show=False),
        Binding("enter", "screen.edit", show=False),
    ]
    diagram: ArcDiagram | ShapeDiagram | None = None
    _last_shape: ShapeDiagram | None = None
    rows = 1
    """Those that a shape may fill."""
    captioned = True
    above_messages = False
    """Whether the messages are listed under it, so that it marks their receiver and their shares."""

    def draw(self, width: int) -> PaneContent:
        state, palette, tall = self.state, self.app.palette, self.screen.has_class("-tall")
        excerpt, as_shape = state.excerpt, not state.arcs and has_shape(state.excerpt.shape)
        self.set_class(as_shape, "-shape")
        if not excerpt.shape.shape.words:
            self.diagram = self._last_shape = None
            self.set_titles("Complex")
            return PaneContent(self.say(_EMPTY, width).head, range(max(self.rows - 2, 0) * as_shape))
        diagram = self.diagram = self._shape(width) if as_shape else self._arcs(width)
        untinted = palette._replace(background="default") if self.app.no_color else palette
        traced = state.traced if self.above_messages else None
        selected = excerpt.from_whole(state.receiver if traced else state.selected)
        diagram.mark(excerpt.restrict(state.attributions), Scales.of(state.attributions), selected, untinted)

        title = complex_title(state.shape, (state.sentence, len(state.sentences)) if excerpt.span else None)
        shares = message_shares(*traced) if traced and as_shape else {}
        if isinstance(diagram, ShapeDiagram):
            diagram.write_shares({drawn: share for at, share in shares.items() if (drawn := excerpt.from_whole(at))})
        explained = legend(state.attributions, state.explained_label, palette, as_shape)
        self.set_titles(title, _SHARES if shares else explained)
        if not self.captioned:
            return PaneContent([], range(diagram.height), diagram.line)
        lines = 2 if tall or (state.selected and not self.screen.has_class("-short")) else 1
        caption = paragraph(self._caption(), width, lines)
        foot = [Text()] * (lines - len(caption)) + caption
        return PaneContent([] if as_shape else self._margin(diagram), range(diagram.height), diagram.line, foot)

    def _shape(self, width: int) -> ShapeDiagram:
        state, shape, valued = self.state, self.state.excerpt.shape, self.state.first is not None
        last, wanted = self._last_shape, (shape, width, self.rows, state.mid_word, valued)
        if last is None or wanted != (last.shape, last.width, last.layout.room, last.layout.mid_word, last.valued):
            layout = ShapeLayout(shape, width, self.rows, last.layout if last else None, state.mid_word)
            last = self._last_shape = ShapeDiagram(layout, valued)
        return last

    def _arcs(self, width: int) -> ArcDiagram:
        state, last = self.state, self.diagram
        # In the whole of a long text, a row for each triangle would hide the words.
        triangle_rows = 0 if state.sentences and not state.excerpt.span else 4 if self.screen.has_class("-tall") else 2
        wanted = state.excerpt.shape, width, state.first is not None, triangle_rows
        if isinstance(last, ArcDiagram) and wanted == (last.shape, last.width, last.valued, last.triangle_rows):
            return last
        return ArcDiagram(*wanted)

    def _margin(self, diagram: ArcDiagram | ShapeDiagram) -> list[Text]:
        """Where there is room, the words keep their row as the first arcs come and go above them."""
        explanation, tall = self.state.explanation, self.screen.has_class("-tall")
        crowded = self.screen.has_class("-short") or diagram.height > 7 or (explanation and explanation.corpus)
        if crowded or (self.state.sentences and not tall):
            return []
        return [Text()] * ((3 if tall else 1) - diagram.rows_of((0,))[1].start)

    def _caption(self) -> Text:
        state, palette = self.state, self.app.palette
        if state.selected:
            return describe_piece(state.shape, state.selected, state.attributions, state.explanation, palette)
        if not state.arcs and isinstance(self.diagram, ArcDiagram):
            return Text(TOO_LARGE_FOR_A_SHAPE, palette.muted)
        if not state.excerpt.span:
            return describe_complex(state.shape, palette)
        caption = Text("The sentence under the cursor.", palette.muted)
        if state.explained_label is not None and state.first and not state.first.has_effects:
            return caption.append(" Measuring each word's effect…")
        if state.explained_label is not None:
            return Text.assemble(
                caption, (" Words above: ", palette.muted), effects_legend(state.explained_label, palette)
            )
        return caption

    def follow(self, simplex: Simplex) -> None:
        """Scroll to a simplex of the whole text, if it is drawn."""
        excerpt = self.state.excerpt
        if self.diagram and self.diagram.shape is excerpt.shape and (drawn := excerpt.from_whole(simplex)):
            self.reveal(*self.diagram.rows_of(drawn))

    def clicked(self, x: int, row: int, twice: bool) -> None:
        if self.diagram and self.diagram.shape is self.state.excerpt.shape and (simplex := self.diagram.at(x, row)):
            self.post_message(Select(self.state.excerpt.to_whole(simplex), switch=twice))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "sentence" or self.state.excerpt.span is not None

    def action_sentence(self, step: int) -> None:
        self.post_message(StepSentence(step))

    def action_step(self, step: int) -> None:
        """One step past the end of a sentence goes on to the next."""
        excerpt = self.state.excerpt
        if not self.state.selected:
            return
        selected = excerpt.from_whole(self.state.selected) or (0,)
        along = excerpt.shape.by_dimension[len(selected) - 1]
        index = along.index(selected) + step
        if excerpt.span and abs(step) == 1 and not 0 <= index < len(along):
            self.post_message(StepSentence(step, to_last_word=step < 0))
        else:
            self.post_message(Select(excerpt.to_whole(along[max(0, min(index, len(along) - 1))])))

    async def action_change_dimension(self, step: int) -> None:
        excerpt = self.state.excerpt
        selected = excerpt.from_whole(self.state.selected)
        if selected is None or len(selected) + step == 0:
            await self.run_action("screen.edit")
        elif other := excerpt.shape.nearest_of_size(selected, len(selected) + step):
            self.post_message(Select(excerpt.to_whole(other)))
