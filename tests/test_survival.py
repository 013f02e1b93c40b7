"""What can go wrong around a run: the disk, its folder, another process, and a stranger who made it."""

import json
import pickle
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from topotext.engine.errors import InputError
from topotext.engine.jobs.export import export_run
from topotext.engine.jobs.fit import train_run
from topotext.engine.runs import store

pytestmark = pytest.mark.system

COMMAND = [sys.executable, "-m", "topotext.app.cli.main"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("room", [2_000, 20_000], ids=["for the rows", "for the weights"])
def test_no_room_is_named_and_harms_no_earlier_run(topotext, trained, tickets, room):
    resource = pytest.importorskip("resource")
    earlier = trained(model="tfidf")
    before = contents(earlier.path)
    arguments = ["train", tickets, "--model", "tfidf", "--shots", "15", "--name", "new"]
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    done = subprocess.run([*COMMAND, *arguments], preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, "Cannot read or write a file: File too large" in done.stderr) == (1, True), done.stderr
    assert contents(earlier.path) == before
    assert not list(store.runs_home().rglob("*.part"))
    if room < 10_000:
        assert list(store.runs_home().iterdir()) == [earlier.path]
    else:
        assert topotext("runs", "resume", "new").code == 0
        assert store.find_run("new").status() == "finished"


def test_a_home_that_cannot_be_written_is_named(topotext, trained, tickets, tmp_path, monkeypatch):
    run = trained()
    (tmp_path / "file").touch()
    monkeypatch.setenv("TOPOTEXT_HOME", str(tmp_path / "file" / "home"))  # Unlike a mode, this stops root too.
    outcome = topotext("train", tickets)
    assert (outcome.code, "TOPOTEXT_HOME" in outcome.err) == (1, True)
    assert topotext("predict", run.path, "parcel courier late").out.startswith("delivery")


@pytest.mark.parametrize("name", ["run.json", "settings.toml", "rows.jsonl", "metrics.json", "model.safetensors"])
def test_a_file_cut_in_half_gives_a_message_and_spares_the_other_runs(topotext, trained, name):
    path, _ = trained("damaged").path / name, trained("sound")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2].rstrip(b"\n") + b'"[')  # Never valid by chance.
    outcomes = [topotext(*command, "damaged") for command in (["evaluate"], ["runs", "show"])]
    assert any(outcome.code and name in outcome.err for outcome in outcomes)
    assert not any("Unexpected" in outcome.err for outcome in outcomes)
    assert "sound" in topotext("runs", "list").out


def test_weights_of_another_model_are_named(topotext, trained):
    shutil.copy(trained("other", model="tfidf").path / "model.safetensors", trained().path)
    assert "Damaged run: model.safetensors" in topotext("predict", "tickets", "late").err


def test_a_damaged_checkpoint_is_passed_over(trained, new_run):
    with_checkpoints = {"model": "scn", "network": "message-passing", "word_vectors": "scratch"}
    with_checkpoints |= {"epochs": 2, "refit": False}
    run = new_run(**with_checkpoints)
    (run.path / "checkpoints").mkdir()
    (run.path / "checkpoints" / "stage-0.safetensors").write_bytes(b"\0" * 100)
    train_run(run)
    assert run.metrics().test == trained(**with_checkpoints).metrics().test


def test_an_encoder_cut_off_is_named(topotext, trained, tmp_path):
    weights = export_run(trained(), tmp_path / "export").path / "encoder" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:20_000])
    assert "Damaged encoder" in topotext("predict", tmp_path / "export", "late").err


def test_two_trainings_at_once_take_turns_under_their_own_names(tickets):
    both = [subprocess.Popen([*COMMAND, "train", tickets, "--model", "tfidf", "--shots", "5"]) for _ in range(2)]
    assert [command.wait() for command in both] == [0, 0]
    assert {its.name for run, its in store.list_runs() if run.status() == "finished"} == {
        "tickets-tfidf",
        "tickets-tfidf-2",
    }


def test_a_run_has_one_writer(new_run):
    from topotext.engine.workers.launch import resume_training

    run = new_run()
    with run.held():
        for act in (resume_training, store.delete_run):
            with pytest.raises(InputError, match="queued"):
                act(run)


@pytest.fixture
def strangers(trained, tmp_path):
    return export_run(trained(), tmp_path / "strangers").path


def test_loading_runs_nothing_from_the_folder(topotext, strangers, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    encoder = strangers / "encoder"
    (encoder / "payload.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name in ("pytorch_model.bin", "adapter_model.bin"):
        (encoder / name).write_bytes(pickle.dumps(Payload()))
    config = json.loads((encoder / "config.json").read_text())
    config |= {"auto_map": {"AutoConfig": "payload.Config", "AutoModel": "payload.Model"}}
    config |= {"transformers_weights": "adapter_model.bin", "attn_implementation": "./payload"}
    (encoder / "config.json").write_text(json.dumps(config))
    assert topotext("predict", strangers, "my parcel is very late").out.startswith("delivery")
    (encoder / "config.json").write_text(json.dumps(config | {"model_type": "payload"}))
    assert topotext("predict", strangers, "my parcel is very late").code == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "encoder", "encoder/tokenizer.json"])
def test_a_link_is_neither_read_nor_deleted_through(topotext, strangers, tmp_path, name):
    (tmp_path / "outside").mkdir()
    (strangers / name).symlink_to((strangers / name).rename(tmp_path / "outside" / "mine"))
    before = contents(tmp_path / "outside")
    assert "link" in topotext("predict", strangers, "late").err
    assert topotext("runs", "delete", strangers).code == 0
    assert contents(tmp_path / "outside") == before != {}


def test_an_index_cannot_name_weights_outside(topotext, strangers):
    index = {"weight_map": {"embeddings.word_embeddings.weight": "../../other.safetensors"}}
    (strangers / "encoder" / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "outside" in topotext("predict", strangers, "late").err
