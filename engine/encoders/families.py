"""The BERT-like architectures that are converted to ONNX: they differ in little but their weights' names."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from topotext.engine.encoders.checkpoint import read_json

Precision = Literal["float32", "int8", "int8-symmetric"]
"""The last is the slower rounding of format 1, with the levels −127 to 127 everywhere."""


@dataclass(frozen=True)
class Family:
    layer: str = "encoder.layer"
    query_key_value: tuple[str, ...] = ("attention.self.query", "attention.self.key", "attention.self.value")
    attention_output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    expansion: str = "intermediate.dense"
    contraction: str = "output.dense"
    output_norm: str = "output.LayerNorm"
    has_token_types: bool = True
    positions_follow_padding: bool = False
    """Whether positions count on from the padding token's number, and skip that token."""
    relative_bias: str | None = None


_ROBERTA = Family(positions_follow_padding=True)
_FAMILIES = {
    "bert": Family(),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
    "mpnet": replace(
        _ROBERTA,
        query_key_value=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        attention_output="attention.attn.o",
        attention_norm="attention.LayerNorm",
        has_token_types=False,
        relative_bias="encoder.relative_attention_bias.weight",
    ),
    "distilbert": Family(
        layer="transformer.layer",
        query_key_value=("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        attention_output="attention.out_lin",
        attention_norm="sa_layer_norm",
        expansion="ffn.lin1",
        contraction="ffn.lin2",
        output_norm="output_layer_norm",
        has_token_types=False,
    ),
}


@dataclass(frozen=True)
class Architecture:
    family: Family
    depth: int
    heads: int
    epsilon: float
    padding: int

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """None for a model that only torch can run."""
        config: dict[str, Any] = read_json(folder / "config.json")
        family = _FAMILIES.get(config.get("model_type", ""))
        depth, heads = (config.get(a, config.get(b)) for a, b in _SIZES)
        is_plain = (
            config.get("hidden_act", config.get("activation", "gelu")) == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
            and not config.get("is_decoder")
        )
        if not (family and is_plain and depth and heads):
            return None
        return cls(family, depth, heads, config.get("layer_norm_eps", 1e-12), config.get("pad_token_id", 1) or 0)


_SIZES = (("num_hidden_layers", "n_layers"), ("num_attention_heads", "n_heads"))
