"""TextGCN's training: the graph, and then one step on all of it for each epoch."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from topotext.engine.devices import network_device
from topotext.engine.errors import InputError
from topotext.engine.models.adjacency import Block
from topotext.engine.models.base import TransductiveModel
from topotext.engine.models.textgcn.inference import TextgcnClassifier, Weights
from topotext.engine.models.textgcn.network import TextGcn
from topotext.engine.models.textgcn.settings import TextgcnSettings
from topotext.engine.records.models import Task, TrainingData
from topotext.engine.topology import corpus_graph
from topotext.engine.topology.corpus_graph import CorpusGraph, Links
from topotext.engine.topology.vocabulary import Vocabulary
from topotext.engine.training.loop import Trainer
from topotext.engine.training.objective import label_loss, label_weights, to_probabilities
from topotext.engine.training.stage import Stage, Validation

MAX_CORPUS_WORDS = 5_000_000


class TextgcnModel(TextgcnClassifier, TransductiveModel):
    network: TextGcn
    _edges: int

    def __init__(self, settings: TextgcnSettings, task: Task, device: str) -> None:
        super().__init__(settings, task, network_device(device))
        self._current: Weights | None = None

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        settings, size = self.settings, len(data.train)
        texts = data.train.texts + data.unlabelled + data.validation.texts + list(self._test_texts)
        validation = slice(size + len(data.unlabelled), len(texts) - len(self._test_texts))
        graph, edges = self._graph(texts, len(texts) if settings.transductive else validation.start, data, trainer)
        self.degrees, self._edges = graph.hub_degrees, graph.edges

        torch.manual_seed(settings.seed)
        network = TextGcn(graph, settings.width, len(self.task.labels), settings.dropout, settings.transductive)
        self.network = network.to(self.device)
        network.register_load_state_dict_post_hook(lambda *_: setattr(self, "_current", None))
        train_logits, validation_logits = self._logits(edges, slice(size)), self._logits(edges, validation)
        targets = torch.as_tensor(data.train.targets, device=self.device)
        balance = label_weights(data.train, self.task).to(self.device) if settings.balance else None

        def step(_: np.ndarray) -> dict[str, Tensor]:
            self._current = None
            return {"label": label_loss(train_logits(), targets, balance, settings.label_smoothing)}

        trainer.run(
            Stage(
                name="graph",
                module=network,
                optimizer=torch.optim.Adam(network.parameters(), lr=settings.learning_rate, fused=True),
                size=size,
                batch_size=size,
                step=step,
                validate=lambda: Validation(self._probabilities(validation_logits)),
                epochs=settings.epochs,
                patience=settings.patience,
                decay=settings.decay,
            )
        )
        if self._test_texts:
            self._test_probabilities = self._probabilities(self._logits(edges, slice(validation.stop, None)))

    @torch.no_grad()
    def weights(self) -> Weights:
        """Those of the network as it stands, so that a stopped run keeps its best epoch."""
        if self._current is None:
            network = self.network
            tensors = network.embeddings[: network.words], network.word_states(network.embeddings), network.output
            self._current = Weights(*(each.detach().cpu().numpy().copy() for each in tensors))
        return self._current

    def details(self) -> dict[str, str | int | float]:
        parameters = sum(each.numel() for each in self.network.parameters())
        return {"parameters": parameters, "words": len(self.vocabulary), "edges": self._edges}

    def _graph(
        self, texts: list[str], members: int, data: TrainingData, trainer: Trainer
    ) -> tuple[CorpusGraph, sparse.csr_array]:
        """The graph of the first `members` texts, and every text's edges to its words."""
        settings = self.settings
        if (length := sum(len(text.split()) for text in texts[:members])) > MAX_CORPUS_WORDS:
            cause = f"textgcn trains on its whole graph at once, up to {MAX_CORPUS_WORDS:,} words. This has {length:,}."
            raise InputError("Corpus too large", cause, "Use --model gowtopgcn, which trains on batches.")
        self.vocabulary = Vocabulary.learn(
            texts[:members], settings.language, settings.min_texts, settings.max_words, trainer.report, settings.stem
        )
        self.vocabulary.require_words()
        documents, words = self.vocabulary.documents(texts, trainer.report), len(self.vocabulary)
        counts = corpus_graph.word_counts(documents, words)
        self.idf = corpus_graph.inverse_frequency(counts[:members], smoothed=False)
        if settings.supervised_weights:
            labelled = counts[: len(data.train)]
            self.idf *= corpus_graph.supervised_weights(labelled, data.train.targets, len(self.task.labels))
        edges = self.edges(documents)
        trainer.report("link", 0, members)
        among_words = corpus_graph.pmi_edges(documents.first(members), words, settings.pmi_window)
        trainer.report("link", members, members)
        return CorpusGraph.of(among_words, edges[:members]), edges

    def _logits(self, edges: sparse.csr_array, rows: slice) -> Callable[[], Tensor]:
        """A function that runs the network for these documents."""
        links = Links.of(edges[rows], self.degrees)
        to_words, to_self = Block(links.to_hubs), torch.as_tensor(links.to_self[:, None], device=self.device)

        def logits() -> Tensor:
            inputs = self.network.inputs()
            return self.network(inputs, self.network.word_states(inputs), to_words, to_self, rows)

        return logits

    @torch.no_grad()
    def _probabilities(self, logits: Callable[[], Tensor]) -> np.ndarray:
        return to_probabilities(logits(), self.task).cpu().numpy()
