"""The settings of the tuned network. Those that it inherits are its frozen member's."""

from typing import Annotated

from msgspec import Meta

from topotext.engine.models.matching.settings import MatchingSettings

TunedLayers = Annotated[int, Meta(ge=-1, description="How many of the encoder's top layers train; -1 is all of them.")]
BatchSize = Annotated[int, Meta(ge=1, description="Texts in a step of tuning.")]
EncoderLearningRate = Annotated[float, Meta(gt=0, description="Adam's largest step size inside the encoder.")]
MixedPrecision = Annotated[bool, Meta(description="Tune the encoder in bfloat16 where the device has it.")]


class TunedSettings(MatchingSettings, frozen=True, kw_only=True):
    tuned_layers: TunedLayers = -1
    min_tuning_rows: Annotated[int, Meta(ge=1, description="With fewer training rows, the encoder stays frozen.")] = 64
    rank: Annotated[int, Meta(ge=1, le=256, description="The rank of the change to each tuned weight matrix.")] = 16
    tuned_tokens: Annotated[int, Meta(ge=8, description="The tuned encoder reads this many tokens of a text.")] = 128
    batch_size: BatchSize = 16
    encoder_learning_rate: EncoderLearningRate = 1e-3
    eta: Annotated[float, Meta(ge=0, description="η, the weight of the contrast between the branches.")] = 0.3
    unlabelled_share: Annotated[
        float, Meta(ge=0, le=4, description="Unlabelled texts in a step of tuning, for each labelled one.")
    ] = 0.0
    mixed_precision: Annotated[
        bool, Meta(description="Tune the encoder in bfloat16 where the device has it, and otherwise in int8 on x86.")
    ] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.tuned_layers:
            raise ValueError("The tuned network needs tuned_layers other than 0. The matching network is frozen.")

    @property
    def tunes_once(self) -> bool:
        return True

    @property
    def has_two_views(self) -> bool:
        return self.mix != "transformer"
