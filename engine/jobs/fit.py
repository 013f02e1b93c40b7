"""A run from its rows to its scores: its folds, its final fit, and its notices."""

import statistics
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from topotext.engine import registry
from topotext.engine.devices import choose_device
from topotext.engine.errors import InputError
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.agreement import plan_fallback
from topotext.engine.jobs.results import KEPT_TRAINING_ROWS, KEPT_UNLABELLED_ROWS, Results
from topotext.engine.jobs.run_rows import RawPredictions, RunRows
from topotext.engine.jobs.score_scope import scope_notices
from topotext.engine.jobs.suitability import data_notices
from topotext.engine.jobs.teacher_labels import TeacherLabels
from topotext.engine.jobs.tuning_advice import tuning_advice
from topotext.engine.processes import worker_command
from topotext.engine.randomness import own_generator
from topotext.engine.records.datasets import FAIR
from topotext.engine.records.events import Ended, Saved, Started
from topotext.engine.records.models import TrainingData
from topotext.engine.records.scores import FEWEST_TEXTS
from topotext.engine.runs import folder
from topotext.engine.runs.eventlog import Follower
from topotext.engine.runs.folder import Run
from topotext.engine.runs.history import History
from topotext.engine.runs.store import find_run
from topotext.engine.scoring.basis import BESIDE_A_TEACHER, NO_SCORE, is_random
from topotext.engine.scoring.policy import NeighbourIndex
from topotext.engine.training.checkpoints import Checkpoints
from topotext.engine.training.distributed import ProcessGroup, process_group
from topotext.engine.training.loop import TUNED_WEIGHTS, Later, Trainer
from topotext.engine.training.notices import chance_notices
from topotext.engine.training.protocol import TrainableModel, Transductive
from topotext.engine.training.reporter import Reporter, Stopped


def train_run(run: Run, began: float | None = None) -> None:
    """Train the run in this process, carrying on from its checkpoints if it has any."""
    checkpoints = Checkpoints(run.file(folder.CHECKPOINTS))
    if _tuned_every_fold(run):
        checkpoints.clear()  # The second fold's would be taken for the final fit's.
    saved = History(run).saved
    run.events.cut_back(checkpoints.log_size())
    run.file(folder.ANSWERS).unlink(missing_ok=True)
    job = _Job(run, (began or time.time()) - _seconds_worked(run))
    command = worker_command("workers.distributed", str(run.path))
    try:
        with own_generator(job.model_class), process_group(job.settings.processes, job.device, command) as job.group:
            job.train(saved)
    except Stopped:
        job.results.write_metrics()
        run.events.append(Ended("stopped"))
    else:
        job.results.write_metrics()
        if job.settings.teacher_folder:
            plan_fallback(run, job.results.kept_out, job.device)
        run.events.append(Ended("finished"))
        checkpoints.clear()


def _tuned_every_fold(run: Run) -> bool:
    """Whether an earlier release began to. Its stages say nothing of the work that follows them."""
    stages = [curve.stage for curve in History(run).curves if not curve.is_learning_curve]
    return bool(stages and not stages[0].followed_by and run.manifest().out_of_fold and run.settings().tunes_once)


def _seconds_worked(run: Run) -> float:
    """By earlier workers, up to the checkpoint. Each began with a `Started` event."""
    events = Follower(run.events.path).poll()[0]
    return sum(later.time - earlier.time for earlier, later in pairwise(events) if not isinstance(later, Started))


def _medians(choices: Mapping[str, list[Any]]) -> dict[str, Any]:
    return {name: statistics.median_high(each) for name, each in choices.items()}


class _Job:
    def __init__(self, run: Run, began: float) -> None:
        self.settings, self.manifest = run.settings(), run.manifest()
        self.model_class = registry.training_class(self.settings)
        self.device = choose_device(self.settings.device, self.settings.suits_apple_gpu)
        self.reporter = Reporter(run)
        self.rows = RunRows(run, self.reporter, self.device)
        self.taught = TeacherLabels(run, self.rows, self.reporter, self.device)
        self.results = Results(run, self.rows, self.taught, self.reporter, began)
        self.group: ProcessGroup | None = None

    def train(self, saved: Saved | None) -> None:
        """`saved` is of the weights that an earlier worker left, which may be newer than its checkpoint."""
        results = self.results
        self.reporter.emit(Started(self.device))
        if saved and self.reporter.catching_up:
            self.reporter.emit(Saved(saved.fit, saved.stage, saved.epoch))
        for notice in self.manifest.notices:
            self.reporter.notice(notice.kind, notice.message)
        self.taught.drop_if_useless()
        train, validation = self.rows.on("train"), self.rows.on("validation")
        if self.manifest.out_of_fold:
            held_out, chosen, index, train = self.fit_folds(train)
        else:
            model, chosen = self.fit(train, validation, saves=True)
            with self.reporter.uninterrupted():
                index, held_out = results.validate_and_save(model, train, validation)
        if self.manifest.out_of_fold or (self.settings.refit and validation):
            before, train = len(train), train + validation
            model, _ = self.fit(train, [], "final fit", planned=chosen)
            with self.reporter.uninterrupted():
                earlier, index = index, self.rows.build_index(model, train)
                held_out = held_out.moved(earlier, index)
                results.save(model, train, index, held_out, growth=len(train) / before)
        unlabelled = sorted({*self.rows.sample(self.unlabelled, KEPT_UNLABELLED_ROWS), *results.kept_out})
        of_unlabelled = self.rows.predict_rows(model, index, unlabelled, "predict the unlabelled")
        results.admit_usual_texts(held_out, of_unlabelled)
        self.taught.weigh(held_out, results.held_out_policy)
        if self.manifest.out_of_fold:
            results.validation, results.test = None, results.score(held_out, results.held_out_policy, "out of fold")
            # With one text a label, a fold that lacks a label gets its text right by elimination.
            if results.test and all(each.support < 2 for each in results.test.per_label.values()):
                results.test = None
            if results.test and results.curves:
                self.judge_folds(held_out)
        if not (results.test or results.validation):
            self.reporter.notice("uncalibrated", NO_SCORE)
        for kind, message in data_notices(model, self.settings, self.rows.texts(index.rows.tolist())):
            self.reporter.notice(kind, message)
        results.predict_and_score(model, index, train, held_out, of_unlabelled)
        if advice := tuning_advice(self.settings, results.test or results.validation, self.rows.texts(train)):
            self.reporter.notice("tuning", advice)
        scores, teacher = results.test or results.validation, self.taught.reliability
        if scores and teacher and teacher.weight and not is_random(scores.rests_on):
            self.reporter.notice("teacher", BESIDE_A_TEACHER)
        task = self.rows.task
        shares = None if task.multi_label else results.named_shares
        for kind, message in scope_notices(task.labels, scores, shares):
            self.reporter.notice(kind, message)

    @cached_property
    def unlabelled(self) -> list[int]:
        """Those to learn from."""
        return [index for index in self.rows.on("unlabelled") if index not in self.results.kept_out]

    @property
    def encodings(self) -> int:
        """How many times a tuned model encodes a text once it is fitted. A test text is new to both its encoders."""
        counts = self.manifest.counts
        kept = min(counts["train"] + counts["validation"], KEPT_TRAINING_ROWS)
        return kept + min(counts["unlabelled"], KEPT_UNLABELLED_ROWS) + 2 * counts["test"] * self.settings.test

    def fit(
        self,
        train: list[int],
        validation: list[int],
        name: str = "",
        planned: Mapping[str, Any] | None = None,
        saves: bool = False,
        scored: bool = False,
        folds_left: int = 0,
    ) -> tuple[TrainableModel, dict[str, Any]]:
        """A model, and what validation chose for it. Only a run's first fit `saves` its best weights so far, since
        a later one half done is worse than the one before it."""
        rows, validation = self.rows, self.rows.learnable(validation)
        self.taught.correct(train)
        rows.prepare_for(train)
        unlabelled = rows.texts(self.unlabelled)
        taught = sum(rows.all[index].origin == "teacher" for index in train)
        data = TrainingData(
            rows.examples(train), rows.examples(validation), unlabelled, self.teacher_probabilities, taught
        )
        targets = data.validation.targets if validation else None
        trainer = Trainer(
            self.reporter,
            self.settings.seed,
            targets,
            name,
            planned or {},
            group=self.group,
            scored=scored,
            rows=validation,
            later=Later(folds_left, bool(validation) and (scored or self.settings.refit), self.encodings),
        )
        self.reporter.weights_from = name, "", 0
        with own_generator(self.model_class, self.settings.seed):
            model = self.model_class(self.settings, rows.task, self.device)
            if isinstance(model, Transductive):
                model.admit(rows.texts(rows.on("test")))
            if saves:
                trainer.save_best = lambda: self.results.validate_and_save(model, train, validation)
            model.fit(data, trainer)
        self.results.curves += [trainer.curve] * bool(trainer.curve)
        return model, trainer.chosen

    @cached_property
    def teacher_probabilities(self) -> np.ndarray | None:
        """The teacher's probabilities for the unlabelled rows."""
        if self.settings.teacher_folder is None:
            return None
        teacher = Predictor.load(find_run(str(self.settings.teacher_folder), needs_weights=True), self.device)
        if teacher.task != self.rows.task:
            raise InputError("Unsuitable teacher", "Its labels are not those of this data.", "Distil it afresh.")
        raw = self.rows.predict_rows(teacher.model, teacher.index, self.unlabelled, "ask the teacher")
        return teacher.policy.calibrate(raw.probabilities) if len(raw.indices) else raw.probabilities

    def fit_folds(self, labelled: list[int]) -> tuple[RawPredictions, dict[str, Any], NeighbourIndex, list[int]]:
        """Rows' predictions from models that never saw their labels, the median of what the folds chose, the last
        fold's index, and the rows in the order for the final fit.

        Folds that tune an encoder end as soon as there are enough rows to score, unless those are a random sample.
        """
        folds, parts = self.rows.folds(labelled, merge=self.settings.tunes_once), []
        one_may_do = self.settings.tunes_once and not self.rows.has_sample(labelled)
        choices: dict[str, list[Any]] = defaultdict(list)
        for number, (train, scored) in enumerate(folds, 1):
            validation = scored
            if self.settings.tunes_on_validation:  # Then the rows that it is scored on must not be what it tunes on.
                train, validation = self.rows.set_aside(train)
            name = f"fold {number}" if one_may_do else f"fold {number} of {len(folds)}"
            left = 0 if one_may_do else len(folds) - number
            planned = _medians(choices) if validation is scored else {}
            model, chosen = self.fit(train, validation, name, planned, number == 1, validation is scored, left)
            with self.reporter.uninterrupted():
                index, held_out = self.results.validate_and_save(model, train, scored)
            parts.append(held_out)
            tuned = chosen.pop(TUNED_WEIGHTS, None)  # A later fold must not start from weights that know its rows.
            for name, choice in chosen.items():
                choices[name].append(choice)
            if tuned and one_may_do and len(self.rows.scoring(RawPredictions.joined(parts)).indices) >= FEWEST_TEXTS:
                break
        if tuned:
            return RawPredictions.joined(parts), _medians(choices) | {TUNED_WEIGHTS: tuned}, index, train + scored
        return RawPredictions.joined(parts), _medians(choices), index, labelled

    def judge_folds(self, held_out: RawPredictions) -> None:
        held_out = held_out.where([at for at, row in enumerate(held_out.indices) if self.rows.all[row].origin in FAIR])
        targets = self.rows.examples(held_out.indices.tolist()).targets
        for kind, message in chance_notices(held_out.probabilities, targets, done=True):
            self.reporter.notice(kind, message)
