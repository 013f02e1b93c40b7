"""What a run keeps of its fitted models: their calibration, weights, stored answers and scores."""

import math
import time
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from topotext.engine.devices import peak_memory
from topotext.engine.inference.protocol import HasTopics, Model
from topotext.engine.jobs.agreement import kept_from_student
from topotext.engine.jobs.run_rows import RawPredictions, RunRows
from topotext.engine.jobs.score_scope import unscored_labels
from topotext.engine.jobs.teacher_labels import TeacherLabels
from topotext.engine.records.datasets import FAIR
from topotext.engine.records.events import Epoch, Saved
from topotext.engine.records.models import State
from topotext.engine.records.scores import FEWEST_TEXTS, Metrics, ScoredBy, Scores
from topotext.engine.runs import folder, weights
from topotext.engine.runs.folder import Run
from topotext.engine.runs.share_answered import share_answered
from topotext.engine.runs.stored_policy import follow_settings
from topotext.engine.runs.weights import Answers
from topotext.engine.scoring import metrics
from topotext.engine.scoring.basis import count_origins, is_random, scoring_rows
from topotext.engine.scoring.calibration import after_refit, default_min_familiarity, fit_policy
from topotext.engine.scoring.policy import NeighbourIndex, Policy
from topotext.engine.scoring.router import Router
from topotext.engine.training.learning_curve import doubling_gain
from topotext.engine.training.protocol import EstimatesShares, SelfCalibrating, TrainableModel, Transductive
from topotext.engine.training.reporter import Reporter

# How many training and unlabelled rows keep their answers, for nearest texts and review.
KEPT_TRAINING_ROWS = 20_000
KEPT_UNLABELLED_ROWS = 5_000
_FAMILIARITY_ROWS = 1_000


class Results:
    def __init__(self, run: Run, rows: RunRows, taught: TeacherLabels, reporter: Reporter, began: float) -> None:
        self.run, self.rows, self.taught, self.reporter, self.began = run, rows, taught, reporter, began
        self.settings, self.manifest = run.settings(), run.manifest()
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

    @cached_property
    def kept_out(self) -> set[int]:
        is_student = self.settings.teacher_folder
        return kept_from_student(self.rows.on("unlabelled"), self.settings.seed) if is_student else set()

    @property
    def named_shares(self) -> dict[str, float] | None:
        return None if self.shares is None else dict(zip(self.rows.task.labels, self.shares.tolist(), strict=True))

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
        self.run.file(folder.METRICS).unlink(missing_ok=True)  # A resumed run's are of the weights that it stopped at.
        weights.write_model(self.run, state, self.policy, index)
        self.reporter.emit(Saved(*self.reporter.weights_from))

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
        if own := sorted({*rows.sample(train, KEPT_TRAINING_ROWS), *held_out.indices.tolist()}):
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
            # The curves are the frozen member's, and do not say what tuning would make of more labels.
            doubling_gain=None if self.details.get("tuned_share") else doubling_gain(self.curves),
            shares=self.named_shares,
            teacher=self.taught.reliability,
            unscored=unscored_labels(self.rows.task.labels, self.test or self.validation),
        )
        router = Router(self.policy, self.rows.task.labels)
        answered = share_answered(self.rows.all, weights.read_answers(self.run), router, record)
        self.run.write(folder.METRICS, replace(record, answered=answered))
        for message in follow_settings(self.run):
            self.reporter.notice("precision", message)
