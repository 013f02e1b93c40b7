"""The settings of the networks that learn from a teacher."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from topotext.engine.models.complex_settings import ComplexSettings


class StudentSettings(ComplexSettings, frozen=True, kw_only=True):
    teacher: (
        Annotated[str, Meta(description="The folder of a run whose answers to learn. `topotext distill` sets it.")]
        | None
    ) = None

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
