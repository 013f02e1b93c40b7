import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topotext.engine.preparation.findings import set_aside_findings
from topotext.engine.preparation.step import Preparation
from topotext.engine.records.datasets import Row

ON = Preparation(enabled=True)
REQUEST = "My parcel never came."
WROTE = "On Mon, 3 Mar 2025 at 09:15, Shop <help@example.org> wrote:"
HEADERS = "From: Shop <help@example.org>\nSent: Monday\nSubject: Your order"
FOOTER = "We accept no liability for what this message says."
MAILS = {
    "top-posted": f"{REQUEST}\n\n{WROTE}\n> It has been sent.\n>\n> > Where is it?",
    "bottom-posted": f"{WROTE}\n> It has been sent.\n\n{REQUEST}",
    "wrapped": f"{REQUEST}\n\n{WROTE.removesuffix(' wrote:')}\nwrote:\n> It has been sent.",
    "Polish": f"{REQUEST}\nW dniu 3.03.2025 o 09:15, Sklep <a@example.org> pisze:\n> Wysłano.",
    "Outlook": f"{REQUEST}\n\n-----Original Message-----\n{HEADERS}\n\nIt has been sent.",
    "bare headers": f"{REQUEST}\n\n{HEADERS}\n\nIt has been sent.",
    "dashes": f"{REQUEST}\n-- \nAnn\nthe best way out is through",
    "letter": f"Dear Sir or Madam,\n\n{REQUEST}\n\nKind regards,\n\nAnn Lee\nHead of Sales | Example Ltd",
    "no closing": f"{REQUEST}\n\nAnn Lee\nExample Ltd\n+44 20 7946 0000\n\nSent from my phone",
    "page": "<html><head><title>Mail</title><style>p {}</style></head><body><p>My parcel\nnever&nbsp;<b>came</b>.</p>",
    "blockquote": f"<div>{REQUEST}</div><div>{WROTE.replace('<', '&lt;')}</div><blockquote>Sent.</blockquote>",
    "fragment": f"{REQUEST}<br><br>Thanks,<br>Ann",
    "deep": "<div>" * 5000 + REQUEST + "</div>",
    "undated": f"{REQUEST}\n\nAnn wrote:\n> It has been sent.",
    "XHTML": f"<?xml version='1.0'?><html><body>{REQUEST}</body></html>",
    "only a quotation": f"{WROTE}\n{REQUEST}",
}


def requests(count):
    return [f"something is wrong with order {number}" for number in range(count)]


@pytest.mark.parametrize("name", MAILS)
def test_only_the_request_is_left(name):
    assert ON.apply(MAILS[name]) == REQUEST


@pytest.mark.parametrize(
    "text",
    [
        "How do I centre a <div> in a <p>?",
        "<b>bold</b> has no effect",
        "Is it <br> or <br/>?",
        "1 < 2 &amp; 3 > 2",
        "I want a refund,\n\nplease",
        "Hi,\nCARD LOST",
        "My order has\nRed Shoes,\nBlue Hat",
        "Step 1\n--\nthe real problem is down here",
        "I lost my card\nPlease block it,\nThanks",
        "From: Paris\nTo: Rome\nDate: Monday",
        "It says:\n> No such file",
        "Why?\n>>> 1 / 0",
        "It breaks\n```\n<div>\n> a\n--\n</div>\n```",
        "On Monday I ordered\nand your colleague wrote:\nnothing at all",
        "> all of it\n> is quoted",
        "<p></p>",
    ],
)
def test_what_is_not_mail_is_unchanged(text):
    assert ON.apply(text) == text


def test_a_forwarded_message_is_content():
    marked = f"See below\n\n---------- Forwarded message ---------\n{HEADERS}\n\nNote: {REQUEST}\n\nThanks,\nAnn"
    assert ON.apply(marked) == f"See below\n\nSubject: Your order\n\nNote: {REQUEST}"
    assert REQUEST in ON.apply(f"FW: order\nSee below\n-----Original Message-----\n{HEADERS}\n\n{REQUEST}")


def test_recurring_lines_are_set_aside_and_stored_as_hashes():
    fitted = Preparation.fit(Row(f"Hello Ann{'e' * at},\n{text}\n{FOOTER}") for at, text in enumerate(requests(6)))
    stored = msgspec.json.encode(fitted.as_values())
    assert b"liability" not in stored
    restored = Preparation.stored_in(msgspec.json.decode(stored))
    assert restored.apply(f"Hello Bob,\n{REQUEST}\n{FOOTER.upper()}") == REQUEST
    assert restored.apply(f"{FOOTER}\n{FOOTER}") == f"{FOOTER}\n{FOOTER}"


def test_copies_of_a_text_do_not_make_its_lines_recur():
    assert not Preparation.fit([Row(f"{REQUEST}\n{FOOTER}")] * 9).recurring


def test_a_line_that_predicts_the_label_is_kept():
    templates = {"bug": "Reported through the bug form", "idea": "Suggested through the ideas page"}
    rows = [
        Row(f"{line}\n{text} {name}\n{FOOTER}", (name,)) for name, line in templates.items() for text in requests(4)
    ]
    text = f"{templates['bug']}\n{REQUEST}"
    assert Preparation.fit(rows).apply(f"{text}\n{FOOTER}") == text
    assert Preparation.fit(Row(row.text) for row in rows).apply(f"{text}\n{FOOTER}") == REQUEST


def test_a_templates_line_is_kept_until_enough_labels_show_that_it_says_nothing():
    def fitted(labelled):
        texts = [f"{'### Details' * (at % 4 < 2)}\n{text}\n{FOOTER}" for at, text in enumerate(requests(60))]
        return Preparation.fit(Row(text, ("ab"[at % 2],) if at < labelled else None) for at, text in enumerate(texts))

    text = f"### Details\n{REQUEST}"
    assert [fitted(labelled).apply(f"{text}\n{FOOTER}") for labelled in (8, 60)] == [text, REQUEST]


def test_a_common_request_and_a_forms_answer_are_kept_without_labels():
    common = [Row(f"{REQUEST}\n\nThanks,\nAnn {number}") for number in range(5)]
    forms = [Row(f"Product: {'card' if at % 2 else 'loan'}\n{text}") for at, text in enumerate(requests(8))]
    text = f"Product: card\n{REQUEST}\nit was number 12"
    assert Preparation.fit(common + forms).apply(text) == text


def test_a_recurring_request_above_a_quotation_is_not_lost():
    mails = [f"{REQUEST}\n\n{WROTE}\n> {text}" for text in requests(5)]
    assert Preparation.fit(map(Row, mails)).apply(mails[0]).startswith(REQUEST)


def test_a_subject_stays_first_and_is_not_the_bodys_content():
    fitted = Preparation.fit((Row(f"Help\n{text}") for text in requests(6)), has_subject=True)
    assert fitted.apply(f"Help\n<p>{REQUEST}</p>") == f"Help\n{REQUEST}"
    assert fitted.apply(f"Help\n{WROTE}\n> {REQUEST}") == f"Help\n> {REQUEST}"


def test_switched_off_or_absent_from_a_run_it_changes_nothing():
    text = f"<p>{REQUEST}</p>\n> quoted"
    assert Preparation.stored_in({}).apply(text) == Preparation.fit([Row(text)], enabled=False).apply(text) == text


PARTS = ["", " ", ">", "> a", "--", "Hi,", "Ann Lee", "<p>", "</p>", "<br>", "```", "\ud800", "\0", WROTE, HEADERS]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=8).map("\n".join), st.booleans())
def test_no_text_becomes_blank(text, has_subject):
    assert bool(Preparation(enabled=True, has_subject=has_subject).apply(text).strip()) == bool(text.strip())


def test_the_audit_gives_examples():
    [finding] = set_aside_findings([Row(f"<p>{text}</p><p>{FOOTER}</p>", line=2) for text in requests(5)], False)
    assert "HTML into text in 5" in finding.message
    assert "recurring lines in 5, such as “We accept no liability" in finding.message
    assert set_aside_findings(list(map(Row, requests(5))), False) == []
