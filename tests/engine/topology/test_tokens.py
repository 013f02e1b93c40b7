import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topotext.engine.topology.tokens import tokens_of, without_words, words_of

quick = settings(derandomize=True, max_examples=150, deadline=None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't re-send #Order 12, OK?", ["don't", "re-send", "#order", "12", ",", "ok", "?"]),
        ("don’t", ["don't"]),
        ("cafe\u0301 CAFÉ", ["café", "café"]),
        ("मेरा डिब्बा टूटा", ["मेरा", "डिब्बा", "टूटा"]),
        ("👩‍👩‍👧🇫🇷👍🏽", ["👩‍👩‍👧", "🇫🇷", "👍🏽"]),
        ("パスワードを忘れた", ["パスワード", "を", "忘", "れた"]),
        ("我的包裹", ["我", "的", "包", "裹"]),
        (" \n\u3000", []),
    ],
)
def test_words(text, words):
    assert words_of(text) == words


@quick
@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_follows_the_papers_pattern_by_either_path(text):
    expected = re.findall(r"#?\w+(?:['’-]\w+)*|[^\w\s]", text.lower())
    assert words_of(text) == expected
    assert words_of(text + " é") == [*expected, "é"]


@quick
@given(st.text())
def test_spans_run_in_order_and_leave_out_only_white_space(text):
    position = 0
    for token in tokens_of(text):
        assert position <= token.start < token.end
        assert not text[position : token.start].strip()
        position = token.end
    assert not text[position:].strip()
    assert words_of(text) == [token.word for token in tokens_of(text)]


@pytest.mark.parametrize(
    ("text", "word", "left"),
    [("The box and the lid", "the", "box and lid"), ("late,again", ",", "late again"), ("not now.", "now", "not .")],
)
def test_removing_a_word_takes_every_occurrence_and_joins_nothing(text, word, left):
    assert without_words(text, {word}) == left
