"""A corpus model's topics: their words, labels and typical texts, and each word's neighbours in the graph."""

from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, Vertical

from topotext.app.drawing.columns import Column
from topotext.app.drawing.figures import percent
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import paragraph, plain
from topotext.app.drawing.topic_panels import (
    Weighted,
    label_mix,
    neighbour_columns,
    topic_columns,
    typical_columns,
    with_words_marked,
)
from topotext.app.tui.messages import InspectText
from topotext.app.tui.screens.run_reader import RunReader
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.listing import Listing
from topotext.app.tui.widgets.panel import Panel
from topotext.engine.errors import InputError
from topotext.engine.inference.advice import topic_advice
from topotext.engine.records.datasets import Row
from topotext.engine.review.topics import ReadTopic, distinct_share, mean_coherence, read_topics, topic_ranking_highest
from topotext.engine.runs.folder import TOPICS, Run
from topotext.engine.wording import counted

_ORDERS: dict[str, Callable[[ReadTopic], float]] = {
    "largest first": lambda each: -each.topic.share,
    "most coherent first": lambda each: -each.topic.coherence,
    "by number": lambda each: each.number,
}


class TopicList(Listing[ReadTopic]):
    BINDINGS = [Binding("enter", "app.focus_next", "Words", tooltip="Go to its words")]


class WordList(Listing[str]):
    BINDINGS = [Binding("enter", "app.focus_next", "Neighbours", tooltip="Go to the word's neighbours in the graph")]


class NeighbourList(Listing[Weighted]):
    BINDINGS = [
        Binding("enter", "open", "Go to its topic", tooltip="Go to this word, in the topic that ranks it highest")
    ]


class TypicalList(Listing[Row]):
    BINDINGS = [Binding("enter", "open", "Inspect", tooltip="See its links and topics")]


class TopicsScreen(RunReader[list[ReadTopic]]):
    help_page = "topics"
    follows = TOPICS
    without_run = ("No topics yet", "Press 2 to train a corpus model (gowtopgcn). Its topics will show here.")
    BINDINGS = [
        Binding("tab,right", "panel(1)", "Next panel", tooltip="Topics, words, neighbours, typical texts"),
        Binding("left", "panel(-1)", show=False),
        Binding("s", "sort", "Sort", tooltip="By share, by coherence or by number"),
    ]
    _order = 0
    _shown: ReadTopic | None = None

    def compose_content(self) -> ComposeResult:
        self._topics = TopicList("topics")
        self._words = WordList("words", "Words", headed=False)
        self._neighbours = NeighbourList("neighbours", headed=False)
        self._typical = TypicalList("typical", "Typical texts", headed=False)
        yield DrawingView(id="summary")
        yield DrawingView(id="incoherent")
        with Container(id="panels"):
            yield self._topics
            with Vertical(id="topic"):
                with Horizontal(id="parts"):
                    yield self._words
                    yield self._neighbours
                    yield Panel(id="mix")
                yield Panel(id="wide-mix")
                yield self._typical
        yield Panel(id="text")

    def read_run(self, run: Run) -> list[ReadTopic]:
        manifest = run.manifest()
        if topics := read_topics(run):
            return topics
        cause = f"{manifest.name} is a {manifest.model} run, and only a corpus model has them."
        raise InputError("No topics", cause, "Press 2 to train one (gowtopgcn), or F8 to choose another run.")

    def show(self, read: list[ReadTopic]) -> None:
        self._shown = None
        self._list_topics()
        self.query_one("#summary", DrawingView).show(partial(_summary_line, read))
        advice = [f"! {each}" for each in topic_advice([each.topic for each in read])]
        self.query_one("#incoherent", DrawingView).show(
            lambda width, _, palette: [
                line for each in advice for line in paragraph(Text(each, palette.warning), width)
            ]
        )
        self.set_focus(self._topics)

    def _list_topics(self) -> None:
        topics, (order, key) = self.read or [], list(_ORDERS.items())[self._order]
        self._topics.retitle(f"Topics, {order}")
        self._topics.show(
            sorted(topics, key=key),
            lambda width, palette: topic_columns(topics, palette),
            lambda each: " ".join([*each.topic.words, *list(each.topic.labels)[:1]]),
        )

    def on_listing_moved(self, event: Listing.Moved) -> None:
        if event.listing is self._topics:
            self._show_topic()
        elif event.listing is self._words:
            self._show_neighbours()
        elif event.listing is self._typical:
            row, words = self._typical.current, self._shown.topic.words if self._shown else ()
            self.query_one("#text", Panel).present(partial(with_words_marked, row.text, words) if row else None, "Text")

    def _show_topic(self) -> None:
        each = self._topics.current
        self.query_one("#topic").visible = each is not None
        if each is self._shown:
            return
        self._shown, typical = each, each.typical if each else []
        self._words.typed = self._neighbours.typed = self._typical.typed = ""
        self._words.show(
            each.topic.words if each else (),
            lambda width, palette: [Column("", 0, lambda word, room: plain(word, "", room))],
        )
        self._typical.show(
            typical,
            partial(typical_columns, typical),
            lambda row: row.text,
            "This run was saved without its texts." if each and each.topic.typical else "No text is typical of it.",
        )
        for mix in self.query("#mix, #wide-mix").results(Panel):
            mix.present(partial(label_mix, each.topic.labels) if each else None, "Label mix")

    def _show_neighbours(self) -> None:
        word = self._words.current
        neighbours = self._shown.topic.neighbours.get(word, []) if self._shown and word else []
        self._neighbours.retitle(f"Neighbours of {word}" if word else "Neighbours")
        self._neighbours.show(neighbours, partial(neighbour_columns, neighbours), lambda item: item[0], "No links.")

    def on_listing_opened(self, event: Listing.Opened) -> None:
        if event.listing is self._typical and self._typical.current:
            self.post_message(InspectText(self._typical.current.text))
        elif event.listing is self._neighbours and self._neighbours.current:
            self._follow(self._neighbours.current[0])

    def _follow(self, word: str) -> None:
        home = topic_ranking_highest(word, self.read or [])
        if home is None:
            self.app.tell(f"“{word}” is not among any topic's top words.")
            return
        self._topics.filter("")
        self._topics.go_to(self._topics.items.index(home))
        self._show_topic()
        self._words.filter("", home.topic.words.index(word))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self.read) if action in ("sort", "panel") else super().check_action(action, parameters)

    def action_panel(self, step: int) -> None:
        (self.focus_next if step > 0 else self.focus_previous)()

    def action_sort(self) -> None:
        self._order = (self._order + 1) % len(_ORDERS)
        self._list_topics()


def _summary_line(topics: list[ReadTopic], width: int, height: int, palette: Palette) -> Text:
    return Text.assemble(
        (counted(len(topics), "topic"), "bold"),
        ("   mean coherence ", palette.muted),
        f"{mean_coherence(topics):.2f}",
        ("   distinct words ", palette.muted),
        percent(distinct_share(topics), 0),
        no_wrap=True,
        overflow="ellipsis",
    )
