"""`topotext serve`."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from topotext.app.cli import options
from topotext.app.cli.consent import Yes
from topotext.app.cli.fallback import confirm_fallback, with_answering_flags
from topotext.app.cli.output import say, warn
from topotext.engine.runs.store import find_run

if TYPE_CHECKING:
    from topotext.engine.inference.fallback import FallbackChoice


@with_answering_flags
def serve(
    run: options.RunName,
    choice: "FallbackChoice",
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs TOPOTEXT_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    no_token: Annotated[
        bool, options.switch("--no-token", help="Allow any address although TOPOTEXT_TOKEN is not set.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="A site whose pages may call it from a browser. Repeatable.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="With no token, a name to answer to, beside loopback's. Repeatable."),
    ] = None,
    watch: Annotated[
        bool, options.switch("--watch", help="Take up RUN again whenever it changes, as SIGHUP does once.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Answer over HTTP. With TOPOTEXT_TOKEN set, every route but /health needs it as a bearer token."""
    from topotext.app.server.listening import bind, run_until_signal, url_of
    from topotext.app.server.origins import read_host, read_origin
    from topotext.app.server.reloading import Reloader
    from topotext.app.server.routes import create_app

    find_run(run, needs_weights=True)
    token, origins = os.environ.get("TOPOTEXT_TOKEN", "").strip(), list(map(read_origin, allow_origin or ()))
    hosts, is_open = [host.lower(), *map(read_host, allow_host or ())], bool(token) or no_token
    with bind(host, port, allow_public=is_open) as listener:
        models = Reloader(run, replace(choice, retries=0))  # A client is waiting, and has an answer to fall back on.
        confirm_fallback(models.current.fallback, yes)
        app = create_app(models, token, origins, None if is_open else hosts)
        if models.current.has_texts:
            warn("/explain quotes the nearest training texts. To keep them private, serve an export without texts.")
        listener.listen()
        with models.listening(watch, say, warn):
            say(f"Serving {models.current.description.id} on {url_of(listener)}{', with a token' if token else ''}.")
            run_until_signal(app, listener)
