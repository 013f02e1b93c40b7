import json

from tests.conftest import THEMES


def test_lists_the_topics_of_a_corpus_model(trained, topotext):
    trained(model="gowtopgcn", topics=3, width=16, epochs=2)
    topics = json.loads(topotext("topics", "tickets", "--json").out)["topics"]
    assert len(topics) == 3
    assert all(-1 <= topic["coherence"] <= 1 and 0 < topic["share"] < 1 for topic in topics)
    assert {label for topic in topics for label, words in THEMES.items() if topic["words"][0] in words} == set(THEMES)
    table = topotext("topics", "latest").out
    assert all(topic["words"][0] in table for topic in topics)


def test_a_model_without_topics_is_refused(trained, topotext):
    trained(model="tfidf")
    outcome = topotext("topics", "tickets")
    assert outcome.code == 2
    assert "--model gowtopgcn" in outcome.err
