"""Learning the attention over sentences and over words, and the training texts' own without their labels."""

from dataclasses import replace

import numpy as np

from topotext.engine.models.matching.documents import MOST_CHARACTERS, Document, DocumentReader
from topotext.engine.models.matching.evidence import Bags, fit_evidence
from topotext.engine.models.matching.features import Featurizer, evidence_inputs
from topotext.engine.models.matching.sentence_attention import FEWEST_LABELLED, SentenceScorer
from topotext.engine.models.matching.states import TextStates
from topotext.engine.records.events import Report
from topotext.engine.topology.segments import sentence_spans

_SEVERAL_SENTENCES = 2.5
"""Where texts have this many on average, or a subject, the attention over their sentences is learned."""
_WORTH_THE_CONTEXT = 0.15
"""The gain from attention that makes up for encoding each sentence without the others."""
_WORTH_THE_ORDER = 0.05
"""With less gain, a long text's first sentences are a better choice than the selector's."""
_WIDENING = 3
_MOST_WIDELY_READ = 800_000
"""Characters of training text from which the selector learns."""
_MOST_HELPING = 300
_CHARACTERS_A_TOKEN = 4


def learn_sentence_attention(
    reader: DocumentReader,
    rows: list[str],
    targets: np.ndarray,
    is_name: np.ndarray,
    unlabelled: list[str],
    report: Report,
) -> tuple[DocumentReader, list[TextStates]]:
    """A reader for new texts, and the rows as it reads them with their own labels left out."""
    texts = rows + unlabelled[: _MOST_HELPING * ((~is_name).sum() < FEWEST_LABELLED)]
    is_text = np.r_[~is_name, np.ones(len(texts) - len(rows), bool)]
    typical = [text[:MOST_CHARACTERS] for text, usual in zip(texts, is_text, strict=True) if usual] or texts
    sizes = [len(sentence_spans(text)) for text in typical]
    if np.mean(sizes) < _SEVERAL_SENTENCES and not reader.has_subject:
        # Only a text that is longer than nearly all of these is cut up, since its sentences lose their context.
        longest = int(np.clip(1.3 * np.quantile([len(text) for text in typical], 0.99), 100, 2 * reader.budget))
        reader = replace(
            reader, longest_whole=longest, most_whole=max(2, int(np.quantile(sizes, 0.99, method="higher")))
        )
        states = reader.read(rows, report)
        scorer = SentenceScorer.for_short_texts(np.array([each.vector for each in states]), targets, 0.5)
        selector = SentenceScorer.for_short_texts(reader.static_vectors(rows)[0], targets, 2.5)
        reader = replace(reader, scorer=scorer, selector=selector)
        return reader, reader(rows, report)
    reader = replace(reader, longest_whole=0)
    selector, gain = _trial(reader, texts, targets, is_name, report)
    reader = replace(
        reader, selector=selector if gain >= _WORTH_THE_ORDER else None, together=gain < _WORTH_THE_CONTEXT
    )
    if reader.together:
        return reader, reader(rows, report)
    documents = reader.documents(texts, report)
    bags = _sentences(documents)
    scorer, logits, _ = SentenceScorer.fit(bags, targets, is_name)
    return replace(reader, scorer=scorer), list(map(reader.pool, documents[: len(rows)], bags.split(logits)))


def learn_word_attention(
    featurizer: Featurizer, rows: list[TextStates], targets: np.ndarray
) -> tuple[Featurizer, list[TextStates]]:
    """A featurizer for new texts, and the rows with their words' evidence as it is without their own labels."""
    bags = Bags.of(list(map(evidence_inputs, rows)))
    weights, scores = fit_evidence(bags.vectors[bags.starts], targets, bags)
    rows = [row._replace(scores=own) for row, own in zip(rows, bags.split(scores), strict=True)]
    return replace(featurizer, word_evidence=weights), rows


def _trial(
    reader: DocumentReader, texts: list[str], targets: np.ndarray, is_name: np.ndarray, report: Report
) -> tuple[SentenceScorer, float]:
    """Learn the attention from some texts, read far past the budget. Gives a selector, which has learned that attention
    from static vectors, and the attention's gain."""
    wide = reader.widened(_WIDENING)
    order = np.random.default_rng(0).permutation(len(texts))
    lengths = np.minimum([len(texts[at]) for at in order], _CHARACTERS_A_TOKEN * wide.budget)
    chosen = np.union1d(order[np.cumsum(lengths) <= _MOST_WIDELY_READ], np.flatnonzero(is_name))
    documents, labelled = wide.documents([texts[at] for at in chosen], report), chosen[chosen < len(targets)]
    bags = _sentences(documents)
    _, logits, gain = SentenceScorer.fit(bags, targets[labelled], is_name[labelled])
    sentences = [each.text[start:end] for each in documents for start, end in each.spans or [(0, len(each.text))]]
    return SentenceScorer.distilled(Bags(reader.static_vectors(sentences)[0], bags.sizes), logits), gain


def _sentences(documents: list[Document]) -> Bags:
    return Bags.of([each.vectors for each in documents])
