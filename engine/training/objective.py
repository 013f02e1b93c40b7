"""The label loss and probabilities, for one label a text or several. Targets are as in `Examples`."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from topotext.engine.records.models import Examples, Task


def to_probabilities(logits: Tensor, task: Task) -> Tensor:
    return logits.float().sigmoid() if task.multi_label else logits.float().softmax(-1)


def label_loss(logits: Tensor, targets: Tensor, weights: Tensor | None = None, smoothing: float = 0.0) -> Tensor:
    """Mean cross-entropy a text; with several labels, binary and summed over them. `weights` is `label_weights`."""
    if targets.dim() == 1:
        return functional.cross_entropy(logits, targets, weights, label_smoothing=smoothing)
    return functional.binary_cross_entropy_with_logits(logits, targets, pos_weight=weights) * targets.shape[1]


def label_weights(examples: Examples, task: Task) -> Tensor:
    """The root of each label's inverse frequency, so that a rare label is still predicted. Even labels all weigh 1."""
    if task.multi_label:
        counts = examples.targets.sum(0)
        return torch.tensor(np.sqrt(np.maximum(len(examples) - counts, 1) / np.maximum(counts, 1))).float()
    counts = np.bincount(examples.targets, minlength=len(task.labels))
    return torch.tensor(np.sqrt(counts.mean() / np.maximum(counts, 1))).float()
