"""The labelled texts most like the one explained."""

from rich.cells import cell_len
from rich.text import Text

from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pieces import shown_word, weight
from topotext.app.drawing.sheet import Sheet, cut
from topotext.app.drawing.text import plain
from topotext.engine.records.explanations import Explanation
from topotext.engine.topology.tokens import tokens_of


def draw_nearest(explanation: Explanation, width: int, palette: Palette) -> Sheet:
    """The explained label is coloured, and the words that the texts share with this one are bold."""
    nearest, words = explanation.nearest, {word.text for word in explanation.words}
    labels = [", ".join(neighbour.labels) or "no label" for neighbour in nearest]
    label_width = min(max(map(cell_len, labels), default=0), width // 3)

    def row(number: int) -> Text:
        neighbour = nearest[number]
        colour = palette.primary if explanation.explained_label in neighbour.labels else palette.muted
        text = plain(neighbour.text, palette.muted, width)
        for token in tokens_of(text.plain):
            if token.word in words:
                text.stylize(f"bold {palette.text}", token.start, token.end)
        label = cut(Text(shown_word(labels[number], label_width), colour), label_width, pad=True)
        return cut(Text.assemble(label, (f" {weight(neighbour.similarity):>4}  ", palette.text), text), width)

    return Sheet((), nearest, row)
