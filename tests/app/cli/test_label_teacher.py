import csv
import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from tests.conftest import themed_rows
from tests.teachers import MockTeacher, Raw
from topotext.engine.jobs.fit import train_run
from topotext.engine.labelling.teacher_plan import plan_questions
from topotext.engine.projects.answers import stored_answers
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.sample import draw_rows
from topotext.engine.splits import draws
from topotext.engine.tables.datasets import load_dataset, source_of
from topotext.engine.teacher import address, client
from topotext.engine.teacher.asking import Wanted

TRUTH = dict(themed_rows(14))
LABELLED = list(TRUTH)[:12]


@pytest.fixture
def pile(tmp_path):
    with (path := tmp_path.resolve() / "pile.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("text", "label"), *((text, it * (text in LABELLED)) for text, it in TRUTH.items())]
        )
    return str(path)


@pytest.fixture
def ask(topotext, pile, tiny_encoder, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_WAIT", 0)

    def ask(url, *more):
        done = topotext(
            "labels", "ask", pile, "--teacher", url, "--teacher-model", "m", "--encoder", tiny_encoder, "--json", *more
        )
        counts = json.loads(done.out or "{}")
        return done.code, [counts.get(key) for key in ("asked", "cached", "failed", "agreement")], done.err

    return ask


def test_nothing_is_paid_for_twice_and_the_examples_are_other_texts_outside_the_sample(ask, topotext, pile):
    dataset = load_dataset(pile)
    drawn = [dataset.rows[at].text for at in draw_rows(dataset, LabelEdits(pile), 8)]
    assert {*drawn} & {*LABELLED}
    refused = next(text for text in drawn if text not in LABELLED)
    with MockTeacher(lambda text: "I can't help with that." if text == refused else TRUTH[text]) as mock:
        code, counts, said = ask(mock.chat, "-n", 20)
        assert (code, counts, mock.texts[0], {*drawn} <= {*mock.texts}) == (0, [20, 0, 1, 1.0], drawn[0], True)
        shown = [[each["content"][7:-8] for each in body["messages"][1::2]] for body in mock.bodies]
        assert all(each[:-1] and {*each[:-1]} <= {*LABELLED} - {*drawn, each[-1]} for each in shown)
        assert f"sends {len(set().union(*shown))} texts to m at {mock.chat}" in said and "tokens in" in said
        topotext("labels", "undo", pile)
        assert ask(mock.chat, "-n", 20)[1] == [0, 20, 0, 1.0]
        assert ask(mock.chat, "-n", 99)[1] == [22, 20, 0, 1.0] and sorted(mock.texts) == sorted(TRUTH)
        assert ask(mock.chat, "--again")[1][:3] == [1, 41, 1]
    topotext("labels", "export", pile, out := f"{pile}.csv")
    assert {row.text: row.labels for row in load_dataset(out).rows} == {
        text: None if text == refused else (label,) for text, label in TRUTH.items()
    }


def test_a_projects_reserve_is_no_example_and_scores_a_fallback(topotext, pile, tiny_encoder, new_run, monkeypatch):
    with Path(pile).open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *dict(themed_rows(25)).items()])
    topotext("project", "add", "desk", pile)
    plan = plan_questions(Wanted({"data": source_of("desk"), "encoder": tiny_encoder}, "m", address.CHAT))
    monkeypatch.setattr(draws, "RESERVE_FROM", 10)  # As if the project had grown since.
    train_run(run := new_run(data=source_of("desk"), model="tfidf", shots=None))
    reserved, shown = {row.text for row in run.rows() if row.split == "test"}, dict(plan.examples.values())
    assert reserved and shown and not reserved & shown.keys()
    with MockTeacher(lambda _: "login") as mock:
        scores = topotext("evaluate", run.path, "--fallback", mock.chat, "--teacher-model", "m", "--json").out
    assert json.loads(scores)["rows"] == len(reserved)


def test_a_label_that_was_an_example_trains_and_does_not_score(ask, pile, new_run, topotext):
    with Path(pile).open("w", newline="") as file:
        labelled = {*list(TRUTH)[:30]}
        csv.writer(file).writerows(
            [("text", "label"), *((text, it * (text in labelled)) for text, it in TRUTH.items())]
        )
    with MockTeacher(TRUTH.get) as mock:
        ask(mock.chat)
    shown = {each["content"][7:-8] for body in mock.bodies for each in body["messages"][1:-1:2]}
    train_run(run := new_run(data=pile, model="tfidf", shots=None))
    assert shown and shown < labelled <= {row.text for row in run.rows() if row.split == "train"}
    assert run.metrics().test.rows == len(labelled - shown)
    topotext("labels", "export", pile, out := f"{pile}.csv")
    assert {row.text for row in load_dataset(out).rows if row.shown} == shown


def test_each_label_gives_examples_and_keeps_some_to_score_on(pile, tiny_encoder):
    sizes = {"billing": 1, "delivery": 4, "login": 9}
    kept = {text for label, size in sizes.items() for text in [it for it in TRUTH if TRUTH[it] == label][:size]}
    with Path(pile).open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *((text, it * (text in kept)) for text, it in TRUTH.items())])
    plan = plan_questions(Wanted({"data": pile, "encoder": tiny_encoder}, "m", address.CHAT, examples=50))
    assert Counter(label for _, [label] in plan.examples.values()) == {"billing": 1, "delivery": 2, "login": 6}


def test_the_answer_on_its_way_is_saved_after_ctrl_c(ask, topotext, pile, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def answer(text):
        if len(mock.texts) == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.3)
        return TRUTH[text]

    with MockTeacher(answer) as mock:
        assert ask(mock.chat)[:2] == (130, [2, 0, 0, 1.0])
        assert len(stored_answers(LabelEdits(pile))) == len(mock.texts) == 2
        ask(mock.chat)
    assert "Answers by m will train for 30 unlabelled rows" in topotext("data", "check", pile, "--json").out


def test_another_machine_needs_a_yes_and_failures_end_the_asking(ask, monkeypatch, home):
    monkeypatch.setattr(address.ipaddress.IPv4Address, "is_loopback", False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv(address.KEY_VARIABLE, "secret-key")
    with MockTeacher(lambda text: TRUTH[text] if len(mock.texts) < 3 else Raw(500)) as mock:
        code, _, said = ask(mock.chat)
        assert (code, mock.bodies) == (2, []) and "unencrypted" in said and "--yes" in said
        code, counts, said = ask(mock.chat, "--yes")
        assert (code, counts[:3], len(mock.texts)) == (1, [5, 0, 3], 2 + 3 * 4) and "500" in said
    assert not any(b"secret-key" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_kill_half_way_loses_no_answer(ask, pile, tiny_encoder):
    plan = plan_questions(Wanted({"data": pile, "encoder": tiny_encoder}, "m", address.SYSTEM_ONE, 10))
    script = """if True:
        import sys, msgspec
        from topotext.engine.teacher import address, asking, client
        plan = msgspec.json.decode(sys.argv[1], type=asking.Plan)
        asking.Asking(plan, client.Teacher(address.Address.parse(sys.argv[2]), "m")).run(id)
    """

    def answer(text):
        if len(mock.texts) == 6:
            process.kill()
            process.wait()
        return TRUTH[text]

    with MockTeacher(answer) as mock:
        process = subprocess.Popen([sys.executable, "-c", script, msgspec.json.encode(plan), mock.system_one])
        assert process.wait(60)
        assert ask(mock.system_one, "-n", 10, "--parallel", 3)[1][:3] == [5, 5, 0]
    assert {*mock.texts[:5]}.isdisjoint(mock.texts[5:])


def test_names_for_groups_are_suggested_once_and_label_nothing(topotext, pile, tiny_encoder):
    with MockTeacher(lambda _: "**Lost cards**") as mock:
        flags = ["--count", 2, "--encoder", tiny_encoder, "--teacher", mock.chat, "--teacher-model", "m", "--json"]
        for _ in range(2):
            groups = json.loads(topotext("data", "groups", pile, *flags).out)["groups"]
            assert [group["name"] for group in groups] == ["Lost cards"] * 2 and len(mock.texts) == 2
    assert LabelEdits(pile).is_empty
