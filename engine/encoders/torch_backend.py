"""The encoder on torch: for tuning, GPUs, attention maps, and architectures that are not converted to ONNX."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
import transformers
from torch import Tensor

from topotext.engine.devices import has_bfloat16
from topotext.engine.encoders.checkpoint import missing_weights, reading
from topotext.engine.encoders.pooling import Pooling
from topotext.engine.errors import is_out_of_memory

_BATCH_TOKENS = {"cpu": 1024, "mps": 8192, "cuda": 32768}
_RUNNING = threading.Lock()  # `attention` switches a model's implementation for a moment.
_Result = TypeVar("_Result")


class TorchBackend:
    def __init__(self, folder: Path, device: str, max_tokens: int) -> None:
        self.device, self._kind, self._max_tokens = device, torch.device(device).type, max_tokens
        self.model = _load(folder, self._kind).to(device).eval().requires_grad_(False)
        self._batch_tokens = _BATCH_TOKENS[self._kind]
        self._mixed_precision = False

    def hidden_states(self, ids: Sequence[list[int]], layers: Sequence[int]) -> Iterator[tuple[int, list[np.ndarray]]]:
        """In any order: each text's index, and its [tokens, size] in each of the layers."""

        @torch.no_grad()
        def run(batch: list[list[int]]) -> list[np.ndarray]:
            output = self._forward(batch, output_hidden_states=set(layers) != {-1})
            states = [output.last_hidden_state if layer == -1 else output.hidden_states[layer] for layer in layers]
            return [each.float().cpu().numpy() for each in states]

        # On a CPU there is no padding, so no bit of a cached vector depends on its batch.
        for indices, states in self._in_batches(ids, run, padded=self._kind != "cpu"):
            for row, index in enumerate(indices):
                yield index, [each[row, : len(ids[index])] for each in states]

    def pool(self, ids: Sequence[list[int]], pooling: Pooling) -> Tensor:
        """What `pooling` gives, for several texts and differentiably."""
        mixed = self._mixed_precision and self.model.training
        # bfloat16 needs no loss scaling. One context for all the batches casts the weights once.
        with torch.autocast(self._kind, torch.bfloat16) if mixed else nullcontext():
            indices, pooled = zip(*self._in_batches(ids, lambda batch: self._pool(batch, pooling), True), strict=True)
        vectors = torch.cat(pooled)[np.argsort(np.concatenate(indices))]
        for weight, bias, activation in pooling.dense:
            product = torch.nn.functional.linear(vectors, vectors.new_tensor(weight), vectors.new_tensor(bias))
            vectors = getattr(torch.nn, activation)()(product)
        return vectors

    def last_states(self, ids: list[int]) -> Tensor:
        return self._forward([ids]).last_hidden_state[0, : len(ids)]

    def tunable(self, layers: int, mixed_precision: bool) -> list[torch.nn.Parameter]:
        self._mixed_precision = mixed_precision and has_bfloat16(self.device)
        part = self.model
        if layers > 0:
            depth = self.model.config.num_hidden_layers
            stacks = (each for each in part.modules() if isinstance(each, torch.nn.ModuleList) and len(each) == depth)
            part = next(stacks)[-layers:]
        return list(part.requires_grad_(True).parameters())

    @torch.no_grad()
    def attention(self, ids: list[int], tokens: int) -> np.ndarray:
        """[layers, heads, tokens, tokens], for the first `tokens`."""
        with _RUNNING:
            # Only the eager implementation returns its weights. transformers has no public way to ask which is in use.
            usual = self.model.config._attn_implementation
            self.model.set_attn_implementation("eager")
            try:
                output = self.model(torch.tensor([ids], device=self.device), output_attentions=True)
            finally:
                self.model.set_attn_implementation(usual)
        return torch.cat([layer[..., :tokens, :tokens] for layer in output.attentions]).cpu().numpy()

    def _in_batches(
        self, ids: Sequence[list[int]], run: Callable[[list[list[int]]], _Result], padded: bool
    ) -> Iterator[tuple[list[int], _Result]]:
        """Batches of similar length, which are halved when the device runs out of memory."""
        step, shortest = 8 if padded else 1, min(map(len, ids))
        order = sorted(range(len(ids)), key=lambda index: len(ids[index]))
        for length, group in groupby(order, key=lambda index: shortest + (len(ids[index]) - shortest) // step * step):
            indices = list(group)
            while batch := indices[: max(1, self._batch_tokens // length)]:
                try:
                    result = run([ids[index] for index in batch])
                except RuntimeError as error:
                    # In training, the earlier batches hold the memory.
                    if not is_out_of_memory(error) or len(batch) == 1 or self.model.training:
                        raise
                    self._batch_tokens = len(batch) * length // 2
                    continue
                del indices[: len(batch)]
                yield batch, result

    def _pool(self, ids: list[list[int]], pooling: Pooling) -> Tensor:
        states = self._forward(ids).last_hidden_state.float()
        weights = np.zeros(states.shape[:2], np.float32)
        for row, tokens in enumerate(ids):
            weights[row, : len(tokens)] = pooling.token_weights(len(tokens))
        shares = states.new_tensor(weights)[..., None]
        pooled = (
            states.masked_fill(shares == 0, -torch.inf).amax(1) if pooling.mode == "max" else (states * shares).sum(1)
        )
        return pooled[: len(ids)]

    def _forward(self, ids: list[list[int]], **options: Any) -> Any:
        shape = padded_shape(len(ids), max(map(len, ids)), self._kind, self._max_tokens)
        tokens = np.full(shape, getattr(self.model.config, "pad_token_id", None) or 0, np.int64)
        mask = np.zeros(shape, np.int64)
        mask[:, 0] = 1
        for row, text in enumerate(ids):
            tokens[row, : len(text)], mask[row, : len(text)] = text, 1
        inputs = {"input_ids": tokens, "attention_mask": mask}
        with _RUNNING:
            return self.model(
                **{key: torch.from_numpy(each).to(self.device) for key, each in inputs.items()}, **options
            )


def padded_shape(texts: int, tokens: int, kind: str, max_tokens: int) -> tuple[int, int]:
    """MPS compiles and keeps a graph for every shape, so there both sizes go up to a power of two."""
    if kind != "mps":
        return texts, tokens
    return 1 << (texts - 1).bit_length(), min(1 << (tokens - 1).bit_length(), max_tokens)


def _load(folder: Path, kind: str) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # Whether the cache was warm must not move the seed's stream.
    with torch.random.fork_rng(devices=[]), reading(folder):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        for redirection in ("transformers_weights", "quantization_config"):
            vars(config).pop(redirection, None)
        has_own_encoder = config.model_type in ("t5", "mt5", "umt5")  # AutoModel would add the decoder.
        kind_of_model = transformers.AutoModelForTextEncoding if has_own_encoder else transformers.AutoModel
        model, loading = kind_of_model.from_pretrained(
            folder,
            config=config,
            # Always given, as a config can name a kernel to download and run. On MPS, torch's fused attention refuses
            # dropout without a gradient.
            attn_implementation="eager" if kind == "mps" else None,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
    if missing := sorted(name for name in loading["missing_keys"] if not name.startswith("pooler.")):
        raise missing_weights(folder, missing[0])
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model
