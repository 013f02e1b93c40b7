"""A teacher on loopback, in both protocols."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    """A response as it is to be sent."""

    status: int
    body: str = "{}"
    headers: dict[str, str] | None = None


class MockTeacher(ThreadingHTTPServer):
    """`answer` takes a text, and gives what the model writes or a `Raw`. `context` is the most tokens that it reads."""

    def __init__(self, answer, most_options=255, context=10**6):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.most_options, self.context = answer, most_options, context
        self.texts, self.bodies, self.headers, self.paths = [], [], [], []
        self.base = f"http://127.0.0.1:{self.server_port}"
        self.chat, self.system_one = f"{self.base}/v1/chat/completions", f"{self.base}/v1/systemone"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def respond(self, body):
        tokens, options = min(len(json.dumps(body)) // 4, self.context), None
        if "messages" in body:
            text = body["messages"][-1]["content"].removeprefix("<text>\n").removesuffix("\n</text>")
        else:
            text, [(name, first), *_] = body["state"], body["questions"].items()
            options = first["criteria"] if first["type"] == "choice" else body["questions"]
            if len(options) > self.most_options:
                return Raw(422, json.dumps({"detail": f"{len(options)} options, of at most {self.most_options}"}))
        self.texts.append(text)
        if isinstance(said := self.answer(text), Raw):
            return said
        if options is None:
            usage = {"prompt_tokens": tokens, "completion_tokens": 3}
            return Raw(200, json.dumps({"choices": [{"message": {"content": said}}], "usage": usage}))
        shares = {each: 0.8 * (each == said) + 0.2 / len(options) for each in options}
        answers = {name: {"type": "choice", "choice": said, "confidence": 0.8, "probabilities": shares}}
        if first["type"] == "noul":
            answers = {each: {"type": "noul", "noul": float(each in said)} for each in options}
        return Raw(200, json.dumps({"model": "m", "answers": answers, "usage": {"input_tokens": tokens}}))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.headers.append(dict(self.headers))
        self.server.paths.append(self.path)
        status, text, headers = self.server.respond(body)
        with suppress(OSError):  # The client may have given up.
            self.send_response(status)
            for header in {"Content-Type": "application/json", **(headers or {})}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
