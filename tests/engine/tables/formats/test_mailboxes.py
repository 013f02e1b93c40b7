"""Mail, as programs really write and keep it."""

import base64
import csv
import gzip
import mailbox
import shutil
from email.message import EmailMessage
from pathlib import Path

import pytest

from topotext.engine.errors import InputError
from topotext.engine.inference.file_prediction import label_file
from topotext.engine.records.predictions import Prediction
from topotext.engine.settings import ReadOptions
from topotext.engine.splits.audit import audit, with_edits
from topotext.engine.splits.statistics import summarise
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.tables.open_table import open_table
from topotext.engine.tables.spooled_texts import text_spool

BODY = "Der Ofen wird nicht heiß, und die Tür klemmt."
HTML = f"<html><body><p>{BODY}</p></body></html>"
TOP = b"From: ana@example.org\nSubject: Oven\nMessage-ID: <1@example.org>\n"


def message(body=BODY, subject="Oven", number=1, **content):
    mail = EmailMessage()
    mail["From"], mail["Subject"], mail["Message-ID"] = (
        "Ana Núñez <ana@example.org>",
        subject,
        f"<{number}@example.org>",
    )
    mail["Date"] = "Sat, 01 Mar 2025 09:10:00 +0100"
    mail.set_content(body, **content)
    return mail


def with_html(plain):
    mail = message(plain)
    mail.add_alternative(HTML, subtype="html")
    return mail


def with_attachment(mail, *attachment, **about):
    mail.add_attachment(*attachment, **about)
    return mail


def raw(headers, body):
    return TOP + headers + b"\n\n" + body


def mbox(*messages, envelope=b"From ana@example.org Sat Mar  1 09:10:00 2025\n"):
    return b"".join(envelope + bytes(each) + b"\n" for each in messages)


def cells_of(path):
    return [tuple(cells) for _, cells in open_table(Path(path), ReadOptions()).scan()]


BODIES = {
    "plain": (message(), BODY),
    "base64": (message(cte="base64"), BODY),
    "quoted-printable": (message(cte="quoted-printable", charset="iso-8859-1"), BODY),
    "a padded soft break": (
        raw(b"Content-Transfer-Encoding: Quoted-Printable", b"hei= \n=C3=9F =3D\nja"),
        "heiß =\nja",
    ),
    "alternative": (with_html(BODY), BODY),
    "alternative with a stub": (with_html("View this message in a browser."), HTML),
    "alternative with no plain text": (with_html(""), HTML),
    "HTML only": (message(HTML, subtype="html"), HTML),
    "a fragment of HTML": (message("Fish &amp; chips", subtype="html"), "<html>Fish &amp; chips</html>"),
    "a PDF": (with_attachment(with_html(BODY), b"%PDF-", "application", "pdf", filename="a.pdf"), BODY),
    "an attached text": (with_attachment(message(), "a log", filename="log.txt"), BODY),
    "only an attachment": (message(b"%PDF-", maintype="application", subtype="pdf"), ""),
    "a forward of a forward": (
        with_attachment(message("Yours."), with_attachment(message("FYI", "Fwd"), with_html(BODY))),
        f"Yours.\n\nFwd\n\nFYI\n\nOven\n\n{BODY}",
    ),
    "an attached .eml": (
        with_attachment(message("Yours."), bytes(message()), "application", "octet-stream", filename="A.EML"),
        f"Yours.\n\nOven\n\n{BODY}",
    ),
    "no body": (TOP, ""),
    "no charset": (raw(b"X-A: b", BODY.encode()), BODY),
    "no charset, and not UTF-8": (raw(b"X-A: b", BODY.encode("cp1252")), BODY),
    "UTF-8 called Latin-1": (raw(b"Content-Type: text/plain; charset=iso-8859-1", BODY.encode()), BODY),
    "Latin-1 called UTF-8": (raw(b"Content-Type: text/plain; charset=utf-8", BODY.encode("cp1252")), BODY),
    "an unknown charset": (raw(b"Content-Type: text/plain; charset=unknown-8bit", BODY.encode()), BODY),
    "a charset that is no text's": (raw(b"Content-Type: text/plain; charset=hex", b"cafe"), "cafe"),
    "Japanese": (message("届いていません", charset="iso-2022-jp"), "届いていません"),
    "GBK called GB2312": (raw(b"Content-Type: text/plain; charset=gb2312", "退款 镕".encode("gbk")), "退款 镕"),
    "unpadded base64": (raw(b"Content-Transfer-Encoding: BASE64 ", base64.b64encode(b"cold").rstrip(b"=")), "cold"),
    "flowed": (
        raw(b"Content-Type: text/plain; format=flowed", b"The oven \nis cold.\n From May.\n> Is it \n> on?\n-- \nAna"),
        "The oven is cold.\nFrom May.\n> Is it on?\n-- \nAna",
    ),
    "a missing boundary": (raw(b"Content-Type: multipart/mixed; boundary=x", BODY.encode()), BODY),
    "cut short": (raw(b"Content-Type: multipart/mixed; boundary=x", b"--x\n\n" + BODY.encode()), BODY),
    "Windows line ends": (bytes(with_html(BODY)).replace(b"\n", b"\r\n"), BODY),
}


@pytest.mark.parametrize("kind", BODIES)
def test_the_body_is_what_a_mail_program_shows(file, kind):
    mail, body = BODIES[kind]
    for path in (file("a.eml", bytes(mail)), file("a.mbox", mbox(mail))):
        assert [cells[3:] for cells in cells_of(path)] == [("Oven", body)]


@pytest.mark.parametrize(
    "subject",
    [
        b"=?UTF-8?B?VMO8ciBrbGVtbXQ=?=",
        b"=?iso-8859-1?q?T=FCr?= klemmt",
        b"=?utf-8?q?T=C3?=\n =?utf-8?q?=BCr_klemmt?=",
        b"=?x-unknown?q?T=C3=BCr?=\n\tklemmt",
        "Tür klemmt".encode(),
    ],
)
def test_an_encoded_header(file, subject):
    assert cells_of(file("a.eml", b"SUBJECT: " + subject + b"\n\ncold"))[0][3] == "Tür klemmt"


def test_the_columns_and_the_default_text(file):
    path = file("a.eml", bytes(message()))
    assert cells_of(path) == [
        ("1@example.org", "2025-03-01 09:10:00+01:00", "Ana Núñez <ana@example.org>", "Oven", BODY)
    ]
    dataset = load_dataset(path)
    assert [(row.id, row.text, row.labels) for row in dataset.rows] == [("1@example.org", f"Oven\n{BODY}", None)]


def test_a_message_with_no_id_gets_the_same_one_in_a_later_export(file):
    first, second = b"Subject: a\nDate: soon\n\ncold\n", b"Subject: a\n\nlate\n"
    earlier, later = cells_of(file("a.mbox", mbox(first))), cells_of(file("b.mbox", mbox(second, first)))
    assert (earlier[0], later[0][1], later[1][1]) == (later[1], "", "soon")
    assert later[0][0] != later[1][0]


UNESCAPED = "From Monday 9:30 on\nNote: it is cold.\n\nFrom Ana\nTel: 555"
THREE = [message(f"Text {n}\n\n{UNESCAPED}\n>From May", number=n) for n in range(3)]
MAILBOXES = {
    "a.mbox": mbox(*THREE),
    "A.MBOX": mbox(*THREE).replace(b"\n", b"\r\n"),
    "mac.mbx": mbox(*THREE).replace(b"\n", b"\r"),
    "a.mbox.gz": gzip.compress(mbox(*THREE)),
    "Inbox": mbox(*THREE, envelope=b"From - Sat Mar 01 09:10:00 2025\nX-Mozilla-Status: 0001\n"),
    "All mail": mbox(*THREE, envelope=b"From 1825@xxx Sat Mar 01 09:10:00 +0000 2025\nX-GM-THRID: 1825\n"),
    "bare.mbox": mbox(*THREE, envelope=b"From -\n"),
    "marked.txt": b"\xef\xbb\xbf\n" + mbox(*THREE),
}


@pytest.mark.parametrize("name", MAILBOXES)
def test_a_from_line_in_a_body_starts_no_message(file, name):
    bodies = [cells[4] for cells in cells_of(file(name, MAILBOXES[name]))]
    assert bodies == [f"Text {n}\n\n{UNESCAPED}\nFrom May" for n in range(3)]


def test_lines_that_start_like_mail_stay_lines(file):
    lines = ["From Monday 9:30 the oven is cold", "Note: it is new", "From: Ana"]
    assert [row.text for row in load_dataset(file("a.txt", "\n".join(lines))).rows] == lines


def as_files(root, label, number, mail):
    (root / label).mkdir(exist_ok=True)
    (root / label / f"{number}.EML").write_bytes(bytes(mail))


def as_mboxes(root, label, number, mail):
    with (root / label).open("ab") as box:
        box.write(mbox(mail))
    (root / f"{label}.msf").write_text("an index")


def as_maildirs(root, label, number, mail):
    mailbox.Maildir(root / label).add(mail)


def as_one_maildir(root, label, number, mail):
    mailbox.Maildir(root / "Maildir").add_folder(label).add(mail)


@pytest.mark.parametrize("store", [as_files, as_mboxes, as_maildirs, as_one_maildir])
def test_folders_are_labels_where_there_are_several(tmp_path, store):
    (root := tmp_path / "mail").mkdir()
    labels = ["bill", "bill", "repair"]
    for number, label in enumerate(labels):
        store(root, label, number, message(number=number))
        for path in (str(root), shutil.make_archive(str(tmp_path / "all"), "zip", tmp_path, "mail")):
            dataset = load_dataset(path)
            expected = [(each,) if number == 2 else None for each in labels[: number + 1]]
            assert [row.labels for row in sorted(dataset.rows, key=lambda row: row.id)] == expected
            assert not dataset.findings


def test_predictions_keep_each_messages_columns(file, tmp_path):
    def classify(chunks):
        return (
            [Prediction(text=text, label="a", probabilities={}, confidence=1.0) for text in each] for each in chunks
        )

    path = file("a.mbox", mbox(*THREE))
    answers = list(label_file(path, out := tmp_path / "out.csv", ReadOptions(), classify, ("text",)))
    assert answers[0].text.startswith("Oven\nText 0")
    with out.open(newline="", encoding="utf-8") as written:
        header, *rows = (tuple(cells[:5]) for cells in csv.reader(written))
    assert (header, rows) == (("id", "date", "sender", "subject", "body"), cells_of(path))


@pytest.mark.parametrize(
    ("name", "content", "error"),
    [
        ("a.mbox", b"", "Empty file"),
        ("a.eml", b"", "Empty file"),
        ("a.pst", b"!BDN\0", "Outlook"),
        ("a.msg", b"\xd0\xcf\x11\xe0", "Outlook"),
    ],
)
def test_what_cannot_be_read_is_named(file, name, content, error):
    with pytest.raises(InputError, match=error):
        load_dataset(file(name, content))


def test_the_audit_is_the_same_with_long_texts_kept_in_a_file(topotext, tmp_path):
    (root := tmp_path / "mail").mkdir()
    for number in range(12):
        body = f"Hello,\n{BODY * (number % 8)}\nThanks,\nAna"
        as_mboxes(root, ["bill", "Bill ", "repair"][number % 3], number, message(body, number=number))
    assert topotext("labels", "set", root, "other", "--row", 3).code == 0
    held = with_edits(load_dataset(str(root)))
    with text_spool() as spool:
        spooled = with_edits(load_dataset(str(root), spool=spool))
        assert spool.tell() > 1_000
        assert [(row.text, row.labels) for row in spooled.rows] == [(row.text, row.labels) for row in held.rows]
        assert (audit(spooled), summarise(spooled)) == (audit(held), summarise(held))
