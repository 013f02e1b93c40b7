"""A dataset's rows for counting: a run's answer for each, the labels that people gave, and the random sample."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from topotext.engine.chunks import chunks
from topotext.engine.errors import InputError
from topotext.engine.projects.edit_log import FILE
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import RandomSample, fair_labels, sample_of, with_origins
from topotext.engine.records.counts import By, CountedText, CountedTexts
from topotext.engine.records.datasets import Dataset
from topotext.engine.records.events import Report
from topotext.engine.runs.folder import Run
from topotext.engine.runs.held_out_rows import held_out_its_sample, out_of_fold
from topotext.engine.runs.weights import read_policy
from topotext.engine.settings import ReadOptions, column_names
from topotext.engine.tables.cells import label_key
from topotext.engine.tables.columns import column_index
from topotext.engine.tables.copies import text_key
from topotext.engine.tables.datasets import read_source, usual_reading
from topotext.engine.tables.segments import Segments, divide

_ROWS_A_STEP = 256
_MOST_LISTED, _LISTED_CHARACTERS = 1_000, 2_000
_LABELLED_BY = {"chosen": "person", "bulk": "person, in bulk", "teacher": "teacher model"}


class _Answers(NamedTuple):
    probabilities: np.ndarray
    """[rows, the run's labels], out of fold where the run trained on the row. It is kept on disk."""
    guesses: list[tuple[str, ...]]
    confidence: np.ndarray
    by_rule: np.ndarray


class CountedRows:
    """A position is among the rows that are not blank. The model is loaded only once an answer is needed."""

    def __init__(
        self, run: Run, data: str, options: ReadOptions, device: str = "auto", report: Report | None = None
    ) -> None:
        self.run, self.manifest, self._device, self.report = run, run.manifest(), device, report
        usual = usual_reading(run.settings(), data)
        self.table, dataset = read_source(data, options, report, usual)
        self.ignored_columns: tuple[str, ...] = ()
        """Those that would have been read as the label."""
        if options.label_column is None and self._has_other_labels(dataset):
            self.ignored_columns = column_names(dataset.label_column)
            unlabelled = replace(options, text_column=dataset.text_column, label_column="", parent_column=None)
            self.table, dataset = read_source(data, unlabelled, report, replace(usual, parent_column=None))
        self.multi_label = dataset.multi_label or self.manifest.multi_label
        self.dataset = replace(dataset, multi_label=self.multi_label)
        self.indices = [index for index, row in enumerate(dataset.rows) if row.text.strip()]
        """Into the dataset's rows, by position."""
        if not self.indices:
            raise InputError("Nothing to count", f"Every text of {dataset.name} is blank.", "Check --text-column.")
        self._edits, self._version = LabelEdits(dataset.source), 0
        self._segments: dict[By, Segments] = {}
        self.follow_edits()

    def follow_edits(self) -> None:
        if self._version == (version := self._edits.version):
            return
        edited = with_origins(self.dataset, self._edits).rows
        self._version, self.rows = version, [edited[index] for index in self.indices]
        histories = self._edits.histories(self.dataset.rows).items()
        self._edited = {index for index, history in histories if history[-1].by != FILE}
        # A project's or a file's renames are those of the run only where it was trained on this data.
        since = self.manifest.created if self.run.was_trained_on(self.dataset.source) else 0.0
        given = (*self.manifest.labels, *(rule.label for rule in read_policy(self.run).rules))
        self._renamed = {label: (self._edits.renamed((label,), since) or ())[0] for label in given}
        is_all_labelled = len(fair_labels(self.rows)) == len(self.rows)
        self.sample = RandomSample(self.indices, self.rows, []) if is_all_labelled else sample_of(edited, self._edits)
        self.sampled = np.searchsorted(self.indices, self.sample.indices if self.sample.covers_all else [])
        """Positions. A sample of only the earlier rows checks nothing."""
        found = (label for at in self.sampled for label in self.rows[at].labels or ())
        spelling: dict[str, str] = {}
        for label in (*self._renamed.values(), *found):
            spelling.setdefault(label_key(label), label)
        self.labels = list(spelling.values())
        self.unknown_labels = self.labels[len({*map(label_key, self._renamed.values())}) :]
        """Those in the sample that the run cannot give."""
        self._numbers = {key: number for number, key in enumerate(spelling)}
        self._columns = [self._numbers[label_key(self._renamed[label])] for label in self.manifest.labels]

    def _has_other_labels(self, dataset: Dataset) -> bool:
        """Whether its label column has none of the run's, as one of ratings has. It then says nothing of theirs."""
        if self.run.was_trained_on(dataset.source):
            return False
        pairs = LabelEdits(dataset.source).file_labels(dataset).items()
        own = {label_key(label) for pair in pairs for labels in pair for label in labels or ()}
        return bool(own) and own.isdisjoint(map(label_key, self.manifest.labels))

    def segments(self, by: By) -> Segments:
        if by not in self._segments:
            column, lines = column_index(self.table, by.column, "--by"), {row.line for row in self.rows}
            cells = [cells[column] for line, cells in self.table.scan() if line in lines]
            if len(cells) != len(self.rows):
                raise InputError("The data has changed", f"{self.dataset.name} has other rows now.", "Count it again.")
            self._segments[by] = divide(cells, by)
        return self._segments[by]

    def probabilities(self, positions: np.ndarray) -> np.ndarray:
        """[positions, labels]."""
        merged = np.zeros((len(self.labels), len(positions)))
        np.add.at(merged, self._columns, self._answers.probabilities[positions].T)
        return merged.T.clip(max=1)

    def steps(self) -> Iterator[np.ndarray]:
        """All the positions, so few at a time that their probabilities take little memory."""
        size = max(1, 2**20 // len(self.labels))
        return (np.arange(start, min(start + size, len(self.rows))) for start in range(0, len(self.rows), size))

    def indicators(self, labels: Sequence[tuple[str, ...]]) -> np.ndarray:
        """Zeros and ones [rows, labels]."""
        kinds = {each: number for number, each in enumerate(dict.fromkeys(labels))}
        matrix = np.zeros((len(kinds), len(self.labels)))
        for each, kind in kinds.items():
            matrix[kind, [self._numbers[key] for key in map(label_key, each) if key in self._numbers]] = 1
        return matrix[[kinds[each] for each in labels]]

    def guess(self, position: int) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._renamed.get(label, label) for label in self._answers.guesses[position]))

    def label(self, position: int) -> tuple[tuple[str, ...], str, float | None]:
        """A row's own labels or else the model's, who gave them, and the model's confidence in its own."""
        if (row := self.rows[position]).labels is not None:
            who = _LABELLED_BY.get(row.origin, "person" if self.indices[position] in self._edited else "file")
            return row.labels, who + ", random sample" * (row.origin == "random"), None
        if self._answers.by_rule[position]:
            return self.guess(position), "rule", None
        return self.guess(position), "model", round(float(self._answers.confidence[position]), 3)

    def typical(self) -> list[list[int]]:
        """For each label, the positions of the rows that have it, from the highest probability down."""
        found = []
        for positions in self.steps():
            rows, labels = self.indicators([self.label(at)[0] for at in positions]).nonzero()
            found.append((labels, -self.probabilities(positions)[rows, labels], positions[rows]))
        labels, doubts, positions = map(np.concatenate, zip(*found, strict=True))
        ends = np.cumsum(np.bincount(labels, minlength=len(self.labels)))
        return [each.tolist() for each in np.split(positions[np.lexsort((doubts, labels))], ends[:-1])]

    def distinct(self, positions: Iterable[int]) -> Iterator[int]:
        """Without the later copies of a text."""
        seen: set[int] = set()
        for position in positions:
            if (key := text_key(self.rows[position].text)) not in seen:
                seen.add(key)
                yield position

    def texts(self, label: str, by: By | None = None, segment: int = 0) -> CountedTexts:
        positions, name = self.typical()[self.labels.index(label)] if label in self.labels else [], None
        if by:
            segments = self.segments(by)
            positions, name = [at for at in positions if segments.of_rows[at] == segment], segments.names[segment]
        listed = ((self.rows[at], self.label(at)[1]) for at in positions[:_MOST_LISTED])
        texts = [CountedText(row.line, row.text[:_LISTED_CHARACTERS], who) for row, who in listed]
        return CountedTexts(label, name, len(positions), texts)

    @cached_property
    def _answers(self) -> _Answers:
        from topotext.engine.inference.predictor import Predictor

        predictor, size = Predictor.load(self.run, self._device), len(self.rows)
        with TemporaryFile(prefix="topotext-") as file:
            probabilities = np.memmap(file, np.float32, "w+", shape=(size, len(self.manifest.labels)))
        answers = _Answers(probabilities, [], np.zeros(size, np.float32), np.zeros(size, bool))
        shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        for texts in chunks([row.text for row in self.rows], _ROWS_A_STEP, self.report, "count"):
            own, familiarity = predictor.probabilities(texts)
            routes, step = predictor.router(texts, own, familiarity), np.arange(len(texts)) + len(answers.guesses)
            probabilities[step] = own
            answers.confidence[step] = [route.confidence for route in routes]
            answers.by_rule[step] = [route.rule is not None for route in routes]
            answers.guesses.extend(shared.setdefault(route.labels, route.labels) for route in routes)
        for position, held_out in out_of_fold(self.run, self.rows).items():
            probabilities[position] = held_out
        return answers

    def is_sample_held_out(self) -> bool:
        """Whether every sampled row has a prediction that was made without its answer.

        A label that a row had before it was drawn does no harm, since any other row was as likely to have one.
        """
        if len(self.sampled) in (0, len(self.rows)):
            return True
        if self.run.has_rows:
            return held_out_its_sample(self.run)
        # An export has no texts, so only an answer that was given since is known to be new to it.
        edits = (self._edits.edit_of(self.rows[at]) for at in self.sampled)
        return all(edit and edit.time > self.manifest.created for edit in edits)
