from dataclasses import replace

import pytest
from scipy.special import logit

from topotext.engine.errors import InputError
from topotext.engine.inference.explainer import Explainer
from topotext.engine.records.complexes import Piece
from topotext.engine.records.questions import Question
from topotext.engine.scoring.policy import Policy

TEXT = "my parcel refund my card is late"


@pytest.fixture
def explainer(trained):
    return Explainer.load(trained())


@pytest.mark.parametrize("model", ["cscn", "tfidf"])
def test_a_words_effect_is_what_removing_it_does(trained, model):
    explainer = Explainer.load(trained(model=model))
    explanation = explainer.explain(Question(TEXT, label="billing"))
    for word in explanation.words:
        shorter = " ".join(token for token in TEXT.split() if token != word.text)
        whole, left = (each.probabilities["billing"] for each in explainer.predictor.classify([TEXT, shorter]))
        assert word.effect == pytest.approx(whole - left, abs=1e-5)
        assert word.log_odds == pytest.approx(logit(whole) - logit(left), abs=1e-3)
    assert max(explanation.words, key=lambda word: word.effect).text in ("refund", "card")


def test_log_odds_show_an_effect_where_the_probability_has_no_digits_left(trained):
    explainer = Explainer.load(trained(model="tfidf"))
    explainer.predictor = replace(explainer.predictor, policy=Policy(temperature=0.002))
    explanation = explainer.explain(Question(TEXT))
    assert explanation.prediction.confidence == 1
    assert max(abs(word.log_odds) for word in explanation.words if word.effect == 0) > 1


def test_switching_a_piece_off_moves_the_answer_by_its_effect(explainer):
    whole = explainer.explain(Question(TEXT))
    label = whole.explained_label
    for part in (whole.words[1], whole.edges[0], whole.triangles[0]):
        left = explainer.explain(Question(TEXT, off=(whole.piece(part),)), effects=False).prediction
        assert part.effect != 0
        assert part.effect == pytest.approx(whole.prediction.probabilities[label] - left.probabilities[label], abs=1e-5)


def test_attention_sums_to_one_over_words_and_over_every_copy_of_the_edges(explainer):
    explanation = explainer.explain(Question("late box late box late box"), effects=False)
    assert sum(word.attention for word in explanation.words) == pytest.approx(1)
    assert sum(edge.attention for edge in explanation.edges) == pytest.approx(1)


def test_self_edges_and_an_only_word_have_no_effect(explainer):
    explanation = explainer.explain(Question("  late late"))
    assert [part.effect for part in (*explanation.words, *explanation.edges)] == [None, None]
    assert explanation.words[0].spans == ((2, 6), (7, 11))
    assert explainer.explain(Question("late", off=(Piece(("late",)),))).prediction.reason == "blank"


def test_a_training_text_is_its_own_nearest(explainer):
    row = next(row for row in explainer.run.rows() if row.split == "train")
    nearest = explainer.explain(Question(row.text), effects=False).nearest[0]
    assert (nearest.text, nearest.labels, nearest.similarity) == (row.text, row.labels, pytest.approx(1, abs=1e-3))


def test_an_unknown_label_is_refused(explainer):
    with pytest.raises(InputError, match="billing, delivery, login"):
        explainer.explain(Question(TEXT, label="other"))
