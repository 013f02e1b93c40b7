"""A vector for each word of the vocabulary, from the encoder's states of it in sentences of the corpus."""

import numpy as np

from topotext.engine.chunks import chunks
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.encoders.subwords import subwords_in
from topotext.engine.records.events import Report
from topotext.engine.topology.segments import sentence_spans
from topotext.engine.topology.tokens import tokens_of
from topotext.engine.topology.vocabulary import Vocabulary

_SENTENCES_A_CHUNK = 64


def contextual_vectors(
    texts: list[str], vocabulary: Vocabulary, encoder: Encoder, contexts: int, seed: int, report: Report
) -> np.ndarray:
    """The direction of each word's mean state. Only as many sentences are encoded as give every word `contexts`.

    A word that the encoder never reaches, at the end of very long sentences, has the mean of all words.
    """
    sentences = _covering_sentences(texts, vocabulary, contexts, seed)
    sums, done = np.zeros((len(vocabulary), encoder.token_size), np.float32), 0
    for chunk in chunks(sentences, _SENTENCES_A_CHUNK):
        for sentence, encoded in zip(chunk, encoder.encode_tokens(chunk), strict=True):
            tokens = list(tokens_of(sentence))
            found = vocabulary.documents([token.word for token in tokens])
            inside = subwords_in(tokens, encoded.spans)[found.owners()].astype(np.float32)
            np.add.at(sums, found.words, inside @ encoded.states[-1] / np.maximum(inside.sum(1, keepdims=True), 1))
        report("encode words", done := done + len(chunk), len(sentences), "sentences")
    vectors = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)
    return np.where(sums.any(1, keepdims=True), vectors, vectors.mean(0))


def _covering_sentences(texts: list[str], vocabulary: Vocabulary, contexts: int, seed: int) -> list[str]:
    """In a random order, each sentence that has a word with fewer than `contexts` so far."""
    sentences = [text[start:end] for text in texts for start, end in sentence_spans(text)]
    documents, seen, chosen = vocabulary.documents(sentences), np.zeros(len(vocabulary), int), []
    for at in np.random.default_rng(seed).permutation(len(sentences)):
        words = documents.words[documents.starts[at] : documents.starts[at + 1]]
        if (seen[words] < contexts).any():
            chosen.append(sentences[at])
            seen[words] += 1
    return chosen
