"""What will be sent to a teacher, and what came of it."""

from collections import Counter

from topotext.app.drawing.figures import percent
from topotext.engine.teacher.asking import Asked, Plan
from topotext.engine.teacher.client import Teacher
from topotext.engine.teacher.naming import Naming
from topotext.engine.teacher.prompts import TEXT_LENGTH
from topotext.engine.wording import counted


def plan_sentence(plan: Plan, teacher: Teacher) -> str:
    asked = {each.text for each in plan.texts}
    further = sum(text not in asked for text, _ in plan.examples.values())
    words = f"This sends {counted(len(plan.texts) + further, 'text')} {destination(teacher)}"
    if plan.examples:
        words += f": {len(plan.texts):,} to be labelled, and {len(plan.examples):,} as examples, with people's labels"
        words += f" ({len(plan.examples) - further:,} as both)" * (further < len(plan.examples))
    words += f". With them go {_labels(plan.labels)}."
    if long := sum(len(each.text) > TEXT_LENGTH for each in plan.texts):
        words += f" Of {counted(long, 'long text')}, only the first {TEXT_LENGTH:,} characters go."
    return words + f" Saved already, and not asked again: {plan.saved.cached:,}." * bool(plan.saved.cached)


def naming_sentence(naming: Naming, teacher: Teacher) -> str:
    texts = counted(sum(len(texts) for _, texts in naming.unnamed.values()), "text")
    labels = _labels(dict.fromkeys(naming.labels, "") if naming.can_invent else naming.labels)
    words = f"This sends {texts} {destination(teacher)}: the typical ones of {counted(len(naming.unnamed), 'group')}"
    return f"{words}, with each group's words{f' and {labels}' * bool(naming.labels)}."


def tokens(done: Asked) -> str:
    return f"{done.tokens_in:,} tokens in, {done.tokens_out:,} out" if done.tokens_in or done.tokens_out else ""


def asked_sentence(done: Asked, model: str, noun: str = "text") -> str:
    words = f"Asked {model} about {counted(done.asked, noun)}" + f" ({tokens(done)})" * bool(tokens(done))
    words += f". {done.cached:,} had a saved answer" * bool(done.cached) + "."
    if done.agreement is not None:
        words += f" It agrees with people on {done.agreed:,} of {done.compared:,} ({percent(done.agreement, 0)})."
    return words


def failure_notes(done: Asked) -> list[str]:
    common = "; ".join(f"for {count:,}, {problem}" for problem, count in Counter(done.problems).most_common(3))
    return [f"{done.failed:,} got no label: {common}{'; …' if len(done.problems) > 3 else '.'}"] * bool(done.failed)


def destination(teacher: Teacher) -> str:
    address = teacher.address
    how = ", on this machine" if address.is_loopback else ", unencrypted" * address.shown.startswith("http:")
    return f"to {teacher.model} at {address}{how}"


def _labels(labels: dict[str, str]) -> str:
    return f"the names{' and descriptions' * any(labels.values())} of {counted(len(labels), 'label')}"
