import numpy as np
import torch

from topotext.engine.models.message_passing.extra_texts import pseudo_labels
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.models.message_passing.words import Words, count_words
from topotext.engine.records.complexes import ComplexRule


def labelled(texts, probabilities, encoded=None, names=None):
    complexes = Inputs.of(texts, ComplexRule(), None).complexes
    words = Words(*count_words(complexes), None, None)
    vectors = torch.zeros(len(texts), 0) if encoded is None else encoded
    tfidf = words.tfidf([each.words for each in complexes])
    return pseudo_labels(np.array(probabilities, np.float32), vectors, tfidf, names)


def test_an_uncertain_text_follows_the_texts_that_share_its_words():
    texts = [f"parcel late {n}" for n in range(20)] + [f"refund card {n}" for n in range(20, 40)]
    probabilities = [[0.45, 0.55]] + [[0.9, 0.1]] * 19 + [[0.55, 0.45]] + [[0.1, 0.9]] * 19
    soft = labelled(texts, probabilities)
    assert soft.argmax(1).tolist() == [0] * 20 + [1] * 20
    np.testing.assert_allclose(soft.sum(1), 1, atol=1e-5)


def test_the_labels_names_decide_where_the_model_cannot():
    encoded = torch.eye(2).repeat_interleave(20, 0)
    soft = labelled([f"word{n}" for n in range(40)], [[0.5, 0.5]] * 40, encoded, names=torch.eye(2).flip(0))
    assert soft.argmax(1).tolist() == [1] * 20 + [0] * 20
