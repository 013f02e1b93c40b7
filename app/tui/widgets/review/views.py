"""The views that summarise a run. Each leads from the figure under its cursor to the texts behind it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.message import Message

from topotext.app.drawing.confidence import is_off, reliability_plot, threshold_columns
from topotext.app.drawing.confusion import label_columns, pair_columns
from topotext.app.drawing.figures import percent
from topotext.app.tui.state import ExplorerApp
from topotext.app.tui.widgets.listing import Listing
from topotext.app.tui.widgets.panel import Panel
from topotext.app.tui.widgets.review.matrix import MatrixListing
from topotext.engine.records.review import Case, ConfusedPair, ThresholdResult
from topotext.engine.records.scores import LabelScore
from topotext.engine.wording import counted

if TYPE_CHECKING:
    from topotext.engine.review.summary import Summary

Item = TypeVar("Item")
WITHOUT_TEXTS = "This run is unfinished, or was saved without its texts. Resume it in Runs, or choose another with F8."
_UNSCORED = "No label can score this run. n labels a random sample, and a retrain is then scored."
_MOST_LABELS_FOR_MATRIX = 14
FRAME = 3
_ORDERS: dict[str, Callable[[LabelScore], float]] = {
    "worst first": lambda score: score.f1,
    "largest first": lambda score: -score.support,
    "by name": lambda score: 0,
}


class Texts(NamedTuple):
    title: str
    cases: list[Case]
    remark: str = ""


class Figures(Listing[Item]):
    BINDINGS = [Binding("enter", "open", "Texts", tooltip="List the texts behind this line")]


class View(Horizontal):
    class RunChanged(Message):
        pass

    app: ExplorerApp
    summary: "Summary"

    @property
    def listing(self) -> Listing[Any]:
        """The one that has the cursor."""
        return self.query_one(".-active", Listing)

    @property
    def lines_needed(self) -> int | None:
        """Where it needs few, the texts below it get the rest."""
        return None

    def load(self, summary: "Summary") -> None:
        raise NotImplementedError

    def texts(self, limit: int) -> Texts | None:
        raise NotImplementedError

    def activate(self, listing: Listing[Any]) -> None:
        for each in self.query(Listing):
            each.set_class(each is listing, "-active")

    def action_other(self) -> None:
        other = next(each for each in self.query(Listing) if each is not self.listing)
        self.activate(other)
        other.focus()

    @work(exclusive=True, group="change")
    async def change_run(self, dialog: Callable[[ExplorerApp, "Summary"], Awaitable[bool]]) -> None:
        """`dialog` says whether it changed anything."""
        if await dialog(self.app, self.summary):
            self.post_message(self.RunChanged())

    def action_precision(self) -> None:
        from topotext.app.tui.dialogs.routing import set_precision

        self.change_run(set_precision)

    def on_descendant_focus(self) -> None:
        if isinstance(focused := self.screen.focused, Listing) and self in focused.ancestors:
            self.activate(focused)
            self.post_message(Listing.Moved(focused))
            self.refresh_bindings()


class ScoresView(View):
    BINDINGS = [
        Binding("s", "sort", "Sort", tooltip="By F1, by size or by name"),
        Binding("m", "parents", "Parents", tooltip="The scores of the parent labels"),
        Binding("m", "labels", "Labels", tooltip="The scores of the labels under them"),
    ]
    _order = 0
    _wants_parents = False
    _parents: dict[str, LabelScore] = {}

    def compose(self) -> ComposeResult:
        yield Figures[str]("labels").add_class("-active")

    def load(self, summary: "Summary") -> None:
        from topotext.engine.scoring.metrics import parent_scores

        self.summary, scores = summary, summary.scores
        self._parents = parent_scores(scores) if scores else {}
        self._wants_parents &= bool(self._parents)
        own, pairs = (self._parents, []) if self._wants_parents else (scores.per_label if scores else {}, summary.pairs)
        order, key = list(_ORDERS.items())[self._order]
        self.listing.retitle(f"{'Parent labels' if self._wants_parents else 'Labels'}, {order}")
        self.listing.show(
            sorted(own, key=lambda label: key(own[label])),
            lambda width, palette: label_columns(own, pairs, width, palette) if own else [],
            empty=_UNSCORED,
        )

    @property
    def lines_needed(self) -> int | None:
        return len(self.summary.scores.per_label) + FRAME if self.summary.scores else None

    def action_parents(self) -> None:
        self._wants_parents = not self._wants_parents
        self.load(self.summary)
        self.refresh_bindings()

    action_labels = action_parents

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        shown = {"parents": bool(self._parents) and not self._wants_parents, "labels": self._wants_parents}
        return shown.get(action, True)

    def action_sort(self) -> None:
        self._order = (self._order + 1) % len(_ORDERS)
        self.load(self.summary)

    def texts(self, limit: int) -> Texts | None:
        label, scored = self.listing.current, self.summary.scored
        if label is None:
            return None
        return Texts(
            f"Labelled or predicted as {label}, mistakes first", scored.of_label(label, limit) if scored else []
        )


class ConfusionView(View):
    BINDINGS = [
        Binding("m", "matrix", "Matrix", tooltip="Every label against every prediction"),
        Binding("m", "pairs", "Pairs", tooltip="The labels most often confused"),
        Binding("g", "screen.merge", "Merge labels", tooltip="Make one label of this pair, as one step to undo"),
    ]

    def compose(self) -> ComposeResult:
        self._pairs = Figures[ConfusedPair]("pairs", "Worst pairs")
        self._matrix = MatrixListing("matrix", "Labels down, predictions across")
        yield self._pairs.add_class("-active")
        yield self._matrix

    def load(self, summary: "Summary") -> None:
        self.summary = summary
        self._pairs.show(
            summary.pairs,
            partial(pair_columns, summary.pairs),
            words=lambda pair: f"{pair.truth} {pair.guess}",
            empty="No mistakes. m shows the matrix." if summary.scores else _UNSCORED,
        )
        if summary.scores:
            self._matrix.show_scores(summary.scores, summary.matrix_labels)
            self._follow_pairs()
        else:
            self._matrix.show([], lambda width, palette: [], empty=_UNSCORED)
        self.activate(self._matrix if len(summary.matrix_labels) <= _MOST_LABELS_FOR_MATRIX else self._pairs)

    @property
    def lines_needed(self) -> int | None:
        pairs = min(len(self.summary.pairs), self.screen.size.height // 3 - 2)
        return max(len(self.summary.matrix_labels), pairs) + FRAME if self.summary.scores else None

    action_matrix = action_pairs = View.action_other

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != self.listing.id

    def on_listing_moved(self, event: Listing.Moved) -> None:
        if event.listing is self._pairs and self.listing is self._pairs:
            self._follow_pairs()

    def _follow_pairs(self) -> None:
        if pair := self._pairs.current:
            self._matrix.go_to_cell(pair.truth, pair.guess)

    @property
    def cell(self) -> tuple[str, str] | None:
        """The true and the predicted label under the cursor."""
        pair = self._pairs.current
        if self.listing is self._matrix:
            return self._matrix.cell
        return (pair.truth, pair.guess) if pair else None

    def texts(self, limit: int) -> Texts | None:
        cell, scores, scored = self.cell, self.summary.scores, self.summary.scored
        if not (cell and scores):
            return None
        truth, guess = cell
        title = f"{truth}, predicted correctly" if truth == guess else f"{truth} predicted as {guess}"
        if not {truth, guess} <= scores.per_label.keys():  # With several labels, one of them is "(none)".
            title = f"{truth} missed" if truth in scores.per_label else f"{guess} given wrongly"
        count = scores.confusion.get(truth, {}).get(guess, 0)
        return Texts(title, scored.in_cell(truth, guess, limit) if scored else [], counted(count, "text"))


class ConfidenceView(View):
    BINDINGS = [
        Binding("a", "adopt", "Adopt", tooltip="Make the run abstain below this threshold from now on"),
        Binding("p", "precision", "Precision", tooltip="Choose the thresholds that give a precision"),
        Binding("m", "min_familiarity", "Familiarity", tooltip="The threshold on similarity to the training texts"),
        Binding("m", "min_confidence", "Confidence", tooltip="The threshold on confidence"),
    ]

    def compose(self) -> ComposeResult:
        yield Panel(id="reliability")
        with Vertical(id="thresholds"):
            yield Figures[ThresholdResult]("min_confidence").add_class("-active")
            yield Figures[ThresholdResult]("min_familiarity", "Abstain below a familiarity")

    def load(self, summary: "Summary") -> None:
        self.summary = summary
        missing, plot = _UNSCORED if summary.predictions else WITHOUT_TEXTS, self.query_one(Panel)
        remark = f"◂ ideal · error {percent(summary.scores.calibration_error)}" if summary.scores else ""
        if summary.bins:
            plot.present(partial(reliability_plot, summary.bins), "Accuracy by confidence", remark)
        else:
            plot.say(missing, "Accuracy by confidence", remark)
        target = summary.predictions and summary.predictions.policy.target
        title = "Abstain below a confidence" + (f", ● for {100 * target.target:g} %" if target else "")
        self.query_one("#min_confidence", Listing).retitle(title)
        for listing in self.query(Listing):
            thresholds = [threshold for threshold in summary.thresholds if threshold.setting == listing.id]
            own = next((index for index, threshold in enumerate(thresholds) if threshold.current), 0)
            listing.show(
                thresholds,
                lambda width, palette: threshold_columns(palette),
                words=lambda threshold: f"{threshold.value:.2f}",
                empty=missing,
                cursor=own,
            )

    def action_adopt(self) -> None:
        from topotext.app.tui.dialogs.routing import adopt_threshold

        if (chosen := self.listing.current) and not chosen.current:
            self.change_run(lambda app, summary: adopt_threshold(app, summary, chosen))
        else:
            self.notify("Move to a threshold other than the run's own, which has a ●.")

    action_min_confidence = action_min_familiarity = View.action_other

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != self.listing.id

    def texts(self, limit: int) -> Texts | None:
        threshold, tuning = self.listing.current, self.summary.tuning
        if not (threshold and tuning):
            return None
        which = "out-of-fold" if tuning.scored_by == "out of fold" else "validation"
        title = f"Abstained on: {threshold.caught + threshold.lost:,} of {counted(len(tuning.rows), f'{which} text')}"
        value = f"{threshold.value:.0f}" if is_off(threshold) else f"{threshold.value:.2f}"
        flag = (
            "this run's threshold"
            if threshold.current
            else f"a adopts it, or predict --{threshold.setting.replace('_', '-')} {value}"
        )
        return Texts(title, tuning.abstained_on(threshold, limit), flag)
