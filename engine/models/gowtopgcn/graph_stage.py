"""Stage 3: the GCN learns, and with it whatever the words' and topics' features have to learn."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from topotext.engine.models.adjacency import Block
from topotext.engine.models.gowtopgcn.features import Fusion, standardised
from topotext.engine.models.gowtopgcn.gcn import Gcn, Graph, Nodes
from topotext.engine.models.gowtopgcn.initialisation import feature_sizes
from topotext.engine.models.gowtopgcn.settings import GowtopgcnSettings
from topotext.engine.records.models import Task
from topotext.engine.training.objective import label_loss, to_probabilities
from topotext.engine.training.stage import Stage, Validation

_MOST_AT_ONCE = 20_000
_TEXTS_A_STEP, _FEWEST_STEPS, _MOST_STEPS = 256, 8, 48
_RIDGE_WEIGHT_RATE = 0.03
_EMBEDDING_DEVIATION = 0.1


class HubFeatures(nn.Module):
    """The first layer's input for the words and then the topics [hubs, width]."""

    def __init__(self, fusion: Fusion | None, beta: Tensor, settings: GowtopgcnSettings) -> None:
        super().__init__()
        words, self.degree_scaling = beta.shape[1], settings.degree_scaling
        self.size = feature_sizes(settings)[1]
        self.projection = nn.Linear(words, settings.width)
        # Rows of length 1, so that a step moves the features no further in a large vocabulary than in a small one.
        self.beta = standardised(beta, 1) / math.sqrt(words) if len(beta) else beta
        self.fusion = fusion if settings.fusion == "joint" else None
        self.frozen = beta.new_zeros(words, settings.width)
        if fusion and settings.fusion == "frozen":
            self.frozen = fusion().detach()
        self.embeddings = None
        if settings.word_embeddings:
            self.embeddings = nn.Parameter(_EMBEDDING_DEVIATION * torch.randn(words, settings.width))

    def forward(self, degrees: Tensor) -> Tensor:
        words = self.fusion() if self.fusion else self.frozen
        words = words if self.embeddings is None else words + self.embeddings
        words = words * degrees[: len(words), None].sqrt() if self.degree_scaling else words
        return self.size * torch.cat([words, self.projection(self.beta)])

    def mean_edge(self, graph: Graph) -> float:
        """The mean factor by which a word's vector reaches a document that has the word."""
        links = graph.members.links.to_hubs[:, : len(self.frozen)]
        scales = graph.hub_degrees.cpu().numpy()[links.indices] ** 0.5 if self.degree_scaling else 1
        return float(np.mean(links.data * scales)) if links.nnz else 1.0


class GraphStage(nn.Module):
    """The network and the hubs' features, on one graph whose first documents are the labelled ones."""

    def __init__(self, network: Gcn, hubs: HubFeatures, graph: Graph) -> None:
        super().__init__()
        self.network, self.hubs, self.graph = network, hubs, graph
        self._evaluated: dict[Graph, tuple[list[Tensor], list[Tensor]]] = {}
        self._documents: list[Tensor] = []
        self._messages: list[Tensor] = []
        self._seen = 0
        self.register_load_state_dict_post_hook(lambda module, _: module._evaluated.clear())

    def propagate(self, graph: Graph) -> tuple[list[Tensor], list[Tensor]]:
        return self.network.propagate(self.hubs(graph.hub_degrees), graph)

    @torch.no_grad()
    def evaluate(self, graph: Graph) -> tuple[list[Tensor], list[Tensor]]:
        """`propagate` without dropout, cached until the weights change."""
        if graph not in self._evaluated:
            training = self.training
            self._evaluated[graph] = self.eval().propagate(graph)
            self.train(training)
        return self._evaluated[graph]

    def refresh_messages(self) -> None:
        self._documents = self.evaluate(self.graph)[1]
        self._messages = [self.graph.from_documents @ states for states in self._documents]

    def hub_states_without(self, rows: np.ndarray) -> list[Tensor]:
        """The hub states while these documents send nothing, as a new text sends nothing.

        The others' messages are those of the last `refresh_messages`, so a step's cost does not depend on their number.
        """
        own = Block(self.graph.members.links.to_hubs[rows].T)
        others = [every - own @ states[rows] for every, states in zip(self._messages, self._documents, strict=True)]
        return self.network.hub_states(self.hubs(self.graph.hub_degrees), self.graph.among_hubs, others)

    def stage(
        self, targets: Tensor, label_weights: Tensor | None, validation: Nodes, task: Task, settings: GowtopgcnSettings
    ) -> Stage:
        size = len(targets)
        whole = settings.transductive and settings.full_batch and len(self.graph.members.features) <= _MOST_AT_ONCE
        # Every step recomputes the hubs, so a larger corpus takes larger batches and not many more of them.
        steps = min(max(size // _TEXTS_A_STEP, _FEWEST_STEPS), _MOST_STEPS)

        def step(rows: np.ndarray) -> dict[str, Tensor]:
            if not whole and self._seen % size == 0:
                self.refresh_messages()
            self._seen += len(rows)
            self._evaluated.clear()
            hubs = self.propagate(self.graph)[0] if whole else self.hub_states_without(rows)
            logits, _ = self.network(hubs, self.graph.members[rows])
            return {"label": label_loss(logits, targets[rows], label_weights, settings.label_smoothing)}

        def validate() -> Validation:
            probabilities, branches, states = classify(self.network, self.evaluate(self.graph)[0], validation, task)
            return Validation(probabilities, branches, vectors={"": states.cpu().numpy()})

        # A short text has few and heavy edges, so the same step in a word's vector moves it much further.
        embedding_rate = settings.embedding_learning_rate / self.hubs.mean_edge(self.graph)
        rates = {"network.log_trust": _RIDGE_WEIGHT_RATE, "hubs.embeddings": embedding_rate}
        groups: list[dict[str, Any]] = [
            {"params": [weights], "lr": rates.get(name, settings.learning_rate)}
            for name, weights in self.named_parameters()
        ]
        return Stage(
            name="graph",
            module=self,
            optimizer=torch.optim.Adam(groups, fused=True),
            size=size,
            batch_size=size if whole else min(math.ceil(size / steps), _MOST_AT_ONCE),
            step=step,
            validate=validate,
            epochs=settings.epochs,
            patience=settings.patience,
            decay=settings.decay,
        )


@torch.no_grad()
def classify(
    network: Gcn, hub_states: list[Tensor], documents: Nodes, task: Task
) -> tuple[np.ndarray, dict[str, np.ndarray], Tensor]:
    """The documents' probabilities, each branch's own, and their last states."""
    logits, states = network(hub_states, documents)
    logits, branches = network.combined(logits, documents)
    probabilities = {name: to_probabilities(each, task).cpu().numpy() for name, each in branches.items()}
    return to_probabilities(logits, task).cpu().numpy(), probabilities, states
