"""Whether an ONNX file is whole, and safe to run. The light environment has no `onnx`, so this reads the bytes."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import xxhash

# A last field of the model, its `doc_string` of 37 bytes, which holds the checksum of all that comes before it.
_MARK = b"\x32\x25xxh3:"
_TRAILER_BYTES = len(_MARK) + 32

OPERATORS = """Abs Add Cast CumSum Div Equal Gather Gelu Identity LayerNormalization MatMul MatMulInteger Max Mul Not
QuantizeLinear Range ReduceMax Reshape Shape Sign Size Softmax Split Sub Transpose Unsqueeze"""
"""Those that `graph.py` writes. An empty domain is no proof, since ONNX Runtime has operators of its own there."""

_ANY = None
_FIELDS: dict[str, dict[int, str | set[bytes] | None]] = {
    "model": {1: _ANY, 6: _ANY, 7: "graph", 8: "opset"},
    "opset": {1: {b""}, 2: _ANY},
    "graph": {1: "node", 2: _ANY, 5: "tensor", 11: _ANY, 12: _ANY},
    "node": {1: _ANY, 2: _ANY, 4: set(OPERATORS.encode().split()), 5: "attribute"},
    "attribute": dict.fromkeys((1, 2, 3, 8, 20)),
    "tensor": dict.fromkeys((1, 2, 8, 9)),
}
"""By their numbers in onnx.proto, the fields that each message may have, and the message or values that they hold.

That leaves out a node's domain, functions, subgraphs, and tensors that are kept in other files.
"""


def with_checksum(graph: bytes) -> bytes:
    return graph + _MARK + xxhash.xxh3_128_hexdigest(graph).encode()


def is_whole(path: Path) -> bool:
    """Whether it has a checksum, and matches it."""
    with suppress(OSError, ValueError):
        return _matches_checksum(_mapped(path))
    return False


def check_exported(path: Path) -> Path:
    check_graph(_mapped(path), path.name)
    return path


def check_graph(content: memoryview, name: str) -> None:
    """Refuse a graph that topotext would not have written. Those of format 2 have no checksum."""
    if content[-_TRAILER_BYTES:-32] == _MARK and not _matches_checksum(content):
        raise ValueError(f"{name} does not match its checksum")
    if not _is_allowed(content, "model"):
        raise ValueError(f"{name} refers to other files, or to operators that are not an encoder's standard ones")


def _mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _matches_checksum(content: memoryview) -> bool:
    return content[-_TRAILER_BYTES:] == _MARK + xxhash.xxh3_128_hexdigest(content[:-_TRAILER_BYTES]).encode()


def _is_allowed(message: memoryview, kind: str) -> bool:
    for number, value in _fields(message):
        if number not in _FIELDS[kind]:
            return False
        rule = _FIELDS[kind][number]
        if rule and not (_is_allowed(value, rule) if isinstance(rule, str) else bytes(value) in rule):
            return False
    return True


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and the bytes of each field of a protocol buffer."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number, wire_type = divmod(key, 8)
        if wire_type == 2:
            length, at = _varint(message, at)
        elif wire_type in (0, 5):
            length = 4 if wire_type else _varint(message, at)[1] - at
        else:
            raise ValueError("it is not an encoder's graph")
        yield number, message[at : at + length]
        at += length


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """The number, and where the next field starts."""
    value = 0
    for index, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, start + index + 1
    raise ValueError("it is cut short")
