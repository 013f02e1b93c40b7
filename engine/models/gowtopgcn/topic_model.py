"""Stage 1: a variational autoencoder over bags of words (Miao et al., 2017), whose decoder is the topics."""

import math
import warnings

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from topotext.engine.errors import InputError
from topotext.engine.models.gowtopgcn.settings import GowtopgcnSettings
from topotext.engine.training.loop import Trainer
from topotext.engine.training.stage import Stage, Validation

_HIDDEN = 64
_TEXTS_A_TOPIC, _WORDS_A_TOPIC = 3, 2
_GUIDED_MASS = 50.0
_FACTORISED_ENTRIES = 300_000
_TEXTS_A_CHUNK = 2048


class TopicEncoder(nn.Module):
    """From TF-IDF to μ and ln σ, and from ω to θ = softmax(Wω + b)."""

    def __init__(self, words: int, topics: int) -> None:
        super().__init__()
        self.words = nn.EmbeddingBag(words, _HIDDEN, mode="sum", include_last_offset=True)
        self.gaussian = nn.Linear(_HIDDEN, 2 * topics)
        self.mixing = nn.Linear(topics, topics)
        nn.init.normal_(self.words.weight, std=0.1)
        nn.init.eye_(self.mixing.weight)

    def forward(self, weights: sparse.csr_array) -> tuple[Tensor, Tensor]:
        device = self.words.weight.device
        words, starts = (torch.as_tensor(each, device=device).long() for each in (weights.indices, weights.indptr))
        hidden = self.words(words, starts, torch.as_tensor(weights.data, device=device))
        mean, log_deviation = self.gaussian(hidden.tanh()).chunk(2, dim=1)
        return mean, log_deviation

    def mixture(self, omega: Tensor) -> Tensor:
        return self.mixing(omega).softmax(1)

    @torch.no_grad()
    def mixtures(self, weights: sparse.csr_array) -> np.ndarray:
        """θ [texts, topics], from μ."""
        return self.mixture(self(weights)[0]).cpu().numpy()


class TopicModel(nn.Module):
    def __init__(self, start: Tensor) -> None:
        super().__init__()
        topics, words = start.shape
        self.encoder = TopicEncoder(words, topics)
        self.logits = nn.Parameter(start)

    def beta(self) -> Tensor:
        """Each topic's distribution over the words [topics, words]."""
        return self.logits.softmax(1)

    def loss(self, weights: sparse.csr_array, bags: sparse.csr_array) -> dict[str, Tensor]:
        """Minus the evidence lower bound, a text. θβ is computed only at the words that a text has."""
        mean, log_deviation = self.encoder(weights)
        omega = mean + log_deviation.exp() * torch.randn_like(mean) if self.training else mean
        entries = bags.tocoo()
        texts, words, counts = (torch.as_tensor(each, device=mean.device) for each in (*entries.coords, entries.data))
        theta, beta = self.encoder.mixture(omega), self.beta().T.contiguous()
        rebuilt = (functional.embedding(texts, theta) * functional.embedding(words, beta)).sum(1)
        divergence = (mean.square() + (2 * log_deviation).exp() - 1 - 2 * log_deviation).sum() / 2
        return {"words": -(counts @ (rebuilt + 1e-12).log()) / len(mean), "divergence": divergence / len(mean)}


def topic_count(wanted: int | None, texts: int, words: int) -> int:
    """The topics that were asked for, or a number that suits the corpus."""
    most = min(texts // _TEXTS_A_TOPIC, words // _WORDS_A_TOPIC)
    count = max(2, min(round(math.sqrt(texts) / 2.5), 40, most)) if wanted is None else wanted
    if count > most:
        cause = (
            f"{count} topics need at least {count * _TEXTS_A_TOPIC:,} texts and {count * _WORDS_A_TOPIC:,} different "
            f"words, and there are {texts:,} and {words:,} to train on."
        )
        fewer = f"--set topics={most} for fewer" if most >= 2 else "--set topics=0 for none"
        raise InputError("Corpus too small for its topics", cause, f"Add texts, or use {fewer}.")
    return count


def train_topics(
    topics: int,
    weights: sparse.csr_array,
    counts: sparse.csr_array,
    members: int,
    validation: slice,
    settings: GowtopgcnSettings,
    trainer: Trainer,
    device: str,
) -> TopicModel:
    """Learn from the first `members` rows of the TF-IDF `weights` and their `counts`."""
    if settings.guided_topics:
        # Every text weighs the same and enough: in a short one, the prior would otherwise drown the words.
        bags = sparse.diags_array(_GUIDED_MASS / np.maximum(weights.sum(1), 1), format="csr") @ weights
        trainer.report("start topics", 0, topics, "topics")
        start = _factorised(weights[:members], topics, settings.seed)
        trainer.report("start topics", topics, topics, "topics")
    else:
        bags, start = counts, torch.randn(topics, weights.shape[1]) / 2
    model = TopicModel(start).to(device)

    def validate() -> Validation:
        rows = np.arange(weights.shape[0])[validation]
        chunks = np.array_split(rows, math.ceil(len(rows) / _TEXTS_A_CHUNK))
        total = sum(
            len(each) * part.item() for each in chunks for part in model.loss(weights[each], bags[each]).values()
        )
        return Validation(loss=total / len(rows))

    trainer.run(
        Stage(
            name="topics",
            module=model,
            optimizer=torch.optim.Adam(model.parameters(), lr=0.02, fused=True),
            size=members,
            batch_size=min(math.ceil(members / 24), _TEXTS_A_CHUNK),
            step=lambda rows: model.loss(weights[rows], bags[rows]),
            validate=validate,
            epochs=settings.topic_epochs,
            patience=settings.patience,
            answers=False,
        )
    )
    return model


def _factorised(weights: sparse.csr_array, topics: int, seed: int) -> Tensor:
    """Logits of β from a non-negative factorisation, whose topics begin apart and so cannot collapse into one."""
    from sklearn.decomposition import NMF

    every = max(1, min(math.ceil(weights.nnz / _FACTORISED_ENTRIES), weights.shape[0] // topics))
    with warnings.catch_warnings(action="ignore"):  # A rough start is all that is wanted.
        parts = NMF(topics, init="nndsvda", max_iter=40, random_state=seed).fit(weights[::every]).components_
    background = weights.sum(0) / weights.sum()
    beta = parts / np.maximum(parts.sum(1, keepdims=True), 1e-12)
    return torch.tensor(np.log(beta + 0.05 * background + 1e-12), dtype=torch.float32)
