"""The arguments and options that several commands share."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from topotext.engine import presets
from topotext.engine.settings import ReadOptions, flag_of

_READING, _TRAINING = "Reading the file", "Training"
DATA_HELP = "A file, a mailbox, a folder with a subfolder for each label, a project, a catalogue name, or sample."
# An option that takes no value. Without an empty metavar, Typer prints <bool> beside it.
switch = partial(Option, metavar="")

Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP)]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's name, its folder, or latest.")]
Json = Annotated[bool, switch("--json", help="Print JSON.")]

Force = Annotated[
    bool, switch("--force", help="Replace even a read-only file, or one that a run or an edit came from.")
]

Label = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A label with no example yet, or 'NAME: description'. Repeatable.",
        rich_help_panel=_TRAINING,
    ),
]
LabelFile = Annotated[
    Path | None, Option(metavar="FILE", help="A file of such labels, one on each line.", rich_help_panel=_TRAINING)
]
Preset = Annotated[
    str | None, Option(metavar="NAME", help="fast (the default), accurate or paper.", rich_help_panel=_TRAINING)
]
Encoder = Annotated[
    str | None,
    Option(
        metavar="NAME_OR_FOLDER", help="A Hugging Face model, a folder, or multilingual.", rich_help_panel=_TRAINING
    ),
]
Shots = Annotated[
    int | None, Option(metavar="N", help="Training and validation rows per label.", rich_help_panel=_TRAINING)
]
HideLabels = Annotated[
    int | None, Option(metavar="N", help="Test rows to use as unlabelled texts.", rich_help_panel=_TRAINING)
]
Unlabelled = Annotated[
    str | None, Option(metavar="FILE", help="More texts, with no labels.", rich_help_panel=_TRAINING)
]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML; flags win.", rich_help_panel=_TRAINING)]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting. Repeatable.", rich_help_panel=_TRAINING)
]
NoTest = Annotated[bool, switch("--no-test", help="Do not score the test split.", rich_help_panel=_TRAINING)]
NoEdits = Annotated[bool, switch("--no-edits", help="Ignore the saved label edits.", rich_help_panel=_READING)]
Prepare = Annotated[
    bool | None,
    Option(
        "--prepare/--no-prepare",
        help="Turn HTML into text, and give less weight to quoted replies, signatures and footers. On by default.",
        show_default=False,
    ),
]
NewRunName = Annotated[str | None, Option(metavar="NAME", help="The new run's name.")]
RunFolder = Annotated[Path | None, Option(metavar="FOLDER", help="A new or empty folder for the run.")]
Detach = Annotated[bool, switch("--detach", help="Start the training and return at once.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto (a GPU where one suits the model), cpu, cuda or mps.")]

Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Work on a Ray cluster, or with local on one started here.")]
MinConfidence = Annotated[float | None, Option(min=0, max=1, metavar="X", help="Abstain below this confidence.")]
MinFamiliarity = Annotated[
    float | None, Option(min=-1, max=1, metavar="X", help="Abstain below this similarity to the training texts.")
]
FallbackShare = Annotated[
    float | None,
    Option(min=0, max=1, metavar="X", help="Pass on this share of texts. By default, what distill chose, or 0.2."),
]

By = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Give the shares for each value of this column. Repeatable.")
]
Every = Annotated[
    Literal["day", "week", "month"] | None,
    Option(help="Give the shares over time. If there are several columns of dates, name one with --by."),
]
DateFormat = Annotated[
    str | None, Option(metavar="FORMAT", help="day-first, month-first, unix, or strptime's, as %d.%m.%y.")
]


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each reading option. It gets their values as one `ReadOptions`, in `reading`."""
    flags = [_parameter(option) for option in presets.describe(ReadOptions)]
    return with_flags(command, "reading", flags, lambda **values: presets.read_options(values))


def with_flags(
    command: Callable[..., None], name: str, flags: list[Parameter], make: Callable[..., object]
) -> Callable[..., None]:
    """The command with these flags in place of its parameter `name`, whose value `make` gives from theirs."""
    own = [each for each in signature(command).parameters.values() if each.name != name]

    @wraps(command)
    def wrapped(**arguments: Any) -> None:
        value = make(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(**{name: value}, **arguments)

    # Typer makes a command from these two.
    wrapped.__signature__ = Signature([*own, *flags])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in (*own, *flags)}
    return wrapped


def _parameter(option: presets.SettingHelp) -> Parameter:
    kind: Any = list[str] if option.is_list else Literal[option.choices] if option.choices else str
    kind, default = (bool, False) if option.is_switch else (kind | None, None)
    flag = Option(
        flag_of(option.name),
        metavar="" if option.is_switch else option.wording.metavar or None,
        help=option.description + " Repeatable." * option.is_list,
        rich_help_panel=_READING,
    )
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag])


def setting_values(config: Path | None, assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The values for `presets.resolve`: the file's, then the flags that were given, then each --set."""
    given = {key: value for key, value in flags.items() if value not in (None, ())}
    return (presets.read_config(config) if config else {}) | given | presets.parse_assignments(assignments or ())
