import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.engine.models.message_passing.test_simplicial_model import FROZEN
from tests.engine.review.staged import staged_run

THRILLER = "a thriller without a lot of thrills ."
TEXT = "my parcel is late and my courier is not"


def test_the_complex_needs_no_run(topotext):
    code, out, _ = topotext("inspect", THRILLER, "--json")
    record = json.loads(out)
    assert code == 0
    assert [word["text"] for word in record["words"]] == ["a", "thriller", "without", "lot", "of", "thrills", "."]
    assert sorted(edge["kind"] for edge in record["edges"]) == ["backward"] + ["forward"] * 6 + ["self"] * 7
    assert [(triangle["words"], triangle["types"]) for triangle in record["triangles"]] == [([0, 1, 2], [4, 4, 4])]
    assert "a ─▶ thriller ─▶ without" in topotext("inspect", THRILLER, "--arcs").out
    assert json.loads(topotext("inspect", THRILLER, "--off", "without a", "--json").out)["triangles"] == []
    opened = json.loads(topotext("inspect", THRILLER, "--off", "a thriller without", "--json").out)
    assert (record["holes"], opened["holes"]) == (0, 1)


def test_the_json_has_each_word_where_the_picture_draws_it(topotext, monkeypatch):
    monkeypatch.setattr("topotext.app.cli.inspect.results.width", 80)
    words = json.loads(topotext("inspect", THRILLER, "--json").out)["words"]
    lines, top = topotext("inspect", THRILLER).out.split("\n")[1:], min(word["y"] for word in words)
    for word in words:
        assert lines[word["y"] - top][2 + word["x"] - len(word["text"]) // 2 :].startswith(word["text"] + " ")
    assert "░" in "".join(lines)


@pytest.mark.parametrize(
    "text", ["", "[/b] \x1b[2J <b>&amp; שלום 荷物 \udcff a\uffff\ufffe\x0b", "line one\nline two " * 300]
)
def test_odd_text_is_drawn_and_saved_as_text(topotext, tmp_path, text):
    code, out, _ = topotext("inspect", text, "--svg", tmp_path / "a.svg")
    assert code == 0
    assert "\x1b" not in out
    assert "hole" in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert topotext("inspect", text, "--json").code == 0


def test_a_long_text_is_drawn_a_sentence_at_a_time(topotext):
    text = " ".join(f"Sentence {name} has no more than eight tokens." for name in "ABCD")
    out = topotext("inspect", text, "--sentence", 3, "--arcs").out
    assert "Sentence A has no more" in out
    assert "Sentence 3 of 4 · in all 12 words" in out
    assert "sentence ─▶ c ─▶ has" in out
    assert "Complex · 12 words" in topotext("inspect", text, "--whole").out
    assert topotext("inspect", text, "--sentence", 5).err.startswith("No such sentence")


def test_an_svg_replaces_an_earlier_one_but_a_runs_data_only_by_force(topotext, tmp_path):
    data = Path(staged_run().settings().data)
    rows = data.read_bytes()
    code, _, err = topotext("inspect", TEXT, "--svg", data)
    assert (code, data.read_bytes()) == (2, rows)
    assert "--force" in err
    assert [topotext("inspect", TEXT, "--svg", tmp_path / "a.svg").code for _ in range(2)] == [0, 0]
    assert topotext("inspect", TEXT, "--svg", data, "--force").code == 0
    assert data.read_text("utf-8").startswith("<svg")


def test_a_run_adds_attention_effects_and_the_prediction(topotext, trained):
    trained()

    def ask(*options):
        return json.loads(topotext("inspect", TEXT, "--run", "tickets", "--label", "login", "--json", *options).out)

    whole, without = ask(), ask("--off", "parcel")
    assert sum(word["attention"] for word in whole["words"]) == pytest.approx(1, abs=1e-4)
    assert sum(edge["attention"] for edge in whole["edges"]) == pytest.approx(1, abs=1e-4)
    change = whole["prediction"]["probabilities"]["login"] - without["prediction"]["probabilities"]["login"]
    assert whole["words"][1]["effect"] == pytest.approx(change, abs=1e-5)

    out = topotext("inspect", TEXT, "--run", "latest", "--layer", 2, "--head", 1).out
    for title in ("Complex", "layer 2 of 2 · head 1 of 2", "Prediction", "Why", "labelled texts"):
        assert title in out
    assert "2 layers of 2 heads" in topotext("inspect", TEXT, "--run", "latest", "--layer", 3).err
    assert "Choose from billing" in topotext("inspect", TEXT, "--run", "latest", "--label", "lost").err


@pytest.mark.parametrize(
    ("options", "title"),
    [
        (["--run", "nothing"], "Run not found"),
        (["--label", "x"], "No run given"),
        (["--off", "comedy"], "No such piece"),
        (["--off", "thriller a"], "No such piece"),
        (["--off", "a a"], "No such piece"),
        (["--off", ""], "No such piece"),
        (["--svg", "no/such/folder/a.svg"], "Cannot save there"),
    ],
)
def test_wrong_input_gets_one_message(topotext, options, title):
    code, out, err = topotext("inspect", THRILLER, *options)
    assert (code, out) == (2, "")
    assert err.startswith(title)


def test_layers_and_two_views_from_a_shell(trained, topotext):
    trained(**FROZEN)
    record = json.loads(topotext("inspect", TEXT, "--run", "tickets", "--json").out)
    [edge] = [each for each in record["layers"]["updates"][0] if each["receiver"] == [2, 3]]
    out = topotext("inspect", TEXT, "--run", "tickets", "--messages-to", "is late").out
    assert "Layer 1 of 1 · messages to “is→late”" in out and f"let in {round(100 * edge['gate'])} %" in out
    assert f"Its own partner is {record['views']['rank']}" in out
    trained("plain", model="tfidf")
    for run, words, title in (("tickets", "late is", "No such piece"), ("plain", "late", "No messages to show")):
        assert topotext("inspect", TEXT, "--run", run, "--messages-to", words).err.startswith(title)


def test_a_corpus_models_graph_comes_first_with_what_each_kind_of_edge_gave(trained, topotext):
    trained(model="gowtopgcn", topics=3, width=16, epochs=2, layers=2)
    record = json.loads(topotext("inspect", TEXT, "--run", "tickets", "--json").out)
    effects = {each["kind"]: each["log_odds"] for each in record["corpus"]["effects"]}
    assert len(effects) == 6 and effects["text-word"] > 0
    out = topotext("inspect", TEXT, "--run", "tickets").out
    assert out.startswith("╭─ Corpus graph") and f"text–word +{effects['text-word']:.2f}" in out


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ("format-1/runs/cscn", ["Layer 1 of", "Its own partner is"]),
        ("format-3/runs/tuned-int8", ["Two views", "saved without its texts"]),
        ("format-1/runs/gowtopgcn", ["Corpus graph", "text–word"]),
    ],
)
def test_a_run_of_an_earlier_release_shows_what_it_can(topotext, tmp_path, run, words):
    folder = shutil.copytree(Path(__file__).parents[2] / "fixtures" / run, tmp_path / "run")
    out = topotext("inspect", TEXT, "--run", folder).out
    assert [each for each in words if each not in out] == []
