"""What a count rests on and what it found, in the same words for the terminal, the report and the workbook."""

from topotext.engine.records.counts import Breakdown, Counts, Difference
from topotext.engine.wording import counted, quoted

UNCHECKED = "unchecked"
HOW_TO_CHECK = "To check them, label a random sample: `topotext labels sample`, or Sample on the Label screen."


def basis(counts: Counts) -> str:
    texts = f"{counted(counts.whole.rows, 'text')} of {counts.data}"
    several = " A text can have several labels, so the shares need not add up." * counts.multi_label
    if not counts.checked:
        return f"Unchecked: these are the model's own answers for {texts}, and their shares may be far off.{several}"
    if counts.whole.sampled == counts.whole.rows:
        return f"Shares of the labels that all {texts} have, with 95 % intervals for other texts like them.{several}"
    sample = f"{counts.whole.sampled:,} that a person labelled"
    return f"Shares of {texts}, with 95 % intervals, from the model and a random sample of {sample}.{several}"


def findings(counts: Counts, breakdown: Breakdown) -> list[str]:
    """A first sentence, and then one for each difference."""
    by, allowing = breakdown.by.name, f"allowing for {counted(counts.comparisons, 'comparison')}"
    if not counts.checked:
        return [f"With no random sample, no difference by {by} can be told from chance or from the model's errors."]
    if len(breakdown.periods or breakdown.segments) < 2:
        return [f"There is only one {breakdown.by.every or f'value of {by}'}, so nothing is compared."]
    if not breakdown.comparisons:
        return [f"Too few rows are sampled to compare the shares by {by}."]
    if not breakdown.differences:
        return [f"No difference by {by} is larger than chance, {allowing}. A larger sample may show some."]
    return [f"Larger than chance, {allowing}:", *(_sentence(each, breakdown) for each in breakdown.differences)]


def _sentence(difference: Difference, breakdown: Breakdown) -> str:
    own, other = (f"{100 * share:.0f} %" for share in (difference.share, difference.other_share))
    label, every = quoted(difference.label), breakdown.by.every
    period = f"the week of {difference.by}" if every == "week" else difference.by
    if difference.kind == "trend":
        verb = "rose" if difference.share > difference.other_share else "fell"
        return f"{label} {verb} from {other} before {period} to {own} from then on."
    if every:
        return f"{label} is {own} {'on' if every == 'day' else 'in'} {period}, and {other} at other times."
    return f"{label} is {own} where {difference.column} is {quoted(difference.by)}, and {other} elsewhere."
