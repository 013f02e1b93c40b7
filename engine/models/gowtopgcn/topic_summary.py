"""Topics as people read them, and how good they are."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from topotext.engine.records.models import Task
from topotext.engine.records.topics import Topic

TOP_WORDS = 10
_TYPICAL = 5
_NEIGHBOURS = 8


def top_words(beta: np.ndarray) -> np.ndarray:
    return np.argsort(-beta, axis=1, kind="stable")[:, :TOP_WORDS]


def coherence(counts: sparse.csr_array, words: np.ndarray) -> float:
    """The mean NPMI of each pair of the words, by the texts that they share: -1 for none, and 1 for all."""
    present = (counts[:, words] > 0).astype(np.float64)
    joint = (present.T @ present).toarray() / counts.shape[0]
    first, second = np.triu_indices(len(words), 1)
    both, apart = joint[first, second], joint[first, first] * joint[second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log(both / apart) / -np.log(both)
    return float(np.select([both == 0, both == 1], [-1, 1], npmi).mean())


def summarise(
    beta: np.ndarray,
    forms: Sequence[str],
    among_words: sparse.csr_array,
    counts: sparse.csr_array,
    mixtures: np.ndarray,
    targets: np.ndarray,
    task: Task,
) -> list[Topic]:
    """`counts`, `mixtures` and `targets` are the training texts'."""
    likeliest = np.where(np.diff(counts.indptr) > 0, mixtures.argmax(1), -1)
    topics = []
    for topic, words in enumerate(top_words(beta)):
        own = np.flatnonzero(likeliest == topic)
        labelled = targets[own].sum(0) if task.multi_label else np.bincount(targets[own])
        commonest = np.argsort(-labelled, kind="stable")[: np.count_nonzero(labelled)]
        topics.append(
            Topic(
                words=tuple(forms[word] for word in words),
                coherence=coherence(counts, words),
                share=float(mixtures[:, topic].mean(dtype=np.float64)),
                labels={task.labels[label]: float(labelled[label] / labelled.sum()) for label in commonest},
                typical=tuple(own[np.argsort(-mixtures[own, topic], kind="stable")[:_TYPICAL]].tolist()),
                neighbours={forms[word]: _heaviest(among_words[[word]], forms) for word in words},
            )
        )
    return topics


def _heaviest(row: sparse.csr_array, forms: Sequence[str]) -> list[tuple[str, float]]:
    order = np.argsort(-row.data, kind="stable")[:_NEIGHBOURS]
    return [(forms[row.indices[index]], float(row.data[index])) for index in order]
