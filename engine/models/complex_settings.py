"""The settings that the networks of `cscn` and `scn` share. Each network adds its own, in its folder."""

from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.files import typed_path
from topotext.engine.records.complexes import ComplexRule
from topotext.engine.settings import Settings

Network = Annotated[str, Meta(description="Which of the model's networks to train.")]
_WORD_VECTOR_SOURCES = ("auto", "encoder", "scratch", "contextual")


class ComplexSettings(Settings, frozen=True, kw_only=True):
    network: Network = "message-passing"
    window: Annotated[int, Meta(ge=2, le=8, description="Tokens up to window − 1 apart are linked.")] = 2
    max_dim: Annotated[int, Meta(ge=0, le=2, description="0 keeps words only, 1 adds edges, 2 adds triangles.")] = 2
    word_vectors: Annotated[
        str,
        Meta(description="encoder, scratch, contextual, a GloVe or word2vec text file, or auto: encoder if at hand."),
    ] = "auto"
    label_names: Annotated[int, Meta(ge=0, le=100, description="Copies of each label's name to train on.")] = 0
    epochs: Annotated[int, Meta(ge=1, description="The most passes over the training texts.")] = 100

    def __post_init__(self) -> None:
        if self.word_vectors not in _WORD_VECTOR_SOURCES and not self.word_vectors.endswith((".txt", ".vec")):
            raise ValueError(f"word_vectors must be {', '.join(_WORD_VECTOR_SOURCES)}, or a .txt or .vec file.")

    def located(self) -> Self:
        located, file = super().located(), self.word_vector_file
        if file and not file.is_file():
            raise InputError("Word vectors not found", f"There is no file {file}.", "Check word_vectors.")
        return replace(located, word_vectors=str(file.resolve())) if file else located

    def local_paths(self) -> dict[str, Path]:
        return super().local_paths() | ({"word_vectors": self.word_vector_file} if self.word_vector_file else {})

    @property
    def has_transformer(self) -> bool:
        """Whether a transformer reads the text beside the complex, which is what C-SCN adds to SCN."""
        return self.model == "cscn"

    @property
    def word_vector_file(self) -> Path | None:
        return None if self.word_vectors in _WORD_VECTOR_SOURCES else typed_path(self.word_vectors)

    @property
    def complex_rule(self) -> ComplexRule:
        return ComplexRule(self.window, self.max_dim, merge_repeats=self.word_vectors != "contextual")

    @property
    def uses_encoder(self) -> bool:
        return self.has_transformer or self.word_vectors in ("auto", "encoder", "contextual")

    @property
    def tunes_on_validation(self) -> bool:
        return False
