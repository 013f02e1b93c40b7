"""The settings of the matching network. The defaults are what a stored run without the setting meant."""

from typing import Annotated, Literal

from msgspec import Meta

from topotext.engine.models.complex_settings import ComplexSettings


class MatchingSettings(ComplexSettings, frozen=True, kw_only=True):
    epochs: Annotated[int, Meta(ge=0, description="The steps in which the kernels' weights are learned.")] = 100
    components: Annotated[int, Meta(ge=4, le=256, description="The principal components kept of a word's state.")] = 112
    label_names: Annotated[int, Meta(ge=0, le=100, description="Above 0, each label's name is a training text.")] = 0
    self_training: Annotated[int, Meta(ge=0, description="The most unlabelled texts to label and then learn from.")] = 0
    balance: Annotated[bool, Meta(description="Weigh a rare label's texts more.")] = False
    attention: Annotated[
        bool, Meta(description="Weigh sentences and words by what they say of the labels, and read long texts whole.")
    ] = False
    mix: Annotated[
        Literal["product", "transformer"], Meta(description="Add the branches' logits, or use the transformer alone.")
    ] = "product"
    pooling: Annotated[Literal["auto", "mean", "cls"], Meta(description="How token states become one vector.")] = "auto"

    def __post_init__(self) -> None:
        if self.word_vectors not in ("auto", "encoder"):
            raise ValueError(f"The {self.network} network takes its word vectors from the encoder.")

    @property
    def unused(self) -> set[str]:
        return super().unused | (
            {"word_vectors"} if self.has_transformer else {"attention", "mix", "pooling", "quantize"}
        )

    @property
    def learns_from_names(self) -> bool:
        return True
