"""The settings of the message-passing network. The defaults are what a stored run without the setting meant."""

from typing import Annotated, Literal

from msgspec import Meta

from topotext.engine.models.distilled.settings import StudentSettings


class ExtraSettings(StudentSettings, frozen=True, kw_only=True):
    """What goes beyond the paper. Each is off by default."""

    word_order: Annotated[bool, Meta(description="Incoming and outgoing edges have their own weights.")] = False
    edge_words: Annotated[bool, Meta(description="An edge also gets a message from its two words.")] = False
    word_evidence: Annotated[bool, Meta(description="Each training word has its own score for each label.")] = False
    evidence_learning_rate: Annotated[float, Meta(gt=0, description="The step size of the words' own scores.")] = 3.0
    text_budget: Annotated[
        int, Meta(ge=0, description="On large data, run fewer epochs so as to see about this many texts; 0 is no cap.")
    ] = 0
    min_batches: Annotated[int, Meta(ge=1, description="On small data, shrink batches to get this many an epoch.")] = 1
    decay: Annotated[bool, Meta(description="Lower the learning rate to zero over the epochs.")] = False
    self_training: Annotated[int, Meta(ge=0, description="The most unlabelled texts to label and then learn from.")] = 0
    balance: Annotated[bool, Meta(description="Weigh a rare label's texts more.")] = False


class ScnSettings(ExtraSettings, frozen=True, kw_only=True):
    width: Annotated[int, Meta(ge=2, le=2048, description="The size of a word's, edge's and triangle's state.")] = 128
    layers: Annotated[int, Meta(ge=1, le=16, description="Rounds of message passing.")] = 2
    update: Annotated[Literal["gru", "sum"], Meta(description="How a state is updated with its message.")] = "gru"
    joint_width: Annotated[
        int, Meta(ge=0, le=2048, description="The size of a linear layer before the class scores; 0 is none.")
    ] = 0
    initial_weights: Annotated[
        Literal["default", "scaled"],
        Meta(description="The simplicial branch's first weights: torch's, or scaled to learn in few, small steps."),
    ] = "default"
    patience: Annotated[
        int, Meta(ge=0, description="Stop after this many epochs with no better validation loss; 0 runs them all.")
    ] = 10
    batch_size: Annotated[int, Meta(ge=1, description="Texts in a step, and in the contrast.")] = 128
    learning_rate: Annotated[float, Meta(gt=0, description="Adam's step size.")] = 1e-4
    dropout: Annotated[float, Meta(ge=0, lt=1, description="The share of features dropped in training.")] = 0.5
    word_dropout: Annotated[bool, Meta(description="Dropout also falls on the first states of the words.")] = True

    @property
    def tunes_on_validation(self) -> bool:
        return self.patience > 0

    @property
    def passes_messages(self) -> bool:
        return True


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
        if self.devices > 1 and (self.tuned_layers == 0 or self.word_vectors == "contextual"):
            raise ValueError("Several devices need tuned_layers other than 0, and word_vectors other than contextual.")

    @property
    def processes(self) -> int:
        return self.devices

    @property
    def has_transformer(self) -> bool:
        return True

    @property
    def passes_messages(self) -> bool:
        return self.mix != "transformer"

    @property
    def has_two_views(self) -> bool:
        return self.mix != "transformer"

    @property
    def quantizes(self) -> bool:
        return self.quantize and self.tuned_layers == 0

    @property
    def cheap_to_refit(self) -> bool:
        return self.tuned_layers == 0

    @property
    def suits_apple_gpu(self) -> bool:
        return self.tuned_layers != 0

    @property
    def tunes_on_validation(self) -> bool:
        return self.patience > 0 or self.eta is None
