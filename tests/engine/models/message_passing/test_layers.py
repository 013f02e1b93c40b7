"""The batched layers against a plain loop over the equations."""

import random

import numpy as np
import pytest
import torch

from topotext.engine.models.message_passing.batches import collate, index_text
from topotext.engine.models.message_passing.branches import Contrast, mean_of_probabilities
from topotext.engine.models.message_passing.extra_layers import simplicial_branch
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.settings import ScnSettings
from topotext.engine.models.message_passing.words import Table, Words
from topotext.engine.topology.complex import EDGE_KINDS, build_complex

LETTERS = list("abcdefg")


def make(**values):
    torch.manual_seed(0)
    settings = ScnSettings(width=6, **values)
    listed = Table(LETTERS, torch.randn(len(LETTERS), 5))
    words = Words(LETTERS, np.ones(len(LETTERS) + 1, np.float32), listed, None)
    branch = simplicial_branch(settings, words, 3).eval().requires_grad_(False)

    def run(texts):
        inputs = Inputs.of(texts, settings.complex_rule, None)
        return branch(collate(inputs.complexes), words.batch(inputs, "cpu"))

    def first_states(text):
        return branch.word_states(words.batch(Inputs.of([text], settings.complex_rule, None), "cpu"))

    return settings, branch, run, first_states


def by_the_equations(branch, shape, words):
    edges = [branch.edge_types[EDGE_KINDS.index(edge.kind)] for edge in shape.edges]
    ends = [(edge.source, edge.target) for edge in shape.edges]
    closed = {frozenset(triangle.words) for triangle in shape.triangles}

    def spanned(e, other):
        covered = {*ends[e], *ends[other]}
        if frozenset(covered) not in closed:
            return 0
        [third] = covered - set(ends[e])
        a, b = ({(1, 0): 0, (0, 1): 1, (1, 1): 2}[(third, end) in ends, (end, third) in ends] for end in ends[e])
        return branch.triangle_types[a + 3 * b]

    for layer in branch.layers:
        to_words, to_edges = [torch.zeros(6) for _ in words], [torch.zeros(6) for _ in edges]
        for e, (s, t) in enumerate(ends):
            incoming, own = layer.word_messages.incoming, layer.edge_messages
            to_words[t] += incoming(words[s] + edges[e]).relu()
            if s != t:
                to_words[s] += getattr(layer.word_messages, "outgoing", incoming)(words[t] + edges[e]).relu()
            for other in range(len(ends)):
                if other != e and {s, t} & set(ends[other]):
                    to_edges[e] += own.mlp(edges[other] + spanned(e, other)).relu()
            if hasattr(own, "ends"):
                to_edges[e] += (own.ends(words[s])[:6] + own.ends(words[t])[6:]).relu()
        words = [layer.word_update(message, state) for message, state in zip(to_words, words, strict=True)]
        edges = [layer.edge_update(message, state) for message, state in zip(to_edges, edges, strict=True)]

    def read_out(readout, states):
        first, _, second = readout.score
        attention = torch.stack([torch.tanh(first.weight @ h) @ second.weight[0] for h in states]).softmax(0)
        return attention @ torch.stack(states)

    pooled = [read_out(branch.word_readout, words)] + ([read_out(branch.edge_readout, edges)] if edges else [])
    return branch.head(torch.cat(pooled))


@pytest.mark.parametrize(
    "values",
    [{}, {"word_order": True, "edge_words": True}, {"window": 3}, {"update": "sum"}, {"max_dim": 1}, {"max_dim": 0}],
    ids=str,
)
def test_the_batch_matches_the_loop_on_random_texts(values):
    settings, branch, run, first_states = make(**values)
    generator = random.Random(1)
    texts = ["a", "a a", *(" ".join(generator.choices(LETTERS[:5], k=generator.randint(2, 11))) for _ in range(10))]
    assert any(build_complex(text).triangles for text in texts)
    for text, logits in zip(texts, run(texts).logits, strict=True):
        expected = by_the_equations(branch, build_complex(text, settings.complex_rule), first_states(text))
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)


def test_only_the_type_that_a_triangle_has_changes_the_output():
    _, branch, run, _ = make()
    before = run(["a b c a d"]).logits
    branch.triangle_types[0] += 1
    assert torch.equal(run(["a b c a d"]).logits, before)
    branch.triangle_types[3] = branch.triangle_types[7]
    assert not torch.allclose(run(["a b c a d"]).logits, before, atol=1e-5)


@pytest.mark.parametrize(("word_order", "same"), [(False, True), (True, False)])
def test_reversing_a_sentence(word_order, same):
    forwards, backwards = make(word_order=word_order)[2](["a b c d e", "e d c b a"]).logits
    assert torch.allclose(forwards, backwards, atol=1e-5) == same


def test_a_word_that_repeats_between_others_costs_in_proportion():
    rule = ScnSettings().complex_rule
    indexed = index_text(" ".join(f"x w{n} v{n}" for n in range(600)), rule)
    assert len(indexed.pairs) == 6 * 599


def test_the_contrast_is_symmetric_cross_entropy_at_the_starting_temperature():
    first, second = torch.tensor([[2.0, 0], [0, 1]]), torch.tensor([[3.0, 4], [0, 5]])
    scaled = np.exp(np.array([[0.6, 0], [0.8, 1]]) / 0.07)
    expected = -np.log([scaled.diagonal() / scaled.sum(axis) for axis in (0, 1)]).mean()
    assert Contrast(0.07)(first, second).item() == pytest.approx(expected, rel=1e-4)


def test_the_papers_mix_is_half_of_each_branch():
    first, second = torch.tensor([[1.0, -2, 0.5]]), torch.tensor([[0.0, 3, -1]])
    one, several = mean_of_probabilities(first, second, False), mean_of_probabilities(first, second, True)
    torch.testing.assert_close(one.softmax(1), (first.softmax(1) + second.softmax(1)) / 2)
    torch.testing.assert_close(several.sigmoid(), (first.sigmoid() + second.sigmoid()) / 2)
