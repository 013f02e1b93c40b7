"""Review's views, one at a time, with the texts behind the cursor and a line of status under them."""

from functools import partial
from typing import TYPE_CHECKING, Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import ContentSwitcher

from topotext.app.drawing.cases import first_cases
from topotext.app.drawing.palette import Palette
from topotext.app.drawing.text import plain
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.drawing_view import DrawingView
from topotext.app.tui.widgets.listing import Listing
from topotext.app.tui.widgets.review.case_list import CaseList
from topotext.app.tui.widgets.review.case_panel import CasePanel
from topotext.app.tui.widgets.review.policy_view import PolicyView
from topotext.app.tui.widgets.review.suspect_list import SuspectList
from topotext.app.tui.widgets.review.views import WITHOUT_TEXTS, ConfidenceView, ConfusionView, ScoresView, View
from topotext.app.tui.widgets.view_tabs import ViewTabs
from topotext.engine.labelling.editing import no_dataset

if TYPE_CHECKING:
    from topotext.engine.review.summary import Summary

_VIEWS = {
    "scores": ("Scores", "Precision: how often a prediction is right. Recall: how many texts it finds."),
    "confusion": ("Confusion", "A pair that is confused both ways may be one label: g merges the two."),
    "confidence": ("Confidence", "Abstaining has mistakes caught, and right answers lost. p sets a precision."),
    "policy": ("Policy", "Every later training on this data keeps these, until you withdraw them."),
    "suspects": ("Suspects", "Each label is checked against the other texts. Test rows are never listed."),
    "edits": ("Edits", "Saved at once, beside the runs. The data file is never written."),
}
VIEW_NAMES = ", ".join(name for name, _ in _VIEWS.values())
_MOST_TEXTS = 1000
_PREVIEWED = 40
_ROWS_CHECKED_UNASKED = 3000
_NO_EDITS = "No edits yet. On a text in any list, l sets its label."


class ReviewTabs(Vertical):
    app: ExplorerApp
    summary: "Summary | None" = None

    def compose(self) -> ComposeResult:
        self._tabs = ViewTabs({view: name for view, (name, _) in _VIEWS.items()})
        self._texts, self._edited = CaseList("texts", "answers"), CaseList("edits", "edits", "Edits, newest first")
        self._suspects = SuspectList()
        yield self._tabs
        with ContentSwitcher(initial="scores") as self._switcher:
            yield ScoresView(id="scores")
            yield ConfusionView(id="confusion")
            yield ConfidenceView(id="confidence")
            yield PolicyView(id="policy")
            yield self._suspects
            yield self._edited
            yield self._texts
        yield CasePanel(id="detail")
        yield DrawingView(id="status")

    def load(self, summary: "Summary") -> None:
        self.summary, self._texts.run_created = summary, summary.manifest.created
        for view in self.query(View):
            view.load(summary)
        self.find_suspects(summary)
        self._open(self._tabs.active)

    def find_suspects(self, summary: "Summary") -> None:
        self._suspects.load(summary)
        if summary.predictions and len(summary.predictions.on("train", "validation")) <= _ROWS_CHECKED_UNASKED:
            self._suspects.fill()

    def mark_edits(self, summary: "Summary") -> None:
        edits = summary.edits
        current = edits.current() if edits else []
        for listing in (self._texts, self._suspects):
            listing.mark(edits)
        empty = _NO_EDITS if edits else no_dataset(summary.manifest.name).cause
        self._edited.show_cases(summary.edited(current[-_MOST_TEXTS:]), edits, empty, self._edited.cursor)
        suspects = sum(not entry.edit for entry in self._suspects.entries)
        for view, count in {"suspects": suspects, "edits": len(current)}.items():
            tab = self._tabs.by_name[view]
            tab.label = Content.assemble(_VIEWS[view][0], (f" {count:,}" if count else "", "not bold $text-primary"))

    @property
    def listing(self) -> Listing[Any]:
        """The one that has the cursor."""
        shown = self._switcher.visible_content
        assert isinstance(shown, View | Listing)
        return shown.listing if isinstance(shown, View) else shown

    def step(self, step: int) -> None:
        self._open(self._tabs.step(step))

    def close_texts(self) -> bool:
        """Go back from a list of texts to its view, if one is open."""
        if is_open := self._switcher.current == "texts":
            self._open(self._tabs.active)
        return is_open

    def say(self, words: str, role: str = "text") -> None:
        self.query_one("#status", DrawingView).show(partial(_remark, words, role))

    def on_tabs_tab_activated(self) -> None:
        if self.summary and self._switcher.current != self._tabs.active:
            self._open(self._tabs.active)

    def on_listing_opened(self) -> None:
        view = self._switcher.visible_content
        if isinstance(view, View) and (texts := view.texts(_MOST_TEXTS)):
            self._texts.retitle(texts.title + (f" (the first {_MOST_TEXTS:,})" * (len(texts.cases) == _MOST_TEXTS)))
            self._texts.typed = ""
            self._texts.show_cases(texts.cases, view.summary.edits, _no_texts(view) + " Esc goes back.")
            self._open("texts")

    def on_listing_moved(self, event: Listing.Moved) -> None:
        if self.summary and event.listing is self.listing:
            self._show_detail()

    def on_resize(self) -> None:
        self._share_height()

    def _open(self, view: str) -> None:
        self._switcher.current = view
        self._share_height()
        if isinstance(self.listing, SuspectList):
            self.listing.fill()
        self.screen.set_focus(self.listing)
        self.say(_VIEWS[view][1] if view in _VIEWS else "Esc goes back.", "muted")
        self._show_detail()

    def _share_height(self) -> None:
        shown, screen = self._switcher.visible_content, self.screen
        lines = shown.lines_needed if self.summary and isinstance(shown, View) else None
        few = lines is not None and lines <= screen.size.height // 2 and not screen.has_class("-short")
        self._switcher.styles.height = lines if few else None
        self.query_one("#detail").set_class(few, "-roomy")

    def _show_detail(self) -> None:
        detail, shown = self.query_one("#detail", CasePanel), self._switcher.visible_content
        detail.set_class(not self.listing.items, "-unused")
        if isinstance(shown, CaseList) and shown.current and self.summary:
            detail.show_case(self.summary.run, shown.current)
        elif isinstance(shown, View) and (texts := shown.texts(_PREVIEWED)):
            entries = [self._texts.entry(case, shown.summary.edits) for case in texts.cases]
            draw = partial(first_cases, entries) if entries else partial(_remark, _no_texts(shown), "muted")
            detail.present(draw, texts.title, texts.remark)


def _no_texts(view: View) -> str:
    return "No texts." if view.summary.predictions else WITHOUT_TEXTS


def _remark(words: str, role: str, width: int, height: int, palette: Palette) -> Text:
    return plain(words, getattr(palette, role), width)
