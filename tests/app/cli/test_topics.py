import json

from msgspec.structs import replace

from tests.conftest import THEMES
from topotext.engine.runs.folder import TOPICS


def test_lists_the_topics_of_a_corpus_model(trained, topotext):
    trained(model="gowtopgcn", topics=3, width=16, epochs=2)
    topics = json.loads(topotext("topics", "tickets", "--json").out)["topics"]
    assert len(topics) == 3
    assert all(-1 <= topic["coherence"] <= 1 and 0 < topic["share"] < 1 for topic in topics)
    assert {label for topic in topics for label, words in THEMES.items() if topic["words"][0] in words} == set(THEMES)
    table = topotext("topics", "latest").out
    assert all(topic["words"][0] in table for topic in topics)


def test_incoherent_topics_come_with_a_warning(trained, topotext):
    run = trained(model="gowtopgcn", topics=3, width=16, epochs=2)
    for coherences, warning in (((0.2, 0.01, 0.3), ""), ((0.2, -0.4, 0), "2 of the 3 topics are incoherent")):
        run.write(
            TOPICS, [replace(each, coherence=value) for each, value in zip(run.topics(), coherences, strict=True)]
        )
        _, out, err = topotext("topics", "tickets")
        assert warning in err and bool(err) == bool(warning) == ("! -0.40" in out)


def test_a_model_without_topics_is_refused(trained, topotext):
    trained(model="tfidf")
    outcome = topotext("topics", "tickets")
    assert outcome.code == 2
    assert "--model gowtopgcn" in outcome.err
