"""Which texts to ask a teacher about, and with which labels and examples. It sends nothing."""

from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import chain, islice, zip_longest
from typing import cast

import msgspec
import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from topotext.engine import presets
from topotext.engine.errors import InputError
from topotext.engine.labelling.groups import distinct_texts, sample_size
from topotext.engine.labelling.selection import Selector, uncertainty_weights
from topotext.engine.mail.preparation import Preparation
from topotext.engine.projects.answers import Answer, by_row, example_key, stored_answers
from topotext.engine.projects.edit_requests import labels_in_use
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.names import parse_names
from topotext.engine.projects.origins import with_labels
from topotext.engine.projects.sample import Sampler, fair_labels, has_draws
from topotext.engine.records.datasets import Dataset
from topotext.engine.records.events import Report
from topotext.engine.settings import Settings
from topotext.engine.splits.assignment import rows_to_reserve
from topotext.engine.splits.training_rows import read_training_rows
from topotext.engine.tables.cells import label_key
from topotext.engine.teacher.asking import Asked, Plan, Planned, Wanted
from topotext.engine.teacher.client import FEWEST_OPTIONS, MOST_OPTIONS
from topotext.engine.wording import counted

_MOST_AT_ONCE = 20_000
_MOST_CHECKS, _MOST_LEARNT = 300, 1_500
_FEWEST_CANDIDATES, _MOST_CANDIDATES, _MOST_CHARACTERS = 500, 5_000, 600_000
_FOLDS = 4
_NEAR_COPY = 0.95


def plan_questions(wanted: Wanted, report: Report | None = None) -> Plan:
    settings = presets.resolve(wanted.settings).located()
    read = read_training_rows(replace(settings, edits=True), report)
    dataset = read.whole
    edits = LabelEdits(dataset.source, dataset.rows)
    edited = with_labels(dataset, edits)
    labels, new_names = _labels(labels_in_use(edited, edits), edits.names(), parse_names(settings.label))
    if len(labels) < 2:
        cause = f"{dataset.name} has {counted(len(labels), 'label')}, and a teacher needs two or more to choose from."
        raise InputError("Too few labels", cause, "Name them first, with --label or on the Label screen.")
    texts = _Texts(edited, edits, rows_to_reserve(read))
    question = xxh3_64_intdigest(msgspec.json.encode([labels, dataset.multi_label]))

    def answers(undone: bool) -> dict[int, Answer]:
        own = (each for each in stored_answers(edits, undone) if each.by == wanted.model)
        return by_row((each for each in own if each.protocol in ("", wanted.protocol)), texts.rows)

    saved = answers(undone=True) | (standing := answers(undone=False))
    outdated = {text for text, each in saved.items() if each.labels is None or each.question not in (0, question)}
    saved = {text: each for text, each in saved.items() if not (wanted.again and text in outdated)}
    plan = Plan(
        source=dataset.source,
        labels=labels,
        question=question,
        multi_label=dataset.multi_label,
        new_names=new_names,
        saved=Asked(cached=len(saved)),
        outdated=0 if wanted.again else len(outdated),
        undone=[each for text, each in saved.items() if text not in standing],
    )
    for text, each in saved.items():
        plan.saved.compare(texts.rows[text].labels, each.labels)
    if (room := min(wanted.count, len(texts.rows)) - len(saved)) > _MOST_AT_ONCE:
        cause = f"That is {room:,} new texts, and the limit for one asking is {_MOST_AT_ONCE:,}."
        raise InputError("Too many texts", cause, f"Ask for {len(saved) + _MOST_AT_ONCE:,}, and then for more.")
    if room > 0:
        _add_questions(plan, wanted, settings, texts, saved.keys(), room, report)
    return plan


class _Texts:
    """A dataset's different texts, which go by their place in hash order."""

    def __init__(self, edited: Dataset, edits: LabelEdits, reserved: Set[int]) -> None:
        copies, fair = distinct_texts(edited.rows), fair_labels(edited.rows)
        first = [next((at for at in each if at in fair), each[0]) for each in copies]
        text_of = {at: text for text, each in enumerate(copies) for at in each}
        self.has_subject = len(edited.text_column) > 1
        self.rows = [replace(edited.rows[at], labels=fair.get(at)) for at in first]
        self.by_people = {text: fair[at] for text, at in enumerate(first) if at in fair}
        others = ((text, edited.rows[at].labels) for text, at in enumerate(first) if at not in fair)
        self.in_bulk = {text: labels for text, labels in others if labels is not None}
        draws = Sampler(edited.rows, edits).drawn() if has_draws(edits) else {}
        self.drawn = dict.fromkeys(text_of[at] for at in draws)
        given = (text for at, text in text_of.items() if edited.rows[at].split in ("test", "validation"))
        self.held_out = {*self.drawn, *given, *(text for at, text in text_of.items() if at in reserved)}
        """Runs are scored on these, so their labels must not reach the teacher."""


def _add_questions(
    plan: Plan, wanted: Wanted, settings: Settings, texts: _Texts, saved: Set[int], room: int, report: Report | None
) -> None:
    """First the random sample and people's other texts, to weigh and score the teacher on, and then unlabelled ones."""
    checks = texts.drawn | texts.by_people
    share = max(min(len(texts.drawn), wanted.count // 2), min(wanted.count // 4, _MOST_CHECKS))
    unasked = [text for text in checks if text not in saved]
    chosen = unasked[: min(room, max(0, share - len(checks) + len(unasked)))]

    others = [text for text in range(len(texts.rows)) if text not in saved and text not in checks]
    candidates = [text for text in others if text not in texts.in_bulk]
    picks = min(room - len(chosen), len(candidates))
    most = min(max(10 * picks, _FEWEST_CANDIDATES), _MOST_CANDIDATES)
    size = sample_size([texts.rows[text].text for text in candidates[:most]], most, _MOST_CHARACTERS)
    candidates = candidates[: max(picks, size)]
    spare = [*unasked[len(chosen) :], *filter(texts.in_bulk.__contains__, others)][: room - len(chosen) - picks]

    in_turn = (_in_turn(each, texts.held_out) for each in (texts.by_people, texts.in_bulk))
    learnt = dict(islice(chain(*in_turn), _MOST_LEARNT))
    covered = [*chosen, *learnt, *islice(saved, _MOST_CANDIDATES if picks < len(candidates) else 0)]
    model = _Model(settings, texts, [*dict.fromkeys([*candidates, *spare, *covered])], learnt, plan, report)
    chosen += [*model.most_useful(candidates, picks, covered), *spare]
    keys = {text: example_key(texts.rows[text].text) for text in learnt if text in texts.by_people}
    examples = _possible_examples(texts, keys)
    for text, likeliest in zip(chosen, model.likeliest(chosen), strict=True):
        nearest = model.nearest(text, examples, wanted.examples, _NEAR_COPY if text in checks else np.inf)
        plan.examples |= {keys[each]: (model.text(each), texts.by_people[each]) for each in nearest}
        plan.texts.append(Planned(texts.rows[text], model.text(text), likeliest, [keys[each] for each in nearest]))


def _possible_examples(texts: _Texts, keys: dict[int, int]) -> list[int]:
    """An example cannot score a run. So a third of each label's texts are none, or up to two where that is half.

    Earlier examples come first, so that further askings do not use up the rest.
    """
    by_label = defaultdict(list)
    for text in sorted(keys, key=lambda text: (not texts.rows[text].shown, keys[text])):
        by_label[texts.by_people[text]].append(text)
    return [text for own in by_label.values() for text in own[: len(own) - max(len(own) // 3, min(len(own) // 2, 2))]]


def _labels(
    in_use: Sequence[str], stored: dict[str, str], given: dict[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Every label with its description, in order, and those of the given ones that say something new."""
    spelt = {label_key(name): name for name in (*given, *in_use)}
    labels = {spelt[label_key(name)]: stored.get(name, "") for name in in_use}
    labels |= {spelt[label_key(name)]: description for name, description in stored.items()}
    named = ((spelt[label_key(name)], description) for name, description in given.items())
    new = {name: text for name, text in named if name not in labels or text not in ("", labels[name])}
    return dict(sorted((labels | new).items())), new


def _in_turn(labels: dict[int, tuple[str, ...]], but: set[int]) -> list[tuple[int, tuple[str, ...]]]:
    """A text of each label, then another of each, so that any start has the rare labels too."""
    by_label = defaultdict(list)
    for text in filter(lambda text: text not in but, labels):
        by_label[labels[text]].append((text, labels[text]))
    return [each for turn in zip_longest(*by_label.values()) for each in turn if each]


class _Model:
    """The default model, of the texts that are `read`."""

    def __init__(
        self,
        settings: Settings,
        texts: _Texts,
        read: Sequence[int],
        learnt: dict[int, tuple[str, ...]],
        plan: Plan,
        report: Report | None,
    ) -> None:
        from topotext.engine.models.matching.online import OnlineLearner
        from topotext.engine.models.matching.settings import MatchingSettings

        self._at, self._learnt, self._plan = {text: at for at, text in enumerate(read)}, learnt, plan
        preparation = Preparation.fit(texts.rows, texts.has_subject, settings.prepare)
        self._parts = [preparation.parts(texts.rows[text].text) for text in read]
        own = presets.resolve(
            {"language": settings.language, "encoder": settings.encoder if settings.uses_encoder else None}
        )
        self._learner = OnlineLearner(self._parts, cast(MatchingSettings, own.located()), report, plan.multi_label)
        self._learner.set_names(plan.labels)
        self._probabilities = self._without(())

    def text(self, text: int) -> str:
        return self._parts[self._at[text]][0].text

    def most_useful(self, candidates: Sequence[int], count: int, covered: Sequence[int]) -> Sequence[int]:
        """As the labelling queue picks: uncertain texts that stand for others which nothing covers yet."""
        if count == len(candidates) or not count:
            return candidates[:count]
        vectors, places = self._learner.vectors, [self._at[text] for text in candidates]
        weights = uncertainty_weights(self._probabilities[places], self._plan.multi_label)
        picks = Selector(vectors[places]).picks(vectors[[self._at[text] for text in covered]], weights)
        return [candidates[at] for at, _ in islice(picks, count)]

    def likeliest(self, texts: Sequence[int]) -> list[list[int]]:
        """Out of fold for a labelled text, whose shortlist would otherwise give its label away."""
        probabilities, known = self._probabilities.copy(), [text for text in texts if text in self._learnt]
        for fold in range(min(_FOLDS, len(known)) if len(self._plan.labels) > FEWEST_OPTIONS else 0):
            places = [self._at[text] for text in known[fold::_FOLDS]]
            probabilities[places] = self._without(known[fold::_FOLDS])[places]
        return [np.argsort(-probabilities[self._at[text]])[:MOST_OPTIONS].tolist() for text in texts]

    def nearest(self, text: int, among: Sequence[int], count: int, below: float) -> list[int]:
        """Other texts, of a cosine `below` that."""
        vectors = self._learner.vectors
        cosines = vectors[[self._at[each] for each in among]] @ vectors[self._at[text]]
        return [*islice((among[at] for at in np.argsort(-cosines) if cosines[at] < below and among[at] != text), count)]

    def _without(self, texts: Sequence[int]) -> np.ndarray:
        kept = self._learnt.keys() - {*texts}
        self._learner.set_labels({self._at[text]: self._learnt[text] for text in kept})
        return self._learner.probabilities()
