"""The initial weights that `initial_weights = "scaled"` asks for, and the size of the features that suits them.

Adam moves a weight by about its learning rate at each step, however large the weight is. So at the paper's rate a layer
learns ten times as fast from weights that are ten times as small, and larger features make up for what they take away.
"""

import torch
from torch import Tensor, nn

from topotext.engine.models.gowtopgcn.settings import GowtopgcnSettings

_WEIGHT_SCALE = 0.1
_AVERAGING_LOSS = 8.0
"""About how much smaller the states become over the layers, as Â averages them."""
_HUB_SHARE = 0.1
_LONGEST_MEMORY = 100


def feature_sizes(settings: GowtopgcnSettings) -> tuple[float, float]:
    """The size of an entry of a document's features, and of a word's or a topic's."""
    if settings.initial_weights == "default":
        return 1.0, 1.0
    size = _AVERAGING_LOSS / _WEIGHT_SCALE**settings.layers
    return size, _HUB_SHARE * size


def half_whitened(vectors: Tensor) -> Tensor:
    """Each principal component over the root of its deviation, so that a few do not hide what tells words apart."""
    variances, directions = torch.linalg.eigh(vectors.T @ vectors / len(vectors))
    components = vectors @ directions * (variances.clamp(min=0) + 0.01) ** -0.25
    return components / (components.square().mean().sqrt() + 1e-9)


@torch.no_grad()
def start_convolution(linear: nn.Linear, settings: GowtopgcnSettings) -> None:
    nn.init.kaiming_normal_(linear.weight, nonlinearity="relu")
    if settings.initial_weights == "scaled":
        linear.weight *= _WEIGHT_SCALE
        linear.bias.zero_()


@torch.no_grad()
def lengthen_memory(lstm: nn.LSTM) -> None:
    """Each unit starts by keeping its state for 1 to 100 words (chrono initialisation; Tallec and Ollivier, 2018)."""
    input_gate, forget_gate, _, _ = lstm.get_parameter("bias_hh_l0").chunk(4)
    forget_gate.uniform_(1, _LONGEST_MEMORY).log_()
    input_gate.copy_(-forget_gate)
