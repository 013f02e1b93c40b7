"""For each word and edge of a text, its closest counterpart in some labelled texts."""

from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from topotext.engine.models.matching.features import Featurizer
from topotext.engine.models.matching.states import TextStates
from topotext.engine.records.complexes import Edge, Match, Word
from topotext.engine.records.explanations import Explanation, Neighbour
from topotext.engine.topology.tokens import tokens_of

_LEAST_SIMILARITY = 0.3


def add_matches(
    explanation: Explanation,
    text: str,
    labelled: Sequence[Neighbour],
    featurizer: Featurizer,
    states_of: Callable[[str], TextStates],
) -> None:
    """A piece that supports the explained label is matched among that label's texts, and any other among the rest.

    Words are compared by their states' cosine, averaged over the layers, and edges by that of both their words.
    """
    states = states_of(text)
    numbers = {word: number for number, word in enumerate(states.skeleton.words)}
    # A word that the encoder did not read has the last row, of zeros.
    own = np.pad(_states(featurizer, states), [(0, 1), (0, 0)])[
        [numbers.get(each.text, -1) for each in explanation.words]
    ]
    links = [edge for edge in explanation.edges if edge.kind != "self"]
    sources, targets = np.array([(edge.source, edge.target) for edge in links], int).reshape(-1, 2).T
    parts: list[Word | Edge] = [*explanation.words, *links]
    lengths = [1] * len(explanation.words) + [2] * len(links)
    for other in labelled:
        supports, its = explanation.explained_label in other.labels, states_of(other.text)
        cosines = np.maximum(own @ _states(featurizer, its).T, 0)
        read = its.sentences.spans if its.sentences else [(0, len(other.text))]
        tokens = ((at + token.start, at + token.end) for at, end in read for token in tokens_of(other.text[at:end]))
        spans = list(islice(tokens, len(its.skeleton.sequence)))
        by_token = cosines[:, its.skeleton.sequence]
        by_pair = np.sqrt(by_token[sources, :-1] * by_token[targets, 1:])
        for part, row, length in zip(parts, [*by_token, *by_pair], lengths, strict=True):
            if row.size and supports == ((part.effect or 0) >= 0):
                best = int(row.argmax())
                if row[best] > (part.match.similarity if part.match else _LEAST_SIMILARITY):
                    found = tuple(sorted(spans[best : best + length]))
                    part.match = Match(other.text, other.labels, found, min(float(row[best]), 1))


def _states(featurizer: Featurizer, text: TextStates) -> np.ndarray:
    layers = featurizer.pieces(text).words
    return np.concatenate(layers, 1) / len(layers) ** 0.5
