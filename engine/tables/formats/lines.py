"""A text on each line, bare or with fastText's labels."""

import re
from collections.abc import Iterator
from pathlib import Path

from topotext.engine.tables.decoding import count_lines, lines_of
from topotext.engine.tables.formats.delimited import NO_DELIMITER, Dialect, is_well_quoted, parsed_rows
from topotext.engine.tables.table import Record, Table

FASTTEXT_LABEL = re.compile(r'(?:(?<!\S)|(?<=^"))__label__(\S+)\s*', re.MULTILINE)
FASTTEXT_LINE = re.compile(r'^\s?"?__label__\S|\s__label__\S+[ \t]*$', re.MULTILINE)
"""A label at either end of a line. In the middle it may only be mentioned."""
QUOTED_FASTTEXT = re.compile(r'"(?:__label__[^\s"]+)? ')


def read_lines(path: Path, encoding: str) -> Table:
    def scan() -> Iterator[Record]:
        for number, line in enumerate(lines_of(path, encoding), 1):
            yield number, [line.rstrip("\r\n")]

    return Table(name=path.name, columns=("text",), scan=scan, rows_at_most=count_lines(path))


def read_fasttext(path: Path, encoding: str) -> Table:
    """doccano writes these lines as a CSV file of one column, so that some are in quotation marks."""
    dialect = Dialect(NO_DELIMITER)

    def lines() -> Iterator[str]:
        return (line.rstrip() + "\n" for line in lines_of(path, encoding))

    quoted = any(map(QUOTED_FASTTEXT.match, lines())) and is_well_quoted(lines(), dialect)

    def scan() -> Iterator[Record]:
        for number, line in enumerate(map("".join, parsed_rows(lines(), dialect, True)) if quoted else lines(), 1):
            if line.strip():
                labels = FASTTEXT_LABEL.findall(line)
                text = FASTTEXT_LABEL.sub("", line).strip()
                yield number, [text, labels if len(labels) > 1 else "".join(labels)]

    return Table(name=path.name, columns=("text", "label"), scan=scan, rows_at_most=count_lines(path))
