"""The HTTP client that both makers' clients send through. It alone knows the key, and decides where a request goes.

They read addresses, keys and further headers from the environment, and follow redirects. None of that gets past here.
"""

import logging
import os
import re
import time
from base64 import b64encode
from typing import Any
from urllib.parse import parse_qsl

import httpx2

from topotext.engine.errors import InputError
from topotext.engine.teacher.address import KEY_VARIABLE, Address

_MOST_BYTES = 1_000_000


class Connection(httpx2.Client):
    def __init__(self, address: Address, seconds: float) -> None:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            cause = f"{KEY_VARIABLE} has a space or a character that is not ASCII."
            raise InputError("Not a key", cause, "Set it to the key alone.")
        basic = (
            b64encode(":".join(address.credentials).encode(errors="replace")).decode() if address.credentials else ""
        )
        self._address, self._seconds = address.shown + f"?{address.query}" * bool(address.query), seconds
        self._sent = {"Content-Type": "application/json", "Accept-Encoding": "identity", "User-Agent": "topotext"}
        if key or basic:
            self._sent["Authorization"] = f"Bearer {key}" if key else f"Basic {basic}"
        in_query = (value for _, value in parse_qsl(address.query))
        self._secrets = {key, basic, address.query, *(address.credentials or ()), *in_query} - {""}
        # With a transport of its own, a client uses no proxy.
        super().__init__(timeout=seconds, transport=httpx2.HTTPTransport() if address.is_loopback else None)

    def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        """A response that trickles in is given up too, where a time-out alone would start again with each byte."""
        logging.getLogger("httpx2").setLevel(logging.WARNING)  # OPENAI_LOG would have it log the query.
        deadline, body = time.monotonic() + self._seconds, b""
        ours = self.build_request("POST", self._address, content=request.read(), headers=self._sent)
        response = super().send(ours, stream=True, follow_redirects=False)
        try:
            for chunk in response.iter_bytes():
                if time.monotonic() > deadline or len(body := body + chunk) > _MOST_BYTES:
                    raise httpx2.ReadTimeout("The response does not end.")
        finally:
            response.close()
        headers = {name: response.headers[name] for name in ("content-type", "retry-after") if name in response.headers}
        return httpx2.Response(response.status_code, headers=headers, content=body, request=request)

    def without_secrets(self, text: str) -> str:
        """A server may quote what it was sent."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = re.sub(re.escape(secret) if len(secret) > 5 else rf"\b{re.escape(secret)}\b", "[hidden]", text)
        return text
