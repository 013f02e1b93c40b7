import pytest

from topotext.app.drawing.attention import leading_sentences, sentence_lines
from topotext.app.drawing.label_screen import label_name
from topotext.app.drawing.palette import ANSI
from topotext.app.drawing.ticket import draw_ticket, preview
from topotext.engine.records.complexes import ComplexRule
from topotext.engine.records.explanations import Explanation, Sentence
from topotext.engine.records.tickets import Line, Ticket
from topotext.engine.topology.complex import build_complex

SIGNATURE = [Line("Thanks,", "signature"), Line("Ann", "signature"), Line("Example Ltd", "signature")]
LINES = [Line("Order 7"), Line("Hi,", "greeting"), Line("I hope you are well. It never came."), Line(""), *SIGNATURE]
TICKET = Ticket(LINES, has_subject=True, marked=(33, 47))


def styled(lines, style):
    return [line.plain[span.start : span.end] for line in lines for span in line.spans if style in str(span.style)]


def test_a_ticket_has_its_subject_columns_line_breaks_and_marked_sentence():
    lines = draw_ticket(TICKET, {"id": "7", "from": "[b]\x1b"}, 60, 9, ANSI).lines
    assert [line.plain for line in lines] == ["Order 7", "id 7 · from [b]␛", *(line.text for line in LINES[1:])]
    assert styled(lines, "underline") == ["It never came."]


def test_what_weighs_less_is_folded_only_where_room_is_short():
    assert draw_ticket(TICKET, {}, 60, 5, ANSI).lines[-1].plain == "▸ signature · 3 lines"
    assert draw_ticket(TICKET, {}, 60, 5, ANSI, scroll=9, unfold=True).lines[-1].plain == "Example Ltd"


@pytest.mark.parametrize("height", [1, 2, 3, 8])
def test_a_marked_sentence_far_down_is_brought_into_view(height):
    before = "This is small talk. " * 60
    ticket = Ticket([Line(f"{before}Lost.{' More talk.' * 40}")], marked=(len(before), len(before) + 5))
    lines = draw_ticket(ticket, {}, 40, height, ANSI).lines
    assert (len(lines), styled(lines, "underline")) == (height, ["Lost."])
    assert max(line.cell_len for line in lines) <= 40


def test_sentences_show_their_shares_and_their_strongest_words():
    explanation = Explanation.of(build_complex("Hello there. I was charged twice. Bye.", ComplexRule()))
    spans = {(0, 12): 0.15, (13, 33): 0.8, (34, 38): 0.05}
    explanation.sentences = [Sentence(explanation.text[slice(*span)], span, share) for span, share in spans.items()]
    for word in explanation.words:
        word.attention = {"charged": 0.5, "twice": 0.2}.get(word.text, 0.05)
    lines = [sentence_lines(explanation, each, 60, ANSI)[0] for each in leading_sentences(explanation, 2)]
    assert [line.plain for line in lines] == [" 15 % ━╸         Hello there.", " 80 % ━━━━━━━━   I was charged twice."]
    assert (styled(lines, "underline"), styled(lines, "bold underline")) == (["charged", "twice"], ["charged"])


def test_a_label_that_must_be_cut_keeps_its_child():
    assert [label_name("billing > refund", width, ANSI).plain for width in (16, 13, 7)] == [
        "billing > refund",
        "bil… > refund",
        "refund",
    ]


def test_a_list_shows_the_request_before_a_gateways_warning():
    warning = "External sender: do not click links or open attachments."
    assert preview(f"{warning}\n\nThe lid is cracked.") == f"The lid is cracked.\n{warning}"
