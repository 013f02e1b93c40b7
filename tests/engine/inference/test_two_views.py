import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import cosine_similarity

from tests.engine.models.message_passing.test_simplicial_model import FROZEN, PAPER
from topotext.engine.inference.explainer import Explainer
from topotext.engine.models.message_passing.inputs import Inputs
from topotext.engine.records.complexes import Piece
from topotext.engine.records.events import Agreement
from topotext.engine.records.questions import Question
from topotext.engine.runs.history import History
from topotext.engine.scoring.agreement import agreement

TEXT = "my parcel refund my card is late"


def cosines_in_the_contrast(explainer, texts):
    model = explainer.predictor.model
    with torch.no_grad():
        branches = model.network(Inputs.of(texts, model.settings.complex_rule, model.encoder)).branches
    return cosine_similarity(branches["complex"].vectors, branches["transformer"].vectors)


def test_agreement_on_a_case_worked_by_hand():
    found = agreement(np.array([[2.0, 0], [0, 1]]), np.array([[3.0, 4], [0, 5]]))
    assert found == Agreement(pytest.approx(0.8), pytest.approx(0.4), 1.0, 2)
    assert agreement(np.ones((3, 2)), np.ones((3, 2))).first == 0  # Vectors that have collapsed find no partner.
    assert agreement(np.full((3, 2), np.nan), np.ones((3, 2))) is agreement(np.ones((1, 2)), np.ones((1, 2))) is None


def test_a_text_is_ranked_among_the_runs_texts_by_the_vectors_that_the_contrast_reads(trained):
    explainer = Explainer.load(trained(**FROZEN))
    others = [row.text for row in explainer.run.rows() if row.split in ("train", "validation")]
    own, *rest = cosines_in_the_contrast(explainer, [TEXT, *others])[0]
    views = explainer.explain(Question(TEXT, layers=True), effects=False).views
    assert (views.cosine, views.mean_of_others) == pytest.approx((own, np.mean(rest)), abs=1e-4)
    assert (views.rank, views.texts) == (1 + sum(each > own for each in rest), len(others) + 1)
    assert [each.text for each in views.nearest] == [others[at] for at in np.argsort(rest)[::-1][:4]]

    assert explainer.explain(Question(others[0], layers=True), effects=False).views.texts == len(others)
    without = explainer.explain(Question(TEXT, off=(Piece(("my", "parcel")),), layers=True), effects=False)
    assert without.views.cosine != views.cosine
    assert (0, 1) not in [update.receiver for update in without.layers.updates[0]]
    unasked = explainer.explain(Question(TEXT), effects=False)
    assert unasked.layers is unasked.views is None


def test_each_epoch_records_the_agreement_on_validation(trained):
    explainer = Explainer.load(trained(**FROZEN))
    between = cosines_in_the_contrast(
        explainer, [row.text for row in explainer.run.rows() if row.split == "validation"]
    )
    last, count = History(explainer.run).curves[0].epochs[-1].agreement, len(between)
    expected = between.trace() / count, (between.sum() - between.trace()) / (count**2 - count)
    assert (last.own, last.others) == pytest.approx(expected, abs=1e-4)
    assert (last.first, last.texts) == (np.mean(between.argmax(1) == np.arange(count)), count)
    alone = History(trained("separate", **PAPER | {"contrast_epochs": 2})).curves[0]
    assert (alone.stage.name, [bool(epoch.agreement) for epoch in alone.epochs]) == ("contrast", [True, True])
