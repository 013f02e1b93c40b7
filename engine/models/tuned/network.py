"""The encoder and its branches in torch, and the stage that tunes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.tunable import TunableEncoder
from topotext.engine.encoders.tuned import Subwording, TunedEncoder
from topotext.engine.models.ridge import solve
from topotext.engine.models.tuned.branches import Layout, branch_logits, layout_of, skeleton_within, unit, views
from topotext.engine.models.tuned.member import TunedMember
from topotext.engine.models.tuned.schedule import Draw, batches
from topotext.engine.records.complexes import ComplexRule
from topotext.engine.training.checkpoints import snapshot
from topotext.engine.training.loop import TUNED_WEIGHTS, Trainer
from topotext.engine.training.stage import Stage, Validation
from topotext.engine.training.tuning import Tuning

_KEY_SIZE, _EDGE_SIZE = 64, 128
_BRANCH_LEARNING_RATE = 1e-3
_CONTRAST_TEMPERATURE = 0.1
_TEXTS_A_BATCH = 32
_MOST_STARTING_ROWS = 1024


@dataclass(frozen=True)
class TuningSet:
    """The texts to tune on, the labelled ones first."""

    texts: list[str]
    targets: np.ndarray
    """Probabilities [texts, labels]."""
    labelled: int
    weights: np.ndarray
    """[texts]: each one's weight in the label loss."""
    priors: np.ndarray
    """[2, labels]: added in the loss to a labelled and to an unlabelled text's logits, which so stay balanced."""


class TunedNetwork(nn.Module):
    def __init__(self, encoder: TunableEncoder, subwording: Subwording, rule: ComplexRule | None, labels: int) -> None:
        super().__init__()
        self.encoder, self.subwording, self.rule, self.device = encoder, subwording, rule, encoder.device
        size, branches = encoder.size, 1 if rule is None else 2
        self.size = branches * size
        first = {"centre": torch.zeros(size), "scale": torch.ones(1)}
        first |= {"labels": torch.zeros(branches, labels, size), "bias": torch.zeros(labels)}
        if rule:  # The complex branch starts as the mean of the words.
            shapes = {"word_keys": _KEY_SIZE, "as_source": _EDGE_SIZE, "as_target": _EDGE_SIZE}
            first |= {name: torch.randn(size, width) * (3 * size) ** -0.5 for name, width in shapes.items()}
            first |= {"word_query": torch.zeros(_KEY_SIZE), "edge_query": torch.zeros(_EDGE_SIZE)}
            first["from_edges"] = torch.zeros(_EDGE_SIZE, size)
        self.weights: Any = nn.ParameterDict(
            {name: nn.Parameter(each, name not in ("centre", "scale")) for name, each in first.items()}
        ).to(self.device)

    @property
    def tuned_parameters(self) -> int:
        return sum(each.numel() for each in self.parameters() if each.requires_grad)

    def pool(self, texts: Sequence[str]) -> Tensor:
        """The branches' vectors side by side [texts, branches × size]."""
        return torch.cat(views(torch, self.weights, *self._read(texts))[0], 2)[:, 0]

    def logits(self, pooled: Tensor) -> Tensor:
        """[texts, branches, labels]."""
        return branch_logits(self.weights, pooled.unflatten(1, (-1, self.encoder.size)))

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        return self.logits_and_views(texts)[0]

    @torch.no_grad()
    def logits_and_views(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The branches' mean logits, and their vectors [branches, texts, size], the transformer's first."""
        pooled = self._in_batches(texts, self.pool)
        vectors = pooled.unflatten(1, (-1, self.encoder.size)).transpose(0, 1)
        return self.logits(pooled).mean(1).cpu().numpy(), vectors.cpu().numpy()

    @torch.no_grad()
    def start(self, examples: TuningSet, multi_label: bool, trainer: Trainer, frozen: Encoder | None = None) -> int:
        """Take up an earlier fit's weights, and say how many training rows it had. With none, start the labels' vectors
        from ridge regression, so that the first steps do not distort the encoder.

        `frozen` is the same encoder, whose cache may have the last layer's states already.
        """
        if earlier := trainer.planned.get(TUNED_WEIGHTS):
            self.load_state_dict(earlier[1])
            return earlier[0]
        order = torch.cat([torch.randperm(examples.labelled), torch.arange(examples.labelled, len(examples.texts))])
        rows = order[: min(_MOST_STARTING_ROWS, max(examples.labelled, _MOST_STARTING_ROWS // 4))].tolist()
        done = count(0, _TEXTS_A_BATCH)

        def moments(batch: Sequence[str]) -> Tensor:
            """[texts, 2, size]: the mean of the token states, and of their squares."""
            trainer.report("start tuning", next(done), len(rows), "texts")
            if frozen:
                own = [torch.tensor(each.states[-1]).to(self.device).float() for each in frozen.encode_tokens(batch)]
                return torch.stack([torch.stack([each.mean(0), each.square().mean(0)]) for each in own])
            states, layout = self._read(batch)
            return torch.cat([layout.tokens @ states, layout.tokens @ states.square()], 1)

        vectors, squares = self._in_batches([examples.texts[at] for at in rows], moments).unbind(1)
        centre, targets = vectors.mean(0), torch.from_numpy(examples.targets[rows]).to(self.device)
        features = unit(vectors - centre)
        shares = targets.mean(0)
        dual = solve((features @ features.T).cpu().numpy(), (targets - shares).cpu().numpy(), penalty=1)
        self.weights["centre"][:] = centre
        self.weights["scale"][:] = (squares.mean() - centre.square().mean()).clamp(min=1e-8).rsqrt()
        self.weights["labels"][:] = unit(torch.from_numpy(dual).to(self.device).T @ features + 1e-9)
        if multi_label:
            self.weights["bias"][:] = shares.logit(1e-3)
        return 0

    def keep_for_final_fit(self, rows: int, trainer: Trainer) -> None:
        """Let a final fit, whose training rows begin with these, carry on from the present weights."""
        trainer.chosen[TUNED_WEIGHTS] = rows, snapshot(self)

    def stage(
        self,
        examples: TuningSet,
        draws: Sequence[Draw],
        epochs: int,
        batch_size: int,
        validate: Callable[[], Validation],
        settings: Any,
        multi_label: bool,
        further: bool,
        eta: float = 0.0,
    ) -> Stage:
        tuning, lengths = Tuning(self, self.parameters()), np.array([len(text) for text in examples.texts])
        tensors = (examples.targets, examples.weights, examples.priors)
        targets, weights, priors = (torch.tensor(each, dtype=torch.float32, device=self.device) for each in tensors)

        def step(batch: np.ndarray) -> dict[str, Tensor]:
            pooled, wanted = tuning([examples.texts[at] for at in batch]), targets[batch]
            unlabelled = torch.from_numpy(batch >= examples.labelled).to(self.device)
            logits = self.logits(pooled) + priors[unlabelled.long(), None]
            losses = _cross_entropy(logits, wanted[:, None], multi_label).mean(1)
            parts = {"label": losses @ weights[batch] / weights[batch].sum()}
            return parts | {"contrast": eta * contrast(pooled, wanted, ~unlabelled)} if eta else parts

        groups = [
            {"params": [each for each in part.parameters() if each.requires_grad], "lr": rate / (1 + further)}
            for part, rate in ((self.encoder, settings.encoder_learning_rate), (self.weights, _BRANCH_LEARNING_RATE))
        ]
        return Stage(
            name="tune further" if further else "tune",
            module=self,
            optimizer=torch.optim.Adam(groups, fused=True),
            size=sum(each.count for each in draws),
            batch_size=batch_size,
            batches=lambda: batches(draws, lengths, batch_size, int(torch.randint(2**31, ()))),
            step=step,
            halve_microbatch=lambda: tuning.halve(batch_size),
            validate=validate,
            epochs=epochs,
            patience=0,
            warm_up=0.1,
            decay=True,
            max_gradient_norm=1.0,
        )

    def member(self) -> TunedMember:
        weights = {name: each.detach().cpu().numpy().copy() for name, each in self.weights.items()}
        return TunedMember(TunedEncoder(self.encoder.graph(), self.subwording), weights, self.rule)

    def _read(self, texts: Sequence[str]) -> tuple[Tensor, Layout]:
        tokens = list(map(self.subwording, texts))
        layouts = [
            layout_of(text, own, skeleton_within(text, own, self.rule) if self.rule else None)
            for text, own in zip(texts, tokens, strict=True)
        ]
        padded = (torch.from_numpy(_padded(parts)).to(self.device) for parts in zip(*layouts, strict=True))
        return self.encoder([each.ids for each in tokens]), Layout(*padded)

    def _in_batches(self, texts: Sequence[str], function: Callable[[list[str]], Tensor]) -> Tensor:
        order = np.argsort([len(text) for text in texts])
        parts = np.split(order, range(_TEXTS_A_BATCH, len(order), _TEXTS_A_BATCH))
        return torch.cat([function([texts[at] for at in batch]) for batch in parts])[np.argsort(order)]


def contrast(pooled: Tensor, targets: Tensor, labelled: Tensor) -> Tensor:
    """Symmetric cross-entropy over the cosines of two views. A text's positives are itself and those labelled alike."""
    first, second = pooled.chunk(2, 1)
    alike = (targets[:, None] == targets).all(2) & labelled & labelled[:, None]
    positives = (alike | torch.eye(len(first), dtype=torch.bool, device=first.device)).float()
    positives, logits = positives / positives.sum(1, keepdim=True), first @ second.T / _CONTRAST_TEMPERATURE
    return (functional.cross_entropy(logits, positives) + functional.cross_entropy(logits.T, positives)) / 2


def _cross_entropy(logits: Tensor, targets: Tensor, multi_label: bool) -> Tensor:
    if multi_label:
        return (functional.softplus(logits) - targets * logits).sum(-1)
    return -(targets * logits.log_softmax(-1)).sum(-1)


def _padded(matrices: Sequence[np.ndarray]) -> np.ndarray:
    whole = np.zeros((len(matrices), *np.max([each.shape for each in matrices], 0)), np.float32)
    for block, each in zip(whole, matrices, strict=True):
        block[: each.shape[0], : each.shape[1]] = each
    return whole
