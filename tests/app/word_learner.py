"""A labelling worker with no encoder and no process: it knows a text by the words of the tests' themes."""

import numpy as np

from tests.conftest import FILLERS, THEMES
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.mail.preparation import Preparation

WORDS = [word for theme in THEMES.values() for word in theme] + FILLERS


def word_vectors(texts):
    counts = np.array([[text.split().count(word) for word in WORDS] for text in texts], np.float32)
    counts[:, -len(FILLERS) :] /= 4
    return counts / np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1e-9)


class WordLearner:
    """Each label is the mean of its texts and its description."""

    def __init__(self, texts):
        self.vectors = word_vectors(texts)

    def set_names(self, names):
        self.labels, self._names = sorted(names), names

    def set_labels(self, labels):
        self._labels = {index: (label,) if isinstance(label, str) else label for index, label in labels.items()}

    def probabilities(self):
        centres = word_vectors([f"{label} {self._names[label]}" for label in self.labels])
        for index, labels in self._labels.items():
            centres[[self.labels.index(label) for label in labels]] += self.vectors[index]
        scores = np.exp(8 * self.vectors @ centres.T / np.maximum(np.linalg.norm(centres, axis=1), 1e-9))
        return scores / scores.sum(1, keepdims=True)


def word_queue(start, report=None):
    preparation = Preparation(enabled=True, has_subject=len(start.settings["text_column"]) > 1)
    learner = WordLearner(list(map(preparation.main_text, start.texts[: start.encoded])))
    return LabellingQueue(start.texts, learner, preparation=preparation)


async def follow_words(start, state, changed):
    queue = word_queue(start)
    while True:
        yield queue.update(state())
        await changed.wait()
        changed.clear()
