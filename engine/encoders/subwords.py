"""How an encoder cuts words into pieces, which needs no transformer."""

from collections.abc import Iterable, Sequence

import numpy as np
from tokenizers import Tokenizer

from topotext.engine.topology.tokens import Token, words_of

_SAMPLED_WORDS = 100
_LONGEST_WORD = 100
_MOST_FRAGMENTED_WORDS = 0.22  # English, even medical, stays near 0.1.


def subwords_in(tokens: Iterable[Token], spans: np.ndarray) -> np.ndarray:
    """[tokens, subwords]: whether the two share a character. `spans` are the subwords'."""
    own = np.array([token[1:] for token in tokens]).reshape(-1, 2)
    return (spans[:, 0] < own[:, 1:]) & (spans[:, 1] > own[:, :1])


class Subwords:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._unknown = {tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")}

    def of(self, words: Sequence[str]) -> list[list[int]]:
        # One at a time, since `encode_batch` starts threads that a forked process would wait for.
        return [self.tokenizer.encode(word, add_special_tokens=False).ids for word in words]

    def knows(self, word: str, characters_a_piece: float = 2.5) -> bool:
        """Whether the word is one subword, or a few long ones, and not unknown or in short fragments."""
        if len(word) > _LONGEST_WORD:  # No real word, and tokenizing a huge one takes hundreds of megabytes.
            return False
        [pieces] = self.of([word])
        return 0 < len(pieces) <= max(1, len(word) / characters_a_piece) and self._unknown.isdisjoint(pieces)

    def suits(self, texts: Sequence[str]) -> bool:
        """False where many words are fragmented, as are those of a language that it was not made for."""
        words = [word for text in texts for word in words_of(text, _SAMPLED_WORDS) if word[0].isalpha()]
        fragmented = sum(not self.knows(word, characters_a_piece=3.5) for word in words)
        # The second term allows for the noise of a small sample.
        return not words or fragmented / len(words) < _MOST_FRAGMENTED_WORDS + len(words) ** -0.5
