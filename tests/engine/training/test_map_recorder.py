import numpy as np

from topotext.engine.jobs.export import copy_run
from topotext.engine.runs import folder, store
from topotext.engine.runs.frames import Frames
from topotext.engine.runs.history import History
from topotext.engine.training import map_recorder
from topotext.engine.training.reporter import Reporter
from topotext.engine.training.stage import Validation


def frames_of(run, fit="", stage="train"):
    (frames := Frames(run, len(run.rows()))).update()
    return frames.of(fit, stage)


def test_a_training_records_each_branch_and_only_a_copy_with_texts_has_the_points(trained, tmp_path):
    run = trained(network="message-passing", epochs=3, refit=False)
    frames, last = frames_of(run), History(run).curves[0].epochs[-1]
    assert (frames[0].epoch, frames[-1].epoch) == (1, last.epoch)
    assert {run.rows()[at].split for at in frames[-1].rows} == {"validation"}
    for name, accuracy in last.branches.items():
        assert len(frames[-1].branches[name].wrong) == round((1 - accuracy) * len(frames[-1].rows))
    assert last.branches and frames[-1].branches["complex"].points != frames[-1].branches["transformer"].points
    assert frames_of(copy_run(run, tmp_path / "with")) == frames
    assert not copy_run(run, tmp_path / "without", with_texts=False).file(folder.MAP).exists()
    store.delete_run(run)
    assert not run.path.exists()


def test_it_skips_epochs_to_save_time_and_a_resumed_training_replaces_what_it_repeats(new_run, monkeypatch):
    run, generator = new_run(), np.random.default_rng(0)

    def record(epochs, share):
        monkeypatch.setattr(map_recorder, "_SHARE_OF_TIME", share)
        recorder = map_recorder.MapRecorder(Reporter(run), "", "train", range(20), np.zeros(20, int))
        for epoch in epochs:
            recorder.record(epoch, Validation(generator.dirichlet([1, 1, 1], 20)), epoch == epochs[-1])
        return [frame.epoch for frame in frames_of(run)]

    assert frames_of(run) == []
    assert record(range(1, 6), share=0) == [1, 5]
    with run.file(folder.MAP).open("ab") as file:
        file.write(b'{"fit": "", "sta')
    assert record(range(3, 7), share=1) == [1, 3, 4, 5, 6]
