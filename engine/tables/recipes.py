"""How the catalogue's upstream files become rows of text, label and, where the source fixes one, split."""

import json
import re
from collections.abc import Callable, Iterator

Rows = Iterator[tuple[str, ...]]

_EMOTICON = re.compile(r"[:;=]-? ?[()DPp]+|[()]+-?[:;=]|[():]")


def _lines(content: str) -> list[str]:
    return content.removesuffix("\n").split("\n")


def _texts_and_labels(contents: list[str]) -> Rows:
    texts, labels = map(_lines, contents)
    return zip(texts, map(str.strip, labels), strict=True)


def _train_and_test(contents: list[str]) -> Rows:
    yield from ((*row, "train") for row in _texts_and_labels(contents[:2]))
    yield from ((*row, "test") for row in _texts_and_labels(contents[2:]))


def _file_for_each_label(contents: list[str]) -> Rows:
    return ((text, str(label)) for label, content in enumerate(contents) for text in _lines(content))


def _tweets(contents: list[str]) -> Rows:
    """Its splits belong to one paper's experiment, not to the data, so they are not kept."""
    for split in json.loads(contents[0]).values():
        for tweet in split.values():
            yield tweet["text"].replace("\r", " "), tweet["label"]


def _tweets_without_emoticons(contents: list[str]) -> Rows:
    for text, label in _tweets(contents):
        if words := _EMOTICON.sub(" ", text).split():
            yield " ".join(words), label


def _pairs_by_split(contents: list[str]) -> Rows:
    splits = json.loads(contents[0])
    for key, split in (("train", "train"), ("val", "validation"), ("test", "test")):
        yield from ((text, label, split) for text, label in splits[key])


RECIPES: dict[str, Callable[[list[str]], Rows]] = {
    "texts_and_labels": _texts_and_labels,
    "train_and_test": _train_and_test,
    "file_for_each_label": _file_for_each_label,
    "tweets": _tweets,
    "tweets_without_emoticons": _tweets_without_emoticons,
    "pairs_by_split": _pairs_by_split,
}
