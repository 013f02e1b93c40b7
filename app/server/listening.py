"""The server's socket, and running it until a signal."""

import asyncio
import gc
import ipaddress
import signal
import socket

import uvicorn
from starlette.types import ASGIApp

from topotext.engine.errors import InputError


def bind(host: str, port: int, allow_public: bool) -> socket.socket:
    """A socket that does not listen yet, so that a bad address is refused before the model loads."""
    advice = "Check --host, or choose another --port."
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        # Where a name such as localhost has both kinds of address, more clients reach the IPv4 one.
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    except (OSError, UnicodeError):
        raise InputError("Cannot listen there", f"{host!r} is not an address or a known host name.", advice) from None
    if not (allow_public or ipaddress.ip_address(address[0]).is_loopback):
        cause = f"On {address[0]}, other machines can reach the model, and no token is set."
        raise InputError("Will not serve without a token", cause, "Set TOPOTEXT_TOKEN, or give --no-token.")
    listener = socket.socket(family, kind, protocol)
    if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # On Windows this option would share a port that is in use.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise InputError("Cannot listen there", f"{host}, port {port}: {error.strerror}.", advice) from None
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_until_signal(app: ASGIApp, listener: socket.socket) -> None:
    """On SIGTERM or ctrl+c, stop listening, finish the requests in hand, and return."""
    # There is no access log, since a mistaken request can have a text in its address.
    config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False, lifespan="off", ws="none")
    server = uvicorn.Server(config)
    # Once it has shut down, uvicorn raises the signal again, which by default would kill the process.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    gc.freeze()  # The model lives as long as the process, so the collector need not walk it.
    # On Windows uvicorn would choose the proactor loop, which closes the listening socket for good when a client
    # drops while it is being accepted (CPython issue 93821). Everywhere else this loop is the default.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(server.serve([listener]))
