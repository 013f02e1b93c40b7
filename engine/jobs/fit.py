"""A run from its rows to its scores: fit, calibrate, save, predict."""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace

from topotext.engine import registry
from topotext.engine.devices import choose_device, peak_memory
from topotext.engine.errors import InputError
from topotext.engine.inference.predictor import Predictor
from topotext.engine.inference.protocol import HasTopics, Model
from topotext.engine.jobs.agreement import kept_from_student, plan_fallback
from topotext.engine.jobs.run_rows import RawPredictions, RunRows
from topotext.engine.jobs.score_scope import scope_notices, unscored_labels
from topotext.engine.jobs.suitability import data_notices
from topotext.engine.jobs.teacher_labels import TeacherLabels
from topotext.engine.jobs.tuning_advice import tuning_advice
from topotext.engine.processes import worker_command
from topotext.engine.randomness import own_generator
from topotext.engine.records.datasets import FAIR
from topotext.engine.records.events import Ended, Epoch, Saved, Started
from topotext.engine.records.models import State, TrainingData
from topotext.engine.records.scores import FEWEST_TEXTS, Metrics, ScoredBy, Scores
from topotext.engine.runs import folder, weights
from topotext.engine.runs.eventlog import Follower
from topotext.engine.runs.folder import Run
from topotext.engine.runs.share_answered import share_answered
from topotext.engine.runs.store import find_run
from topotext.engine.runs.stored_policy import follow_settings
from topotext.engine.runs.weights import Answers
from topotext.engine.scoring import metrics
from topotext.engine.scoring.basis import BESIDE_A_TEACHER, NO_SCORE, count_origins, is_random, scoring_rows
from topotext.engine.scoring.calibration import after_refit, default_min_familiarity, fit_policy
from topotext.engine.scoring.policy import NeighbourIndex, Policy
from topotext.engine.scoring.router import Router
from topotext.engine.training.checkpoints import Checkpoints
from topotext.engine.training.distributed import ProcessGroup, process_group
from topotext.engine.training.learning_curve import doubling_gain
from topotext.engine.training.loop import Trainer
from topotext.engine.training.notices import chance_notices
from topotext.engine.training.protocol import EstimatesShares, SelfCalibrating, TrainableModel, Transductive
from topotext.engine.training.reporter import Reporter, Stopped

# How many training and unlabelled rows keep their answers, for nearest texts and review.
_KEPT_TRAINING_ROWS = 20_000
_KEPT_UNLABELLED_ROWS = 5_000
_FAMILIARITY_ROWS = 1_000


def train_run(run: Run, began: float | None = None) -> None:
    """Train the run in this process, carrying on from its checkpoints if it has any."""
    checkpoints = Checkpoints(run.file(folder.CHECKPOINTS))
    run.events.cut_back(checkpoints.log_size())
    run.file(folder.ANSWERS).unlink(missing_ok=True)
    job = _Job(run, (began or time.time()) - _seconds_worked(run))
    command = worker_command("workers.distributed", str(run.path))
    try:
        with own_generator(job.model_class), process_group(job.settings.processes, job.device, command) as job.group:
            job.train()
    except Stopped:
        job.write_metrics()
        run.events.append(Ended("stopped"))
    else:
        job.write_metrics()
        if job.settings.teacher_folder:
            plan_fallback(run, job.kept_out, job.device)
        run.events.append(Ended("finished"))
        checkpoints.clear()


def _seconds_worked(run: Run) -> float:
    """By earlier workers, up to the checkpoint. Each began with a `Started` event."""
    events = Follower(run.events.path).poll()[0]
    return sum(later.time - earlier.time for earlier, later in pairwise(events) if not isinstance(later, Started))


def _medians(choices: Mapping[str, list[Any]]) -> dict[str, Any]:
    return {name: statistics.median_high(each) for name, each in choices.items()}


class _Job:
    def __init__(self, run: Run, began: float) -> None:
        self.run, self.began = run, began
        self.settings, self.manifest = run.settings(), run.manifest()
        self.model_class = registry.training_class(self.settings)
        self.device = choose_device(self.settings.device, self.settings.suits_apple_gpu)
        self.reporter = Reporter(run)
        self.rows = RunRows(run, self.reporter, self.device)
        self.taught = TeacherLabels(run, self.rows, self.reporter, self.device)
        self.group: ProcessGroup | None = None
        self.policy: Policy | None = None
        """That of the saved model."""
        self.held_out_policy = Policy()
        """That of the earlier models which gave the held-out predictions. Only its temperature differs."""
        self.test: Scores | None = None
        self.validation: Scores | None = None
        self.details: dict[str, str | int | float] = {}
        self.transductive_accuracy: float | None = None
        self.test_seconds = 0.0
        self.shares: np.ndarray | None = None
        self.curves: list[list[Epoch]] = []

    def train(self) -> None:
        self.reporter.emit(Started(self.device))
        for notice in self.manifest.notices:
            self.reporter.notice(notice.kind, notice.message)
        self.taught.drop_if_useless()
        train, validation = self.rows.on("train"), self.rows.on("validation")
        if self.manifest.out_of_fold:
            held_out, chosen, index = self.fit_folds(train)
        else:
            model, chosen = self.fit(train, validation, saves=True)
            with self.reporter.uninterrupted():
                index, held_out = self.validate_and_save(model, train, validation)
        if self.manifest.out_of_fold or (self.settings.refit and validation):
            before, train = len(train), train + validation
            model, _ = self.fit(train, [], "final fit", planned=chosen)
            with self.reporter.uninterrupted():
                earlier, index = index, self.rows.build_index(model, train)
                held_out = held_out.moved(earlier, index)
                self.save(model, train, index, held_out, growth=len(train) / before)
        unlabelled = sorted({*self.rows.sample(self.unlabelled, _KEPT_UNLABELLED_ROWS), *self.kept_out})
        of_unlabelled = self.rows.predict_rows(model, index, unlabelled, "predict the unlabelled")
        self.admit_usual_texts(held_out, of_unlabelled)
        self.taught.weigh(held_out, self.held_out_policy)
        if self.manifest.out_of_fold:
            self.validation, self.test = None, self.score(held_out, self.held_out_policy, "out of fold")
            # With one text a label, a fold that lacks a label gets its text right by elimination.
            if self.test and all(each.support < 2 for each in self.test.per_label.values()):
                self.test = None
            if self.test and self.curves:
                self.judge_folds(held_out)
        if not (self.test or self.validation):
            self.reporter.notice("uncalibrated", NO_SCORE)
        for kind, message in data_notices(model, self.settings, self.rows.texts(index.rows.tolist())):
            self.reporter.notice(kind, message)
        self.predict_and_score(model, index, train, held_out, of_unlabelled)
        if advice := tuning_advice(self.settings, self.test or self.validation, self.rows.texts(train)):
            self.reporter.notice("tuning", advice)
        scores, teacher = self.test or self.validation, self.taught.reliability
        if scores and teacher and teacher.weight and not is_random(scores.rests_on):
            self.reporter.notice("teacher", BESIDE_A_TEACHER)
        task = self.rows.task
        shares = None if task.multi_label else self.named_shares
        for kind, message in scope_notices(task.labels, scores, shares):
            self.reporter.notice(kind, message)

    @cached_property
    def kept_out(self) -> set[int]:
        is_student = self.settings.teacher_folder
        return kept_from_student(self.rows.on("unlabelled"), self.settings.seed) if is_student else set()

    @cached_property
    def unlabelled(self) -> list[int]:
        """Those to learn from."""
        return [index for index in self.rows.on("unlabelled") if index not in self.kept_out]

    @property
    def named_shares(self) -> dict[str, float] | None:
        return None if self.shares is None else dict(zip(self.rows.task.labels, self.shares.tolist(), strict=True))

    def fit(
        self,
        train: list[int],
        validation: list[int],
        name: str = "",
        planned: Mapping[str, Any] | None = None,
        saves: bool = False,
        scored: bool = False,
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
        )
        with own_generator(self.model_class, self.settings.seed):
            model = self.model_class(self.settings, rows.task, self.device)
            if isinstance(model, Transductive):
                model.admit(rows.texts(rows.on("test")))
            if saves:
                trainer.save_best = lambda: self.validate_and_save(model, train, validation)
            model.fit(data, trainer)
        self.curves += [trainer.curve] * bool(trainer.curve)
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

    def fit_folds(self, labelled: list[int]) -> tuple[RawPredictions, dict[str, Any], NeighbourIndex]:
        """Each row's prediction from a model that never saw its label, the median of what the folds chose, and the
        last fold's index."""
        folds, parts = self.rows.folds(labelled), []
        choices: dict[str, list[Any]] = defaultdict(list)
        for number, (train, scored) in enumerate(folds, 1):
            validation = scored
            if self.settings.tunes_on_validation:  # Then the rows that it is scored on must not be what it tunes on.
                train, validation = self.rows.set_aside(train)
            name, planned = f"fold {number} of {len(folds)}", _medians(choices) if validation is scored else {}
            model, chosen = self.fit(train, validation, name, planned, saves=number == 1, scored=validation is scored)
            with self.reporter.uninterrupted():
                index, held_out = self.validate_and_save(model, train, scored)
            parts.append(held_out)
            for name, choice in chosen.items():
                choices[name].append(choice)
        return RawPredictions.joined(parts), _medians(choices), index

    def judge_folds(self, held_out: RawPredictions) -> None:
        held_out = held_out.where([at for at, row in enumerate(held_out.indices) if self.rows.all[row].origin in FAIR])
        targets = self.rows.examples(held_out.indices.tolist()).targets
        for kind, message in chance_notices(held_out.probabilities, targets, done=True):
            self.reporter.notice(kind, message)

    def validate_and_save(
        self, model: TrainableModel, train: list[int], validation: list[int]
    ) -> tuple[NeighbourIndex, RawPredictions]:
        index = self.rows.build_index(model, train)
        held_out = self.rows.without_own_labels(self.rows.predict_rows(model, index, validation, "validate"), train)
        self.save(model, train, index, held_out)
        return index, held_out

    def save(
        self,
        model: TrainableModel,
        train: list[int],
        index: NeighbourIndex,
        held_out: RawPredictions,
        growth: float = 1,
    ) -> None:
        """Calibrate on the held-out predictions, and put the model in the run folder."""
        held_out = self.rows.scoring(held_out)
        targets = self.rows.examples(held_out.indices.tolist()).targets
        spread, growth = (model.temperature_spread, 1) if isinstance(model, SelfCalibrating) else (math.inf, growth)
        if len(targets) >= FEWEST_TEXTS and any(self.rows.all[index].origin not in FAIR for index in train):
            spread = math.inf  # The model has calibrated itself on labels that agree with it too well.
        familiarity = held_out.familiarity
        if not len(targets):
            sample = self.rows.sample(index.rows.tolist(), _FAMILIARITY_ROWS)
            familiarity = self.rows.predict_rows(model, index, sample, "index", own=True).familiarity
        self.shares = model.shares if isinstance(model, EstimatesShares) else None
        # A random sample has the real mix of labels already.
        mix = None if is_random(count_origins([self.rows.all[index] for index in held_out.indices])) else self.shares
        self.held_out_policy = fit_policy(held_out.probabilities, targets, familiarity, self.settings, spread, mix)
        if self.rows.name_only() and self.settings.min_confidence is None:
            # No held-out text says how confident the model usually is of such a label.
            self.held_out_policy = replace(self.held_out_policy, min_confidence=0.0)
        self.policy = after_refit(self.held_out_policy, growth)
        self.details, self.validation = model.details(), self.score(held_out, self.held_out_policy, "validation split")
        if isinstance(model, HasTopics):
            topics = [replace(each, typical=tuple(train[at] for at in each.typical)) for each in model.topics()]
            self.run.write(folder.TOPICS, topics)
        state = model.state()
        state = State(state.arrays, state.values | self.rows.preparation.as_values())
        weights.write_model(self.run, state, self.policy, index)
        self.reporter.emit(Saved())

    def admit_usual_texts(self, held_out: RawPredictions, unlabelled: RawPredictions) -> None:
        """Lower the threshold on familiarity to that of the unlabelled texts, where the labelled ones are no guide.

        Texts that were picked as typical are far more alike than usual. And where a label has only its name, the
        unlabelled texts are among those that a text is compared with.
        """
        origins = count_origins([self.rows.all[index] for index in self.rows.scoring(held_out).indices])
        is_guide = [*origins] in (["random"], ["file"]) and not self.rows.name_only()
        threshold = default_min_familiarity(unlabelled.familiarity)
        assert self.policy
        if is_guide or self.settings.min_familiarity is not None or len(unlabelled.indices) < FEWEST_TEXTS:
            return
        if threshold is not None and threshold < self.policy.min_familiarity:
            self.policy = self.policy.with_thresholds(None, threshold)
            self.held_out_policy = self.held_out_policy.with_thresholds(None, threshold)
            self.validation = self.score(held_out, self.held_out_policy, "validation split")
            weights.write_policy(self.run, self.policy)

    def predict_and_score(
        self,
        model: Model,
        index: NeighbourIndex,
        train: list[int],
        held_out: RawPredictions,
        unlabelled: RawPredictions,
    ) -> None:
        """Score the test split, and keep the predictions that review needs."""
        assert self.policy
        rows, parts = self.rows, []
        if own := sorted({*rows.sample(train, _KEPT_TRAINING_ROWS), *held_out.indices.tolist()}):
            trained_on = rows.predict_rows(model, index, own, "index").answers(self.policy, held_out=False)
            parts.append(held_out.replacing(trained_on, self.held_out_policy))
        if len(unlabelled.indices):
            parts.append(unlabelled.answers(self.policy))
            if self.settings.teacher_folder:  # A student is far more confident of the texts that it was taught.
                parts[-1].held_out[:] = np.isin(unlabelled.indices, list(self.kept_out))
        began = time.time()
        if self.settings.test and (test := rows.on("test")):
            scored = rows.predict_rows(model, index, test, "score")
            if not self.manifest.out_of_fold:  # The few rows that a project keeps for comparisons would be noise.
                self.test = self.score(scored, self.policy, "test split")
            parts.append(scored.answers(self.policy))
            fair = scoring_rows([rows.all[index] for index in test])
            if fair and isinstance(model, Transductive) and (inside := model.admitted_probabilities()) is not None:
                self.transductive_accuracy = metrics.curve_accuracy(inside[fair], rows.examples(test).targets[fair])
        self.test_seconds = time.time() - began
        if parts:
            weights.write_answers(self.run, Answers.joined(parts))

    def score(self, raw: RawPredictions, policy: Policy, scored_by: ScoredBy) -> Scores | None:
        raw = self.rows.scoring(raw)
        if not len(raw.indices):
            return None
        rows, task = [self.rows.all[index] for index in raw.indices], self.rows.task
        calibrated, targets = policy.calibrate(raw.probabilities), metrics.targets_of(rows, task)
        scores = metrics.score(rows, calibrated, raw.familiarity, policy, task, scored_by)
        return replace(scores, branches={k: metrics.curve_accuracy(p, targets) for k, p in raw.branches.items()})

    def write_metrics(self) -> None:
        if self.policy is None:
            return
        # The teacher has trained on the validation rows, which would flatter its student there.
        learned_from_teacher = self.settings.teacher_folder and self.manifest.counts["unlabelled"]
        record = Metrics(
            test=self.test if self.settings.test else None,
            validation=None if learned_from_teacher else self.validation,
            transductive_accuracy=self.transductive_accuracy,
            min_confidence=self.policy.min_confidence,
            min_familiarity=self.policy.min_familiarity,
            seconds=time.time() - self.began,
            test_seconds=self.test_seconds,
            peak_memory=peak_memory(),
            details=self.details,
            doubling_gain=doubling_gain(self.curves),
            shares=self.named_shares,
            teacher=self.taught.reliability,
            unscored=unscored_labels(self.rows.task.labels, self.test or self.validation),
        )
        router = Router(self.policy, self.rows.task.labels)
        answered = share_answered(self.rows.all, weights.read_answers(self.run), router, record)
        self.run.write(folder.METRICS, replace(record, answered=answered))
        for message in follow_settings(self.run):
            self.reporter.notice("precision", message)
