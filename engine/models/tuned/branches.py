"""The two views of a text that are read from the encoder's token states, in NumPy and in torch alike.

    h = (state − centre) · scale
    transformer:  z = the mean of h
    complex:      z = Σ α h(word) + W Σ β h(edge),  where h(edge) = ReLU(W₁ h(source) + W₂ h(target))

A word's h is the mean over its subwords, and α and β are the paper's attention readout. Triangles are not read. Each
view's logits are its cosines to a vector for each label, times `COSINE_SCALE`.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from topotext.engine.encoders.subwords import subwords_in
from topotext.engine.encoders.tuned import Tokens
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.topology.complex import Skeleton, build_skeleton
from topotext.engine.topology.tokens import tokens_of

COSINE_SCALE = 10.0

Array = Any
"""NumPy's or torch's. `xp` is then that module."""


class Layout(NamedTuple):
    """A complex as matrices that average what lies below each piece. A batch is padded with zeros."""

    tokens: Array
    """[1, tokens]"""
    words: Array
    """[words, tokens]"""
    sources: Array
    """[edges, words]"""
    targets: Array


def skeleton_within(text: str, tokens: Tokens, rule: ComplexRule, off: Sequence[Piece] = ()) -> Skeleton:
    """The complex of as much of the text as the encoder reads."""
    return build_skeleton(text[: tokens.spans.max()] if tokens.truncated else text, rule, off)


def layout_of(text: str, tokens: Tokens, skeleton: Skeleton | None) -> Layout:
    mean = np.full((1, len(tokens.ids)), 1 / len(tokens.ids), np.float32)
    if skeleton is None:
        return Layout(mean, *[mean[:0]] * 3)
    token, subword = np.nonzero(subwords_in(islice(tokens_of(text), len(skeleton.sequence)), tokens.spans))
    words = np.zeros((len(skeleton.words), len(tokens.spans)), np.float32)
    words[np.array(skeleton.sequence, int)[token], subword] = 1
    each_word, edges = np.eye(len(words), dtype=np.float32), np.array(skeleton.edges, int).reshape(-1, 3)
    return Layout(mean, words / words.sum(1, keepdims=True).clip(1), each_word[edges[:, 0]], each_word[edges[:, 1]])


def views(xp: Any, weights: Mapping[str, Array], states: Array, layout: Layout) -> tuple[list[Array], list[Array]]:
    """Each branch's unit vector [..., 1, size], and the attention of the words and of the edges [..., 1, pieces]."""
    states = (states - weights["centre"]) * weights["scale"]
    sentence = unit(layout.tokens @ states)
    if "word_keys" not in weights:
        return [sentence], []
    words = layout.words @ states
    edges = (layout.sources @ (words @ weights["as_source"]) + layout.targets @ (words @ weights["as_target"])).clip(0)
    alpha = _attention(xp, words @ weights["word_keys"], weights["word_query"], layout.words.sum(-1))
    beta = _attention(xp, edges, weights["edge_query"], layout.sources.sum(-1))
    return [sentence, unit(alpha @ words + beta @ edges @ weights["from_edges"])], [alpha, beta]


def branch_logits(weights: Mapping[str, Array], vectors: Array) -> Array:
    """[..., branches, labels], from the views [..., branches, size]."""
    return COSINE_SCALE * (unit(weights["labels"]) @ vectors[..., None])[..., 0] + weights["bias"]


def unit(vectors: Array) -> Array:
    return vectors / ((vectors * vectors).sum(-1)[..., None] + 1e-12) ** 0.5


def _attention(xp: Any, keys: Array, query: Array, present: Array) -> Array:
    shares = (xp.exp((xp.tanh(keys) @ query).clip(-30, 30)) * present)[..., None, :]
    return shares / (shares.sum(-1)[..., None] + 1e-20)
