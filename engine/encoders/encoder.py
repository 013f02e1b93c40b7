"""A pretrained transformer as a function from texts to vectors and token states."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec
import numpy as np
from tokenizers import Encoding, Tokenizer, normalizers

from topotext.engine.encoders import onnx_backend, source
from topotext.engine.encoders.cache import VectorCache
from topotext.engine.encoders.checkpoint import Weights, reading
from topotext.engine.encoders.declared import declare_prompt
from topotext.engine.encoders.families import Precision
from topotext.engine.encoders.onnx_backend import OnnxBackend
from topotext.engine.encoders.pooling import Pooling
from topotext.engine.encoders.source import Reference
from topotext.engine.encoders.subwords import Subwords
from topotext.engine.errors import TopotextError
from topotext.engine.files import copy_files
from topotext.engine.migrations.encoders import earlier_precisions, migrated
from topotext.engine.records.events import Report
from topotext.engine.records.explanations import TokenAttention
from topotext.engine.settings import Settings

if TYPE_CHECKING:
    import torch

    from topotext.engine.encoders.torch_backend import TorchBackend

CHARACTERS_A_TOKEN = 40  # Far above any real mean, so that a huge text is cut before it is tokenized.
_TEXTS_A_CHUNK = 2048
_TEXTS_A_REPORT = 64
_ATTENTION_TOKENS = 48
_LOADING = threading.Lock()


class EncodedText(NamedTuple):
    vector: np.ndarray
    """As `Encoder.encode` gives it."""
    states: np.ndarray
    """float16 [layers, tokens, size], with the special tokens and those of the prompt."""
    spans: np.ndarray
    """[tokens, 2]: where each token starts and ends in the text; (0, 0) for special tokens and those of the prompt."""


class Encoder:
    """Threads can share one. The weights load only for a text that is not cached, and torch only if it is needed."""

    def __init__(
        self, folder: Path, reference: Reference, device: str, remember: bool, is_export: bool = False
    ) -> None:
        self.folder = folder
        self.device = device
        self.is_tuned = False
        self._reference = reference
        self._remember, self._is_export = remember, is_export
        self._precision = _precisions(reference)[0]
        # What was trained on 8-bit vectors answers from them everywhere, and only the CPU computes those.
        on_cuda = device.startswith("cuda") and self._precision == "float32"
        self._on_onnx = not on_cuda and onnx_backend.converts(folder, reference.quantize)
        backend = (
            [onnx_backend.GRAPH_VERSION, self._precision != "float32"] if self._on_onnx else device.partition(":")[0]
        )
        of_vectors = msgspec.structs.replace(reference, layers=())
        self._vector_cache = VectorCache(msgspec.json.encode([of_vectors, backend]))
        self._token_cache = VectorCache(msgspec.json.encode([reference, backend]), np.uint8)
        self._backends: dict[str, Any] = {}

    @classmethod
    def open(
        cls,
        settings: Settings,
        device: str,
        report: Report | None = None,
        pooling: str = "auto",
        layers: Sequence[int] = (-1,),
    ) -> Self:
        """An encoder for training, which adds what it encodes to the cache.

        `layers` are those of `encode_tokens`, numbered as transformers' `hidden_states` are.
        """
        folder, reference = source.find(settings.encoder, settings.max_tokens, report)
        pooling = reference.pooling if pooling == "auto" else pooling
        quantize = settings.quantizes and not device.startswith("cuda")
        chosen = {"pooling": pooling, "quantize": quantize, "layers": tuple(layers)}
        return cls(folder, msgspec.structs.replace(reference, **chosen), device, remember=True)

    @classmethod
    def reopen(cls, reference: dict[str, Any], device: str, folder: Path | None = None) -> Self:
        """A saved run's encoder, which never fills the cache. With `folder`, an export's copy, it reads none either."""
        known = msgspec.convert(migrated(reference), Reference)
        return cls(folder or source.find_again(known), known, device, remember=False, is_export=folder is not None)

    def export(self, destination: Path) -> None:
        """Write the folder for `reopen`. With its graph and tokenizer.json, it needs neither torch nor onnx."""
        copy_files(source.files_of(self.folder), self.folder, destination)
        if not (destination / "tokenizer.json").exists():
            self.tokenizer.save(str(destination / "tokenizer.json"))
        reference = self._reference
        declare_prompt(destination, reference.prefix)
        if onnx_backend.converts(self.folder, reference.quantize):
            for precision in _precisions(reference):
                graph = onnx_backend.converted(self.folder, precision)
                content = graph if isinstance(graph, bytes) else graph.read_bytes()
                onnx_backend.exported_graph(destination, precision).write_bytes(content)

    @property
    def reference(self) -> dict[str, Any]:
        return msgspec.to_builtins(self._reference)

    @cached_property
    def size(self) -> int:
        """The length of a text's vector."""
        return len(self._pooling.dense[-1].bias) if self._reference.dense else self.token_size

    @cached_property
    def token_size(self) -> int:
        """The length of a token's state."""
        return source.hidden_size(self.folder) or self.transformer.config.hidden_size

    @cached_property
    def tokenizer(self) -> Tokenizer:
        with reading(self.folder):
            if (self.folder / "tokenizer.json").exists():
                tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
            else:
                from transformers import AutoTokenizer

                tokenizer = AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False).backend_tokenizer
        if self._reference.lowercase:
            tokenizer.normalizer = normalizers.Sequence(
                [normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
            )
        tokenizer.no_padding()
        tokenizer.enable_truncation(self._reference.max_tokens)
        return tokenizer

    @cached_property
    def subwords(self) -> Subwords:
        return Subwords(self.tokenizer)

    @cached_property
    def embedding_table(self) -> np.ndarray:
        """The pretrained subword table [subwords, size]. It may be a read-only view of the file."""
        weights = Weights(self.folder)
        if name := weights.ending_with("word_embeddings.weight"):
            return weights[name]
        return self.transformer.get_input_embeddings().weight.detach().cpu().numpy().copy()

    def encode(self, texts: Sequence[str], report: Report | None = None) -> np.ndarray:
        """The frozen encoder's vectors [texts, size], of length 1."""

        def vector(_: Encoding, states: list[np.ndarray]) -> np.ndarray:
            return self._unit_vector(states[0])

        vectors = np.empty((len(texts), self.size), np.float32)
        for index, found in enumerate(self._cached(texts, self._vector_cache, [-1], vector, report)):
            vectors[index] = found
        return vectors

    def encode_tokens(self, texts: Sequence[str], report: Report | None = None) -> list[EncodedText]:
        """Each text's vector and token states, from one pass of the frozen encoder. The arrays are read-only."""
        layers = self._reference.layers

        def packed(encoding: Encoding, states: list[np.ndarray]) -> np.ndarray:
            parts = self._unit_vector(states[0]), self._spans(encoding), np.array(states[1:], np.float16)
            return np.frombuffer(b"".join(part.tobytes() for part in parts), np.uint8)

        def unpacked(content: np.ndarray) -> EncodedText:
            start = 4 * self.size
            tokens = (len(content) - start) // (8 + 2 * len(layers) * self.token_size)
            states = content[start + 8 * tokens :].view(np.float16).reshape(len(layers), tokens, self.token_size)
            spans = content[start : start + 8 * tokens].view(np.int32).reshape(tokens, 2)
            return EncodedText(content[:start].view(np.float32), states, spans)

        return list(map(unpacked, self._cached(texts, self._token_cache, [-1, *layers], packed, report)))

    def truncated(self, texts: Sequence[str]) -> np.ndarray:
        """Which of the texts go on past what the encoder reads."""
        limit = self._reference.max_tokens
        cut = np.array([len(text) > limit * CHARACTERS_A_TOKEN for text in texts], bool)
        # No tokenizer makes more tokens than bytes, apart from a few special ones.
        room = limit - len(self._reference.prefix.encode()) - 4
        long = [index for index, text in enumerate(texts) if len(text) * (1 if text.isascii() else 4) > room]
        cut[long] |= np.array([bool(each.overflowing) for each in self._tokenize([texts[at] for at in long])], bool)
        return cut

    # What follows needs torch.

    @property
    def transformer(self) -> Any:
        return self._torch.model

    @cached_property
    def input_embeddings(self) -> "torch.Tensor":
        """`embedding_table`, on the CPU."""
        import torch

        return torch.tensor(self.embedding_table)

    def pool(self, texts: Sequence[str]) -> "torch.Tensor":
        """The transformer's vectors [texts, size] as its weights now stand: uncached, unscaled, differentiable."""
        return self._torch.pool([encoding.ids or [0] for encoding in self._tokenize(texts)], self._pooling)

    def token_states(self, text: str) -> tuple["torch.Tensor", list[tuple[int, int]]]:
        """The last layer's state [tokens, size] and the span of each token of one text, differentiably."""
        [encoding] = self._tokenize([text])
        shift = len(self._reference.prefix)
        return self._torch.last_states(encoding.ids), [(start - shift, end - shift) for start, end in encoding.offsets]

    def tunable(self, layers: int, mixed_precision: bool) -> list["torch.nn.Parameter"]:
        """Unfreeze the top layers, or with -1 everything. `encode` and its cache are then no longer to be used."""
        self.is_tuned = True
        return self._torch.tunable(layers, mixed_precision)

    def token_attention(self, text: str) -> TokenAttention:
        [encoding] = self._tokenize([text])
        weights = self._torch.attention(encoding.ids, _ATTENTION_TOKENS)
        first = int(np.argmax(self._spans(encoding)[:, 1] > 0))
        return TokenAttention(encoding.tokens[:_ATTENTION_TOKENS], weights.astype(float).round(4).tolist(), first)

    @property
    def _torch(self) -> "TorchBackend":
        if not (find_spec("torch") and find_spec("transformers")):
            cause = f"This use of {self._reference.name} needs torch and transformers, which are not installed."
            raise TopotextError("Cannot run the encoder", cause, "Install topotext with all its dependencies.")
        from topotext.engine.encoders.torch_backend import TorchBackend

        return self._backend("torch", lambda: TorchBackend(self.folder, self.device, self._reference.max_tokens))

    @property
    def _frozen(self) -> "OnnxBackend | TorchBackend":
        if not self._on_onnx:
            return self._torch
        return self._backend("onnx", lambda: OnnxBackend(self.folder, self._precision, self._is_export))

    def _backend(self, name: str, load: Callable[[], Any]) -> Any:
        if name not in self._backends:
            with _LOADING:
                if name not in self._backends:
                    self._backends[name] = load()
        return self._backends[name]

    @cached_property
    def _pooling(self) -> Pooling:
        reference, skipped = self._reference, 0
        if reference.prefix and not reference.pool_prompt:
            prompt = self.tokenizer.encode(reference.prefix)
            skipped = len(prompt.ids) - prompt.special_tokens_mask[-1]
        return Pooling(reference.pooling, skipped, [self.folder / path for path in reference.dense])

    def _cached(
        self,
        texts: Sequence[str],
        cache: VectorCache,
        layers: Sequence[int],
        result: Callable[[Encoding, list[np.ndarray]], np.ndarray],
        report: Report | None,
    ) -> Iterator[np.ndarray]:
        """For each text in turn, the `result` of its tokens and their states in `layers`."""
        for start in range(0, len(texts), _TEXTS_A_CHUNK):
            chunk = texts[start : start + _TEXTS_A_CHUNK]
            found = {} if self._is_export else cache.get(chunk)
            if missing := [text for text in dict.fromkeys(chunk) if text not in found]:
                encodings, fresh = self._tokenize(missing), {}
                outputs = self._frozen.hidden_states([each.ids or [0] for each in encodings], layers)
                for done, (index, states) in enumerate(outputs, 1):
                    fresh[missing[index]] = found[missing[index]] = result(encodings[index], states)
                    if done % _TEXTS_A_REPORT == 0 or done == len(missing):
                        if self._remember:
                            cache.put(fresh)
                        if report:
                            report("encode", start + len(found), len(texts), "texts")
                        fresh = {}
            yield from (found[text] for text in chunk)
        if report:
            report("encode", len(texts), len(texts), "texts")

    def _tokenize(self, texts: Sequence[str]) -> list[Encoding]:
        # One at a time, since `encode_batch` starts threads that a forked process would wait for.
        most = self._reference.max_tokens * CHARACTERS_A_TOKEN
        return [self.tokenizer.encode(self._reference.prefix + text[:most]) for text in texts]

    def _unit_vector(self, states: np.ndarray) -> np.ndarray:
        vector = self._pooling(states)
        return vector / max(np.sqrt(np.square(vector).sum()), np.float32(1e-12))

    def _spans(self, encoding: Encoding) -> np.ndarray:
        return np.maximum(np.array(encoding.offsets or [(0, 0)], np.int32) - len(self._reference.prefix), 0)


def _precisions(reference: Reference) -> Sequence[Precision]:
    """The first is the one to run here. An export holds them all."""
    return earlier_precisions(reference.format, reference.quantize) or ["int8" if reference.quantize else "float32"]
