"""Reading a text of several sentences: choose those that the encoder reads, weigh them, and pool them into one."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from topotext.engine.models.matching.features import unit
from topotext.engine.models.matching.sentence_attention import SentenceScorer
from topotext.engine.models.matching.states import Sentences, StateReader, TextStates
from topotext.engine.records.complexes import Piece
from topotext.engine.records.events import Report
from topotext.engine.topology.complex import SELF, Skeleton, build_skeleton
from topotext.engine.topology.segments import has_few_sentences, sentence_spans
from topotext.engine.topology.tokens import words_of

MOST_CHARACTERS = 50_000
"""A text is read this far."""
_TOKENS_AROUND_A_SENTENCE = 4
_LONGEST_SUBJECT = 400
_LEAD = 0.02
"""What a sentence's logit loses for each one before it, so that the first are read where nothing else decides."""


class Document(NamedTuple):
    text: str
    spans: list[tuple[int, int]]
    """Of the sentences that were read. It is empty where the text was read in one piece."""
    parts: list[TextStates]
    has_subject: bool

    @property
    def vectors(self) -> np.ndarray:
        return np.array([part.vector for part in self.parts])


@dataclass(frozen=True)
class DocumentReader:
    read: StateReader
    budget: int = 0
    """The tokens that the encoder reads of one text."""
    longest_whole: int | None = None
    """A text of up to this many characters and `most_whole` sentences is read in one piece. With None, all are."""
    most_whole: int = 0
    has_subject: bool = False
    together: bool = False
    """Whether the chosen sentences are read in one piece, where each has the others as context."""
    scorer: SentenceScorer | None = None
    selector: SentenceScorer | None = None
    """Scores a sentence's static vector, to choose among those of a text that is over the budget."""

    def __call__(self, texts: Sequence[str], report: Report | None = None) -> list[TextStates]:
        return [self.pool(each) for each in self.documents(texts, report)]

    def documents(self, texts: Sequence[str], report: Report | None = None) -> list[Document]:
        spans = list(map(self._chosen, texts))
        pieces = list(map(self._pieces, texts, spans))
        states = iter(self.read([piece for own in pieces for piece in own], report))
        return [
            Document(text, own, list(islice(states, len(parts))), self._has_subject(text))
            for text, own, parts in zip(texts, spans, pieces, strict=True)
        ]

    def pool(self, document: Document, logits: np.ndarray | None = None) -> TextStates:
        """A word has the weight of its best sentence, and its state is the weighted mean over its sentences."""
        text, spans, parts, has_subject = document
        if not spans:
            return parts[0]
        all_words, subject = list(dict.fromkeys(words_of(text[:MOST_CHARACTERS]))), parts[0] if has_subject else None
        if self.together:
            skeleton = parts[-1].skeleton._replace(truncated=len(text) > MOST_CHARACTERS)
            return parts[-1]._replace(skeleton=skeleton, sentences=Sentences(spans, None, all_words), subject=subject)
        if logits is None:
            logits = self.scorer(document.vectors) if self.scorer else np.zeros(len(parts), np.float32)
        weights = np.exp(np.maximum(logits - logits.max(), -20))
        attention = weights * np.sqrt([len(part.skeleton.sequence) for part in parts], dtype=np.float32)
        attention /= attention.sum()
        order = np.argsort(-weights, kind="stable").tolist()  # So the first edge is that of the main sentence.
        skeleton, numbers = _joined([parts[at].skeleton for at in order])
        states, totals = (
            np.zeros((len(parts[0].words), len(skeleton.words), parts[0].words.shape[2]), np.float32),
            np.zeros(len(skeleton.words), np.float32),
        )
        best = totals.copy()
        for at, own in zip(order, numbers, strict=True):
            states[:, own] += weights[at] * parts[at].words
            totals[own] += weights[at]
            best[own] = np.maximum(best[own], weights[at])
        return TextStates(
            skeleton._replace(truncated=len(text) > MOST_CHARACTERS),
            (states / totals[:, None]).astype(np.float16),
            np.tensordot(attention, np.array([part.means for part in parts]), 1),
            unit(attention @ document.vectors),
            best,
            Sentences([spans[at] for at in order], attention[order], all_words),
            subject,
        )

    def without(self, text: str, states: TextStates, off: Collection[Piece]) -> TextStates:
        """With these edges and triangles taken from the complex."""
        if not states.sentences:
            return states._replace(skeleton=build_skeleton(text, self.read.rule, off))
        pieces = self._pieces(text, states.sentences.spans)
        own = [build_skeleton(each, self.read.rule, off) for each in (pieces[-1:] if self.together else pieces)]
        return states._replace(skeleton=_joined(own)[0]._replace(truncated=states.skeleton.truncated))

    def widened(self, factor: int) -> "DocumentReader":
        return replace(self, budget=factor * self.budget)

    def static_vectors(self, sentences: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each one's mean row of the encoder's input table, which costs no transformer, and its tokens."""
        assert self.read.encoder
        table, tokens = (
            self.read.encoder.embedding_table,
            [ids or [0] for ids in self.read.encoder.subwords.of(sentences)],
        )
        return unit(np.array([table[ids].sum(0, np.float32) for ids in tokens])), np.array(list(map(len, tokens)))

    def _has_subject(self, text: str) -> bool:
        return self.has_subject and "\n" in text[:_LONGEST_SUBJECT]

    def _pieces(self, text: str, spans: list[tuple[int, int]]) -> list[str]:
        """What the encoder is given."""
        sentences = [text[start:end] for start, end in spans]
        if self.together and spans:
            return [*sentences[: self._has_subject(text)], "\n".join(sentences)]
        return sentences or [text]

    def _chosen(self, text: str) -> list[tuple[int, int]]:
        if self.longest_whole is None:
            return []
        most = self.most_whole if len(text) <= self.longest_whole and not self._has_subject(text) else 0
        if has_few_sentences(text, most) or len(spans := list(self._spans(text))) <= max(most, 1):
            return []
        if len(text) + 8 * len(spans) <= 2 * self.budget:
            return spans
        vectors, lengths = self.static_vectors([text[start:end] for start, end in spans])
        logits = (self.selector(vectors) if self.selector else 0) - _LEAD * np.arange(len(spans))
        logits[0] += np.inf if self._has_subject(text) else 0
        order = np.argsort(-logits, kind="stable")
        count = np.searchsorted(
            np.cumsum(lengths[order] + (not self.together) * _TOKENS_AROUND_A_SENTENCE),
            self.budget - _TOKENS_AROUND_A_SENTENCE,
            side="right",
        )
        return [spans[at] for at in np.sort(order[: max(count, 2)])]

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        start = text.index("\n") if self._has_subject(text) else 0
        if text[:start].strip():
            yield 0, start
        yield from ((start + first, start + last) for first, last in sentence_spans(text[start:MOST_CHARACTERS]))


def _joined(skeletons: Sequence[Skeleton]) -> tuple[Skeleton, list[list[int]]]:
    """The sentences' complexes, glued along their shared words, and each one's words by their new numbers."""
    words: dict[str, int] = {}
    numbers = [[words.setdefault(word, len(words)) for word in each.words] for each in skeletons]
    pairs = list(zip(skeletons, numbers, strict=True))
    edges = [(own[a], own[b], kind) for each, own in pairs for a, b, kind in each.edges if kind != SELF]
    triangles = [(own[a], own[b], own[c]) for each, own in pairs for a, b, c in each.triangles]
    sequence = [own[word] for each, own in pairs for word in each.sequence]
    return Skeleton(list(words), sequence, edges, triangles, False), numbers
