"""The flags that say how a run answers, which `predict`, `evaluate` and `serve` share."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated

from typer import Option

from topotext.app.cli import options
from topotext.app.cli.consent import confirm_sending
from topotext.app.cli.output import warn
from topotext.app.drawing.figures import percent

if TYPE_CHECKING:
    from topotext.engine.inference.fallback import Fallback, FallbackChoice


def _choice(
    min_confidence: options.MinConfidence = None,
    min_familiarity: options.MinFamiliarity = None,
    fallback: Annotated[
        str | None,
        Option(metavar="RUN_OR_URL", help="A run or a language model, for the texts that RUN is unsure of."),
    ] = None,
    fallback_share: options.FallbackShare = None,
    teacher_model: Annotated[str, Option(metavar="NAME", help="With a URL, the model's name on its server.")] = "",
    timeout: Annotated[float, Option(min=0.01, max=3600, metavar="SECONDS", help="For each request to it.")] = 30,
    device: options.Device = None,
) -> "FallbackChoice":
    from topotext.engine.inference.fallback import FallbackChoice

    thresholds = min_confidence, min_familiarity
    return FallbackChoice(fallback, fallback_share, device or "auto", *thresholds, warn, teacher_model, timeout)


def with_answering_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `_choice`. It gets their values as one `FallbackChoice`, in `choice`."""
    flags = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in signature(_choice).parameters.values()]
    return options.with_flags(command, "choice", flags, _choice)


def confirm_fallback(fallback: "Fallback | None", yes: bool) -> None:
    """Before a language model's first request."""
    if fallback and (teacher := fallback.teacher):
        from topotext.app.drawing.teacher import destination

        share = fallback.expected_share()
        words = f"This sends each text that the run is unsure of {destination(teacher)}"
        words += "." if share is None else f": about {percent(share, 0)} of texts like its held-out ones."
        words += " Each request has the labels' names and descriptions"
        words += ", and the nearest training texts with their labels." if fallback.run.has_rows else "."
        confirm_sending(teacher.address, words, yes)
