"""Texts drawn at random, beside the labels' shares and their intervals."""

from functools import partial

from topotext.app.drawing.sample import share_lines
from topotext.app.tui.widgets.label.texts import TextsView
from topotext.engine.records.datasets import ENOUGH
from topotext.engine.scoring.tally import tally_shares


class SampleView(TextsView):
    """It hides which label the model prefers, since agreeing with a guess would flatter the model's score."""

    hint = f"Label {ENOUGH} or more of these random texts, for fair scores and shares. t trains."
    hides_guess = True

    def _draw_counts(self) -> None:
        sample = self.session.sample()
        shares = tally_shares(sample.rows, self.session.names)
        title = f"Shares in the sample of {len(sample.rows):,}"
        if sample.uncounted:
            remark = f"{sample.uncounted:,} more count once the skipped are answered: ctrl+r"
        elif not sample.covers_all:
            remark = f"{sample.behind:,} newer rows to go"
        else:
            widest = max((each.interval[1] - each.interval[0] for each in shares), default=0)
            remark = f"95 % intervals, up to {100 * widest:.0f} points wide" * bool(shares)
        if shares:
            self._counts.present(partial(share_lines, shares), title, remark)
        else:
            words = "Each label's share appears here, with an interval that narrows as you answer."
            self._counts.say(words, title, remark)

    def _nothing_left(self) -> str:
        return "No more texts are ready to be drawn. t trains, and ctrl+r looks again, also at those that you skipped."
