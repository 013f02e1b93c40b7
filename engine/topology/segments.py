"""Cutting a text into sentences, in any script."""

import re

_BREAK = re.compile(
    r"""
    (?<=[.!?…؟।])(?<!\b\w\.)(?<!\b[A-Z][rs]\.)["')\]”’]*\s+  # A closing mark, but not that of an initial, e.g. or Dr.
    | (?<=[。！？])\s*
    | \n(?![^\S\n]*[a-z])\s*  # A line that goes on in lower case was only wrapped.
    """,
    re.VERBOSE,
)
_PIECE = re.compile(r"\S(?:.{0,318}\S(?=\s|$)|.{0,319})", re.DOTALL)
"""What has no marks to cut at, such as a log, is cut at a space after about 60 words."""
_LONGEST_PIECE = 320
_MAY_BREAK = re.compile(r"[.!?…؟।。！？\n](?=.)", re.DOTALL)
_CONTENT = re.compile(r"[^\W_]")


def has_few_sentences(text: str, most: int) -> bool:
    """Whether its marks alone show that it has at most so many, which is far quicker than cutting it."""
    return len(text) <= _LONGEST_PIECE and len(_MAY_BREAK.findall(text)) < most


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence. One with no letter or digit, such as an emoticon, joins the one before."""
    spans: list[tuple[int, int]] = []
    start = 0
    for end in [*(found.end() for found in _BREAK.finditer(text)), len(text)]:
        for piece in _PIECE.finditer(text[start:end].rstrip()):
            first, last = start + piece.start(), start + piece.end()
            if _CONTENT.search(piece[0]):
                spans.append((first, last))
            elif spans and last - first < 20 and "\n" not in text[spans[-1][1] : first]:
                spans[-1] = (spans[-1][0], last)
        start = end
    return spans
