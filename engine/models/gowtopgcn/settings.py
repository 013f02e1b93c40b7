"""GOWTopGCN's settings. A stored run that lacks one takes its default, so the presets say what is now best."""

from typing import Annotated, Literal

from msgspec import Meta

from topotext.engine.models.corpus_settings import CorpusSettings


class GowtopgcnSettings(CorpusSettings, frozen=True, kw_only=True):
    topics: (
        Annotated[
            int, Meta(ge=0, le=1000, description="How many topics; 0 for none. Unset, the corpus's size decides.")
        ]
        | None
    ) = None
    guided_topics: Annotated[
        bool, Meta(description="Start the topics from a matrix factorisation, and model TF-IDF in place of counts.")
    ] = True
    topic_epochs: Annotated[int, Meta(ge=1, description="The most epochs of the topic model.")] = 10

    transformer: Annotated[bool, Meta(description="Use the encoder. Without it nothing is downloaded.")] = True
    width: Annotated[int, Meta(ge=2, le=2048, multiple_of=2, description="The size of features and states.")] = 128
    fusion: Annotated[
        Literal["frozen", "joint", "none"],
        Meta(description="Whether the words' fused features are frozen, learn with the GCN, or are left out of it."),
    ] = "frozen"
    word_contexts: Annotated[
        int, Meta(ge=0, description="Encode each word in at least this many sentences; 0 to encode it alone.")
    ] = 0
    word_embeddings: Annotated[bool, Meta(description="Give each word its own vector, learnt with the GCN.")] = False
    degree_scaling: Annotated[
        bool, Meta(description="Multiply each word's features by the root of its degree, by which Â divides them.")
    ] = False
    sequence_words: Annotated[
        int, Meta(ge=0, description="The BiLSTM reads this many of a text's words; 0 for no BiLSTM.")
    ] = 16
    feature_epochs: Annotated[int, Meta(ge=1, description="The most epochs of the fusion and the BiLSTM.")] = 2
    text_vector: Annotated[bool, Meta(description="Add the encoder's vector of the text to its features.")] = True
    opening_vector: Annotated[bool, Meta(description="Add the encoder's vector of its first sentence.")] = False

    graph: Annotated[bool, Meta(description="Pass messages. Without them each text has only its own features.")] = True
    pmi_window: Annotated[
        int, Meta(ge=0, le=100, description="Link words by PMI in a window of this many; 0 for adjacent words' cosine.")
    ] = 0
    min_adjacent: Annotated[int, Meta(ge=1, description="Link two words that occur together this many times.")] = 2
    word_edge_scale: Annotated[float, Meta(gt=0, description="It multiplies each edge between two words.")] = 1.0
    document_loop: Annotated[float, Meta(gt=0, description="The weight of a document's self loop.")] = 1.0
    word_loop_share: Annotated[
        float, Meta(ge=0, description="A word's or topic's self loop weighs 1, plus this times its other edges.")
    ] = 0.0

    layers: Annotated[int, Meta(ge=1, le=8, description="How many graph convolutions.")] = 2
    initial_weights: Annotated[
        Literal["default", "scaled"],
        Meta(description="`scaled` gives the BiLSTM a long memory, and the GCN small weights for large features."),
    ] = "default"
    word_dropout: Annotated[
        bool, Meta(description="Dropout falls on the words' and topics' messages, and not only on the documents'.")
    ] = True
    residual: Annotated[bool, Meta(description="Add each layer's input to its output.")] = True
    skip_messages: Annotated[bool, Meta(description="Add each layer's summed messages to its output.")] = False
    votes: Annotated[bool, Meta(description="Combine the GCN with a ridge classifier.")] = True
    stacking: Annotated[
        bool, Meta(description="The GCN corrects the ridge classifier's scores. Otherwise the two are averaged.")
    ] = True
    ridge_share: Annotated[float, Meta(gt=0, lt=1, description="The ridge classifier's weight in that average.")] = 0.5
    character_ngrams: Annotated[
        bool, Meta(description="The ridge classifier also uses runs of five characters within words.")
    ] = False
    ridge_balance: Annotated[
        float, Meta(ge=0, le=1, description="Divide each label's ridge score by this power of its relative frequency.")
    ] = 0.0
    landmarks: Annotated[
        int, Meta(ge=0, le=8192, description="The ridge classifier also uses similarity to this many training texts.")
    ] = 0
    learning_rate: Annotated[float, Meta(gt=0, description="The graph stage's learning rate.")] = 3e-3
    embedding_learning_rate: Annotated[
        float, Meta(gt=0, description="That of the words' own vectors, as it reaches a text over an average edge.")
    ] = 0.007
    full_batch: Annotated[
        bool, Meta(description="Train a transductive graph of up to 20,000 texts all at once, not in batches.")
    ] = True
    epochs: Annotated[int, Meta(ge=1, description="The most epochs of the graph stage.")] = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.topics == 1:
            raise ValueError("topics cannot be 1. Give 2 or more, or 0 for none.")
        if self.pmi_window == 1:
            raise ValueError("pmi_window cannot be 1. Give 2 or more, or 0 to link adjacent words by their cosine.")

    @property
    def uses_encoder(self) -> bool:
        return self.transformer

    @property
    def fuses_words(self) -> bool:
        """Whether anything needs the words' fused features."""
        return self.fusion != "none" or self.sequence_words > 0 or not self.pmi_window
