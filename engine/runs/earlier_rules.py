"""Rules carry over to the next run on the same data, which would otherwise drop them unnoticed."""

from contextlib import suppress

from msgspec.structs import replace

from topotext.engine.errors import TopotextError
from topotext.engine.labels.edits import LabelEdits
from topotext.engine.records.datasets import Finding, Split
from topotext.engine.runs.store import list_runs
from topotext.engine.settings import Settings
from topotext.engine.wording import counted


def with_earlier_rules(split: Split, settings: Settings) -> tuple[Split, Settings]:
    """Settings with no word on rules get those of the newest run that has one. A renamed label's rules follow it."""
    if not settings.edits:
        return split, settings
    rules = settings.rules
    for run, manifest in list_runs() if rules is None else ():
        with suppress(TopotextError):
            if manifest.data == split.name and (earlier := run.settings()).data == settings.data:
                rules = earlier.rules
        if rules:
            message = (
                f"Kept {counted(len(rules), 'rule')} from {manifest.name}. `topotext runs rule` lists and removes them."
            )
            split = replace(split, notices=(*split.notices, Finding("rules", message)))
        if rules is not None:
            break
    if rules:
        edits = LabelEdits(settings.data)
        renamed = {label: edits.renamed((label,)) for label, _ in rules if label not in split.labels}
        rules = tuple(((renamed.get(label) or (label,))[0], phrase) for label, phrase in rules)
    return split, replace(settings, rules=rules)
