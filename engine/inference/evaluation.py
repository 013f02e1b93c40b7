"""Scoring a saved run, on its own test split or on other data."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from topotext.engine.chunks import chunks
from topotext.engine.errors import InputError
from topotext.engine.inference.fallback import Fallback, Pair
from topotext.engine.inference.predictor import Predictor
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import has_draws, with_origins
from topotext.engine.records.datasets import FAIR, Finding, Row
from topotext.engine.records.events import Report
from topotext.engine.records.routing import FallbackScores
from topotext.engine.records.scores import ScoredBy, Scores
from topotext.engine.runs import weights
from topotext.engine.runs.folder import Run
from topotext.engine.scoring import metrics
from topotext.engine.scoring.basis import HOW_TO_SCORE, scoring_rows
from topotext.engine.scoring.router import Route
from topotext.engine.settings import ReadOptions
from topotext.engine.tables.cells import label_key, number_key
from topotext.engine.tables.copies import plain_form
from topotext.engine.tables.datasets import load_alike, usual_reading
from topotext.engine.tables.findings import ROWS_NAMED, unscorable_test
from topotext.engine.tables.project_table import is_project
from topotext.engine.wording import counted, counted_rows, listing, quoted

_TEXTS_PER_STEP = 512


class Evaluator:
    def __init__(
        self,
        run: Run,
        device: str = "auto",
        min_confidence: float | None = None,
        min_familiarity: float | None = None,
        report: Report | None = None,
        fallback: Fallback | None = None,
    ) -> None:
        self.run, self.device, self.report, self.fallback = run, device, report, fallback
        self.manifest = run.manifest()
        self.task = self.manifest.task()
        self.policy = weights.read_policy(run).with_thresholds(min_confidence, min_familiarity)
        self.findings: list[Finding] = []

    def on_own_split(self) -> Scores:
        """From the predictions stored in training where there are some, which needs no model."""
        rows, answers = self.run.rows(), weights.read_answers(self.run)
        split = "train" if self.manifest.out_of_fold else "test"
        scored_by: ScoredBy = "out of fold" if self.manifest.out_of_fold else "test split"
        if self.fallback:
            return self._pair_on_own_split(rows)
        if answers:
            answers = answers.where(answers.held_out & np.array([rows[at].split == split for at in answers.rows]))
            answers = answers.where(np.array(scoring_rows([rows[at] for at in answers.rows]), np.int64))
        if answers and len(answers.rows):
            scored = [rows[at] for at in answers.rows]
            scores = metrics.score(
                scored, answers.probabilities, answers.familiarity, self.policy, self.task, scored_by
            )
            stored = self.run.metrics()
            return replace(scores, branches=stored.test.branches if stored and stored.test else {})
        test = [row for row in rows if row.split == "test"]
        if scored := [test[at] for at in scoring_rows(test)]:
            return self._score(scored, "test split")
        advice = "Give a labelled file as DATA." + f" Or: {HOW_TO_SCORE}" * any(row.origin not in FAIR for row in rows)
        raise InputError("Nothing to score", f"{self.manifest.name} holds no test rows.", advice)

    def _pair_on_own_split(self, rows: list[Row]) -> Scores:
        test = [row for row in rows if row.split == "test"]
        fresh = self._not_learnt(test, self.run.settings().data)
        if scored := [fresh[at] for at in scoring_rows(fresh)]:
            return replace(self._score(scored, "test split"), left_out=len(test) - len(fresh))
        cause = f"{self.manifest.name} holds no test rows that are new to both it and its fallback."
        raise InputError("Nothing to score", cause, "Give a labelled file as DATA.")

    def _not_learnt(self, rows: Sequence[Row], source: str) -> list[Row]:
        """Those of `source` that neither the run nor its fallback trained on."""
        seen, seen_keys = set(), set()
        for run in [self.run, *(held[:1] if self.fallback and (held := self.fallback.held) else ())]:
            settings = run.settings()
            learnt = [row for row in run.rows() if row.split in settings.training_splits]
            seen |= {plain_form(row.text) for row in learnt}
            seen_keys |= {row.key for row in learnt if row.key is not None and source == settings.data}
        return [row for row in rows if plain_form(row.text) not in seen and row.key not in seen_keys]

    def on_data(self, data: str, options: ReadOptions) -> Scores:
        """The labels that may score, less those of texts that the run trained on. Doubts go to `findings`."""
        settings = self.run.settings()
        dataset = load_alike(data, options, usual_reading(settings, data), self.report)
        edits = LabelEdits(dataset.source)
        if is_project(dataset.source) or has_draws(edits):  # Most of a project's labels are edits, as a sample's are.
            dataset = with_origins(dataset, edits)
        if dataset.multi_label and not self.task.multi_label and any(len(r.labels or ()) > 1 for r in dataset.rows):
            raise InputError("Several labels", f"{dataset.name} has several labels a text, and the run gives one.")
        self.findings = list(dataset.findings)
        labelled = [row for row in dataset.rows if row.labels is not None and row.text]
        spelling = self._spellings({label for row in labelled for label in row.labels or ()})
        if hidden := unscorable_test(labelled):
            test = {label for row in labelled if row.split == "test" for label in row.labels or ()}
            if not any(spelling[label] in self.task.labels for label in test):
                self.findings += hidden
                labelled = [row for row in labelled if row.split != "test"]
        fresh = [
            replace(row, labels=tuple(spelling[label] for label in row.labels or ()))
            for row in self._not_learnt(labelled, dataset.source)
        ]
        if not fresh:
            who = "The run or its fallback" if self.fallback else "The run"
            cause = f"{who} trained on every text of {dataset.name} that can be scored."
            cause = cause if labelled else f"{dataset.name} has no labelled rows."
            reasons = [each.message for each in self.findings if each.kind in ("label_column", "unseen_label")]
            raise InputError(
                "Nothing to score", " ".join([cause, *reasons]), "Give labelled texts that it has not seen."
            )
        if not (scored := [fresh[at] for at in scoring_rows(fresh)]):
            cause = f"The labels of {dataset.name} that the run has not trained on were given in bulk or by a model."
            raise InputError("Nothing to score", cause, "Label a random sample: `topotext labels sample` draws one.")
        self._note_unknown_labels(scored)
        return replace(self._score(scored, "file"), left_out=len(labelled) - len(fresh))

    def _spellings(self, labels: set[str]) -> dict[str, str]:
        """The run's spelling of each label. `1` and `1.0` are one, unless the run or the file tells them apart."""
        known = self.task.labels
        by_key = {label_key(label): label for label in known} | {label: label for label in known}
        spelling = {label: by_key.get(label) or by_key.get(label_key(label), label) for label in labels}
        by_number = {number_key(label): label for label in known}
        if len(by_number) < len(known) or len(set(map(number_key, labels))) < len(labels):
            return spelling
        numbers = {label: own for label in sorted(labels) if (own := by_number.get(number_key(label), label)) != label}
        if numbers:
            label, own = next(iter(numbers.items()))
            message = (
                f"{quoted(label)} in the file and {quoted(own)} in the run may be one label, and are scored as one."
            )
            message += f" The same goes for {counted(len(numbers) - 1, 'more pair')} of numbers." * (len(numbers) > 1)
            self.findings.append(Finding("similar_labels", message))
        return spelling | numbers

    def _note_unknown_labels(self, rows: Sequence[Row]) -> None:
        unknown = {label for row in rows for label in row.labels or ()}.difference(self.task.labels)
        if lines := [row.line for row in rows if unknown.intersection(row.labels or ())]:
            message = (
                f"The run has no label {listing([quoted(label) for label in sorted(unknown)], conjunction='or')}, "
                f"which makes an error of {counted_rows(lines)}. "
                f"Its labels are {listing([quoted(label) for label in self.task.labels])}."
            )
            self.findings.append(Finding("unseen_label", message, tuple(lines[:ROWS_NAMED])))

    def _score(self, rows: Sequence[Row], scored_by: ScoredBy) -> Scores:
        predictor, texts = Predictor.load(self.run, self.device), [row.text for row in rows]
        if self.fallback:
            pair = Pair.of(dataclasses.replace(predictor, policy=self.policy), self.fallback)
            return self._score_pair(pair, rows, scored_by)
        parts = map(predictor.probabilities, chunks(texts, _TEXTS_PER_STEP, self.report, "score"))
        probabilities, familiarity = map(np.concatenate, zip(*parts, strict=True))
        return metrics.score(rows, probabilities, familiarity, self.policy, self.task, scored_by)

    def _score_pair(self, pair: Pair, rows: Sequence[Row], scored_by: ScoredBy) -> Scores:
        routes, probabilities, right_alone, passed, answered = [], [], 0, 0, 0
        for chunk in chunks(rows, _TEXTS_PER_STEP, self.report, "score"):
            own = pair.own_answers([row.text for row in chunk])
            for row, mine, each in zip(chunk, own, pair.completed(own), strict=True):
                routes.append(Route(each.guess, each.confidence, each.reason, each.parent, each.rule))
                probabilities.append(np.fromiter(each.probabilities.values(), float))
                right_alone += set(mine.guess) == set(row.labels or ())
                passed, answered = passed + pair.passes_on(mine), answered + (each.answered_by == "fallback")
        fallback = FallbackScores(
            name=pair.fallback.model.name,
            share=passed / len(rows),
            unanswered=passed - answered,
            accuracy_alone=right_alone / len(rows),
        )
        scores = metrics.score_routes(rows, routes, np.array(probabilities), pair.router, scored_by)
        return replace(scores, fallback=fallback)
