"""Where the model's attention goes: a bar for each sentence, and a mark on the words that have the most."""

from collections.abc import Sequence

from rich.text import Text

from topotext.app.drawing.bars import thin_bar
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette, background_tint
from topotext.app.drawing.text import cut, paragraph, visible
from topotext.app.drawing.ticket import describe_aside
from topotext.engine.records.explanations import Explanation, Sentence

_MARKED, _STRONG = 0.3, 0.6
"""As shares of the largest attention."""
_LONGEST_SHOWN = 2000


def has_attention_to_show(explanation: Explanation | None) -> bool:
    """For a text that is one sentence and no more, the complex shows it all."""
    return explanation is not None and len(explanation.sentences) > (0 if explanation.set_aside else 1)


def leading_sentences(explanation: Explanation, most: int) -> list[Sentence]:
    """Those with the most attention, in reading order."""
    return sorted(sorted(explanation.sentences, key=lambda each: -each.attention)[:most], key=lambda each: each.span)


def sentences_title(explanation: Explanation, shown: int) -> str:
    count = len(explanation.sentences)
    return f"Attention · the top {shown} of {count:,} sentences" if shown < count else "Attention"


def aside_footer(explanation: Explanation) -> str:
    return f"less weight: {describe_aside(explanation.set_aside)}" if explanation.set_aside else ""


def sentence_lines(
    explanation: Explanation, sentence: Sentence, width: int, palette: Palette, most_lines: int = 1
) -> list[Text]:
    """The sentence after its share and its bar. One with little attention is dimmed."""
    top = max(each.attention for each in explanation.sentences)
    leads, bar_width = sentence.attention >= _MARKED * top, 10 if width >= 60 else 4
    head = Text.assemble(
        (f"{percent(sentence.attention, 0):>5} ", "bold" if leads else palette.muted),
        (thin_bar(sentence.attention, bar_width), palette.primary if leads else palette.muted),
        " ",
    )
    words = Text(visible(sentence.text[:_LONGEST_SHOWN].replace("\n", " ")), "" if leads else palette.muted)
    if leads:
        _mark_words(words, explanation, sentence.span, palette)
    first, *others = paragraph(words, width - head.cell_len, most_lines) or [Text()]
    return [cut(Text.assemble(head, first), width), *(Text.assemble(" " * head.cell_len, line) for line in others)]


def _mark_words(words: Text, explanation: Explanation, span: Sequence[int], palette: Palette) -> None:
    """Colour is not the only sign: a marked word is underlined, and a strong one bold too."""
    attention = [word.attention or 0 for word in explanation.words]
    top, even = max(attention, default=0), 1 / max(len(attention), 1)
    for word, share in zip(explanation.words, attention, strict=True):
        if share > even and share >= _MARKED * top:
            tint = background_tint(palette.primary, 0.5 * share / top, palette) or palette.primary
            for start, end in word.spans:
                if span[0] <= start < span[1]:
                    style = f"{'bold ' * (share >= _STRONG * top)}underline {tint}"
                    words.stylize(style, start - span[0], end - span[0])
