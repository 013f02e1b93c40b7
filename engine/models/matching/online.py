"""The matching network over a fixed set of texts, taking one more label at once.

The texts are encoded once, and the kernels keep their first weights. A new label then costs one column of the kernel
and a fit of the pipeline.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from topotext.engine.devices import choose_device
from topotext.engine.mail.parts import Part
from topotext.engine.mail.weights import first_parts, weights_without_labels
from topotext.engine.models.matching import setup
from topotext.engine.models.matching.correction import TaughtRows
from topotext.engine.models.matching.documents import MOST_CHARACTERS, Document, DocumentReader
from topotext.engine.models.matching.evidence import score
from topotext.engine.models.matching.features import Featurizer, unit
from topotext.engine.models.matching.names import BLANK_NAME, balanced_mean, name_scorer
from topotext.engine.models.matching.pipeline import Pipeline, UnlabelledRows
from topotext.engine.models.matching.regression import INTERCEPT, Regression, Rows
from topotext.engine.models.matching.self_training import FEWEST_TEXTS, Unlabelled
from topotext.engine.models.matching.settings import MatchingSettings
from topotext.engine.models.matching.states import StateReader, TextStates
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.records.models import Task
from topotext.engine.scoring.metrics import targets_of
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.topology.label_text import label_text
from topotext.engine.topology.segments import sentence_spans

_COMPONENTS = 64
_SELF_TRAINING_TEXTS = 2000

_Key = int | str
"""A labelled text's number, or the text of a label's name."""


class OnlineLearner:
    def __init__(
        self,
        texts: Sequence[Sequence[Part]],
        settings: MatchingSettings,
        report: Report | None = None,
        multi_label: bool = False,
    ) -> None:
        self.encoder = encoder = setup.open_encoder(settings, choose_device(settings.device), report)
        self._read = StateReader(settings.complex_rule, encoder, settings.has_transformer)
        self._balance, self._multi_label = settings.balance, multi_label
        self.heaviest_parts, states = self._pooled_states(texts, report)
        weights = setup.first_weights(settings)
        self._raw_vectors = np.array([each.vector for each in states])
        self._featurizer = Featurizer.fit(
            states, self._raw_vectors.mean(0), list(weights), min(settings.components, _COMPONENTS)
        )
        self._blank = self._read([BLANK_NAME])[0].vector if multi_label else None
        self._scale = np.sqrt(self._featurizer.by_column(list(weights.values())))
        self._features = self._featurizer(states, report)
        self._features *= self._scale
        self.vectors = self._featurizer.vectors(states)
        """Centred unit sentence vectors [texts, size]."""
        count = min(settings.self_training, _SELF_TRAINING_TEXTS, len(texts))
        self._sample = np.sort(np.random.default_rng(settings.seed).permutation(len(texts))[:count])
        self._descriptions: dict[str, str] = {}
        self._given: dict[int, tuple[str, ...]] = {}
        self._answers: dict[int, tuple[str, ...]] = {}
        self._doubts: dict[int, float] = {}
        self._names: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        """The features and the vector of each name's text."""
        self._columns: dict[_Key, np.ndarray] = {}
        """The kernel from each row to every text."""
        self._result: np.ndarray | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(set(self._descriptions).union(*self._given.values(), *self._answers.values())))

    def set_names(self, descriptions: Mapping[str, str]) -> None:
        """The labels known by name, each with its description or ""."""
        self._descriptions, self._result = dict(descriptions), None

    def set_labels(self, labels: Mapping[int, str | tuple[str, ...]]) -> None:
        """All the labels as they now stand, by the text's number. With several a text, () means that none applies."""
        given = {at: (each,) if isinstance(each, str) else each for at, each in labels.items()}
        self._given = {at: each for at, each in given.items() if each or self._multi_label}
        self._result = None

    def set_answers(self, answers: Mapping[int, tuple[str, ...]]) -> None:
        """A teacher model's, also for texts that people have labelled."""
        self._answers, self._result = dict(answers), None

    def doubts(self) -> dict[int, float]:
        """Of each answer, from 0 to 1. It is empty where the teacher is little better than chance."""
        self.probabilities()
        return self._doubts

    def probabilities(self) -> np.ndarray:
        """[texts, labels]. A teacher's answer for a text has no part in that text's."""
        if self._result is None:
            labels = len(self.labels)
            self._result = (
                self._solve() if labels > (not self._multi_label) else np.ones((len(self.vectors), labels), np.float32)
            )
        return self._result

    def top_sentence(self, index: int) -> tuple[int, int] | None:
        """The span of the sentence whose tokens speak most for the text's likeliest label, where it has several."""
        part, probabilities = self.heaviest_parts[index], self.probabilities()
        spans = sentence_spans(part.text[:MOST_CHARACTERS])
        if len(spans) < 2 or probabilities.shape[1] < 2 or not self._read.contextual:
            return None
        members, [encoded] = probabilities[:, probabilities[index].argmax()], self.encoder.encode_tokens([part.text])
        if encoded.states.shape[2] != self.vectors.shape[1]:
            return None
        direction = (members - members.mean()) @ self.vectors
        evidence, (starts, ends) = encoded.states[-1].astype(np.float32) @ direction, encoded.spans.T
        evidence -= evidence.mean()
        top = max(spans, key=lambda span: np.maximum(evidence[(ends > span[0]) & (starts < span[1])], 0).sum())
        return part.span_in_ticket(top)

    def _pooled_states(
        self, texts: Sequence[Sequence[Part]], report: Report | None
    ) -> tuple[list[Part], list[TextStates]]:
        """Each text's heaviest part, and its parts pooled as a document's sentences are."""
        read = self._read([part.text for parts in texts for part in parts], report)
        weights = weights_without_labels(
            texts,
            np.array([each.vector for each in read]),
            lambda phrases: np.array([each.vector for each in self._read(phrases)]),
        )
        reader, states, heaviest = DocumentReader(self._read), [], []
        for parts, own, first in zip(texts, weights, first_parts(texts), strict=True):
            spans = [part.span_in_ticket((0, len(part.text))) for part in parts] if len(parts) > 1 else []
            heaviest.append(parts[int(own.argmax())])
            document = Document(heaviest[-1].text, spans, read[first : first + len(parts)], False)
            states.append(reader.pool(document, np.log(own, dtype=np.float32)))
        return heaviest, states

    def regression(self) -> tuple[Regression, np.ndarray, np.ndarray]:
        """The one on people's labels and the names, with every text's kernel to its rows and scores for the names."""
        rows, to_rows, scores = self._rows(self._given)
        return Regression(rows), to_rows, scores

    def _rows(self, labelled: Mapping[int, tuple[str, ...]]) -> tuple[Rows, np.ndarray, np.ndarray]:
        labels, used = self.labels, set().union(*labelled.values())
        names = [label_text(label, self._descriptions.get(label, ""), label not in used) for label in labels]
        named, texts = list(filter(None, names)), sorted(labelled)
        to_rows = self._kernel_columns([*texts, *named])
        name_features = np.array([self._names[name][0] for name in named]).reshape(len(named), self._features.shape[1])
        among_names = np.c_[to_rows[texts, len(texts) :].T, name_features @ name_features.T + np.float32(INTERCEPT)]
        given = self._targets([labelled[at] for at in texts])
        targets = np.r_[given, np.eye(len(labels), dtype=np.float32)[np.flatnonzero(names)]]
        scores = self._name_scores(names, texts, given)
        rows = Rows(
            np.r_[to_rows[texts], among_names], targets, np.arange(len(targets)) >= len(texts),
            np.r_[scores[texts], np.zeros((len(named), len(labels)), np.float32)], self._multi_label,
        )  # fmt: skip
        return rows, to_rows, scores

    def _targets(self, labelled: Sequence[tuple[str, ...]]) -> np.ndarray:
        return targets_of([Row("", each) for each in labelled], Task(self.labels, multi_label=True))

    def _taught(self) -> tuple[Regression, np.ndarray, np.ndarray] | None:
        """As `regression`, with the teacher's labels too, as training corrects them."""
        texts = sorted(labelled := self._answers | self._given)
        rows, to_rows, scores = self._rows(labelled)
        names = len(rows.targets) - len(texts)
        answers = self._targets([self._answers.get(at, ()) for at in texts] + [()] * names)
        is_given, is_answered = (np.isin(texts, list(each)) for each in (self._given, self._answers))
        is_given, is_answered = np.r_[is_given, np.ones(names, bool)], np.r_[is_answered, np.zeros(names, bool)]
        taught = TaughtRows(rows.kernel, rows.targets, is_given, answers, is_answered, names, self._multi_label)
        if taught.is_useless():
            return None
        found = taught.corrected()
        self._doubts = {
            at: doubt for at, doubt in zip(texts, found.doubts.tolist(), strict=False) if at in self._answers
        }
        return Regression(replace(rows, targets=found.targets)), to_rows, scores

    def _solve(self) -> np.ndarray:
        self._doubts, unlabelled = {}, None
        regression, to_rows, scores = (self._taught() if self._answers else None) or self.regression()
        # Self-training adds little once a teacher has labelled most of the texts.
        if len(self._sample) >= max(FEWEST_TEXTS, 2 * len(self._doubts)):
            unlabelled = UnlabelledRows(self._unlabelled[0], to_rows[self._sample], scores[self._sample])
            to_rows = np.c_[to_rows, self._unlabelled[1]]
        head = Pipeline(regression, self._balance, unlabelled, folds=0).fit().head
        logits = head(to_rows, scores)
        if unlabelled:
            logits[self._sample] -= unlabelled.texts.own_logits(head.coefficients)
        if self._doubts:
            logits[sorted(self._doubts.keys() | self._given)] = regression.held_out
        return to_probabilities(logits, self._multi_label)

    def _name_scores(self, names: list[str], texts: list[int], targets: np.ndarray) -> np.ndarray:
        """The kernels stay centred on all the texts. The cosines to the names follow the labels' centre."""
        raw, mean = self._raw_vectors, self._featurizer.vector_mean
        vectors = np.array([self._names[name][1] if name else 0 * mean for name in names])
        if not self._multi_label:
            mean = balanced_mean(raw[texts], targets, vectors, raw[self._sample])
        return score(unit(raw - mean), name_scorer(vectors, mean, raw, targets.sum(0), self._blank))

    @cached_property
    def _unlabelled(self) -> tuple[Unlabelled, np.ndarray]:
        to_sample = self._features @ self._features[self._sample].T + np.float32(INTERCEPT)
        return Unlabelled(to_sample[self._sample], self._multi_label), to_sample

    def _kernel_columns(self, keys: list[_Key]) -> np.ndarray:
        """[texts, keys]."""
        if unread := [key for key in dict.fromkeys(keys) if isinstance(key, str) and key not in self._names]:
            states = self._read(unread)
            pairs = zip(self._featurizer(states) * self._scale, [each.vector for each in states], strict=True)
            self._names |= zip(unread, pairs, strict=True)
        if new := [key for key in keys if key not in self._columns]:
            features = np.array([self._names[key][0] if isinstance(key, str) else self._features[key] for key in new])
            self._columns |= zip(new, features @ self._features.T + np.float32(INTERCEPT), strict=True)
        self._columns = {key: self._columns[key] for key in (*keys, *self._answers) if key in self._columns}
        return np.array([self._columns[key] for key in keys]).T
