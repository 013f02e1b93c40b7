"""The map's worker, in this process and with an encoder that counts words."""

import zlib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

from topotext.engine.errors import TopotextError
from topotext.engine.labelling import text_map
from topotext.engine.presets import resolve
from topotext.engine.runs.folder import Run


def count_words(texts, report=None):
    vectors = np.full((len(texts), 128), 0.01, np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        np.add.at(vector, [zlib.crc32(word.encode()) % 128 for word in text.split() if len(word) > 3], 1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


async def follow_word_map(request, typed, changed):
    encoder = SimpleNamespace(encode=count_words, reference=None)
    opener = SimpleNamespace(open=lambda *_: encoder, reopen=lambda *_: encoder)
    patch = mock.patch.multiple(text_map, Encoder=opener, encoder_advice=lambda *_: [])
    with patch:
        mapped = (
            text_map.map_run(Run(Path(request.run))) if request.run else text_map.map_data(resolve(request.settings))
        )
    yield mapped.map
    while await changed.wait():
        changed.clear()
        if typed().strip():
            try:
                with patch:
                    placed = mapped.place(typed())
            except TopotextError as error:
                placed = error
            yield placed
