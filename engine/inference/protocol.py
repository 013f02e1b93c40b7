"""What every model does to answer, and the further things that only some do."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np

from topotext.engine.records.complexes import Piece
from topotext.engine.records.explanations import CorpusEdgeKind, Explanation, Neighbour, TokenAttention
from topotext.engine.records.layers import Layers
from topotext.engine.records.models import ModelOutput, State, Task
from topotext.engine.records.topics import Topic

if TYPE_CHECKING:
    from topotext.engine.encoders.encoder import Encoder


class Model(Protocol):
    """Answering changes nothing in a model, so threads can share one."""

    @classmethod
    def restore(cls, state: State, settings: Any, task: Task, device: str, encoder_folder: Path | None) -> Self:
        """The model that gave `state`. `encoder_folder` is an exported run's own copy of its encoder."""

    def predict(self, texts: Sequence[str]) -> ModelOutput:
        """Answer one or more texts, none of them blank."""

    def explain(self, text: str, off: Sequence[Piece] = ()) -> Explanation:
        """The text's complex, with the attention or corpus view that the model has. `off` holds no words."""


@runtime_checkable
class UsesComplex(Protocol):
    """A model in which an edge or a triangle can be switched off."""

    def predict_without(self, text: str, removals: Sequence[Sequence[Piece]]) -> ModelOutput:
        """Answer the text once for each set of edges and triangles taken from its complex."""


@runtime_checkable
class HasVectors(Protocol):
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """`ModelOutput.vectors`, for less than a prediction costs."""


@runtime_checkable
class HasMatches(HasVectors, Protocol):
    def add_matches(self, explanation: Explanation, text: str, labelled: Sequence[Neighbour]) -> None:
        """Give each word and edge of the explained `text` its closest counterpart among these labelled texts."""


@runtime_checkable
class UsesEncoder(Protocol):
    @property
    def encoder(self) -> "Encoder | None": ...


@runtime_checkable
class HasTokenAttention(Protocol):
    def token_attention(self, text: str) -> TokenAttention | None: ...


@runtime_checkable
class PassesMessages(Protocol):
    def layers(self, text: str, off: Sequence[Piece] = ()) -> Layers | None:
        """What each word and edge receives in each layer. None where the settings leave the complex out."""


@runtime_checkable
class HasTwoViews(Protocol):
    def two_views(self, texts: Sequence[str], off: Sequence[Piece] = ()) -> tuple[np.ndarray, np.ndarray] | None:
        """The complex's and the transformer's vectors [texts, size] that the contrast aligns, if it has both."""


@runtime_checkable
class HasEdgeKinds(Protocol):
    def predict_without_kinds(self, text: str) -> tuple[list[CorpusEdgeKind], np.ndarray]:
        """The kinds of edge that reach the text, and its probabilities with them all and then without each."""


@runtime_checkable
class HasTopics(Protocol):
    def topics(self) -> list[Topic]: ...
