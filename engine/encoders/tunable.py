"""A BERT-like encoder in torch, written to be tuned quickly on a CPU.

A batch's tokens are packed into one matrix, so no product sees padding. Only the products run in bfloat16 or
int8: attention is slower in them. The pretrained weights stay as they are, and a change to the linear layers trains.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from topotext.engine.devices import has_bfloat16, is_x86
from topotext.engine.encoders.checkpoint import WORD_EMBEDDINGS, EncoderWeights, reading
from topotext.engine.encoders.families import Architecture
from topotext.engine.encoders.graph import build_graph, relative_buckets
from topotext.engine.encoders.graph_checks import with_checksum
from topotext.engine.encoders.int8_linear import Int8Linear

_ROW_MULTIPLE = 32  # oneDNN compiles and keeps a kernel for each shape of a product.
_MOST_KEPT_BYTES = 300_000_000


class _Linear(nn.Module):
    """x (W + Δ)ᵀ + b, for the named layers side by side. Δ is absent, whole, or of low rank (Hu et al., 2022)."""

    def __init__(
        self, weights: EncoderWeights, names: Sequence[str], rank: int | None, dtype: torch.dtype, after_gelu: bool
    ) -> None:
        super().__init__()

        def joined(part: str = "weight") -> np.ndarray:
            return np.concatenate([weights[f"{name}.{part}"] for name in names])

        self.names, self.int8 = names, Int8Linear(joined, joined("bias"), after_gelu) if dtype == torch.int8 else None
        if not self.int8:
            self.weight = nn.Buffer(torch.from_numpy(joined()).to(dtype), persistent=False)
            self.bias = nn.Buffer(torch.from_numpy(joined("bias")).to(dtype), persistent=False)
        outputs, inputs = len(joined("bias")), weights[f"{names[0]}.weight"].shape[1]
        self.down = nn.Parameter(torch.randn(rank, inputs) * inputs**-0.5) if rank else None
        self.up = nn.Parameter(torch.zeros(outputs, rank or inputs)) if rank != 0 else None

    def forward(self, states: Tensor) -> Tensor:
        states = states.to(dtype := torch.float32 if self.int8 else self.weight.dtype)
        if self.up is not None and self.down is None:
            return functional.linear(states, self.weight + self.up.to(dtype), self.bias)
        frozen = self.int8(states) if self.int8 else functional.linear(states, self.weight, self.bias)
        if self.up is None or self.down is None:
            return frozen
        return frozen.addmm_(functional.linear(states, self.down.to(dtype)), self.up.to(dtype).T)

    @torch.no_grad()
    def change(self, name: str) -> np.ndarray:
        assert self.up is not None
        rows = self.up.chunk(len(self.names))[self.names.index(name)]
        return (rows if self.down is None else rows @ self.down).cpu().numpy()


def _norm(weights: EncoderWeights, name: str, epsilon: float) -> nn.Module:
    norm = nn.LayerNorm(len(weights[f"{name}.weight"]), epsilon)
    norm.load_state_dict({part: torch.tensor(weights[f"{name}.{part}"]) for part in ("weight", "bias")})
    return norm.requires_grad_(False)


class _Packing:
    """Where each text's tokens lie among a batch's rows."""

    def __init__(self, lengths: Sequence[int], device: str, multiple: int) -> None:
        real = np.arange(max(lengths)) < np.array(lengths)[:, None]
        self.spare = -sum(lengths) % multiple
        self._rows = torch.from_numpy(real.cumsum() - 1).to(device)
        self._slots = torch.from_numpy(np.pad(np.flatnonzero(real), (0, self.spare))).to(device)
        self.mask = torch.from_numpy(np.where(real, 0, -np.inf).astype(np.float32)).to(device)[:, None, None]

    def padded(self, rows: Tensor) -> Tensor:
        """[rows, size] to [texts, tokens, size]. The padding repeats each text's last token."""
        return rows.index_select(0, self._rows).unflatten(0, (len(self.mask), -1))

    def packed(self, states: Tensor) -> Tensor:
        return states.flatten(0, 1).index_select(0, self._slots)


class _Layer(nn.Module):
    def __init__(
        self, architecture: Architecture, weights: EncoderWeights, number: int, rank: int | None, dtype: torch.dtype
    ) -> None:
        super().__init__()
        family, self.heads = architecture.family, architecture.heads
        at = f"{family.layer}.{number}."
        groups = family.query_key_value, [family.attention_output], [family.expansion], [family.contraction]
        self.query_key_value, self.attention_output, self.expansion, self.contraction = (
            _Linear(weights, [at + name for name in names], rank, dtype, names == [family.contraction])
            for names in groups
        )
        self.attention_norm, self.output_norm = (
            _norm(weights, at + name, architecture.epsilon) for name in (family.attention_norm, family.output_norm)
        )

    def forward(self, states: Tensor, packing: _Packing, bias: Tensor) -> Tensor:
        joined = packing.padded(self.query_key_value(states).float()).unflatten(2, (3, self.heads, -1))
        query, key, value = joined.permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2)
        states = self.attention_norm(states + self.attention_output(packing.packed(mixed)))
        return self.output_norm(states + self.contraction(functional.gelu(self.expansion(states))))


class TunableEncoder(nn.Module):
    """The first `depth` layers of a checkpoint, of which the top `tuned` train. A `rank` of None changes them whole."""

    def __init__(
        self, folder: Path, depth: int | None, tuned: int, rank: int | None, device: str, mixed_precision: bool
    ) -> None:
        super().__init__()
        architecture, weights = Architecture.of(folder), EncoderWeights(folder)
        assert architecture
        self.architecture = architecture = replace(
            architecture, depth=min(depth or architecture.depth, architecture.depth)
        )
        self.folder, self.device, self._weights = folder, device, weights
        self.dtype = torch.float32
        """Of the products with the pretrained weights."""
        if mixed_precision and has_bfloat16(device):
            self.dtype = torch.bfloat16
        elif mixed_precision and rank and is_x86(device):
            self.dtype = torch.int8
        self._frozen = max(0, architecture.depth - tuned) if tuned >= 0 else 0
        with reading(folder):
            self.embedding_norm = _norm(weights, "embeddings.LayerNorm", architecture.epsilon)
            self.layers = nn.ModuleList(
                _Layer(architecture, weights, number, 0 if number < self._frozen else rank, self.dtype)
                for number in range(architecture.depth)
            )
        self.size = len(weights["embeddings.LayerNorm.weight"])
        self._kept: dict[tuple[int, ...], Tensor] = {}
        self._kept_bytes = 0
        self.to(device)

    def forward(self, ids: Sequence[list[int]]) -> Tensor:
        """The last layer's states [texts, tokens, size]."""
        return self._through(self.layers[self._frozen :], self._lower_states(ids))

    def graph(self) -> bytes:
        """As it now stands, for `TunedEncoder`."""
        linear = (each for each in self.modules() if isinstance(each, _Linear) and each.up is not None)
        changed = {f"{name}.weight": (each, name) for each in linear for name in each.names}

        def tuned(name: str) -> np.ndarray:
            return self._weights[name] + _Linear.change(*changed[name]) if name in changed else self._weights[name]

        return with_checksum(build_graph(self.architecture, tuned, "int8"))

    @torch.no_grad()
    def _lower_states(self, ids: Sequence[list[int]]) -> list[Tensor]:
        """Each text's input to the first tuned layer, which is computed once for as many as there is room to keep."""
        if not self._frozen:
            return list(map(self._embedded, ids))
        fresh = {}
        if missing := [each for each in ids if tuple(each) not in self._kept]:
            states = self._through(self.layers[: self._frozen], list(map(self._embedded, missing)))
            fresh = {tuple(each): rows[: len(each)].half() for each, rows in zip(missing, states, strict=True)}
            if self._kept_bytes < _MOST_KEPT_BYTES:
                self._kept |= fresh
                self._kept_bytes += sum(each.nbytes for each in fresh.values())
        return [(fresh if key in fresh else self._kept)[key].float() for key in map(tuple, ids)]

    def _embedded(self, ids: list[int]) -> Tensor:
        family, padding, tokens = self.architecture.family, self.architecture.padding, np.array(ids)
        positions = np.arange(len(ids))
        if family.positions_follow_padding:
            positions = np.cumsum(tokens != padding) * (tokens != padding) + padding
        rows = self._weights.rows(WORD_EMBEDDINGS, tokens)
        rows += self._weights.rows("embeddings.position_embeddings.weight", positions)
        if family.has_token_types:
            rows += self._weights["embeddings.token_type_embeddings.weight"][0]
        return self.embedding_norm(torch.from_numpy(rows).to(self.device))

    def _through(self, layers: nn.Module, texts: list[Tensor]) -> Tensor:
        multiple = _ROW_MULTIPLE if self.dtype == torch.bfloat16 else 1
        packing = _Packing([len(each) for each in texts], self.device, multiple)
        states, bias = functional.pad(torch.cat(texts), (0, 0, 0, packing.spare)), packing.mask
        if name := self.architecture.family.relative_bias:
            positions = np.arange(bias.shape[-1])
            table = self._weights[name][relative_buckets(positions - positions[:, None])]
            bias = bias + torch.from_numpy(table).permute(2, 0, 1).to(self.device)
        for layer in layers.children():
            states = layer(states, packing, bias)
        return packing.padded(states)
