"""A run from its rows to its scores: fit, calibrate, save, answer."""

import statistics
import time
from collections.abc import Mapping, Sequence
from functools import partial

import msgspec
import numpy as np
import torch

from topotext.engine.models import registry
from topotext.engine.models.protocol import Examples, HasTopics, Model, Task, TrainingData, Transductive
from topotext.engine.records.events import Ended, Saved, Started
from topotext.engine.records.rows import Side
from topotext.engine.records.scores import Metrics, ScoredBy, Scores
from topotext.engine.runs import folder, weights
from topotext.engine.runs.folder import Run
from topotext.engine.runs.weights import Answers
from topotext.engine.training import metrics
from topotext.engine.training.calibration import fit_policy
from topotext.engine.training.checkpoints import Checkpoints
from topotext.engine.training.devices import choose_device, peak_memory
from topotext.engine.training.loop import Trainer
from topotext.engine.training.policy import MEMORY_ROWS, Memory, Policy
from topotext.engine.training.readings import Held, read_rows
from topotext.engine.training.reporter import Reporter, Stopped
from topotext.engine.training.suitability import data_notices

# How many training and unlabelled rows keep their answers, for nearest texts and review.
_KEPT_TRAINING_ROWS = 100_000
_KEPT_UNLABELLED_ROWS = 5_000


def train_run(run: Run, began: float | None = None) -> None:
    """Train the run in this process, carrying on from its checkpoints if it has any."""
    checkpoints = Checkpoints(run.file(folder.CHECKPOINTS))
    run.events.cut_back(checkpoints.log_size())
    run.file(folder.ANSWERS).unlink(missing_ok=True)
    job = _Job(run, began or time.time())
    try:
        job.train()
    except Stopped:
        job.write_metrics()
        run.events.append(Ended("stopped"))
    else:
        job.write_metrics()
        checkpoints.clear()
        run.events.append(Ended("finished"))


class _Job:
    def __init__(self, run: Run, began: float) -> None:
        self.run, self.began = run, began
        self.settings, self.manifest, self.rows = run.settings(), run.manifest(), run.rows()
        self.task = Task(self.manifest.labels, self.manifest.multi_label)
        self.device = choose_device(self.settings.device)
        self.reporter = Reporter(run)
        self.policy: Policy | None = None
        self.scores: dict[Side, Scores] = {}
        self.details: dict[str, str | int | float] = {}
        self.transductive_accuracy: float | None = None
        self.test_seconds = 0.0

    def train(self) -> None:
        self.reporter.emit(Started(self.device))
        for notice in self.manifest.notices:
            self.reporter.notice(notice.kind, notice.message)
        train, validation = self.side("train"), self.side("validation")
        if self.manifest.out_of_fold:
            held, planned = self.fit_folds(train)
            model = self.fit(train, [], "final fit", planned)[0]
        else:
            model, planned = self.fit(train, validation)
            held = self.hold(model, self.remember(model, train), validation)
            if self.settings.refit and validation:
                self.save(model, train, held)
                train = train + validation
                model = self.fit(train, [], "final fit", planned)[0]
        memory = self.save(model, train, held)
        for kind, message in data_notices(model, self.settings, [self.rows[at].text for at in memory.rows]):
            self.reporter.notice(kind, message)
        self.answer(model, memory, train, held)

    def side(self, side: Side) -> list[int]:
        return [place for place, row in enumerate(self.rows) if row.side == side]

    def examples(self, places: Sequence[int]) -> Examples:
        rows = [self.rows[place] for place in places]
        return Examples([row.text for row in rows], metrics.targets_of(rows, self.task))

    def sample(self, places: Sequence[int], most: int) -> list[int]:
        if len(places) <= most:
            return list(places)
        return sorted(np.random.default_rng(self.settings.seed).choice(places, most, replace=False).tolist())

    def fit(
        self, train: list[int], validation: list[int], name: str = "", planned: Mapping[str, int] | None = None
    ) -> tuple[Model, dict[str, int]]:
        """A model, and the epoch that it kept in each stage."""
        validation = self.learnable(validation)
        torch.manual_seed(self.settings.seed)
        model = registry.entry(self.settings.model).model_class()(self.settings, self.task, self.device)
        if isinstance(model, Transductive):
            model.admit([self.rows[place].text for place in self.side("test")])
        pool = [self.rows[place].text for place in self.side("unlabelled")]
        data = TrainingData(self.examples(train), self.examples(validation), pool)
        trainer = Trainer(self.reporter, self.settings.seed, fit=name, planned=planned or {})
        if validation:
            trainer.targets = data.validation.targets
        if planned is None:  # A final fit half done is worse than the fit before it.
            trainer.save_best = partial(self.save_best_so_far, model, train, validation)
        model.fit(data, trainer)
        return model, trainer.best_epochs

    def learnable(self, places: list[int]) -> list[int]:
        known = set(self.task.labels)
        return [at for at in places if self.task.multi_label or known.issuperset(self.rows[at].labels or ())]

    def fit_folds(self, labelled: list[int]) -> tuple[Held, dict[str, int]]:
        """Each row's answer from a model that never saw its label, and the typical best epoch of each stage."""
        folds = sorted({fold for place in labelled if (fold := self.rows[place].fold) is not None})
        parts, kept = [], []
        for number, fold in enumerate(folds, 1):
            scored = [place for place in labelled if self.rows[place].fold == fold]
            train = [place for place in labelled if self.rows[place].fold != fold]
            if not train:
                continue
            validation = scored
            if self.settings.tunes_on_validation:  # Then the rows that it is scored on must not be what it tunes on.
                by_label = sorted(train, key=lambda place: self.rows[place].labels or ())
                validation = by_label[4::8]
                train = sorted(set(train) - set(validation))
            model, epochs = self.fit(train, validation, f"fold {number} of {len(folds)}")
            parts.append(self.hold(model, self.remember(model, train), scored))
            kept.append(epochs)
            if number == len(folds):
                self.save(model, train, Held.joined(parts, self.task))
        planned = (
            {name: statistics.median_high(each[name] for each in kept if name in each) for name in kept[0]}
            if kept
            else {}
        )
        return Held.joined(parts, self.task), planned

    def remember(self, model: Model, train: list[int]) -> Memory:
        places = self.sample(train, MEMORY_ROWS)
        return Memory(np.array(places), read_rows(model, self.rows, places, self.reporter, "remember").vectors)

    def hold(self, model: Model, memory: Memory, places: list[int], task: str = "validate") -> Held:
        if not places:
            return Held.joined([], self.task)
        reading = read_rows(model, self.rows, places, self.reporter, task)
        familiarity = memory.familiarity(reading.vectors, reading.unknown)
        return Held(np.array(places), reading.probabilities, familiarity, reading.branches, reading.vectors)

    def save_best_so_far(self, model: Model, train: list[int], validation: list[int]) -> None:
        memory = self.remember(model, train)
        self.save(model, train, self.hold(model, memory, validation), memory, so_far=True)

    def save(
        self, model: Model, train: list[int], held: Held, memory: Memory | None = None, so_far: bool = False
    ) -> Memory:
        """Calibrate on the held-out answers, and put the model in the run folder."""
        memory = memory or self.remember(model, train)
        targets = self.examples(held.places.tolist()).targets
        usable = targets >= 0 if targets.ndim == 1 else np.ones(len(targets), bool)
        self.policy = fit_policy(held.probabilities[usable], targets[usable], held.familiarity, self.settings)
        weights.write_model(self.run, model.state(), self.policy, memory)
        if isinstance(model, HasTopics):
            topics = [msgspec.structs.replace(t, typical=tuple(train[at] for at in t.typical)) for t in model.topics()]
            self.run.write(folder.TOPICS, topics)
        self.details = model.details()
        if len(held.places) and self.manifest.out_of_fold and not so_far:
            self.scores = {"test": self.score(held, "out of fold")}
        elif len(held.places):
            self.scores = {"validation": self.score(held, "validation split")}
        self.reporter.emit(Saved())
        return memory

    def answer(self, model: Model, memory: Memory, train: list[int], held: Held) -> None:
        """Score the test split, and keep what review needs."""
        assert self.policy
        own = sorted({*self.sample(train, _KEPT_TRAINING_ROWS), *held.places.tolist()})
        pool = self.sample(self.side("unlabelled"), _KEPT_UNLABELLED_ROWS)
        parts = [self.hold(model, memory, own, "index").answers(self.policy, held)]
        if pool:
            parts.append(self.hold(model, memory, pool, "read the unlabelled").answers(self.policy))
        began = time.time()
        if self.settings.test and (test := self.side("test")):
            scored = self.hold(model, memory, test, "score")
            self.scores["test"] = self.score(scored, "test split")
            parts.append(scored.answers(self.policy))
            if isinstance(model, Transductive) and (inside := model.admitted_probabilities()) is not None:
                self.transductive_accuracy = metrics.curve_accuracy(inside, self.examples(test).targets)
        self.test_seconds = time.time() - began
        weights.write_answers(self.run, Answers.joined(parts))

    def score(self, held: Held, scored_by: ScoredBy) -> Scores:
        assert self.policy
        rows = [self.rows[place] for place in held.places]
        calibrated, targets = self.policy.calibrate(held.probabilities), metrics.targets_of(rows, self.task)
        scores = metrics.score(rows, calibrated, held.familiarity, self.policy, self.task, scored_by)
        branches = {name: metrics.curve_accuracy(each, targets) for name, each in held.branches.items()}
        return msgspec.structs.replace(scores, branches=branches)

    def write_metrics(self) -> None:
        if self.policy is None:
            return
        record = Metrics(
            test=self.scores.get("test") if self.settings.test else None,
            validation=self.scores.get("validation"),
            transductive_accuracy=self.transductive_accuracy,
            min_confidence=self.policy.min_confidence,
            min_familiarity=self.policy.min_familiarity,
            seconds=time.time() - self.began,
            test_seconds=self.test_seconds,
            peak_memory=peak_memory(),
            details=self.details,
        )
        self.run.write(folder.METRICS, record)
