import asyncio
import json
import threading

import httpx
import pytest
from msgspec.structs import replace

from tests.conftest import themed_rows
from topotext.app.server.guard import zstd
from topotext.app.server.origins import read_origin
from topotext.app.server.reloading import Reloader
from topotext.app.server.routes import create_app
from topotext.app.server.schemas import Limits
from topotext.engine.inference.explainer import Explainer
from topotext.engine.inference.predictor import Predictor
from topotext.engine.runs.folder import MANIFEST
from topotext.engine.runs.store import find_run


@pytest.fixture
def connect(trained):
    trained(model="tfidf")

    def connect(token=None, origins=(), hosts=(), **limits):
        connect.app = create_app(Reloader("tickets", limits=Limits(**limits)), token, origins, hosts)
        return httpx.AsyncClient(transport=httpx.ASGITransport(connect.app), base_url="http://127.0.0.1")

    return connect


def predict(client, *texts, **options):
    return client.post("/predict", json={"texts": texts}, **options)


async def test_items_are_those_of_the_commands(connect, topotext):
    texts = ["my parcel is late", "", "zzz [/b] \x1b 請求"]
    printed = topotext("predict", "tickets", *texts, "--json").out.splitlines()
    added = {"model": (await connect().get("/model")).json()["id"], "id": None}
    assert (await predict(connect(), *texts)).json() == {"predictions": [json.loads(each) | added for each in printed]}
    assert (await predict(connect())).json() == {"predictions": []}
    inspected = topotext("inspect", texts[0], "--run", "tickets", "--label", "login", "--json").out
    explained = await connect().post("/explain", json={"texts": texts[:1], "label": "login"})
    assert explained.json() == {"explanations": [json.loads(inspected) | added]}


async def test_concurrent_requests_each_get_their_own_answers(connect, topotext):
    texts, client = [text for text, _ in themed_rows(60, seed=5)], connect()
    expected = list(map(json.loads, topotext("predict", "tickets", *texts, "--json").out.splitlines()))
    parts = [slice(0, 150), *(slice(start, start + 1) for start in range(150, 180))]
    responses = await asyncio.gather(*(predict(client, *texts[part]) for part in parts))
    for answer, wanted in zip((each for r in responses for each in r.json()["predictions"]), expected, strict=True):
        assert answer["text"] == wanted["text"]
        assert answer["probabilities"] == pytest.approx(wanted["probabilities"], abs=1e-5)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "empty"),
        (b"texts=late", 400, "malformed"),
        (b'{"texts": ["late"', 400, "truncated"),
        (b'{"texts": ["caf\xe9"]}', 400, "Invalid UTF-8"),
        (b'{"texts": ["\\ud83d late"', 400, "Expecting"),
        (b'["late"]', 422, "Expected `object`"),
        (b'{"text": "late"}', 422, "unknown field `text`"),
        (b'{"texts": "late"}', 422, "Expected `array"),
        (b'{"texts": ["late", null]}', 422, "texts[1]"),
        (b"{}", 422, "either `texts` or `records`"),
        (b'{"texts": [], "records": []}', 422, "either `texts` or `records`"),
        (b'{"records": [{"id": 1, "message": "late"}]}', 422, "Record 1 has none of the text columns"),
    ],
)
async def test_malformed_input_is_refused_with_its_cause(connect, body, status, cause):
    response = await connect().post("/predict", content=body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


async def test_other_mistakes_are_named(connect):
    client = connect()
    assert (await client.post("/predict", content='{"texts": []}'.encode("utf-8-sig"))).status_code == 200
    unknown = await client.post("/explain", json={"texts": ["late"], "label": "nope"})
    assert (unknown.status_code, unknown.json()["error"]) == (422, "Unknown label")
    wrong_method = await client.get("/predict")
    assert (wrong_method.status_code, wrong_method.headers["allow"]) == (405, "POST")
    assert "/predict" in (await client.get("/classify")).json()["detail"]


async def test_past_a_limit_is_413_and_the_rest_of_the_body_is_not_read(connect):
    client, sent = connect(body_bytes=100, predict_texts=2, explain_texts=1), []

    async def chunks():
        for number in range(50):
            sent.append(number)
            yield b" " * 40

    declared = await client.post("/predict", content=chunks(), headers={"content-length": "2000"})
    assert (declared.status_code, sent) == (413, [])
    assert ((await client.post("/predict", content=chunks())).status_code, sent) == (413, [0, 1, 2])
    assert [(await predict(client, *"abc"[:count])).status_code for count in (2, 3)] == [200, 413]
    assert (await client.post("/explain", json={"texts": ["a", "b"]})).status_code == 413
    long = await predict(connect(), "a", "b" * 1_000_001)
    assert (long.status_code, long.json()["detail"][:6]) == (413, "Text 2")


async def test_a_body_that_stalls_is_given_up(connect):
    async def stalling():
        yield b"{"
        await asyncio.Event().wait()

    assert (await connect(body_seconds=0.01).post("/predict", content=stalling())).status_code == 408


@pytest.mark.parametrize("limit", [{"predict_queue": 2}, {"held_bytes": 40}])
async def test_a_busy_server_says_503_and_stays_healthy(connect, monkeypatch, limit):
    started, gate, classify = threading.Event(), threading.Event(), Predictor.classify
    client = connect(**limit)
    monkeypatch.setattr(Predictor, "classify", lambda *given: started.set() or (gate.wait(30) and classify(*given)))
    waiting = asyncio.create_task(predict(client, "late", "box"))
    await asyncio.to_thread(started.wait, 30)
    refused = await predict(client, "refund")
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert (await client.get("/health")).json() == {"status": "ok"}
    gate.set()
    assert [(await waiting).status_code, (await predict(client, "refund")).status_code] == [200, 200]


async def test_a_token_guards_all_but_health(connect):
    client = connect("sesame")
    assert (await client.get("/health")).status_code == 200
    for header, status in [("", 401), ("Bearer wrong", 401), ("Basic sesame", 401), ("bearer sesame", 200)]:
        headers = {"authorization": header}
        responses = [await client.get(path, headers=headers) for path in ("/model", "/metrics", "/v1/models")]
        responses += [await client.post(path, json={"texts": []}, headers=headers) for path in ("/predict", "/explain")]
        assert {response.status_code for response in responses} == {status}


async def test_no_text_reaches_the_log_or_the_metrics(connect, monkeypatch, caplog):
    client, secret = connect(), "my parcel is confidential"
    await predict(client, secret, "")
    await client.get("/confidential")

    def fail(_, texts):
        raise KeyError(texts[0])

    monkeypatch.setattr(Predictor, "classify", fail)
    assert (await predict(client, secret)).status_code == 500
    metrics = (await client.get("/metrics")).text
    assert "KeyError" in caplog.text
    assert "confidential" not in caplog.text + metrics
    assert 'topotext_requests_total{route="/predict",status="500"} 1.0' in metrics
    assert 'topotext_abstentions_total{reason="blank"} 1.0' in metrics


async def test_the_model_and_the_routes_describe_themselves(connect, tickets):
    model = await connect().get("/model")
    assert model.json()["labels"] == ["billing", "delivery", "login"]
    assert model.json()["scores"]["scored_by"] == "test split"
    assert str(tickets.parent) not in model.text
    specification = await connect().get("/openapi.json")
    routes = {"/predict", "/explain", "/health", "/model", "/metrics", "/v1/systemone", "/v1/models"}
    assert set(specification.json()["paths"]) == routes
    referred = {part.split('"')[0] for part in specification.text.split("#/components/schemas/")[1:]}
    assert {"PredictRequest", "ServedPrediction"} <= referred <= set(specification.json()["components"]["schemas"])


async def test_a_record_is_read_as_a_file_s_row_and_its_id_comes_back(connect):
    run = find_run("tickets")
    run.write_settings(replace(run.settings(), text_column=("Subject", "body")))
    client = connect()
    records = [
        {"id": 2**63 + 1, "body": " late\r\nparcel ", "subject": "box", "priority": "password"},
        {"id": "T-2", "body": None, "Subject": 404},
        {"text": "refund"},
    ]
    answers = (await client.post("/predict", json={"records": records})).json()["predictions"]
    expected = [(2**63 + 1, "box\nlate\nparcel"), ("T-2", "404"), (None, "refund")]
    assert [(each["id"], each["text"]) for each in answers] == expected
    [explained] = (await client.post("/explain", json={"records": records[1:2]})).json()["explanations"]
    assert (explained["id"], explained["text"]) == expected[1]
    assert (await client.get("/model")).json()["text_columns"] == ["Subject", "body"]


@pytest.mark.parametrize(("column", "named"), [("TicketID", None), ("ref", "ref")])
def test_a_run_remembers_the_id_column_of_its_data(tmp_path, new_run, column, named):
    rows = [{column: f"T-{at}", "text": text, "label": label} for at, (text, label) in enumerate(themed_rows(25))]
    (data := tmp_path / "ids.json").write_text(json.dumps(rows))
    assert new_run(data=str(data), model="tfidf", id_column=named).manifest().id_column == column


@pytest.mark.parametrize(("column", "ids"), [("Ref No", [1, 2, None, None]), (None, [1, None, 3, None])])
async def test_a_record_s_id_may_be_in_the_data_s_own_column(connect, column, ids):
    run = find_run("tickets")
    run.write(MANIFEST, replace(run.manifest(), id_column=column))
    fields = [{"id": 1, "Ref No": 0}, {"ref_no": 2}, {"ticketId": 3}, {}]
    response = await connect().post("/predict", json={"records": [each | {"text": "late"} for each in fields]})
    assert [each["id"] for each in response.json()["predictions"]] == ids


async def test_a_compressed_body_is_held_to_the_limits_as_it_grows(connect):
    client, body = connect(body_bytes=100), b'{"texts": ["late"]}'
    contents = [zstd.compress(body), zstd.compress(body + b" " * 100), zstd.compress(body)[:-3], body]
    responses = [await client.post("/predict", content=each, headers={"content-encoding": "zstd"}) for each in contents]
    assert [each.status_code for each in responses] == [200, 413, 400, 400]


async def test_half_of_a_surrogate_pair_is_replaced_and_a_whole_one_kept(connect):
    response = await connect().post("/predict", content=rb'{"texts": ["late \ud83d", "\uDE00 \ud83d\ude00 \\ud83d"]}')
    assert [each["text"] for each in response.json()["predictions"]] == ["late \ufffd", "\ufffd 😀 \\ud83d"]


async def test_health_answers_head(connect):
    assert (await connect("sesame").head("/health")).status_code == 200


@pytest.mark.parametrize(
    ("headers", "flag"),
    [
        ({"host": "localhost:8000"}, None),
        ({"host": "[::1]:8000", "origin": "http://[::1]:8000"}, None),
        ({"host": "Model.test:80", "origin": "https://desk.test"}, None),
        ({"host": "127.0.0.1.other.test"}, "--allow-host 127.0.0.1.other.test"),
        ({"host": "other.test", "origin": "http://other.test"}, "--allow-host other.test"),
        ({"origin": "https://other.test"}, "--allow-origin https://other.test"),
        ({"origin": "null"}, "--allow-origin null"),
    ],
)
async def test_with_no_token_a_foreign_host_or_origin_is_told_the_flag(connect, headers, flag):
    client = connect(origins=[read_origin("HTTPS://desk.test:443/")], hosts=["model.test"])
    response = await client.post("/explain", json={"texts": ["late"]}, headers=headers)
    assert response.status_code == (403 if flag else 200)
    assert flag is None or flag in response.json()["detail"]
    assert (await connect(hosts=None).get("/model", headers=headers)).status_code == 200


async def test_an_allowed_page_passes_its_preflight_and_can_read_errors(connect):
    client, page = connect("sesame", ["https://desk.test"], None), {"origin": "https://desk.test"}
    asks = {"access-control-request-method": "POST", "access-control-request-headers": "authorization,content-type"}
    responses = [await client.options("/predict", headers=page | asks), await predict(client, "late", headers=page)]
    assert [each.status_code for each in responses] == [200, 401]
    assert {each.headers["access-control-allow-origin"] for each in responses} == {"https://desk.test"}
    other = await client.get("/health", headers={"origin": "https://other.test"})
    assert "access-control-allow-origin" not in other.headers


async def test_a_short_text_does_not_wait_for_a_long_one(connect, monkeypatch):
    client, gate, classify = connect(), threading.Event(), Predictor.classify
    monkeypatch.setattr(
        Predictor, "classify", lambda own, texts: (len(texts[0]) < 9 or gate.wait(30)) and classify(own, texts)
    )
    long = asyncio.create_task(predict(client, "late " * 400))
    while 'queued_texts{route="/predict"} 1.0' not in (await client.get("/metrics")).text:
        await asyncio.sleep(0)
    assert (await predict(client, "late")).status_code == 200 and not long.done()
    gate.set()
    assert (await long).status_code == 200


async def test_the_work_of_a_client_that_has_gone_is_dropped(connect, monkeypatch):
    client, begun, gate, abandoned = connect(explain_queue=3), threading.Event(), threading.Event(), []

    def add_effects(_, question, explanation, abandon, characters):
        begun.set()
        assert gate.wait(30)
        abandoned.append((explanation.text, abandon()))

    monkeypatch.setattr(Explainer, "add_effects", add_effects)
    messages = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": b'{"texts": ["one", "two", "three"]}'})
    scope = {"type": "http", "method": "POST", "path": "/explain", "headers": [], "query_string": b""}
    leaving = asyncio.create_task(connect.app(scope, messages.get, None))
    await asyncio.to_thread(begun.wait, 30)
    assert (await client.post("/explain", json={"texts": ["late"]})).status_code == 503
    messages.put_nowait({"type": "http.disconnect"})
    await leaving
    gate.set()
    assert (await client.post("/explain", json={"texts": ["late"]})).status_code == 200
    assert abandoned == [("one", True), ("late", False)]
