"""train, predict, evaluate and runs."""

import json
import shutil
import subprocess
import sys

import pytest

from topotext.engine.inference.predictor import Predictor
from topotext.engine.runs.folder import Run


def test_train_reports_json_and_its_settings_repeat_the_run(topotext, tickets, tmp_path):
    first = topotext("train", tickets, "--model", "tfidf", "--shots", 5, "--out", tmp_path / "mine", "--json")
    report = json.loads(first.out)
    assert report.keys() >= {"run", "model", "preset", "seed", "labels", "counts", "test", "seconds"}
    assert report["counts"] == {"train": 15, "validation": 15, "test": 90, "unlabelled": 15}
    assert report["test"]["interval"][0] < report["test"]["accuracy"] <= report["test"]["interval"][1]
    again = json.loads(topotext("train", "--config", tmp_path / "mine" / "settings.toml", "--json").out)
    assert again["test"] == report["test"]
    listed = json.loads(topotext("runs", "list", "--json").out)
    assert [(run["name"], run["status"]) for run in listed] == [("tickets-tfidf", "finished"), ("mine", "finished")]


def test_bad_input_gets_one_message_and_exit_2_before_torch_is_loaded(tickets, tmp_path, home):
    (tmp_path / "empty.csv").write_text("")
    (tmp_path / "one.csv").write_text("text,label\nlate box,a\nlost box,a\n")
    cases = {
        "missing.csv": ["missing.csv"],
        "empty": [str(tmp_path / "empty.csv")],
        "label": [str(tmp_path / "one.csv")],
        "body": [str(tickets), "--text-column", "body"],
        "billing": [str(tickets), "--shots", "30"],
        "Did you mean epochs": [str(tickets), "--set", "epoch=3"],
        "max_dim cannot be": [str(tickets), "--set", "max_dim=3"],
        "no model": [str(tickets), "--model", "svm"],
        "no preset": [str(tickets), "--preset", "best"],
        "not an empty folder": [str(tickets), "--out", str(tmp_path)],
        "no such folder": [str(tickets), "--encoder", "./nowhere"],
        "vectors.txt": [str(tickets), "--preset", "paper", "--set", "word_vectors=vectors.txt"],
        "--set network=message-passing": [str(tickets), "--set", "width=64"],
    }
    script = """if True:
        import contextlib, io, json, sys
        from topotext.app.cli.main import main
        for arguments in json.loads(sys.argv[1]):
            sys.argv = ["topotext", "train", *arguments]
            with contextlib.redirect_stderr(io.StringIO()) as said:
                try:
                    main()
                except SystemExit as exit:
                    print(json.dumps([exit.code, "torch" in sys.modules, said.getvalue()]))
    """
    done = subprocess.run([sys.executable, "-c", script, json.dumps(list(cases.values()))], capture_output=True)
    for cause, line in zip(cases, done.stdout.splitlines(), strict=True):
        code, loaded_torch, message = json.loads(line)
        assert (code, loaded_torch) == (2, False), message
        assert cause in message
        assert len([line for line in message.splitlines() if not line.startswith("Note: ")]) <= 2
    assert not list(home.glob("runs/*"))


def test_predict_gives_a_line_for_each_text_and_never_an_escape_code(topotext, trained):
    trained()
    texts = ["parcel courier late", "", "\x1b[2J\x9b [/b] refund"]
    lines = [json.loads(line) for line in topotext("predict", "latest", *texts, "--json").out.splitlines()]
    assert [line["text"] for line in lines] == texts
    assert [(line["label"], line["reason"]) for line in lines[:2]] == [("delivery", None), (None, "blank")]
    shown = topotext("predict", "tickets", *texts).out
    assert "␛[2J� [/b] refund" in shown
    strict = json.loads(topotext("predict", "tickets", texts[0], "--min-confidence", 1, "--json").out)
    assert (strict["label"], strict["abstained"], strict["reason"]) == ("delivery", True, "uncertain")


def test_evaluate_agrees_with_training_and_leaves_out_what_it_trained_on(topotext, trained, tickets):
    run = trained()
    own, on_file = (json.loads(topotext("evaluate", "tickets", *data, "--json").out) for data in ([], [tickets]))
    assert own["accuracy"] == on_file["accuracy"] == run.metrics().test.accuracy
    assert (on_file["left_out"], on_file["rows"]) == (60, 60)
    assert "delivery" in topotext("evaluate", "tickets").out


def test_evaluate_reads_another_spelling_of_a_label_as_training_would(topotext, trained, tickets, tmp_path):
    run, other = trained(), tmp_path / "other.csv"
    other.write_text(tickets.read_text().replace(",login", ",\uff2cOGIN"), "utf-8")  # A full-width L.
    assert json.loads(topotext("evaluate", "tickets", other, "--json").out)["accuracy"] == run.metrics().test.accuracy


def test_an_export_answers_without_the_original_encoder_or_the_texts(topotext, trained, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    run = trained(encoder=str(encoder), epochs=2)
    expected = Predictor.load(run).classify(["parcel late"])
    assert "vocabulary" in topotext("runs", "export", "tickets", tmp_path / "export").err
    shutil.rmtree(encoder)
    assert Predictor.load(Run(tmp_path / "export")).classify(["parcel late"]) == expected
    contents = b"".join(path.read_bytes() for path in (tmp_path / "export").iterdir() if path.is_file())
    assert not any(row.text.encode() in contents for row in run.rows())


def test_rename_compare_show_and_delete(topotext, trained):
    first, _ = trained("first"), trained("second", model="scn")
    assert topotext("runs", "rename", "first", "second").code == 2
    assert topotext("runs", "rename", "first", "[b]new").code == 0
    assert "[b]new" in topotext("runs", "list").out
    assert json.loads(topotext("runs", "show", "[b]new", "--json").out)["settings"]["shots"] == 10
    compared = json.loads(topotext("runs", "compare", "[b]new", "second", "--json").out)
    assert (compared["differences"]["model"], compared["same_split"]) == (["cscn", "scn"], True)
    assert "seed" not in compared["differences"]
    (first.path / "notes.txt").write_text("mine")
    assert topotext("runs", "delete", "[b]new").code == 0
    assert [path.name for path in first.path.iterdir()] == ["notes.txt"]
    assert topotext("runs", "show", "[b]new").code == 2


@pytest.mark.parametrize(
    ("name", "content", "code", "message"),
    [("run.json", '{"format": 99}', 2, "format 99"), ("model.safetensors", "broken", 1, "Damaged run")],
)
def test_a_newer_or_damaged_run_is_refused_by_name_and_can_be_deleted(topotext, trained, name, content, code, message):
    (trained().path / name).write_text(content)
    outcome = topotext("predict", "tickets", "late")
    assert (outcome.code, message in outcome.err) == (code, True)
    assert topotext("runs", "list").code == topotext("runs", "delete", "tickets").code == 0
