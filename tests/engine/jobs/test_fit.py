"""What every model must do, through the one job that trains them all."""

import dataclasses
import json

import numpy as np
import pytest
from msgspec.structs import replace

from tests.conftest import THEMES, themed_rows
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.fit import train_run
from topotext.engine.jobs.run_rows import RawPredictions
from topotext.engine.records.events import Epoch, Stage
from topotext.engine.runs.eventlog import EventLog
from topotext.engine.runs.folder import STOP, WEIGHTS
from topotext.engine.runs.history import History
from topotext.engine.runs.weights import read_answers, read_policy
from topotext.engine.scoring import metrics
from topotext.engine.training import reporter

TEXTS = [text for text, _ in themed_rows(4, seed=9)] + ["refund", "late " * 100 + "box"]
MODELS = {
    "cscn": {},
    "scn": {"model": "scn"},
    "message passing": {"network": "message-passing", "width": 64},
    "gowtopgcn": {"model": "gowtopgcn", "topics": 3},
    "encoder": {"model": "encoder"},
    "encoder with tfidf": {"model": "encoder", "with_tfidf": True},
    "tfidf": {"model": "tfidf"},
}
every_model = pytest.mark.parametrize("values", MODELS.values(), ids=MODELS)


def probabilities(run):
    return Predictor.load(run).probabilities(TEXTS)[0]


def curves(run):
    history = History(run)
    return [(curve.stage.name, [(e.epoch, e.loss) for e in curve.epochs]) for curve in history.curves]


@every_model
def test_a_text_gets_the_same_answer_alone_and_in_any_batch(trained, values):
    predictor = Predictor.load(trained(**values))
    together = predictor.probabilities(TEXTS)[0]
    np.testing.assert_allclose(predictor.probabilities(TEXTS[::-1])[0][::-1], together, atol=1e-5)
    np.testing.assert_allclose([predictor.probabilities([text + "\n"])[0][0] for text in TEXTS], together, atol=1e-5)


@every_model
def test_blank_and_nonsense_texts_abstain(trained, values):
    blank, nonsense = Predictor.load(trained(**values)).classify([" ", "zqvk xjwp"])
    assert (blank.label, blank.reason, nonsense.reason) == (None, "blank", "unfamiliar")
    assert sum(nonsense.probabilities.values()) == pytest.approx(1)


def test_the_seed_alone_decides_the_model(trained, new_run):
    other, again = new_run(seed=1), new_run()
    train_run(other)
    train_run(again)
    assert np.array_equal(probabilities(again), probabilities(trained()))
    assert not np.allclose(probabilities(other), probabilities(again), atol=1e-3)


class PowerCut(BaseException):
    pass


@pytest.mark.parametrize(
    ("values", "share"),
    [
        ({}, 0.8),
        (MODELS["message passing"], 0.3),
        (MODELS["message passing"], 0.8),
        ({"preset": "paper", "epochs": 2, "width": 8, "joint_width": 8}, 0.5),
        (MODELS["gowtopgcn"], 0.2),
        (MODELS["gowtopgcn"], 0.9),
    ],
    ids=["matching", "first fit", "final fit", "tuned encoder", "topics", "graph"],
)
def test_a_resumed_run_ends_as_an_unbroken_one(trained, new_run, monkeypatch, values, share):
    whole, run, append = trained(**values), new_run(**values), EventLog.append
    left = [int(share * sum(len(epochs) for _, epochs in curves(whole)))]

    def failing(log, event):
        append(log, event)
        left[0] -= isinstance(event, Epoch)
        if left[0] == 0:
            raise PowerCut

    with monkeypatch.context() as patch:
        patch.setattr(reporter.Throttle, "due", property(lambda _: left[0] % 2 == 0))
        patch.setattr(EventLog, "append", failing)
        with pytest.raises(PowerCut):
            train_run(run)
    assert run.status() == "interrupted"
    train_run(run)
    assert np.array_equal(probabilities(run), probabilities(whole))
    assert curves(run) == curves(whole)


def test_stopping_keeps_the_best_weights_so_far(new_run, monkeypatch):
    run, append = new_run(), EventLog.append

    def stopping(log, event):
        append(log, event)
        if isinstance(event, Epoch) and event.epoch == 4:
            run.request_stop()

    with monkeypatch.context() as patch:
        patch.setattr(EventLog, "append", stopping)
        train_run(run)
    assert (run.status(), run.metrics().test) == ("stopped", None)
    assert Predictor.load(run).classify(["parcel courier late"])[0].label == "delivery"
    run.file(STOP).unlink()
    train_run(run)
    assert run.status() == "finished"


@pytest.mark.parametrize("model", ["cscn", "tfidf"])
def test_out_of_fold_scores_cannot_see_their_own_labels(new_run, tmp_path, model):
    texts = [f"{text} word{number}" for number, (text, _) in enumerate(themed_rows(30))]
    labels = np.random.default_rng(0).permutation(["x", "y"] * 45)
    (tmp_path / "noise.csv").write_text("text,label\n" + "\n".join(map(",".join, zip(texts, labels, strict=True))))
    run = new_run(data=str(tmp_path / "noise.csv"), shots=None, model=model)
    train_run(run)
    scores = run.metrics().test
    assert (scores.scored_by, scores.rows) == ("out of fold", 90)
    assert scores.interval[0] < 0.5
    assert read_answers(run).held_out.all()
    assert np.mean([each.label for each in Predictor.load(run).classify(texts)] == labels) > 0.7


def test_test_labels_choose_nothing(new_run, tmp_path):
    rows, models = themed_rows(20), []
    for spoil in (False, True):
        lines = [f"{text},{label},train" for text, label in rows[:45]]
        lines += [f"{text},{'login' if spoil else label},test" for text, label in rows[45:]]
        (tmp_path / "given.csv").write_text("text,label,split\n" + "\n".join(lines))
        train_run(run := new_run(data=str(tmp_path / "given.csv"), shots=None))
        models.append((probabilities(run).tolist(), Predictor.load(run).policy))
    assert models[0] == models[1]


@every_model
def test_several_labels_for_one_text(new_run, tmp_path, values):
    generator, lines = np.random.default_rng(0), []
    for number in range(160):
        labels = [label for label in THEMES if generator.random() < 0.45]
        words = ["please", *(word for label in labels for word in generator.choice(THEMES[label], 3))]
        split = "test" if number < 40 else "train"
        lines.append(json.dumps({"text": f"{' '.join(words)} {number}", "labels": labels, "split": split}))
    (tmp_path / "several.jsonl").write_text("\n".join(lines))
    train_run(run := new_run(data=str(tmp_path / "several.jsonl"), shots=None, **values))
    assert run.metrics().test.micro_f1 > 0.8
    assert "labels" in Predictor.load(run).classify(["refund parcel"])[0].as_json()


@pytest.mark.parametrize("model", ["cscn", "scn", "encoder", "tfidf"])
def test_a_label_with_one_row_is_named_and_can_be_predicted(new_run, tmp_path, model):
    rows = [row for row in themed_rows(6) if row[1] != "login"] + [("password locked reset code", "rare")]
    (tmp_path / "rare.csv").write_text("text,label\n" + "\n".join(map(",".join, rows)))
    train_run(run := new_run(data=str(tmp_path / "rare.csv"), shots=None, model=model))
    assert any("rare" in notice.message for notice in run.manifest().notices)
    assert Predictor.load(run).classify(["password locked reset code"])[0].label == "rare"


def test_a_final_fit_keeps_what_validation_chose(new_run, monkeypatch):
    from topotext.engine.models.baselines import encoder

    monkeypatch.setattr(encoder, "_COSTS", (1e-9, 100.0))
    costs = []
    for refit in (False, True):
        train_run(run := new_run(model="encoder", refit=refit, shots=None, train_share=0.77))
        costs.append(run.metrics().details["cost"])
    assert costs == [100, 100]


def test_stopping_in_a_later_fold_keeps_the_finished_fold_s_weights(new_run, monkeypatch):
    run, append, seen = new_run(shots=None, network="message-passing", width=8, epochs=3), EventLog.append, {}

    def stopping(log, event):
        append(log, event)
        if isinstance(event, Stage) and event.fit.startswith("fold 2"):
            seen["weights"] = run.file(WEIGHTS).read_bytes()
        if isinstance(event, Epoch) and seen:
            run.request_stop()

    monkeypatch.setattr(EventLog, "append", stopping)
    train_run(run)
    assert run.status() == "stopped"
    assert run.file(WEIGHTS).read_bytes() == seen["weights"]


@pytest.mark.parametrize(
    "values", [{}, {"network": "message-passing", "width": 8, "epochs": 2}], ids=["matching", "message passing"]
)
def test_a_fold_s_own_labels_choose_nothing_of_its_self_training(new_run, tmp_path, monkeypatch, values):
    rows, first_fold, joined = themed_rows(30), [], RawPredictions.joined
    lines = [f"{text},{label if number < 24 else ''}" for number, (text, label) in enumerate(rows)]
    (tmp_path / "few.csv").write_text("text,label\n" + "\n".join(lines))
    monkeypatch.setattr(RawPredictions, "joined", lambda parts: first_fold.append(parts[0]) or joined(parts))
    for spoil in (False, True):
        run = new_run(data=str(tmp_path / "few.csv"), shots=None, **values)
        run.write_rows([replace(row, labels=("login",)) if spoil and row.fold == 0 else row for row in run.rows()])
        train_run(run)
    assert np.array_equal(first_fold[0].probabilities, first_fold[1].probabilities)


def test_the_final_fit_takes_the_median_of_the_values_that_the_folds_chose(new_run, monkeypatch):
    from topotext.engine.models.baselines.linear import Learner

    fit, costs = Learner.fit, iter([3.0, 3.0, 30.0, 1.0])

    def one_cost_a_fold(learner, features, validation, data, *rest):
        own = dataclasses.replace(learner, costs=[next(costs)]) if len(data.validation) else learner
        return fit(own, features, validation, data, *rest)

    monkeypatch.setattr(Learner, "fit", one_cost_a_fold)
    train_run(run := new_run(model="encoder", shots=None))
    assert run.metrics().details["cost"] == 3


@pytest.mark.parametrize("shots", [10, None], ids=["refit", "folds"])
def test_the_stored_predictions_give_the_scores_in_the_metrics(new_run, shots):
    train_run(run := new_run(model="encoder", refit=True, shots=shots))
    rows, answers, stored = run.rows(), read_answers(run), run.metrics()
    answers = answers.where(answers.held_out & [rows[at].split in ("train", "validation") for at in answers.rows])
    scored = [rows[at] for at in answers.rows]
    again = metrics.score(
        scored, answers.probabilities, answers.familiarity, read_policy(run), run.manifest().task(), "file"
    )
    expected = stored.validation or stored.test
    assert again.calibration_error == pytest.approx(expected.calibration_error, abs=1e-5)
    assert again.coverage == pytest.approx(expected.coverage, abs=1.01 / len(scored))


def test_the_familiarity_threshold_rises_with_the_refitted_model_s_neighbours(trained):
    before, after = (trained(f"refit {refit}", model="encoder", refit=refit) for refit in (False, True))
    rise = np.diff([Predictor.load(run).probabilities(TEXTS[:12])[1].mean() for run in (before, after)])[0]
    assert rise > 0
    assert after.metrics().min_familiarity - before.metrics().min_familiarity == pytest.approx(rise, rel=0.7)


def test_a_run_from_names_alone_says_that_nothing_was_scored(new_run, tmp_path):
    (tmp_path / "texts.csv").write_text("text\n" + "\n".join(text for text, _ in themed_rows(20)))
    names = [f"{label}: {' '.join(words[:4])}" for label, words in THEMES.items()]
    train_run(run := new_run(data=str(tmp_path / "texts.csv"), shots=None, label=names))
    history = History(run)
    assert (run.metrics().test, run.metrics().validation) == (None, None)
    assert "uncalibrated" in [notice.kind for notice in history.notices]
    assert Predictor.load(run).classify(["parcel courier late"])[0].label == "delivery"
