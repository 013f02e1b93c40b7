"""The packed encoder against transformers, and the graph that it leaves against itself."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.int8_linear import Int8Linear
from topotext.engine.encoders.tunable import TunableEncoder
from topotext.engine.encoders.tuned import Subwording, TunedEncoder
from topotext.engine.errors import TopotextError
from topotext.engine.settings import Settings

TEXTS = ["my parcel is late", "refund", "The card was [PAD] charged again today", "my password is locked " * 12]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def subwording(folder):
    return Subwording.of(Encoder.open(Settings(encoder=str(folder)), "cpu"), 60)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bert", SIZES),
        ("roberta", SIZES | {"pad_token_id": 0}),
        ("mpnet", SIZES),
        ("distilbert", {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64}),
    ],
)
def test_it_starts_as_the_checkpoint_with_or_without_kept_lower_layers(tiny_encoder, tmp_path, kind, options):
    torch.manual_seed(0)
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    config = transformers.AutoConfig.for_model(kind, vocab_size=128, max_position_embeddings=64, **options)
    whole = transformers.AutoModelForMaskedLM.from_config(config).eval().requires_grad_(False)
    for weight in whole.parameters():
        torch.nn.init.normal_(weight, float(weight.mean().round()), 0.2)
    whole.save_pretrained(folder)
    ids = [tokens.ids for tokens in map(subwording(folder), TEXTS)]
    for tuned, tolerance in (-1, 1e-4), (1, 1e-2):
        encoder = TunableEncoder(folder, None, tuned, 4, "cpu", mixed_precision=False)
        encoder(ids[:2])
        for own, states in zip(ids, encoder(ids).detach(), strict=True):
            expected = whole.base_model(torch.tensor([own])).last_hidden_state[0]
            np.testing.assert_allclose(states[: len(own)], expected, atol=tolerance)


@pytest.mark.parametrize(("depth", "rank"), [(None, 4), (1, None)])
def test_the_graph_has_the_tuned_weights(tiny_encoder, depth, rank):
    torch.manual_seed(0)
    encoder, read = TunableEncoder(Path(tiny_encoder), depth, -1, rank, "cpu", False), subwording(tiny_encoder)
    tokens = read(TEXTS[0])
    before = encoder([tokens.ids]).detach()[0]
    for weight in encoder.parameters():
        if weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.15)
    after = encoder([tokens.ids]).detach()[0]
    [(_, answered)] = TunedEncoder(encoder.graph(), read).states([tokens])
    assert np.abs(answered - after.numpy()).mean() < 0.05 * (after - before).abs().mean()


@pytest.mark.parametrize("threads", [1, 3])
def test_an_int8_layer_gives_the_product_and_its_gradient(monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    weight, bias, sizes = torch.randn(48, 32), torch.randn(48), torch.logspace(-6, 2, 100)[:, None]
    states, gradient = torch.randn(100, 32, requires_grad=True), torch.randn(100, 48) * sizes
    result = Int8Linear(weight.numpy, bias.numpy(), after_gelu=False)(states)
    result.backward(gradient)
    for found, expected in (result, states @ weight.T + bias), (states.grad, gradient @ weight):
        assert ((found - expected).norm(dim=1) < 0.03 * expected.norm(dim=1)).all()


def test_a_damaged_graph_is_refused(tiny_encoder):
    read = subwording(tiny_encoder)
    graph = bytearray(TunableEncoder(Path(tiny_encoder), 1, -1, 4, "cpu", False).graph())
    graph[len(graph) // 2] ^= 1
    with pytest.raises(TopotextError, match="checksum"):
        TunedEncoder(bytes(graph), read).states([read("late")])
