import copy
import inspect
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import onnx
import pytest

from tests.conftest import themed_rows
from topotext.engine.encoders import cache
from topotext.engine.encoders import graph as graph_module
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.graph_checks import OPERATORS
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.settings import Settings

TEXTS = ["my parcel is late", "refund", "the card was charged again today", "my password is locked"]
MANY = [text[: 8 + number] for number, (text, _) in enumerate(themed_rows(15))]


def opened(folder, max_tokens=32, layers=(-1,), **settings):
    return Encoder.open(Settings(encoder=str(folder), max_tokens=max_tokens, **settings), "cpu", layers=layers)


def test_a_warm_cache_needs_no_weights_and_prediction_does_not_fill_it(tiny_encoder):
    first = opened(tiny_encoder, layers=(1, -1))
    vectors, tokens = first.encode(TEXTS), first.encode_tokens(TEXTS)
    again = Encoder.reopen(first.reference, "cpu")
    assert np.array_equal(again.encode(TEXTS), vectors)
    np.testing.assert_equal(again.encode_tokens(TEXTS), tokens)
    assert not again._backends
    again.encode(["never cached"])
    assert not again._vector_cache.get(["never cached"])
    assert not opened(tiny_encoder, 16)._vector_cache.get(TEXTS)
    assert not opened(tiny_encoder, layers=(0, -1))._token_cache.get(TEXTS)


def test_token_states_come_with_spans_that_leave_the_prompt_out(tiny_encoder, tmp_path):
    encoder = opened(shutil.copytree(tiny_encoder, tmp_path / "e5-tiny"), layers=(0, 1, -1))
    [encoded] = encoder.encode_tokens(["my  Parcel"])
    assert encoded.spans.tolist() == [[0, 0]] * 7 + [[0, 2], [4, 10], [0, 0]]  # [CLS] q ##u ##e ##r ##y :
    assert (encoded.states.shape, encoded.states.dtype) == ((3, 10, 32), np.float16)
    assert np.array_equal(encoded.vector, encoder.encode(["my  Parcel"])[0])


@pytest.mark.parametrize("folder", ["vectors", "graphs"])
def test_a_damaged_cache_only_costs_time(tiny_encoder, home, folder):
    reference = opened(tiny_encoder).reference
    expected = Encoder.reopen(reference, "cpu").encode(TEXTS)
    opened(tiny_encoder).encode(TEXTS[:1])
    [path] = (home / "cache" / folder).iterdir()
    path.write_bytes(b"not a database" * 500)
    assert np.array_equal(opened(tiny_encoder).encode(TEXTS), expected)


def flip_a_weight(graph):
    content = bytearray(graph.read_bytes())
    content[-2000] ^= 0x40
    graph.write_bytes(content)
    onnx.checker.check_model(graph)  # It still parses.


def test_a_damaged_graph_that_still_parses_is_neither_used_nor_exported(tiny_encoder, home, tmp_path):
    reference = opened(tiny_encoder).reference
    expected = Encoder.reopen(reference, "cpu").encode(TEXTS)
    [cached] = (home / "cache" / "graphs").iterdir()
    whole = cached.read_bytes()
    flip_a_weight(cached)
    assert np.array_equal(Encoder.reopen(reference, "cpu").encode(TEXTS), expected)
    flip_a_weight(cached)
    opened(tiny_encoder).export(tmp_path / "export")
    [exported] = (tmp_path / "export").glob("*.onnx")
    assert exported.read_bytes() == whole
    flip_a_weight(exported)
    with pytest.raises(TopotextError, match="checksum"):
        Encoder.reopen(reference, "cpu", tmp_path / "export").encode(TEXTS)


@pytest.mark.parametrize(
    ("path", "card", "prompt"),
    [
        ("models--intfloat--e5-small-v2/snapshots/ffb93f3b", "", "query: "),
        ("encoder", "---\nmodel-index:\n- name: multilingual-e5-base\n---\n", "query: "),
        ("encoder", "## Multilingual-E5-large-instruct\n", "Instruct: Classify the given text\nQuery: "),
        ("e5-experiments/encoder", "# MiniLM\nIt is smaller than e5-base.\n", ""),
    ],
)
def test_e5_keeps_its_prompt_whatever_its_folder_is_called(tiny_encoder, tmp_path, path, card, prompt):
    folder = shutil.copytree(tiny_encoder, tmp_path / path)
    (folder / "README.md").write_text(card)
    (encoder := opened(folder)).export(tmp_path / "copy")
    (tmp_path / "copy" / "README.md").unlink()
    assert [encoder.reference["prefix"], opened(tmp_path / "copy").reference["prefix"]] == [prompt, prompt]


def test_a_run_keeps_its_precision_on_any_device(tiny_encoder):
    settings = Settings(encoder=tiny_encoder, quantize=True)
    on_cpu = Encoder.open(settings, "cpu")
    expected = Encoder.reopen(on_cpu.reference, "cpu").encode(TEXTS)
    assert np.array_equal(Encoder.reopen(on_cpu.reference, "cuda").encode(TEXTS), expected)
    assert not Encoder.open(settings, "cuda").reference["quantize"]


def test_a_cache_that_cannot_be_written_only_costs_time(tiny_encoder, home):
    home.mkdir(exist_ok=True)
    (home / "cache").write_text("a file, where the folder should be")
    assert opened(tiny_encoder).encode(TEXTS).shape == (4, 32)


def test_a_full_cache_drops_its_oldest_texts_and_files(monkeypatch):
    monkeypatch.setenv("TOPOTEXT_CACHE_GB", "0.0002")
    first = cache.VectorCache(b"first")
    for number in range(200):
        first.put({str(number): np.zeros(1000, np.float32)})
    assert list(first.get(["0", "199"])) == ["199"]
    assert first.path.stat().st_size < 250_000
    cache.VectorCache(b"second").put({"a": np.zeros(1, np.float32)})
    assert not first.path.exists()


def test_an_encoder_that_changed_since_training_is_refused(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    reference = opened(folder).reference
    (folder / "config.json").write_text((folder / "config.json").read_text() + " ")
    with pytest.raises(InputError, match="moved or changed"):
        Encoder.reopen(reference, "cpu")


def test_long_and_foreign_texts_are_noticed(tiny_encoder):
    encoder = opened(tiny_encoder, 10)
    texts = ["late " * 8, "late " * 9, "late", "?" * 9]
    assert encoder.truncated(texts).tolist() == [False, True, False, True]
    assert encoder.subwords.suits(TEXTS)
    assert not encoder.subwords.suits(["mein Paket wurde nie zugestellt"])


def test_eight_bits_stay_near_floats_and_depend_on_neither_the_batch_nor_the_threads(tiny_encoder, monkeypatch):
    floats, reference = opened(tiny_encoder).encode(MANY), opened(tiny_encoder, quantize=True).reference
    encoder = Encoder.reopen(reference, "cpu")
    together = encoder.encode(MANY)
    assert 0 < np.abs(together - floats).max() < 0.01
    with ThreadPoolExecutor(4) as threads:
        assert np.array_equal(np.vstack(list(threads.map(lambda text: encoder.encode([text]), MANY))), together)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert np.array_equal(Encoder.reopen(reference, "cpu").encode(MANY), together)


def test_an_encoder_that_has_run_can_be_copied(tiny_encoder):
    encoder = Encoder.reopen(opened(tiny_encoder).reference, "cpu")
    expected = encoder.encode(TEXTS)
    assert np.array_equal(copy.deepcopy(encoder).encode(TEXTS), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_answers_after_its_parent_used_several_threads(tiny_encoder, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    encoder = Encoder.reopen(opened(tiny_encoder, quantize=True).reference, "cpu")
    expected = encoder.encode(MANY)
    if not (child := os.fork()):
        try:
            signal.alarm(20)
            os._exit(0 if np.array_equal(encoder.encode(MANY), expected) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_an_export_answers_alike_with_no_cache_and_no_heavy_library(tiny_encoder, tmp_path, home):
    encoder = opened(tiny_encoder, quantize=True)
    expected = encoder.encode(TEXTS)
    encoder.export(tmp_path / "export")
    shutil.rmtree(home)
    script = f"""
import pathlib, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "onnx", "scipy", "sklearn", "huggingface_hub"]))
from topotext.engine.encoders.encoder import Encoder
encoder = Encoder.reopen({encoder.reference}, "cpu", pathlib.Path(sys.argv[1]))
sys.stdout.buffer.write(encoder.encode({TEXTS}).tobytes())
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "export"]) == expected.tobytes()
    assert not home.exists()


def test_an_exported_graph_that_names_another_file_is_refused(tiny_encoder, tmp_path):
    encoder = opened(tiny_encoder)
    encoder.export(tmp_path / "export")
    [graph] = (tmp_path / "export").glob("*.onnx")
    assert {node.domain for node in onnx.load(graph).graph.node} == {""}
    onnx.checker.check_model(graph)
    (model := onnx.load(graph)).ClearField("doc_string")
    onnx.save(model, graph, save_as_external_data=True)
    with pytest.raises(TopotextError, match="refers to other files"):
        Encoder.reopen(encoder.reference, "cpu", tmp_path / "export").encode(TEXTS)


@pytest.mark.parametrize(
    ("change", "refused"),
    [({}, False), ({"domain": "ai.onnx.contrib"}, True), ({"op_type": "SimplifiedLayerNormalization"}, True)],
)
def test_a_graph_with_no_checksum_runs_only_with_standard_operators(tiny_encoder, tmp_path, change, refused):
    (encoder := opened(tiny_encoder)).export(tmp_path / "export")
    [graph] = (tmp_path / "export").glob("*.onnx")
    (model := onnx.load(graph)).ClearField("doc_string")
    for name, value in change.items():
        setattr(next(node for node in model.graph.node if node.op_type == "LayerNormalization"), name, value)
    onnx.save(model, graph)
    with pytest.raises(TopotextError, match="operators") if refused else nullcontext():
        assert Encoder.reopen(encoder.reference, "cpu", tmp_path / "export").encode(TEXTS).shape == (4, 32)


def test_the_operators_that_are_allowed_are_standard_and_cover_what_is_written():
    written = set(re.findall(r'self\.ops?\(\s*"(\w+)"', inspect.getsource(graph_module)))
    assert written | {"Identity"} == set(OPERATORS.split())
    assert all(map(onnx.defs.has, written))
