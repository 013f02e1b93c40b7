"""t-SNE (van der Maaten and Hinton, 2008): vectors to points in a plane, where neighbours stay neighbours.

The repulsion between many points is a convolution on a grid, as in Linderman et al. (2019). scikit-learn's Barnes-Hut
takes several times as long, and cannot carry on from an earlier layout for a few steps.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft, sparse

from topotext.engine.records.events import Report

_PERPLEXITY = 15
_MOST_EXACT = 500
_ROWS_A_CHUNK = 512
_WIDEST_CELL, _MOST_CELLS = 0.5, 512
_PLACING_NEIGHBOURS = 10
_SHRINKING = 0.03
"""Of an earlier layout. Points can pass each other only while they are close together."""

Schedule = tuple[tuple[int, float], ...]
"""Each phase's steps, and how much it exaggerates the attraction."""
THOROUGH: Schedule = ((100, 12), (50, 3), (250, 1))
QUICK: Schedule = ((30, 4), (50, 1))
FOLLOWING: Schedule = ((15, 2), (25, 1))


def lay_out(
    vectors: np.ndarray, schedule: Schedule = THOROUGH, start: np.ndarray | None = None, report: Report | None = None
) -> np.ndarray:
    """Points [texts, 2] for two or more vectors, from `start` or else from their principal components."""
    centred = (vectors - vectors.mean(0, dtype=np.float32)).astype(np.float32)
    affinities = _affinities(centred)
    points = np.array(_principal_plane(centred) if start is None else _SHRINKING * start, np.float32, order="C")
    done, total = 0, sum(steps for steps, _ in schedule)
    for steps, exaggeration in schedule:
        velocity, gains = np.zeros_like(points), np.ones_like(points)
        for _ in range(steps):
            slope = gradient(points, affinities, exaggeration)
            gains = np.where(slope * velocity < 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
            velocity = 0.8 * velocity - len(points) / exaggeration * gains * slope
            points += np.clip(velocity, -5, 5, out=velocity)
            done += 1
            if report:
                report("lay out", done, total, "steps")
    return points - points.mean(0)


def in_unit_square(points: np.ndarray) -> np.ndarray:
    """Each axis from 0 to 1."""
    return (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)


def place(similarities: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a new text goes among points in the unit square, given its cosine to each, and its nearest texts.

    Neighbours in two regions would average to the void between, so it joins those that have most weight together.
    """
    nearest = np.argsort(-similarities, kind="stable")[:_PLACING_NEIGHBOURS]
    weights, own = (1.001 - np.minimum(similarities[nearest], 1)) ** -3.0, points[nearest]
    together = np.exp(-np.square(own[:, None] - own).sum(2) / 0.05**2) * weights
    chosen = together[together.sum(1).argmax()]
    return chosen @ own / chosen.sum(), nearest


def gradient(points: np.ndarray, affinities: sparse.csr_array, exaggeration: float = 1) -> np.ndarray:
    """A quarter of the gradient of KL(P ‖ Q):  Σⱼ (pᵢⱼ − wᵢⱼ / Z) wᵢⱼ (yᵢ − yⱼ),  where wᵢⱼ = 1 / (1 + |yᵢ − yⱼ|²)."""
    own = points.view(np.complex64)[:, 0]
    apart = np.repeat(own, np.diff(affinities.indptr)) - own.take(affinities.indices)
    apart *= affinities.data / (1 + np.square(apart.real) + np.square(apart.imag))
    attraction = np.add.reduceat(apart, affinities.indptr[:-1]).view(np.float32).reshape(-1, 2)
    repulsion = _exact_repulsion if len(points) <= _MOST_EXACT else _grid_repulsion
    return exaggeration * attraction - repulsion(points)


def _affinities(vectors: np.ndarray) -> sparse.csr_array:
    """P: a Gaussian over each vector's nearest others, as wide as gives the perplexity, and then made symmetric."""
    size = len(vectors)
    count = min(3 * _PERPLEXITY, size - 1)
    neighbours, distances = np.empty((size, count), np.intp), np.empty((size, count), np.float32)
    squares = np.square(vectors).sum(1)
    for start in range(0, size, _ROWS_A_CHUNK):
        rows = slice(start, start + _ROWS_A_CHUNK)
        block = squares - 2 * vectors[rows] @ vectors.T
        np.fill_diagonal(block[:, start:], np.inf)
        neighbours[rows] = np.argpartition(block, count - 1)[:, :count]
        distances[rows] = np.take_along_axis(block, neighbours[rows], 1)
    distances -= distances.min(1, keepdims=True)
    distances /= np.maximum(distances.mean(1, keepdims=True), 1e-12)
    log_precision = np.zeros((size, 1), np.float32)
    for step in 4 * 0.5 ** np.arange(10, dtype=np.float32):  # A bisection.
        scaled = distances * np.exp(log_precision)
        weights = np.exp(-np.minimum(scaled, 30))
        totals = weights.sum(1, keepdims=True)
        entropy = np.log(totals) + (weights * scaled).sum(1, keepdims=True) / totals
        log_precision += step * np.sign(entropy - math.log(max(count / 3, 1)))
    starts = np.arange(size + 1) * count
    given = sparse.csr_array(((weights / totals).ravel() / (2 * size), neighbours.ravel(), starts), (size, size))
    return (given + given.T).tocsr()


def _principal_plane(centred: np.ndarray) -> np.ndarray:
    """By subspace iteration, whose random start also gives a second direction to vectors that lie on a line."""
    generator = np.random.default_rng(0)
    plane = generator.standard_normal((len(centred), 2), np.float32)
    for _ in range(10):
        plane = np.linalg.qr(centred @ (centred.T @ plane))[0]
    return 0.01 * (plane * math.sqrt(len(plane)) + 0.01 * generator.standard_normal(plane.shape))


def _exact_repulsion(points: np.ndarray) -> np.ndarray:
    x, y = points.T.copy()
    weights = 1 / (1 + np.square(x[:, None] - x) + np.square(y[:, None] - y))
    np.fill_diagonal(weights, 0)
    total = weights.sum()
    weights *= weights
    return (weights.sum(1, keepdims=True) * points - weights @ points) / total


def _grid_repulsion(points: np.ndarray) -> np.ndarray:
    """Each point is shared among the four corners of its cell, and feels the field of all of them there."""
    moved = points - points.min(0)
    extent = max(float(moved.max()), 1e-6)
    cell = max(min(_WIDEST_CELL, 2.0 ** math.ceil(math.log2(extent / 64))), extent / _MOST_CELLS)
    side = 32 * math.ceil(2 * (extent / cell + 2) / 32)  # Twice the grid, so that the convolution does not wrap round.
    (x, y), (column, row) = (part.T for part in np.modf(moved / cell))
    corners = column.astype(np.intp) * side + row.astype(np.intp) + np.array([0, 1, side, side + 1])[:, None]
    shares = np.stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y])
    density = np.bincount(corners.ravel(), shares.ravel(), side * side).astype(np.float32)
    fields = fft.irfft2(fft.rfft2(density.reshape(side, side)) * _kernels(side, cell)).reshape(3, -1)
    weights, *forces = (fields[:, corners] * shares).sum(1)
    return np.stack(forces, 1) / (weights.sum() - len(points))


@lru_cache(1)
def _kernels(side: int, cell: float) -> np.ndarray:
    """The transforms of w, and of w² times each offset."""
    offsets = (np.fft.fftfreq(side, 1 / side) * cell).astype(np.float32)
    weights = 1 / (1 + offsets[:, None] ** 2 + offsets**2)
    return fft.rfft2(np.stack([weights, weights**2 * offsets[:, None], weights**2 * offsets]))
