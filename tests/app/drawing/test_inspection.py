import io
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from tests.app.word_model import explain, token_attention
from topotext.app.drawing.captions import describe_complex, describe_piece
from topotext.app.drawing.corpus import draw_corpus
from topotext.app.drawing.difference import draw_difference
from topotext.app.drawing.effects import Effects, draw_effects, with_an_effect
from topotext.app.drawing.inspection import draw_inspection
from topotext.app.drawing.marked_text import mark_effects
from topotext.app.drawing.nearest import draw_nearest
from topotext.app.drawing.palette import ANSI
from topotext.app.drawing.prediction import RunAnswer, answer_in_words, draw_prediction
from topotext.app.drawing.token_attention import AttentionCursor, describe_attention, draw_token_attention
from topotext.engine.records.complexes import ComplexRule, Match, Piece
from topotext.engine.records.explanations import Neighbour
from topotext.engine.records.predictions import Prediction
from topotext.engine.records.questions import Question
from topotext.engine.topology.ablation import AblatedComplex
from topotext.engine.topology.sentences import Excerpt

PARCEL = "I paid for the order but the parcel never came"
WORDS = ["paid", "parcel", "never", "came", "荷物", "👨‍👩‍👧", "שלום", "[/b]", "\x1b[31m", "\u0301", "\n", "w" * 60]


def words_in(content):
    return [" ".join(re.sub("[━╸╺│]", " ", line.plain).split()) for line in content.lines()]


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=8).map(" ".join),
    st.integers(1, 150),
    st.integers(1, 30),
    st.sampled_from(["cscn", "tfidf", "gowtopgcn"]),
)
def test_every_drawing_fits_any_width_and_holds_no_control_character(text, width, height, model):
    shape, explanation = AblatedComplex(text, ComplexRule()), explain(Question(text, token_attention=True), model=model)
    explanation.nearest = [Neighbour(text, (text,), -0.2)]
    attributions, column = (
        shape.attributions(explanation),
        RunAnswer(text, explanation.prediction, explanation.prediction),
    )
    matches = [(word, Match(text * 9, (text,), ((1, 2), (4, 9)), 1)) for word in shape.by_dimension[0][:2]]
    columns = [Effects(text, attributions.effects), Effects(text, {}, measuring=True)]
    contents = [
        draw_prediction([column, column, RunAnswer(text, None)], explanation, width, ANSI),
        draw_effects(shape, shape.ranked(attributions), attributions.attention, columns, width, ANSI),
        draw_nearest(shape, matches, explanation, width, ANSI),
        *([draw_corpus(explanation.corpus, width, ANSI)] if explanation.corpus else []),
    ]
    lines = [line.plain for content in contents for line in content.lines()]
    if attention := explanation.token_attention:
        canvas = draw_token_attention(attention, AttentionCursor(9, 9, 9, 9).within(attention), width, height, ANSI)
        lines += [canvas.line(y).plain for y in range(height)]
    console = Console(file=io.StringIO(), width=width)
    console.print(*draw_inspection(shape, explanation, width, ANSI, AttentionCursor()))
    for line in lines + console.file.getvalue().split("\n"):
        assert cell_len(line) <= width
        assert not re.search("[\x00-\x1f]", line)


def test_pieces_are_listed_by_the_size_of_their_effect():
    shape = AblatedComplex(PARCEL, ComplexRule())
    attributions = shape.attributions(explain(Question(PARCEL)))
    columns = [Effects("", attributions.effects)]
    pieces = with_an_effect(shape, shape.ranked(attributions), columns)
    lines = words_in(draw_effects(shape, pieces, attributions.attention, columns, 70, ANSI))
    # Scores of 1, 2.7 and 0 give delivery 80.0 %. Without "parcel" they are 1, 1.2 and 0, which give 47.2 %.
    assert lines[:2] == ["attention points log-odds", "parcel .36 +32.8 +1.50"]
    assert lines[-1] == "paid .26 −8.1 −0.62"
    assert [line.split()[0] for line in lines[2:-1]] == ["came", "never→came", "never"]


def test_a_confident_answer_is_explained_in_log_odds():
    text = "password parcel courier never came refund paid"
    shape, explanation = AblatedComplex(text, ComplexRule()), explain(Question(text))
    explanation.prediction.probabilities["delivery"] = 1.0
    for word, log_odds in zip(explanation.words, (0, 3, -4, 0, 0, 0, 0), strict=True):
        word.effect, word.log_odds = 0.0, log_odds
    attributions = shape.attributions(explanation)
    assert shape.ranked(attributions)[:2] == [(2,), (1,)]
    caption = describe_piece(shape, (1,), attributions, explanation, ANSI).plain
    assert "delivery stays at 100 %, but falls by 3.00 in log-odds" in caption


@pytest.mark.parametrize(
    ("simplex", "caption"),
    [
        (
            (6,),
            "Word parcel. Without it, delivery falls from 80 % to 47 %. Resembles “parcel” in a text labelled",
        ),
        ((3,), "Word the, used twice. "),
        ((5, 3), "Backward edge but→the, to a word already used. Without it, delivery stays at 80 %."),
        ((7, 8), "An edge between “came” and “parcel” would close a triangle."),
        ((3, 4, 5), "Triangle the·order·but, a cycle."),
        ((3, 4, 5), "Type 4 from each edge."),
        ((2, 2), "Self edge of for."),
    ],
)
def test_a_piece_in_plain_words(simplex, caption):
    shape, explanation = AblatedComplex(PARCEL, ComplexRule()), explain(Question(PARCEL))
    assert caption in describe_piece(shape, simplex, shape.attributions(explanation), explanation, ANSI).plain


def test_a_text_with_no_triangle_is_told_what_would_close_one():
    assert "Typing is next" in describe_complex(AblatedComplex("where is my box", ComplexRule()), ANSI).plain
    opened = AblatedComplex("where is my box", ComplexRule(), [Piece(("box",))])
    assert "Typing" not in describe_complex(opened, ANSI).plain
    assert (
        "make no triangles" in describe_complex(AblatedComplex("where is my box", ComplexRule(max_dim=1)), ANSI).plain
    )


def test_an_abstention_gives_its_reason_and_keeps_the_guess():
    explanation = explain(Question("hello"))
    content = draw_prediction([RunAnswer("", explanation.prediction)], explanation, 50, ANSI)
    assert words_in(content)[:2] == ["Abstains: confidence below the threshold.", "▸ billing 33 %"]
    assert answer_in_words(explanation.prediction) == "abstains (billing?)"


def test_many_labels_that_apply_together():
    probabilities = {f"intent {number}": number / 149 for number in range(150)}
    prediction = Prediction(text="x", labels=("intent 148", "intent 149"), probabilities=probabilities, confidence=0.4)
    before = msgspec.structs.replace(prediction, probabilities=probabilities | {"intent 148": 0.25})
    explanation = explain(Question("x"), model="tfidf")
    lines = words_in(draw_prediction([RunAnswer("", prediction, before)], explanation, 50, ANSI))
    assert lines[:3] == ["intent 149 100 % ✓", "intent 148 25→99 % ✓", "intent 147 99 %"]
    assert len(lines) == 150
    assert answer_in_words(msgspec.structs.replace(prediction, labels=())) == "no label applies"


def test_an_edit_shows_what_left_and_what_came():
    difference = draw_difference(PARCEL, PARCEL.replace("parcel", "refund"), ANSI)
    assert difference.plain == "… order but the −parcel +refund never came"


def test_the_corpus_graph_goes_from_the_text_to_its_words_and_on_to_theirs():
    lines = words_in(draw_corpus(explain(Question("parcel paid"), model="gowtopgcn").corpus, 76, ANSI))
    assert lines[0] == "topics 1 2 3"
    assert lines[2] == "text ┬─ topic 1 58 % parcel courier late door"
    assert re.fullmatch(r"├─ parcel .50 ── topic \d order 2.50 late .75", lines[3])
    assert [line.split()[:2] for line in lines if "! incoherent" in line] == [["topic", "3"]]
    assert lines[-2:] == [
        "hop 1 text–word +1.40 (+31) text–topic −0.10 (−2)",
        "hop 2 gave nothing: with one layer, only hop 1 reaches the text",
    ]


def test_the_map_reads_from_row_to_column_and_the_mean_is_over_heads():
    attention = token_attention(["[CLS]", "not", "good"], layers=2, heads=2)
    # In layer 1, "not" weighs the tokens as 1/2, 1, 1/2 in head 1, and as 1/3, 1/2, 1 in head 2.
    assert describe_attention(attention, AttentionCursor(0, 1, 1, 2)) == "“not” gives .55 of its attention to “good”."
    assert describe_attention(attention, AttentionCursor(0, -1, 1, 2)) == "“not” gives .40 of its attention to “good”."
    canvas = draw_token_attention(attention, AttentionCursor(0, 1, 0, 0), 30, 10, ANSI)
    [y] = [y for y in range(10) if canvas.line(y).plain.startswith("  not")]
    assert canvas.line(y).plain.rstrip() == "  not ▓▓▓▓██"
    assert canvas.owner(10, y) == AttentionCursor(0, 1, 1, 2)


def test_a_strong_piece_is_listed_with_the_labelled_words_that_it_resembles():
    shape, explanation = AblatedComplex(PARCEL, ComplexRule()), explain(Question(PARCEL))
    matches = shape.strongest_matches(shape.attributions(explanation))
    assert words_in(draw_nearest(shape, matches, explanation, 76, ANSI, 1))[:4] == [
        "parcel delivery .93 The [parcel] never turned up",
        "never→came delivery .71 The parcel [never turned] up",
        "paid billing .64 … still says that it is waiting for a [payment]",
        "whole text delivery .81 The parcel never turned up",
    ]


def test_the_branches_and_their_weights_give_the_prediction():
    explanation = explain(Question(PARCEL))
    console = Console(file=io.StringIO(), width=80)
    console.print(*draw_inspection(AblatedComplex(PARCEL, ComplexRule()), explanation, 80, ANSI))
    assert "complex 69 % · transformer 91 %" in console.file.getvalue()
    assert "geometric mean, weights .60 .40" in console.file.getvalue()


def test_every_occurrence_of_a_word_is_coloured_by_its_effect():
    text = "parcel paid\nfor parcel"
    shape = AblatedComplex(text, ComplexRule())
    marked = mark_effects(Excerpt(shape), shape.attributions(explain(Question(text))).effects, None, ANSI)
    assert marked.plain == "parcel paid↵for parcel"
    styles = [(marked.plain[span.start : span.end], span.style) for span in marked.spans]
    assert styles == [("parcel", "bold green"), ("parcel", "bold green"), ("paid", "red")]
