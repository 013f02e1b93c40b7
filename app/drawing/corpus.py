"""Where a text joins a corpus graph: its links to words, theirs to topics, and its mixture of topics."""

from rich.cells import cell_len
from rich.text import Text

from topotext.app.drawing.bars import thin_bar
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.pane_content import PaneContent
from topotext.app.drawing.pieces import shown_word, weight
from topotext.app.drawing.text import cut, paragraph, plain
from topotext.engine.records.explanations import CorpusView, TopicShare, WordLink
from topotext.engine.wording import counted

_LINKS_A_TOPIC = 4
_SMALLEST_SHARE = 0.03


def corpus_title(view: CorpusView) -> str:
    topics = sum(topic.linked for topic in view.topics)
    return f"Corpus graph · linked to {counted(len(view.links), 'word')} and {counted(topics, 'topic')}"


def draw_corpus(view: CorpusView, width: int, palette: Palette) -> PaneContent:
    """A tree from the text, by topic from the largest share down. A row's key is its word, if it has one."""
    links: dict[int, list[WordLink]] = {}
    for link in view.links:
        links.setdefault(link.topic, []).append(link)
    shares = {topic.topic: topic for topic in view.topics}
    shares |= {number: TopicShare(number, 0, (), False) for number in links if number not in shares}
    topics = [topic for topic in shares.values() if topic.topic in links or topic.linked or _is_notable(topic)]
    word_width = min(max((cell_len(link.word) for link in view.links), default=0), 16, width // 5)
    word_width, bar_width = max(word_width, 8), min(width // 16, 10)
    heaviest = max((link.weight for link in view.links), default=0) or 1
    between = word_width + bar_width + 9

    rows: list[tuple[str, Text, str | None]] = []
    for index, topic in enumerate(topics):
        colour, its_links = palette.series(index), links.get(topic.topic, [])
        shown = its_links[: _LINKS_A_TOPIC + (len(its_links) == _LINKS_A_TOPIC + 1)]
        middles: list[tuple[str, Text, str | None]] = []
        if topic.linked:
            middles.append(("━", Text("━" * between, colour), None))
        for link in shown:
            word = cut(Text(f" {shown_word(link.word, word_width)}", palette.text), word_width + 1, pad=True)
            filled = thin_bar(link.weight / heaviest, bar_width)
            middle = Text.assemble(word, (f" {weight(link.weight):>3} ", palette.muted), (f"{filled} ──", colour))
            middles.append(("─", middle, link.word))
        if more := len(its_links) - len(shown):
            middle = Text.assemble((f" {more} more".ljust(between - 2), f"italic {palette.muted}"), ("──", colour))
            middles.append(("─", middle, None))
        middles = middles or [(" ", Text(" " * between), None)]
        for number, (stem, middle, key) in enumerate(middles):
            middle.append(_join(stem, number, len(middles)), colour)
            rows.append((stem, middle if number else middle + _topic(topic, bar_width, colour, palette), key))

    last = max((number for number, (stem, _, _) in enumerate(rows) if stem != " "), default=-1)

    def row(number: int) -> Text:
        stem, rest, _ = rows[number]
        trunk = _trunk(stem, number, last)
        start = Text.assemble(("text", f"bold {palette.text}") if number == 0 else "    ", (trunk, palette.muted))
        return cut(start + rest, width)

    head = [_mixture(topics, width, palette)] if any(topic.share for topic in topics) else []
    if not view.links:
        head += paragraph(Text("The corpus has none of this text's words.", palette.warning), width)
    return PaneContent(head, [key for _, _, key in rows], row)


def _is_notable(topic: TopicShare) -> bool:
    return topic.share >= _SMALLEST_SHARE


def _trunk(stem: str, number: int, last: int) -> str:
    if stem == " ":
        return "  │ " if number < last else "    "
    first, middle, end = "┯┝┕" if stem == "━" else "┬├╰"
    if number == 0:
        return f" {stem}{first if last else stem}{stem}"
    return f"  {middle if number < last else end}{stem}"


def _join(stem: str, number: int, count: int) -> str:
    if number:
        return "┤" if number < count - 1 else "╯"
    return (stem if count == 1 else "┯" if stem == "━" else "┬") + stem


def _topic(topic: TopicShare, bar_width: int, colour: str, palette: Palette) -> Text:
    if topic.topic < 0:  # The model has no topics.
        return Text()
    return Text.assemble(
        (f" topic {topic.topic + 1:<2}", f"bold {colour}"),
        (f"{percent(topic.share, 0):>5} ", palette.text),
        (thin_bar(topic.share, bar_width) + " ", colour),
        plain(" ".join(map(shown_word, topic.words)), palette.muted),
    )


def _mixture(topics: list[TopicShare], width: int, palette: Palette) -> Text:
    """One bar, with each topic's number on its part."""
    line, room, filled = Text("mix  ", palette.muted), max(width - 5, 0), 0.0
    for index, topic in enumerate(topics):
        cells = round((filled + topic.share) * room) - round(filled * room)
        filled += topic.share
        number = str(topic.topic + 1)
        if cells > 1:
            line.append((number if len(number) < cells else "").center(cells - 1), f"reverse {palette.series(index)}")
        line.append(" " * min(cells, 1))
    return cut(line.append("░" * (room - round(filled * room)), palette.faint), width)
