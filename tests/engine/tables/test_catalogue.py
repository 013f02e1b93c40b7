import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest

from topotext.engine.errors import DownloadError, InputError
from topotext.engine.tables import catalogue
from topotext.engine.tables.datasets import load_dataset
from topotext.engine.tables.recipes import RECIPES


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def copyfile(self, source, target):
        content = source.read()
        target.write(content[:5] if self.server.cut_off else content)


@pytest.fixture
def serve(monkeypatch):
    """`serve(folder)` makes a folder on loopback the only place that is downloaded from."""
    servers = []

    def serve(folder):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        server.cut_off = False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("TOPOTEXT_DATA_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def server(serve, file, tmp_path, monkeypatch):
    """A catalogue of one small dataset, `pets`."""
    contents = {"texts": "\ufeffit barks, loudly \r\n- it purrs\r\n".encode(), "labels": b"1\r\n2\r\n"}
    files = []
    for name, content in contents.items():
        file(f"upstream/{name}", content)
        files.append({"path": name, "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)})
    pets = {"summary": "", "rows": 2, "labels": 2, "credit": "", "recipe": "texts_and_labels", "files": files}
    listed = {"address": "", "datasets": {"pets": pets | {"label_names": {"1": "dog", "2": "cat"}}}}
    monkeypatch.setattr(catalogue, "_catalogue", lambda: msgspec.convert(listed, catalogue._Catalogue))
    return serve(tmp_path / "upstream")


def stored(home):
    return [path for path in home.rglob("*") if path.is_file()]


def test_a_name_is_downloaded_once_with_progress(server, tmp_path):
    reports = []
    assert not catalogue.entry("pets").downloaded
    dataset = load_dataset("pets", report=lambda *report: reports.append(report))
    assert [(row.text, *row.labels) for row in dataset.rows] == [("it barks, loudly", "dog"), ("- it purrs", "cat")]
    size = catalogue.entry("pets").size
    assert (reports, reports[-1]) == (sorted(reports), ("download", size, size, "bytes"))
    (tmp_path / "upstream" / "texts").unlink()
    assert catalogue.entry("pets").downloaded
    assert load_dataset("pets") == dataset


@pytest.mark.parametrize(("fault", "message"), [("changed", "checksum"), ("gone", "404"), ("cut", "connection")])
def test_a_failed_download_leaves_nothing(server, tmp_path, home, fault, message):
    labels = tmp_path / "upstream" / "labels"
    if fault == "changed":
        labels.write_text("2\n1\n")
    elif fault == "gone":
        labels.unlink()
    server.cut_off = fault == "cut"
    with pytest.raises(DownloadError, match=message):
        catalogue.fetch("pets")
    assert stored(home) == []


def test_a_cancelled_download_leaves_nothing(server, home):
    def cancel(task, done, total, unit):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        catalogue.fetch("pets", cancel)
    assert stored(home) == []


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="snippets, stackoverflow"):
        catalogue.fetch("snipets")


def test_recipes():
    tweets = ['{"train": {"0": {"text": "so (very) sad :-((", "label": "0"}, "1": {"text": ":D", "label": "1"}}}']
    assert list(RECIPES["tweets_without_emoticons"](tweets)) == [("so very sad", "0")]
    assert list(RECIPES["file_for_each_label"](["a\nb\n", "c\n"])) == [("a", "0"), ("b", "0"), ("c", "1")]
    assert list(RECIPES["train_and_test"](["a\n", "1\n", "b\n", "2\n"])) == [("a", "1", "train"), ("b", "2", "test")]


@pytest.mark.slow
@pytest.mark.parametrize("name", catalogue.names())
def test_each_dataset_equals_its_flat_file(serve, shared, name):
    serve(shared / "data" / "upstream")
    made, flat = load_dataset(name).rows, load_dataset(str(shared / "data" / f"{name}.csv")).rows
    assert (len(made), len({row.labels for row in made})) == (catalogue.entry(name).rows, catalogue.entry(name).labels)
    assert [(ours, theirs) for ours, theirs in zip(made, flat, strict=True) if ours != theirs] == []
