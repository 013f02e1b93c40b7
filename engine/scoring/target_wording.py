"""What a precision target has come to, in the sentences that the commands, Review and the report share."""

import math
from collections.abc import Sized

from topotext.engine.records.routing import PrecisionTarget
from topotext.engine.scoring.basis import HOW_TO_SCORE, basis_in_words
from topotext.engine.wording import counted, listing, quoted


def policy_in_words(rules: Sized, precision: float | None) -> str:
    target = f"the precision target of {100 * precision:g} %" if precision else ""
    return " and ".join(filter(None, [counted(len(rules), "rule") if len(rules) else "", target]))


def target_in_words(target: PrecisionTarget) -> str:
    wanted, rows = f"{100 * target.target:g} %", counted(target.rows, "held-out answer")
    low, high = (f"{100 * end:.0f}" for end in target.coverage_interval)
    parents = f", and another {100 * target.parent_coverage:.0f} % of texts get only a parent label"
    basis = basis_in_words(target.rests_on)
    claim = f"shown, with 90 % confidence, by {rows}" if target.shown else "its aim"
    return (
        f"A precision of {wanted} is {claim}. Its coverage is about {100 * target.coverage:.0f} % "
        f"(95 % interval {low} to {high}){parents if target.parent_coverage else ''}."
    ) + f" This rests on {basis}." * bool(basis)


def doubts(target: PrecisionTarget, distilled: bool = False) -> list[str]:
    """Where the held-out answers fall short of showing it."""
    wanted, rows = f"{100 * target.target:g} %", counted(target.rows, "held-out answer")
    if not target.rows:
        return [f"No label may score this run, so nothing can show a precision of {wanted}. {HOW_TO_SCORE}"]
    more = f"{counted(int(float(f'{target.rows_needed or 0:.2g}')), 'more labelled text')}, held out from training"
    more += f", above all of {quoted(target.scarce_label)}" if target.scarce_label else ""
    if target.precision is None and target.rows_needed is None:
        cause = f"No threshold gives a precision of {wanted}: even the most confident of {rows} are too often wrong."
        return [f"{cause} Lower the target, or fix labels and add more."]
    if target.precision is None:
        return [f"With {rows}, no threshold can be chosen for a precision of {wanted}. It takes at least {more}."]
    sentences = []
    if not target.interval:
        sentences.append(f"{wanted} was never tested for this run. Setting the target again tests it.")
    elif not target.shown:
        low, high = math.floor(1000 * target.interval[0]) / 10, math.ceil(1000 * target.interval[1]) / 10
        sentences.append(
            f"{wanted} is not yet confirmed: {rows} put the precision between {low:g} and {high:g} % "
            f"(90 % interval).{f' About {more}, may show it.' if target.rows_needed else ''}"
        )
    if target.unchecked:
        labels = listing([quoted(label) for label in target.unchecked], conjunction="or")
        sentences.append(f"No held-out text has the label {labels}, so the target may not hold there.")
    if distilled:
        sentences.append(
            "Its teacher trained on those held-out texts. Check the precision with `evaluate` on new ones."
        )
    return sentences
