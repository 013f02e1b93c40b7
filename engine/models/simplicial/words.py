"""Where a word's first state comes from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from topotext.engine.errors import InputError
from topotext.engine.models.encoders.encoder import Encoder
from topotext.engine.topology.tokens import tokens_of

SCRATCH_SIZE = 128
_MOST_TRAINED_WORDS = 30_000
_MOST_FILE_WORDS = 100_000
_LONGEST_WORD = 100
_CHARACTERS_A_SUBWORD = 2.5


class WordBatch(NamedTuple):
    """The words of a batch's complexes, one after another."""

    numbers: Tensor
    """[words]: its number among the training words, or 0."""
    place: Tensor
    """[words]: its row in `pretrained`."""
    distinct_numbers: Tensor
    pretrained: Tensor
    """[distinct words, size]."""


def training_words(texts: Iterable[Sequence[str]]) -> dict[str, int]:
    """The commonest words, each with the number of texts that it is in."""
    return dict(Counter(chain.from_iterable(map(dict.fromkeys, texts))).most_common(_MOST_TRAINED_WORDS))


def read_vector_file(path: Path, wanted: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """From a GloVe or word2vec text file, its first words (such files put common ones first) and the wanted ones."""
    wanted, found, size = set(wanted), {}, 0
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
        return list(found), np.stack(list(found.values()))
    except (OSError, ValueError) as error:
        advice = "Give a text file with a word and its numbers on each line."
        raise InputError("Cannot read the word vectors", f"{path}: {error}.", advice) from None


class PretrainedWords:
    """Frozen vectors: the mean of a word's subword embeddings, a file's, the encoder's token states, or zeros."""

    def __init__(
        self,
        encoder: Encoder | None = None,
        listed: tuple[list[str], np.ndarray] | None = None,
        contextual: bool = False,
    ) -> None:
        self.encoder, self.listed, self.contextual = encoder, listed, contextual
        if listed:
            self._rows = {word: row for row, word in enumerate(listed[0])}
            table = torch.from_numpy(listed[1])
        else:
            table = encoder.input_embeddings if encoder else torch.zeros(1, SCRATCH_SIZE)
        # Tables differ in scale by orders of magnitude; one learning rate suits them all at unit variance.
        self._table, self._scale = table, 1 / (float(table[:: max(1, len(table) // 1000)].std()) or 1)
        self.size = table.shape[1]

    def of(self, words: Sequence[str]) -> Tensor:
        rows = self._rows_of(words)
        starts = torch.tensor([0, *map(len, rows)]).cumsum(0)[:-1]
        flat = torch.tensor(list(chain.from_iterable(rows)), dtype=torch.long)
        return functional.embedding_bag(flat, self._table, starts, mode="mean") * self._scale

    def in_context(self, text: str, count: int) -> Tensor:
        """For each of the text's first `count` tokens, the mean state of the subwords that start inside it."""
        assert self.encoder
        states, spans = self.encoder.token_states(text)
        words = torch.tensor([token[1:] for token in islice(tokens_of(text), count)]).reshape(-1, 2, 1)
        start, end = torch.tensor(spans).T
        inside = ((start >= words[:, 0]) & (start < words[:, 1]) & (end > start)).to(states)
        return inside @ states / inside.sum(1, keepdim=True).clamp(min=1)

    def knows(self, words: Sequence[str]) -> list[bool]:
        """Whether each has a vector of its own, and not one pieced together from single letters."""
        unknown = {self.encoder.tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")} if self.encoder else set()
        return [
            bool(rows) and unknown.isdisjoint(rows) and len(rows) <= max(1, len(word) / _CHARACTERS_A_SUBWORD)
            for word, rows in zip(words, self._rows_of(words), strict=True)
        ]

    def _rows_of(self, words: Sequence[str]) -> list[list[int]]:
        if self.listed:
            return [[self._rows[word]] if word in self._rows else [] for word in words]
        if self.encoder:
            return self.encoder.subwords([word[:_LONGEST_WORD] for word in words])
        return [[] for _ in words]


class WordStates(nn.Module):
    """Linear(pretrained vector + a learned offset, from zero, for each training word). Gives [words, width]."""

    def __init__(self, vocabulary: int, size: int, width: int, offsets: bool, from_scratch: bool) -> None:
        super().__init__()
        self.offsets = nn.Embedding(vocabulary + 1, size, padding_idx=0) if offsets else None
        if self.offsets:
            self.offsets.weight.data *= 0.1 if from_scratch else 0
        self.projection = nn.Linear(size, width)

    def forward(self, words: WordBatch) -> Tensor:
        vectors = words.pretrained + self.offsets(words.distinct_numbers) if self.offsets else words.pretrained
        return self.projection(vectors).index_select(0, words.place)
