"""Both back ends against transformers, and what an encoder declares against sentence-transformers."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.torch_backend import padded_shape
from topotext.engine.errors import InputError
from topotext.engine.settings import Settings

TEXTS = ["my parcel is late", "refund", "The card was [PAD] charged again today", "my password is locked " * 12]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def opened(folder, layers=(-1,), **settings):
    return Encoder.open(Settings(encoder=str(folder), **settings), "cpu", layers=layers)


@pytest.fixture
def folder(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "encoder")


def declare(folder, pooling, dense=(), last="Normalize", **files):
    """Write what sentence-transformers writes, in the layout that most published models have."""
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    files["1_Pooling/config"] = {"word_embedding_dimension": 32} | pooling
    generator, inputs = np.random.default_rng(0), 32
    for number, (outputs, activation, bias) in enumerate(dense, 2):
        modules.append(("Dense", f"{number}_Dense"))
        config = {"in_features": inputs, "out_features": outputs, "bias": bias, "activation_function": activation}
        files[f"{number}_Dense/config"] = config
        arrays = {"linear.weight": generator.normal(0, 0.2, (outputs, inputs))}
        arrays |= {"linear.bias": generator.normal(0, 0.2, outputs)} if bias else {}
        (folder / f"{number}_Dense").mkdir()
        save_file({k: v.astype(np.float32) for k, v in arrays.items()}, folder / f"{number}_Dense/model.safetensors")
        inputs = outputs
    files["modules"] = [
        {"idx": number, "name": str(number), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for number, (kind, path) in enumerate([*modules, (last, "9_Last")])
    ]
    for name, content in files.items():
        (folder / f"{name}.json").parent.mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("kind", "options", "on_onnx"),
    [
        ("bert", SIZES, True),
        ("roberta", SIZES | {"pad_token_id": 0}, True),
        ("xlm-roberta", SIZES | {"pad_token_id": 1}, True),
        ("mpnet", SIZES, True),
        ("distilbert", {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64}, True),
        ("bert", SIZES | {"hidden_act": "relu"}, False),
        ("electra", SIZES | {"embedding_size": 16}, False),
    ],
)
def test_each_architecture_gives_transformers_own_states(folder, kind, options, on_onnx):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=128, max_position_embeddings=64, **options)
    whole = transformers.AutoModelForMaskedLM.from_config(config).eval()  # Its weights' names have a prefix.
    for weight in whole.parameters():
        torch.nn.init.normal_(weight, float(weight.detach().mean().round()), 0.2)
    whole.to(torch.bfloat16).save_pretrained(folder)
    encoder = opened(folder, layers=(0, 1, -1))
    for text, encoded in zip(TEXTS, encoder.encode_tokens(TEXTS), strict=True):
        with torch.no_grad():
            ids = torch.tensor([encoder.tokenizer.encode(text).ids])
            states = torch.cat(whole.float().base_model(ids, output_hidden_states=True).hidden_states)
        np.testing.assert_allclose(encoded.states, states, atol=4e-3)
        np.testing.assert_allclose(encoded.vector, torch.nn.functional.normalize(states[-1].mean(0), dim=0), atol=1e-5)
    assert list(encoder._backends) == ["onnx" if on_onnx else "torch"]
    assert np.array_equal(encoder.embedding_table, whole.get_input_embeddings().weight.detach())


@pytest.mark.parametrize("vnni", [False, True])
def test_a_format_1_reference_is_rounded_as_it_was_and_only_where_it_was(tiny_encoder, monkeypatch, vnni):
    def rounded(rows):
        scale = rows.abs().amax(-1, keepdim=True) / 127
        return (rows / scale).round() * scale

    monkeypatch.setattr("topotext.engine.migrations.encoders._has_vnni", lambda: vnni)
    plain = opened(tiny_encoder)
    for layer in plain.transformer.modules():
        if vnni and isinstance(layer, torch.nn.Linear):
            layer.weight.copy_(rounded(layer.weight))
            layer.register_forward_pre_hook(lambda _, inputs: rounded(*inputs))
    stored = {key: plain.reference[key] for key in ("name", "revision", "pooling", "prefix", "max_tokens")}
    vectors = Encoder.reopen(stored | {"quantize": True}, "cpu").encode(TEXTS)
    np.testing.assert_allclose(vectors, torch.nn.functional.normalize(plain.pool(TEXTS)), atol=5e-6)
    assert (np.abs(vectors - plain.encode(TEXTS)).max() > 2e-5) == vnni


@pytest.mark.slow
@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "all-mpnet-base-v2"])
def test_published_encoders_match_sentence_transformers_own(name):
    library, texts = pytest.importorskip("sentence_transformers"), [*TEXTS, " ".join(TEXTS * 3)]
    expected = library.SentenceTransformer(f"sentence-transformers/{name}", device="cpu").encode(texts)
    np.testing.assert_allclose(opened(f"sentence-transformers/{name}").encode(texts), expected, atol=1e-5)
    assert (opened(f"sentence-transformers/{name}", quantize=True).encode(texts) * expected).sum(1).mean() > 0.98


PROMPTS = {"prompts": {"query": "please ", "document": "today "}, "default_prompt_name": "query"}
PLAIN, POOLER = {"method": "forward", "method_output_name": "last_hidden_state"}, {"method_output_name": "pooler"}
TANH, IDENTITY = "torch.nn.modules.activation.Tanh", "torch.nn.modules.linear.Identity"


@pytest.mark.parametrize(
    "declared",
    [
        {"pooling": {"pooling_mode_mean_tokens": True}, "sentence_bert_config": {"max_seq_length": 12}},
        {"pooling": {"pooling_mode_cls_token": True}, "dense": [(16, TANH, True), (8, IDENTITY, False)]},
        {"pooling": {"pooling_mode_lasttoken": True}, "config_sentence_transformers": PROMPTS},
        {"pooling": {"pooling_mode": "max"}},
        {"pooling": {"pooling_mode": "mean_sqrt_len_tokens"}, "dense": [(16, TANH, True)]},
        {"pooling": {"pooling_mode": "weightedmean", "include_prompt": False}, "config_sentence_transformers": PROMPTS},
    ],
    ids=["token limit", "dense", "last token", "max", "square root", "without the prompt"],
)
def test_vectors_match_sentence_transformers_own(folder, tmp_path, declared):
    library = pytest.importorskip("sentence_transformers")
    declare(folder, **declared)
    model = library.SentenceTransformer(str(folder), device="cpu")
    expected, encoder = model.encode(TEXTS), opened(folder)
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-5)
    np.testing.assert_allclose(torch.nn.functional.normalize(encoder.pool(TEXTS)), expected, atol=1e-5)
    encoder.export(tmp_path / "export")
    exported = Encoder.reopen(encoder.reference, "cpu", tmp_path / "export")
    np.testing.assert_allclose(exported.encode(TEXTS), expected, atol=1e-5)
    model.save(str(tmp_path / "saved"), create_model_card=False)  # In the library's newest layout.
    np.testing.assert_allclose(opened(tmp_path / "saved").encode(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("declared", "named"),
    [
        ({"pooling": {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}}, "cls and max"),
        ({"pooling": {}, "last": "LayerNorm"}, "LayerNorm"),
        ({"pooling": {}, "dense": [(8, "torch.nn.modules.activation.Mish", True)]}, "Mish"),
        ({"pooling": {}, "sentence_bert_config": {"modality_config": {"text": PLAIN, "message": PLAIN}}}, "chat"),
        ({"pooling": {}, "sentence_bert_config": {"modality_config": {"text": PLAIN | POOLER}}}, "another output"),
        ({"pooling": {}, "sentence_bert_config": {"processing_kwargs": {"text": {"max_length": 9}}}}, "max_length"),
        ({"pooling": {}, "config": {"model_type": "marian", "is_encoder_decoder": True}}, "marian"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(folder, declared, named):
    declare(folder, **declared)
    with pytest.raises(InputError, match=named):
        opened(folder)


@pytest.mark.parametrize("kind", ["T5EncoderModel", "T5ForConditionalGeneration"])
def test_t5_runs_without_its_decoder(folder, kind):
    library = pytest.importorskip("sentence_transformers")
    config = transformers.T5Config(vocab_size=128, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=2)
    getattr(transformers, kind)(config).save_pretrained(folder)
    declare(folder, {"pooling_mode_mean_tokens": True})
    expected = library.SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    encoder = opened(folder, layers=(1, -1))
    np.testing.assert_allclose([each.vector for each in encoder.encode_tokens(TEXTS)], expected, atol=1e-5)
    assert encoder.embedding_table.shape == (128, 32)


def test_a_declared_module_with_no_files_is_refused(folder):
    declare(folder, {"pooling_mode_cls_token": True})
    shutil.rmtree(folder / "1_Pooling")
    with pytest.raises(InputError, match="1_Pooling"):
        opened(folder)


@pytest.mark.parametrize("use", ["encode", "pool"])
def test_a_missing_weight_is_refused_by_name(folder, use):
    weights = load_file(folder / "model.safetensors")
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"encoder\.layer\.1\.output\.dense\.weight"):
        getattr(opened(folder), use)(TEXTS)


def test_a_config_cannot_name_a_kernel_to_download(folder):
    config = json.loads((folder / "config.json").read_text())
    named = dict.fromkeys(["attn_implementation", "_attn_implementation"], "someone/kernel")
    (folder / "config.json").write_text(json.dumps(config | named))
    assert opened(folder).transformer.config._attn_implementation == "sdpa"


def test_token_attention_rows_sum_to_one(tiny_encoder):
    attention = opened(tiny_encoder).token_attention("my parcel")
    assert attention.tokens == ["[CLS]", "my", "parcel", "[SEP]"]
    np.testing.assert_allclose(np.sum(attention.weights, -1), np.ones((2, 2, 4)), atol=1e-3)


def test_token_attention_says_where_the_text_starts_after_a_prefix(tiny_encoder, tmp_path):
    attention = opened(shutil.copytree(tiny_encoder, tmp_path / "e5-tiny")).token_attention("my parcel")
    assert attention.first > 1
    assert attention.tokens[attention.first :] == ["my", "parcel", "[SEP]"]


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated")])
def test_out_of_memory_halves_the_batch(tiny_encoder, monkeypatch, error):
    texts = [f"my {word} is late" for word in ("parcel", "card", "box", "email", "driver")]
    encoder = opened(tiny_encoder)
    expected, forward = encoder.pool(texts), encoder._torch._forward

    def two_at_most(ids):
        if len(ids) > 2:
            raise error
        return forward(ids)

    monkeypatch.setattr(encoder._torch, "_forward", two_at_most)
    np.testing.assert_allclose(encoder.pool(texts), expected, atol=1e-5)


def test_mps_meets_few_shapes_and_its_padding_changes_no_vector(tiny_encoder, monkeypatch):
    shapes = {padded_shape(texts, tokens, "mps", 200) for texts in range(1, 33) for tokens in range(3, 201)}
    assert len(shapes) == 6 * 7
    encoder = opened(tiny_encoder)
    expected = encoder.pool(TEXTS[:3])
    monkeypatch.setattr(encoder._torch, "_kind", "mps")
    np.testing.assert_allclose(encoder.pool(TEXTS[:3]), expected, atol=1e-5)
