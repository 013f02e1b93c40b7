"""Putting the attention that an answer used on the text's own complex and sentences."""

import numpy as np

from topotext.engine.models.matching.documents import MOST_CHARACTERS
from topotext.engine.models.matching.features import Pieces
from topotext.engine.models.matching.states import TextStates
from topotext.engine.records.explanations import Explanation, Sentence
from topotext.engine.topology.segments import sentence_spans
from topotext.engine.topology.tokens import words_of


def add_attention(explanation: Explanation, states: TextStates, pieces: Pieces) -> None:
    """What the encoder did not read has none, and nor has an edge from one sentence to the next."""
    text, words, read = explanation.text, explanation.words, states.skeleton.words
    by_word = dict(zip(read, pieces.word_attention.tolist(), strict=True))
    for word in words:
        word.attention = by_word.get(word.text, 0.0)
    by_pair = {
        (read[a], read[b]): each for (a, b), each in zip(pieces.edges, pieces.edge_attention.tolist(), strict=True)
    }
    for edge in explanation.edges:  # A pair that recurs counts once, and its first edge has the attention.
        edge.attention = by_pair.pop((words[edge.source].text, words[edge.target].text), 0.0)
    spans = sentence_spans(text[:MOST_CHARACTERS])
    if states.sentences and states.sentences.attention is not None:
        by_span = dict(zip(states.sentences.spans, states.sentences.attention.tolist(), strict=True))
    else:  # Read in one piece, a sentence has the attention of its words.
        a_token = pieces.word_attention / np.bincount(states.skeleton.sequence)
        shares = dict(zip(read, a_token.tolist(), strict=True))
        own = states.sentences.spans if states.sentences else spans
        by_span = {span: sum(shares.get(word, 0) for word in words_of(text[slice(*span)])) for span in own}
    unread = [span for span in spans if not any(start < span[1] and span[0] < end for start, end in by_span)]
    by_span |= dict.fromkeys(unread, 0.0)
    total = sum(by_span.values()) or 1
    explanation.sentences = [Sentence(text[slice(*span)], span, each / total) for span, each in sorted(by_span.items())]
