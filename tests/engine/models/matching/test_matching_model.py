from collections import Counter

import numpy as np
import pytest

from tests.conftest import THEMES, themed_rows
from topotext.engine.inference.explainer import Explainer
from topotext.engine.mail.parts import Part
from topotext.engine.models.matching import pipeline, training_texts
from topotext.engine.models.matching.model import MatchingModel
from topotext.engine.models.matching.online import OnlineLearner
from topotext.engine.models.matching.stacking import stack
from topotext.engine.models.matching.training import TrainableMatchingModel
from topotext.engine.models.matching.training_texts import TrainingTexts
from topotext.engine.presets import resolve
from topotext.engine.records.complexes import Piece
from topotext.engine.records.events import Epoch, Notice
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.records.questions import Question
from topotext.engine.training.loop import Trainer

LABELS = tuple(THEMES)
NEW = themed_rows(30, seed=5)


def examples(rows, labels=LABELS):
    return Examples([text for text, _ in rows], np.array([labels.index(label) for _, label in rows], np.int64))


@pytest.fixture
def fitted(tiny_encoder):
    def fitted(rows, unlabelled=(), task=Task(LABELS), **values):  # noqa: B008
        model = TrainableMatchingModel(resolve({"encoder": tiny_encoder} | values), task, "cpu")
        model.fit(TrainingData(examples(rows, task.labels), examples([]), list(unlabelled)), Trainer())
        return model

    return fitted


def accuracy(model, rows=NEW):
    new = examples(rows, model.task.labels)
    return (model.predict(new.texts).probabilities.argmax(1) == new.targets).mean()


def test_the_features_dot_products_are_the_kernels_of_the_definition(fitted):
    model = fitted(themed_rows(5))
    featurizer, states = model.featurizer, model.read_states(["my parcel is late , late again", "the card is late"])
    first, second = map(featurizer.pieces, states)

    def words(a, b):
        return sum(
            a.word_weights[i] * b.word_weights[j] * (h @ g) ** 2
            for i, h in enumerate(a.words[-1])
            for j, g in enumerate(b.words[-1])
        )

    def edges(a, b):
        h, g = (each.words[0][:, : each.words[0].shape[1] // 2] for each in (a, b))
        return sum(
            x * y * (h[s] @ g[u]) * (h[t] @ g[v])
            for x, (s, t) in zip(a.edge_attention, a.edges, strict=True)
            for y, (u, v) in zip(b.edge_attention, b.edges, strict=True)
        )

    for name, kernel in {"words": words, "edges": edges}.items():
        one, other = featurizer(states)[:, featurizer.blocks[name]]
        expected = kernel(first, second) / np.sqrt(kernel(first, first) * kernel(second, second))
        assert one @ other == pytest.approx(expected, abs=1e-5)


def test_a_text_s_features_are_the_same_to_the_bit_in_any_batch(fitted):
    model = fitted(themed_rows(5))
    states = model.read_states([*(text for text, _ in NEW), "", "late", "box", "box is late box", "my box is box"])
    alone = np.concatenate([model.featurizer([each]) for each in states])
    np.testing.assert_array_equal(model.featurizer(states), alone)


def test_a_word_s_state_is_the_mean_over_its_occurrences_less_the_text_s_mean(fitted):
    model, text = fitted(themed_rows(3)), "late box is late"
    [encoded], [states] = model.encoder.encode_tokens([text]), model.read_states([text])
    tokens = encoded.states[-1].astype(float)
    assert len(states.skeleton.triangles) == 1
    np.testing.assert_allclose(states.words[-1, 0], tokens[[1, 4]].mean(0) - tokens.mean(0), atol=2e-3)


@pytest.mark.parametrize(("max_dim", "least", "most"), [(0, 0.3, 0.7), (1, 0.95, 1)])
def test_only_edges_tell_word_order_without_a_transformer(fitted, max_dim, least, most):
    pairs = [(a, b) for a in THEMES["billing"] for b in THEMES["login"]]
    rows = [(f"{a} {order} {b}", order) for a, b in pairs for order in ("not late", "late not")]
    model = fitted(rows[:40], task=Task(("late not", "not late")), model="scn", max_dim=max_dim, label_names=0)
    assert least <= accuracy(model, rows[40:]) <= most


def test_switching_off_an_edge_or_a_triangle_moves_the_complex_branch_alone(fitted):
    removals = [[], [Piece(("box", "is"))], [Piece(("late", "box", "is"))]]
    branches = fitted(themed_rows(10)).predict_without("late box is late refund", removals).branches
    assert np.ptp(branches["transformer"], axis=0).max() < 1e-9
    assert all(np.abs(np.log(each / branches["complex"][0])).max() > 1e-6 for each in branches["complex"][1:])


def test_self_training_learns_words_that_no_labelled_text_has(fitted):
    few = [(" ".join(words[:2]), label) for label, words in THEMES.items()] + [(w[2], k) for k, w in THEMES.items()]
    unlabelled = [text for text, _ in themed_rows(80, seed=3)]
    unseen = [(f"{a} {b}", label) for label, words in THEMES.items() for a in words[3:] for b in words[3:] if a < b]
    alone, taught = (accuracy(fitted(few, texts, model="scn", label_names=0), unseen) for texts in ((), unlabelled))
    assert taught > alone + 0.2


def test_a_fold_s_own_labels_stay_out_of_its_self_training(fitted, monkeypatch):
    """Random labels on texts with near copies among the unlabelled ones can be predicted only through a leak."""
    texts, found = [text for text, _ in themed_rows(30)], []
    labels = np.random.default_rng(0).integers(3, size=len(texts))
    monkeypatch.setattr(pipeline, "stack", lambda scores, *rest: found.append(scores[1]) or stack(scores, *rest))
    rows = [(text, LABELS[label]) for text, label in zip(texts, labels, strict=True)]
    fitted(rows, [f"{text} {end}" for text in texts for end in ".!?"], label_names=0)
    assert (found[0].argmax(1) == labels).mean() < 0.45


def test_confidence_stays_true_with_noisy_labels_and_unlabelled_texts(fitted):
    def noisy(rows, seed):
        generator = np.random.default_rng(seed)
        return [(text, LABELS[generator.integers(3)] if generator.random() < 0.45 else label) for text, label in rows]

    model = fitted(noisy(themed_rows(60), 0), [text for text, _ in themed_rows(80, seed=3)])
    new = noisy(themed_rows(150, seed=4), 1)
    confidence = model.predict([text for text, _ in new]).probabilities.max(1).mean()
    assert confidence == pytest.approx(accuracy(model, new), abs=0.08)


def test_unlabelled_texts_of_the_labelled_ones_mix_leave_the_shares_alone(fitted):
    rows = skewed(2)
    model = fitted(rows[::2], [text for text, _ in rows[1::2]])
    assert model.shares == pytest.approx(np.bincount(examples(rows[::2]).targets) / len(rows[::2]), abs=0.03)


def test_names_and_descriptions_are_enough_to_start(fitted):
    task = Task(LABELS, descriptions={label: " ".join(words[:3]) for label, words in THEMES.items()})
    assert accuracy(fitted([], [text for text, _ in themed_rows(60)], task)) > 0.85


def test_a_label_with_only_a_description_is_predicted_beside_those_with_examples(fitted):
    task = Task(LABELS, descriptions={"login": "password locked account reset"})
    rows = [row for row in themed_rows(10) if row[1] != "login"]
    model = fitted(rows, [text for text, _ in themed_rows(40, seed=2)], task)
    assert accuracy(model, [row for row in NEW if row[1] == "login"]) > 0.6
    assert accuracy(model) > 0.8
    assert model.shares[LABELS.index("login")] > 0.2  # The labelled texts' mix says nothing of it.


def skewed(seed):
    rows = themed_rows(170, seed=seed, words=2)
    return [row for at, row in enumerate(rows) if row[1] == "billing" or at < 45]


@pytest.mark.parametrize("shots", [3, 10])
def test_one_large_label_is_estimated_and_the_rare_ones_are_still_found(fitted, shots):
    task = Task(LABELS, descriptions={label: " ".join(words) for label, words in THEMES.items()})
    model = fitted(themed_rows(shots), [text for text, _ in skewed(2)], task)
    assert model.shares == pytest.approx([0.85, 0.075, 0.075], abs=0.1)
    assert accuracy(model, skewed(3)) > 0.9
    assert accuracy(model, [row for row in NEW if row[1] != "billing"]) > 0.7


def test_a_text_s_own_pseudo_label_adds_nothing_to_its_confidence(fitted):
    """The texts mix two themes, so only a text's own pseudo-label could make the model sure of it."""
    halves = [text for text, _ in themed_rows(100, seed=3)]
    texts = list(dict.fromkeys(map(" ".join, np.random.default_rng(0).choice(halves, (300, 2)))))
    trained = fitted(themed_rows(4), texts[:60])
    model = MatchingModel(trained.settings, trained.task, "cpu")
    model.load_state(trained.state(), None)

    def confidence(some):
        return model.predict(some).probabilities.max(1).mean()

    own, new, model.own_logits = confidence(texts[:60]), confidence(texts[60:]), {}
    assert abs(own - new) < (confidence(texts[:60]) - new) / 2


def test_names_and_rare_labels_are_among_the_centres(tiny_encoder, monkeypatch):
    monkeypatch.setattr(training_texts, "MOST_CENTRES", 30)
    rows = [row for at, row in enumerate(themed_rows(300)) if row[1] == "billing" or at < 9]
    texts = TrainingTexts.choose(TrainingData(examples(rows), examples([])), Task(LABELS), resolve({}))
    assert np.bincount(texts.labels[texts.centres]).tolist() == [22, 4, 4]


def test_the_label_screen_s_learner_guesses_several_labels(tiny_encoder):
    rows = themed_rows(40)
    pairs = [
        (f"{a} {b}", {x, y}) for (a, x), (b, y) in zip(rows, np.random.default_rng(0).permutation(rows), strict=True)
    ]
    learner = OnlineLearner([[Part(text)] for text, _ in pairs], resolve({"encoder": tiny_encoder}), multi_label=True)
    learner.set_labels({at: tuple(map(str, labels)) for at, (_, labels) in enumerate(pairs[:70])})
    guesses = [set(np.array(learner.labels)[row >= 0.5]) for row in learner.probabilities()[70:]]
    assert np.mean([guess == labels for guess, (_, labels) in zip(guesses, pairs[70:], strict=True)]) > 0.8


def test_with_several_labels_a_name_that_no_text_has_is_seldom_given(tiny_encoder):
    rows = [row for row in themed_rows(70) if row[1] != "login"]
    task = Task(LABELS, multi_label=True, descriptions={"login": " ".join(THEMES["login"])})
    given = examples(rows[:40])
    model = TrainableMatchingModel(resolve({"encoder": tiny_encoder}), task, "cpu")
    train = Examples(given.texts, np.eye(3, dtype=np.float32)[given.targets])
    model.fit(TrainingData(train, examples([]), [text for text, _ in rows[40:]]), Trainer())
    new = examples(themed_rows(200, seed=5))
    found = model.predict(new.texts).probabilities[:, 2] > 0.5
    assert found[new.targets != 2].mean() < 0.1 < 0.35 < found[new.targets == 2].mean()


def test_a_rare_label_is_found(fitted):
    rows = themed_rows(60)
    rows = [row for row in rows if row[1] != "login"] + [row for row in rows if row[1] == "login"][:4]
    assert accuracy(fitted(rows), [row for row in NEW if row[1] == "login"]) > 0.7


def test_rows_beyond_the_centres_still_count(fitted, monkeypatch):
    monkeypatch.setattr(training_texts, "MOST_CENTRES", 20)
    rows = themed_rows(60)
    assert accuracy(fitted(rows)) > 0.9
    centres, shifted = (
        np.random.default_rng(0).permutation(len(rows))[:20],
        dict(zip(LABELS, np.roll(LABELS, 1), strict=True)),
    )
    outvoted = [(text, label if at in centres else shifted[label]) for at, (text, label) in enumerate(rows)]
    assert accuracy(fitted(outvoted, label_names=0), [(text, shifted[label]) for text, label in NEW]) > 0.8


def test_the_curves_follow_a_sample_of_a_large_validation_set(tiny_encoder, monkeypatch):
    monkeypatch.setattr(training_texts, "MOST_VALIDATION_ROWS", 25)
    validation = examples(sorted(NEW, key=lambda row: row[1]))
    model = TrainableMatchingModel(resolve({"encoder": tiny_encoder}), Task(LABELS), "cpu")
    trainer = Trainer(targets=validation.targets)
    model.fit(TrainingData(examples(themed_rows(20)), validation), trainer)
    first, *_, whole, last = (event for event in trainer.reporter.kept if isinstance(event, Epoch))
    assert [(each.rows, each.step) for each in (first, whole, last)] == [(0, ""), (60, ""), (60, "kernel weights")]
    assert first.accuracy < 0.8 < last.accuracy
    assert not [event for event in trainer.reporter.kept if isinstance(event, Notice)]


def test_a_lone_mark_or_stop_word_is_unknown_unless_it_was_labelled(fitted):
    model = fitted([*themed_rows(5), ("not", "login")])
    assert model.predict(["?", "the", "the ?", "not", "refund"]).unknown.tolist() == [True, True, True, False, False]


def test_the_prediction_is_the_geometric_mean_of_the_branches_shown(trained):
    explanation = Explainer.load(trained()).explain(Question("refund my late parcel"), effects=False)
    logs = sum(
        weight * np.log(list(explanation.branches[name].values()))
        for name, weight in explanation.branch_weights.items()
    )
    assert sum(explanation.branch_weights.values()) == pytest.approx(1)
    np.testing.assert_allclose(
        np.exp(logs) / np.exp(logs).sum(), list(explanation.prediction.probabilities.values()), atol=1e-6
    )
    assert sum(word.attention for word in explanation.words) == pytest.approx(1)
    assert sum(edge.attention for edge in explanation.edges) == pytest.approx(1)


def test_a_strong_word_is_matched_to_its_place_in_a_text_of_that_label(trained):
    explanation = Explainer.load(trained()).explain(Question("the courier was late"))
    match = explanation.words[1].match
    assert (match.labels, [match.text[start:end] for start, end in match.spans]) == (("delivery",), ["courier"])
    assert all(len(edge.match.spans) == 2 for edge in explanation.edges if edge.match)
    assert any(edge.match for edge in explanation.edges)


def test_explaining_a_long_repetitive_text_says_what_it_left_out(trained):
    words = np.random.default_rng(0).choice([word for each in THEMES.values() for word in each], 2000)
    explanation = Explainer.load(trained()).explain(Question(" ".join(words)))
    assert sum(edge.effect is not None for edge in explanation.edges) < len(explanation.edges) / 4
    assert any("edges and triangles" in notice for notice in explanation.notices)


def test_labels_taken_one_at_a_time_and_taken_back_give_what_all_at_once_does(tiny_encoder):
    rows = themed_rows(20)
    stepwise, at_once = (
        OnlineLearner([[Part(text)] for text, _ in rows], resolve({"encoder": tiny_encoder})) for _ in range(2)
    )
    given = {20: "mistake"}
    for number in range(15):
        given[number] = rows[number][1]
        stepwise.set_labels(given)
        stepwise.probabilities()
    del given[20]
    for learner in (stepwise, at_once):
        learner.set_labels(given)
    np.testing.assert_allclose(stepwise.probabilities(), at_once.probabilities(), atol=1e-3)
    right = Counter(
        stepwise.labels[at] == label for at, (_, label) in zip(stepwise.probabilities().argmax(1), rows, strict=True)
    )
    assert right[True] > 50


def test_labels_whose_names_read_alike_start_as_equals(tiny_encoder):
    learner = OnlineLearner([[Part(text)] for text, _ in themed_rows(10)], resolve({"encoder": tiny_encoder}))
    learner.set_names({"parcel": "", "sign-in": "", "sign_in": ""})
    np.testing.assert_allclose(learner.probabilities()[:, 1], learner.probabilities()[:, 2], atol=1e-5)
