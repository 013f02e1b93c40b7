"""The tuned network, on a task that its frozen member cannot learn, and on one with nothing to learn."""

import pickle
import subprocess
import sys
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from tests.conftest import THEMES, themed_rows
from topotext.app.cli.progress import _current_step
from topotext.engine import Classifier
from topotext.engine.inference.evaluation import Evaluator
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.export import export_run
from topotext.engine.jobs.fit import train_run
from topotext.engine.jobs.results import Results
from topotext.engine.jobs.tuning_advice import tuning_advice
from topotext.engine.models.tuned import training
from topotext.engine.models.tuned.mixing import Mix, choose_mix
from topotext.engine.models.tuned.network import TunedNetwork, contrast
from topotext.engine.models.tuned.schedule import plan
from topotext.engine.presets import resolve
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Epoch, Progress, Stage
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.runs.eventlog import EventLog
from topotext.engine.runs.folder import STOP, WEIGHTS
from topotext.engine.runs.history import History
from topotext.engine.runs.store import create_run
from topotext.engine.runs.stored_policy import StoredPolicy
from topotext.engine.scoring.policy import to_probabilities
from topotext.engine.splits.assignment import prepare_split
from topotext.engine.training.loop import Trainer
from topotext.engine.training.reporter import Stopped, Throttle

TUNED = {"preset": "accurate", "epochs": 3, "min_tuning_rows": 12}
LABELS = tuple(THEMES)


def examples(per_label, seed, multi_label=False):
    texts, labels = zip(*themed_rows(per_label, seed), strict=True)
    targets = np.array([LABELS.index(label) for label in labels])
    return Examples(list(texts), np.eye(3, dtype=np.float32)[targets] if multi_label else targets)


def fitted(encoder, validation=None, multi_label=False, trainer=None, rows=16, **values):
    torch.manual_seed(0)
    settings = resolve(TUNED | {"encoder": encoder, "unlabelled_share": 0.5} | values)
    model = training.TrainableTunedModel(settings, Task(LABELS, multi_label), "cpu")
    validation = examples(8, 1, multi_label) if validation is None else validation
    trainer = trainer or Trainer()
    trainer.targets = validation.targets if len(validation) else None
    model.fit(TrainingData(examples(rows, 0, multi_label), validation, examples(5, 2).texts), trainer)
    return model, trainer


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_encoder_learns_through_both_branches_and_the_curves_show_it(tiny_encoder, monkeypatch, multi_label):
    networks, member = [], TunedNetwork.member
    monkeypatch.setattr(TunedNetwork, "member", lambda self: networks.append(self) or member(self))
    _, trainer = fitted(tiny_encoder, multi_label=multi_label)
    first, _, last = [event for event in trainer.reporter.kept if isinstance(event, Epoch)][-3:]
    assert (set(last.losses), set(last.branches)) == ({"label", "contrast"}, {"frozen", "tuned"})
    assert last.losses["label"] < first.losses["label"]
    network, texts = networks[-1].train(), examples(4, 3).texts
    for branch in network.pool(texts).chunk(2, 1):
        assert torch.autograd.grad(branch[:, 0].sum(), network.encoder.layers[0].expansion.up, retain_graph=True)[
            0
        ].any()
    np.testing.assert_allclose(member(network).predict(texts)[0], network.predict(texts), atol=0.15)
    of_transformer, of_complex = network.logits_and_views(texts)[1]
    np.testing.assert_allclose(member(network).two_views(texts, ()), (of_complex, of_transformer), atol=0.02)
    assert last.agreement.own > last.agreement.others


def test_of_a_text_that_is_too_long_it_reads_the_attended_sentences(tiny_encoder, monkeypatch):
    model, _ = fitted(tiny_encoder, tuned_tokens=16)
    monkeypatch.setattr(model.frozen, "attended_text", lambda text: text.rpartition(". ")[2])
    long, last = model.predict(["the and a please. " * 5 + "my parcel is late", "my parcel is late"]).branches["tuned"]
    np.testing.assert_allclose(long, last)


def test_the_contrast_is_as_defined():
    first, second = torch.nn.functional.normalize(torch.randn(2, 4, 5, generator=torch.manual_seed(0)), dim=2)
    targets, labelled = torch.eye(2)[[0, 0, 1, 0]], torch.tensor([True, True, True, False])
    positives = [[0, 1], [0, 1], [2], [3]]
    losses = [
        -(own[row] @ other.T / 0.1).log_softmax(0)[positives[row]].mean()
        for own, other in ((first, second), (second, first))
        for row in range(4)
    ]
    assert contrast(torch.cat([first, second], 1), targets, labelled) == pytest.approx(sum(losses) / 8, rel=1e-5)


def test_held_out_rows_trust_whichever_member_is_right():
    generator = np.random.default_rng(0)
    targets = generator.integers(3, size=200)
    good, noise = (signal * np.eye(3)[targets] + generator.normal(size=(200, 3)) for signal in (2, 0))
    shares = [
        choose_mix(to_probabilities(2 * frozen, False), 2 * tuned, np.zeros(3), targets, 60)[0].share
        for frozen, tuned in ((good, noise), (noise, good))
    ]
    assert shares[0] < 0.1
    assert shares[1] > 0.85


def test_a_tuned_member_that_held_out_rows_reject_is_dropped_and_not_tuned_again(tiny_encoder, monkeypatch):
    monkeypatch.setattr(training, "choose_mix", lambda *_: (Mix(0.02, 1.0), []))
    model, trainer = fitted(tiny_encoder)
    texts = examples(2, 3).texts
    assert np.array_equal(model.predict(texts).probabilities, model.frozen.predict(texts).probabilities)
    assert "tuned.graph" not in model.state().arrays
    _, final = fitted(tiny_encoder, Examples([], np.zeros(0, int)), trainer=Trainer(planned=trainer.chosen))
    assert "did not improve" in final.reporter.kept[-1].message


@pytest.mark.parametrize(("held_out_a_label", "min_tuning_rows"), [(3, 12), (8, 49)])
def test_too_few_rows_leave_the_encoder_frozen_in_the_final_fit_too(tiny_encoder, held_out_a_label, min_tuning_rows):
    fit = partial(fitted, tiny_encoder, min_tuning_rows=min_tuning_rows)
    model, first = fit(examples(held_out_a_label, 1))
    final, last = fit(Examples([], np.zeros(0, int)), trainer=Trainer(planned=first.chosen), rows=24)
    assert (model.tuned, final.tuned) == (None, None)
    assert all("10 held-out rows" in trainer.reporter.kept[-1].message for trainer in (first, last))


def test_a_held_out_row_s_own_label_does_not_move_its_answer(tiny_encoder):
    scored = examples(8, 1)
    first, second = (
        fitted(tiny_encoder, Examples(scored.texts, targets), epochs=1)[0].predict(scored.texts).probabilities
        for targets in (scored.targets, (scored.targets + (np.arange(len(scored)) == 0)) % 3)
    )
    np.testing.assert_allclose(first[0], second[0], rtol=1e-9)
    assert not np.allclose(first[1], second[1], rtol=1e-6)


@pytest.mark.parametrize(
    ("origins", "fewest", "fits", "scored"),
    [
        ({"file": 48}, 12, 2, 24),
        ({"file": 60}, 50, 0, 60),
        ({"random": 60}, 12, 4, 60),
        ({"random": 60, "bulk": 120}, 12, 1, 60),
    ],
)
def test_folds_are_tuned_only_as_the_scores_need_and_the_final_fit_carries_on(
    topotext, tickets, tiny_encoder, monkeypatch, origins, fewest, fits, scored
):
    each = [origin for origin, count in origins.items() for _ in range(count)]
    rows = [
        Row(f"{text} {at}", (label,), split="train", origin=origin, fold=None if origin == "bulk" else at % 4)
        for at, (origin, (text, label)) in enumerate(zip(each, themed_rows(len(each) // 3, 0), strict=True))
    ]
    settings = resolve(TUNED | {"data": str(tickets), "encoder": tiny_encoder, "epochs": 1, "min_tuning_rows": fewest})
    run, stages, stage = create_run(replace(prepare_split(settings)[1], rows=rows), settings), [], TunedNetwork.stage

    def recording(network, examples, draws, *rest):
        is_fresh = not network.encoder.layers[0].expansion.up.any()
        stages.append(({examples.texts[at] for at in draws[0].rows}, is_fresh))
        return stage(network, examples, draws, *rest)

    monkeypatch.setattr(TunedNetwork, "stage", recording)
    monkeypatch.setattr(training, "_SMALLEST_SHARE", 0)
    train_run(run)
    held_out = {row.text for row in StoredPolicy(run).evidence()[0]}
    assert len(held_out) == run.metrics().test.rows == Evaluator(run).on_own_split().rows == scored
    assert (run.metrics().doubling_gain is None) == bool(fits)
    shown = " ".join(topotext("runs", "show", run.path).out.split())
    assert (f"{scored} were held out for the scores" in shown) == (scored < len(rows))
    assert ("only its frozen member answers" in shown) == (shown.count("split into 45 and 15") == 1) == (not fits)
    assert [is_fresh for _, is_fresh in stages] == [True] * fits + [False] * bool(fits)
    if fits:
        assert held_out == set().union(*({row.text for row in rows} - seen for seen, _ in stages[:-1]))
        assert stages[-1][0] == held_out - stages[-2][0]


def stop(*_):
    raise Stopped


def test_the_frozen_member_is_saved_before_tuning_begins_and_a_stop_keeps_it(new_run, monkeypatch):
    monkeypatch.setattr(TunedNetwork, "start", stop)
    run = new_run(**TUNED)
    train_run(run)
    assert (run.status(), run.metrics().details["tuned_share"]) == ("stopped", 0)
    assert Predictor.load(run).classify(["my parcel is late"])[0].label == "delivery"


def test_a_run_stopped_while_tuning_resumes_to_the_same_answers(trained, new_run, monkeypatch):
    run, append, texts = new_run(**TUNED), EventLog.append, examples(3, 4).texts

    def stopping(log, event):
        append(log, event)
        if isinstance(event, Epoch) and "contrast" in event.losses and event.epoch == 2:
            run.file(STOP).touch()

    with monkeypatch.context() as patch:
        patch.setattr(Throttle, "due", True)
        patch.setattr(EventLog, "append", stopping)
        train_run(run)
    assert run.status() == "stopped"
    assert History(run).unfinished_weights in ("before the first epoch", "tune, epoch 1", "tune, epoch 2")
    run.file(STOP).unlink()
    kept = run.file(WEIGHTS).read_bytes(), History(run).unfinished_weights, run.metrics()
    with monkeypatch.context() as patch:  # Stopped again, with only the frozen member fitted anew.
        patch.setattr(TunedNetwork, "start", stop)
        train_run(run)
    assert (run.file(WEIGHTS).read_bytes(), History(run).unfinished_weights, run.metrics()) == kept
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # It dies after saving other weights.
        patch.setattr(Results, "admit_usual_texts", lambda *_: 1 / 0)
        train_run(run)
    assert run.metrics() is None
    train_run(run)
    both = run, trained(**TUNED)
    curves = [[(curve.stage.name, len(curve.epochs)) for curve in History(each).curves] for each in both]
    assert curves[0] == curves[1]
    resumed, whole = (Predictor.load(each).probabilities(texts)[0] for each in both)
    assert np.array_equal(resumed, whole)
    assert (History(run).unfinished_weights, History(run).saved.stage) == ("", "tune further")


def test_a_run_explains_itself_pickles_and_exports_with_no_torch(trained, tmp_path):
    run, text = trained(**TUNED), "my parcel is late and the courier is late"
    history = History(run)
    assert [curve.stage.name for curve in history.curves] == ["learning curve", "tune", "tune further"]
    model = Classifier.load(run.path)
    explanation = model.explain(text)
    assert set(explanation.branches) == set(explanation.branch_weights) == {"frozen", "tuned"}
    assert sum(word.attention for word in explanation.words) == pytest.approx(1, abs=1e-4)
    assert sum(edge.attention for edge in explanation.edges) == pytest.approx(1, abs=1e-4)
    expected = model.predict_proba([text])
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba([text]), expected)
    program = (
        "import sys; from topotext.engine import Classifier;"
        "print(*Classifier.load(sys.argv[1]).predict_proba([sys.argv[2]])[0]);"
        "assert not {'torch', 'onnx'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, export_run(run, tmp_path / "out").path, text])
    np.testing.assert_allclose(np.array(printed.split(), float), expected[0], atol=1e-5)


def test_the_time_left_counts_the_other_epochs_and_the_work_after_them(new_run):
    history = History(run := new_run())
    for event, left, done, detail in [
        (Stage("tune", 4, 0, followed_by=2, time=100), None, 0, ""),
        (Progress("epoch 1", 5, 10, "batches", time=105), 55, 0.5, "5 of 10 batches  0:55 left"),
        (Epoch(1, 1.0, {"label": 1.0}, seconds=12), 60, 1, "epoch 1/4  train loss 1.000  1:00 left"),
        (Progress("epoch 2", 5, 10, "batches"), 54, 1.5, "epoch 1/4  train loss 1.000  0:54 left"),
    ]:
        run.events.append(event)
        history.update()
        assert (history.seconds_left, _current_step(history)) == (left, ("tune", done, 4, detail))


def test_names_alone_leave_the_encoder_frozen(tiny_encoder):
    model = Classifier(preset="accurate", encoder=tiny_encoder)
    model.fit(examples(8, 0).texts, None, label_names={label: " ".join(words) for label, words in THEMES.items()})
    assert model.predict(["parcel courier late"]).tolist() == ["delivery"]


def test_the_texts_seen_grow_more_slowly_than_the_rows():
    seen = [np.prod(plan(rows, 20, 8)) for rows in (400, 4_000, 40_000, 400_000)]
    assert all(1 < later / earlier < 6 for earlier, later in pairwise(seen))


def test_tuning_is_advised_only_with_many_labels_and_many_mistakes(trained):
    good, fast, texts = trained().metrics().test, resolve({}), examples(40, 0).texts
    poor = replace(good, macro_f1=0.6)
    assert "--preset accurate" in tuning_advice(fast, poor, texts)
    assert not tuning_advice(fast, good, texts)
    assert not tuning_advice(fast, poor, texts[:30])
    assert not tuning_advice(resolve(TUNED), poor, texts)
