"""Complexes as tensors: each is indexed once, and a batch is their concatenation."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from topotext.engine.records.complexes import ComplexRule
from topotext.engine.topology.complex import Skeleton, build_skeleton, triangle_type


class Indexed(NamedTuple):
    """One complex, with identical edges merged into one that carries their count."""

    words: list[str]
    edges: np.ndarray
    """[edges, 5]: source, target, the first edge between the same two words, kind, count."""
    pairs: np.ndarray
    """[pairs, 3]: an edge, another edge with which it spans a triangle, and that triangle's type from the first."""


class ComplexBatch(NamedTuple):
    size: int
    word_text: Tensor
    """[words]: the text of each word."""
    edge_text: Tensor
    edge_index: Tensor
    """[2, edges]: source and target word."""
    edge_bundle: Tensor
    """[edges]: the same number for all edges between the same two words."""
    edge_kind: Tensor
    edge_count: Tensor
    """[edges, 1]."""
    pair_index: Tensor
    """[2, pairs]: the receiving and the sending edge."""
    pair_type: Tensor
    """[pairs], from 0."""


def index_text(text: str, rule: ComplexRule) -> Indexed:
    """Short texts are cached, since each fit of a run has the same ones."""
    return _index_short_text(text, rule) if len(text) < 500 else index_complex(build_skeleton(text, rule))


@lru_cache(2048)
def _index_short_text(text: str, rule: ComplexRule) -> Indexed:
    return index_complex(build_skeleton(text, rule))


def index_complex(skeleton: Skeleton) -> Indexed:
    bundles: dict[tuple[int, int], list[int]] = defaultdict(list)
    edges = []
    for number, ((source, target, kind), count) in enumerate(Counter(skeleton.edges).items()):
        bundle = bundles[(source, target) if source < target else (target, source)]
        bundle.append(number)
        edges.append((source, target, bundle[0], kind, count))
    pairs = []
    linked = {edge[:2] for edge in edges} if skeleton.triangles else set()
    for first, second, third in skeleton.triangles:
        opposite = {third: bundles[first, second], second: bundles[first, third], first: bundles[second, third]}
        for other, parallel in opposite.items():
            senders = [edge for word, rest in opposite.items() if word != other for edge in rest]
            for edge in parallel:
                seen_as = triangle_type(edges[edge][0], edges[edge][1], other, linked) - 1
                pairs += [(edge, sender, seen_as) for sender in senders]
    return Indexed(skeleton.words, np.array(edges, np.int32).reshape(-1, 5), np.array(pairs, np.int32).reshape(-1, 3))


def collate(complexes: Sequence[Indexed], device: str = "cpu") -> ComplexBatch:
    """Ten times faster than `Batch.from_data_list`, which goes attribute by attribute through each graph."""
    sizes = np.array([(len(each.words), len(each.edges), len(each.pairs)) for each in complexes])
    word_text, edge_text, pair_text = (np.repeat(np.arange(len(complexes)), counts) for counts in sizes.T)
    first_word, first_edge, _ = (sizes.cumsum(0) - sizes).T
    edges = np.concatenate([each.edges for each in complexes]).T.astype(np.int64, order="C")
    pairs = np.concatenate([each.pairs for each in complexes]).T.astype(np.int64, order="C")
    arrays = (
        word_text,
        edge_text,
        edges[:2] + first_word[edge_text],
        edges[2] + first_edge[edge_text],
        edges[3],
        edges[4, :, None].astype(np.float32),
        pairs[:2] + first_edge[pair_text],
        pairs[2],
    )
    return ComplexBatch(len(complexes), *(torch.from_numpy(array).to(device) for array in arrays))
