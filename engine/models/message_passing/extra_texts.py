"""Beyond the paper: learning from the labels' names, and from unlabelled texts by self-training or from a teacher."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from topotext.engine.models.message_passing.fitting import Fitting
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.settings import ScnSettings
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.topology.label_text import label_text

_SELF_TRAINING_EPOCHS = 3
_NAMES_WEIGHT = 0.4
_LOGIT_SCALE = 2.5
_NEIGHBOURS = 15
_ROUNDS = 5
_OWN_SHARE = 0.3
_SHARPNESS = 2.0
_TEXTS_A_BLOCK = 512


def with_label_names(examples: Examples, task: Task, copies: int) -> Examples:
    named = np.array([number for number, label in enumerate(task.labels) if label_text(label)] * copies, np.int64)
    targets = np.eye(len(task.labels), dtype=np.float32)[named] if task.multi_label else named
    texts = [label_text(task.labels[number]) for number in named]
    return Examples(examples.texts + texts, np.concatenate([examples.targets, targets]))


def unlabelled_texts(data: TrainingData, task: Task, settings: ScnSettings) -> list[str]:
    """Those to learn from. For self-training, fewer of them than of labelled texts have little to add."""
    if data.teacher_probabilities is not None:
        return data.unlabelled
    count = min(settings.self_training, len(data.unlabelled))
    if task.multi_label or count <= len(data.train):
        return []
    chosen = np.random.default_rng(settings.seed).choice(len(data.unlabelled), count, replace=False)
    return [data.unlabelled[index] for index in sorted(chosen)]


def with_soft_labels(targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The labelled texts' targets as probabilities, and then the unlabelled texts'."""
    rows = targets if targets.ndim == 2 else targets[:, None] == np.arange(probabilities.shape[1])
    return np.concatenate([rows, probabilities], dtype=np.float32)


def self_train(
    fitting: Fitting, inputs: Inputs, targets: np.ndarray, unlabelled: Inputs, eta: float, read: Callable[..., Inputs]
) -> None:
    network, names = fitting.network, list(map(label_text, fitting.network.task.labels))

    def vectors(inputs: Inputs) -> Tensor:
        if network.transformer is None or inputs.encoded is None:
            return torch.zeros(len(inputs), 0)
        return functional.normalize(inputs.encoded - network.transformer.centre.cpu())

    tfidf = network.words.tfidf([each.words for each in unlabelled.complexes])
    of_names = vectors(read(names)) if fitting.settings.label_names and all(names) else None
    soft = pseudo_labels(network.predict(unlabelled).probabilities, vectors(unlabelled), tfidf, of_names)
    stage = fitting.label_stage("self-train", inputs + unlabelled, with_soft_labels(targets, soft), eta)
    fitting.trainer.run(replace(stage, epochs=min(stage.epochs, _SELF_TRAINING_EPOCHS)))


def pseudo_labels(
    probabilities: np.ndarray, vectors: Tensor, tfidf: sparse.csr_array, names: Tensor | None
) -> np.ndarray:
    """Soft labels [texts, labels], from the model's `probabilities` and two things that it has not used.

    One is each text's similarity to the labels' `names` [labels, size]. The other is that texts alike in meaning and in
    words tend to share a label, which is label spreading (Zhou et al., 2004) over each text's nearest. The rows
    of `vectors` [texts, size], `tfidf` [texts, words] and `names` have length 1.
    """
    logits = _standardised(torch.from_numpy(probabilities).clamp(min=1e-20).log())
    if names is not None:
        logits = _standardised(logits + _NAMES_WEIGHT * _standardised(vectors @ names.T))
    own = spread = (_LOGIT_SCALE * logits).softmax(1)
    neighbours = _nearest(vectors, tfidf)
    for _ in range(_ROUNDS):
        spread = _OWN_SHARE * own + (1 - _OWN_SHARE) * functional.embedding_bag(neighbours, spread, mode="mean")
    return (_SHARPNESS * (spread.log() + _OWN_SHARE * own.log())).softmax(1).numpy()


def _standardised(logits: Tensor) -> Tensor:
    centred = logits - logits.mean(1, keepdim=True)
    return centred / centred.std().clamp(min=1e-6)


def _nearest(vectors: Tensor, tfidf: sparse.csr_array) -> Tensor:
    """[texts, neighbours], by the sum of the two cosines."""
    found = []
    for start in range(0, len(vectors), _TEXTS_A_BLOCK):
        block = slice(start, start + _TEXTS_A_BLOCK)
        similarity = vectors[block] @ vectors.T + torch.from_numpy((tfidf[block] @ tfidf.T).toarray())
        similarity.diagonal(start).fill_(-torch.inf)
        found.append(similarity.topk(min(_NEIGHBOURS, len(vectors) - 1)).indices)
    return torch.cat(found)
