"""GOWTopGCN behind the protocol. A new text links to its words and its topic, receives, and sends nothing."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from topotext.engine.devices import network_device
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.models.base import TransductiveModel
from topotext.engine.models.gowtopgcn.corpus import Corpus
from topotext.engine.models.gowtopgcn.edge_kinds import (
    heaviest_neighbours,
    hub_states_without_each,
    with_each_kind_silent,
)
from topotext.engine.models.gowtopgcn.features import BiLstm
from topotext.engine.models.gowtopgcn.frontend import Frontend
from topotext.engine.models.gowtopgcn.gcn import Gcn, Nodes
from topotext.engine.models.gowtopgcn.graph_stage import GraphStage, HubFeatures, classify
from topotext.engine.models.gowtopgcn.ngrams import Ngrams
from topotext.engine.models.gowtopgcn.ridge import Ridge
from topotext.engine.models.gowtopgcn.settings import GowtopgcnSettings
from topotext.engine.models.gowtopgcn.topic_model import TopicEncoder
from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import (
    CorpusEdgeKind,
    CorpusView,
    Explanation,
    TokenAttention,
    TopicShare,
    WordLink,
)
from topotext.engine.records.models import ModelOutput, State, Task, TrainingData
from topotext.engine.records.topics import Topic
from topotext.engine.topology.corpus_graph import NO_TOPIC, Links
from topotext.engine.topology.vocabulary import Documents, Vocabulary
from topotext.engine.training.loop import Trainer

_WITHOUT = "hubs_without."


class GowtopgcnModel(TransductiveModel):
    settings: GowtopgcnSettings
    frontend: Frontend
    network: Gcn
    hub_states: Callable[[], list[Tensor]]
    """Every layer's word and topic states. They follow the weights while it trains, and are then fixed."""
    hub_degrees: np.ndarray
    word_topics: np.ndarray
    _neighbours: tuple[np.ndarray, np.ndarray] | None = None
    """Each word's heaviest neighbours and their weights, to show. Earlier releases did not keep them."""
    _silenced: Mapping[CorpusEdgeKind, np.ndarray] = {}
    """The hub states after each layer without one kind of edge. Known once training has ended."""
    _topics: list[Topic]
    _details: dict[str, Any]

    def __init__(self, settings: GowtopgcnSettings, task: Task, device: str) -> None:
        super().__init__(settings, task, network_device(device))
        self.encoder_device = device

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        settings = self.settings
        corpus = Corpus(data, list(self._test_texts), self.task, settings, trainer, self.encoder_device, self.device)
        kept = corpus.link(corpus.own)
        trained_on = kept if corpus.members == corpus.own else corpus.link(corpus.members)
        torch.manual_seed(settings.seed + 2)
        self.frontend, self.hub_degrees, self._topics = corpus.frontend, kept.hub_degrees, corpus.topics(kept)
        self.word_topics = (
            corpus.topics_given_word.argmax(1) if self._topics else np.full(corpus.beta.shape[1], NO_TOPIC)
        )
        self._neighbours = heaviest_neighbours(self.frontend.linked(kept.among_words))
        self.network = self._network(corpus.features.shape[1])
        hubs = HubFeatures(corpus.fusion, corpus.beta, settings).to(self.device)
        self._details = self._facts(hubs, trained_on.edges)

        training = GraphStage(self.network, hubs, trained_on.graph)
        self.hub_states = lambda: training.evaluate(kept.graph)[0]
        validation = corpus.nodes(corpus.validation, trained_on)
        trainer.run(training.stage(corpus.targets, corpus.label_weights, validation, self.task, settings))
        if self._test_texts:
            test = corpus.nodes(slice(corpus.validation.stop, None), trained_on)
            hub_states = training.evaluate(trained_on.graph)[0]
            self._test_probabilities = classify(self.network, hub_states, test, self.task)[0]
        self._fix_hub_states(self.hub_states())
        self._silenced = hub_states_without_each(self.network, self.hub_states()[0], kept, len(self.word_topics))

    @torch.no_grad()
    def predict(self, texts: Sequence[str]) -> ModelOutput:
        documents, vectors = self.frontend.vocabulary.documents(texts), self.frontend.vectors(texts)
        nodes = self._nodes(texts, documents, vectors)
        probabilities, branches, states = classify(self.network, self.hub_states(), nodes, self.task)
        # The last state knows the labels, and the encoder's vector knows when a text is about something else.
        joined = torch.cat([functional.normalize(states).cpu(), torch.as_tensor(vectors[:, :1]).flatten(1)], 1)
        return ModelOutput(
            probabilities,
            functional.normalize(joined).numpy(),
            unknown=documents.lengths == 0,
            truncated=np.zeros(len(texts), bool),  # Its edges reach every word, wherever the encoder stops.
            branches=branches,
        )

    @torch.no_grad()
    def predict_without_kinds(self, text: str) -> tuple[list[CorpusEdgeKind], np.ndarray]:
        nodes = self._nodes([text], self.frontend.vocabulary.documents([text]), self.frontend.vectors([text]))
        silent = dict(with_each_kind_silent(self.hub_states(), self._silenced, nodes, len(self.word_topics)))
        inputs = [(self.hub_states(), nodes), *silent.values()]
        return list(silent), np.concatenate([classify(self.network, *each, self.task)[0] for each in inputs])

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        frontend = self.frontend
        document = frontend.vocabulary.documents([text])
        weights = frontend.weights(document)
        mixtures, words = frontend.mixtures(weights), len(frontend.vocabulary)
        edges = frontend.edges(document, mixtures)
        length = float(np.linalg.norm(edges.data[edges.indices < words]))
        heaviest = sorted(zip(edges.data.tolist(), edges.indices.tolist(), strict=True), key=lambda edge: -edge[0])
        links = [
            WordLink(
                frontend.vocabulary.forms[hub], weight / length, int(self.word_topics[hub]), self._neighbours_of(hub)
            )
            for weight, hub in heaviest
            if hub < words
        ]
        shares = [
            TopicShare(number, share, topic.words, words + number in edges.indices, topic.incoherent)
            for number, (topic, share) in enumerate(zip(self._topics, mixtures[0].tolist(), strict=True))
        ]
        shares.sort(key=lambda topic: -topic.share)
        explanation = super().explain(text)
        explanation.corpus = CorpusView(links, shares if weights.nnz else [], self.settings.layers)
        if frontend.ridge and not (self.settings.stacking or self.task.multi_label):
            explanation.branch_weights = {"graph": 1 - self.settings.ridge_share, "votes": self.settings.ridge_share}
        return explanation

    def token_attention(self, text: str) -> TokenAttention | None:
        """None where the encoder saw only single words, since its attention over the text then plays no part."""
        encoder = self.frontend.encoder
        return encoder.token_attention(text) if encoder and self.settings.text_vector else None

    def topics(self) -> list[Topic]:
        return self._topics

    def details(self) -> dict[str, str | int | float]:
        return self._details

    def state(self) -> State:
        frontend = self.frontend
        tensors = self._modules().state_dict() | {"words": frontend.words, "hubs": torch.stack(self.hub_states())}
        arrays = {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items() if tensor is not None}
        arrays |= {"pairs": frontend.pairs, "idf": frontend.idf}
        arrays |= {"hub_degrees": self.hub_degrees, "word_topics": self.word_topics}
        arrays |= {_WITHOUT + kind: states for kind, states in self._silenced.items()}
        if self._neighbours:
            arrays["neighbours"], arrays["neighbour_weights"] = self._neighbours
        if frontend.ridge:
            arrays |= frontend.ridge.arrays()
        if frontend.ngrams:
            arrays |= {"ngrams": frontend.ngrams.hashes, "ngram_idf": frontend.ngrams.idf}
        if frontend.supervised_weights is not None:
            arrays["supervised_weights"] = frontend.supervised_weights
        values = {
            "stems": frontend.vocabulary.stems,
            "forms": frontend.vocabulary.forms,
            "features": self.network.features,
            "topics": msgspec.to_builtins(self._topics),
            "details": self._details,
        }
        return State(arrays, values | ({"encoder": frontend.encoder.reference} if frontend.encoder else {}))

    def load_state(self, state: State, encoder_folder: Path | None) -> None:
        settings, arrays, values = self.settings, state.arrays, state.values
        vocabulary = Vocabulary(values["stems"], values["forms"], settings.language)
        self._topics, self._details = msgspec.convert(values["topics"], list[Topic]), values["details"]
        self.frontend = Frontend(
            settings,
            vocabulary,
            arrays["pairs"],
            arrays["idf"],
            Encoder.reopen(values["encoder"], self.encoder_device, encoder_folder) if settings.transformer else None,
            TopicEncoder(len(vocabulary), len(self._topics)) if self._topics else None,
            BiLstm(settings.width, settings.sequence_words) if settings.sequence_words else None,
            torch.tensor(arrays["words"], device=self.device) if settings.sequence_words else None,
            Ridge.restore(arrays),
            arrays.get("supervised_weights"),
            Ngrams(arrays["ngrams"], arrays["ngram_idf"]) if "ngrams" in arrays else None,
        )
        self.network = self._network(values["features"])
        modules = self._modules().to(self.device).eval()
        modules.load_state_dict({name: torch.tensor(arrays[name]) for name in modules.state_dict()})
        self._fix_hub_states(list(torch.tensor(arrays["hubs"], device=self.device)))
        self.hub_degrees, self.word_topics = arrays["hub_degrees"], arrays["word_topics"]
        kinds = get_args(CorpusEdgeKind)
        self._silenced = {kind: arrays[_WITHOUT + kind] for kind in kinds if _WITHOUT + kind in arrays}
        if "neighbours" in arrays:
            self._neighbours = arrays["neighbours"], arrays["neighbour_weights"]

    def _nodes(self, texts: Sequence[str], documents: Documents, vectors: np.ndarray) -> Nodes:
        frontend = self.frontend
        mixtures = frontend.mixtures(frontend.weights(documents))
        return Nodes(
            Links.of(frontend.edges(documents, mixtures), self.hub_degrees, self.settings.document_loop),
            frontend.features(documents, vectors, self.device),
            torch.as_tensor(frontend.ridge_scores(texts, documents, vectors), device=self.device),
        )

    def _neighbours_of(self, word: int) -> list[tuple[str, float]] | None:
        if self._neighbours is None:
            return None
        others, weights = (each[word].tolist() for each in self._neighbours)
        forms = self.frontend.vocabulary.forms
        return [(forms[other], weight) for other, weight in zip(others, weights, strict=True) if weight]

    def _fix_hub_states(self, states: list[Tensor]) -> None:
        """This lets go of the corpus. The list's own method stands in for a lambda, which could not be pickled."""
        self.hub_states = states.copy

    def _network(self, features: int) -> Gcn:
        return Gcn(self.settings, features, len(self.task.labels), self.frontend.ridge is not None).to(self.device)

    def _modules(self) -> nn.ModuleDict:
        parts = {"network": self.network, "lstm": self.frontend.lstm, "topic_encoder": self.frontend.topic_encoder}
        return nn.ModuleDict({name: part for name, part in parts.items() if part is not None})

    def _facts(self, hubs: HubFeatures, edges: int) -> dict[str, Any]:
        ridge = self.frontend.ridge
        learnt = sum(each.numel() for each in self._modules().parameters()) + hubs.frozen.numel()
        facts: dict[str, Any] = {
            "parameters": learnt + (ridge.by_term.size + ridge.by_vector.size if ridge else 0),
            "words": len(self.frontend.vocabulary),
            "topics": len(self._topics),
            "edges": edges,
        }
        if self._topics:
            top = [word for topic in self._topics for word in topic.words]
            facts["topic_coherence"] = round(float(np.mean([topic.coherence for topic in self._topics])), 3)
            facts["topic_diversity"] = round(len(set(top)) / len(top), 3)
        return facts
