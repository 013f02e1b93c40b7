import json

import pytest

from tests.conftest import themed_rows
from tests.engine.review.staged import several_labels, staged_run
from topotext.engine.jobs.export import copy_run
from topotext.engine.labelling import text_map
from topotext.engine.topology import tsne


def test_data_is_laid_out_once_with_its_edits_and_copies_share_a_point(topotext, tiny_encoder, tmp_path, monkeypatch):
    rows = themed_rows(10)
    (path := tmp_path / "a.csv").write_text("text,label\n" + "".join(f"{a},{b}\n" for a, b in [*rows, rows[0]]))
    first = json.loads(topotext("map", path, "--encoder", tiny_encoder, "--json").out)["points"]
    assert [(each["row"], each["label"]) for each in first[:30]] == [(at, row[1]) for at, row in enumerate(rows, 2)]
    assert len({(each["x"], each["y"]) for each in first}) == 30 == len(first) - 1
    monkeypatch.delattr(tsne, "lay_out")
    assert topotext("labels", "set", path, "other", "--row", 4).code == 0
    again = json.loads(topotext("map", path, "--encoder", tiny_encoder, "--json", "--text", rows[5][0]).out)
    assert again["points"] == [each | {"label": "other"} if each["row"] == 4 else each for each in first]
    assert again["text"]["nearest"][0]["row"] == 7
    assert (again["text"]["x"], again["text"]["y"]) == pytest.approx((first[5]["x"], first[5]["y"]), abs=0.03)


def test_a_run_is_drawn_from_its_answers_and_sampled_past_the_limit(topotext, monkeypatch):
    staged_run()
    picture = topotext("map", "tickets", "--colour", "mistake").out
    assert all(words in picture for words in ("182 texts by mistake", "× wrong", "trained on", "billing", "delivery"))
    monkeypatch.setattr(text_map, "MOST_TEXTS", 50)
    found = json.loads(topotext("map", "latest", "--json").out)
    assert (len(found["points"]), found["rows"]) == (50, 182)
    held_out = [each for each in found["points"] if each["held_out"] and each["label"]]
    assert sum(each["label"] == each["predicted_label"] for each in held_out) > 0.7 * len(held_out) > 0


def test_a_trained_run_places_a_text_and_one_with_several_labels_lists_them(topotext, trained):
    text = trained("words", model="tfidf").rows()[3].text
    assert f"Nearest to ✱ {text}" in (out := topotext("map", "words", "--text", text).out) and out.count(text) == 2
    staged_run(several_labels(), "several")
    assert any(
        len(each["labels"] or ()) == 2 for each in json.loads(topotext("map", "several", "--json").out)["points"]
    )


def test_what_cannot_be_mapped_says_why(topotext, tiny_encoder, tickets, tmp_path):
    export = copy_run(staged_run(), tmp_path / "export", with_texts=False)
    (tmp_path / "few.txt").write_text("one text\nanother text\n")
    for arguments, title in [
        ([export.path], "No texts to map"),
        ([tmp_path / "few.txt"], "Too few texts to map"),
        (["tickets", "--encoder", tiny_encoder], "Option does not apply"),
        ([tickets, "--encoder", tiny_encoder, "--colour", "mistake"], "Cannot colour by mistake"),
    ]:
        outcome = topotext("map", *arguments)
        assert (outcome.code, title in outcome.err) == (2, True), outcome.err
