"""Where a text joins a corpus graph, hop by hop, and what each kind of edge gave the answer."""

from rich.cells import cell_len
from rich.text import Text

from topotext.app.drawing.bars import thin_bar
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.pieces import effect_colour, shown_word, signed, weight
from topotext.app.drawing.text import cut, paragraph, plain
from topotext.engine.records.explanations import CorpusEdgeKind, CorpusView, EdgeKindEffect, TopicShare, WordLink
from topotext.engine.wording import counted

_SMALLEST_SHARE = 0.03
_HOPS: tuple[dict[CorpusEdgeKind, str], ...] = (
    {"text-word": "text–word", "text-topic": "text–topic", "self-loop": "self loop"},
    {"word-word": "word–word", "word-topic": "word–topic", "corpus-text": "other texts"},
)
_TRUNK = 8


def corpus_title(view: CorpusView) -> str:
    topics = sum(topic.linked for topic in view.topics)
    return f"Corpus graph · linked to {counted(len(view.links), 'word')} and {counted(topics, 'topic')}"


def corpus_legend(view: CorpusView, label: str | None) -> str:
    if not view.effects or label is None:
        return ""
    return f"what each kind of edge gave {shown_word(label, 20)}: log-odds (points)"


def draw_corpus(view: CorpusView, width: int, palette: Palette) -> PaneContent:
    """A tree from the text to its topic and words, and on to theirs. The rest of its mixture of topics follows."""
    if not view.links:
        return PaneContent(paragraph(Text("The corpus has none of this text's words.", palette.warning), width))
    of_words = {link.topic for link in view.links}
    topics = [each for each in view.topics if each.linked or each.topic in of_words or each.share >= _SMALLEST_SHARE]
    colours = {topic.topic: palette.series(index) for index, topic in enumerate(topics)}
    word_width = max(min(max(cell_len(link.word) for link in view.links), 16, width // 5), 9)
    bar_width, heaviest = min(width // 14, 12), max(link.weight for link in view.links) or 1
    branches: list[TopicShare | WordLink] = [*(topic for topic in topics if topic.linked), *view.links]
    rows = [*branches, *(topic for topic in topics if not topic.linked)]

    def row(number: int) -> Text:
        each = rows[number]
        colour = colours.get(each.topic, palette.primary)
        if isinstance(each, WordLink):
            node, value = Text(shown_word(each.word, word_width), f"bold {palette.text}"), weight(each.weight)
            filled, beyond = each.weight / heaviest, _second_hop(each, colour, palette)
        else:
            node, value = Text(f"topic {each.topic + 1}", f"bold {colour}"), percent(each.share, 0)
            filled, beyond = each.share, _top_words(each, palette)
        first_hop = cut(node, word_width, pad=True), (f"{value:>6} ", palette.muted)
        trunk = _trunk(number, len(branches), palette)
        return cut(Text.assemble(trunk, *first_hop, (thin_bar(filled, bar_width) + " ", colour), beyond), width)

    heading = (" " * _TRUNK + "hop 1").ljust(_TRUNK + word_width + bar_width + 11)
    if view.links[0].neighbours is not None:
        heading += "hop 2: its topic, and its neighbours" if topics else "hop 2: its neighbours"
    elif topics:
        heading += "hop 2: its topic"
    head = [*[_mixture(topics, width, palette)] * bool(topics), cut(Text(heading.rstrip(), palette.muted), width)]
    return PaneContent(head, rows, row, _effects(view, width, palette))


def _trunk(number: int, branches: int, palette: Palette) -> Text:
    if number == 0:
        return Text.assemble(("text", f"bold {palette.text}"), (" ┬─ " if branches > 1 else " ── ", palette.muted))
    if number < branches:
        return Text(f"     {'├' if number < branches - 1 else '╰'}─ ", palette.muted)
    return Text(("also" if number == branches else "").ljust(_TRUNK), palette.muted)


def _second_hop(link: WordLink, colour: str, palette: Palette) -> Text:
    nodes = [Text(f"topic {link.topic + 1:<2}", colour)] if link.topic >= 0 else []
    nodes += [
        Text.assemble((shown_word(word, 16), palette.text), (f" {weight(edge)}", palette.muted))
        for word, edge in link.neighbours or ()
    ]
    return Text.assemble(("── ", palette.muted), Text("  ").join(nodes)) if nodes else Text()


def _top_words(topic: TopicShare, palette: Palette) -> Text:
    warning = ("! incoherent: " if topic.incoherent else "", palette.warning)
    return Text.assemble("   ", warning, plain(" ".join(map(shown_word, topic.words)), f"italic {palette.muted}"))


def _effects(view: CorpusView, width: int, palette: Palette) -> list[Text]:
    """A line for each hop."""
    measured, lines = {each.kind: each for each in view.effects}, []
    for hop, names in enumerate(_HOPS if measured else (), 1):
        line = Text.assemble((f"hop {hop} ", palette.muted))
        for kind in (kind for kind in names if kind in measured):
            line += _effect(names[kind], measured[kind], min((width - 6) // 3, 30), palette)
        if measured.keys().isdisjoint(names):
            reason = "gave nothing: with one layer, only hop 1 reaches the text"
            line.append(reason if view.layers == 1 else "was not measured by this run's training", palette.muted)
        line.rstrip()
        lines.append(cut(line, width))
    return lines


def _effect(name: str, effect: EdgeKindEffect, width: int, palette: Palette) -> Text:
    colour = effect_colour(effect.log_odds, palette)
    cell = Text.assemble((f"{name} ", palette.text), (signed(effect.log_odds, 2), f"bold {colour}"))
    if width >= 22:
        cell.append(f" ({signed(100 * effect.effect, 0)})", colour)
    return cell.append(" " * max(width - cell.cell_len, 1))


def _mixture(topics: list[TopicShare], width: int, palette: Palette) -> Text:
    """One bar, with each topic's number on its part."""
    line, room, filled = Text("topics".ljust(_TRUNK), palette.muted), max(width - _TRUNK, 0), 0.0
    for index, topic in enumerate(topics):
        cells = round((filled + topic.share) * room) - round(filled * room)
        filled += topic.share
        number = str(topic.topic + 1)
        if cells > 1:
            line.append((number if len(number) < cells else "").center(cells - 1), f"reverse {palette.series(index)}")
        line.append(" " * min(cells, 1))
    return cut(line.append("░" * (room - round(filled * room)), palette.faint), width)
