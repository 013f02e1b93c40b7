"""Changing a run's thresholds, precision target and rules.

Each change is shown before it is made, and its function says whether it was.
"""

import asyncio

from rich.text import Text

from topotext.app.drawing.confidence import describe_threshold
from topotext.app.drawing.routing import effect_in_words
from topotext.app.tui.dialogs.choose import Choose
from topotext.app.tui.dialogs.confirm import Confirm
from topotext.app.tui.dialogs.pick_labels import new_label_option
from topotext.app.tui.dialogs.prompt import ask_line
from topotext.app.tui.state import ExplorerApp
from topotext.engine.errors import InputError
from topotext.engine.jobs.policy_changes import adopt, change_rules, preview_precision, withdraw_target
from topotext.engine.records.review import PolicyPart, ThresholdResult
from topotext.engine.review.summary import Summary
from topotext.engine.scoring.target_wording import doubts, target_in_words
from topotext.engine.tables.cells import label_key
from topotext.engine.wording import quoted


class PickRuleLabel(Choose[str]):
    placeholder = "Type to filter, or to name a new label"

    def matching(self, typed: str) -> list[tuple[Text, str]]:
        found, name = super().matching(typed), typed.strip()
        is_new = name and all(label_key(label) != label_key(name) for _, label in found)
        return [*found, (new_label_option(name, self.app.palette), name)] if is_new else found


async def add_rule(app: ExplorerApp, summary: Summary) -> bool:
    question = "A text with this word or phrase gets the rule's label, whatever the model says."
    if not (phrase := await ask_line(app, "Add a rule", question)):
        return False
    known = (*summary.manifest.labels, *(part.label for part in summary.policy if part.label))
    options = [(label, label) for label in dict.fromkeys(summary.renamed(known) or ())]
    if not (label := await app.push_screen_wait(PickRuleLabel(f"Label for {quoted(phrase)}", options))):
        return False
    change = await asyncio.to_thread(change_rules, summary.run, label, [phrase], dry_run=True)
    question = f"{quoted(phrase)} gives {quoted(label)}. {effect_in_words(change, removed=False)}"
    if not await app.push_screen_wait(Confirm("Add this rule?", question, "Add", destructive=False)):
        return False
    await asyncio.to_thread(change_rules, summary.run, label, [phrase])
    return True


async def withdraw(app: ExplorerApp, summary: Summary, part: PolicyPart) -> bool:
    run, later = summary.run, "Later trainings will not have it."
    if part.precision:
        question = f"{summary.manifest.name} goes back to its default threshold. " * part.in_run + later
        if accepted := await app.push_screen_wait(Confirm("Withdraw the precision target?", question, "Withdraw")):
            await asyncio.to_thread(withdraw_target, run)
        return accepted
    change = await asyncio.to_thread(change_rules, run, part.label, [part.phrase], remove=True, dry_run=True)
    question = f"{quoted(part.phrase)} gives {quoted(part.label)}. {effect_in_words(change, removed=True)} {later}"
    if accepted := await app.push_screen_wait(Confirm("Withdraw this rule?", question, "Withdraw")):
        await asyncio.to_thread(change_rules, run, part.label, [part.phrase], remove=True)
    return accepted


async def adopt_threshold(app: ExplorerApp, summary: Summary, chosen: ThresholdResult) -> bool:
    own = next(each for each in summary.thresholds if each.current and each.setting == chosen.setting)
    question = f"From now on {summary.manifest.name} will {describe_threshold(chosen)}."
    question += f" Until now it would {describe_threshold(own)}."
    if chosen.setting == "min_confidence" and any(part.precision for part in summary.policy):
        question += " The precision target is withdrawn, for later trainings too."
    if accepted := await app.push_screen_wait(Confirm("Adopt this threshold?", question, "Adopt", destructive=False)):
        await asyncio.to_thread(adopt, summary.run, **{chosen.setting: chosen.value})
        app.tell(f"The run will now {describe_threshold(chosen)}.", title="Threshold adopted")
    return accepted


async def set_precision(app: ExplorerApp, summary: Summary) -> bool:
    own = f"{100 * (summary.settings.precision or 0.95):g}"
    if not (typed := await ask_line(app, "Precision target", "Of 100 answers, how many must be right?", own)):
        return False
    precision = _fraction(typed)
    target = (await asyncio.to_thread(preview_precision, summary.run, precision)).target
    assert target
    question = " ".join([target_in_words(target), *doubts(target, bool(summary.settings.teacher_folder))])
    if not await app.push_screen_wait(Confirm("Adopt this target?", question, "Adopt", destructive=False)):
        return False
    await asyncio.to_thread(adopt, summary.run, precision)
    app.tell(target_in_words(target), title="Target adopted")
    return True


def _fraction(typed: str) -> float:
    """From 95, 95 %, 97,5 or 0.95."""
    try:
        number = float(typed.replace("%", "").replace(",", "."))
    except ValueError:
        number = 0
    if not 0 < number < 100:
        raise InputError("Invalid precision", f"It cannot be {quoted(typed)}.", "Give a number under 100, such as 95.")
    return number if number < 1 else round(number / 100, 8)
