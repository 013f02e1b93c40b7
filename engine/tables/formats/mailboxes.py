"""Mail: files of one message (.eml, a Maildir's, Apple's .emlx) and of many (mbox)."""

import codecs
import mailbox
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from io import BytesIO
from itertools import chain, groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, Literal, NamedTuple

from topotext.engine import limits
from topotext.engine.records.datasets import Finding
from topotext.engine.tables.decoding import BLOCK, encoding_of, open_bytes, text_of
from topotext.engine.tables.findings import about_rows
from topotext.engine.tables.formats.mail_messages import HEADER_LINE, Mail, read_message
from topotext.engine.tables.table import HEAD_CHARACTERS, HEAD_ROWS, Record, Table

Kind = Literal["message", "mbox", "text"]

MBOX_SUFFIXES = (".mbox", ".mbx")
_MESSAGE_SUFFIXES = (".eml", ".emlx")
_ENVELOPE = re.compile(rb"From .* \d\d?:\d\d:\d\d")
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.MULTILINE)
_EMLX_LENGTH = re.compile(rb"\d+ *\n")
_TRANSPORT_HEADERS = {b"message-id", b"received", b"return-path", b"mime-version", b"delivered-to"}
_USUAL_HEADERS = {b"from", b"to", b"subject", b"date", *_TRANSPORT_HEADERS}
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_START_BYTES = 1 << 16


class MailFile(NamedTuple):
    path: Path
    kind: Kind
    """A `text` is a plain file among mail, and is read as a body."""
    further_cells: tuple[str, ...] = ()


def mail_kind(path: Path) -> Kind | None:
    """By its name, or else by headers that only a mail program writes."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    start = next(_blocks_of(path, _START_BYTES), b"").lstrip()
    if not start:
        return None
    is_mbox = _starts_a_message(start)
    if suffix in (*_MESSAGE_SUFFIXES, *MBOX_SUFFIXES):
        return "mbox" if is_mbox or suffix in MBOX_SUFFIXES else "message"
    names = _header_names(start.partition(b"\n")[2] if is_mbox else start)
    if is_mbox:
        return "mbox" if names & _USUAL_HEADERS else None
    return "message" if b"from" in names and names & _TRANSPORT_HEADERS else None


def _header_names(content: bytes) -> set[bytes]:
    """Those above the first empty line, if the first line is a header."""
    if not HEADER_LINE.match(content):
        return set()
    lines = re.split(rb"\n\r?\n", content, maxsplit=1)[0].splitlines()
    return {field[1].lower() for field in map(HEADER_LINE.match, lines) if field}


def read_mail(root: Path, files: Sequence[MailFile], further: tuple[str, ...], encoding: str | None) -> Table:
    """A row for each message. `further` names the files' `further_cells`."""
    head: list[Record] = []  # Finding the columns scans the first rows several times, and attachments are slow.
    head_characters, has_all = 0, False
    unreadable: set[int] = set()
    cut: set[int] = set()

    def scan() -> Iterator[Record]:
        nonlocal head_characters, has_all
        known, is_complete = list(head), has_all
        yield from known
        if is_complete:
            return
        number = len(known)
        messages = ((file, blocks) for file in files for blocks in _messages_in(file))
        for number, (file, blocks) in enumerate(islice(messages, len(known), None), len(known) + 1):
            if file.kind == "text":
                body = text_of(file.path, encoding or encoding_of(file.path))
                mail, is_whole = Mail(file.path.relative_to(root).as_posix(), "", "", "", body), True
            else:
                mail, is_whole = read_message(blocks, encoding)
            if not is_whole:
                unreadable.add(number)
            if len(mail.subject) + len(mail.body) >= limits.TEXT_CHARACTERS:
                cut.add(number)
                subject = mail.subject[: limits.TEXT_CHARACTERS // 2]
                mail = mail._replace(subject=subject, body=mail.body[: limits.TEXT_CHARACTERS - len(subject) - 1])
            record = number, (*mail, *file.further_cells)
            if number == len(head) + 1 <= HEAD_ROWS and head_characters <= HEAD_CHARACTERS:
                head.append(record)
                head_characters += sum(map(len, mail))
            yield record
        has_all = number == len(head)

    def findings() -> tuple[Finding, ...]:
        broken = "The structure of the mail in {} is broken, so only its headers are read."
        long = f"The mail in {{}} is cut at the limit of {limits.TEXT_CHARACTERS:,} characters."
        return about_rows("mail", broken, sorted(unreadable)) + about_rows("mail", long, sorted(cut))

    return Table(
        name=root.name,
        columns=(*Mail._fields, *further),
        scan=scan,
        rows_at_most=sum(map(_messages_at_most, files)),
        text_columns=("subject", "body"),
        id_column="id",
        label_columns=tuple(column for column in further if column == "label"),
        states_labels=True,
        scan_findings=findings,
    )


def _messages_at_most(file: MailFile) -> int:
    return sum(block.count(b"\nFrom ") + 1 for block in _blocks_of(file.path)) if file.kind == "mbox" else 1


def _starts_a_message(content: bytes) -> bool:
    """Not every program escapes a `From ` in a body, so headers must follow, and usual ones if it gives no time."""
    line, _, rest = content.partition(b"\n")
    if rest.startswith(b">From "):  # A second envelope, which a delivery agent escaped.
        rest = rest.partition(b"\n")[2]
    names = _header_names(rest) if line.startswith(b"From ") else set()
    return bool(names) and (bool(_ENVELOPE.match(line)) or len(names & _USUAL_HEADERS) > 1)


def _messages_in(file: MailFile) -> Iterator[Iterator[bytes]]:
    """Each message's blocks, which are read only when they are asked for."""
    if file.kind != "mbox":
        yield _blocks_of(file.path)
        return
    with _opened_mbox(file.path) as box:
        number = 0

        def message_number(key: str) -> int:
            nonlocal number
            number += _starts_a_message(box.get_file(key, from_=True).read(_START_BYTES))
            return number

        for _, keys in groupby(box.iterkeys(), message_number):
            yield _mbox_blocks(box, list(keys))


def _mbox_blocks(box: mailbox.mbox, keys: list[str]) -> Iterator[bytes]:
    block = b""
    for index, key in enumerate(keys):
        if index and not block.endswith(b"\r\n"):
            yield b"\n"  # `mailbox` leaves out the empty line above what it takes for a new message.
        message: Any = box.get_file(key, from_=bool(index))
        for block in _blocks(message):
            yield _ESCAPED_FROM.sub(rb"\1", block) if b">From " in block else block


@contextmanager
def _opened_mbox(path: Path) -> Iterator[mailbox.mbox]:
    """`mailbox` needs a plain file of lines that starts with an envelope, so any other is copied to a private one."""
    with ExitStack() as stack:
        with path.open("rb") as file:
            is_plain = (start := file.read(_START_BYTES)).startswith(b"From ") and b"\n" in start
        if not is_plain:
            blocks = _blocks_of(path)
            start = next(blocks, b"").lstrip()
            path = Path(stack.enter_context(TemporaryDirectory(prefix="topotext-")), "mbox")
            with path.open("wb") as copy:
                copy.writelines(chain([b"From -\n"] * bool(start and start[:5] != b"From "), [start], blocks))
        yield stack.enter_context(closing(mailbox.mbox(path, create=False)))


def _blocks_of(path: Path, size: int = BLOCK) -> Iterator[bytes]:
    """A file's bytes, without what an editor or Apple Mail put around them."""
    with open_bytes(path) as file:
        start = file.read(_START_BYTES)
        file.seek(len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))
        if start.startswith(_UTF16_MARKS):
            yield from _blocks(codecs.EncodedFile(file, "utf-8", "utf-16", "replace"), size)
        elif path.suffix.lower() == ".emlx" and _EMLX_LENGTH.match(start):
            yield from _blocks(BytesIO(file.read(min(int(file.readline()), path.stat().st_size))), size)
        elif b"\n" not in start:  # The line ends of the classic Mac OS.
            yield from (block.replace(b"\r", b"\n") for block in _blocks(file, size))
        else:
            yield from _blocks(file, size)


def _blocks(file: IO[bytes], size: int = _START_BYTES * 4) -> Iterator[bytes]:
    return iter(lambda: file.read(size) + file.readline(size), b"")
