"""One mail message as a row: its id, date, sender, subject and body."""

import codecs
import hashlib
import html
import quopri
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesFeedParser
from email.utils import parsedate_to_datetime
from itertools import chain
from typing import Any, NamedTuple

from topotext.engine.tables.decoding import detected_encoding

HEADER_LINE = re.compile(rb"([!-9;-~]+)[ \t]*:")
_ENCODED_WORD = r"=\?[\w.:*-]+\?[bq]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD})*", re.IGNORECASE | re.ASCII)
_MARKUP = re.compile(r"<(style|script|title)\b.*?(?:</\1|\Z)|<!--.*?(?:-->|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)
_EMBEDDED_FILE = re.compile(r"""(?<=["'(=])data:[\w.+/-]+;base64,[\w+/=%\r\n]*""")
_BODY_TYPES = {"text/plain", "text/html", "text/enriched", "text/markdown", "text/x-markdown"}
# Mail programs name the smaller character set and write the larger, or use a name that Python lacks.
_CHARSETS = {"gb2312": "gb18030", "gbk": "gb18030", "ks_c_5601-1987": "cp949", "euc-kr": "cp949", "shift_jis": "cp932"}
_CHARSETS |= {"iso-2022-jp": "iso2022_jp_ext", "windows-874": "cp874", "tis-620": "cp874", "iso-8859-8-i": "cp1255"}
_WESTERN = {"iso-8859-1", "iso-8859-15", "latin1", "windows-1252", "cp1252"}


class Mail(NamedTuple):
    id: str
    date: str
    sender: str
    subject: str
    body: str


class _Part(NamedTuple):
    text: str
    is_html: bool = False


def read_message(blocks: Iterable[bytes], encoding: str | None = None) -> tuple[Mail, bool]:
    """The row, and whether the body could be read. `blocks` end at line ends, and the first holds the headers.

    `encoding` is for text whose character set is not stated, or is wrong. A message that has no Message-ID gets a
    hash of its other cells, which is the same in a later export.
    """
    blocks = iter(blocks)
    start = _with_folded_headers(next(blocks, b""))
    try:
        message = _parsed(chain([start], blocks))
        body, is_whole = _joined(_parts(message, encoding)), True
    except (RecursionError, ValueError, LookupError, TypeError):  # What `email` raises on a malformed structure.
        message, body, is_whole = _parsed([re.sub(rb"(?im)^content-", b"x-", start)]), "", False
    date, sender, subject = (_header(message, name, encoding) for name in ("date", "from", "subject"))
    with suppress(ValueError, OverflowError):
        date = str(parsedate_to_datetime(date))
    stated = _header(message, "message-id", encoding)
    identifier = (stated.partition("<")[2].partition(">")[0] if "<" in stated else stated).strip()
    if not identifier:
        content = "\0".join([date, sender, subject, body]).encode(errors="replace")
        identifier = hashlib.blake2b(content, digest_size=12).hexdigest()
    return Mail(identifier, date, sender, subject, body), is_whole


def _parsed(blocks: Iterable[bytes]) -> Message:
    parser = BytesFeedParser()
    for block in blocks:
        parser.feed(block)
    return parser.close()


def _with_folded_headers(start: bytes) -> bytes:
    """`email` ends the headers at a line that is none, so a badly wrapped one would put the rest in the body."""
    start = start.removeprefix(codecs.BOM_UTF8).lstrip()
    end = found.start() if (found := re.search(rb"\n\r?\n|\r\r", start)) else len(start)
    lines = start[:end].splitlines(keepends=True)
    names = [HEADER_LINE.match(line) for line in lines]
    last = max((index for index, name in enumerate(names) if name and (b"-" in name[1] or _is_usual(name))), default=-1)
    for index, name in enumerate(names[: last + 1]):
        lines[index] = name[1] + b":" + lines[index][name.end() :] if name else b" " * bool(index) + lines[index]
    return b"".join(lines) + start[end:]


def _is_usual(name: re.Match[bytes]) -> bool:
    return name[1].lower() in (b"from", b"to", b"cc", b"date", b"subject")


def _header(message: Message, name: str, encoding: str | None) -> str:
    value = next((value for key, value in message.raw_items() if key.lower() == name), "")
    if not value.isascii() or "\x1b" in value:
        charset = next(filter(None, message.get_charsets()), None)
        value = _decoded(value.encode("ascii", "surrogateescape"), charset, encoding)

    def decoded_words(words: re.Match[str]) -> str:
        with suppress(HeaderParseError):
            pieces = decode_header(re.sub(r"[\r\n]", "", words[0]))
            return "".join(_decoded(piece, (charset or "").partition("*")[0], encoding) for piece, charset in pieces)
        return words[0]

    return " ".join(_ENCODED_WORDS.sub(decoded_words, value).split())


def _parts(part: Message, encoding: str | None, is_first: bool = True) -> list[_Part]:
    """The texts that a mail program would show, in order, with those of forwarded messages."""
    kind, name = part.get_content_type(), part.get_filename() or ""
    if kind in ("message/rfc822", "message/global") or name.lower().endswith(".eml"):
        inner = _forwarded(part)
        return [_Part(_header(inner, "subject", encoding)), *_parts(inner, encoding)]
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        children: Any = part.get_payload()
        is_choice = kind == "multipart/alternative"
        each = [_parts(child, encoding, is_choice or index == 0) for index, child in enumerate(children)]
        return _best_alternative(each) if is_choice else list(chain.from_iterable(each))
    is_text = kind in _BODY_TYPES or part.get_content_maintype() == "multipart"  # One whose boundary is missing.
    if not is_text or part.get_content_disposition() == "attachment" or (name and not is_first):
        return []
    text = re.sub(r"\r\n?", "\n", _decoded(_content(part), part.get_content_charset(), encoding))
    if kind == "text/html":
        return [_Part(_EMBEDDED_FILE.sub("", text), is_html=True)]
    if str(part.get_param("format")).lower() == "flowed":
        text = "\n".join(_unflowed(text, str(part.get_param("delsp")).lower() == "yes"))
    return [_Part(text)]


def _content(part: Message) -> bytes:
    """`email` does not know `base64 ` or `base64;`, nor the spaces that RFC 2045 allows after a soft line break."""
    transfer = str(part["content-transfer-encoding"] or "").strip('\r\n\t ;"').lower()
    is_quoted = transfer == "quoted-printable"
    del part["content-transfer-encoding"]
    part["content-transfer-encoding"] = "8bit" if is_quoted else transfer
    if not isinstance(content := part.get_payload(decode=True), bytes):
        return b""
    return quopri.decodestring(re.sub(rb"=[ \t]*(?:\r\n?|\n)", b"", content)) if is_quoted else content


def _forwarded(part: Message) -> Message:
    if not part.is_multipart():
        return _parsed([_content(part)])
    inner: Any = part.get_payload(0)
    if not inner.keys() and part["content-transfer-encoding"]:  # `email` parsed it without decoding it.
        inner["content-transfer-encoding"] = part["content-transfer-encoding"]
        return _parsed([_content(inner)])
    return inner


def _best_alternative(alternatives: list[list[_Part]]) -> list[_Part]:
    """The first, which is the plainest, that has most of the last one's words. A stub about HTML has few of them."""
    worded = [(parts, words) for parts in alternatives if (words := _words(parts))]
    if not worded:
        return next((parts for parts in alternatives if _joined(parts)), [])
    fullest = worded[-1][1]
    return next(parts for parts, words in worded if len(words & fullest) >= 0.8 * len(fullest))


def _words(parts: list[_Part]) -> set[str]:
    texts = (html.unescape(_MARKUP.sub(" ", text)) if is_html else text for text, is_html in parts)
    return set(re.findall(r"[^\W_]+", " ".join(texts).casefold()))


def _joined(parts: list[_Part]) -> str:
    """Beside HTML, plain text is written as HTML too, so that the body is in one format. A fragment gets `<html>`
    around it, since preparation takes a few tags in a plain text for part of what it says."""
    parts = [_Part(text.strip(), is_html) for text, is_html in parts if text.strip()]
    if not any(part.is_html for part in parts):
        return "\n\n".join(part.text for part in parts)
    body = "\n".join(
        text if is_html else "<div>" + html.escape(text, quote=False).replace("\n", "<br>") + "</div>"
        for text, is_html in parts
    )
    return body if "<html" in body.lower() else f"<html>{body}</html>"


def _unflowed(text: str, deletes_space: bool) -> Iterator[str]:
    """The paragraphs of format=flowed (RFC 3676), where a line that ends in a space goes on in the next."""
    held: list[str] = []
    marks = ""
    for line in text.split("\n"):
        content = line.lstrip(">")
        own_marks, content = line[: len(line) - len(content)], content.removeprefix(" ")
        if held and (own_marks != marks or content == "-- "):
            yield "".join(held)
            held = []
        marks, goes_on = own_marks, content.endswith(" ") and content != "-- "
        held += [f"{marks} "] * bool(marks and not held) + [content[:-1] if goes_on and deletes_space else content]
        if not goes_on:
            yield "".join(held)
            held = []
    yield "".join(held)


def _decoded(content: bytes, charset: str | None, encoding: str | None) -> str:
    """Any bytes are valid in a Western character set, and web forms name one for UTF-8, so UTF-8 is tried first."""
    charset = (charset or "utf-8").lower()
    for name in ("utf-8", "cp1252", charset) if charset in _WESTERN else (_CHARSETS.get(charset, charset), "utf-8"):
        with suppress(LookupError, ValueError):
            return content.decode(charset if (name, charset) == ("cp1252", "iso-8859-15") else name).lstrip("\ufeff")
    text = content.decode("utf-8", "replace")
    if 3 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):  # UTF-8 with a damaged letter.
        return text
    return content.decode(encoding or detected_encoding(content), "replace")
