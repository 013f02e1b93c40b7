from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from tests.conftest import THEMES, themed_rows
from topotext.engine import registry
from topotext.engine.models.distilled.static_vectors import StaticVectors
from topotext.engine.models.distilled.word_numbers import WordNumbers
from topotext.engine.presets import resolve
from topotext.engine.records.complexes import Piece
from topotext.engine.records.events import Epoch
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.topology.complex import SELF, build_skeleton
from topotext.engine.topology.tokens import words_of
from topotext.engine.training.loop import Trainer

ROWS = themed_rows(40)
# The same words either way, so only the edges tell them apart.
ORDERED = [("box then card", "delivery"), ("card then box", "billing")] * 20


def examples(rows, multi_label=False):
    numbers = np.array([list(THEMES).index(label) for _, label in rows], np.int64)
    return Examples([text for text, _ in rows], np.eye(3, dtype=np.float32)[numbers] if multi_label else numbers)


@pytest.fixture
def fitted(tiny_encoder):
    def fitted(rows=ROWS[:90], multi_label=False, validation=(), trainer=None, **values):
        settings = resolve(
            {"model": "scn", "preset": "distilled", "network": "linear", "encoder": tiny_encoder} | values
        )
        model = registry.training_class(settings)(settings, Task(tuple(THEMES), multi_label), "cpu")
        model.fit(TrainingData(examples(rows, multi_label), examples(validation, multi_label)), trainer or Trainer())
        return model

    return fitted


@pytest.mark.parametrize("word_vectors", ["encoder", "scratch"])
@pytest.mark.parametrize("multi_label", [False, True])
def test_it_learns_with_curves_and_is_restored_to_answer_alike_in_any_batch(fitted, multi_label, word_vectors):
    trainer, new = Trainer(targets=examples(ROWS[90:], multi_label).targets), examples(ROWS[90:])
    model = fitted(multi_label=multi_label, validation=ROWS[90:], trainer=trainer, word_vectors=word_vectors)
    curve = [event for event in trainer.reporter.kept if isinstance(event, Epoch)]
    assert curve[-1].loss < curve[0].loss and curve[-1].validation_loss < curve[0].validation_loss
    texts = [*new.texts, "zzz unseen ☃", "\u200b"]
    together = model.predict(texts)
    assert (together.probabilities[:-2].argmax(1) == new.targets).mean() > 0.9
    again = registry.inference_class(model.settings).restore(model.state(), model.settings, model.task, "cpu", None)
    for field in ("probabilities", "vectors", "unknown"):
        alone = np.concatenate([getattr(again.predict([text]), field) for text in texts])
        np.testing.assert_allclose(alone, getattr(together, field), atol=1e-6)


KNOWN = ["", "a", "ab", "a-b", "#a", "-", "é", "\0", *("a" * length for length in (8, 15, 16, 17))]
FRAGMENTS = st.sampled_from([*KNOWN, *" \n\x1c'’#_.B1"]) | st.characters(max_codepoint=127)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.lists(FRAGMENTS).map("".join), max_size=5), st.sampled_from([3, 2000]))
def test_words_found_in_bulk_are_those_of_each_text(texts, limit):
    tokens = WordNumbers(KNOWN)(texts, limit)
    every = [*KNOWN, *tokens.unmet]
    assert len(set(every)) == len(every)
    for row, words in enumerate(map(words_of, texts)):
        assert [every[number] for number in tokens.numbers[tokens.rows == row]] == words[:limit]
        assert tokens.truncated[row] == (len(words) > limit)


@pytest.mark.parametrize("added", [[], ["arc"]])
def test_a_word_s_subwords_are_the_tokenizer_s(tiny_encoder, added):
    tokenizer = Tokenizer.from_file(f"{tiny_encoder}/tokenizer.json")
    tokenizer.add_tokens(added)
    words = ["", "parcel", "parcels", "a_b-c'd", "#box", "x1", "café", "箱", "\x07", "?", "z" * 150]
    static = StaticVectors.of(tokenizer, np.random.default_rng(0).random((tokenizer.get_vocab_size(), 4)), words)
    expected = [tokenizer.encode(word[:100], add_special_tokens=False).ids for word in words]
    assert [each.tolist() for each in np.split(static.subwords, static.subword_starts[1:-1])] == expected


def test_its_features_are_the_words_and_edges_of_the_complex(fitted):
    model, text = fitted(window=3), "my parcel my parcel late late zebra card " + ROWS[0][0]
    vocabulary, skeleton = model.vocabulary, build_skeleton(text, model.settings.complex_rule)
    counts = Counter((skeleton.words[word],) for word in skeleton.sequence)
    counts.update((skeleton.words[s], skeleton.words[t]) for s, t, kind in skeleton.edges if kind != SELF)
    columns = {words: vocabulary.column(Piece(words)) or 0 for words in counts}
    tfidf = {words: (1 + np.log(count)) * vocabulary.idf[columns[words]] for words, count in counts.items()}
    length = np.linalg.norm([value for words, value in tfidf.items() if len(words) == 1])
    expected, vector, static = np.zeros(len(vocabulary.idf)), 0, vocabulary.static
    for words, value in tfidf.items():
        if columns[words]:
            expected[columns[words]] = value / length / len(words)
        if len(words) == 1:
            ids = static.tokenizer.encode(words[0], add_special_tokens=False).ids
            vector += value * static.scales[ids] @ static.levels[ids] / np.sqrt(len(ids))
    features = vocabulary.features([text])
    assert expected[len(vocabulary.words) :].any()
    np.testing.assert_allclose(features.pieces.to_scipy().toarray()[0], expected, atol=1e-6)
    np.testing.assert_allclose(features.vectors[0], vector / np.linalg.norm(vector), atol=1e-5)


@pytest.mark.parametrize("multi_label", [False, True])
def test_gradients_match_finite_differences(fitted, multi_label):
    model, generator = fitted(multi_label=multi_label, epochs=1), np.random.default_rng(0)
    model.weights = {name: weight.astype(np.float64) for name, weight in model.weights.items()}
    features = model.vocabulary.features([text for text, _ in ROWS[:5]])
    batch = features.pieces.to_scipy(), features.vectors, generator.dirichlet([1] * 3, 5), generator.random(5)
    for name, (rows, gradient) in model.gradients(*batch)[1].items():
        before, step = model.gradients(*batch)[0], 1e-6 * generator.normal(size=gradient.shape)
        model.weights[name][rows] += step
        assert model.gradients(*batch)[0] - before == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_edges_carry_word_order_and_can_be_switched_off(fitted):
    model = fitted(ORDERED, label_names=0)
    removals = [[], [Piece(("box", "then"))], [Piece(("box", "then")), Piece(("then", "card"))]]
    whole, half, none = model.predict_without("box then card", removals).probabilities[:, 1]
    assert whole > 0.8 and whole > half > none
    assert none == pytest.approx(0.5, abs=0.1)


def test_attention_falls_on_the_telling_word(fitted):
    explanation = fitted().explain("the parcel is again")
    assert max(explanation.words, key=lambda word: word.attention).text == "parcel"
    assert sum(word.attention for word in explanation.words) == pytest.approx(1)


def test_an_edge_that_recurs_has_its_attention_once(fitted):
    text = ROWS[0][0]
    edges = [edge for edge in fitted().explain(f"{text} {text}").edges if edge.attention]
    assert len(edges) == len({(edge.source, edge.target) for edge in edges}) > 0


def test_unknown_and_overlong_texts_are_flagged(fitted):
    output = fitted([*ROWS, ("why ?", "login")]).predict(["zzzz qqqq?", "?", "zzzz parcel", "late " * 2001])
    assert (output.unknown.tolist(), output.truncated.tolist()) == ([True, False, False, False], [False] * 3 + [True])


def test_a_file_of_word_vectors_reaches_words_that_training_never_met(fitted, tmp_path):
    lines = [
        f"{word} {' '.join(map(str, row))}" for row, own in zip(np.eye(3), THEMES.values(), strict=True) for word in own
    ]
    (tmp_path / "vectors.txt").write_text("\n".join([*lines, "package 0 1 0", "bill 1 0 0"]))
    output = fitted(word_vectors=str(tmp_path / "vectors.txt")).predict(["package", "bill", "zzz"])
    assert (output.probabilities[:2].argmax(1).tolist(), output.unknown.tolist()) == ([1, 0], [False, False, True])
