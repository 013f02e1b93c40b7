"""A graph as points in a plane, by stress majorization (Gansner, Koren and North, 2004)."""

import numpy as np

_ITERATIONS = 40
_FARTHEST = 4
"""Points further apart than this only keep clear of each other, so that a long path can fold."""
CLEARANCE = 1.2


def graph_distances(count: int, pairs: np.ndarray, lengths: np.ndarray | float = 1) -> np.ndarray:
    """The shortest path between each two points. Parts that no path joins follow in their points' order."""
    distances = np.full((count, count), np.inf)
    distances[pairs[:, 0], pairs[:, 1]] = distances[pairs[:, 1], pairs[:, 0]] = lengths
    np.fill_diagonal(distances, 0)
    for through in range(count):
        np.minimum(distances, distances[:, through, None] + distances[through], out=distances)
    order = np.arange(count)
    return np.where(np.isinf(distances), abs(order[:, None] - order), distances)


def minimise_stress(starts: np.ndarray, distances: np.ndarray, corner: complex, inertia: float = 0) -> np.ndarray:
    """From each start [starts, points], within the box from 0 to `corner`. Points are complex, and an edge is 1 long.

    `inertia` is the weight of a point's pull back to where it started, where an edge's is 1.
    """
    points = starts
    for _ in range(_ITERATIONS):
        offsets, lengths, targets, weights = _terms(points, distances)
        pull = (weights * (targets / lengths - 1) * offsets).sum(-1) + inertia * (starts - points)
        points = points + 0.9 * pull / (weights.sum(-1) + inertia + 1e-9)
        points = points.real.clip(0, corner.real) + 1j * points.imag.clip(0, corner.imag)
    return points


def stress(points: np.ndarray, distances: np.ndarray) -> np.ndarray:
    _, lengths, targets, weights = _terms(points, distances)
    return (weights * (lengths - targets) ** 2).sum((-1, -2)) / 2


def classical_scaling(distances: np.ndarray) -> np.ndarray:
    """A start that has the graph's overall form, with its longest extent along the real axis."""
    squares = distances**2
    values, vectors = np.linalg.eigh(squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares)
    axes = vectors[:, ::-1][:, :2] * np.sqrt(values[::-1][:2].clip(0) / 2)
    axes = axes * np.where(np.arange(1, len(axes) + 1) ** 2 @ axes < 0, -1, 1)  # An eigenvector's sign is arbitrary.
    return axes[:, 0] + 1j * axes[:, -1]


def _terms(points: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    offsets = points[..., None] - points[..., None, :]
    lengths, far = abs(offsets) + 1e-9, distances > _FARTHEST
    weights = np.where(far, 0.5 * (lengths < CLEARANCE), (distances > 0) / np.maximum(distances, 1) ** 2)
    return offsets, lengths, np.where(far, CLEARANCE, distances), weights
