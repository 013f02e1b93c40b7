"""A long text's complex, one sentence at a time."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from topotext.engine.topology.ablation import AblatedComplex, Attributions, Effect
from topotext.engine.topology.neighbourhood import Simplex

Span = tuple[int, int]

MOST_TOKENS_SHOWN_WHOLE = 30
_FEWEST_TOKENS = 4
"""A shorter sentence, which may be only an abbreviation or a greeting, joins its neighbour."""
_MOST_TOKENS = 24
_FULL_STOPS = frozenset(".!?…؟।")
_UNSPACED_FULL_STOPS = frozenset("。！？")
_COMMAS = frozenset(",;:–—，、；،")


class Excerpt:
    """The words of a span of the text, with the edges and triangles that they form among themselves.

    `shape` numbers the words in the span's own reading order. Each of its simplexes is also one of `whole`.
    """

    def __init__(self, whole: AblatedComplex, span: Span | None = None) -> None:
        self.whole, self.span = whole, span
        self.shape = whole
        self._outer: Sequence[int] = range(len(whole.shape.words))
        if span:
            self.shape = AblatedComplex(whole.shape.text[span[0] : span[1]], whole.rule, whole.off.values())
            word_at = {start: number for number, word in enumerate(whole.shape.words) for start, _ in word.spans}
            self._outer = [word_at[span[0] + word.spans[0][0]] for word in self.shape.shape.words]

    def to_whole(self, simplex: Simplex) -> Simplex:
        words = [self._outer[word] for word in simplex]
        return tuple(sorted(words) if len(words) == 3 else words)

    def from_whole(self, simplex: Simplex | None) -> Simplex | None:
        """None for a simplex that lies outside the span."""
        return simplex and self._inner.get(simplex)

    def restrict(self, attributions: Attributions) -> Attributions:
        """The whole text's values, for the pieces that are here."""
        inner = self._inner
        return Attributions(
            {inner[simplex]: value for simplex, value in attributions.attention.items() if simplex in inner},
            {inner[simplex]: value for simplex, value in attributions.effects.items() if simplex in inner},
            {inner[simplex]: value for simplex, value in attributions.matches.items() if simplex in inner},
        )

    @cached_property
    def _inner(self) -> dict[Simplex, Simplex]:
        return {self.to_whole(simplex): simplex for simplexes in self.shape.by_dimension for simplex in simplexes}


class Sentences:
    """The sentences of the part of a text that its complex holds. A short text is not split, and has none."""

    def __init__(self, whole: AblatedComplex) -> None:
        self._whole = whole
        self._tokens = sorted((*span, number) for number, word in enumerate(whole.shape.words) for span in word.spans)
        self._ranges = list(self._split()) if len(self._tokens) > MOST_TOKENS_SHOWN_WHOLE else []
        self.spans = [(self._tokens[each[0]][0], self._tokens[each[-1]][1]) for each in self._ranges]

    def __len__(self) -> int:
        return len(self.spans)

    def at(self, position: int) -> int:
        """The number of the last sentence that starts at or before a position in the text."""
        return max(bisect_right(self.spans, position, key=lambda span: span[0]) - 1, 0)

    def holding(self, simplex: Simplex) -> int:
        """The first sentence that has the simplex. For one that spans sentences, the first with most of its words."""
        shared = [len(set(simplex).intersection(self._words(each))) for each in self._ranges]
        most = max(shared)
        likely = [number for number, count in enumerate(shared) if count == most]
        return next((each for each in likely if Excerpt(self._whole, self.spans[each]).from_whole(simplex)), likely[0])

    def strongest(self, effects: dict[Simplex, Effect]) -> int:
        """The sentence whose words have the largest effects in all."""
        sizes = {simplex: abs(effect.log_odds) for simplex, effect in effects.items()}
        totals = [sum(sizes.get((word,), 0) for word in self._words(each)) for each in self._ranges]
        return totals.index(max(totals))

    def _words(self, tokens: range) -> set[int]:
        return {self._tokens[token][2] for token in tokens}

    def _text_of(self, token: int) -> str:
        return self._whole.shape.words[self._tokens[token][2]].text

    def _split(self) -> Iterator[range]:
        text, count, first = self._whole.shape.text, len(self._tokens), 0
        for token in range(1, count - _FEWEST_TOKENS + 1):
            gap, mark = text[self._tokens[token - 1][1] : self._tokens[token][0]], self._text_of(token - 1)
            ends = "\n" in gap or mark in _UNSPACED_FULL_STOPS or (gap and mark in _FULL_STOPS)
            if ends and token - first >= _FEWEST_TOKENS:
                yield from self._shortened(range(first, token))
                first = token
        yield from self._shortened(range(first, count))

    def _shortened(self, tokens: range) -> Iterator[range]:
        """A sentence too long to draw is halved, at the comma nearest its middle if it has one."""
        if len(tokens) <= _MOST_TOKENS:
            yield tokens
            return
        middle, margin = len(tokens) // 2, len(tokens) // 4
        commas = (at for at in range(margin, len(tokens) - margin) if self._text_of(tokens[at - 1]) in _COMMAS)
        cut = min(commas, key=lambda at: abs(at - middle), default=middle)
        yield from self._shortened(tokens[:cut])
        yield from self._shortened(tokens[cut:])
