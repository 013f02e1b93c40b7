"""Where a word's first state comes from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.subwords import Subwords
from topotext.engine.errors import InputError
from topotext.engine.models.message_passing.batches import Indexed
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.topology.idf import commonest, idf
from topotext.engine.topology.tokens import tokens_of

_SCRATCH_SIZE = 128
_MOST_TRAINED_WORDS = 30_000
_MOST_FILE_WORDS = 100_000
_MOST_SAMPLED_ROWS = 50_000
_DIMENSIONS_A_DROPPED_DIRECTION = 300
_LONGEST_WORD = 100
_MOST_CACHED_TEXTS = 1024


class Table(NamedTuple):
    """Pretrained vectors, with a row for each word of a list or for each subword."""

    keys: list[str] | Subwords
    vectors: Tensor


class WordBatch(NamedTuple):
    """The words of a batch's complexes, one after another."""

    numbers: Tensor
    """[words]: its number among the training words, or 0."""
    idf: Tensor
    indices: Tensor
    """[words]: its row in the two below."""
    distinct_numbers: Tensor
    pretrained: Tensor
    """[distinct words, size]."""


def count_words(complexes: Sequence[Indexed]) -> tuple[list[str], np.ndarray]:
    """The commonest words, and the inverse document frequency of an unseen word followed by theirs."""
    counts = Counter(chain.from_iterable(dict.fromkeys(each.words) for each in complexes))
    words, texts = zip(*commonest(counts, _MOST_TRAINED_WORDS), strict=True)
    return list(words), idf([0, *texts], len(complexes))


def read_vector_file(path: Path, wanted: Iterable[str]) -> Table:
    """From a GloVe or word2vec text file, its first words (such files put common ones first) and the wanted ones."""
    wanted, size = set(wanted), 0
    found: dict[str, np.ndarray] = {}
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            for number, line in enumerate(file):
                word, _, values = line.rstrip().partition(" ")
                if number == 0 and word.isdigit() and values.isdigit():  # word2vec's header
                    continue
                size = size or values.count(" ") + 1
                # A line with more fields than the first holds a phrase, which no token equals.
                if (number < _MOST_FILE_WORDS or word.lower() in wanted) and values.count(" ") + 1 == size:
                    found.setdefault(word.lower(), np.array(values.split(" "), np.float32))
        return Table(list(found), torch.from_numpy(np.stack(list(found.values()))))
    except (OSError, ValueError) as error:
        advice = "Give a text file with a word and its numbers on each line."
        raise InputError("Cannot read the word vectors", f"{path}: {error}.", advice) from None


class Words:
    """The training words, and a frozen vector for any word.

    The vector is the mean of its rows in a table, or of its token states in the encoder `context`. With no table it
    is zero, and only the learned offsets remain.
    """

    def __init__(self, trained: list[str], idf: np.ndarray, table: Table | None, context: Encoder | None) -> None:
        self.numbers = {word: number for number, word in enumerate(trained, 1)}
        self.idf = torch.from_numpy(idf)
        self.table, self.context = table, context
        keys, self._table = table or ([], torch.zeros(1, _SCRATCH_SIZE))
        self._keys = keys if isinstance(keys, Subwords) else {word: row for row, word in enumerate(keys)}
        self.size = self._table.shape[1]
        # Tables differ in scale by orders of magnitude; one learning rate suits them all at unit variance.
        self._scale = 1 / (float(self._table[:: 1 + len(self._table) // 1000].std()) or 1)
        self._rows = lru_cache(_MOST_TRAINED_WORDS)(self._look_up)
        self._in_frozen_context = lru_cache(_MOST_CACHED_TEXTS)(self._in_context)

    def batch(self, inputs: Inputs, device: str) -> WordBatch:
        distinct: dict[str, int] = {}
        every = chain.from_iterable(each.words for each in inputs.complexes)
        indices = torch.tensor([distinct.setdefault(word, len(distinct)) for word in every])
        distinct_numbers = torch.tensor([self.numbers.get(word, 0) for word in distinct])
        numbers = distinct_numbers[indices]
        if self.context:
            in_context = self._in_context if self.context.is_tuned else self._in_frozen_context
            indices, distinct_numbers = torch.arange(len(indices)), numbers
            vectors = torch.cat(list(map(in_context, inputs.texts, (len(each.words) for each in inputs.complexes))))
        else:
            rows = [self._rows(word[:_LONGEST_WORD]) for word in distinct]
            starts = torch.tensor([0, *map(len, rows)]).cumsum(0)[:-1]
            flat = torch.tensor(list(chain.from_iterable(rows)), dtype=torch.long)
            vectors = functional.embedding_bag(flat, self._table, starts, mode="mean") * self._scale
        return WordBatch(
            *(part.to(device) for part in (numbers, self.idf[numbers], indices, distinct_numbers, vectors))
        )

    def tfidf(self, texts: Sequence[list[str]]) -> sparse.csr_array:
        """[texts, training words + 1], in rows of length 1."""
        numbers = np.array([self.numbers.get(word, 0) for word in chain.from_iterable(texts)])
        rows = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        weights = self.idf.numpy()[numbers] * (numbers > 0)
        lengths = np.sqrt(np.bincount(rows, weights**2, len(texts))).clip(1e-9).astype(np.float32)
        return sparse.csr_array((weights / lengths[rows], (rows, numbers)), (len(texts), len(self.idf)))

    def principal_components(self) -> Tensor:
        """[size, size]: the table's principal directions as rows, the one of most variance first."""
        sample = self._table[:: 1 + len(self._table) // _MOST_SAMPLED_ROWS]
        centred = sample - sample.mean(0)
        return torch.linalg.eigh(centred.T @ centred).eigenvectors.T.flip(0)

    def knows_any(self, words: Sequence[str]) -> bool:
        """Whether one was seen in training or has a vector of its own. Marks count only where there is nothing else."""
        alphanumeric = [word for word in words if any(map(str.isalnum, word))]
        return any(word in self.numbers or self._has_vector(word) for word in alphanumeric or words)

    def _has_vector(self, word: str) -> bool:
        return self._keys.knows(word) if isinstance(self._keys, Subwords) else word in self._keys

    def _look_up(self, word: str) -> list[int]:
        if isinstance(self._keys, Subwords):
            return self._keys.of([word])[0]
        return [self._keys[word]] if word in self._keys else []

    def _in_context(self, text: str, words: int) -> Tensor:
        """For each token, the mean state of the subwords that start inside it."""
        assert self.context
        states, spans = self.context.token_states(text)
        tokens = torch.tensor([token[1:] for token in islice(tokens_of(text), words)])[..., None]
        start, end = torch.tensor(spans).T
        inside = ((start >= tokens[:, 0]) & (start < tokens[:, 1]) & (end > start)).to(states)
        return inside @ states / inside.sum(1, keepdim=True).clamp(min=1)


class WordStates(nn.Module):
    """Linear(frozen vector + a learned offset, from zero, for each training word). Gives [words, width].

    If `centred`, the frozen vector first loses `centre`, and its part along each row of `dropped`.
    """

    def __init__(self, words: Words, width: int, offsets: bool, centred: bool) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(words.size), persistent=centred)
        directions = centred * (words.size // _DIMENSIONS_A_DROPPED_DIRECTION)
        self.dropped = nn.Buffer(torch.zeros(directions, words.size), persistent=centred)
        self.offsets = None
        if not words.table or (offsets and not words.context):
            self.offsets = nn.Embedding(len(words.idf), words.size, padding_idx=0)
            self.offsets.weight.data *= 0 if words.table else 0.1
        self.projection = nn.Linear(words.size, width)

    def forward(self, words: WordBatch) -> Tensor:
        vectors = words.pretrained - self.centre
        vectors = vectors - vectors @ self.dropped.T @ self.dropped
        if self.offsets:
            vectors = vectors + self.offsets(words.distinct_numbers)
        return self.projection(vectors).index_select(0, words.indices)
