import asyncio
import dataclasses
import json
import pickle
import random
import shutil
import threading

import httpx
import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.base import clone

from tests.conftest import FILLERS, THEMES, themed_rows
from tests.teachers import MockTeacher, Raw
from topotext.app.server.reloading import Reloader
from topotext.app.server.routes import create_app
from topotext.engine import Classifier
from topotext.engine.errors import InputError, TopotextError
from topotext.engine.inference.fallback import FallbackChoice
from topotext.engine.inference.predictor import Predictor
from topotext.engine.jobs.agreement import kept_from_student
from topotext.engine.jobs.distill import create_student
from topotext.engine.jobs.fit import train_run
from topotext.engine.jobs.policy_changes import adopt, change_rules
from topotext.engine.records.scores import Reliability
from topotext.engine.runs import store
from topotext.engine.runs.folder import METRICS
from topotext.engine.runs.weights import read_answers
from topotext.engine.scoring.precision import NEVER, further_threshold
from topotext.engine.teacher.address import Address


def mixed_rows(count, seed):
    """Texts with words of two themes, of which the label's has more, so that a model is unsure of many."""
    generator, rows = random.Random(seed), {}
    while len(rows) < count:
        label, other = generator.sample(sorted(THEMES), 2)
        words = generator.choices(THEMES[label], k=3) + generator.choices(THEMES[other], k=generator.randint(0, 2))
        rows[" ".join(generator.sample(words, len(words)) + generator.choices(FILLERS, k=2))] = label
    return list(rows.items())


def as_csv(rows, split=""):
    return "".join(f"{text},{label},{split}\n" for text, label in rows)


ROWS = mixed_rows(1300, seed=1)
NEW = ROWS[900:]
TEXTS = [text for text, _ in NEW]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, header = tmp_path_factory.mktemp("pair"), "text,label,split\n"
    held_out = as_csv(ROWS[300:500], "validation") + as_csv(ROWS[500:900], "test")
    (folder / "quick.csv").write_text(header + as_csv(ROWS[:15], "train") + held_out)
    (folder / "slow.csv").write_text(header + as_csv(ROWS[:300], "train") + held_out)
    (folder / "new.csv").write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in NEW))
    return folder


@pytest.fixture
def runs(trained, files):
    """A weak run and a good one, which hold out the same rows."""
    values = {"model": "tfidf", "shots": None, "refit": False}
    return [trained(name, data=str(files / f"{name}.csv"), **values) for name in ("quick", "slow")]


def passed(predictions):
    return np.mean([each.answered_by == "fallback" for each in predictions])


@pytest.mark.parametrize(("share", "expected"), [(None, 0.2), (0.5, 0.5), (1, 1)])
def test_the_least_sure_share_gets_the_fallbacks_own_answers(runs, share, expected):
    own, theirs = (Predictor.load(run).classify(TEXTS) for run in runs)
    pair = FallbackChoice("slow", share).load(runs[0]).classify([*TEXTS, " "])
    assert (pair.pop().answered_by, passed(pair)) == ("run", pytest.approx(expected, abs=0.06))
    for mine, other, given in zip(own, theirs, pair, strict=True):
        source = other if given.answered_by == "fallback" else mine
        assert given.as_json() == source.as_json() | {"answered_by": given.answered_by}
        assert given.answered_by == "fallback" or not mine.abstained


def test_the_fallback_loads_for_its_first_text_and_only_as_it_was_checked(runs):
    pair = FallbackChoice("slow").load(runs[0])
    sure = max(pair.own_answers(TEXTS), key=lambda each: each.confidence)
    store.delete_run(runs[1])
    assert pair.classify([sure.text]) == [sure]
    with pytest.raises(TopotextError, match="changed or deleted"):
        pair.classify(TEXTS)


def test_the_runs_rules_and_thresholds_hold_for_the_pair(runs):
    change_rules(runs[0], "legal", ["tax"])
    change_rules(runs[1], "other", ["box"])
    told = []
    pair = FallbackChoice("slow", 1, "cpu", 0.9, -1, warn=told.append).load(runs[0]).classify(TEXTS)
    assert "1 rule that quick lacks" in told[0]
    for each in pair:
        expected = ("tax", "run") if "tax" in each.text.split() else (None, "fallback")
        assert (each.rule, each.answered_by, each.abstained) == (*expected, each.confidence < 0.9)


def test_a_precision_target_holds_for_the_pair_and_for_its_export(topotext, runs, files, tmp_path):
    adopt(runs[0], precision=0.95)

    def routed(*arguments):
        scores = json.loads(topotext("evaluate", arguments[0], files / "new.csv", *arguments[1:], "--json").out)
        return scores["routing"]["by_model"]

    alone, pair = routed("quick"), routed("quick", "--fallback", "slow")
    assert pair["rows"] > alone["rows"] + 50
    assert pair["right"] / pair["rows"] > 0.93
    assert topotext("runs", "export", "quick", tmp_path / "both", "--fallback", "slow").code == 0
    store.delete_run(runs[1])
    assert routed(tmp_path / "both") == pair
    assert not [*(tmp_path / "both").rglob("rows.jsonl")]
    assert "`slow`" in (tmp_path / "both" / "MODEL_CARD.md").read_text()


def test_the_fallbacks_threshold_allows_for_its_getting_only_the_hard_texts():
    generator = np.random.default_rng(0)
    confidence, given = generator.uniform(0.5, 1, 4000), np.arange(4000) < 2000
    right, truths = generator.random(4000) < np.where(given, 0.91, confidence - 0.05), [{"a"}] * 4000
    answered = given | (confidence >= further_threshold(("a",), confidence, right, given, ~given, truths, 0.9, None))
    assert 0.9 <= right[answered].mean() < 0.905
    assert further_threshold(("a",), confidence, right & given, given, ~given, truths, 0.95, None) == NEVER


def test_the_commands_say_who_answered(topotext, runs, files, tmp_path):
    outcome = topotext(
        "predict", "quick", "--file", files / "new.csv", "--out", tmp_path / "o.csv", "--fallback", "slow"
    )
    lines = (tmp_path / "o.csv").read_text("utf-8-sig").splitlines()
    count = sum(line.endswith(",fallback") for line in lines)
    assert lines[0].endswith("reason,answered_by")
    assert f"slow answered {count};" in outcome.err
    alone = json.loads(topotext("evaluate", "quick", files / "new.csv", "--json").out)
    pair = json.loads(topotext("evaluate", "quick", files / "new.csv", "--fallback", "slow", "--json").out)
    expected = {"name": "slow", "share": count / 400, "unanswered": 0, "accuracy_alone": alone["accuracy"]}
    assert (pair["fallback"], pair["accuracy"] > alone["accuracy"]) == (expected, True)
    leaky = json.loads(topotext("evaluate", "quick", files / "slow.csv", "--fallback", "slow", "--json").out)
    assert leaky["left_out"] == 300
    assert "went on to slow" in topotext("evaluate", "quick", "--fallback", "slow").out


async def test_the_server_answers_as_the_pair_does(runs):
    choice = FallbackChoice("slow")
    app = create_app(Reloader("quick", choice))
    expected = [each.as_json() for each in choice.load(runs[0]).classify(TEXTS[:100])]
    shutil.rmtree(runs[1].path)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
    given = (await client.post("/predict", json={"texts": TEXTS[:100]})).json()["predictions"]
    assert [(each["label"], each["answered_by"]) for each in given] == [
        (e["label"], e["answered_by"]) for e in expected
    ]
    assert "+slow@" in given[0]["model"]
    count = sum(each["answered_by"] == "fallback" for each in given)
    assert f'topotext_fallback_texts_total{{answered_by="fallback"}} {count}.0' in (await client.get("/metrics")).text


def test_runs_that_differ_are_refused(topotext, runs, tmp_path):
    texts, labels = zip(*themed_rows(5), strict=True)
    others = {
        "only other has “x”": (texts, [label.replace("login", "x") for label in labels], {}),
        "other gives a text several labels": (texts, [[label] for label in labels], {}),
        "other reads “a” and “b”": ([{"a": text, "b": ""} for text in texts], labels, {"text_columns": ["a", "b"]}),
    }
    for cause, (texts, labels, parameters) in others.items():
        Classifier("tfidf", **parameters).fit(texts, labels).save(tmp_path / "other")
        outcome = topotext("predict", "quick", "a text", "--fallback", "other")
        assert (outcome.code, cause in outcome.err) == (2, True), outcome.err
        store.delete_run(store.find_run("other"))
    assert "own fallback" in topotext("predict", "quick", "a text", "--fallback", "quick").err
    assert "Name a fallback" in topotext("predict", "quick", "a text", "--fallback-share", 0.5).err


def test_a_classifier_keeps_its_fallback_through_pickles_and_saves(runs, tmp_path):
    model = Classifier.load("quick", fallback="slow", fallback_share=0.5)
    expected = model.classify(TEXTS)
    assert passed(expected) == pytest.approx(0.5, abs=0.06)
    assert passed(model.classify(TEXTS, fallback_share=1)) == 1
    model.save(tmp_path / "saved")
    pickled = pickle.dumps(model)
    store.delete_run(runs[1])
    for each in (model, pickle.loads(pickled), Classifier.load(tmp_path / "saved")):
        assert each.classify(TEXTS) == expected
        assert each.predict(TEXTS).tolist() == [each.label for each in expected]
        assert each.predict_proba(TEXTS).max(1).tolist() == [each.confidence for each in expected]
    with pytest.raises(InputError, match="neither a run"):
        clone(model).set_params(encoder=None).fit(*zip(*ROWS[:30], strict=True))


def test_fit_trains_a_fallback_that_is_a_classifier_also_with_several_labels():
    texts = [text for text, _ in ROWS[:60]]
    labels = [[label for label, words in THEMES.items() if {*words} & {*text.split()}] for text in texts]
    second = Classifier("tfidf", seed=1)
    model = Classifier("tfidf", settings={"rules": [("legal", "tax")]}, fallback=second, fallback_share=1)
    given = pickle.loads(pickle.dumps(model.fit(texts, labels))).classify(TEXTS[:50])
    assert not hasattr(second, "classes_")
    for each, theirs in zip(given, second.fit(texts, labels).classify(TEXTS[:50]), strict=True):
        assert (each.answered_by, each.probabilities) == ("fallback", theirs.probabilities)
        assert ("legal" in each.labels) == ("tax" in each.text.split())
    with MockTeacher(lambda text: '["login"]') as mock, pytest.warns(UserWarning, match="has not measured"):
        [asked] = second.classify(["box"], fallback=mock.chat, fallback_share=1, teacher_model="m")
    moved = np.sign([*asked.probabilities.values()] - second.predict_proba(["box"])[0])
    assert (asked.answered_by, moved.tolist()) == ("fallback", [-1, -1, 1])


def test_distilling_chooses_a_threshold_on_texts_that_the_student_never_met(runs, tmp_path):
    more = [f"{TEXTS[number]} {TEXTS[number + 1]} {TEXTS[number + 2]} only{number}" for number in range(300)]
    (tmp_path / "more.txt").write_text("\n".join(more))
    values = {"word_vectors": "scratch", "epochs": 1, "min_familiarity": -1}
    train_run(student := create_student(runs[1], values, str(tmp_path / "more.txt")))
    rows, plan, answers = student.rows(), student.metrics().fallback, read_answers(student)
    unlabelled = [at for at, row in enumerate(rows) if row.split == "unlabelled"]
    kept_out = sorted(kept_from_student(unlabelled, 0))
    assert [at for at in answers.rows[answers.held_out] if at in unlabelled] == kept_out
    words, texts = Predictor.load(student).model.vocabulary.words, [rows[at].text for at in kept_out]
    assert [at for at in unlabelled if rows[at].text.split()[-1] not in words] == kept_out
    pair, teacher = FallbackChoice("slow").load(student).classify(texts), Predictor.load(runs[1]).classify(texts)
    agreement = np.mean([one.label == other.label for one, other in zip(pair, teacher, strict=True)])
    assert (plan.texts, plan.share, plan.agreement) == pytest.approx((30, passed(pair), agreement))
    assert plan.agreement > plan.agreement_alone


@pytest.fixture
def taught(runs):
    """The weak run, which knows that the model `m` says login for half of the texts on billing."""
    confusions = {"billing": {"billing": 50, "login": 50}, "delivery": {"delivery": 100}, "login": {"login": 100}}
    reliability = Reliability(models=("m",), weight=1, answers=300, confusions=confusions)
    runs[0].write(METRICS, replace(runs[0].metrics(), teacher=reliability))
    return runs[0]


@pytest.mark.parametrize("protocol", ["chat", "system_one"])
def test_a_language_model_gets_the_unsure_texts_and_its_answer_is_combined_with_the_runs(taught, protocol):
    own = Predictor.load(taught).classify(TEXTS[:60])
    with MockTeacher(lambda text: "login") as mock:
        pair = FallbackChoice(getattr(mock, protocol), 0.5, teacher_model="m").load(taught).classify(TEXTS[:60] * 2)
    asked = [(mine, given) for mine, given in zip(own, pair[:60], strict=True) if given.answered_by == "fallback"]
    assert sorted(mock.texts) == sorted(mine.text for mine, _ in asked)
    assert {given.label for _, given in asked} == {"login", "billing"}
    for mine, given in asked:
        odds = [each.probabilities["login"] / each.probabilities["billing"] for each in (mine, given)]
        assert odds[1] / odds[0] == pytest.approx(2, abs=0.1)
    sent = json.dumps(mock.bodies)
    assert any(text in sent for text, _ in ROWS[:15])
    assert not any(f'"{text}"' in sent or f"\\n{text}\\n" in sent for text, _ in ROWS[300:900])


@pytest.mark.parametrize(("reply", "is_down"), [(Raw(401), True), (Raw(500), True), ("I cannot say.", False)])
def test_with_no_answer_the_runs_own_stands_as_abstained(taught, reply, is_down):
    own = Predictor.load(taught).classify(TEXTS[:20])
    with MockTeacher(lambda text: reply) as mock:
        pair = FallbackChoice(mock.chat, 1, teacher_model="m", retries=0).load(taught)
        given = pair.classify(TEXTS[:20])
    assert given == [replace(each, abstained=True, reason=each.reason or "uncertain") for each in own]
    assert (len(mock.texts) < 10, "no label for 20 texts" in pair.fallback.model.notices()[0]) == (is_down, True)


def test_no_text_is_sent_without_consent_nor_by_anything_stored(topotext, taught, tmp_path, monkeypatch):
    with MockTeacher(lambda text: "login") as mock:
        flags = "--fallback", mock.chat, "--teacher-model", "m", "--fallback-share", 1
        with monkeypatch.context() as patch:  # The mock stands for another machine.
            parse = Address.parse
            patch.setattr(Address, "parse", lambda url: dataclasses.replace(parse(url), is_loopback=False))
            for command in (["predict", "quick", "late"], ["evaluate", "quick"], ["serve", "quick", "--port", 0]):
                outcome = topotext(*command, *flags)
                assert (outcome.code, "Nothing was sent" in outcome.err, mock.chat in outcome.err) == (2, True, True)
        assert "never stored" in topotext("runs", "export", "quick", tmp_path / "e", "--fallback", mock.chat).err
        assert "--teacher-model" in topotext("predict", "quick", "late", "--fallback", mock.chat).err
        with pytest.raises(InputError, match="never stored"):
            Classifier.load("quick", fallback=mock.chat)
        assert mock.texts == []
        assert "(fallback)" in topotext("predict", "quick", "late", *flags).out
        model = Classifier.load("quick")
        with pytest.warns(UserWarning, match="has not measured how often other"):
            assert passed(model.classify(["box"], fallback=mock.chat, fallback_share=1, teacher_model="other")) == 1
        assert (passed(model.classify(TEXTS)), mock.base.encode() in pickle.dumps(model)) == (0, False)
        assert mock.texts == ["late", "box"]


async def test_a_sure_text_does_not_wait_for_a_language_model(taught):
    own, gate = sorted(Predictor.load(taught).classify(TEXTS), key=lambda each: each.confidence), threading.Event()
    with MockTeacher(lambda text: gate.wait(30) and "login") as mock:
        app = create_app(Reloader("quick", FallbackChoice(mock.chat, teacher_model="m")))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        unsure = asyncio.create_task(client.post("/predict", json={"texts": [own[0].text]}))
        while not (mock.texts or unsure.done()):
            await asyncio.sleep(0.01)
        sure = await client.post("/predict", json={"texts": [own[-1].text]})
        assert not unsure.done()
        gate.set()
        assert [each.json()["predictions"][0]["answered_by"] for each in (sure, await unsure)] == ["run", "fallback"]
