"""The settings that the models of a corpus graph, TextGCN and GOWTopGCN, have in common."""

from typing import Annotated

from msgspec import Meta

from topotext.engine.settings import Settings


class CorpusSettings(Settings, frozen=True, kw_only=True):
    min_texts: Annotated[int, Meta(ge=1, description="A large vocabulary drops words of fewer texts than this.")] = 2
    max_words: Annotated[int, Meta(ge=1, description="The vocabulary keeps this many of the commonest words.")] = 50_000
    opening_weight: Annotated[float, Meta(ge=1, description="How many times each of the first ten words counts.")] = 4.0
    damped_counts: Annotated[bool, Meta(description="Weigh a word by 1 + ln(count) in place of its count.")] = True
    supervised_weights: Annotated[
        bool, Meta(description="Also weigh a word by how much it says about the training labels.")
    ] = False
    unit_length: Annotated[bool, Meta(description="Scale each document's TF-IDF weights to a length of 1.")] = True
    transductive: Annotated[
        bool, Meta(description="Put the validation and test texts in the graph, with their labels hidden.")
    ] = False
    dropout: Annotated[float, Meta(ge=0, lt=1, description="The share of each state dropped in training.")] = 0.5
    label_smoothing: Annotated[
        float, Meta(ge=0, lt=1, description="The share of a text's one label that is spread over all the labels.")
    ] = 0.0
    decay: Annotated[bool, Meta(description="Lower the learning rate to zero over the epochs.")] = True
    balance: Annotated[bool, Meta(description="Weigh each label by the root of its inverse frequency.")] = True
    patience: Annotated[
        int, Meta(ge=0, description="A stage stops after this many epochs with no better validation loss; 0 never.")
    ] = 0

    def __post_init__(self) -> None:
        if self.language != "english":  # Spares the usual run the import.
            from topotext.engine.topology.vocabulary import languages

            if self.language not in languages():
                raise ValueError(f"language cannot be {self.language!r}. Choose from {', '.join(languages())}.")

    @property
    def has_corpus_graph(self) -> bool:
        return True

    @property
    def cheap_to_refit(self) -> bool:
        return not self.transductive

    @property
    def tunes_on_validation(self) -> bool:
        return self.patience > 0
