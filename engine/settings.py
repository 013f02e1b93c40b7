"""The frozen, validated settings that every model shares. Each model adds its own in a subclass."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.records.complexes import ComplexRule
from topotext.engine.records.datasets import SplitName

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Wording(NamedTuple):
    """What the command line and the Columns dialog call a reading option, beside its name and description."""

    metavar: str = ""
    """Its value, in --help."""
    title: str = ""
    """Its field's name, where that is not its own."""
    unset: str = ""
    """What its field shows until it is set."""
    on: str = "yes"
    """What a switch's field shows once it is set."""


def _option(description: str, metavar: str = "", **words: str) -> Meta:
    return Meta(description=description, extra={"wording": Wording(metavar, **words)})


class ReadOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to read a file. Whatever is left empty is found from the file itself.

    Each field is also a setting, a flag of every command that reads a file, and a part of the Columns dialog. Runs and
    projects store it, and read further files with it. One whose name ends in `_column` names columns of the file.
    """

    text_column: Annotated[tuple[str, ...], _option("The columns that hold the text, joined in order.", "COLUMN")] = ()
    label_column: Annotated[
        str | tuple[str, ...] | None, _option("The column that holds the label, or several one-hot columns.", "COLUMN")
    ] = None
    label_separator: Annotated[
        str | None, _option("What separates several labels in one cell.", "TEXT", unset="one label a cell")
    ] = None
    id_column: Annotated[str | None, _option("The column that identifies a row, for label edits.", "COLUMN")] = None
    encoding: Annotated[
        str | None, _option("The file's character encoding, such as cp1252.", "NAME", unset="found from the file")
    ] = None
    empty_list: Annotated[
        Literal["none", "unlabelled"] | None,
        _option(
            "What an empty list of labels means: that none applies, or an unlabelled row.",
            title="an empty list means",
        ),
    ] = None
    multi_label: Annotated[
        bool,
        _option(
            "A text may have several labels, even if none has yet.",
            title="labels for a text",
            unset="as in the file",
            on="several",
        ),
    ] = False
    parent_column: Annotated[
        str | None, _option("The column of each label's parent. The label becomes `parent > child`.", "COLUMN")
    ] = None

    @property
    def label_columns(self) -> tuple[str, ...]:
        return column_names(self.label_column)

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        empty = ReadOptions()
        return {key: value for key in empty.__struct_fields__ if (value := getattr(self, key)) != getattr(empty, key)}

    def overridden_by(self, other: "ReadOptions") -> Self:
        return replace(self, **other.given())

    def named_columns(self) -> dict[str, tuple[str, ...]]:
        """The columns that each option names."""
        return {key: column_names(getattr(self, key)) for key in COLUMN_OPTIONS}

    def flags(self) -> list[str]:
        """The words of a command line that give these options."""
        return [word for key, value in self.given().items() for word in flag_words(key, value)]


COLUMN_OPTIONS = tuple(key for key in ReadOptions.__struct_fields__ if key.endswith("_column"))


def flag_of(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def flag_words(setting: str, value: Any) -> list[str]:
    """A switch stands alone, and a flag is repeated for each of several values."""
    if value is True:
        return [flag_of(setting)]
    values = value if isinstance(value, tuple) else [value]
    return [word for each in values for word in (flag_of(setting), str(each))]


def column_setting(names: Sequence[str]) -> str | tuple[str, ...] | None:
    """A `label_column` from its names. One stays a string, as scripts and stored runs have it."""
    return tuple(names) if len(names) > 1 else next(iter(names), None)


def column_names(columns: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """A `label_column` as a tuple, whether it names no column, one or several."""
    return tuple(filter(None, [columns] if isinstance(columns, str) else columns or ()))


DATA_SETTINGS = (
    *ReadOptions.__struct_fields__,
    *("data", "more_data", "unlabelled", "label", "edits"),
    *("shots", "hide_labels", "train_share", "test", "test_rows"),
)
"""The settings that decide which rows a run uses, as opposed to how it trains on them."""


class Settings(ReadOptions, frozen=True, kw_only=True):
    """Everything that decides a run. `presets.resolve` makes the right subclass from plain values."""

    data: Annotated[str, Meta(description="A file, a folder of labels, a catalogue name or `sample`.")] = ""
    more_data: Annotated[
        tuple[str, ...], Meta(description="Further files of labelled rows, which train together with `data`.")
    ] = ()
    unlabelled: Annotated[str | None, Meta(description="A file of further texts with no labels.")] = None
    label: Annotated[
        tuple[str, ...], Meta(description="Labels that need no example, each as `NAME` or `NAME: description`.")
    ] = ()
    edits: Annotated[bool, Meta(description="Apply the saved label edits.")] = True
    shots: Annotated[int, Meta(ge=1, description="Training rows, and validation rows, for each label.")] | None = None
    hide_labels: Annotated[int, Meta(ge=0, description="Test rows to use as unlabelled texts instead.")] = 0
    train_share: Annotated[float, Meta(gt=0, le=1, description="The share of the training split to use.")] = 1.0
    test: Annotated[bool, Meta(description="Score the test split after training.")] = True
    test_rows: Annotated[int, Meta(ge=1, description="Score a seeded sample of this many test rows.")] | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="Decides the split and the training.")] = 0

    model: Annotated[str, Meta(description="Which model to train.")] = "cscn"
    preset: Annotated[str, Meta(description="A named set of the model's settings.")] = "fast"
    encoder: Annotated[str, Meta(min_length=1, description="A Hugging Face name, a folder, or `multilingual`.")] = (
        DEFAULT_ENCODER
    )
    prepare: Annotated[
        bool, Meta(description="Turn HTML into text, and give less weight to quoted replies, signatures and footers.")
    ] = True
    max_tokens: Annotated[int, Meta(ge=8, description="The encoder reads this many tokens of a text.")] = 256
    quantize: Annotated[bool, Meta(description="Run a frozen encoder in 8-bit integers on a CPU.")] = False
    language: Annotated[str, Meta(description="The language of stop words and stems.")] = "english"
    refit: Annotated[bool, Meta(description="Finish by training again on training plus validation.")] = False
    device: Annotated[str, Meta(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$", description="auto, cpu, cuda or mps.")] = (
        "auto"
    )

    min_confidence: Annotated[float, Meta(ge=0, le=1, description="Abstain below this confidence.")] | None = None
    min_familiarity: (
        Annotated[float, Meta(ge=-1, le=1, description="Abstain below this similarity to the training texts.")] | None
    ) = None

    precision: (
        Annotated[float, Meta(gt=0, lt=1, description="Choose the thresholds that give this precision.")] | None
    ) = None
    rules: (
        Annotated[
            tuple[tuple[str, str], ...], Meta(description="Pairs of a label and a phrase that wins over the model.")
        ]
        | None
    ) = None

    def located(self) -> Self:
        """With the paths that only a worker opens made absolute, and refused now if they do not exist."""
        if self.uses_encoder and self.encoder.startswith((".", "/", "~")) and not Path(self.encoder).is_dir():
            raise InputError("Encoder not found", f"There is no such folder as {self.encoder}.", "Check --encoder.")
        return self

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Values that follow from those given. They take the place of the preset's."""
        return {}

    def local_paths(self) -> dict[str, Path]:
        """The settings that name a file or folder which training reads, and which another machine would lack."""
        return {"encoder": Path(self.encoder)} if self.uses_encoder and Path(self.encoder).is_dir() else {}

    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.given())

    @property
    def complex_rule(self) -> ComplexRule:
        """How a text becomes a complex, so that it can be drawn without loading the model."""
        return ComplexRule()

    @property
    def uses_encoder(self) -> bool:
        return True

    @property
    def has_transformer(self) -> bool:
        """Whether the encoder is run, and not only asked for its word vectors."""
        return self.uses_encoder

    @property
    def passes_messages(self) -> bool:
        """Whether layers pass messages over the complex."""
        return False

    @property
    def has_two_views(self) -> bool:
        """Whether the complex and the transformer each give a text a vector, in one space, for a contrastive loss."""
        return False

    @property
    def has_corpus_graph(self) -> bool:
        """Whether a text joins a graph of the corpus, and its complex is not read."""
        return False

    @property
    def unused(self) -> set[str]:
        """The settings that have no effect, given the others."""
        return set() if self.uses_encoder else {"encoder", "max_tokens", "quantize"}

    @property
    def learns_from_names(self) -> bool:
        """Whether a label needs no example, only its name."""
        return False

    @property
    def training_splits(self) -> tuple[SplitName, ...]:
        """The splits whose labels the saved model has trained on."""
        return ("train", "validation") if self.refit else ("train",)

    @property
    def teacher_folder(self) -> Path | None:
        """The teacher run, whose predictions for the unlabelled texts this one is trained on."""
        return None

    @property
    def processes(self) -> int:
        """How many processes share the training."""
        return 1

    @property
    def quantizes(self) -> bool:
        return self.quantize

    @property
    def cheap_to_refit(self) -> bool:
        """Whether small data may be scored out of fold, which fits the model several times."""
        return True

    @property
    def tunes_once(self) -> bool:
        """Whether it tunes an encoder in as few folds as the scores need, and the final fit carries on from there."""
        return False

    @property
    def suits_apple_gpu(self) -> bool:
        """Whether it tunes an encoder, which repays that GPU's start-up, and does so in batches of a few shapes."""
        return False

    @property
    def tunes_on_validation(self) -> bool:
        """Whether validation labels choose anything in `fit`. If not, they only draw the curves."""
        return True
