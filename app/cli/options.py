"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec.structs import asdict
from typer import Argument, Option

from topotext.engine import presets
from topotext.engine.settings import ReadOptions, column_setting

_READING, _TRAINING = "Reading the file", "Training"
DATA_HELP = "A file, a mailbox, a folder with a subfolder for each label, a project, a catalogue name, or sample."

Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP)]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's name, its folder, or latest.")]
# Without an empty metavar, Typer prints <bool> beside a flag.
Json = Annotated[bool, Option("--json", metavar="", help="Print JSON.")]

TextColumn = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="The column with the text. Repeat it to join several.", rich_help_panel=_READING),
]
LabelColumn = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN",
        help="The column with the label. Repeat it for several, such as one-hot.",
        rich_help_panel=_READING,
    ),
]
LabelSeparator = Annotated[
    str | None, Option(metavar="TEXT", help="What separates several labels in a cell.", rich_help_panel=_READING)
]
MultiLabel = Annotated[
    bool, Option("--multi-label", metavar="", help="A text may have several labels.", rich_help_panel=_READING)
]
ParentColumn = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="The column with each label's parent, as in parent > child.", rich_help_panel=_READING
    ),
]
IdColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that identifies a row.", rich_help_panel=_READING)
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The file's encoding, such as cp1252.", rich_help_panel=_READING)
]
EmptyList = Annotated[
    Literal["none", "unlabelled"] | None,
    Option(
        help="What [] means: that none of the labels applies (the default), or unlabelled.", rich_help_panel=_READING
    ),
]
Force = Annotated[
    bool, Option("--force", metavar="", help="Replace even a read-only file, or one that a run or an edit came from.")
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
NoTest = Annotated[
    bool, Option("--no-test", metavar="", help="Do not score the test split.", rich_help_panel=_TRAINING)
]
NoEdits = Annotated[
    bool, Option("--no-edits", metavar="", help="Ignore the saved label edits.", rich_help_panel=_READING)
]
Prepare = Annotated[
    bool | None,
    Option(
        "--prepare/--no-prepare",
        help="Turn HTML into text, and give less weight to quoted replies, signatures and footers. On by default.",
        show_default=False,
    ),
]
Detach = Annotated[bool, Option("--detach", metavar="", help="Start the training and return at once.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto (CUDA, then MPS, then CPU), cpu, cuda or mps.")]

Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Work on a Ray cluster, or with local on one started here.")]
MinConfidence = Annotated[float | None, Option(min=0, max=1, metavar="X", help="Abstain below this confidence.")]
MinFamiliarity = Annotated[
    float | None, Option(min=-1, max=1, metavar="X", help="Abstain below this similarity to the training texts.")
]


def read_options(
    text_column: list[str] | None,
    label_column: list[str] | None,
    label_separator: str | None,
    id_column: str | None,
    encoding: str | None,
    empty_list: Literal["none", "unlabelled"] | None = None,
    multi_label: bool = False,
    parent_column: str | None = None,
) -> ReadOptions:
    return ReadOptions(
        text_column=tuple(text_column or ()),
        label_column=column_setting(label_column or ()),
        label_separator=label_separator,
        id_column=id_column,
        encoding=encoding,
        empty_list=empty_list,
        multi_label=multi_label,
        parent_column=parent_column,
    )


def setting_values(
    config: Path | None, assignments: list[str] | None, reading: ReadOptions, **flags: Any
) -> dict[str, Any]:
    """The values for `presets.resolve`: the file's, then the flags that were given, then each --set."""
    read = asdict(reading) | {"multi_label": reading.multi_label or None}
    given = {key: value for key, value in (read | flags).items() if value not in (None, ())}
    return (presets.read_config(config) if config else {}) | given | presets.parse_assignments(assignments or ())
