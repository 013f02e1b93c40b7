"""SCN and C-SCN behind the model protocol."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.subwords import Subwords
from topotext.engine.errors import DownloadError
from topotext.engine.models.base import BaseModel
from topotext.engine.models.message_passing import extra_texts
from topotext.engine.models.message_passing.batches import Indexed, collate, index_complex
from topotext.engine.models.message_passing.fitting import Fitting
from topotext.engine.models.message_passing.initialisation import scale_initial_weights
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.network import Network
from topotext.engine.models.message_passing.settings import CscnSettings, ScnSettings
from topotext.engine.models.message_passing.trace import trace
from topotext.engine.models.message_passing.words import Table, Words, count_words, read_vector_file
from topotext.engine.records.complexes import Piece
from topotext.engine.records.events import Report
from topotext.engine.records.explanations import Explanation, TokenAttention
from topotext.engine.records.layers import Layers
from topotext.engine.records.models import ModelOutput, State, Task, TrainingData
from topotext.engine.topology.complex import build_skeleton
from topotext.engine.topology.tokens import words_of
from topotext.engine.training.checkpoints import snapshot
from topotext.engine.training.distributed import ProcessGroup
from topotext.engine.training.loop import Trainer
from topotext.engine.training.tuning import Tuning

_NETWORK = "network."


class ScnModel(BaseModel):
    """The simplicial branch alone."""

    uses_torch = True
    settings: ScnSettings
    network: Network

    def __init__(self, settings: ScnSettings, task: Task, device: str) -> None:
        super().__init__(settings, task, device)
        self.encoder: Encoder | None = None
        self._eta: float | None = None
        # An explanation asks about one text many times.
        self._single_input = lru_cache(1)(lambda text: self._inputs([text]))

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        self._open_encoder(trainer)
        train = extra_texts.with_label_names(data.train, self.task, self.settings.label_names)
        inputs, validation, unlabelled = (
            self._inputs(texts, trainer.report)
            for texts in (
                train.texts,
                data.validation.texts,
                extra_texts.unlabelled_texts(data, self.task, self.settings),
            )
        )
        trained, idf = count_words([*inputs.complexes, *unlabelled.complexes])
        file = self.settings.word_vector_file
        table = read_vector_file(file, trained) if file else self._encoder_table()
        if table and self.settings.teacher:  # The run keeps the table, at half the size, in place of the encoder.
            table, self.encoder = Table(table.keys, table.vectors.half().float()), None
        self._build(trained, idf, table)
        if self.network.transformer and inputs.encoded is not None:
            # By the labelled texts alone: the mean of unbalanced texts lies inside their commonest label.
            self.network.transformer.standardise(inputs.encoded[: len(data.train)])
        if self.network.complex and self.settings.initial_weights == "scaled":
            scale_initial_weights(self.network.complex, self.network.words, inputs)
        fitting = Fitting(self.network, self.settings, trainer, validation)
        if data.teacher_probabilities is not None:
            targets = extra_texts.with_soft_labels(train.targets, data.teacher_probabilities)
            trainer.run(fitting.label_stage("distill", inputs + unlabelled, targets, eta=0))
            return
        self._eta = fitting.run(inputs, train.targets)
        if len(unlabelled):
            extra_texts.self_train(fitting, inputs, train.targets, unlabelled, self._eta, self._inputs)

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        return self._predict(self._single_input(texts[0]) if len(texts) == 1 else self._inputs(texts))

    def predict_without(self, text: str, removals: Sequence[Sequence[Piece]]) -> ModelOutput:
        complexes = [self._complex(text, off) for off in removals]
        whole = self._single_input(text)
        if self.encoder and len(self.network.tuned):  # The text is the same each time, so it is encoded once.
            with torch.no_grad():
                whole = replace(whole, encoded=self.encoder.pool([text]))
        return self._predict(replace(whole.take(np.zeros(len(removals), int)), complexes=complexes))

    @torch.no_grad()
    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        explanation = super().explain(text, off)
        if not self.network.complex:
            return explanation
        skeleton = build_skeleton(text, self.settings.complex_rule, off)
        indexed = index_complex(skeleton)
        branch = self.network.forward_complexes(Inputs([text], [indexed]))
        assert branch.word_attention is not None
        for word, attention in zip(explanation.words, branch.word_attention.tolist(), strict=True):
            word.attention = attention
        if branch.edge_attention is not None:
            merged = zip(indexed.edges.tolist(), branch.edge_attention.tolist(), strict=True)
            each_copy = {(source, target, kind): share / count for (source, target, _, kind, count), share in merged}
            for edge, key in zip(explanation.edges, skeleton.edges, strict=True):
                edge.attention = each_copy[key]
        return explanation

    def layers(self, text: str, off: Sequence[Piece] = ()) -> Layers | None:
        network, indexed = self.network, self._complex(text, off)
        if not network.complex:
            return None
        with torch.no_grad():
            words = network.words.batch(Inputs([text], [indexed]), network.device)
        return Layers(indexed.words, trace(network.complex, collate([indexed], network.device), words))

    def details(self) -> dict[str, str | int | float]:
        facts: dict[str, str | int | float] = {"parameters": sum(each.numel() for each in self.network.parameters())}
        if self.network.complex:
            source = self.settings.word_vectors
            facts["word_vectors"] = source if source != "auto" else "encoder" if self.network.words.table else "scratch"
        if self.network.contrast and self._eta is not None:
            facts["eta"] = self._eta
        return facts

    def state(self) -> State:
        words = self.network.words
        arrays = {_NETWORK + name: tensor.numpy() for name, tensor in snapshot(self.network).items()}
        values: dict[str, Any] = {"words": list(words.numbers), "encoder": self.encoder and self.encoder.reference}
        if words.table and isinstance(words.table.keys, list):
            values["listed_words"], arrays["table"] = words.table.keys, words.table.vectors.numpy()
        elif words.table and isinstance(words.table.keys, Subwords) and not self.encoder:
            values["tokenizer"] = words.table.keys.tokenizer.to_str()
            arrays["table"] = words.table.vectors.half().numpy()
        return State(arrays | {"rarity": words.idf.numpy()}, values)  # The IDF, under its stored name.

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        values, arrays = state.values, state.arrays
        if values["encoder"]:
            self.encoder = Encoder.reopen(values["encoder"], self.device, encoder_folder)
        if "table" in arrays:
            keys = values.get("listed_words") or Subwords(Tokenizer.from_str(values["tokenizer"]))
            self._build(values["words"], arrays["rarity"], Table(keys, torch.from_numpy(arrays["table"]).float()))
        else:
            self._build(values["words"], arrays["rarity"], self._encoder_table())
        own = (name for name in arrays if name.startswith(_NETWORK))
        self.network.load_state_dict({name.removeprefix(_NETWORK): torch.from_numpy(arrays[name]) for name in own})
        self.network.eval()

    def _open_encoder(self, trainer: Trainer) -> None:
        if not self.settings.uses_encoder:
            return
        try:
            self.encoder = Encoder.open(self.settings, self.device, trainer.report)
        except DownloadError as error:
            if self.settings.word_vectors != "auto":
                raise
            trainer.notice("word_vectors", f"{error.cause} The word vectors are learned from scratch.")

    def _encoder_table(self) -> Table | None:
        if not self.encoder or self.settings.word_vectors == "scratch":
            return None
        return Table(self.encoder.subwords, self.encoder.input_embeddings)

    def _build(self, trained: list[str], idf: np.ndarray, table: Table | None) -> None:
        words = Words(trained, idf, table, self.encoder if self.settings.word_vectors == "contextual" else None)
        self.network = Network(self.settings, self.task, words, self.encoder, self.device)

    def _inputs(self, texts: Sequence[str], report: Report | None = None) -> Inputs:
        return Inputs.of(texts, self.settings.complex_rule, None, report)

    def _complex(self, text: str, off: Sequence[Piece]) -> Indexed:
        return index_complex(build_skeleton(text, self.settings.complex_rule, off))

    def _predict(self, inputs: Inputs) -> ModelOutput:
        output = self.network.predict(inputs)
        unknown = np.array([not self.network.words.knows_any(each.words) for each in inputs.complexes])
        return ModelOutput(
            output.probabilities, output.vectors, unknown, self._truncated(inputs.texts), output.branches
        )

    def _truncated(self, texts: Sequence[str]) -> np.ndarray:
        most = self.settings.complex_rule.max_words
        return np.array([len(text) > most and len(words_of(text, most + 1)) > most for text in texts], bool)


class CscnModel(ScnModel):
    """A simplicial branch and a transformer branch, aligned by contrast."""

    settings: CscnSettings
    encoder: Encoder

    def token_attention(self, text: str) -> TokenAttention:
        return self.encoder.token_attention(text)

    def two_views(self, texts: Sequence[str], off: Sequence[Piece] = ()) -> tuple[np.ndarray, np.ndarray] | None:
        if not self.network.contrast:
            return None
        inputs = self._single_input(texts[0]) if len(texts) == 1 else self._inputs(texts)
        views = self.network.predict(replace(inputs, complexes=[self._complex(text, off) for text in texts])).views
        return views["complex"], views["transformer"]

    def run_worker(self, group: ProcessGroup) -> None:
        self._open_encoder(Trainer())
        weights = self.encoder.tunable(self.settings.tuned_layers, self.settings.mixed_precision)
        self.encoder.transformer.train()
        Tuning(self.encoder, weights, group).run_worker()

    def _open_encoder(self, trainer: Trainer) -> None:
        self.encoder = Encoder.open(self.settings, self.device, trainer.report, self.settings.pooling)

    def _inputs(self, texts: Sequence[str], report: Report | None = None) -> Inputs:
        frozen = None if self.settings.tuned_layers else self.encoder
        return Inputs.of(texts, self.settings.complex_rule, frozen, report)

    def _truncated(self, texts: Sequence[str]) -> np.ndarray:
        return super()._truncated(texts) | self.encoder.truncated(texts)
