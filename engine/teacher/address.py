"""Where a teacher is."""

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from topotext.engine.errors import InputError

CHAT, SYSTEM_ONE = "/chat/completions", "/systemone"
KEY_VARIABLE = "TOPOTEXT_TEACHER_KEY"


def is_address(typed: str) -> bool:
    return "://" in typed


@dataclass(frozen=True)
class Address:
    shown: str
    """The URL without what may be secret: its credentials and its query."""
    protocol: str
    is_loopback: bool
    credentials: tuple[str, str] | None = field(repr=False)
    query: str = field(repr=False)

    @classmethod
    def parse(cls, typed: str) -> Self:
        advice = f"Give a URL that ends in {CHAT} or {SYSTEM_ONE}, such as http://localhost:11434/v1{CHAT}."
        # What was typed is not quoted, since it may hold a password.
        refusal = InputError("Not a teacher's address", "It is not an http or https URL of either protocol.", advice)
        try:
            url = urlsplit(typed.strip())
            host, port, path = url.hostname or "", url.port, url.path.rstrip("/")
        except ValueError:
            raise refusal from None
        protocol = next(filter(path.endswith, (CHAT, SYSTEM_ONE)), None)
        is_plain = re.fullmatch(r"[\w.:-]+", host) and re.fullmatch(r"[!-~]*", path + url.query)
        if not (url.scheme in ("http", "https") and protocol and is_plain):
            raise refusal
        try:
            is_loopback = ipaddress.ip_address(host).is_loopback
        except ValueError:
            is_loopback = host == "localhost"
        place = (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")
        credentials = None if url.username is None else (unquote(url.username), unquote(url.password or ""))
        return cls(f"{url.scheme}://{place}{path}", protocol, is_loopback, credentials, url.query)

    def __str__(self) -> str:
        return self.shown
