"""Everything that is known of one text, as the panels that `topotext inspect` prints."""

from collections.abc import Iterable, Iterator

from rich.console import Group
from rich.panel import Panel
from rich.text import Text

from topotext.app.drawing import two_views
from topotext.app.drawing.arcs import ArcDiagram
from topotext.app.drawing.attention import (
    aside_footer,
    has_attention_to_show,
    leading_sentences,
    sentence_lines,
    sentences_title,
)
from topotext.app.drawing.captions import TOO_LARGE_FOR_A_SHAPE, complex_title, describe_complex, legend
from topotext.app.drawing.corpus import corpus_legend, corpus_title, draw_corpus
from topotext.app.drawing.effects import Effects, draw_effects, with_an_effect
from topotext.app.drawing.layers import draw_layer, layer_title, most_attended_word
from topotext.app.drawing.marked_text import effects_legend, mark_effects
from topotext.app.drawing.nearest import draw_nearest, nearest_title
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.pieces import Scales, shown_word
from topotext.app.drawing.prediction import RunAnswer, answer_in_words, describe_weights, draw_prediction
from topotext.app.drawing.shape import ShapeDiagram
from topotext.app.drawing.shape_layout import has_shape, printed_layout
from topotext.app.drawing.text import paragraph
from topotext.app.drawing.token_attention import AttentionCursor, attention_title, draw_token_attention, weights_from
from topotext.engine.records.explanations import Explanation
from topotext.engine.topology.ablation import AblatedComplex, Attributions
from topotext.engine.topology.neighbourhood import Simplex
from topotext.engine.topology.sentences import Excerpt, Sentences

_MOST_ROWS = 15
_MOST_SENTENCES = 8


def draw_inspection(
    shape: AblatedComplex,
    explanation: Explanation,
    width: int,
    palette: Palette,
    cursor: AttentionCursor | None = None,
    sentence: int | None = None,
    arcs: bool = False,
    receiver: Simplex | None = None,
) -> Iterator[Panel]:
    """With a `sentence`, numbered from zero, the text comes first and only that sentence's complex is drawn.

    Layers show the messages to `receiver`, or else to the word with most attention.
    """
    inside, attributions, prediction = max(width - 4, 1), shape.attributions(explanation), explanation.prediction
    label, sentences = explanation.explained_label, Sentences(shape)
    excerpt = Excerpt(shape, None if sentence is None else sentences.spans[sentence])

    def panel(title: str, lines: Iterable[Text], subtitle: Text | None = None) -> Panel:
        return Panel(
            Group(*lines),
            title=Text(title, f"bold {palette.text}"),
            title_align="left",
            subtitle=subtitle or None,
            subtitle_align="right",
            width=width,
            border_style=palette.faint,
        )

    def first_rows(content: PaneContent) -> list[Text]:
        more = len(content.keys) - _MOST_ROWS
        rest = [Text(f"and {more:,} more, which --json lists", f"italic {palette.muted}")] if more > 0 else []
        return [*content.lines(_MOST_ROWS), *rest]

    if corpus := explanation.corpus:
        footer = Text(corpus_legend(corpus, label), palette.muted)
        yield panel(corpus_title(corpus), draw_corpus(corpus, inside, palette).lines(), footer)
    footer = Text(aside_footer(explanation), palette.muted)
    if has_attention_to_show(explanation):
        shown = leading_sentences(explanation, _MOST_SENTENCES)
        lines = [line for each in shown for line in sentence_lines(explanation, each, inside, palette, 3)]
        yield panel(sentences_title(explanation, len(shown)), lines, footer)
    elif footer:
        yield panel("Preparation", paragraph(footer, inside))
    if sentences:
        marked = mark_effects(excerpt, attributions.effects, None, palette)[: sentences.spans[-1][1]]
        yield panel("Text", paragraph(marked, inside), None if label is None else effects_legend(label, palette))
    title = complex_title(shape, None if sentence is None else (sentence, len(sentences)))
    yield panel(title, _complex_lines(excerpt, attributions, explanation, inside, palette, arcs))
    if (layers := explanation.layers) and shape.shape.words:
        receiver = receiver or most_attended_word(attributions.attention)
        for layer in range(len(layers.updates)):
            content = draw_layer(shape, layers, layer, receiver, inside, palette)
            yield panel(layer_title(shape, layers, layer, receiver), content.lines())
    if views := explanation.views:
        footer = Text(two_views.LEGEND if views.rank else "", palette.muted)
        yield panel(two_views.TITLE, two_views.draw_two_views(views, inside, palette).lines(), footer)
    if cursor and (attention := explanation.token_attention):
        cursor = cursor.within(attention)
        weights = weights_from(attention, cursor)
        cursor, height = cursor._replace(target=weights.index(max(weights))), max(len(attention.tokens) + 5, 16)
        canvas = draw_token_attention(attention, cursor, inside, height, palette)
        yield panel(attention_title(attention, cursor), map(canvas.line, range(height)))
    if prediction:
        content = draw_prediction([RunAnswer("", prediction)], explanation, inside, palette)
        footer = Text(describe_weights(explanation), palette.muted)
        yield panel(f"Prediction · {answer_in_words(prediction)}", first_rows(content), footer)
    if label is not None and shape.shape.words:
        columns = [Effects("", attributions.effects)]
        pieces = with_an_effect(shape, shape.ranked(attributions), columns)
        content = draw_effects(shape, pieces, attributions.attention, columns, inside, palette)
        yield panel(f"Why {shown_word(label, 30)}", first_rows(content))
    if (matches := shape.strongest_matches(attributions)) or explanation.nearest:
        yield panel(nearest_title(matches), draw_nearest(shape, matches, explanation, inside, palette).lines())


def _complex_lines(
    excerpt: Excerpt, attributions: Attributions, explanation: Explanation, width: int, palette: Palette, arcs: bool
) -> list[Text]:
    shape, valued = excerpt.shape, explanation.prediction is not None
    if not shape.shape.words:
        return [Text("The text has no words.", palette.muted)]
    as_shape = not arcs and has_shape(shape)
    diagram = ShapeDiagram(printed_layout(shape, width), valued) if as_shape else ArcDiagram(shape, width, valued)
    diagram.mark(excerpt.restrict(attributions), Scales.of(attributions), None, palette)
    others = Text("--sentence N draws another sentence, and --whole the whole complex.", palette.muted)
    captions = (
        Text("" if arcs or as_shape else TOO_LARGE_FOR_A_SHAPE, palette.muted),
        others if excerpt.span else describe_complex(shape, palette),
        legend(attributions, explanation.explained_label, palette, as_shape),
    )
    caption = [line for words in filter(None, captions) for line in paragraph(words, width)]
    lines = [diagram.line(y) for y in range(diagram.height)]
    drawn = [y for y, line in enumerate(lines) if line.plain.strip()] or [0]
    return [*lines[drawn[0] : drawn[-1] + 1], Text(), *caption]
