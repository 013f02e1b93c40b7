"""Attention over sentences and words, long texts, and a subject beside a body."""

import random

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from tests.conftest import FILLERS, THEMES, themed_rows
from tests.engine.models.matching.test_matching_model import LABELS, accuracy, examples
from topotext.engine.models.matching import documents, features
from topotext.engine.models.matching.evidence import Bags, fit_evidence
from topotext.engine.models.matching.model import MatchingModel
from topotext.engine.models.matching.training import TrainableMatchingModel
from topotext.engine.presets import resolve
from topotext.engine.records.complexes import Piece
from topotext.engine.records.models import Task, TrainingData
from topotext.engine.training.loop import Trainer


def wrapped(rows, before, after=1, seed=0):
    generator = random.Random(seed)

    def talk(count):
        return [" ".join(generator.choices(FILLERS, k=6)) + "." for _ in range(count)]

    return [(" ".join([*talk(before), f"{text}.", *talk(after)]), label) for text, label in rows]


@pytest.fixture
def fitted(tiny_encoder):
    def fitted(rows, **values):
        settings = resolve({"encoder": tiny_encoder, "max_tokens": 60, "components": 16} | values)
        model = TrainableMatchingModel(settings, Task(LABELS), "cpu")
        model.fit(TrainingData(examples(rows), examples([])), Trainer())
        return model

    return fitted


def top_sentence(model, text):
    sentences = model.explain(text).sentences
    assert sum(each.attention for each in sentences) == pytest.approx(1)
    return max(sentences, key=lambda each: each.attention).text


def test_a_piece_s_left_out_scores_are_those_of_a_fit_without_its_text():
    generator = np.random.default_rng(0)
    bags, targets = Bags(generator.normal(size=(30, 6)), np.full(10, 3)), np.eye(2)[np.arange(10) % 2]
    pooled = bags.pooled(np.full(30, 1 / 3))
    rows = pooled - pooled.mean(0)
    without = Ridge(2 * np.square(rows).sum(1).mean(), fit_intercept=False).fit(rows[1:], targets[1:] - 0.5)
    expected = without.predict(bags.vectors[:3] - pooled.mean(0))
    np.testing.assert_allclose(fit_evidence(pooled, targets, bags)[1][:3], expected, atol=1e-5)


def test_a_request_past_the_encoder_s_reach_is_found_and_the_saved_model_answers_alike(fitted):
    rows, requests = wrapped(themed_rows(25), 12), themed_rows(15, seed=5)
    model, new = fitted(rows), wrapped(requests, 12, seed=1)
    assert accuracy(model, new) > 0.9
    for attention, low, high in ((True, 0.8, 1), (False, 0, 0.6)):  # Without the exact words, which have no reach.
        assert low <= accuracy(fitted(rows, attention=attention, mix="transformer"), new) <= high
    assert (
        np.mean([top_sentence(model, text) == f"{own}." for (text, _), (own, _) in zip(new, requests, strict=True)])
        > 0.7
    )
    texts = [text for text, _ in new]
    output = MatchingModel.restore(model.state(), model.settings, model.task, "cpu", None).predict(texts)
    assert not output.truncated.any()
    np.testing.assert_allclose(output.probabilities, model.predict(texts).probabilities, atol=1e-5)
    np.testing.assert_allclose(output.probabilities[3], model.predict(texts[3:4]).probabilities[0], atol=1e-5)


def test_a_model_of_one_line_texts_reads_a_long_one_up_to_the_limit(fitted, monkeypatch):
    model, new = fitted(themed_rows(25)), wrapped(themed_rows(15, seed=5), 12)
    assert not model.predict([text for text, _ in new]).truncated.any()
    monkeypatch.setattr(documents, "MOST_CHARACTERS", 200)
    assert model.predict([text for text, _ in new]).truncated.all()


def test_random_labels_do_not_leak_through_the_attention(fitted):
    generator = random.Random(0)
    rows = [(text, generator.choice(LABELS)) for text, _ in wrapped(themed_rows(40), 2)]
    model = fitted(rows, label_names=0)
    new = [text for text, _ in wrapped(themed_rows(20, seed=5), 2, seed=1)]
    assert model.predict(new).probabilities.max(1).mean() < 0.55


def test_the_words_that_tell_the_label_gain_attention(fitted):
    def share(model):
        words = ((word, label) for text, label in themed_rows(15, 5, 2) for word in model.explain(text).words)
        return sum(word.attention for word, label in words if word.text in THEMES[label])

    assert share(fitted(themed_rows(40))) > 1.2 * share(fitted(themed_rows(40), attention=False))


def test_the_answer_uses_the_words_attention(fitted, monkeypatch):
    model, texts = fitted(themed_rows(10)), [text for text, _ in themed_rows(3, 5)]
    before = model.predict(texts).probabilities
    monkeypatch.setattr(features, "_EVIDENCE_SHARE", 0)
    assert np.abs(np.log(model.predict(texts).probabilities / before)).max() > 1e-3


def test_an_edge_inside_a_sentence_can_be_switched_off_and_one_between_sentences_does_nothing(fitted):
    model, text = fitted(wrapped(themed_rows(8), 2)), "the courier was late. never again today"
    whole, inside, between = model.predict_without(
        text, [[], [Piece(("courier", "was"))], [Piece((".", "never"))]]
    ).probabilities
    np.testing.assert_allclose(whole, between)
    assert np.abs(np.log(whole / inside)).max() > 1e-5


def test_sentences_that_all_speak_of_the_label_are_read_together(fitted):
    parts = [themed_rows(25, seed) for seed in range(4)]
    model = fitted([(". ".join(text for text, _ in row), row[0][1]) for row in zip(*parts, strict=True)])
    text = "the courier was late. my parcel is a box. " + "never again today. " * 30
    assert model.reader.together
    attention = [each.attention for each in model.explain(text).sentences]
    assert (len(attention), attention[-1], sum(attention)) == (32, 0, pytest.approx(1))
    whole, without = model.predict_without(text, [[], [Piece(("courier", "was"))]]).probabilities
    np.testing.assert_allclose(whole, model.predict([text]).probabilities[0])
    assert np.abs(np.log(whole / without)).max() > 1e-5


def test_a_subject_that_decides_the_label_outweighs_a_misleading_body(fitted):
    def tickets(seed):
        bodies = [text for text, _ in themed_rows(40, seed=seed + 1, words=8)]
        random.Random(seed).shuffle(bodies)
        return [
            (f"{text}\n{body}", label) for (text, label), body in zip(themed_rows(40, seed, 2), bodies, strict=True)
        ]

    model = fitted(tickets(0), text_column=["subject", "body"])
    assert accuracy(model, tickets(5)) > 0.9
    assert sum(value for name, value in model.details().items() if name.startswith("subject")) > 0.5
    assert accuracy(model) > 0.9  # A plain string.
