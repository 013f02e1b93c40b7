import errno
import os
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.files import read_files
from topotext.engine.jobs.export import export_run
from topotext.engine.runs import folder, store, weights


def card_of(export):
    return export.file(folder.MODEL_CARD).read_text("utf-8")


def test_the_card_gives_the_labels_counts_scores_and_what_remains_of_the_texts(trained, tmp_path):
    run = trained(model="tfidf")
    card = card_of(export_run(run, tmp_path / "export"))
    assert "| train | 30 |" in card
    assert "60 rows were scored on a test split" in card
    assert f"| accuracy | {100 * run.metrics().test.accuracy:.1f} % (95 % interval" in card
    assert all(f"| `{label}` |" in card for label in run.manifest().labels)
    assert "no pretrained encoder" in card
    assert "The texts are left out" in card
    assert "hashes of unlabelled texts" in card
    assert "holds every text" in card_of(export_run(run, tmp_path / "whole", with_texts=True))


def test_names_stay_text_in_the_card(trained, tmp_path):
    run = trained(model="tfidf")
    run.write(folder.MANIFEST, replace(run.manifest(), labels=("a|b", "<img>\n# c", "`d`")))
    card = card_of(export_run(run, tmp_path / "export"))
    assert all(f"| {cell} |" in card for cell in ("`a\\|b`", "`<img> # c`", "`` `d` ``"))


@pytest.mark.parametrize(
    ("readme", "said"),
    [
        ("---\nlanguage: en\nlicense: apache-2.0\n---\n", "licence as `apache-2.0`"),
        ("---\nlicense:\n- mit\n---\n", "licence as `mit`"),
        ("---\nlicense:\ntags: []\n---\nlicense: mit", "licence could not be found"),
    ],
)
def test_the_card_gives_the_encoders_licence_and_not_its_path(trained, tiny_encoder, tmp_path, readme, said):
    first = export_run(trained(model="encoder"), tmp_path / "first")
    (first.encoder() / "README.md").write_text(readme)
    card = card_of(export_run(first, tmp_path / "second"))
    assert said in card
    assert tiny_encoder not in card


def test_a_failed_export_leaves_nothing_behind(trained, tiny_encoder, tmp_path):
    run = trained(model="encoder", encoder=str(shutil.copytree(tiny_encoder, tmp_path / "moved")))
    shutil.rmtree(tmp_path / "moved")
    with pytest.raises(InputError, match="Encoder not found"):
        export_run(run, tmp_path / "export")
    assert not (tmp_path / "export").exists()


@pytest.mark.parametrize("existed", [False, True])
def test_an_export_that_is_killed_leaves_no_run_and_can_be_tried_again(trained, tmp_path, existed):
    run, out = trained(model="encoder"), tmp_path / "exports" / "tickets"
    (out if existed else out.parent).mkdir(parents=True)
    script = """if True:
        import os, pathlib, sys
        from topotext.engine.encoders.encoder import Encoder
        from topotext.engine.jobs.export import Run, export_run
        Encoder.export = lambda *_: os._exit(9)
        export_run(*(Run(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2])))
    """
    assert subprocess.run([sys.executable, "-c", script, run.path, out]).returncode == 9
    assert (out.exists(), folder.Run(out).exists) == (existed, False)
    assert any(export_run(run, out).encoder().glob("*.onnx"))
    assert list(out.parent.rglob("*.part")) == []


def test_a_full_disk_is_named_by_the_destination(topotext, trained, tmp_path, monkeypatch):
    def full(source, target):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(source))

    run = trained(model="encoder")
    monkeypatch.setattr(shutil, "copyfile", full)
    outcome = topotext("runs", "export", run.path, tmp_path / "there")
    assert (outcome.code, "there cannot be written" in " ".join(outcome.err.split())) == (1, True)
    assert list(tmp_path.glob("*there*")) == []


def test_every_file_is_as_readable_as_any_other_and_goes_with_the_run(trained, tmp_path):
    export = export_run(trained(model="encoder"), tmp_path / "export")
    (tmp_path / "usual").touch()
    assert {path.stat().st_mode for path in export.path.rglob("*.*")} == {(tmp_path / "usual").stat().st_mode}
    store.delete_run(export)
    assert not export.path.exists()


def test_an_export_without_texts_names_no_path_and_still_knows_its_data(trained, tickets, tmp_path):
    export = export_run(trained(model="encoder"), tmp_path / "export")
    assert not [name for name, content in read_files(export.path).items() if bytes(tickets.parents[1]) in content]
    assert export.was_trained_on(str(tickets))
    assert not export.was_trained_on(str(tmp_path / "tickets.csv"))


@pytest.mark.parametrize(("values", "key"), [({"model": "tfidf"}, "terms"), ({}, "words")])
def test_the_vocabulary_does_not_keep_the_order_of_the_texts(trained, values, key):
    state = weights.read_model(trained(**values))[0]
    words = state.values[key]
    ranked = list(zip(state.arrays["idf"][-len(words) :].tolist(), words, strict=True))
    assert ranked == sorted(ranked)
