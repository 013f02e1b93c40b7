"""The settings of the networks that learn from a teacher."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from topotext.engine.models.complex_settings import ComplexSettings, Network
from topotext.engine.models.tuned.settings import BatchSize, EncoderLearningRate, MixedPrecision, TunedLayers
from topotext.engine.settings import Settings

Teacher = Annotated[str, Meta(description="The folder of a run whose answers to learn. `topotext distill` sets it.")]


class StudentSettings(ComplexSettings, frozen=True, kw_only=True):
    teacher: Teacher | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher and self.has_transformer:
            raise ValueError("Only the model scn takes a teacher.")
        if self.teacher and self.word_vectors == "contextual":
            raise ValueError("A run with a teacher keeps no transformer, so its word_vectors cannot be contextual.")

    @property
    def teacher_folder(self) -> Path | None:
        return Path(self.teacher) if self.teacher else None


class LinearSettings(StudentSettings, frozen=True, kw_only=True):
    @property
    def unused(self) -> set[str]:
        return super().unused | {"max_tokens", "quantize"}


class TransformerSettings(Settings, frozen=True, kw_only=True):
    network: Network = "transformer"
    teacher: Teacher | None = None
    layers: Annotated[int, Meta(ge=1, description="How many of the encoder's layers to keep, from the first.")] = 6
    tuned_layers: TunedLayers = -1
    epochs: Annotated[int, Meta(ge=1, description="The most passes over the texts.")] = 3
    batch_size: BatchSize = 32
    encoder_learning_rate: EncoderLearningRate = 3e-4
    mixed_precision: MixedPrecision = True

    def __post_init__(self) -> None:
        if not self.tuned_layers:
            raise ValueError("The transformer student needs tuned_layers other than 0.")

    @property
    def teacher_folder(self) -> Path | None:
        return Path(self.teacher) if self.teacher else None

    @property
    def unused(self) -> set[str]:
        return {"quantize"}

    @property
    def cheap_to_refit(self) -> bool:
        return False
