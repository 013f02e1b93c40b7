"""Everything before the graph stage: the vocabulary, the topics, the features, the ridge classifier and the graph."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from topotext.engine.encoders.encoder import Encoder
from topotext.engine.models.gowtopgcn.features import Fusion, standardised, train_features
from topotext.engine.models.gowtopgcn.frontend import Frontend
from topotext.engine.models.gowtopgcn.gcn import Graph, Nodes
from topotext.engine.models.gowtopgcn.initialisation import half_whitened
from topotext.engine.models.gowtopgcn.ngrams import Ngrams
from topotext.engine.models.gowtopgcn.ridge import fit_ridge
from topotext.engine.models.gowtopgcn.settings import GowtopgcnSettings
from topotext.engine.models.gowtopgcn.topic_model import topic_count, train_topics
from topotext.engine.models.gowtopgcn.topic_summary import summarise
from topotext.engine.models.gowtopgcn.word_states import contextual_vectors
from topotext.engine.records.models import Task, TrainingData
from topotext.engine.records.topics import Topic
from topotext.engine.topology import corpus_graph
from topotext.engine.topology.corpus_graph import CorpusGraph, Links
from topotext.engine.topology.vocabulary import Documents, Vocabulary
from topotext.engine.training.loop import Trainer
from topotext.engine.training.objective import label_weights

_MOST_RIDGE_ENTRIES = 50_000_000
_SHORT_TEXT_WORDS = 30
_RANDOM_VECTOR_SIZE = 128


@dataclass(frozen=True)
class BuiltGraph:
    graph: Graph
    among_hubs: sparse.csr_array
    """That block of Â."""
    among_words: sparse.csr_array
    hub_degrees: np.ndarray
    edges: int


class Corpus:
    """One fit's texts: the labelled, the unlabelled, the validation and then any test texts.

    The first `own` make the graph that is kept. Training uses the first `members`, which are all of them if it is
    transductive.
    """

    def __init__(
        self,
        data: TrainingData,
        test_texts: list[str],
        task: Task,
        settings: GowtopgcnSettings,
        trainer: Trainer,
        encoder_device: str,
        device: str,
    ) -> None:
        self.data, self.task, self.settings, self.trainer, self.device = data, task, settings, trainer, device
        texts = data.train.texts + data.unlabelled + data.validation.texts + test_texts
        self.labelled, self.own = len(data.train), len(data.train) + len(data.unlabelled)
        self.members = len(texts) if settings.transductive else self.own
        self.validation = slice(self.own, self.own + len(data.validation))
        self.targets = torch.as_tensor(data.train.targets, device=device)
        self.label_weights = label_weights(data.train, task).to(device) if settings.balance else None

        vocabulary = Vocabulary.learn(
            texts[: self.members], settings.language, settings.min_texts, settings.max_words, trainer.report
        )
        vocabulary.require_words()
        topics = topic_count(settings.topics, self.members, len(vocabulary))
        self.documents = vocabulary.documents(texts, trainer.report)
        counts = corpus_graph.word_counts(self.documents, len(vocabulary))
        encoder = None
        if settings.transformer:
            encoder = Encoder.open(settings, encoder_device, trainer.report)
        pairs = self._pairs(len(vocabulary))
        terms = [counts, corpus_graph.pair_counts(self.documents, len(vocabulary), pairs)]
        idf = np.concatenate([corpus_graph.inverse_frequency(each[: self.members]) for each in terms])
        self.frontend = Frontend(settings, vocabulary, pairs, idf, encoder)
        if settings.supervised_weights:
            self.frontend.supervised_weights = corpus_graph.supervised_weights(
                counts[: self.labelled], data.train.targets, len(task.labels)
            )
        weights = self.frontend.weights(self.documents)

        self.beta = self._learn_topics(topics, weights, counts)
        mixtures = self.frontend.mixtures(weights)
        given_word = self.beta.T.cpu().numpy() * mixtures[: self.members].mean(0)
        self.topics_given_word = given_word / np.maximum(given_word.sum(1, keepdims=True), 1e-30)
        self.fusion = self._learn_features(texts[: self.members]) if settings.fuses_words else None
        vectors = self.frontend.vectors(texts, trainer.report)
        self.ridge_scores = torch.as_tensor(self._learn_ridge(texts, vectors), device=device)
        self.features = self.frontend.features(self.documents, vectors, device)
        self.edges = self.frontend.edges(self.documents, mixtures)
        self._counts, self._mixtures = counts[: self.labelled], mixtures[: self.labelled]

    def link(self, members: int) -> BuiltGraph:
        """The graph of the first so many texts."""
        settings = self.settings
        self.trainer.report("link", 0, members)
        among_words = self._word_edges(self.documents.first(members))
        among_hubs = corpus_graph.hub_edges(settings.word_edge_scale * among_words, self.topics_given_word)
        graph = CorpusGraph.of(
            self.frontend.linked(among_hubs), self.edges[:members], settings.document_loop, settings.word_loop_share
        )
        self.trainer.report("link", members, members)
        return BuiltGraph(
            Graph(graph, self.features, self.ridge_scores),
            graph.among_hubs,
            among_words,
            graph.hub_degrees,
            graph.edges,
        )

    def nodes(self, rows: slice, built: BuiltGraph) -> Nodes:
        links = Links.of(self.edges[rows], built.hub_degrees, self.settings.document_loop)
        return Nodes(links, self.features[rows], self.ridge_scores[rows])

    def topics(self, built: BuiltGraph) -> list[Topic]:
        if not len(self.beta):
            return []
        beta, forms, targets = self.beta.cpu().numpy(), self.frontend.vocabulary.forms, self.data.train.targets
        return summarise(beta, forms, built.among_words, self._counts, self._mixtures, targets, self.task)

    def _word_edges(self, documents: Documents) -> sparse.csr_array:
        settings = self.settings
        if settings.pmi_window:
            words = len(self.frontend.vocabulary)
            return corpus_graph.pmi_edges(documents, words, settings.pmi_window, settings.min_adjacent)
        assert self.fusion
        return corpus_graph.cosine_edges(documents, self.fusion().detach().cpu().numpy(), settings.min_adjacent)

    def _pairs(self, words: int) -> np.ndarray:
        """A short text has few words to go by, and few enough pairs to keep."""
        labelled = self.documents.first(self.labelled)
        if self.settings.votes and labelled.lengths.mean() <= _SHORT_TEXT_WORDS:
            return corpus_graph.recurring_pairs(labelled, words)
        return np.zeros(0, np.int64)

    def _learn_topics(self, topics: int, weights: sparse.csr_array, counts: sparse.csr_array) -> Tensor:
        if not topics:
            return torch.zeros(0, weights.shape[1], device=self.device)
        torch.manual_seed(self.settings.seed)
        model = train_topics(
            topics, weights, counts, self.members, self.validation, self.settings, self.trainer, self.device
        )
        self.frontend.topic_encoder = model.encoder
        return model.beta().detach()

    def _learn_features(self, texts: list[str]) -> Fusion:
        frontend, forms = self.frontend, self.frontend.vocabulary.forms
        # A resumed run skips finished stages, so each stage's first weights must not follow from the one before.
        torch.manual_seed(self.settings.seed + 1)
        if frontend.encoder:
            vectors = standardised(torch.as_tensor(self._word_vectors(frontend.encoder, texts)), 0)
            vectors = half_whitened(vectors) if self.settings.initial_weights == "scaled" else vectors
        else:
            vectors = torch.randn(len(forms), _RANDOM_VECTOR_SIZE)  # They tell the words apart and say nothing else.
        sources = [vectors.to(self.device), *([standardised(self.beta, 0).T.contiguous()] if len(self.beta) else [])]
        fusion = Fusion(sources, self.settings.width).to(self.device)
        if self.settings.sequence_words:
            frontend.words, frontend.lstm = train_features(
                fusion,
                self.documents,
                self.targets,
                self.label_weights,
                self.validation,
                self.task,
                self.settings,
                self.trainer,
            )
        fusion.rescale()
        return fusion

    def _word_vectors(self, encoder: Encoder, texts: list[str]) -> np.ndarray:
        vocabulary, settings, report = self.frontend.vocabulary, self.settings, self.trainer.report
        if settings.word_contexts:
            return contextual_vectors(texts, vocabulary, encoder, settings.word_contexts, settings.seed, report)
        return encoder.encode(vocabulary.forms, lambda _, done, total, __: report("encode words", done, total, "words"))

    def _learn_ridge(self, texts: list[str], vectors: np.ndarray) -> np.ndarray:
        """Each text's ridge scores. A labelled text's are out of fold, and are needed only in stacking."""
        settings, size, labels = self.settings, self.labelled, len(self.task.labels)
        most_terms = len(self.frontend.idf) + settings.character_ngrams * settings.max_words
        too_large = (size + most_terms) * labels > _MOST_RIDGE_ENTRIES
        if settings.votes and too_large:
            message = f"{labels:,} labels are too many for the ridge classifier, so the GCN answers alone."
            self.trainer.notice("no_votes", message)
        if too_large or not settings.votes:
            return np.zeros((len(vectors), 0), np.float32)
        if settings.character_ngrams:
            self.frontend.ngrams = Ngrams.learn(texts[:size], settings)
        terms, targets = self.frontend.ridge_terms(texts, self.documents), self.data.train.targets
        given = targets if self.task.multi_label else (targets[:, None] == np.arange(labels)).astype(np.float32)
        ridge, scores = fit_ridge(
            terms[:size], vectors[:size], given, settings.landmarks, settings.stacking, self.trainer.report
        )
        if settings.ridge_balance and not self.task.multi_label:  # Least squares favours the common labels.
            counts = np.maximum(given.sum(0), 1)
            factors = (counts / np.average(counts, weights=counts)) ** -settings.ridge_balance
            ridge, scores = ridge.scaled(factors), scores * factors
        self.frontend.ridge = ridge
        others = [slice(start, start + 2048) for start in range(size, len(vectors), 2048)]
        return np.vstack([scores, *(ridge.scores(terms[rows], vectors[rows]) for rows in others)])
