import pytest

from topotext.engine.topology.segments import has_few_sentences, sentence_spans


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Hello, hope you are well. I was charged twice. Kind regards", 3),
        ("Ask Dr. Lee, e.g. about version 1.2 of it.", 1),
        ("This line was wrapped\nby a mail program\n\nThanks", 2),
        ("我要退款。什么时候到账？", 2),
        ("great stuff! :)", 1),
        ("---\n\n", 0),
    ],
)
def test_sentences_are_cut_at_closing_marks_and_line_ends(text, sentences):
    assert len(sentence_spans(text)) == sentences
    assert has_few_sentences(text, 9) and not has_few_sentences(text, sentences - 1)


@pytest.mark.parametrize("text", ["word " * 500, "x" * 2000])
def test_a_text_with_no_marks_is_cut_into_pieces_that_lose_nothing(text):
    pieces = [text[start:end] for start, end in sentence_spans(text)]
    assert max(map(len, pieces)) <= 320
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
