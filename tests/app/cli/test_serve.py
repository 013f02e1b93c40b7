import http.client
import json
import re
import signal
import socket
import subprocess
import sys

import pytest

from topotext.app.server import listening


@pytest.fixture
def addresses(monkeypatch, trained):
    """Where `serve` asks to bind. The socket itself stays on loopback, and is never served."""
    trained(model="tfidf")
    asked = []

    class Loopback(socket.socket):
        def bind(self, address):
            asked.append(address[0])
            super().bind(("127.0.0.1", 0))

    monkeypatch.setattr(listening.socket, "socket", Loopback)
    monkeypatch.setattr(listening, "run_until_signal", lambda *_: None)
    monkeypatch.delenv("TOPOTEXT_TOKEN", raising=False)
    return asked


def test_any_address_but_loopback_needs_a_token_or_the_flag(topotext, addresses, monkeypatch):
    assert topotext("serve", "tickets").code == 0
    for blank_token in ("", " "):
        monkeypatch.setenv("TOPOTEXT_TOKEN", blank_token)
        refused = topotext("serve", "tickets", "--host", "0.0.0.0")
        assert (refused.code, "TOPOTEXT_TOKEN" in refused.err) == (2, True)
    assert addresses == ["127.0.0.1"]
    assert topotext("serve", "tickets", "--host", "0.0.0.0", "--no-token").code == 0
    monkeypatch.setenv("TOPOTEXT_TOKEN", "sesame")
    assert "with a token" in topotext("serve", "tickets", "--host", "0.0.0.0").err
    assert addresses[1:] == ["0.0.0.0", "0.0.0.0"]


def test_a_port_in_use_is_named(topotext, trained):
    trained(model="tfidf")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = topotext("serve", "tickets", "--port", taken.getsockname()[1])
    assert (outcome.code, "Cannot listen there" in outcome.err) == (2, True)


@pytest.mark.system
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM that a process can handle")
def test_sigterm_finishes_the_request_in_hand_and_logs_no_text(trained):
    command = [sys.executable, "-m", "topotext.app.cli.main", "serve", trained(model="tfidf").path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            port = next(int(found[1]) for line in server.stdout if (found := re.search(r"127.0.0.1:(\d+)", line)))
            idle = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
            idle.request("GET", "/predict?text=confidential")
            assert idle.getresponse().read()
            body = json.dumps({"texts": ["my confidential parcel is late"]}).encode()
            with socket.create_connection(("127.0.0.1", port), timeout=30) as busy, busy.makefile("rb") as replies:
                head = (
                    f"POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {len(body)}"
                )
                busy.sendall(f"{head}\r\n\r\n".encode())
                assert b"100" in replies.readline()
                server.send_signal(signal.SIGTERM)
                assert idle.sock.recv(1) == b""  # Idle connections are closed once the shutdown has begun.
                busy.sendall(body)
                assert b'"label":"delivery"' in replies.read()
            assert server.wait(30) == 0
            assert "confidential" not in server.stdout.read()
        finally:
            server.kill()
