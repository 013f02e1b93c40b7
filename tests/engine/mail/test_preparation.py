import random
import string

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topotext.engine.mail.findings import set_aside_findings
from topotext.engine.mail.parts import MESSAGE_WEIGHT, NOTE_WEIGHT, Part
from topotext.engine.mail.preparation import Preparation
from topotext.engine.mail.weights import weights_without_labels, with_notes_weighed
from topotext.engine.records.datasets import Row

ON = Preparation(enabled=True)
REQUEST = "My parcel never came."
WROTE = "On Mon, 3 Mar 2025 at 09:15, Shop <help@example.org> wrote:"
HEADERS = "From: Shop <help@example.org>\nSent: Monday\nSubject: Your order"
UNLISTED_HEADERS = "Kimden: Shop <help@example.org>\nTarih: 3 Mart 2025 09:15\nKime: Ann\nKonu: Sipariş"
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
    "indented": f"<div>Hello</div><blockquote>{REQUEST}</blockquote>",
    "fragment": f"{REQUEST}<br><br>Thanks,<br>Ann",
    "deep": "<div>" * 5000 + REQUEST + "</div>",
    "undated": f"{REQUEST}\n\nAnn wrote:\n> It has been sent.",
    "XHTML": f"<?xml version='1.0'?><html><body>{REQUEST}</body></html>",
    "wrapped thrice": f"{REQUEST}\n\nOn 3 Mar 2025, at 09:15, Shop\n<help@example.org>\nwrote:\n\n> It has been sent.",
    "sender above": f"{REQUEST}\n\nLaden <a@example.org> schrieb am 3.\nMai 2025 um 09:15 Uhr:\n\n> Verschickt.",
    "ruled": f"{REQUEST}\n\n---- On Mon, 03 Mar 2025 09:15:00 +0000 help@example.org wrote ----\n\nIt has been sent.",
    "no-break space": f"{REQUEST}\nDe\xa0: A <a@example.org>\nEnvoyé\xa0: lundi\nObjet\xa0: Colis\n\nIl est parti.",
    "unlisted language": f"Sveiki,\n\n{REQUEST}\n\nAr cieņu,\nAnna Ozola",
    "cited": f'<div>{REQUEST}</div><blockquote type="cite">It has been sent.</blockquote>',
    "date last": f"{REQUEST}\n\nShop/UK wrote on 03/03/2025 09:15:02:\n\nIt has been sent.",
    "unlisted headers": f"{REQUEST}\n\n{UNLISTED_HEADERS}\n\nGönderildi.",
    "ruled and uncased": f"{REQUEST}\n---原件---\n由：<a@b.org>\n时间：2025年 9:15\n至：安\n主题：单\n已发",
    "vowel signs": f"{REQUEST}\nप्रेषक: A <a@b.org>\n\u200fतारीख: 3.3.2025 9:15\nप्रति: B\nविषय: नमस्ते\n\nSent.",
    "a further header": f"{REQUEST}\n\n{HEADERS}\nImportance: High\n\nIt has been sent.",
    "carriage returns": f"Hi,\r{REQUEST}\r\r{WROTE}\r> It has been sent.",
    "only thanks": f"Thanks,\nAnn Lee\nHead of Sales\nTel: 020 7946 0000\n\n{WROTE}\n> {REQUEST}",
    "only thanks and dashes": f"Thanks!\n-- \nAnn\nthe best way out is through\n\n{WROTE}\n> {REQUEST}",
    "only a quotation": f"{WROTE}\n{REQUEST}",
}


def requests(count):
    return [f"something is wrong with the {'x' * (number + 1)}" for number in range(count)]


@pytest.mark.parametrize("name", MAILS)
def test_only_the_request_has_full_weight(name):
    assert ON.main_text(MAILS[name]) == REQUEST


@pytest.mark.parametrize(
    "text",
    [
        "How do I centre a <div> in a <p>?",
        "<b>bold</b> has no effect",
        "Is it <br> or <br/>?",
        "1 < 2 &amp; 3 > 2",
        "I want a refund,\n\nplease",
        "The parcel came today.\nHowever,\nLID IS CRACKED",
        "At 10:30 I got this from robot@example.org:\nYour card is blocked.\nUnblock it.",
        "Comment added 2025-03-03 10:14 by ann@example.org:\nThe lid is cracked.",
        "On 3 March 2025 your colleague wrote:\nwe will look into it\nNothing has happened.",
        "My order has\nRed Shoes,\nBlue Hat",
        "Step 1\n--\nthe real problem is down here",
        "I lost my card\nPlease block it,\nToday",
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
    assert ON.main_text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        f"Your turn.\n\n---------- Forwarded message ---------\n{HEADERS}\n\n{REQUEST}",
        f"Your turn.\n\n----- Forwarded message from a@example.org -----\n{HEADERS}\n\n{REQUEST}",
        f"[EXT] FW: order\nYour turn.\n\n{HEADERS}\n\nAnd again.\n\n{HEADERS}\n\n{REQUEST}",
        f"Fwd: order\nYour turn.\n\n{WROTE}\n> {REQUEST}",
        f"Hi Bo,\nany news on this?\n\nThanks,\nAnn\n\n{WROTE}\n> {REQUEST}",
        f"The login works again.\n\nRegards,\nAnn\nP.S. {REQUEST}",
        f"The login works again.\n--\nOrder 17\n--\n{REQUEST}",
        f"Posted on the website.\n\nFrom: Ann <ann@example.org>\nSubject: Contact\n\n{REQUEST}",
        f"Posted on the website.\n\n{HEADERS}\nPhone: 0123\nMessage: {REQUEST}",
        f"Posted on the website.\n\n{UNLISTED_HEADERS}\nMesaj: {REQUEST}",
        f"Hello<br>the total is wrong when price<limit. {REQUEST}<br>thanks",
        f"<div>My <title> is gone.</div><div>{REQUEST}</div>",
    ],
)
def test_a_request_keeps_its_weight(text):
    assert REQUEST in ON.main_text(text)


def test_a_code_fence_inside_a_page_does_not_keep_its_markup():
    assert ON.main_text("<html><p>```</p><p>Error 5</p></html>") == "```\n\nError 5"


def test_each_message_is_a_part_that_starts_with_the_subject():
    text = f"Late\nHi,\n{REQUEST}\n\n{WROTE}\n> It has been sent.\n> {WROTE}\n> > Two lamps, please."
    own, latest, oldest, boilerplate = Preparation(enabled=True, has_subject=True).parts(text)
    assert [own.text, latest.text, oldest.text] == [
        f"Late\n{REQUEST}",
        "Late\nIt has been sent.",
        "Late\nTwo lamps, please.",
    ]
    assert 1 == own.weight > latest.weight > oldest.weight > boilerplate.weight > 0
    assert text[slice(*oldest.span_in_ticket((5, 14)))] == "Two lamps"


def test_a_note_outweighs_what_it_forwards_only_if_it_has_content():
    forward = f"\n\n---------- Forwarded message ---------\n{HEADERS}\n\nHere is your receipt."
    whole, note, message, _ = ON.parts(REQUEST + forward)
    assert note.text == REQUEST
    assert note.weight > whole.weight + message.weight
    _, note, message, _ = ON.parts("One for you." + forward)
    assert note.weight == message.weight


def test_a_note_in_which_the_model_finds_no_label_loses_its_lead():
    parts = [Part("both"), Part("note", NOTE_WEIGHT), Part("request", MESSAGE_WEIGHT)]
    probabilities = np.array([[0.5, 0.5], [0.99, 0.01], [0.5, 0.5], [0.5, 0.5], [0.55, 0.45], [0.5, 0.5]])
    sure, unsure = with_notes_weighed([parts, parts], probabilities, multi_label=False)
    assert sure[1].weight > 1 + MESSAGE_WEIGHT > MESSAGE_WEIGHT > unsure[1].weight
    assert sure[::2] == unsure[::2] == parts[::2]


def test_without_labels_a_cover_note_takes_the_whole_text_down_with_it():
    texts = [[Part("both"), Part("note", NOTE_WEIGHT), Part("request", MESSAGE_WEIGHT)], [Part("other")]]
    vectors = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]], np.float32)
    like_note, _ = weights_without_labels(texts, vectors, lambda _: np.float32([[1, 0, z / 10] for z in range(5)]))
    assert like_note.argmax() == 2
    unlike, _ = weights_without_labels(texts, vectors, lambda _: np.float32([[-1, -1, 0]] * 5))
    assert unlike[0] > unlike[1] == unlike[2]


def test_recurring_lines_weigh_less_and_are_stored_as_hashes():
    fitted = Preparation.fit(Row(f"{text}\n{FOOTER}") for text in requests(6))
    stored = msgspec.json.encode(fitted.as_values())
    assert b"liability" not in stored
    restored = Preparation.stored_in(msgspec.json.decode(stored))
    assert restored.main_text(f"Hello Bob,\n{REQUEST}\n{FOOTER.upper()}") == REQUEST
    assert restored.main_text(f"{FOOTER}\n{FOOTER}") == f"{FOOTER}\n{FOOTER}"


def test_a_long_recurring_line_above_the_content_weighs_less_only_if_it_is_a_notice():
    warning = "WARNING: This mail is from outside the company. Do not click links unless you trust the sender."
    demand = "I hereby cancel my subscription with effect from the next possible date."
    texts = [f"{top}\n{text}" for top in (warning, demand) for text in requests(4)]
    fitted = Preparation.fit(map(Row, texts))
    assert fitted.main_text(f"{warning}\n{REQUEST}") == REQUEST
    assert fitted.main_text(f"{demand}\n{REQUEST}").startswith(demand)


def test_copies_of_a_text_do_not_make_its_lines_recur():
    assert not Preparation.fit([Row(f"{REQUEST}\n{FOOTER}")] * 9).recurring


def test_a_request_that_many_replies_quote_does_not_recur_but_a_footer_below_many_quotations_does():
    thread = [f"{text}\n\n{WROTE}\n> {REQUEST}\n> {FOOTER}" for text in requests(4)]
    others = [f"Any news?\n\n{WROTE}\n> {text}\n> {FOOTER}" for text in requests(3)]
    fitted = Preparation.fit(map(Row, thread + others + requests(5)))
    assert fitted.main_text(f"{REQUEST}\n\n{WROTE}\n> It has been sent.") == REQUEST
    assert (
        fitted.main_text(f"Any news?\n\n{WROTE}\n> The lid is cracked.\n> {FOOTER}")
        == "Any news?\n\nThe lid is cracked."
    )


def test_a_kind_of_line_that_predicts_the_label_keeps_its_weight():
    def rows(label_of):
        desks = ["Billing", "Parcels"] * 10
        pairs = enumerate(zip(requests(20), desks, strict=True))
        return [Row(f"{text}\n\nRegards,\nAnn, {desk}", (label_of(at),)) for at, (text, desk) in pairs]

    assert Preparation.fit(rows(lambda at: "ab"[at % 2])).informative == {"signature"}
    assert not Preparation.fit(rows(lambda at: "ab"[at // 2 % 2])).informative


def test_greetings_that_are_drawn_at_random_do_not_keep_their_weight():
    def informative(seed):
        draw, words = random.Random(seed), [f"x{letter}" for letter in string.ascii_lowercase]
        texts = [f"Hi {draw.choice(words).title()}y,\n{' '.join(draw.sample(words, 2))}" for _ in range(30)]
        return Preparation.fit(Row(text, ("abc"[at % 3],)) for at, text in enumerate(texts)).informative

    assert not any(map(informative, range(100, 160)))


def test_a_recurring_request_above_a_number_keeps_its_weight_without_labels():
    texts = [f"{request}\nOrder {number}" for request in (REQUEST, "I want a refund.") for number in range(5)]
    fitted = Preparation.fit(map(Row, texts))
    assert list(map(fitted.main_text, texts)) == texts


def test_a_common_request_and_a_forms_answer_are_kept_without_labels():
    common = [Row(f"{REQUEST}\n\nThanks,\nAnn {number}") for number in range(5)]
    forms = [Row(f"Product: {'card' if at % 2 else 'loan'}\n{text}") for at, text in enumerate(requests(8))]
    text = f"Product: card\n{REQUEST}\nit was number 12"
    assert Preparation.fit(common + forms).main_text(text) == text


def test_a_recurring_request_above_a_quotation_is_not_lost():
    mails = [f"{REQUEST}\n\n{WROTE}\n> {text}" for text in requests(5)]
    assert Preparation.fit(map(Row, mails + requests(5))).main_text(mails[0]).startswith(REQUEST)


def test_a_subject_stays_first_and_is_not_the_bodys_content():
    fitted = Preparation.fit((Row(f"Help\n{text}") for text in requests(6)), has_subject=True)
    assert fitted.main_text(f"Help\n<p>{REQUEST}</p>") == f"Help\n{REQUEST}"
    assert fitted.main_text(f"Help\n{WROTE}\n> {REQUEST}") == f"Help\n{REQUEST}"


def test_a_request_with_no_subject_above_it_is_not_taken_for_one():
    with_subjects = Preparation(enabled=True, has_subject=True)
    below = f"\n\nRegards,\nAnn Lee\nwww.example.org\n\n{WROTE}\n> It has been sent."
    assert with_subjects.main_text(REQUEST + below) == REQUEST
    assert "It has been sent." in with_subjects.main_text(f"Re: {REQUEST}\n{WROTE}\n> It has been sent.")
    assert "It has been sent." in with_subjects.main_text(f"{REQUEST}\nAny news?{below}")


def test_switched_off_or_absent_from_a_run_it_changes_nothing():
    text = f"<p>{REQUEST}</p>\n> quoted"
    assert (
        Preparation.stored_in({}).main_text(text) == Preparation.fit([Row(text)], enabled=False).main_text(text) == text
    )


PARTS = ["", " ", ">", "> a", "--", "Hi,", "Ann Lee", "<p>", "</p>", "<br>", "```", "\ud800", "\0", WROTE, HEADERS]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=8).map("\n".join), st.booleans())
def test_every_line_is_in_a_part_and_no_text_becomes_blank(text, has_subject):
    preparation = Preparation(enabled=True, has_subject=has_subject)
    assert bool(preparation.main_text(text).strip()) == bool(text.strip())
    if text.strip():
        given = [line.strip("> ") for part in preparation.parts(text) for line in part.text.split("\n")]
        assert given
        assert {line.text.strip("> ") for line in preparation.ticket(text).lines} - {""} <= set(given)


def test_the_audit_gives_examples():
    [finding] = set_aside_findings([Row(f"<p>{text}</p><p>{FOOTER}</p>", line=2) for text in requests(5)], False)
    assert "HTML into text in 5" in finding.message
    assert "recurring lines in 5, such as “We accept no liability" in finding.message
    assert set_aside_findings(list(map(Row, requests(5))), False) == []
