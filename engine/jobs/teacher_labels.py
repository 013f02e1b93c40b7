"""A teacher model's labels in a run. Before each fit of any model, the people's labels of that fit correct them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.jobs.run_rows import RawPredictions, RunRows
from topotext.engine.mail.preparation import Preparation
from topotext.engine.models.matching.correction import TaughtRows
from topotext.engine.models.matching.features import unit
from topotext.engine.models.matching.regression import INTERCEPT
from topotext.engine.models.matching.stacking import stack
from topotext.engine.models.similarity import similarity
from topotext.engine.records.datasets import FAIR, Row
from topotext.engine.records.scores import Reliability
from topotext.engine.runs import folder
from topotext.engine.runs.folder import Run
from topotext.engine.scoring.basis import USELESS_TEACHER
from topotext.engine.scoring.metrics import targets_of
from topotext.engine.scoring.policy import Policy
from topotext.engine.scoring.teacher import count_confusions, evidence, logits_of, named_counts, stored_counts
from topotext.engine.topology.label_text import label_text
from topotext.engine.training.reporter import Reporter

_BLOCK, _MOST_PEOPLE, _MOST_NAMES = 2_500, 1_000, 500
"""An inverse is cubic, so the teacher's rows go in blocks, each with the same people's rows and names."""
_LEAST_WEIGHT = 0.05
_ODDS_BY_WORDS = 10
"""With no encoder the check is often weaker than the teacher, and needs higher odds to overrule it."""


class TeacherLabels:
    def __init__(self, run: Run, rows: RunRows, reporter: Reporter, device: str) -> None:
        self._run, self._rows, self._reporter, self._device = run, rows, reporter, device
        self._task, self._settings, self._models = rows.task, run.settings(), run.manifest().teachers
        self._known = set(self._task.labels)
        taught = (at for at, row in enumerate(rows.all) if row.origin == "teacher" and row.split != "test")
        # A distilled run has its rows from a run that has corrected them.
        self._taught = [] if self._settings.teacher_folder else [at for at in taught if self._is_answered(rows.all[at])]
        self._people: list[int] = []
        if self._taught:
            people = rows.learnable(rows.on("train") + rows.on("validation"))
            checked = rows.sample([at for at in people if self._is_answered(rows.all[at])], _MOST_PEOPLE)
            self._people = checked + rows.sample(sorted({*people} - {*checked}), _MOST_PEOPLE - len(checked))
        named = {label: label_text(label, self._task.descriptions.get(label, "")) for label in self._task.labels}
        self._names = [Row(text, (label,)) for label, text in named.items() if text and len(named) <= _MOST_NAMES]
        self._kernel: tuple[list[int], np.ndarray] | None = None
        self.reliability: Reliability | None = None
        """From the latest fit's rows. None where no label is a model's."""

    def drop_if_useless(self) -> None:
        """The texts of a teacher that is little better than chance train as unlabelled ones."""
        if not (self._people and next(self._blocks([*self._people, *self._taught]))[1].is_useless()):
            return
        rows = self._rows.all
        for at in self._taught:
            rows[at] = replace(rows[at], labels=None, split="unlabelled", fold=None, group=None)
        rows[:] = [replace(row, shown=False) if row.shown else row for row in rows]
        checked = sum(self._is_answered(rows[at]) for at in self._people)
        self.reliability = Reliability(
            models=self._models, weight=0, answers=len(self._taught) + checked, checked=checked
        )
        self._taught, manifest = [], self._run.manifest()
        self._run.write_rows(rows)
        counts = {split: sum(row.split == split for row in rows) for split in manifest.counts}
        self._run.write(folder.MANIFEST, replace(manifest, counts=counts))
        self._reporter.notice("teacher", USELESS_TEACHER)

    def correct(self, train: Sequence[int]) -> None:
        """Relabel the teacher's rows among these, here and in the run's folder, which so has what the model learnt."""
        if not {*train}.intersection(self._taught):
            return
        rows, labels, multi_label = self._rows.all, self._task.labels, self._task.multi_label
        counts, weights, answers, corrected = np.zeros(()), list[float](), 0, 0
        for indices, block in self._blocks(train):
            found = block.corrected() if self._settings.has_transformer else block.corrected(_ODDS_BY_WORDS)
            for at, targets in zip(indices, found.targets, strict=False):
                if rows[at].origin == "teacher":
                    rows[at] = replace(rows[at], labels=tuple(labels[number] for number in np.flatnonzero(targets)))
                    corrected += rows[at].labels != rows[at].answer
            new = block.is_answered & ~(block.is_given & bool(weights))
            truth = np.where(block.is_given[:, None], block.given, found.probabilities)
            counts = counts + count_confusions(truth[new], block.answers[new], multi_label)
            weights.append(found.weight)
            answers, checked = answers + int(new.sum()), int((block.is_given & block.is_answered).sum())
        self._run.write_rows(rows)
        self.reliability = Reliability(
            models=self._models,
            weight=round(max(float(np.mean(weights)), _LEAST_WEIGHT), 3),
            answers=answers,
            checked=checked,
            corrected=corrected,
            confusions=named_counts(counts, labels, multi_label),
        )

    def weigh(self, held_out: RawPredictions, policy: Policy) -> None:
        """Fit the two exponents with which the run's own probabilities and an answer are combined."""
        rows, task = [self._rows.all[at] for at in held_out.indices], self._task
        used = [at for at, row in enumerate(rows) if row.origin in FAIR and self._is_answered(row)]
        if not (self.reliability and self.reliability.weight and used):
            return
        given, answers = self._labels_and_answers([rows[at] for at in used])
        said = evidence(
            stored_counts(self.reliability, task.labels, task.multi_label), answers, task.multi_label, given
        )
        logits = logits_of(policy.calibrate(held_out.probabilities[used]).clip(1e-6), task.multi_label)
        prior = np.array([[1, self.reliability.weight], [0.2, 0.2]])
        own, weight = (
            stack([logits, said], given, np.ones(len(used)), prior, task.multi_label).clip(_LEAST_WEIGHT).round(3)
        )
        self.reliability = replace(self.reliability, own_weight=float(own), weight=float(weight))

    def _is_answered(self, row: Row) -> bool:
        return row.answer is not None and self._known.issuperset(row.answer)

    def _labels_and_answers(self, rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
        as_lists = type(self._task)(self._task.labels, multi_label=True)
        return targets_of(rows, as_lists), targets_of([Row("", row.answer) for row in rows], as_lists)

    def _blocks(self, train: Sequence[int]) -> Iterator[tuple[list[int], TaughtRows]]:
        """Each with the positions of its rows, which the names follow."""
        count, among = math.ceil(len(self._taught) / _BLOCK), set(train)
        for number in range(count):
            self._reporter.progress("check the teacher", number, count)
            members = self._people + self._taught[number::count]
            if not self._kernel or self._kernel[0] != members:
                self._kernel = members, self._similarity([*(self._rows.all[at] for at in members), *self._names])
            indices = [at for at in members if at in among]
            kept = np.array([at in among for at in members] + [True] * len(self._names))
            rows = [*(self._rows.all[at] for at in indices), *self._names]
            given, answers = self._labels_and_answers(rows)
            is_given, is_answered = np.array([(row.origin in FAIR, self._is_answered(row)) for row in rows]).T
            kernel, names = self._kernel[1][np.ix_(kept, kept)], len(self._names)
            yield indices, TaughtRows(kernel, given, is_given, answers, is_answered, names, self._task.multi_label)

    def _similarity(self, rows: Sequence[Row]) -> np.ndarray:
        """With the run's encoder, if it has one."""
        main_text = Preparation().main_text
        texts, report = [main_text(row.text) for row in rows], self._reporter.progress
        if not self._settings.has_transformer:
            return 1.5 * similarity(texts, np.zeros((len(texts), 1))) + np.float32(INTERCEPT)
        vectors = Encoder.open(self._settings, self._device, report).encode(texts, report)
        vectors = unit(vectors - vectors.mean(0))
        return (similarity(texts, vectors) + (vectors @ vectors.T) ** 2) / 2 + np.float32(INTERCEPT)
