"""A kernel that any model's texts and vectors give, for checking labels against each other."""

from collections.abc import Sequence

import numpy as np

_CHARACTERS = 300


def similarity(texts: Sequence[str], vectors: np.ndarray) -> np.ndarray:
    """The cosine of the vectors plus that of TF-IDF over character n-grams, which suits any script."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, dtype=np.float32)
    ngrams = vectorizer.fit_transform(text[:_CHARACTERS] for text in texts)
    vectors = vectors.astype(np.float32)
    return vectors @ vectors.T + (ngrams @ ngrams.T).toarray()
