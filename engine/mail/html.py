"""HTML as plain text, with its line breaks, and with `>` before the lines that it quotes from a message."""

import re
from collections.abc import Mapping

_TAG = "html|head|body|meta|style|div|p|span|font|table|ul|ol|h[1-6]|blockquote|br|a|b|i|em|strong|img|center|tr|td"
_OPENING = re.compile(rf"^[ \t]*(?:<!--[^<>]*-->)?<(?:{_TAG}|!doctype|\?xml)(?=[\s/>])", re.IGNORECASE | re.MULTILINE)
_CLOSING = re.compile(rf"(?:</(?:{_TAG})>|<br ?/?>)(?=[ \t]*$)", re.IGNORECASE | re.MULTILINE)
_LINE_END = re.compile(r"(?<=[^\s\"'`(])(?:<br ?/?>|</(?:p|div)>)", re.IGNORECASE)
_BREAK_IN_PROSE = re.compile(r"[\w.,!?]<br ?/?>\w", re.IGNORECASE)
_PARAGRAPHS = frozenset(("p", "blockquote", "pre", "table", "ul", "ol", "hr", "h1", "h2", "h3", "h4", "h5", "h6"))
_BLOCKS = _PARAGRAPHS | {"div", "li", "tr", "dt", "dd", "section", "article", "header", "footer", "address", "center"}
_HIDDEN = frozenset(("script", "style", "title", "xml", "template"))
_DEEPEST_QUOTE = 5
_ANGLE = re.compile(r"<(?:/?([a-z][\w:]*+)(?:\s[^<>=]*+=[^<>]*+|\s*+/?)>)?", re.IGNORECASE)


def without_html(text: str) -> str:
    """Only what is written in HTML changes. A text about HTML, such as "How do I centre a <div>?", does not.

    Nor does one with a Markdown code fence, unless `<html>` comes first.
    """
    above, fence, _ = text.partition("```")
    if "<" not in text or (fence and "<html" not in above.lower()):
        return text
    start, end = _html_span(text)
    if start >= end:
        return text
    from lxml import etree

    parser = etree.HTMLParser(target=_TextCollector(), huge_tree=True, encoding="utf-8")
    parser.feed(_escaped(text[start:end]).encode(errors="replace"))
    return f"{text[:start]}{parser.close()}{text[end:]}".strip()


def _escaped(html: str) -> str:
    """A `<` is text unless it starts a tag. The parser would drop what follows "price<limit", or an open <title>."""
    from lxml.html.defs import tags

    lower = html.lower()
    unclosed = {tag for tag in _HIDDEN if f"</{tag}" not in lower}

    def escape(angle: re.Match[str]) -> str:
        if tag := (angle[1] or "").lower():
            is_tag = (tag in tags or tag in _HIDDEN or ":" in tag or "=" in angle[0]) and tag not in unclosed
        else:
            is_tag = html[angle.end() : angle.end() + 8].lower().startswith(("!--", "![", "!doctype", "?xml"))
        return angle[0] if is_tag else f"&lt;{angle[0][1:]}"

    return _ANGLE.sub(escape, html)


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
        self._open = dict.fromkeys(("pre", *_HIDDEN), 0)
        self._quote_depths = [0]

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "br" or tag in _BLOCKS:
            self._end_line(even_blank=tag == "br")
        elif tag in ("td", "th"):
            self._parts.append(" ")
        if tag in self._open:
            self._open[tag] += 1
        elif tag == "blockquote":  # Editors also use it to indent the writer's own words.
            is_cited = any("cite" in each or "quote" in each for pair in attributes.items() for each in pair)
            is_introduced = next(filter(None, reversed(self._lines)), "").endswith((":", "："))
            self._quote_depths.append(min(self._quote_depths[-1] + (is_cited or is_introduced), _DEEPEST_QUOTE))

    def end(self, tag: str) -> None:
        if tag in _BLOCKS:
            self._end_line()
        if tag in self._open:
            self._open[tag] -= 1
        elif tag == "blockquote":
            self._quote_depths.pop()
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
            self._lines.append("> " * self._quote_depths[-1] + line)
        elif even_blank and self._lines and self._lines[-1]:
            self._lines.append("")
