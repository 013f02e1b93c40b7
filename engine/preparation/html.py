"""HTML as plain text, with its line breaks, and with `>` before the lines of a block quotation."""

import re

_TAG = "html|head|body|meta|style|div|p|span|font|table|ul|ol|h[1-6]|blockquote|br|a|b|i|em|strong|img|center|tr|td"
_OPENING = re.compile(rf"^[ \t]*(?:<!--[^<>]*-->)?<(?:{_TAG}|!doctype|\?xml)(?=[\s/>])", re.IGNORECASE | re.MULTILINE)
_CLOSING = re.compile(rf"(?:</(?:{_TAG})>|<br ?/?>)(?=[ \t]*$)", re.IGNORECASE | re.MULTILINE)
_LINE_END = re.compile(r"(?<=[^\s\"'`(])(?:<br ?/?>|</(?:p|div)>)", re.IGNORECASE)
_BREAK_IN_PROSE = re.compile(r"[\w.,!?]<br ?/?>\w", re.IGNORECASE)
_PARAGRAPHS = frozenset(("p", "blockquote", "pre", "table", "ul", "ol", "hr", "h1", "h2", "h3", "h4", "h5", "h6"))
_BLOCKS = _PARAGRAPHS | {"div", "li", "tr", "dt", "dd", "section", "article", "header", "footer", "address", "center"}
_HIDDEN = frozenset(("script", "style", "title", "xml", "template"))
_DEEPEST_QUOTE = 5


def without_html(text: str) -> str:
    """Only what is written in HTML changes. A text about HTML, such as "How do I centre a <div>?", does not."""
    if "<" not in text or "```" in text:
        return text
    start, end = _html_span(text)
    if start >= end:
        return text
    from lxml import etree

    parser = etree.HTMLParser(target=_TextCollector(), huge_tree=True, encoding="utf-8")
    parser.feed(text[start:end].encode(errors="replace"))
    return f"{text[:start]}{parser.close()}{text[end:]}".strip()


def _html_span(text: str) -> tuple[int, int]:
    """The lines from one that opens with a tag to one that ends with a tag, and any that tags break into lines."""
    opening, closings = _OPENING.search(text), list(_CLOSING.finditer(text))
    marks = [opening, closings[-1]] if opening and closings and opening.start() < closings[-1].start() else []
    breaks = list(_LINE_END.finditer(text))
    if len(breaks) > 1 or (breaks and (marks or _BREAK_IN_PROSE.search(text))):
        marks += [breaks[0], breaks[-1]]
    if not marks:
        return 0, 0
    end = text.find("\n", max(mark.end() for mark in marks))
    return text.rfind("\n", 0, min(mark.start() for mark in marks)) + 1, len(text) if end < 0 else end


class _TextCollector:
    """A target for lxml's parser. It builds no tree, so no depth of nesting is too much."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._parts: list[str] = []
        self._open = dict.fromkeys(("blockquote", "pre", *_HIDDEN), 0)

    def start(self, tag: str, attributes: object) -> None:
        if tag == "br" or tag in _BLOCKS:
            self._end_line(even_blank=tag == "br")
        elif tag in ("td", "th"):
            self._parts.append(" ")
        if tag in self._open:
            self._open[tag] += 1

    def end(self, tag: str) -> None:
        if tag in _BLOCKS:
            self._end_line()
        if tag in self._open:
            self._open[tag] -= 1
        if tag in _PARAGRAPHS:
            self._end_line(even_blank=True)

    def data(self, text: str) -> None:
        if not any(self._open[tag] for tag in _HIDDEN):
            first, *others = text.split("\n") if self._open["pre"] else [text]
            self._parts.append(first)
            for line in others:
                self._end_line(even_blank=True)
                self._parts.append(line)

    def close(self) -> str:
        self._end_line()
        return "\n".join(self._lines).strip()

    def _end_line(self, even_blank: bool = False) -> None:
        line, self._parts = " ".join("".join(self._parts).split()), []
        if line:
            self._lines.append("> " * min(self._open["blockquote"], _DEEPEST_QUOTE) + line)
        elif even_blank and self._lines and self._lines[-1]:
            self._lines.append("")
