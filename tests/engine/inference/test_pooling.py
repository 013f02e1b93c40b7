from types import SimpleNamespace

import numpy as np

from topotext.engine.inference.pooling import PartPooling
from topotext.engine.mail.parts import Part
from topotext.engine.records.models import ModelOutput
from topotext.engine.scoring.policy import NeighbourIndex

REQUEST, PHRASE = [1, 0, 0], [0, 1, 0]
VECTORS = {"request": REQUEST, "note": [0, 0.8, 0.6], "foreign": [0, 0.28, 0.96]}


def predict(texts):
    vectors = np.float32([VECTORS.get(text, PHRASE) for text in texts])
    nothing = np.zeros(len(texts), bool)
    return ModelOutput(np.full((len(texts), 2), 0.5), vectors, nothing, nothing, {})


def test_a_quotation_makes_a_cover_note_familiar_but_not_a_request_on_an_unknown_subject():
    index = NeighbourIndex(np.arange(5), np.float32([REQUEST] * 5))
    texts = [[Part(own), Part("request", 0.06)] for own in ("note", "foreign")]
    output, _ = PartPooling(SimpleNamespace(predict=predict), index, multi_label=False).predict(texts)
    assert index.familiarity(output.vectors, output.unknown).tolist() == [1, 0]
