import httpx
import pytest

from topotext.app.server.reloading import Reloader
from topotext.app.server.routes import create_app
from topotext.app.server.schemas import Limits
from topotext.engine.jobs.policy_changes import change_rules
from topotext.engine.records.predictions import Prediction
from topotext.engine.scoring.decisions import Decisions
from topotext.engine.scoring.rules import Rule

LABELS = ["billing", "delivery", "login"]
TEXT = "refund my late parcel"


def choice(*options):
    return {"type": "choice", "criteria": dict.fromkeys(options)}


@pytest.fixture
def run(trained):
    return trained(model="tfidf")


@pytest.fixture
def models(run):
    return Reloader("tickets", limits=Limits(options=6))


@pytest.fixture
def client(models):
    return httpx.AsyncClient(transport=httpx.ASGITransport(create_app(models)), base_url="http://127.0.0.1")


def ask(client, state=TEXT, **questions):
    questions = questions or {"team": choice(*LABELS)}
    return client.post("/v1/systemone", json={"model": "any", "state": state, "questions": questions})


async def test_the_probabilities_are_those_of_predict_given_the_options(client):
    [predicted] = (await client.post("/predict", json={"texts": [TEXT]})).json()["predictions"]
    own = predicted["probabilities"]
    body = (await ask(client, team=choice(*LABELS), two=choice("login", "Billing"), LOGIN={"type": "noul"})).json()
    team, two, login = body["answers"].values()
    assert (body["model"], team["choice"]) == (predicted["model"], predicted["label"])
    assert (team["probabilities"], team["confidence"]) == (pytest.approx(own), pytest.approx(predicted["confidence"]))
    share = own["billing"] / (own["billing"] + own["login"])
    assert two["probabilities"] == pytest.approx({"login": 1 - share, "Billing": share})
    assert login == {"type": "noul", "noul": own["login"]}
    assert 'requests_total{route="/v1/systemone",status="200"} 1.0' in (await client.get("/metrics")).text


async def test_a_state_is_a_text_a_record_or_its_strings(client):
    states = [{"Text": TEXT, "note": "password"}, {"a": ["refund my", 7], "b": {"c": "late parcel"}}, TEXT.split()]
    expected = (await ask(client)).json()
    assert [(await ask(client, state)).json() for state in states] == [expected] * 3
    for state, reason in [("", "blank"), ({"age": 3}, "blank"), ("zzz qqq", "unfamiliar")]:
        body = (await ask(client, state)).json()
        assert (body["answers"]["team"]["confidence"], body["reason"]) == (0, reason)


async def test_anything_else_is_refused_with_the_labels(client):
    score = {"type": "score", "criteria": ["low", "high"]}
    for question in [score, {"type": "noul"}, choice(), choice("login", "sales"), choice("login", "Login"), "login"]:
        response = await ask(client, urgency=question)
        assert response.status_code == 422 and '["billing", "delivery", "login"]' in response.json()["error"]
    assert (await client.post("/v1/systemone", files={"request": b"{}"})).status_code == 422
    too_many = await ask(client, one=choice(*LABELS), two=choice(*LABELS), login={"type": "noul"})
    assert (too_many.status_code, (await ask(client, "a" * 1_000_001)).status_code) == (413, 413)


async def test_a_rule_wins_from_the_next_reload(client, models, run):
    before = (await ask(client, team=choice("billing", "delivery"))).json()
    change_rules(run, "login", ["late parcel"])
    models.reload()
    after = (
        await ask(client, team=choice("billing", "delivery"), all=choice(*LABELS), billing={"type": "noul"})
    ).json()
    assert after["answers"]["team"] == before["answers"]["team"] and after["model"] != before["model"]
    assert after["answers"]["all"]["probabilities"] == {"billing": 0, "delivery": 0, "login": 1}
    assert after["answers"]["billing"]["noul"] == 0


def test_with_several_labels_a_choice_is_given_that_exactly_one_applies():
    fields = {"text": "late box", "probabilities": {"a": 0.8, "b": 0.4, "c": 0.1}, "confidence": 0.4}
    decisions = Decisions(Prediction(labels=("a",), **fields), ())
    only_a, only_b = 0.8 * (1 - 0.4), 0.4 * (1 - 0.8)
    assert decisions.choice(["a", "b"]) == pytest.approx([only_a / (only_a + only_b), only_b / (only_a + only_b)])
    ruled = Decisions(Prediction(labels=("a", "c"), rule="box", **fields), [Rule("c", "box"), Rule("a", "refund")])
    assert list(map(ruled.probability, "abc")) == [0.8, 0.4, 1]


async def test_typesafe_s_own_client_gets_answers(models):
    sdk, httpx2 = pytest.importorskip("typesafe_sdk"), pytest.importorskip("httpx2")
    transport = httpx2.ASGITransport(create_app(models, "sesame"))
    async with sdk.AsyncTypeSafeClient(api_key="sesame", base_url="http://127.0.0.1", transport=transport) as client:
        questions = {"team": sdk.Choice(criteria=dict.fromkeys(LABELS)), "login": sdk.Noul(instructions="A login?")}
        response = await client.system_one(state="refund the invoice " * 100, questions=questions)  # It compresses.
        assert response.choices["team"].choice == "billing" and response.nouls["login"].noul < 0.5
        assert response.request_id and [each.name for each in (await client.models.list()).models] == [response.model]
        with pytest.raises(sdk.TypeSafeUnprocessableEntityError, match=r"“urgent”.*billing.*delivery.*login"):
            await client.system_one(state=TEXT, questions={"urgent": sdk.Noul(instructions="Is it urgent?")})
