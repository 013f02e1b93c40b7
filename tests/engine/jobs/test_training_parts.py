import numpy as np

from topotext.engine.jobs.training_parts import training_parts
from topotext.engine.mail.phrases import phrases
from topotext.engine.mail.preparation import Preparation

AXES = ["refund", "parcel", "yours"]


def encode(texts):
    """A direction for each subject, and one for all cover notes and listed phrases, with a little noise."""
    axes = np.array([[word in text for word in AXES] for text in texts], np.float32)
    axes[:, 2] += ~axes.any(1)
    return np.c_[axes, np.random.default_rng(len(texts)).normal(0, 0.03, (len(texts), 8))]


def test_a_ticket_trains_on_the_part_that_goes_with_its_label():
    def reply(own, quoted):
        return f"{own}\n\nAnn wrote:\n> {quoted}"

    texts = [f"{subject} number {number}" for number in range(3) for subject in AXES[:2]]
    texts += [reply("surely yours, mate", "refund me"), reply("parcel lost", "refund sent")]
    parts, labels = list(map(Preparation(enabled=True).parts, texts)), [(AXES[at % 2],) for at in range(len(texts))]
    assert training_parts(parts, labels, encode) == [*texts[:-2], "refund me", "parcel lost"]


def test_own_words_that_are_a_courtesy_are_trained_on_where_that_is_the_label():
    def encode_varied(texts):
        """Some listed phrases are unlike the rest, so that a plain courtesy is well within their range."""
        vectors = encode(texts)
        vectors[::10, 3:] *= 100 if texts == phrases() else 1
        return vectors

    texts = [f"{subject} number {number}" for number in range(3) for subject in AXES[:2]]
    thanks = [f"{word}, mate" for word in ("splendid", "marvellous", "superb", "brilliant")]
    texts += [f"{own}\n\nAnn wrote:\n> {AXES[at % 2]} sent" for at, own in enumerate(thanks)]
    labels = [(AXES[at % 2],) for at in range(6)] + [("thanks",)] * 4
    assert training_parts(list(map(Preparation(enabled=True).parts, texts)), labels, encode_varied)[6:] == thanks
