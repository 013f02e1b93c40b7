import re

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.app.drawing.test_inspection import WORDS, words_in
from tests.engine.models.message_passing.test_trace import traced
from topotext.app.drawing.layers import draw_layer, message_shares
from topotext.app.drawing.palette import ANSI
from topotext.app.drawing.two_views import draw_two_views
from topotext.engine.records.complexes import ComplexRule, Piece
from topotext.engine.records.layers import Layers, Message, Rival, TwoViews, Update
from topotext.engine.topology.ablation import AblatedComplex


def test_messages_are_named_by_the_whole_texts_words_when_one_is_switched_off():
    shape = AblatedComplex("so not good not", ComplexRule(), [Piece(("so",))])
    messages = [Message((1,), (1, 0), "backward", 2, 6.0), Message((0,), (0, 0), "self", 1, 3.0)]
    layers = Layers(["not", "good"], [[Update((0,), None, messages, 2, 10.0, 0.34)]])
    content = draw_layer(shape, layers, 0, (1,), 76, ANSI)
    assert [re.sub("[█░]+ ", "", line) for line in words_in(content)[1:]] == [
        "good ×2 good→not back 6.0 60 % ─┬▶ sum",
        "itself not ↺ 3.0 30 % ─┤",
        "2 more 1.0 10 % ─╯",
        "GRU let in 34 %, kept 66 % of the old state",
    ]
    assert message_shares(shape, layers, 0, (1,)) == {(2, 1): 0.6, (1, 1): 0.3}
    assert content.keys == [(2,), None, None]
    assert "switched off" in " ".join(words_in(draw_layer(shape, layers, 0, (0,), 76, ANSI)))


def test_the_text_itself_stands_at_its_rank():
    rivals = [Rival("late parcel", ("delivery",), 0.8), Rival("my card", ("billing",), 0.4)]
    for rank, ordinal, order in ((2, "2nd", ["1", "2", "3"]), (112, "112th", ["1", "2", "112"])):
        head, *rows, _ = words_in(draw_two_views(TwoViews(0.5, rank, 128, 0.1, rivals), 76, ANSI))
        assert head == f"Cosine 0.50. Its own partner is {ordinal} of 128."
        assert [row.split()[0] for row in rows] == order
        assert f"{rank} 0.50 ◀ this text" in rows


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(st.lists(st.sampled_from([word for word in WORDS if word.strip()]), min_size=1, max_size=6), st.integers(1, 150))
def test_they_fit_any_width_and_hold_no_control_character(words, width):
    text = " ".join(words * 2)
    shape = AblatedComplex(text, ComplexRule())
    layers = Layers([word.text for word in shape.shape.words], traced(text, edge_words=True)[0])
    contents = [draw_layer(shape, layers, 0, piece, width, ANSI) for pieces in shape.by_dimension for piece in pieces]
    contents.append(draw_two_views(TwoViews(-0.5, 9, 20, 0.1, [Rival(text, (text,), 0.3)]), width, ANSI))
    for line in (line.plain for content in contents for line in content.lines()):
        assert cell_len(line) <= width
        assert not re.search("[\x00-\x1f]", line)
