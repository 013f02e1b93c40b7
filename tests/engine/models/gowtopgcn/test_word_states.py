import numpy as np

from topotext.engine.encoders.encoder import EncodedText
from topotext.engine.models.gowtopgcn.word_states import contextual_vectors
from topotext.engine.topology.vocabulary import Vocabulary


class LetterEncoder:
    """Each of a sentence's first 20 characters is a token, whose state is its place and a one."""

    token_size = 2

    def __init__(self):
        self.read = []

    def encode_tokens(self, texts):
        self.read += texts
        places = [np.arange(min(len(text), 20)) for text in texts]
        return [EncodedText(None, np.c_[at, at * 0 + 1][None].astype(np.float16), np.c_[at, at + 1]) for at in places]


def vectors_of(texts, contexts, encoder):
    vocabulary = Vocabulary.learn(texts, "english")
    vectors = contextual_vectors(texts, vocabulary, encoder, contexts, 0, lambda *_: None)
    return dict(zip(vocabulary.stems, vectors, strict=True))


def test_a_word_has_the_mean_of_its_states_in_every_form_and_sentence():
    vectors = vectors_of(["Cats nap. The cat", "dog-fox, and the rest unread"], 2, LetterEncoder())
    places = {word: vector[0] / vector[1] for word, vector in vectors.items()}
    assert np.allclose([places[word] for word in ("cat", "nap", "dog", "fox")], [(1.5 + 5) / 2, 6, 3, 3])
    assert min(places.values()) < places["unread"] < max(places.values())


def test_no_more_sentences_are_encoded_than_the_words_need():
    vectors_of(["A parcel came."] * 50 + ["One refund."], 2, encoder := LetterEncoder())
    assert sorted(encoder.read) == ["A parcel came.", "A parcel came.", "One refund."]
