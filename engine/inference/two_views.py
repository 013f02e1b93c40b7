"""Whether a text's complex finds that same text among the transformer's vectors of the run's other texts."""

import random
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from topotext.engine.inference.protocol import HasTwoViews
from topotext.engine.mail.preparation import Preparation
from topotext.engine.records.complexes import Piece
from topotext.engine.records.layers import Rival, TwoViews
from topotext.engine.runs.folder import Run
from topotext.engine.scoring.agreement import MOST_TEXTS, cosines
from topotext.engine.topology.tokens import clean_text

_SHOWN = 4
_MOST_CHARACTERS = 40_000
"""For the encoder to read, once, so that a run on long texts compares with fewer of them."""
_FEWEST_TEXTS = 16


class ViewComparison:
    def __init__(self, model: HasTwoViews, run: Run, preparation: Preparation) -> None:
        self._model, self._run, self._preparation = model, run, preparation

    def of(self, text: str, off: Sequence[Piece]) -> TwoViews | None:
        if (views := self._model.two_views([text], off)) is None:
            return None
        own = float(cosines(*views)[0, 0])
        texts, labels, vectors = self._others
        kept = [at for at, other in enumerate(texts) if other != text][: MOST_TEXTS - 1]
        if not kept:
            return TwoViews(own)
        to_others = cosines(views[0], vectors[kept])[0]
        nearest = [Rival(texts[kept[at]], labels[kept[at]], float(to_others[at])) for at in np.argsort(-to_others)]
        return TwoViews(
            own, 1 + int((to_others >= own).sum()), len(kept) + 1, float(to_others.mean()), nearest[:_SHOWN]
        )

    @cached_property
    def _others(self) -> tuple[list[str], list[tuple[str, ...]], np.ndarray]:
        """A fixed sample of the training and validation texts, with their labels and the transformer's vectors."""
        rows = [row for row in self._run.rows() if row.split in ("train", "validation") and row.text.strip()]
        chosen: dict[str, tuple[str, ...]] = {}
        for row in random.Random(0).sample(rows, min(len(rows), MOST_TEXTS)):
            if len(chosen) < _FEWEST_TEXTS or sum(map(len, chosen)) < _MOST_CHARACTERS:
                chosen[clean_text(self._preparation.main_text(row.text))] = row.labels or ()
        views = self._model.two_views(list(chosen)) if chosen else None
        return list(chosen), list(chosen.values()), views[1] if views else np.zeros(0)
