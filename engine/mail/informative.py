"""Whether the lines of a kind, such as signatures, help to predict the labels. Then they keep their full weight."""

from collections.abc import Sequence
from typing import get_args
from zlib import crc32

import numpy as np

from topotext.engine.records.tickets import Aside, Ticket
from topotext.engine.topology.tokens import words_of

_MOST_WORDS = 500
_BUCKETS = 4096
_STANDARD_ERRORS = 3
"""Every kind is tested, and one that passes by chance makes all texts alike, so that foreign ones seem familiar."""


def informative_kinds(tickets: Sequence[Ticket], labels: Sequence[tuple[str, ...]]) -> frozenset[Aside]:
    """A nearest-centroid classifier on TF-IDF ranks each text's label, leaving the text out, with a kind's lines and
    without them. The kind is informative if it raises the reciprocal rank by three standard errors."""
    kinds = [kind for kind in get_args(Aside) if any(line.aside == kind for each in tickets for line in each.lines)]
    names = sorted({name for own in labels for name in own or [""]})
    if not kinds or len(names) < 2:
        return frozenset()
    targets = np.array([[name in (own or [""]) for name in names] for own in labels])
    main = _words_present(tickets, None)
    without = _reciprocal_ranks(main, targets)
    gains = {kind: _reciprocal_ranks(main | _words_present(tickets, kind), targets) - without for kind in kinds}
    return frozenset(
        kind for kind, gain in gains.items() if gain.mean() > _STANDARD_ERRORS * gain.std(ddof=1) / np.sqrt(len(gain))
    )


def _words_present(tickets: Sequence[Ticket], kind: Aside | None) -> np.ndarray:
    present = np.zeros((len(tickets), _BUCKETS), bool)
    for row, ticket in zip(present, tickets, strict=True):
        words = words_of(" ".join(line.text for line in ticket.lines if line.aside == kind), _MOST_WORDS)
        row[[crc32(word.encode(errors="replace")) % _BUCKETS for word in words]] = True
    return present


def _reciprocal_ranks(present: np.ndarray, targets: np.ndarray) -> np.ndarray:
    vectors = present * np.log((1 + len(present)) / (1 + present.sum(0)), dtype=np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, 0)
    scores = cosines @ targets / np.maximum(targets.sum(0) - targets, 1)
    own = np.where(targets, scores, -1).max(1, keepdims=True)
    return 1 / (1 + ((scores >= own) & ~targets).sum(1))
