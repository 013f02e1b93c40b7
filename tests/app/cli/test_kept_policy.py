"""The rules and the precision target stay with the data, through every way of training again."""

import csv
import json
import random
import shutil
import string
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.conftest import themed_rows
from topotext.engine import Classifier
from topotext.engine.jobs.fit import train_run
from topotext.engine.presets import resolve
from topotext.engine.runs.kept_policy import without_kept_policy
from topotext.engine.runs.store import find_run
from topotext.engine.runs.weights import read_policy
from topotext.engine.workers.launch import resume_training, start_training

ROWS = themed_rows(60, seed=5)
POLICY = (("billing", "chargeback"), ("legal", "ombudsman")), 0.9
NOTHING = (), None


def write(name, rows):
    with open(name, "w", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows([("text", "label"), *rows])


def policy_of(name):
    """As the saved model applies it."""
    policy = read_policy(find_run(name))
    return tuple(sorted(policy.rules)), policy.target and policy.target.target


@pytest.fixture
def train(topotext, tmp_path, monkeypatch):
    """`live` is trained on week1.csv, and has no policy yet."""
    monkeypatch.chdir(tmp_path)
    for module in ("engine.workers.launch", "app.cli.distill"):
        monkeypatch.setattr(f"topotext.{module}.start_worker", train_run)
    write("week1.csv", ROWS[:90])
    write("week2.csv", ROWS[90:])

    def train(*arguments):
        outcome = topotext("train", *arguments, "--model", "tfidf")
        assert outcome.code == 0, outcome.err
        return " ".join(outcome.err.split())

    train("week1.csv", "--name", "live")
    return train


@pytest.fixture
def live(topotext, train):
    for label, phrase in POLICY[0]:
        topotext("runs", "rule", "live", label, "--phrase", phrase)
    topotext("runs", "threshold", "live", "--precision", POLICY[1])
    assert policy_of("live") == POLICY


def check(topotext, old, new, data):
    outcome = topotext("runs", "compare", old, new, "--data", data, "--check", "--json")
    return outcome.code, " ".join(json.loads(outcome.out)["failures"])


def test_the_second_week_keeps_the_policy(topotext, train, live):
    topotext("project", "add", "desk", "week1.csv", "week2.csv")
    topotext("labels", "rename", "desk", "billing", "money")
    assert "Kept 2 rules and the precision target of 90 %" in train("desk", "--name", "next")
    assert policy_of("next") == ((("legal", "ombudsman"), ("money", "chargeback")), 0.9)
    assert check(topotext, "live", "next", "desk") == (0, "")

    # The run in use was trained on the file, and what is decided there still reaches the project.
    topotext("runs", "rule", "live", "money", "--remove")
    topotext("runs", "rule", "live", "billing", "--phrase", "overdraft")
    assert "“overdraft” gives “money”" in check(topotext, "live", "next", "desk")[1]
    for run in ("live", "next"):
        topotext("runs", "delete", run)
    train("desk")
    assert policy_of("latest") == ((("legal", "ombudsman"), ("money", "overdraft")), 0.9)


def test_an_older_run_is_repeated_with_the_policy_of_today(topotext, train, live, tiny_encoder):
    train("week1.csv", "--name", "next")
    topotext("runs", "rule", "next", "legal", "--remove")
    topotext("runs", "rule", "next", "login", "--phrase", "hacked")
    topotext("runs", "threshold", "next", "--precision", 0.8)
    today = (("billing", "chargeback"), ("login", "hacked")), 0.8
    topotext("runs", "repeat", "live", "--name", "repeated")
    train("--config", find_run("live").path / "settings.toml", "--name", "configured")
    topotext("labels", "rename", "week1.csv", "billing", "money")
    distilled = topotext("distill", "live", "--name", "student", "--set", f"encoder={tiny_encoder}")
    assert distilled.code == 0, distilled.err
    assert [*map(policy_of, ("repeated", "configured", "student"))] == [today] * 3
    with pytest.warns(UserWarning, match="A precision of 80 %"):
        Classifier.load("live").fit(*zip(*ROWS, strict=True)).save("refitted")
    assert policy_of("refitted") == today
    assert policy_of("live") == POLICY


def test_withdrawing_an_old_rule_leaves_the_one_that_replaced_it(topotext, train, live):
    train("week1.csv", "--name", "next")
    topotext("runs", "rule", "next", "login", "--phrase", "Ombudsman")
    topotext("runs", "rule", "live", "legal", "--remove")
    train("week1.csv")
    assert policy_of("live")[0] == POLICY[0][:1]
    assert policy_of("latest")[0] == (POLICY[0][0], ("login", "Ombudsman"))


def test_a_resumed_run_has_the_policy_of_today(topotext, train, live, monkeypatch):
    monkeypatch.setattr("topotext.engine.runs.folder._SECONDS_TO_START", 0)
    with monkeypatch.context() as patched:
        patched.setattr("topotext.engine.workers.launch.start_worker", lambda run: None)
        run = start_training(resolve({"data": "week1.csv", "model": "tfidf"}), "cut")
    topotext("runs", "rule", "live", "legal", "--remove")
    topotext("runs", "threshold", "live", "--precision", 0.8)
    resume_training(run)
    assert policy_of("cut") == (POLICY[0][:1], 0.8)


def test_settings_that_waited_in_a_form_bring_back_nothing_withdrawn(topotext, train, live):
    waiting = without_kept_policy(find_run("live").settings())
    elsewhere = without_kept_policy(replace(find_run("live").settings(), data=str(Path("week2.csv").resolve())))
    topotext("runs", "rule", "live", "legal", "--remove")
    topotext("runs", "threshold", "live", "--remove")
    start_training(waiting, "next")
    start_training(elsewhere, "moved")
    assert (policy_of("next"), policy_of("moved")) == ((POLICY[0][:1], None), POLICY)


def test_the_check_fails_on_a_dropped_policy_until_it_is_withdrawn(topotext, train, live):
    assert "Left out 2 rules and the precision target" in train("week1.csv", "--no-edits", "--name", "bare")
    code, why = check(topotext, "live", "bare", "week2.csv")
    assert (code, "lacks 2 rules" in why, "lacks the precision target of 90 %" in why) == (1, True, True)
    for label, _ in POLICY[0]:
        assert topotext("runs", "rule", "bare", label, "--remove").code == 0
    assert topotext("runs", "threshold", "bare", "--remove").code == 0
    assert check(topotext, "live", "bare", "week2.csv") == (0, "")
    assert topotext("runs", "threshold", "bare", "--remove").code == 2
    assert "Kept" not in train("week1.csv")
    assert policy_of("latest") == NOTHING


def test_withdrawing_the_target_restores_the_default_threshold(topotext, train):
    before = read_policy(find_run("live"))
    topotext("runs", "threshold", "live", "--precision", 0.9)
    topotext("runs", "threshold", "live", "--remove")
    after = read_policy(find_run("live"))
    assert (after.target, after.min_confidence) == (None, pytest.approx(before.min_confidence, abs=1e-5))


def test_a_target_given_to_a_training_stays_and_a_confidence_suspends_it(train):
    assert "Later trainings on week1 keep the precision target of 80 %" in train("week1.csv", "--set", "precision=0.8")
    assert "In this run alone" in train("week1.csv", "--set", "min_confidence=0.5")
    assert policy_of("latest") == NOTHING
    train("week1.csv")
    assert policy_of("latest") == ((), 0.8)


def test_a_run_that_cannot_reach_the_target_fails_the_check(topotext, train, live):
    assert "abstains on every text" in train("week1.csv", "--shots", 2, "--name", "small")
    assert "cannot reach its precision target" in check(topotext, "live", "small", "week2.csv")[1]


def test_other_data_and_trials_neither_take_nor_give_a_policy(topotext, train, live, tmp_path):
    (tmp_path / "other").mkdir()
    train(shutil.copy("week1.csv", "other"))
    start_training(resolve({"data": "week1.csv", "model": "tfidf"}), "trial", benchmark="bench")
    assert policy_of("latest") == policy_of("trial") == NOTHING
    topotext("runs", "rule", "trial", "login", "--phrase", "hacked")
    train("week1.csv")
    assert policy_of("latest") == POLICY


@pytest.mark.parametrize("deleted", [False, True])
def test_a_policy_that_only_runs_hold_carries_over(topotext, train, deleted):
    """As an earlier release left them: a rule was withdrawn on the second run, which had dropped the target."""
    train("week1.csv", "--name", "second")
    for name, values in {
        "live": {"rules": (*POLICY[0], ("login", "hacked")), "precision": 0.9},
        "second": {"rules": POLICY[0]},
    }.items():
        find_run(name).write_settings(replace(find_run(name).settings(), **values))
    for name in ("second", "live") * deleted:
        topotext("runs", "delete", name)
    topotext("project", "add", "desk", "week1.csv", "week2.csv")
    train("desk")
    assert policy_of("latest") == POLICY


def test_with_no_rows_to_compare_only_runs_that_answer_alike_pass(topotext, train):
    train("week1.csv", "--name", "same")
    assert check(topotext, "live", "same", "week1.csv") == (0, "")
    labels = [label for _, label in ROWS]
    write("wrong.csv", [(text, labels[at + (at % 2)]) for at, (text, _) in enumerate(ROWS[:90])])
    train("wrong.csv", "--name", "wrong")
    code, why = check(topotext, "live", "wrong", "week1.csv")
    assert (code, "too few rows to rule out a loss of 5 points" in why, "more labels" in why) == (1, True, True)


def test_rows_that_the_new_run_learned_by_heart_are_no_evidence(topotext, train, tmp_path):
    """The poor run sees only a random code in each text, so it is right only on those that it trained on."""
    generator = random.Random(0)
    codes = [("".join(generator.choices(string.ascii_lowercase, k=12)), label) for _, label in ROWS[:90]]
    with open("codes.csv", "w", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows([("code", "text", "label"), *((code, f"{code} {to}", to) for code, to in codes)])
    for name, column in (("good", "text"), ("poor", "code")):
        train("codes.csv", "--text-column", column, "--label-column", "label", "--name", name)
    code, why = check(topotext, "good", "poor", "codes.csv")
    assert (code, "own held-out accuracy fell" in why) == (1, True)
    topotext("runs", "export", "poor", tmp_path / "shipped")
    assert "no evidence" in check(topotext, "good", tmp_path / "shipped", "codes.csv")[1]
