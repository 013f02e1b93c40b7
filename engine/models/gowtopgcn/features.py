"""Stage 2: each word's fused features, and a BiLSTM that makes a document's features from its words'."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from topotext.engine.models.gowtopgcn.initialisation import lengthen_memory
from topotext.engine.models.gowtopgcn.settings import GowtopgcnSettings
from topotext.engine.records.models import Task
from topotext.engine.topology.vocabulary import Documents
from topotext.engine.training.loop import Trainer
from topotext.engine.training.objective import label_loss, to_probabilities
from topotext.engine.training.stage import Stage, Validation

_WORDS_A_CHUNK = 4096
_LSTM_LEARNING_RATE = 3e-3
_FUSION_LEARNING_RATE = 1e-3


class Fusion(nn.Module):
    """word = W₁·Linear(its column of β) + W₂·Linear(its transformer vector) + b, over the sources that there are."""

    def __init__(self, sources: list[Tensor], width: int) -> None:
        super().__init__()
        self.sources = sources
        self.paths = nn.ModuleList(
            nn.Sequential(nn.Linear(source.shape[1], width), nn.Linear(width, width, bias=False)) for source in sources
        )
        self.bias = nn.Parameter(torch.zeros(width))
        self.scale = 1.0

    def forward(self, words: Tensor | slice = slice(None)) -> Tensor:
        # W·Linear is one matrix, which spares a product for every word.
        paths: Iterable[Any] = self.paths
        parts = (
            functional.linear(source[words], outer.weight @ inner.weight, outer(inner.bias))
            for (inner, outer), source in zip(paths, self.sources, strict=True)
        )
        return self.scale * sum(parts, self.bias)

    @torch.no_grad()
    def rescale(self) -> None:
        """The graph stage wants entries of about size 1."""
        self.scale /= self().square().mean().sqrt().item()


class BiLstm(nn.Module):
    """document = Linear of the two final states. Each direction reads from its own start, so padding comes last."""

    def __init__(self, width: int, limit: int) -> None:
        super().__init__()
        self.limit = limit
        self.ahead = nn.LSTM(width, width // 2, batch_first=True)
        self.back = nn.LSTM(width, width // 2, batch_first=True)
        self.out = nn.Linear(width, width)

    def forward(self, table: Tensor, words: np.ndarray, lengths: np.ndarray) -> Tensor:
        """`words` [documents, longest] are rows of `table` [words, width]. A document of no words has zero states."""
        mirrored = np.take_along_axis(words, np.maximum(lengths[:, None] - 1 - np.arange(words.shape[1]), 0), 1)
        order, finals = np.argsort(-lengths, kind="stable"), []
        start = 0
        while start < len(order):  # Chunks of similar length, so that little padding is computed.
            longest = max(1, lengths[order[start]])
            rows = order[start : start + math.ceil(_WORDS_A_CHUNK / longest)]
            ahead = _final_state(self.ahead, table, words[rows, :longest], lengths[rows])
            finals.append(
                torch.cat([ahead, _final_state(self.back, table, mirrored[rows, :longest], lengths[rows])], 1)
            )
            start += len(rows)
        return self.out(torch.cat(finals)[np.argsort(order)])

    @torch.no_grad()
    def features(self, table: Tensor, documents: Documents, rows: np.ndarray) -> Tensor:
        chunks = np.array_split(rows, math.ceil(len(rows) / 1024))
        return torch.cat([self(table, *documents.padded(chunk, self.limit)) for chunk in chunks])


def _final_state(lstm: nn.LSTM, table: Tensor, words: np.ndarray, lengths: np.ndarray) -> Tensor:
    states, _ = lstm(functional.embedding(torch.as_tensor(words, device=table.device), table))
    return states[np.arange(len(words)), lengths - 1] * torch.as_tensor(lengths > 0, device=table.device)[:, None]


def standardised(values: Tensor, dim: int) -> Tensor:
    return (values - values.mean(dim, keepdim=True)) / (values.std(dim, correction=0, keepdim=True) + 1e-9)


def train_features(
    fusion: Fusion,
    documents: Documents,
    targets: Tensor,
    label_weights: Tensor | None,
    validation: slice,
    task: Task,
    settings: GowtopgcnSettings,
    trainer: Trainer,
) -> tuple[Tensor, BiLstm]:
    """Train the fusion and a BiLSTM under a temporary head, on the first documents' `targets`.

    Every epoch runs, whatever validation says. The graph passes a labelled document's features on to its words, so they
    serve best once they have learned its label by heart.

    Gives the words' features that the BiLSTM reads, and the BiLSTM.
    """
    lstm = BiLstm(settings.width, settings.sequence_words)
    if scaled := settings.initial_weights == "scaled":
        lengthen_memory(lstm.ahead)
        lengthen_memory(lstm.back)
    head = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(settings.width, len(task.labels)))
    module = nn.ModuleList([fusion, lstm, head]).to(targets.device)

    def step(rows: np.ndarray) -> dict[str, Tensor]:
        words, lengths = documents.padded(rows, lstm.limit)
        present, indices = np.unique(words, return_inverse=True)
        table = functional.dropout(fusion(torch.as_tensor(present)), settings.dropout)
        return {"label": label_loss(head(lstm(table, indices, lengths)), targets[rows], label_weights)}

    def validate() -> Validation:
        features = lstm.features(fusion(), documents, np.arange(len(documents))[validation])
        return Validation(to_probabilities(head(features), task).cpu().numpy())

    groups: list[dict[str, Any]] = [
        {"params": fusion.parameters(), "lr": _FUSION_LEARNING_RATE},
        {"params": module[1:].parameters(), "lr": _LSTM_LEARNING_RATE},
    ]
    trainer.run(
        Stage(
            name="features",
            module=module,
            optimizer=torch.optim.Adam(groups, fused=True),
            size=len(targets),
            batch_size=min(max(math.ceil(len(targets) / 48), 8), 512),
            step=step,
            validate=validate,
            epochs=settings.feature_epochs,
            patience=0,
            max_gradient_norm=1.0,
            answers=False,
        )
    )
    with torch.no_grad():
        words = fusion()
        sample = lstm.features(words, documents, np.arange(len(targets))[:: math.ceil(len(targets) / 512)])
        if scaled:
            lstm.out.get_parameter("bias").sub_(mean := sample.mean(0))
            sample -= mean
        size = sample.square().mean().sqrt()
        for parameter in lstm.out.parameters():  # The graph stage wants entries of about size 1.
            parameter.div_(size)
    return words, lstm
