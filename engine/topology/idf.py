"""How common words are."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike


def idf(frequencies: ArrayLike, texts: int) -> np.ndarray:
    """Of terms found in `frequencies` of the texts. Smoothed as in scikit-learn, so that none is zero or infinite."""
    return (1 + np.log((1 + texts) / (1 + np.asarray(frequencies)))).astype(np.float32)


def commonest(counts: Counter[str], most: int | None = None) -> list[tuple[str, int]]:
    """For a stored vocabulary. Ties are alphabetical: in the order of the texts, the rare words would retell them."""
    return sorted(counts.most_common(most), key=lambda each: (-each[1], each[0]))
