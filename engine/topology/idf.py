"""Inverse document frequency."""

import numpy as np
from numpy.typing import ArrayLike


def idf(frequencies: ArrayLike, texts: int) -> np.ndarray:
    """Of terms found in `frequencies` of the texts. Smoothed as in scikit-learn, so that none is zero or infinite."""
    return (1 + np.log((1 + texts) / (1 + np.asarray(frequencies)))).astype(np.float32)
