"""A vector for any word, from the pretrained vectors of its subwords and with no transformer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from topotext.engine.models.sparse_rows import SparseRows, ranges, unit_rows

_SIZE = 256
_LEVELS = 127
_LONGEST_WORD = 100
_SAMPLED_ROWS = 30_000
_BERT_STAGES = normalizers.BertNormalizer, pre_tokenizers.BertPreTokenizer, models.WordPiece
_BERT_PARTS = re.compile(r"[a-z0-9]+|\S")


@dataclass(frozen=True)
class StaticVectors:
    """The table is kept as its first principal components, in 8 bits."""

    tokenizer: Tokenizer
    levels: np.ndarray
    """int8 [subwords, size]"""
    scales: np.ndarray
    subwords: np.ndarray
    """Those of the vocabulary's words, one word after another. Splitting words would be most of a prediction's time."""
    subword_starts: np.ndarray

    @classmethod
    def of(cls, tokenizer: Tokenizer, table: np.ndarray, vocabulary: Sequence[str]) -> Self:
        sample = table[:: 1 + len(table) // _SAMPLED_ROWS]
        directions = np.linalg.eigh(np.cov(sample, rowvar=False))[1][:, ::-1][:, :_SIZE].astype(np.float32)
        vectors = table @ directions - sample.mean(0) @ directions
        scales = np.maximum(np.abs(vectors).max(1), 1e-12) / _LEVELS
        tokenizer = Tokenizer.from_str(tokenizer.to_str())
        tokenizer.no_truncation()
        subwords, lengths = _split(tokenizer, vocabulary)
        levels = np.rint(vectors / scales[:, None]).astype(np.int8)
        return cls(tokenizer, levels, scales, subwords, np.concatenate([[0], np.cumsum(lengths)]))

    def text_vectors(self, weights: SparseRows, unmet: Sequence[str]) -> np.ndarray:
        """The words' sums by `weights` [texts, the vocabulary's words and then `unmet`], of length 1."""
        added, lengths = _split(self.tokenizer, unmet)
        starts = np.concatenate([self.subword_starts, len(self.subwords) + np.cumsum(lengths)])
        firsts = starts[weights.columns]
        repeats = starts[weights.columns + 1] - firsts
        columns = np.concatenate([self.subwords, added])[ranges(firsts, repeats)]
        values = np.repeat(weights.values / np.sqrt(np.maximum(repeats, 1), dtype=np.float32), repeats)
        row_starts = np.concatenate([[0], np.cumsum(repeats)])[weights.starts]
        return unit_rows(SparseRows(values * self.scales[columns], columns, row_starts, len(self.levels)) @ self.levels)


def _split(tokenizer: Tokenizer, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """All the words' subwords, and how many each word has.

    Even in a batch call, normalising and tracking offsets are most of a tokenizer's time. BERT's only cuts a
    lower-case ASCII word at its marks, so such a word goes straight to the WordPiece model.
    """
    model, whole, is_berts = tokenizer.model, tokenizer.model.token_to_id, _is_berts(tokenizer)
    subwords: list[int] = []
    ends = [0]
    for word in words:
        word = word[:_LONGEST_WORD]
        if is_berts and word.isascii() and word.isprintable():
            for part in (word,) if word.isalnum() else _BERT_PARTS.findall(word):
                number = whole(part)
                subwords += [token.id for token in model.tokenize(part)] if number is None else (number,)
        else:
            subwords += tokenizer.encode([word], is_pretokenized=True, add_special_tokens=False).ids
        ends.append(len(subwords))
    return np.array(subwords, np.int64), np.diff(ends)


def _is_berts(tokenizer: Tokenizer) -> bool:
    """And has no added token that a word could hold, as none holds `[CLS]` or `<s>`."""
    stages = type(tokenizer.normalizer), type(tokenizer.pre_tokenizer), type(tokenizer.model)
    added = (token.content for token in tokenizer.get_added_tokens_decoder().values())
    return stages == _BERT_STAGES and all(each[0] + each[-1] in ("[]", "<>") for each in added)
