"""A BERT-like encoder as an ONNX graph of standard operators, written straight from its weights.

That takes a second where `torch.onnx.export` takes most of a minute, and needs no torch.

Inputs: `ids` [texts, tokens] and their word `embeddings` [texts, tokens, size]. The table stays out of the graph, as it
can be most of a model. There is no mask, so the texts of a batch are of one length.
Outputs: `hidden_0` (the embeddings) to `hidden_N`, each [texts, tokens, size].
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from topotext.engine.encoders.families import Architecture, Precision

_OPSET, _IR_VERSION = 20, 9
# Without VNNI, x86 adds pairs of byte products in 16 bits. 2 × 255 × 64 is the most that cannot overflow.
_WEIGHT_LEVELS = 64
_GELU_MINIMUM, _GELU_ZERO_POINT = -0.17, 16


def build_graph(architecture: Architecture, weight: Callable[[str], np.ndarray], precision: Precision) -> bytes:
    """`weight` gives each by its name in the bare model."""
    return _Builder(architecture, weight, precision).model()


def linear_graph(weight: np.ndarray, bias: np.ndarray | None = None, after_gelu: bool = False) -> bytes:
    """One linear layer in int8, as an encoder's graph has it. Its input is `rows` [rows, size]."""
    graph = _Graph("int8", "rows")
    names = "rows", graph.linear("rows", weight, bias, after_gelu)
    rows, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None]) for name in names)
    return graph.serialized([rows], [result])


def relative_buckets(ahead: np.ndarray) -> np.ndarray:
    """MPNet's, for how far a token is ahead: 16 each way, exact below a distance of 8 and logarithmic to 128."""
    distance = np.abs(ahead)
    far = 8 + np.floor(2 * np.log2(np.maximum(distance, 8) / 8)).astype(int)
    return 16 * (ahead > 0) + np.where(distance < 8, distance, np.minimum(far, 15))


class _Graph:
    """Nodes and constants, as they are added. `an_input` names any input that is never empty."""

    def __init__(self, precision: Precision, an_input: str) -> None:
        self.precision = precision
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        # ONNX Runtime fuses an integer product with its scaling only while the scale is a product of two. This 1 is
        # not a constant, so it cannot be folded away.
        self._one = self.op("Cast", self.op("Sign", self.op("Size", an_input)), to=TensorProto.FLOAT)

    def serialized(self, inputs: list[Any], outputs: list[Any]) -> bytes:
        graph = helper.make_graph(self._nodes, "encoder", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()

    def linear(self, states: str, weight: np.ndarray, bias: np.ndarray | None, after_gelu: bool = False) -> str:
        """states · weightᵀ + bias. In integers, each token and each output has its own scale.

        ONNX Runtime's dynamic quantization has one scale for a batch, so a text's answer would depend on the others.
        It is about 10 % faster. `MatMulNBits` has a scale for each token, but is slower than float32 on AVX2.
        """
        if self.precision == "float32":
            assert bias is not None
            return self.op("Add", self.op("MatMul", states, weight.T), bias)
        symmetric = self.precision == "int8-symmetric"
        if after_gelu and not symmetric:  # It is never far below zero, so nearly all the levels go above.
            zero, extent, least = _GELU_ZERO_POINT, states, -_GELU_MINIMUM * (255 / _GELU_ZERO_POINT - 1)
        else:
            zero, extent, least = 128, self.op("Abs", states), 1e-9
        largest = self.op("ReduceMax", extent, np.array([-1], np.int64))
        token_scale, step = self.op("Max", largest, np.float32(least)), np.float32(1 / (255 - zero))
        levels = self.op("QuantizeLinear", self.op("Div", states, token_scale), step, np.uint8(zero))
        output_scale = np.maximum(np.abs(weight).max(1), 1e-9) / (127 if symmetric else _WEIGHT_LEVELS)
        rounded = np.rint(weight.T / output_scale)
        if symmetric:  # Two unsigned factors cannot overflow.
            product = self.op("MatMulInteger", levels, (rounded + 128).astype(np.uint8), np.uint8(zero), np.uint8(128))
        else:
            product = self.op("MatMulInteger", levels, rounded.astype(np.int8), np.uint8(zero))
        scaled = self.op(
            "Mul", self.op("Cast", product, to=TensorProto.FLOAT), self.op("Mul", self._one, step * output_scale)
        )
        unbiased = self.op("Mul", scaled, token_scale)
        return unbiased if bias is None else self.op("Add", unbiased, bias)

    def op(self, kind: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> list[str]:
        """Add a node and name its outputs. An input that is not a name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"{kind}_{len(self._nodes)}_{number}" for number in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def _constant(self, value: np.ndarray | np.generic) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self._constants)}"))
        return self._constants[-1].name


class _Builder(_Graph):
    def __init__(self, architecture: Architecture, weight: Callable[[str], np.ndarray], precision: Precision) -> None:
        super().__init__(precision, "ids")
        self.architecture, self.family, self.weight = architecture, architecture.family, weight
        self.size = len(self.weight("embeddings.LayerNorm.weight"))

    def model(self) -> bytes:
        states = [self.embeddings()]
        bias = self.relative_bias() if self.family.relative_bias else None
        for number in range(self.architecture.depth):
            states.append(self.layer(states[-1], f"{self.family.layer}.{number}.", bias))
        names = [f"hidden_{number}" for number in range(len(states))]
        self._nodes += [
            helper.make_node("Identity", [state], [name]) for state, name in zip(states, names, strict=True)
        ]
        shape = ["texts", "tokens", self.size]
        embeddings, *outputs = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ["embeddings", *names]
        )
        ids = helper.make_tensor_value_info("ids", TensorProto.INT64, shape[:2])
        return self.serialized([ids, embeddings], outputs)

    def embeddings(self) -> str:
        table = self.weight("embeddings.position_embeddings.weight")
        if self.family.has_token_types:
            table = table + self.weight("embeddings.token_type_embeddings.weight")[0]
        if self.family.positions_follow_padding:
            padding = np.int64(self.architecture.padding)
            counted = self.op("Cast", self.op("Not", self.op("Equal", "ids", padding)), to=TensorProto.INT64)
            positions = self.op("Add", self.op("Mul", self.op("CumSum", counted, np.int64(1)), counted), padding)
        else:
            positions = self.positions()
        return self.norm(self.op("Add", "embeddings", self.op("Gather", table, positions)), "embeddings.LayerNorm")

    def layer(self, states: str, name: str, bias: str | None) -> str:
        family = self.family
        attended = self.linear(self.attention(states, name, bias), *self.affine(name + family.attention_output))
        states = self.norm(self.op("Add", attended, states), name + family.attention_norm)
        expanded = self.op("Gelu", self.linear(states, *self.affine(name + family.expansion)))
        contracted = self.linear(expanded, *self.affine(name + family.contraction), after_gelu=True)
        return self.norm(self.op("Add", contracted, states), name + family.output_norm)

    def attention(self, states: str, name: str, bias: str | None) -> str:
        """softmax(QKᵀ / √d + bias) V, with Q, K and V from one product."""
        heads = self.architecture.heads
        weight, offset = (
            np.concatenate(parts)
            for parts in zip(*(self.affine(name + part) for part in self.family.query_key_value), strict=True)
        )
        weight[: self.size] /= np.sqrt(self.size // heads)
        offset[: self.size] /= np.sqrt(self.size // heads)
        joined = self.op("Reshape", self.linear(states, weight, offset), np.array([0, 0, 3 * heads, -1], np.int64))
        query, key, value = self.ops("Split", 3, self.op("Transpose", joined, perm=[0, 2, 1, 3]), axis=1, num_outputs=3)
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 1, 3, 2]))
        mixed = self.op("MatMul", self.op("Softmax", self.op("Add", scores, bias) if bias else scores), value)
        return self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, self.size], np.int64))

    def norm(self, states: str, name: str) -> str:
        return self.op("LayerNormalization", states, *self.affine(name), epsilon=self.architecture.epsilon)

    def relative_bias(self) -> str:
        """MPNet's [heads, tokens, tokens]."""
        assert self.family.relative_bias
        reach = len(self.weight("embeddings.position_embeddings.weight"))
        buckets = relative_buckets(np.arange(-reach, reach + 1))
        positions = self.positions()
        offsets = self.op("Sub", positions, self.op("Unsqueeze", positions, np.array([1], np.int64)))
        table = self.weight(self.family.relative_bias)[buckets].T
        return self.op("Gather", table, self.op("Add", offsets, np.int64(reach)), axis=1)

    def positions(self) -> str:
        return self.op("Range", np.int64(0), self.op("Gather", self.op("Shape", "ids"), np.int64(1)), np.int64(1))

    def affine(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
