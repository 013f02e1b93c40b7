"""What every request passes through: the token, the limits on its body, its client's leaving, and errors."""

import asyncio
import logging
import secrets
import sys
import time
import traceback

import msgspec
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from topotext.app.server.batcher import QueueFull
from topotext.app.server.metrics import Metrics
from topotext.app.server.schemas import Limits, Problem
from topotext.engine.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# HTTP allows zstd a window of at most 8 MB.
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 23}
_log = logging.getLogger("uvicorn.error")
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: {"Retry-After": "1"}}


class Refusal(Exception):
    def __init__(self, status: int, error: str, detail: str) -> None:
        self.status, self.problem = status, Problem(error, detail)

    def response(self, path: str) -> Response:
        error, detail = self.problem.error, self.problem.detail
        # TypeSafe's SDK shows only `error`.
        return json_response(Problem(f"{error}: {detail}" if path.startswith("/v1/") else error, detail), self.status)


def json_response(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, _HEADERS.get(status), "application/json")


class Guard:
    """Plain ASGI middleware, which costs a request far less than Starlette's `BaseHTTPMiddleware` does."""

    def __init__(self, app: ASGIApp, token: str | None, limits: Limits, metrics: Metrics) -> None:
        self._app, self._limits, self._metrics = app, limits, metrics
        self._token = token.encode(errors="surrogateescape") if token else None
        self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, received, status = time.perf_counter(), 0, 499
        deadline = asyncio.get_running_loop().time() + self._limits.body_seconds
        client_here, watcher = asyncio.timeout(None), None
        headers = dict(scope["headers"])
        is_compressed = headers.get(b"content-encoding", b"").lower() == b"zstd"
        decompressor = zstd.ZstdDecompressor(options=_ZSTD_OPTIONS) if is_compressed else None

        async def cancel_when_gone() -> None:
            await receive()  # After the body, the only message left is the disconnection.
            client_here.reschedule(0)

        async def receive_within_limits() -> Message:
            nonlocal received, watcher
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                detail = f"The body did not arrive within {self._limits.body_seconds:g} seconds."
                raise Refusal(408, "Request timed out", detail) from None
            if message["type"] == "http.disconnect":
                raise Refusal(499, "Client closed the request", "The body ended early.")
            if decompressor and message.get("body"):  # Here, so that the limits hold for what it grows to.
                try:
                    message["body"] = decompressor.decompress(message["body"], self._limits.body_bytes + 1 - received)
                except (zstd.ZstdError, EOFError) as error:
                    raise Refusal(400, "Not zstd", f"The body is not one frame of zstd. {error}") from None
            size = len(message.get("body", b""))
            received += size
            self._held_bytes += size
            self._check_size(received)
            if self._held_bytes > self._limits.held_bytes:
                raise QueueFull
            if not message.get("more_body"):
                watcher = asyncio.create_task(cancel_when_gone())
            return message

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            if watcher:
                watcher.cancel()
            await send(message)

        try:
            if scope["path"] != "/health":
                self._check_token(headers.get(b"authorization", b""))
            self._check_size(int(headers.get(b"content-length", 0)))
            async with client_here:
                await self._app(scope, receive_within_limits, send_and_note)
        except Exception as error:
            if not client_here.expired():
                await _as_refusal(error).response(scope["path"])(scope, receive, send_and_note)
        finally:
            if watcher:
                watcher.cancel()
            self._held_bytes -= received
            self._metrics.count_request(scope["path"], status, time.perf_counter() - began)

    def _check_token(self, authorization: bytes) -> None:
        scheme, _, given = authorization.partition(b" ")
        if self._token and not (scheme.lower() == b"bearer" and secrets.compare_digest(given.strip(), self._token)):
            detail = "Send the server's TOPOTEXT_TOKEN in the header `Authorization: Bearer TOKEN`."
            raise Refusal(401, "Wrong token" if authorization else "No token", detail)

    def _check_size(self, size: int) -> None:
        if size > self._limits.body_bytes:
            detail = f"The limit is {self._limits.body_bytes:,} bytes. Send the texts in several requests."
            raise Refusal(413, "Body too large", detail)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, QueueFull):
        return Refusal(503, "Queue full", "The server has too much work waiting. Try again in a moment.")
    if isinstance(error, InputError):
        return Refusal(422, error.title, f"{error.cause} {error.advice}".strip())
    # An exception's message can quote a text, so only its class and its stack are logged.
    _log.error("%s in a request\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "Unexpected error", f"The model failed with {type(error).__name__}. See the server's log.")
