import json
from itertools import cycle

from tests.conftest import themed_rows
from topotext.engine.labelling.queue import LabellingQueue
from topotext.engine.labelling.session import LabellingSession
from topotext.engine.presets import resolve


def test_every_row_is_in_one_group_and_its_number_is_the_files(topotext, tickets, tiny_encoder):
    outcome = topotext("data", "groups", tickets, "--count", 4, "--encoder", tiny_encoder, "--json")
    groups, lines = json.loads(outcome.out)["groups"], tickets.read_text().splitlines()
    assert len(groups) == 4
    assert sorted(row for group in groups for row in group["rows"]) == list(range(2, len(lines) + 1))
    for group in groups:
        assert group["size"] == len(group["rows"])
        assert lines[group["rows"][0] - 1].startswith(group["examples"][0])
    table = topotext("data", "groups", tickets, "--count", 4, "--encoder", tiny_encoder).out
    assert ", ".join(groups[0]["words"]) in table


def test_too_few_texts_are_refused_before_an_encoder_is_needed(topotext, tmp_path):
    (path := tmp_path / "few.txt").write_text("one\ntwo\nTwo\n")
    outcome = topotext("data", "groups", path, "--encoder", "no/such-encoder")
    assert (outcome.code, "2 different texts" in outcome.err) == (2, True)


def test_the_label_screen_has_the_same_groups_whatever_is_labelled_changed_or_ignored(
    topotext, tiny_encoder, tmp_path, monkeypatch
):
    monkeypatch.setattr("topotext.engine.labelling.groups._MOST_ENCODED", 60)
    monkeypatch.setattr("topotext.engine.labelling.session_texts._MOST_UNLABELLED", 20)
    rows = [
        f"{shop} {text},{shop},{label * (number % 2)}"
        for number, ((text, label), shop) in enumerate(zip(themed_rows(30), cycle(["tax", "box"])))
    ]
    (path := tmp_path / "shops.csv").write_text("\n".join(["text,shop,label", *rows]))
    session = LabellingSession(resolve({"data": str(path), "encoder": tiny_encoder}))
    queue, seen = LabellingQueue.open(session.start()), []

    def printed(*flags):
        outcome = topotext("data", "groups", path, "--encoder", tiny_encoder, "--json", *flags)
        return sorted((each["words"], sorted(each["rows"])) for each in json.loads(outcome.out)["groups"])

    for step in (
        lambda: None,
        lambda: session.ignore(["late"], ["shop"]),
        lambda: session.change_groups("split", session.groups[0]),
    ):
        step()
        session.receive(queue.update(session.state()))
        seen.append(sorted((g.words, sorted(session.row(at).line for at in g.members)) for g in session.groups))
        assert printed() == seen[-1]
    assert seen[0] != seen[1] != seen[2]
    assert printed("--ignore", "late", "--ignore-column", "shop") == seen[1]
    outcome = topotext("data", "groups", path, "--ignore-column", "shoe", "--encoder", "no/such-encoder")
    assert (outcome.code, "No column “shoe”" in outcome.err) == (2, True)
