"""Asking before texts are sent to a teacher."""

import sys
from typing import Annotated

import typer
from typer import Option

from topotext.app.cli.options import switch
from topotext.app.cli.output import say
from topotext.engine.errors import InputError
from topotext.engine.teacher.address import Address

TeacherModel = Annotated[str, Option(metavar="NAME", help="The model's name, as its server knows it.")]
Yes = Annotated[bool, switch("--yes", "-y", help="Send the texts without asking. Loopback never asks.")]


def confirm_sending(address: Address, sentence: str, yes: bool) -> None:
    """The sentence says what will go where."""
    say(sentence)
    if yes or address.is_loopback:
        return
    if not sys.stdin.isatty():
        raise InputError("Nothing was sent", "There is no terminal to ask on.", "Give --yes to send the texts.")
    typer.confirm("Send them?", abort=True, err=True)
