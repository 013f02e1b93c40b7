"""The settings of SCN and C-SCN. The defaults are what a stored run without the setting meant; see assets/presets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.records.complexes import ComplexRule
from topotext.engine.settings import Settings

WORD_VECTOR_SOURCES = ("auto", "encoder", "scratch", "contextual")
_MODELS = "topotext.engine.models"
_CLASSES = {
    "matching": (f"{_MODELS}.matching.training:TrainableMatchingModel", f"{_MODELS}.matching.model:MatchingModel"),
    "linear": (f"{_MODELS}.distilled.training:TrainableLinearScn", f"{_MODELS}.distilled.model:LinearScn"),
}
_MESSAGE_PASSING_ONLY = {
    *("width", "layers", "update", "word_order", "edge_words", "word_evidence", "joint_width", "initial_weights"),
    *("text_budget", "patience", "batch_size", "min_batches", "learning_rate", "decay", "dropout", "word_dropout"),
    *("evidence_learning_rate", "eta", "temperature", "contrast_epochs", "encoder_learning_rate", "mixed_precision"),
}


class ScnSettings(Settings, frozen=True, kw_only=True):
    network: Annotated[
        Literal["message-passing", "matching", "linear"],
        Meta(description="The paper's layers, kernels on words and edges, or a distilled linear model."),
    ] = "message-passing"
    components: Annotated[
        int, Meta(ge=4, le=256, description="In the matching network, the principal components kept of a word's state.")
    ] = 112
    window: Annotated[int, Meta(ge=2, le=8, description="Tokens up to window − 1 apart are linked.")] = 2
    max_dim: Annotated[int, Meta(ge=0, le=2, description="0 keeps words only, 1 adds edges, 2 adds triangles.")] = 2
    width: Annotated[int, Meta(ge=2, le=2048, description="The size of a word's, edge's and triangle's state.")] = 128
    layers: Annotated[int, Meta(ge=1, le=16, description="Rounds of message passing.")] = 2
    update: Annotated[Literal["gru", "sum"], Meta(description="How a state is updated with its message.")] = "gru"
    word_order: Annotated[bool, Meta(description="Incoming and outgoing edges have their own weights.")] = False
    edge_words: Annotated[bool, Meta(description="An edge also gets a message from its two words.")] = False
    word_evidence: Annotated[bool, Meta(description="Each training word has its own score for each label.")] = False
    word_vectors: Annotated[
        str,
        Meta(description="encoder, scratch, contextual, a GloVe or word2vec text file, or auto: encoder if at hand."),
    ] = "auto"
    joint_width: Annotated[
        int, Meta(ge=0, le=2048, description="The size of a linear layer before the class scores; 0 is none.")
    ] = 0
    initial_weights: Annotated[
        Literal["default", "scaled"],
        Meta(description="The simplicial branch's first weights: torch's, or scaled to learn in few, small steps."),
    ] = "default"
    label_names: Annotated[
        int, Meta(ge=0, le=100, description="Copies of each label's name to train on; the matching network takes one.")
    ] = 0

    epochs: Annotated[int, Meta(ge=1, description="The most passes over the training texts.")] = 100
    text_budget: Annotated[
        int, Meta(ge=0, description="On large data, run fewer epochs so as to see about this many texts; 0 is no cap.")
    ] = 0
    patience: Annotated[
        int, Meta(ge=0, description="Stop after this many epochs with no better validation loss; 0 runs them all.")
    ] = 10
    batch_size: Annotated[int, Meta(ge=1, description="Texts in a step, and in the contrast.")] = 128
    min_batches: Annotated[int, Meta(ge=1, description="On small data, shrink batches to get this many an epoch.")] = 1
    learning_rate: Annotated[float, Meta(gt=0, description="Adam's step size.")] = 1e-4
    decay: Annotated[bool, Meta(description="Lower the learning rate to zero over the epochs.")] = False
    dropout: Annotated[float, Meta(ge=0, lt=1, description="The share of features dropped in training.")] = 0.5
    word_dropout: Annotated[bool, Meta(description="Dropout also falls on the first states of the words.")] = True
    evidence_learning_rate: Annotated[float, Meta(gt=0, description="The step size of the words' own scores.")] = 3.0
    self_training: Annotated[int, Meta(ge=0, description="The most unlabelled texts to label and then learn from.")] = 0
    balance: Annotated[bool, Meta(description="Weigh a rare label's texts more.")] = False
    teacher: (
        Annotated[str, Meta(description="The folder of a run whose answers to learn. `topotext distill` sets it.")]
        | None
    ) = None

    def __post_init__(self) -> None:
        if self.word_vectors not in WORD_VECTOR_SOURCES and not self.word_vectors.endswith((".txt", ".vec")):
            raise ValueError(f"word_vectors must be {', '.join(WORD_VECTOR_SOURCES)}, or a .txt or .vec file.")
        if self.teacher and self.word_vectors == "contextual":
            raise ValueError("A run with a teacher keeps no transformer, so its word_vectors cannot be contextual.")
        if self.network == "matching" and (self.word_vectors not in ("auto", "encoder") or self.teacher):
            raise ValueError("The matching network takes its word vectors from the encoder, and takes no teacher.")

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """A setting that only the message-passing network has chooses that network, unless `network` is given."""
        text = {key: str(value) for key, value in given.items()}
        wanted = (
            _MESSAGE_PASSING_ONLY.intersection(given)
            or text.get("word_vectors", "auto") not in ("auto", "encoder")
            or (text.get("tuned_layers", "0"), text.get("devices", "1")) != ("0", "1")
            or text.get("mix") == "mean"
            or ("teacher" in given and given.get("preset") != "distilled")
        )
        return {"network": "message-passing"} if wanted else {}

    @property
    def model_classes(self) -> tuple[str, str] | None:
        return _CLASSES.get(self.network)

    @property
    def has_transformer(self) -> bool:
        return self.model == "cscn"

    @property
    def learns_from_names(self) -> bool:
        return self.network == "matching"

    def located(self) -> Self:
        located, file = super().located(), self.word_vector_file
        if file and not file.is_file():
            raise InputError("Word vectors not found", f"There is no file {file}.", "Check word_vectors.")
        return replace(located, word_vectors=str(file.resolve())) if file else located

    def local_paths(self) -> dict[str, Path]:
        return super().local_paths() | ({"word_vectors": self.word_vector_file} if self.word_vector_file else {})

    @property
    def teacher_folder(self) -> Path | None:
        return Path(self.teacher) if self.teacher else None

    @property
    def word_vector_file(self) -> Path | None:
        return None if self.word_vectors in WORD_VECTOR_SOURCES else typed_path(self.word_vectors)

    @property
    def complex_rule(self) -> ComplexRule:
        return ComplexRule(self.window, self.max_dim, merge_repeats=self.word_vectors != "contextual")

    @property
    def uses_encoder(self) -> bool:
        return self.word_vectors in ("auto", "encoder", "contextual")

    @property
    def tunes_on_validation(self) -> bool:
        return self.patience > 0


class CscnSettings(ScnSettings, frozen=True, kw_only=True):
    eta: (
        Annotated[float, Meta(ge=0, description="η, the weight of the contrast. Unset, validation picks from a grid.")]
        | None
    ) = None
    temperature: Annotated[float, Meta(ge=0.01, description="The contrast's temperature at the start.")] = 0.07
    contrast_epochs: Annotated[
        int, Meta(ge=0, description="Above 0, the losses are separate: this many epochs of contrast, then the labels.")
    ] = 0
    joint_width: Annotated[int, Meta(ge=2, le=2048, description="The size of the space the branches share.")] = 128
    mix: Annotated[
        Literal["mean", "product", "transformer"],
        Meta(description="Average the branches' probabilities, or their logits, or use the transformer alone."),
    ] = "mean"
    pooling: Annotated[Literal["auto", "mean", "cls"], Meta(description="How token states become one vector.")] = "auto"
    tuned_layers: Annotated[
        int, Meta(ge=-1, description="How many of the encoder's top layers train: 0 freezes it, -1 trains all of it.")
    ] = -1
    encoder_learning_rate: Annotated[float, Meta(gt=0, description="Adam's step size inside the encoder.")] = 1e-4
    mixed_precision: Annotated[bool, Meta(description="Tune the encoder in bfloat16 where the device has it.")] = True
    devices: Annotated[int, Meta(ge=1, le=64, description="How many GPUs share each batch of a tuned encoder.")] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher:
            raise ValueError("Only the model scn takes a teacher.")
        if self.network == "linear" or (self.network == "matching" and self.tuned_layers):
            raise ValueError("Only scn has the network linear, and the network matching needs tuned_layers = 0.")
        if self.devices > 1 and (self.tuned_layers == 0 or self.word_vectors == "contextual"):
            raise ValueError("Several devices need tuned_layers other than 0, and word_vectors other than contextual.")

    @property
    def processes(self) -> int:
        return self.devices

    @property
    def uses_encoder(self) -> bool:
        return True

    @property
    def quantizes(self) -> bool:
        return self.quantize and self.tuned_layers == 0

    @property
    def cheap_to_refit(self) -> bool:
        return self.tuned_layers == 0

    @property
    def tunes_on_validation(self) -> bool:
        return self.patience > 0 or self.eta is None
