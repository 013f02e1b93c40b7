"""Whether new texts differ from those that a run learned from.

Each share of the new texts (abstained on, unfamiliar, and given each label) is compared with the same share of the
run's held-out texts by Fisher's exact test, which allows for the sampling error of both.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from topotext.engine import presets
from topotext.engine.chunks import bounded_chunks
from topotext.engine.errors import InputError
from topotext.engine.inference.predictor import Predictor
from topotext.engine.labelling.groups import find_groups
from topotext.engine.records.datasets import Row
from topotext.engine.records.drift import Drift, Share
from topotext.engine.records.events import Report
from topotext.engine.records.groups import Group
from topotext.engine.records.predictions import Reason
from topotext.engine.records.scores import Metrics
from topotext.engine.runs.folder import Run
from topotext.engine.runs.store import own_data
from topotext.engine.runs.weights import read_held_out
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.significance import fisher_tails
from topotext.engine.settings import ReadOptions, Settings
from topotext.engine.tables.columns import find_text_columns
from topotext.engine.tables.copies import text_key
from topotext.engine.tables.datasets import locate
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.row_parser import row_text
from topotext.engine.topology.tokens import clean_text
from topotext.engine.topology.vocabulary import NO_LANGUAGE, languages
from topotext.engine.wording import counted

SIGNIFICANCE = 0.01
"""The chance of a false alarm, over all of the tests together."""
SMALLEST_CHANGE = 0.02
"""With enough texts any difference is significant, so one below this does not count."""
MOST_GROUPED = 20_000
_FEW_TEXTS = 200
_BACKGROUND_TEXTS = 2_000
_CHUNK_ROWS, _CHUNK_CHARACTERS = 256, 1_000_000


@dataclass
class _Counts:
    labels: np.ndarray
    texts: int = 0
    abstained: int = 0
    unfamiliar: int = 0

    def add(self, reasons: list[Reason | None], labels: np.ndarray) -> None:
        self.labels += labels
        self.texts += len(reasons)
        self.abstained += len(reasons) - reasons.count(None)
        self.unfamiliar += reasons.count("unfamiliar")


@dataclass
class _NewTexts:
    counts: _Counts
    blank: int = 0
    left_out: int = 0
    unfamiliar: list[Row] = field(default_factory=list)
    vectors: list[np.ndarray] = field(default_factory=list)
    familiar: list[str] = field(default_factory=list)


class DriftDetector:
    def __init__(self, run: Run, predictor: Predictor) -> None:
        self._predictor, self._settings = predictor, run.settings()
        self._expected, self._from_scores = _expected_counts(run, predictor.policy)
        # The unlabelled texts are among the held-out ones too, so they would be compared with themselves.
        learnt = {*self._settings.training_splits, "unlabelled"}
        self._trained_on = {text_key(row.text) for row in run.rows() if row.split in learnt}

    def on_data(self, data: str, options: ReadOptions, report: Report | None = None) -> tuple[Drift, dict[int, str]]:
        """For a file of any size, with or without labels: the comparison, and the text of each row in its groups."""
        table = open_table(locate(data, report), options, any_size=True)
        columns = find_text_columns(table, options, self._settings.text_column)

        def rows() -> Iterator[Row]:
            return (Row(row_text(table, line, cells, columns).strip(), line=line) for line, cells in table.scan())

        # A training text is more familiar than any new one, so it would hide a change.
        new = self._answer(rows(), self._trained_on, report)
        if none_new := new.left_out and not new.counts.texts:
            new = self._answer(rows(), set(), report)
        drift = self._compare(new, table.name)
        drift.notices.extend(finding.message for finding in table.findings + table.scan_findings())
        if none_new:
            drift.notices.append("The run trained on every one of these texts, so they say nothing about new ones.")
        return drift, {row.line: row.text for row in new.unfamiliar}

    def _answer(self, rows: Iterable[Row], leave_out: set[int], report: Report | None) -> _NewTexts:
        predictor, policy = self._predictor, self._predictor.policy
        new = _NewTexts(_Counts(np.zeros(len(predictor.task.labels), int)))
        for chunk in bounded_chunks(rows, _CHUNK_ROWS, _CHUNK_CHARACTERS, lambda row: len(row.text)):
            if report:
                report("compare", new.counts.texts + new.blank + new.left_out, 0, "texts")
            filled = [row for row in chunk if clean_text(row.text)]
            kept = [row for row in filled if text_key(row.text) not in leave_out]
            new.blank += len(chunk) - len(filled)
            new.left_out += len(filled) - len(kept)
            for indices, output in predictor.outputs([row.text for row in kept]):
                probabilities = policy.calibrate(output.probabilities)
                familiarity = predictor.index.familiarity(output.vectors, output.unknown, output.closeness)
                reasons = policy.reasons(policy.confidence(probabilities), familiarity, probabilities.argmax(1))
                new.counts.add(reasons, policy.chosen(probabilities).sum(0))
                for index, reason, vector in zip(indices, reasons, output.vectors, strict=True):
                    if reason == "unfamiliar" and len(new.unfamiliar) < MOST_GROUPED:
                        new.unfamiliar.append(kept[index])
                        new.vectors.append(vector.copy())
                    elif reason is None and len(new.familiar) < _BACKGROUND_TEXTS:
                        new.familiar.append(kept[index].text)
        return new

    def _compare(self, new: _NewTexts, name: str) -> Drift:
        now, then, labels = new.counts, self._expected, self._predictor.task.labels
        if not now.texts:
            raise InputError("Nothing to compare", f"{name} has no texts.", "Check the file, or --text-column.")

        def tested(count: int, expected: int, correction: int, two_sided: bool = False) -> Share:
            share, expected_share = count / now.texts, expected / then.texts
            lower, higher = fisher_tails(count, now.texts, expected, then.texts)
            p_value = min(1.0, correction * (2 * min(lower, higher) if two_sided else higher))
            changed = p_value < SIGNIFICANCE and abs(share - expected_share) >= SMALLEST_CHANGE
            return Share(share, expected_share, p_value, changed)

        # Bonferroni's correction: a third of the significance for each kind of share, and the labels divide theirs.
        pairs = list(zip(labels, now.labels.tolist(), then.labels.tolist(), strict=True))
        if self._from_scores:
            tests = {"abstained": tested(now.abstained, then.abstained, 1)}
            mix = {label: Share(count / now.texts, expected / then.texts) for label, count, expected in pairs}
        else:
            tests = {kind: tested(getattr(now, kind), getattr(then, kind), 3) for kind in ("abstained", "unfamiliar")}
            mix = {label: tested(count, expected, 3 * len(labels), two_sided=True) for label, count, expected in pairs}
        by_change = sorted(mix.items(), key=lambda item: (not item[1].changed, -abs(item[1].share - item[1].expected)))
        return Drift(
            changed=any(each.changed for each in (*tests.values(), *mix.values())),
            abstained=tests["abstained"].share,
            expected_abstained=tests["abstained"].expected,
            tests=tests,
            labels=dict(by_change),
            groups=self._groups(new),
            texts=now.texts,
            held_out_texts=then.texts,
            blank=new.blank,
            left_out=new.left_out,
            notices=list(self._notices(new)),
        )

    def _groups(self, new: _NewTexts) -> list[Group]:
        main_text, language = self._predictor.preparation.main_text, self._settings.language
        rows = [replace(row, text=main_text(row.text)) for row in new.unfamiliar]
        background = list(map(main_text, new.familiar))
        known = language if language in languages() else NO_LANGUAGE
        return find_groups(rows, np.array(new.vectors), language=known, background=background)

    def _notices(self, new: _NewTexts) -> Iterator[str]:
        if self._from_scores:
            yield "This run stores only its scores, so only the share abstained on is tested. Export it again for more."
        if self._expected.texts < _FEW_TEXTS:
            yield f"The run has only {counted(self._expected.texts, 'held-out text')}, so only a large change can show."
        if new.counts.texts < _FEW_TEXTS:
            yield f"With only {counted(new.counts.texts, 'new text')}, only a large change can show."
        if new.counts.unfamiliar > MOST_GROUPED:
            yield f"The groups hold the first {MOST_GROUPED:,} of {new.counts.unfamiliar:,} unfamiliar texts."


def labelling_settings(run: Run, new_file: Path, options: ReadOptions) -> Settings:
    """For labelling the texts of `new_file` and training on them, together with the run's own data if that is here."""
    settings, source = run.settings(), str(new_file.resolve())
    if own_data(run):
        return replace(settings, unlabelled=source) if source != settings.data else settings
    manifest = run.manifest()
    names = [": ".join(filter(None, (label, manifest.descriptions.get(label)))) for label in manifest.labels]
    return presets.resolve(options.given() | {"data": source, "label": names})


def _expected_counts(run: Run, policy: Policy) -> tuple[_Counts, bool]:
    """Those of the held-out texts, and whether they had to be taken from the run's scores, as for an older export."""
    labels, metrics = run.manifest().labels, run.metrics()
    if (held_out := read_held_out(run)) and len(held_out.confidence):
        counts = _Counts(np.zeros(len(labels), int))
        reasons = policy.reasons(held_out.confidence, held_out.familiarity, held_out.likeliest)
        counts.add(reasons, held_out.label_counts)
        return counts, False
    if not metrics or not (scores := metrics.scores):
        cause = f"{run.manifest().name} has no held-out texts to compare with."
        raise InputError("Cannot test for drift", cause, "Let it finish, or train it with more texts.")
    if not all(map(math.isclose, _thresholds(policy), _thresholds(metrics))):
        cause = "This run stores only its scores, which hold for the thresholds that it was trained with."
        raise InputError("Cannot test for drift", cause, "Use those thresholds, or export the run again.")
    support = [scores.per_label[label].support if label in scores.per_label else 0 for label in labels]
    return _Counts(np.array(support), scores.rows, round((1 - scores.coverage) * scores.rows)), True


def _thresholds(holder: Policy | Metrics) -> tuple[float, float]:
    return holder.min_confidence, holder.min_familiarity
