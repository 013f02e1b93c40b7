"""Pseudo-labels for self-training, which are more accurate than the model's own answers."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

_NAMES_WEIGHT = 0.4
_LOGIT_SCALE = 2.5
_NEIGHBOURS = 15
_ROUNDS = 5
_OWN_SHARE = 0.3
_SHARPNESS = 2.0
_TEXTS_A_BLOCK = 512


def pseudo_labels(
    probabilities: np.ndarray, vectors: Tensor, tfidf: sparse.csr_array, names: Tensor | None
) -> np.ndarray:
    """Soft labels [texts, labels], from the model's `probabilities` and two things that it has not used.

    One is each text's similarity to the labels' `names` [labels, size]. The other is that texts alike in meaning and in
    words tend to share a label, which is label spreading (Zhou et al., 2004) over each text's nearest. The rows
    of `vectors` [texts, size], `tfidf` [texts, words] and `names` have length 1.
    """
    logits = _standardised(torch.from_numpy(probabilities).clamp(min=1e-20).log())
    if names is not None:
        logits = _standardised(logits + _NAMES_WEIGHT * _standardised(vectors @ names.T))
    own = spread = (_LOGIT_SCALE * logits).softmax(1)
    neighbours = _nearest(vectors, tfidf)
    for _ in range(_ROUNDS):
        spread = _OWN_SHARE * own + (1 - _OWN_SHARE) * functional.embedding_bag(neighbours, spread, mode="mean")
    return (_SHARPNESS * (spread.log() + _OWN_SHARE * own.log())).softmax(1).numpy()


def _standardised(logits: Tensor) -> Tensor:
    centred = logits - logits.mean(1, keepdim=True)
    return centred / centred.std().clamp(min=1e-6)


def _nearest(vectors: Tensor, tfidf: sparse.csr_array) -> Tensor:
    """[texts, neighbours], by the sum of the two cosines."""
    found = []
    for start in range(0, len(vectors), _TEXTS_A_BLOCK):
        block = slice(start, start + _TEXTS_A_BLOCK)
        similarity = vectors[block] @ vectors.T + torch.from_numpy((tfidf[block] @ tfidf.T).toarray())
        similarity.diagonal(start).fill_(-torch.inf)
        found.append(similarity.topk(min(_NEIGHBOURS, len(vectors) - 1)).indices)
    return torch.cat(found)
