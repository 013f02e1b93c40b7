"""`topotext runs threshold`, `rule` and `report`: a run's routing policy."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option

from topotext.app.cli import options
from topotext.app.cli.output import answer, print_json, show, warn
from topotext.app.cli.progress import reporting
from topotext.app.drawing.routing import rule_effect, rule_table, threshold_table
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.runs import store
from topotext.engine.runs.folder import Run
from topotext.engine.scoring.target_wording import doubts, policy_in_words, target_in_words
from topotext.engine.wording import listing, quoted

if TYPE_CHECKING:
    from topotext.engine.jobs.policy_changes import RuleChange


def threshold(
    run: options.RunName,
    precision: Annotated[
        float | None, Option(metavar="P", help="Answer as many texts as can be with this share right, such as 0.95.")
    ] = None,
    min_confidence: options.MinConfidence = None,
    min_familiarity: options.MinFamiliarity = None,
    remove: Annotated[bool, options.switch("--remove", help="Withdraw the precision target.")] = False,
    json: options.Json = False,
) -> None:
    """Store a precision target, which later trainings keep, or thresholds. With no option, show the run's own."""
    from topotext.engine.jobs.policy_changes import adopt, withdraw_target
    from topotext.engine.runs.weights import read_policy

    found = store.find_run(run, needs_weights=True)
    if remove and precision is not None:
        raise InputError("Two requests", "--remove withdraws the target that --precision sets.", "Give only one.")
    if remove:
        withdraw_target(found)
    if (precision, min_confidence, min_familiarity) != (None, None, None):
        adopt(found, precision, min_confidence, min_familiarity)
    _say_what_it_lacks(found)
    manifest, policy = found.manifest(), read_policy(found)
    target, own = policy.target, dict(zip(manifest.labels, policy.label_thresholds, strict=False))
    if target:
        warn(*doubts(target, bool(found.settings().teacher_folder)))
    if json:
        record = {"name": manifest.name, "run": str(found.path), "label_thresholds": own}
        record |= {key: getattr(policy, key) for key in ("min_confidence", "min_familiarity", "min_parent_confidence")}
        figures = {"precision": target and target.precision, "coverage": target and target.coverage}
        print_json(record | figures | {"target": target and msgspec.structs.asdict(target)})
    elif target:
        show(f"{manifest.name}: {target_in_words(target)}", threshold_table(policy, own))
    else:
        shown = (
            f"min_confidence {round(policy.min_confidence, 3)} or min_familiarity {round(policy.min_familiarity, 3)}"
        )
        show(f"{manifest.name} abstains below {shown}.")


def rule(
    run: options.RunName,
    label: Annotated[str | None, Argument(metavar="LABEL", help="Any label. Leave it out to list the rules.")] = None,
    phrase: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Whole words, in any case. Repeat it for several rules.")
    ] = None,
    remove: Annotated[
        bool, options.switch("--remove", help="Withdraw the rule, or with no --phrase all of the label's.")
    ] = False,
    dry_run: Annotated[bool, options.switch("--dry-run", help="Show what would change, and store nothing.")] = False,
    json: options.Json = False,
) -> None:
    """Give a label to every text that has a phrase, whatever the model says. Later trainings keep the rule."""
    from topotext.engine.jobs.policy_changes import change_rules
    from topotext.engine.runs.weights import read_policy

    found = store.find_run(run, needs_weights=True)
    if label is None and (phrase or remove):
        raise InputError("No label", "A rule is for a label.", 'Try `runs rule RUN legal --phrase "ombudsman"`.')
    change = None if label is None else change_rules(found, label, phrase or [], remove, dry_run)
    rules = change.rules if change else read_policy(found).rules
    _say_what_it_lacks(found)
    if change and not remove and change.label not in found.manifest().labels:
        warn(f"The model has no label {quoted(change.label)}, so only rules will give it.")
    if json:
        print_json({"rules": [each._asdict() for each in rules]} | (_effect_record(change) if change else {}))
        return
    if change:
        show(rule_effect(change, remove))
    show("Nothing was stored." if change and dry_run else rule_table(rules))


def _say_what_it_lacks(run: Run) -> None:
    from topotext.engine.runs.kept_policy import KeptPolicy

    with suppress(TopotextError):  # The run's own policy can be shown whatever has become of its data.
        rules, precision = KeptPolicy.of(run).lacking_in(run)
        if rules or precision:
            named = f" ({listing([f'{quoted(phrase)} gives {quoted(label)}' for label, phrase in rules])})"
            warn(f"Its data keeps {policy_in_words(rules, precision)} that this run lacks{named * bool(rules)}.")


def _effect_record(change: "RuleChange") -> dict[str, object]:
    changed = [
        {"text": each.row.text, "labels": each.row.labels, "before": each.before.labels, "after": each.after.labels}
        for each in change.changed
    ]
    return {"matched": len(change.matched), "contradicted": len(change.contradicted), "changed": changed}


def report(
    run: options.RunName,
    file: Annotated[Path, Argument(metavar="FILE", help="The HTML page to write.")],
    with_texts: Annotated[bool, options.switch("--with-texts", help="Include examples of its mistakes.")] = False,
    data: Annotated[
        str | None,
        Option("--data", metavar="DATA", help="Count its labels. By default the run's own, if it has a random sample."),
    ] = None,
    by: options.By = None,
    every: options.Every = None,
    date_format: options.DateFormat = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Write one page, for a browser or for print, on the run's coverage and precision, and the labels' shares."""
    from topotext.app.report.page import report_page
    from topotext.engine.review.counting import count_for_report
    from topotext.engine.review.report import read_report
    from topotext.engine.runs.protected import check_replaceable, write_output

    found = store.find_run(run, needs_weights=True)
    check_replaceable(file, force, found)
    figures = read_report(found, with_texts)
    with reporting() as progress:
        counts = count_for_report(found, data, by or (), every, date_format, progress)
    write_output(file, report_page(figures, counts).encode(), force)
    if with_texts and not found.has_rows:
        warn("This run was exported without its texts, so the page has none.")
    answer(json, {"file": str(file.resolve()), "with_texts": with_texts and found.has_rows}, f"Wrote {file}.")
