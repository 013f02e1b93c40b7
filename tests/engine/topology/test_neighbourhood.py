from itertools import chain

from hypothesis import given, settings
from hypothesis import strategies as st

from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.topology.ablation import AblatedComplex
from topotext.engine.topology.complex import build_complex
from topotext.engine.topology.neighbourhood import Neighbourhood

THRILLER = "a thriller without a lot of thrills ."
texts = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=14).map(" ".join)
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def test_a_case_worked_on_paper():
    around = Neighbourhood(build_complex(THRILLER))
    assert set(around.faces((0, 1, 2))) == {(0, 1), (1, 2), (2, 0), (0,), (1,), (2,)}
    assert set(around.cofaces((0,))) == {(0, 1), (2, 0), (0, 3), (0, 0), (0, 1, 2)}
    assert around.cofaces((0, 3)) == []
    assert around.neighbours((0,)) == [(1,), (2,), (3,)]
    assert set(around.neighbours((3, 4))) == {(0, 3), (4, 5), (3, 3), (4, 4)}
    assert around.is_cycle((0, 1, 2))
    assert not Neighbourhood(build_complex("a b c", ComplexRule(window=3))).is_cycle((0, 1, 2))
    assert around.find(Piece(("without", "a", "thriller"))) == [(0, 1, 2)]
    assert around.find(Piece(("thriller", "a"))) == []


@seeded
@given(texts, st.integers(2, 4))
def test_faces_and_cofaces_agree(text, window):
    around = Neighbourhood(build_complex(text, ComplexRule(window)))
    everything = list(chain(*around.by_dimension))
    assert {(face, whole) for whole in everything for face in around.faces(whole)} == {
        (face, whole) for face in everything for whole in around.cofaces(face)
    }
    assert all(one in around.neighbours(other) for one in everything for other in around.neighbours(one))


@seeded
@given(texts)
def test_typing_the_suggested_word_closes_a_triangle(text):
    around = Neighbourhood(build_complex(text))
    closing = [
        word.text
        for word in around.shape.words
        if len(build_complex(f"{text} {word.text}").triangles) > len(around.triangles)
    ]
    path = around.closed_by_typing()
    assert around.piece(path).words[-1] in closing if path else not closing


def test_a_word_that_is_off_keeps_its_place_and_its_neighbours_meet():
    shape = AblatedComplex(THRILLER, ComplexRule(), [Piece(("without",)), Piece(("absent",))])
    assert [word.text for word in shape.shape.words][:4] == ["a", "thriller", "without", "lot"]
    assert shape.off == {(2,): Piece(("without",))}
    assert shape.removed == {(2,), (1, 2), (2, 0), (2, 2), (0, 1, 2)}
    assert shape.added == {(1, 0)}
    assert shape.remaining == build_complex("a thriller a lot of thrills .")


def test_values_find_their_pieces_in_the_whole_complex():
    shape = AblatedComplex("x a b a b", ComplexRule(), [Piece(("x",))])
    explained = build_complex("a b a b")
    explained.words[1].effect, explained.words[1].log_odds = 0.3, 1.4
    for edge in explained.edges:
        edge.attention = 0.2
    attention, effects, _ = shape.attributions(explained)
    assert effects == {(2,): (0.3, 1.4)}
    assert attention == {(1, 2): 0.4, (2, 1): 0.2, (1, 1): 0.2, (2, 2): 0.2}


def test_occurrences_that_are_words_of_their_own_keep_their_own_values():
    rule = ComplexRule(merge_repeats=False)
    explained = build_complex("a b a", rule)
    for word, attention in zip(explained.words, (0.1, 0.2, 0.7), strict=True):
        word.attention = attention
    assert AblatedComplex("a b a", rule).attributions(explained).attention == {(0,): 0.1, (1,): 0.2, (2,): 0.7}
    assert set(AblatedComplex("a b a", rule, [Piece(("a",))]).off) == {(0,), (2,)}
