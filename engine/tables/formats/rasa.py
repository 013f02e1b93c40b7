"""Rasa's NLU training data, as YAML or as the Markdown of its earlier versions."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from topotext.engine import limits
from topotext.engine.errors import InputError
from topotext.engine.tables.decoding import count_lines, lines_of, text_of, unpacked_size
from topotext.engine.tables.table import Record, Table

YAML_START = re.compile(r"^nlu:\s*(?:#.*\s*)*- +\w+:", re.MULTILINE)
MARKDOWN_START = re.compile(r"^## *intent: *\S.*\s+[-*+] ", re.MULTILINE)
_ENTITY = re.compile(r"\[([^][]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\{[^][]+\}\])")


def read_rasa_yaml(path: Path, encoding: str) -> Table:
    import yaml

    limits.check_document_size(unpacked_size(path), path.name)
    try:
        # Nodes keep their line numbers, and an intent called `yes` or `no` stays a string.
        document = yaml.compose(text_of(path, encoding), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = f"{path.name} cannot be read: {' '.join(str(error).replace('<unicode string>', path.name).split())}"
        raise InputError("Broken YAML", cause, "Fix that line, or export the file again.") from error
    intents = [fields for fields in map(_fields, _entries(_fields(document).get("nlu"))) if "intent" in fields]
    if not intents:
        advice = "Give Rasa's nlu.yml, or save the rows as CSV or JSON."
        raise InputError("No intents", f"{path.name} is YAML, but has no intents under `nlu`.", advice)

    def scan() -> Iterator[Record]:
        for fields in intents:
            for line, example in _examples(fields.get("examples")):
                yield line, [_ENTITY.sub(r"\1", example), _string(fields["intent"])]

    return Table(name=path.name, columns=("text", "intent"), scan=scan, rows_at_most=count_lines(path))


def read_rasa_markdown(path: Path, encoding: str) -> Table:
    def scan() -> Iterator[Record]:
        intent = None
        for number, line in enumerate(map(str.strip, lines_of(path, encoding)), 1):
            if line.startswith("##"):
                kind, _, name = line.lstrip("# ").partition(":")
                intent = name.strip() if kind == "intent" else None
            elif intent and line.startswith(("-", "*", "+")):
                yield number, [_ENTITY.sub(r"\1", line[1:].partition("<!--")[0]).strip(), intent]

    return Table(name=path.name, columns=("text", "intent"), scan=scan, rows_at_most=count_lines(path))


def _examples(node: Any) -> Iterator[tuple[int, str]]:
    """A block with a `- text` on each line, or a list whose entries may carry metadata beside their `text`."""
    for entry in _entries(node):
        yield entry.start_mark.line + 1, _string(_fields(entry).get("text", entry)).strip()
    for offset, line in enumerate(map(str.strip, _string(node).split("\n"))):
        if line.startswith("-"):
            yield node.start_mark.line + 2 + offset, line[1:].strip()


def _fields(node: Any) -> dict[str, Any]:
    return {_string(key): value for key, value in node.value} if node and node.id == "mapping" else {}


def _entries(node: Any) -> list[Any]:
    return node.value if node and node.id == "sequence" else []


def _string(node: Any) -> str:
    return node.value if node and node.id == "scalar" else ""
