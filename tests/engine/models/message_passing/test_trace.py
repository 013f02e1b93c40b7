"""The messages and gates that Inspect shows, against a plain loop over equations 2 and 4 of the paper."""

import random
from collections import Counter, defaultdict

import pytest
import torch

from tests.engine.models.message_passing.test_layers import LETTERS
from topotext.engine.models.message_passing import trace
from topotext.engine.models.message_passing.batches import collate
from topotext.engine.models.message_passing.extra_layers import simplicial_branch
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.settings import ScnSettings
from topotext.engine.models.message_passing.words import Table, Words
from topotext.engine.topology.complex import EDGE_KINDS, build_complex

WIDTH = 6


def traced(text, **values):
    torch.manual_seed(0)
    settings = ScnSettings(width=WIDTH, layers=3, **values)
    words = Words(LETTERS, torch.ones(len(LETTERS) + 1).numpy(), Table(LETTERS, torch.randn(len(LETTERS), 5)), None)
    branch = simplicial_branch(settings, words, 3).eval().requires_grad_(False)
    inputs = Inputs.of([text], settings.complex_rule, None)
    batch, word_batch = collate(inputs.complexes), words.batch(inputs, "cpu")
    expected = by_the_equations(branch, build_complex(text, settings.complex_rule), branch.word_states(word_batch))
    return trace.trace(branch, batch, word_batch), expected


def gru(cell, message, state):
    """Cho et al. (2014), written out. Gives the new state, and the mean weight of the candidate in it."""
    if not isinstance(cell, torch.nn.GRUCell):
        return message + state, None
    (w_r, w_z, w_n), (u_r, u_z, u_n) = cell.weight_ih.chunk(3), cell.weight_hh.chunk(3)
    (b_r, b_z, b_n), (c_r, c_z, c_n) = cell.bias_ih.chunk(3), cell.bias_hh.chunk(3)
    reset = torch.sigmoid(w_r @ message + b_r + u_r @ state + c_r)
    keep = torch.sigmoid(w_z @ message + b_z + u_z @ state + c_z)
    new = (1 - keep) * torch.tanh(w_n @ message + b_n + reset * (u_n @ state + c_n)) + keep * state
    torch.testing.assert_close(new, cell(message, state))
    return new, float((1 - keep).mean())


def by_the_equations(branch, shape, words):
    """For each layer, each receiver's gate and its messages by sender, coface and kind. Every copy is its own edge."""
    ends, kinds = [(edge.source, edge.target) for edge in shape.edges], [edge.kind for edge in shape.edges]
    states = [*words, *(branch.edge_types[EDGE_KINDS.index(kind)] for kind in kinds)]
    names = [((word,), None) for word in range(len(words))] + list(zip(ends, kinds, strict=True))
    closed = {triangle.words for triangle in shape.triangles}
    for layer in branch.layers:
        (h, edges), received = (states[: len(words)], states[len(words) :]), [[] for _ in states]
        for e, (s, t) in enumerate(ends):
            incoming, of_edges, here = layer.word_messages.incoming, layer.edge_messages, received[len(words) + e]
            received[t].append((((s,), (s, t), kinds[e]), incoming(h[s] + edges[e]).relu()))
            if s != t:
                outgoing = getattr(layer.word_messages, "outgoing", incoming)
                received[s].append((((t,), (s, t), kinds[e]), outgoing(h[t] + edges[e]).relu()))
            for other in (other for other in range(len(ends)) if other != e and {s, t} & set(ends[other])):
                coface, triangle = tuple(sorted({s, t, *ends[other]})), 0
                if coface in closed:
                    [third] = set(coface) - {s, t}
                    a, b = (((third, end) in ends) + 2 * ((end, third) in ends) - 1 for end in (s, t))
                    triangle = branch.triangle_types[a + 3 * b]
                key = ends[other], coface if coface in closed else (), kinds[other]
                here.append((key, of_edges.mlp(edges[other] + triangle).relu()))
            if hasattr(of_edges, "ends"):
                here.append((((), (), None), (of_edges.ends(h[s])[:WIDTH] + of_edges.ends(h[t])[WIDTH:]).relu()))
        found = {}
        for at, messages in enumerate(received):
            cell = layer.word_update if at < len(words) else layer.edge_update
            states[at], gate = gru(cell, sum((each for _, each in messages), torch.zeros(WIDTH)), states[at])
            strengths = defaultdict(float)
            for key, message in messages:
                strengths[key] += float(message.abs().sum())
            found[names[at]] = gate, dict(strengths), Counter(key for key, _ in messages)
        yield found


@pytest.mark.parametrize(
    "values",
    [{}, {"word_order": True, "edge_words": True}, {"window": 3}, {"update": "sum"}, {"max_dim": 1}, {"max_dim": 0}],
    ids=str,
)
def test_every_message_and_gate_matches_the_loop(monkeypatch, values):
    monkeypatch.setattr(trace, "MOST_MESSAGES", 1000)
    generator = random.Random(2)
    randoms = [" ".join(generator.choices(LETTERS[:5], k=9)) for _ in range(2)]
    for text in ("a", "a b c a b c a d", *randoms):  # The second has a triangle, copies, and a pair of two kinds.
        for updates, expected in zip(*traced(text, **values), strict=True):
            assert [(update.receiver, update.kind) for update in updates] == list(expected)
            for update, (gate, strengths, copies) in zip(updates, expected.values(), strict=True):
                given = {(each.sender, each.coface, each.kind): each for each in update.messages}
                assert {key: each.strength for key, each in given.items()} == pytest.approx(strengths, 1e-4, 1e-4)
                assert {key: each.copies for key, each in given.items()} == copies
                assert update.strength == pytest.approx(sum(strengths.values()), 1e-4, 1e-4)
                assert (update.gate, update.unlisted) == (pytest.approx(gate, abs=1e-5), 0)


@pytest.mark.parametrize("text", ["a b a c a d a e", "a b c a b c a d a e b d a f a g b e"])
def test_only_the_strongest_are_listed_and_the_rest_are_counted(monkeypatch, text):
    monkeypatch.setattr(trace, "MOST_MESSAGES", 3)
    (updates, *_), (expected, *_) = traced(text, edge_words=True)
    assert max(update.unlisted for update in updates) > 5
    for update, (_, strengths, _) in zip(updates, expected.values(), strict=True):
        ordered = sorted(strengths.values(), reverse=True)
        assert [each.strength for each in update.messages] == pytest.approx(ordered[:3], abs=1e-4)
        assert (update.unlisted, update.strength) == (len(ordered[3:]), pytest.approx(sum(ordered), abs=1e-4))
