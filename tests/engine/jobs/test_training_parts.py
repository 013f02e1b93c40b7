import numpy as np

from topotext.engine.jobs.training_parts import training_parts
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
