"""Keeping web pages away from a server that has no token.

Any page that its user opens can send requests to loopback. Those carry the page's `Origin` or, where the page's own
name has been pointed at loopback (DNS rebinding), that name as their `Host`.
"""

import ipaddress
import re
from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from topotext.app.server.guard import Refusal
from topotext.app.server.metrics import Metrics
from topotext.engine.errors import InputError

_ADDRESS = r"(?P<name>[\w.-]+|\[[\da-f:.]+\])(?::(?P<port>\d+))?"
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def read_origin(given: str) -> str:
    """An --allow-origin as a browser sends it."""
    if given == "*":
        return given
    if not (found := re.fullmatch(rf"(?P<scheme>[a-z][a-z\d+.-]*)://{_ADDRESS}/?", given.strip().lower())):
        advice = "Give a scheme and a host with no path, such as https://desk.example.com or http://localhost:3000."
        raise InputError("Invalid origin", f"{given!r} is not an origin.", advice)
    port = "" if found["port"] in (None, _DEFAULT_PORTS.get(found["scheme"])) else f":{found['port']}"
    return f"{found['scheme']}://{found['name']}{port}"


def read_host(given: str) -> str:
    if not (name := _name_in(given)):
        raise InputError("Invalid host", f"{given!r} is not a host's name.", "Give one such as model.example.com.")
    return name


class LocalOnly:
    def __init__(self, app: ASGIApp, origins: Sequence[str], hosts: Sequence[str], metrics: Metrics) -> None:
        self._app, self._origins, self._hosts, self._metrics = app, origins, hosts, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(Headers(scope=scope))):
            self._metrics.count_request(scope["path"], refusal.status, 0)
            await refusal.response(scope["path"])(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, headers: Headers) -> Refusal | None:
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        name = _name_in(host)
        if not (name and (name in self._hosts or _is_loopback(name))):
            detail = f"To answer to this name, start the server with --allow-host {name or 'NAME'}, or with a token."
            return Refusal(403, "Host not allowed", detail)
        if origin is None or origin.partition("://")[2] == host or {"*", origin}.intersection(self._origins):
            return None
        return Refusal(403, "Origin not allowed", f"To admit this site, start the server with --allow-origin {origin}.")


def _name_in(host: str) -> str | None:
    found = re.fullmatch(_ADDRESS, host.strip().lower())
    return found["name"].strip("[]").removesuffix(".") if found else None


def _is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
