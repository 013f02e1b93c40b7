"""The explanation of a whole ticket, from those of its parts."""

from collections import defaultdict
from collections.abc import Sequence

from topotext.engine.mail.parts import Part
from topotext.engine.records.complexes import Complex, Edge
from topotext.engine.records.explanations import Explanation, Sentence


def join_explanations(
    whole: Complex, parts: Sequence[Part], explanations: Sequence[Explanation], weights: Sequence[float]
) -> Explanation:
    """Each piece has its attention within its part, times the part's weight. The rest is the heaviest part's."""
    joined, heaviest = Explanation.of(whole), explanations[weights.index(max(weights))]
    joined.branch_weights, joined.corpus, joined.notices = heaviest.branch_weights, heaviest.corpus, heaviest.notices
    word_at = {start: number for number, word in enumerate(whole.words) for start, _ in word.spans}
    words: dict[int | None, float] = defaultdict(float)
    edges: dict[tuple[int | None, int | None], float] = defaultdict(float)
    sentences: dict[tuple[int, int], float] = defaultdict(float)
    for part, explanation, weight in zip(parts, explanations, weights, strict=True):
        numbers = [word_at.get(part.span_in_ticket(word.spans[0])[0]) for word in explanation.words]
        for number, word in zip(numbers, explanation.words, strict=True):
            if word.attention is not None:
                words[number] += weight * word.attention
        for edge in explanation.edges:
            if edge.attention is not None:
                edges[numbers[edge.source], numbers[edge.target]] += weight * edge.attention
        for sentence in explanation.sentences:
            sentences[part.span_in_ticket(sentence.span)] += weight * sentence.attention
    for number, word in enumerate(joined.words if words else ()):
        word.attention = words[number]
    linked: Sequence[Edge] = joined.edges if edges else ()
    for edge in linked:  # A pair that recurs counts once, and its first edge has the attention.
        edge.attention = edges.pop((edge.source, edge.target), 0.0)
    total = sum(edge.attention or 0 for edge in linked)
    for edge in linked if total else ():  # A part also links words that other lines stand between in the whole.
        edge.attention = (edge.attention or 0) / total
    joined.sentences = [Sentence(whole.text[slice(*span)], span, each) for span, each in sorted(sentences.items())]
    return joined
