"""The rules and the precision target that a project or a file keeps for every training, until they are withdrawn.

Each rule, and the target, is a named value beside the data's label edits, and a withdrawal is the value None. A project
and its files are one piece of work, in which the newest value of a name holds. A run's settings have its own copy.
"""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from topotext.engine.errors import TopotextError
from topotext.engine.migrations.policies import policy_of_runs
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.lookup import layouts
from topotext.engine.projects.renames import apply_renames
from topotext.engine.projects.stored_values import StoredValue, read_values, write_values
from topotext.engine.records.datasets import Finding, Split
from topotext.engine.runs.folder import SETTINGS, Run
from topotext.engine.runs.store import list_runs
from topotext.engine.scoring.rules import Rule, folded
from topotext.engine.scoring.target_wording import policy_in_words
from topotext.engine.settings import Settings
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.project_table import is_project

_TARGET = "precision"
_RULE = "rule:"

_Values = dict[str, Any]
"""A rule's value is its label, its phrase, and the time at which the label had that name."""


class KeptPolicy:
    """That of the work which `sources` belong to. The `runs` add whatever the work has never had or withdrawn."""

    def __init__(self, sources: Iterable[str], runs: Iterable[Run] = ()) -> None:
        work = work_of(given := [*filter(None, sources)])
        stored: list[tuple[str, StoredValue]] = []
        renames = []
        for source in work:
            # Another file's damaged edits are no reason to stop.
            with suppress(*[TopotextError] * (source not in given)):
                stored += read_values(source).items()
                renames += LabelEdits(source).renames()
        self._renames = sorted(set(renames), key=lambda rename: rename.time)
        self.values: _Values = {name: value for run in runs for name, value in _values_of(run).items()}
        self.values |= policy_of_runs(_runs_on(work), _TARGET)
        stored.sort(key=lambda item: item[1].time)
        self._stored = {name: each.value for name, each in stored if name == _TARGET or name.startswith(_RULE)}
        self.values |= self._stored

    @classmethod
    def of(cls, *runs: Run, also: str = "") -> "KeptPolicy":
        """Where their own copies differ, the last run's counts."""
        return cls([also, *(source for run in runs for source in _sources(run.settings()))], runs)

    @property
    def precision(self) -> float | None:
        return self.values.get(_TARGET)

    def rules(self, labels: Sequence[str]) -> tuple[Rule, ...]:
        """For a model with these labels."""
        rules = (value for name, value in self.values.items() if value and name != _TARGET)
        named = cache(partial(self.name_among, labels))
        return tuple(Rule(named(label, since), phrase) for label, phrase, since in rules)

    def name_among(self, labels: Sequence[str], label: str, since: float = math.inf) -> str:
        """What a label, as named at that time, is called among labels from before or after its renames."""
        now, last = self._renamed(label, since), label_key(self._renamed(label))
        same = (each for each in labels if label_key(each) == label_key(now))
        return next(chain(same, (each for each in labels if label_key(self._renamed(each)) == last)), now)

    def lacking_in(self, run: Run) -> tuple[list[Rule], float | None]:
        """The rules that the run does not have, and the target if its own is lower."""
        settings, manifest = run.settings(), run.manifest()

        def key(label: str, phrase: str) -> tuple[str, str]:
            return label_key(self._renamed(label, manifest.created)), folded(phrase)

        own = {key(*rule) for rule in settings.rules or ()}
        rules = [rule for rule in self.rules(manifest.labels) if key(*rule) not in own]
        return rules, self.precision if (settings.precision or 0) < (self.precision or 0) else None

    def store_in(self, source: str) -> None:
        """So that it outlives the runs that held it, and goes with a copy of a project."""
        stored = self._stored
        if is_project(source):
            stored = {name: each.value for name, each in read_values(source).items()}
        _write(source, {name: value for name, value in self.values.items() if stored.get(name, ...) != value})

    def _renamed(self, label: str, since: float = 0.0) -> str:
        return (apply_renames((label,), [each for each in self._renames if each.time > since]) or (label,))[0]


def with_kept_policy(split: Split, settings: Settings) -> tuple[Split, Settings]:
    """For a new training: its settings with the data's policy, and its split with notices that say so.

    Rules and a target that the settings have of their own are kept with the data from now on.
    """
    kept, notices = KeptPolicy(_sources(settings)), []
    rules, precision = kept.rules(split.labels), kept.precision
    given = [Rule(kept.name_among(split.labels, label), phrase) for label, phrase in settings.rules or ()]
    new_rules = [rule for rule in given if rule not in rules]
    new_target = settings.precision if settings.precision != precision else None
    if new_rules or new_target:
        kept.values |= _rule_values(new_rules, time.time()) | ({_TARGET: new_target} if new_target else {})
        replaced = f", in place of {100 * precision:g} %" if new_target and precision else ""
        notices.append(f"Later trainings on {split.name} keep {policy_in_words(new_rules, new_target)}{replaced}.")
    try:
        if kept.values:
            kept.store_in(settings.data)
    except TopotextError as error:  # Such as a project that is read-only.
        notices = [f"The routing policy could not be stored with {split.name}. {error.cause}"]

    now = kept.rules(split.labels)
    rules, precision = tuple(rule for rule in rules if rule in now), None if new_target else precision
    if not settings.edits:
        own = {folded(phrase) for _, phrase in settings.rules or ()}
        left = [rule for rule in rules if folded(rule.phrase) not in own], None if settings.precision else precision
        notices += [f"Left out {policy_in_words(*left)}, with the label edits."] * any(left)
    else:
        if precision and settings.min_confidence is not None and not settings.precision:
            notices.append(f"In this run alone, min_confidence replaces {policy_in_words((), precision)}.")
            precision = None
        if rules or precision:
            commands = ["`topotext runs rule`"] * bool(rules) + ["`topotext runs threshold`"] * bool(precision)
            how = f"To withdraw, use Review's Policy view, or {' or '.join(commands)} with --remove."
            notices.append(f"Kept {policy_in_words(rules, precision)} from earlier work on {split.name}. {how}")
        settings = replace(settings, rules=now or None, precision=new_target or precision)
    return replace(split, notices=(*split.notices, *(Finding("policy", each) for each in notices))), settings


def settings_to_repeat(run: Run) -> Settings:
    """The run's settings, with the policy as it stands today in place of the one that it was given."""
    settings, manifest = run.settings(), run.manifest()
    if not _home_of(run):
        return settings
    kept = KeptPolicy.of(run)
    rules, precision = kept.rules(manifest.labels), kept.precision
    if not settings.edits:  # It inherits nothing, but what was withdrawn stays so.
        own = {folded(phrase) for _, phrase in settings.rules or ()}
        rules, precision = tuple(rule for rule in rules if folded(rule.phrase) in own), settings.precision and precision
    confidence = None if precision else settings.min_confidence
    return replace(settings, rules=rules or None, precision=precision, min_confidence=confidence)


def without_kept_policy(settings: Settings) -> Settings:
    """An earlier run's settings, less the parts of the policy that their data has kept or withdrawn.

    They may wait in a form while the policy changes, and the training then takes it from the data.
    """
    try:
        kept = KeptPolicy(_sources(settings))
    except TopotextError:  # The training will say what is wrong with the data.
        return settings
    decided = {name for name, value in kept.values.items() if settings.edits or value is None}
    rules = tuple(rule for rule in settings.rules or () if _RULE + folded(rule[1]) not in decided)
    precision = None if _TARGET in decided else settings.precision
    confidence = None if kept.precision else settings.min_confidence
    return replace(settings, rules=rules or None, precision=precision, min_confidence=confidence)


def catch_up(run: Run) -> None:
    """Give an unfinished run the policy as it stands today. It keeps a confidence that it has in a target's place."""
    settings, today = run.settings(), settings_to_repeat(run)
    today = today if settings.min_confidence is None else replace(settings, rules=today.rules)
    if today != settings:
        run.write_settings(today)


def keep_rules(run: Run, rules: Iterable[Rule], withdrawn: bool = False) -> None:
    values = _rule_values(rules, run.manifest().created)
    _keep(run, dict.fromkeys(values) if withdrawn else values)


def keep_target(run: Run, precision: float | None) -> None:
    _keep(run, {_TARGET: precision})


def keep_before_deleting(run: Run) -> None:
    """A run of an earlier release may be all that holds its data's policy."""
    with suppress(TopotextError):
        if _values_of(run) and (source := _home_of(run)):
            KeptPolicy([source]).store_in(source)


def _keep(run: Run, values: _Values) -> None:
    if source := _home_of(run):
        KeptPolicy([source]).store_in(source)
        _write(source, values)


def _write(source: str, values: _Values) -> None:
    if values and (Path(source).is_file() or not is_project(source)):
        write_values(source, values)


def _home_of(run: Run) -> str:
    """Nothing for a benchmark's trial, or a run from Python."""
    return run.settings().data if run.manifest().benchmark is None else ""


def _sources(settings: Settings) -> tuple[str, ...]:
    return settings.data, *settings.more_data


def work_of(sources: Sequence[str]) -> list[str]:
    """With the projects that they are in, and those projects' files."""
    work = list(sources)
    for path, layout in layouts():
        if not {str(path), *layout.files}.isdisjoint(sources):
            work += [str(path), *layout.files]
    return list(dict.fromkeys(work))


def _rule_values(rules: Iterable[tuple[str, str]], named_at: float) -> _Values:
    return {_RULE + folded(phrase): [label, phrase, named_at] for label, phrase in rules}


def _values_of(run: Run) -> _Values:
    settings = run.settings()
    target = {_TARGET: settings.precision} if settings.precision else {}
    return _rule_values(settings.rules or (), run.manifest().created) | target


def _runs_on(work: Sequence[str]) -> Iterator[tuple[Settings, _Values, float]]:
    for run, manifest in reversed(list_runs()):
        with suppress(TopotextError, OSError):
            if manifest.benchmark is None and (settings := run.settings()).data in work:
                yield settings, _values_of(run), run.file(SETTINGS).stat().st_mtime
