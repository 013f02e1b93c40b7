"""What a model hands to the loop: one stretch of gradient descent, with its own curve."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from topotext.engine.records.events import Agreement

if TYPE_CHECKING:
    import torch
    from torch import Tensor


@dataclass(frozen=True)
class Validation:
    """A look at the validation texts. A stage that learns labels gives probabilities, and any other a loss."""

    probabilities: np.ndarray | None = None
    branches: Mapping[str, np.ndarray] = field(default_factory=dict)
    loss: float | None = None
    vectors: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The texts' vectors for the map, by branch or under "". Without them, it lays out the probabilities."""
    agreement: Agreement | None = None


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    module: "torch.nn.Module"
    """Holds all that the stage changes. Its `state_dict` is what is checkpointed and kept."""
    optimizer: "torch.optim.Optimizer"
    size: int
    """How many items an epoch goes through."""
    batch_size: int
    step: Callable[[np.ndarray], Mapping[str, "Tensor"]]
    """From a batch's item numbers to the named parts of its loss, which the loop adds up.

    Randomness must come from torch's global generator, which the loop seeds for each epoch.
    """
    validate: Callable[[], Validation] | None
    """Runs in eval mode without gradients, on `TrainingData.validation`, and never when that is empty."""
    epochs: int
    patience: int
    """Stop after this many epochs without a better validation loss, and keep the most accurate weights.

    0 runs every epoch and keeps the last, so that validation chooses nothing.
    """
    decay: bool = False
    """Lower the learning rate in a straight line to zero over `epochs`."""
    warm_up: float = 0.0
    """With `decay`, the share of the stage over which the learning rate first rises from zero."""
    batches: Callable[[], list[np.ndarray]] | None = None
    """An epoch's batches, of `size` items in all, in place of a shuffle of every item."""
    max_gradient_norm: float | None = None
    halve_microbatch: Callable[[], bool] = lambda: False
    """After a step has run out of memory: make it need less for the same batch, and say whether that was possible."""
    followed_by: float = 0.0
    """For the time left: the run's work after this stage, in epochs of this stage."""
    answers: bool = True
    """Whether the model's `predict` and `state` work between its epochs, so that the best so far can be saved."""
