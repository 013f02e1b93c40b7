"""First weights from which the simplicial branch learns at the paper's rate of 1e-4, with one step an epoch.

From torch's own, a text's vector is mostly what all texts share: the edge types, the biases and the mean word. Adam
moves each weight by about its rate, whatever the gradient, so those parts decide the answer for dozens of steps,
and early stopping ends the training first. These weights remove them, and magnify the rest.
"""

import torch
from torch import nn

from topotext.engine.models.message_passing.branches import SimplicialBranch
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.words import Words

_TYPE_STD = 0.1
_WORD_SCALE = 0.1
_MESSAGE_SCALE = 0.1
_UPDATE_GATE_BIAS = 3.0  # A GRU starts by keeping 95 % of its state.
_PROJECTION_GAIN = 1000.0
_MOST_TEXTS = 1024


@torch.no_grad()
def scale_initial_weights(branch: SimplicialBranch, words: Words, training: Inputs) -> None:
    """It uses the training texts' words, and none of their labels."""
    states = branch.word_states
    width = states.projection.out_features
    sample = training.take(torch.randperm(len(training))[:_MOST_TEXTS].numpy())
    batch = words.batch(sample, "cpu")
    lengths = torch.tensor([len(each.words) for each in sample.complexes])
    shares = (1 / lengths).repeat_interleave(lengths) / len(sample)
    states.centre.copy_(shares @ batch.pretrained[batch.indices])
    states.projection.bias.zero_()
    if words.table and not words.context:
        # The first components of word vectors vary most and say little, so with few labels they are noise.
        components = words.principal_components()
        states.dropped.copy_(components[: len(states.dropped)])
        kept = components[len(states.dropped) :][:width]
        states.projection.weight[: len(kept)] = kept
    states.projection.weight *= _WORD_SCALE

    branch.edge_types.mul_(_TYPE_STD)
    branch.triangle_types.mul_(_TYPE_STD)
    for gru in (each for each in branch.modules() if isinstance(each, nn.GRUCell)):
        gru.weight_ih *= _MESSAGE_SCALE
        gru.bias_ih.zero_()
        _reset, update, _new = gru.bias_hh.zero_().chunk(3)
        update.fill_(_UPDATE_GATE_BIAS)

    if isinstance(branch.projection, nn.Linear):
        # The edges' half is left small: by the paper's equations it knows a complex's shape, and none of its words.
        nn.init.eye_(branch.projection.weight[:, :width]).mul_(_PROJECTION_GAIN)
        branch.projection.bias.zero_()
    branch.head.weight.zero_()
    branch.head.bias.zero_()
