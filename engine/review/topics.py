"""A corpus model's topics, with the texts that they point to."""

from statistics import fmean

from msgspec import Struct

from topotext.engine.records.datasets import Row
from topotext.engine.records.topics import Topic
from topotext.engine.runs.folder import Run


class ReadTopic(Struct, frozen=True):
    number: int
    """From 1, in the model's order."""
    topic: Topic
    typical: list[Row]
    """Empty where the run was saved without its texts."""


def read_topics(run: Run) -> list[ReadTopic]:
    topics = run.topics() or []
    rows = {at: row for at, row in enumerate(run.rows() if topics else ()) if row.text}
    return [
        ReadTopic(number, topic, [rows[index] for index in topic.typical if index in rows])
        for number, topic in enumerate(topics, 1)
    ]


def mean_coherence(topics: list[ReadTopic]) -> float:
    return fmean(each.topic.coherence for each in topics)


def topic_ranking_highest(word: str, topics: list[ReadTopic]) -> ReadTopic | None:
    having = [each for each in topics if word in each.topic.words]
    return min(having, key=lambda each: each.topic.words.index(word), default=None)


def distinct_share(topics: list[ReadTopic]) -> float:
    """The share of all the topics' words that are different."""
    words = [word for each in topics for word in each.topic.words]
    return len(set(words)) / max(len(words), 1)
