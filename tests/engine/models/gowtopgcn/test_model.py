import numpy as np
import pytest
import torch

from tests.conftest import THEMES, themed_rows
from topotext.engine.errors import InputError
from topotext.engine.models.gowtopgcn.model import GowtopgcnModel
from topotext.engine.presets import resolve
from topotext.engine.records.events import Stage
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.training.loop import Trainer

LABELS = (*THEMES, "unused")
ROWS = themed_rows(40)
NEW = [text for text, _ in ROWS[90:]]
TRUTH = np.array([LABELS.index(label) for _, label in ROWS[90:]])
ODD = ["zebra quartz", "the and of", "?!", "parcel " * 3000]
QUICK = {"model": "gowtopgcn", "width": 64, "topic_epochs": 2, "feature_epochs": 1, "epochs": 4, "topics": 3}


def examples(rows, multi_label=False):
    numbers = np.array([LABELS.index(label) for _, label in rows], np.int64)
    return Examples([text for text, _ in rows], np.eye(4, dtype=np.float32)[numbers] if multi_label else numbers)


@pytest.fixture(scope="module")
def fit(tiny_encoder, tmp_path_factory):
    def fit(train=ROWS[:72], validation=ROWS[72:90], multi_label=False, admit=(), unlabelled=(), **values):
        data = TrainingData(examples(train, multi_label), examples(validation, multi_label), list(unlabelled))
        settings = resolve(QUICK | {"encoder": tiny_encoder} | values)
        model = GowtopgcnModel(settings, Task(LABELS, multi_label), "cpu")
        trainer = Trainer(targets=data.validation.targets if validation else None)
        torch.manual_seed(0)
        model.admit(admit)
        model.fit(data, trainer)
        model.stages = [event.name for event in trainer.reporter.kept if isinstance(event, Stage)]
        return model

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPOTEXT_HOME", str(tmp_path_factory.mktemp("home")))
        yield fit


@pytest.fixture(scope="module")
def model(fit):
    return fit(preset="accurate")


def restored(model):
    return GowtopgcnModel.restore(model.state(), model.settings, model.task, "cpu", None)


def accuracy(probabilities):
    return (probabilities.argmax(1) == TRUTH).mean()


def test_learns_its_topics_and_then_its_graph(model):
    assert model.stages == ["topics", "graph"]
    assert accuracy(model.predict(NEW).probabilities) == 1


def test_the_answer_is_the_geometric_mean_of_the_branches(model):
    output, weights = model.predict(NEW + ODD), model.explain(NEW[0]).branch_weights
    product = np.prod([output.branches[name] ** weight for name, weight in weights.items()], axis=0)
    np.testing.assert_allclose(output.probabilities, product / product.sum(1, keepdims=True), atol=1e-5)


def test_the_network_learns_nothing_from_the_ridge_classifier(fit):
    both, alone = (fit(transformer=False, votes=votes).predict(NEW) for votes in (True, False))
    np.testing.assert_array_equal(both.branches["graph"], alone.probabilities)
    assert accuracy(alone.probabilities) == 1


def test_without_the_ridge_classifier_or_an_encoder_only_the_graph_can_answer(fit):
    probabilities = fit(transformer=False, votes=False, graph=False).predict(NEW).probabilities
    np.testing.assert_allclose(probabilities, probabilities[[0] * len(NEW)], atol=1e-6)


def test_switching_the_graph_off_leaves_the_ridge_classifier_its_words(fit):
    on, off = (fit(transformer=False, topics=0, graph=graph).predict(NEW).branches["votes"] for graph in (True, False))
    np.testing.assert_array_equal(on, off)


def test_ridge_balance_raises_the_rarer_labels_scores(fit):
    uneven = [row for index, row in enumerate(ROWS[:72]) if row[1] != "login" or index < 18]
    plain, balanced = (fit(train=uneven, transformer=False, topics=0, ridge_balance=power) for power in (0, 1))
    ratios = balanced.frontend.ridge.prior[:3] / plain.frontend.ridge.prior[:3]
    np.testing.assert_allclose(ratios / ratios[0], [1, 1, 24 / 6], rtol=1e-5)


def test_a_restored_model_answers_the_same_alone_and_in_any_batch(model):
    texts, again = NEW[:8] + ODD, restored(model)
    together = model.predict(texts)
    alone = [again.predict([text]) for text in texts]
    np.testing.assert_allclose(np.vstack([each.probabilities for each in alone]), together.probabilities, atol=1e-5)
    np.testing.assert_allclose(np.vstack([each.vectors for each in alone]), together.vectors, atol=1e-5)
    np.testing.assert_allclose(again.predict(texts[::-1]).probabilities[::-1], together.probabilities, atol=1e-5)


def test_a_text_with_no_known_word_is_answered_and_flagged(model):
    output = model.predict(ODD)
    assert output.unknown.tolist() == [True, True, True, False]
    np.testing.assert_allclose(output.probabilities.sum(1), 1, atol=1e-5)
    view = model.explain(ODD[0]).corpus
    assert (view.links, view.topics) == ([], [])


def test_each_topic_is_one_theme(model):
    labels = [next(iter(topic.labels)) for topic in model.topics()]
    assert sorted(labels) == sorted(THEMES)
    assert sum(topic.share for topic in model.topics()) == pytest.approx(1)
    for topic, label in zip(model.topics(), labels, strict=True):
        assert set(topic.words[:4]) <= set(THEMES[label])
        assert {ROWS[index][1] for index in topic.typical} == {label}


def test_explains_by_links_and_topics(model):
    view = restored(model).explain("The parcels, the parcel and the courier zebra").corpus
    assert [link.word for link in view.links] == ["parcel", "courier"]
    assert sum(link.weight**2 for link in view.links) == pytest.approx(1)
    assert [share.linked for share in view.topics] == [True, False, False]
    assert view.links[0].topic == view.topics[0].topic
    assert "parcel" in view.topics[0].words
    assert view.links[0].neighbours == model.topics()[view.topics[0].topic].neighbours["parcel"][:4] != []


def test_what_is_kept_does_not_grow_with_the_corpus(fit):
    small, large = (fit(train=themed_rows(rows), transformer=False, votes=False).state() for rows in (30, 90))
    assert {name: array.shape for name, array in small.arrays.items()} == {
        name: array.shape for name, array in large.arrays.items()
    }


@pytest.mark.parametrize(
    "values",
    [
        {"topics": 0},
        {"transformer": False, "encoder": "never-opened"},
        {"graph": False, "sequence_words": 16, "feature_epochs": 8, "epochs": 10, "votes": False},
        {"layers": 2, "validation": []},
        {"stacking": True, "sequence_words": 16, "fusion": "frozen", "pmi_window": 0, "word_embeddings": False},
        {"fusion": "joint", "word_embeddings": False, "votes": False, "epochs": 6},
        {"layers": 3, "multi_label": True, "unlabelled": ["parcel lost", "!"]},
        {"votes": False, "unit_length": False},
    ],
    ids=lambda values: next(iter(values)),
)
def test_every_variant_learns_and_is_restored(fit, values):
    model = fit(**values)
    probabilities = model.predict(NEW + ODD).probabilities
    assert accuracy(probabilities[: len(NEW)]) > 0.8
    np.testing.assert_allclose(
        restored(model).predict(NEW + ODD).probabilities, probabilities, atol=1e-6, equal_nan=False
    )
    assert bool(model.explain(NEW[0]).corpus.links) == model.settings.graph
    (kinds, without), again = (each.predict_without_kinds(NEW[0]) for each in (model, restored(model)))
    assert ("word-word" in kinds) == (model.settings.layers > 1) and kinds == again[0]
    np.testing.assert_allclose([without[0], *without], [probabilities[0], *again[1]], atol=1e-5)


@pytest.mark.parametrize("full_batch", [False, True])
def test_only_paper_looks_at_the_test_texts(fit, full_batch):
    admitted = [f"{text} zebra" for text in NEW]
    plain = fit(admit=admitted)
    assert plain.admitted_probabilities() is None
    assert plain.predict(["zebra"]).unknown[0]
    paper = fit(admit=admitted, preset="paper", full_batch=full_batch, feature_epochs=3, epochs=30)
    assert paper.stages == ["topics", "features", "graph"]
    inside, as_new = paper.admitted_probabilities(), restored(paper).predict(admitted).probabilities
    assert not paper.predict(["zebra"]).unknown[0]
    assert min(accuracy(inside), accuracy(paper.predict(NEW).probabilities)) > 0.9
    assert not np.allclose(np.log(inside), np.log(as_new), atol=1e-2)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"train": ROWS[:12], "topics": 10}, "10 topics need at least 30 texts.*--set topics=4"),
        ({"train": ROWS[:4], "topics": None}, "--set topics=0"),
        ({"train": [("the", "login"), ("of 42", "billing")]}, "only stop words"),
        ({"pmi_window": 1}, "Give 2 or more"),
        ({"language": "klingon"}, "Choose from arabic.*french.*none"),
    ],
)
def test_refusals_say_what_would_do(fit, values, message):
    with pytest.raises(InputError, match=message):
        fit(**values)
