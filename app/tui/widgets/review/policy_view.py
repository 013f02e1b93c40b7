"""The precision target and the rules: the run's own, and those that its data keeps for the next training."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding

from topotext.app.drawing.policy import policy_columns
from topotext.app.tui.widgets.review.views import FRAME, Figures, Texts, View
from topotext.engine.records.review import PolicyPart
from topotext.engine.wording import quoted

if TYPE_CHECKING:
    from topotext.engine.review.summary import Summary

_EMPTY = "No rules and no precision target. a adds a rule, which gives a label to every text with a phrase."


class PolicyView(View):
    BINDINGS = [
        Binding("a", "add_rule", "Add a rule", tooltip="Give a label to every text that has a phrase"),
        Binding("p", "precision", "Precision", tooltip="Choose the thresholds that give a precision"),
        Binding("x", "withdraw", "Withdraw", tooltip="Take this out of the run, and out of later trainings"),
    ]

    def compose(self) -> ComposeResult:
        yield Figures[PolicyPart]("parts", "Routing policy").add_class("-active")

    def load(self, summary: "Summary") -> None:
        self.summary = summary
        self.listing.show(
            summary.policy,
            lambda width, palette: policy_columns(summary.policy, width, palette),
            words=lambda part: f"{part.phrase} {part.label}",
            empty=_EMPTY,
        )

    @property
    def lines_needed(self) -> int | None:
        return len(self.summary.policy) + FRAME if self.summary.policy else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "withdraw" or bool(self.listing.items)

    def action_add_rule(self) -> None:
        from topotext.app.tui.dialogs.routing import add_rule

        self.change_run(add_rule)

    def action_withdraw(self) -> None:
        from topotext.app.tui.dialogs.routing import withdraw

        part = self.listing.current
        assert part
        self.change_run(lambda app, summary: withdraw(app, summary, part))

    def texts(self, limit: int) -> Texts | None:
        part, scored, tuning = self.listing.current, self.summary.scored, self.summary.tuning
        if part is None:
            return None
        if part.phrase:
            return Texts(
                f"Held-out texts with {quoted(part.phrase)}", scored.with_phrase(part.phrase, limit) if scored else []
            )
        own = next((each for each in self.summary.thresholds if each.current), None)
        return Texts("Held-out texts that it abstains on", tuning.abstained_on(own, limit) if tuning and own else [])
