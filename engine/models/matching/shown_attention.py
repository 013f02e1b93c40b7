"""Putting the attention that an answer used on the text's own complex and sentences."""

from topotext.engine.models.matching.documents import MOST_CHARACTERS
from topotext.engine.models.matching.features import Pieces
from topotext.engine.models.matching.states import TextStates
from topotext.engine.records.explanations import Explanation, Sentence
from topotext.engine.topology.segments import sentence_spans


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
    if states.sentences:
        by_span = dict(zip(states.sentences.spans, states.sentences.attention.tolist(), strict=True))
        unread = (span for span in spans if not any(start < span[1] and span[0] < end for start, end in by_span))
        by_span |= dict.fromkeys(unread, 0.0)
    else:  # Read in one piece, a sentence has the attention of its words.
        shares = [(start, by_word.get(word.text, 0) / len(word.spans)) for word in words for start, _ in word.spans]
        by_span = {span: sum(share for start, share in shares if span[0] <= start < span[1]) for span in spans}
    total = sum(by_span.values()) or 1
    explanation.sentences = [Sentence(text[slice(*span)], span, each / total) for span, each in sorted(by_span.items())]
