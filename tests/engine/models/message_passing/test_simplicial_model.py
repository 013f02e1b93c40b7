import numpy as np
import pytest

from tests.conftest import THEMES, themed_rows
from topotext.engine.encoders import source
from topotext.engine.errors import DownloadError
from topotext.engine.inference.predictor import Predictor
from topotext.engine.models.message_passing.model import CscnModel
from topotext.engine.presets import resolve
from topotext.engine.records.models import Examples, Task, TrainingData
from topotext.engine.runs.history import History
from topotext.engine.training.loop import Trainer

TEXTS = [text for text, _ in themed_rows(3, seed=5)]
PAPER = {"preset": "paper", "epochs": 2, "width": 8, "joint_width": 8}
QUICK = {"preset": "paper", "initial_weights": "default", "width": 32, "layers": 1, "word_evidence": True}
QUICK |= {"epochs": 8, "patience": 0, "min_batches": 5, "learning_rate": 5e-3, "dropout": 0.15}
FROZEN = QUICK | {"tuned_layers": 0, "pooling": "mean", "mix": "product", "eta": 0.02}


def stages(run):
    history = History(run)
    return [curve.stage.name for curve in history.curves if not curve.stage.fit]


def test_the_paper_preset_is_as_published():
    paper = resolve({"preset": "paper"})
    assert (paper.encoder, paper.tuned_layers, paper.mix) == ("google-bert/bert-base-uncased", -1, "mean")
    assert (paper.width, paper.joint_width, paper.window, paper.max_dim) == (128, 128, 2, 2)
    assert (paper.learning_rate, paper.encoder_learning_rate, paper.batch_size, paper.dropout) == (1e-4, 1e-4, 128, 0.5)
    assert (paper.epochs, paper.patience, paper.eta) == (100, 10, None)
    departures = ("word_order", "edge_words", "word_evidence", "label_names", "self_training", "refit", "balance")
    assert not any(getattr(paper, name) for name in departures)


def test_scaled_first_weights_learn_in_the_few_steps_in_which_torchs_do_not(trained):
    few_steps = {"model": "scn", "preset": "paper", "layers": 1, "joint_width": 128, "epochs": 5}
    scaled, default = (trained(kind, **few_steps, initial_weights=kind) for kind in ("scaled", "default"))
    assert scaled.metrics().test.accuracy > 0.7 > default.metrics().test.accuracy


def test_on_mps_the_branches_stay_on_the_cpu(tiny_encoder):
    model = CscnModel(resolve(FROZEN | {"encoder": tiny_encoder, "epochs": 1}), Task(tuple(THEMES)), "mps")
    targets = np.arange(len(TEXTS)) % len(THEMES)
    model.fit(TrainingData(Examples(TEXTS, targets), Examples([], targets[:0])), Trainer())
    assert {each.device.type for each in model.network.parameters()} == {"cpu"}
    assert model.predict(["no triangle here"]).probabilities.sum() == pytest.approx(1)


def test_both_branches_learn(trained):
    scores = trained(**FROZEN).metrics().test
    assert min(scores.accuracy, scores.branches["complex"], scores.branches["transformer"]) > 0.7


def test_the_paper_preset_trains_the_encoder_and_picks_eta_from_a_grid(trained):
    run = trained(**PAPER)
    assert stages(run) == [f"train with η = {eta}" for eta in (0.0, 0.25, 0.5, 0.75, 1.0)]
    encoder = Predictor.load(run).model.encoder
    assert not np.allclose(encoder.transformer.get_input_embeddings().weight.detach(), encoder.input_embeddings)


@pytest.mark.parametrize(
    "values",
    [
        PAPER | {"contrast_epochs": 2},
        PAPER | {"eta": 0.5, "word_vectors": "contextual"},
        PAPER | {"mix": "transformer", "tuned_layers": 1},
        FROZEN | {"max_dim": 0, "eta": 0, "epochs": 2, "initial_weights": "scaled"},
        PAPER | {"model": "scn", "update": "sum", "word_vectors": "scratch"},
    ],
    ids=["separate losses", "contextual", "transformer alone", "words alone", "sum"],
)
def test_each_ablation_answers_after_loading_as_it_did_in_training(trained, values):
    from topotext.engine.runs.weights import read_answers

    run = trained(**values)
    rows, answers = run.rows(), read_answers(run)
    texts = [rows[at].text for at in answers.rows[-8:]]
    np.testing.assert_allclose(Predictor.load(run).probabilities(texts)[0], answers.probabilities[-8:], atol=1e-5)


def test_unlabelled_texts_that_outnumber_the_labelled_are_learned_from(trained):
    assert stages(trained(**FROZEN, shots=3, hide_labels=40, self_training=100, label_names=1)) == [
        "train",
        "self-train",
    ]


def test_word_vectors_from_a_file_reach_words_that_training_never_saw(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "words.txt"
    unseen = {"billing": "bill", "delivery": "van", "login": "passcode"}
    axes = dict(zip(THEMES, ("1 0 0", "0 1 0", "0 0 1"), strict=True))
    lines = [f"{word} {axes[label]}" for label, words in THEMES.items() for word in (*words, unseen[label])]
    path.write_text("27 3\n" + "\n".join(lines))
    run = trained(**QUICK | {"word_evidence": False}, model="scn", word_vectors=str(path))
    path.unlink()
    assert [each.label for each in Predictor.load(run).classify(list(unseen.values()))] == list(unseen)


def test_with_no_network_scn_learns_from_scratch_and_cscn_says_what_works(trained, monkeypatch):
    import huggingface_hub

    def unreachable(*_, **__):
        raise huggingface_hub.errors.LocalEntryNotFoundError("no connection")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    with pytest.raises(DownloadError, match=r"network.*--encoder FOLDER.*--model scn"):
        source.find("some/encoder", 128)
    metrics = trained(**QUICK, model="scn", encoder="some/encoder").metrics()
    assert metrics.details["word_vectors"] == "scratch"
    assert metrics.test.accuracy > 0.7


def test_a_final_fit_keeps_within_its_own_budget_of_epochs(trained):
    history = History(trained(**FROZEN, text_budget=200, refit=True))
    assert [len(curve.epochs) for curve in history.curves] == [200 // 30, 200 // 60]
