"""SCN and C-SCN behind the model protocol."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from topotext.engine.errors import DownloadError
from topotext.engine.models.encoders.encoder import Encoder
from topotext.engine.models.protocol import Examples, Reading, State, Task, TrainingData
from topotext.engine.models.simplicial import words as word_sources
from topotext.engine.models.simplicial.batches import Indexed, collate, index_complex
from topotext.engine.models.simplicial.network import (
    Branch,
    Contrast,
    SimplicialBranch,
    TransformerBranch,
    mean_of_probabilities,
)
from topotext.engine.models.simplicial.settings import CscnSettings, ScnSettings
from topotext.engine.models.simplicial.words import PretrainedWords, WordBatch, WordStates
from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import Explanation, TokenAttention
from topotext.engine.topology.complex import build_complex, build_skeleton
from topotext.engine.training.checkpoints import snapshot
from topotext.engine.training.loop import Trainer
from topotext.engine.training.objective import label_loss, label_weights, to_probabilities
from topotext.engine.training.stage import Stage, Validation

ETA_GRID = (0.0, 0.25, 0.5, 0.75, 1.0)
_EDGES_A_PASS = 8192


@dataclass(frozen=True)
class Inputs:
    """Texts made ready for the network."""

    texts: Sequence[str]
    complexes: Sequence[Indexed]
    encoded: Tensor | None = None
    """The encoder's vectors, unless it is being trained."""

    def take(self, places: Sequence[int] | np.ndarray) -> "Inputs":
        encoded = None if self.encoded is None else self.encoded[list(places)]
        return Inputs([self.texts[at] for at in places], [self.complexes[at] for at in places], encoded)


class ScnModel:
    """The simplicial branch alone."""

    def __init__(self, settings: ScnSettings, task: Task, device: str) -> None:
        self.settings, self.task, self.device = settings, task, device
        self.encoder: Encoder | None = None
        self.network = nn.ModuleDict()

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        self._open_encoder(trainer)
        train = self._with_label_names(data.train)
        inputs, validation = self._prepare(train.texts, trainer), self._prepare(data.validation.texts, trainer)
        counts = word_sources.training_words(each.words for each in inputs.complexes)
        file = self.settings.word_vector_file
        self._set_words(list(counts), word_sources.read_vector_file(file, counts) if file else None)
        rarity = 1 + np.log((1 + len(train)) / (1 + np.array([0, *counts.values()])))
        self._train(train, inputs, data.validation, validation, torch.tensor(rarity).float(), trainer)

    def read(self, texts: Sequence[str]) -> Reading:
        return self._read(self._prepare(texts))

    def read_without(self, text: str, removals: Sequence[Sequence[Piece]]) -> Reading:
        complexes = [index_complex(build_skeleton(text, self.settings.complex_rule, off)) for off in removals]
        encoded = self._encode([text])
        return self._read(
            Inputs(
                [text] * len(removals), complexes, encoded.expand(len(removals), -1) if encoded is not None else None
            )
        )

    @torch.no_grad()
    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        explanation = Explanation.of(build_complex(text, self.settings.complex_rule, off))
        if "complex" not in self.network:
            return explanation
        skeleton = build_skeleton(text, self.settings.complex_rule, off)
        indexed = index_complex(skeleton)
        branch = self._complex_branch(Inputs([text], [indexed]))
        assert branch.word_attention is not None
        for word, attention in zip(explanation.words, branch.word_attention.tolist(), strict=True):
            word.attention = attention
        if branch.edge_attention is not None:
            merged = zip(indexed.edges.tolist(), branch.edge_attention.tolist(), strict=True)
            each_copy = {(source, target, kind): share / count for (source, target, _, kind, count), share in merged}
            for edge, key in zip(explanation.edges, skeleton.edges, strict=True):
                edge.attention = each_copy[key]
        return explanation

    def details(self) -> dict[str, str | int | float]:
        parameters = sum(each.numel() for each in self.network.parameters() if each.requires_grad)
        source = self.settings.word_vectors
        if source == "auto":
            source = "encoder" if self.encoder else "scratch"
        return {"parameters": parameters, "word_vectors": source}

    def state(self) -> State:
        arrays = {f"network.{name}": tensor.numpy() for name, tensor in snapshot(self.network).items()}
        values: dict[str, Any] = {"words": list(self.numbers), "encoder": self.encoder and self.encoder.reference}
        if self.pretrained.listed:
            values["listed_words"], arrays["listed_vectors"] = self.pretrained.listed
        return State(arrays, values)

    @classmethod
    def restore(cls, state: State, settings: Any, task: Task, device: str, encoder_folder: Path | None) -> Self:
        model, values = cls(settings, task, device), state.values
        if values["encoder"]:
            model.encoder = Encoder.reopen(values["encoder"], device, encoder_folder)
        listed = (values["listed_words"], state.arrays["listed_vectors"]) if "listed_words" in values else None
        model._set_words(values["words"], listed)
        model._build(torch.ones(len(model.numbers) + 1))
        weights = {name: array for name, array in state.arrays.items() if name.startswith("network.")}
        model.network.load_state_dict({name[8:]: torch.from_numpy(array) for name, array in weights.items()})
        model.network.eval()
        return model

    def _open_encoder(self, trainer: Trainer) -> None:
        if not self.settings.uses_encoder:
            return
        try:
            self.encoder = Encoder.open(self.settings.encoder, self.settings.max_tokens, self.device, trainer.report)
        except DownloadError as error:
            if self.settings.word_vectors != "auto":
                raise
            trainer.notice("word_vectors", f"{error.cause} The word vectors are learned from scratch.")

    def _set_words(self, words: list[str], listed: tuple[list[str], np.ndarray] | None) -> None:
        source = self.settings.word_vectors
        self.numbers = {word: number for number, word in enumerate(words, 1)}
        self.pretrained = PretrainedWords(
            None if source == "scratch" or listed else self.encoder, listed, source == "contextual"
        )

    def _with_label_names(self, examples: Examples) -> Examples:
        """A label's name is a fair example of it, unless it is only a code."""
        named = [number for number, label in enumerate(self.task.labels) if any(map(str.isalpha, label[1:]))]
        named *= self.settings.label_names
        texts = [self.task.labels[number].replace("_", " ") for number in named]
        targets = np.array(named, np.int64)
        if self.task.multi_label:
            targets = (targets[:, None] == np.arange(len(self.task.labels))).astype(np.float32)
        return Examples(examples.texts + texts, np.concatenate([examples.targets, targets]))

    def _simplicial_branch(self, rarity: Tensor, joint_width: int | None) -> SimplicialBranch:
        settings, scratch = self.settings, not self.pretrained.encoder and not self.pretrained.listed
        offsets = scratch or not (settings.word_evidence or self.pretrained.contextual)
        states = WordStates(len(self.numbers), self.pretrained.size, settings.width, offsets, scratch)
        return SimplicialBranch(settings, len(self.task.labels), states, rarity, joint_width)

    def _build(self, rarity: Tensor) -> None:
        self.network = nn.ModuleDict({"complex": self._simplicial_branch(rarity, None)}).to(self.device)

    def _encode(self, texts: Sequence[str], trainer: Trainer | None = None) -> Tensor | None:
        return None

    def _prepare(self, texts: Sequence[str], trainer: Trainer | None = None) -> Inputs:
        rule, complexes = self.settings.complex_rule, []
        for text in texts:
            complexes.append(index_complex(build_skeleton(text, rule)))
            if trainer and (len(complexes) % 1000 == 0 or len(complexes) == len(texts)):
                trainer.report("build", len(complexes), len(texts))
        return Inputs(texts, complexes, self._encode(texts, trainer) if texts else None)

    def _complex_branch(self, inputs: Inputs) -> Branch:
        distinct: dict[str, int] = {}
        place = torch.tensor([distinct.setdefault(w, len(distinct)) for each in inputs.complexes for w in each.words])
        numbers = torch.tensor([self.numbers.get(word, 0) for word in distinct])
        if self.pretrained.contextual:
            pairs = zip(inputs.texts, inputs.complexes, strict=True)
            vectors = torch.cat([self.pretrained.in_context(text, len(each.words)) for text, each in pairs])
            words = WordBatch(numbers[place], torch.arange(len(place)), numbers[place], vectors)
        else:
            words = WordBatch(numbers[place], place, numbers, self.pretrained.of(list(distinct)))
        batch = collate(inputs.complexes, self.device)
        return self.network["complex"](batch, WordBatch(*(part.to(self.device) for part in words)))

    def _forward(self, inputs: Inputs) -> tuple[Tensor, dict[str, Branch], Tensor]:
        """The logits of the answer, each branch's own output, and the texts' vectors."""
        branch = self._complex_branch(inputs)
        return branch.logits, {"complex": branch}, branch.vectors

    @torch.no_grad()
    def _answer(self, inputs: Inputs) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
        """`_forward` as probabilities, in passes of bounded size."""
        load = np.cumsum([len(each.words) + len(each.edges) + len(each.couples) for each in inputs.complexes])
        passes = np.split(np.arange(len(load)), np.flatnonzero(np.diff(load // _EDGES_A_PASS)) + 1)
        logits, branches, vectors = zip(*(self._forward(inputs.take(places)) for places in passes), strict=True)

        def joined(parts: Sequence[Tensor]) -> np.ndarray:
            return to_probabilities(torch.cat(list(parts)), self.task).cpu().numpy()

        names = branches[0] if len(branches[0]) > 1 else ()
        own = {name: joined([each[name].logits for each in branches]) for name in names}
        return joined(logits), own, nn.functional.normalize(torch.cat(vectors), dim=1).cpu().numpy()

    def _read(self, inputs: Inputs) -> Reading:
        probabilities, branches, vectors = self._answer(inputs)
        new = list({word for each in inputs.complexes for word in each.words if word not in self.numbers})
        strange = {word for word, known in zip(new, self.pretrained.knows(new), strict=True) if not known}
        unknown = [
            strange.issuperset([w for w in each.words if w[-1].isalnum()] or each.words) for each in inputs.complexes
        ]
        return Reading(probabilities, vectors, np.array(unknown), self._truncated(inputs.texts), branches)

    def _truncated(self, texts: Sequence[str]) -> np.ndarray:
        rule = self.settings.complex_rule
        return np.array([len(text) > rule.max_words and build_skeleton(text, rule).truncated for text in texts], bool)

    def _train(
        self, train: Examples, inputs: Inputs, held: Examples, validation: Inputs, rarity: Tensor, trainer: Trainer
    ) -> None:
        self._build(rarity)
        trainer.run(self._stage("train", train, inputs, validation))

    def _losses(self, inputs: Inputs, targets: Tensor, weights: Tensor | None) -> dict[str, Tensor]:
        return {"label": label_loss(self._forward(inputs)[0], targets, weights)}

    def _parameter_groups(self) -> list[dict[str, Any]]:
        x = self.settings.x
        groups = {"evidence": [], "transformer": [], "rest": [], "attention": []}
        for name, p in self.network.named_parameters():
            groups[
                "evidence"
                if "evidence" in name
                else "transformer"
                if name.startswith("transformer")
                else "attention"
                if "readout" in name
                else "rest"
            ].append(p)
        lr = self.settings.learning_rate
        return [
            {
                "params": groups["evidence"],
                "lr": x.get("elr", 0.1),
                "eps": x.get("eeps", 1e-8),
                "weight_decay": x.get("ewd", 0),
            },
            {"params": groups["transformer"], "lr": x.get("tlr", lr), "weight_decay": x.get("twd", 0)},
            {"params": groups["attention"], "lr": x.get("alr", lr)},
            {"params": groups["rest"], "weight_decay": x.get("rwd", 0)},
        ]

    def _stage(self, name: str, train: Examples, inputs: Inputs, validation: Inputs, **changes: Any) -> Stage:
        settings, losses = self.settings, changes.pop("losses", self._losses)
        targets = torch.from_numpy(train.targets).to(self.device)
        weights = label_weights(train, self.task).to(self.device) if settings.balance else None
        affordable = max(3, settings.text_budget // len(train)) if settings.text_budget else settings.epochs
        usual: dict[str, Any] = {
            "validate": lambda: Validation(*self._answer(validation)[:2]),
            "epochs": min(settings.epochs, affordable),
            "patience": settings.patience,
        }
        return Stage(
            name=name,
            module=self.network,
            optimizer=torch.optim.Adam(self._parameter_groups(), settings.learning_rate, fused=True),
            size=len(train),
            batch_size=min(settings.batch_size, math.ceil(len(train) / settings.min_batches)),
            step=lambda batch: losses(inputs.take(batch), targets[batch], weights),
            decay=settings.decay,
            **usual | changes,
        )


class CscnModel(ScnModel):
    """A simplicial branch and a transformer branch, aligned by contrast."""

    settings: CscnSettings
    encoder: Encoder

    def token_attention(self, text: str) -> TokenAttention:
        return self.encoder.token_attention(text)

    def _open_encoder(self, trainer: Trainer) -> None:
        settings = self.settings
        self.encoder = Encoder.open(
            settings.encoder, settings.max_tokens, self.device, trainer.report, settings.pooling
        )

    def _build(self, rarity: Tensor) -> None:
        settings, size = self.settings, self.encoder.input_embeddings.shape[1]
        parts: dict[str, nn.Module] = {
            "transformer": TransformerBranch(
                size, settings.joint_width, len(self.task.labels), settings.x.get("tdo", settings.dropout)
            )
        }
        if settings.mix != "transformer":
            parts |= {"complex": self._simplicial_branch(rarity, settings.joint_width), "contrast": Contrast()}
        self.network = nn.ModuleDict(parts).to(self.device)

    def _encode(self, texts: Sequence[str], trainer: Trainer | None = None) -> Tensor | None:
        vectors = self.encoder.encode(texts, trainer.report if trainer else None)
        return torch.from_numpy(vectors).to(self.device) * self.settings.x.get("scale", math.sqrt(vectors.shape[1]))

    def _forward(self, inputs: Inputs) -> tuple[Tensor, dict[str, Branch], Tensor]:
        encoded = self.encoder.pool(inputs.texts) if inputs.encoded is None else inputs.encoded
        transformer = self.network["transformer"](encoded)
        if self.settings.mix == "transformer":
            return transformer.logits, {"transformer": transformer}, encoded
        simplicial = self._complex_branch(inputs)
        if self.settings.mix == "mean":
            logits = mean_of_probabilities(simplicial.logits, transformer.logits, self.task.multi_label)
        else:
            w = self.settings.x.get("w", 0.5)
            logits = w * simplicial.logits + (1 - w) * transformer.logits
        return logits, {"complex": simplicial, "transformer": transformer}, encoded

    def _truncated(self, texts: Sequence[str]) -> np.ndarray:
        return super()._truncated(texts) | self.encoder.truncated(texts)

    def _losses(self, inputs: Inputs, targets: Tensor, weights: Tensor | None) -> dict[str, Tensor]:
        logits, branches, _ = self._forward(inputs)
        ls = self.settings.x.get("ls", 0)
        if self.settings.mix == "product":
            losses = {"label": sum(label_loss(each.logits, targets, weights, ls) for each in branches.values()) / 2}
        else:
            losses = {"label": label_loss(logits, targets, weights)}
        if self.settings.eta and len(branches) > 1:
            t = branches["transformer"].vectors
            losses["contrast"] = self.settings.eta * self.network["contrast"](
                branches["complex"].vectors, t.detach() if self.settings.x.get("det") else t
            )
        return losses
