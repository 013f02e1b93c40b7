"""A map of a dataset's texts in an encoder's space, or of a run's in its model's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import xxhash
from msgspec.structs import replace

from topotext.engine.encoders.cache import VectorCache
from topotext.engine.encoders.encoder import Encoder
from topotext.engine.errors import InputError
from topotext.engine.inference.advice import encoder_advice
from topotext.engine.labelling import groups
from topotext.engine.labelling.editing import load_all_rows
from topotext.engine.mail.preparation import Preparation
from topotext.engine.models.sparse_rows import unit_rows
from topotext.engine.records.datasets import Row
from topotext.engine.records.events import Report
from topotext.engine.records.maps import Placed, TextMap
from topotext.engine.records.predictions import Prediction
from topotext.engine.runs import weights
from topotext.engine.runs.folder import Run
from topotext.engine.scoring.router import Router
from topotext.engine.settings import Settings
from topotext.engine.topology import tsne
from topotext.engine.topology.vocabulary import check_language

MOST_TEXTS = 20_000
_MOST_CHARACTERS = 50_000_000
_LEAST_CHARACTERS_A_ROW = 250
_LAYOUTS = b"t-SNE 1"


@dataclass(frozen=True)
class Mapped:
    """A map, and what it takes to put another text on it."""

    map: TextMap
    vectors: np.ndarray
    """Of length 1, for each different text."""
    firsts: np.ndarray
    """For each of those, its first row on the map."""
    embed: Callable[[str], tuple[np.ndarray, Prediction | None]]

    def place(self, text: str) -> Placed:
        """Of a text that is not blank."""
        vector, prediction = self.embed(text)
        similarities = self.vectors @ unit_rows(vector[None].astype(np.float32))[0]
        (x, y), nearest = tsne.place(similarities, np.array(self.map.points)[self.firsts])
        placed = Placed(text, (float(x), float(y)), self.firsts[nearest].tolist(), similarities[nearest].tolist())
        return replace(placed, guess=prediction.guess, confidence=prediction.confidence) if prediction else placed


def map_data(settings: Settings, report: Report | None = None) -> Mapped:
    """It encodes the texts that grouping would, so that either finds them cached after the other."""
    check_language(settings.language)
    dataset = load_all_rows(settings, report)
    copies = _sample(dataset.rows)
    wholes = [dataset.rows[indices[0]].text for indices in copies]
    size = groups.sample_size(wholes, MOST_TEXTS, groups.MOST_ENCODED_CHARACTERS)
    preparation = Preparation.fit(dataset.rows, len(dataset.text_column) > 1, settings.prepare)
    encoder = Encoder.open(settings, "cpu", report)
    texts, vectors = groups.pooled_vectors(list(map(preparation.parts, wholes[:size])), encoder, report)
    uncached = cache(lambda: Encoder.reopen(encoder.reference, "cpu"))

    def embed(text: str) -> tuple[np.ndarray, None]:
        return groups.pooled_vectors([preparation.parts(text)], uncached(), None)[1][0], None

    about = {
        "name": dataset.name,
        "space": settings.encoder,
        "total": sum(bool(row.text.strip()) for row in dataset.rows),
        "source": dataset.source,
        "multi_label": dataset.multi_label,
        "notices": encoder_advice(encoder, texts),
    }
    return Mapped(*_laid_out(dataset.rows, copies[:size], texts, vectors, settings.language, report, about), embed)


def map_run(run: Run, report: Report | None = None) -> Mapped:
    """From the answers that the run has stored. Its model is loaded only to place a new text."""
    manifest, settings, answers, split = run.manifest(), run.settings(), weights.read_answers(run), run.rows()
    if not run.has_rows:
        raise InputError("No texts to map", f"{manifest.name} was saved without its texts.", "Map the original.")
    if answers is None:
        raise run.not_ready("Nothing to map", otherwise="map its data")
    if len(answers.rows) and not 0 <= answers.rows.min() <= answers.rows.max() < len(split):
        raise run.damaged("The answers", "they are of other rows")
    answers = answers.where(np.argsort(answers.rows))
    rows = [split[at] for at in answers.rows.tolist()]
    copies = _sample(rows)
    firsts, preparation = [indices[0] for indices in copies], weights.read_preparation(run)
    kept = answers.where(np.array(shown := sorted(index for indices in copies for index in indices)))
    router = Router(weights.read_policy(run), manifest.labels)
    routes = router([rows[at].text for at in shown], kept.probabilities, kept.familiarity)

    @cache
    def predictor() -> Any:
        from topotext.engine.inference.predictor import Predictor

        return Predictor.load(run, "cpu")

    def embed(text: str) -> tuple[np.ndarray, Prediction]:
        [(_, output)] = predictor().outputs([text])
        return output.vectors[0], predictor().predictions([text], output)[0]

    about = {
        "name": manifest.name,
        "space": "the model",
        "total": len(split),
        "source": settings.data or "",
        "multi_label": manifest.multi_label,
        "created": manifest.created,
        "guesses": [tuple(route.labels) for route in routes],
        "confidence": [float(route.confidence) for route in routes],
        "held_out": kept.held_out.astype(bool).tolist(),
    }
    texts = [preparation.main_text(rows[at].text) for at in firsts]
    return Mapped(*_laid_out(rows, copies, texts, answers.vectors[firsts], settings.language, report, about), embed)


def _sample(rows: Sequence[Row]) -> list[list[int]]:
    """For each text to be mapped, the indices of its copies."""
    copies = groups.distinct_texts(rows)[:MOST_TEXTS]
    if len(copies) < groups.FEWEST_TEXTS:
        cause = f"A map needs at least {groups.FEWEST_TEXTS} different texts, and these rows have {len(copies)}."
        raise InputError("Too few texts to map", cause, "Add more texts.")
    sizes = np.cumsum([len(each) * max(len(rows[each[0]].text), _LEAST_CHARACTERS_A_ROW) for each in copies])
    return copies[: max(groups.FEWEST_TEXTS, int(np.searchsorted(sizes, _MOST_CHARACTERS)))]


def _laid_out(
    rows: Sequence[Row],
    copies: list[list[int]],
    texts: Sequence[str],
    vectors: np.ndarray,
    language: str,
    report: Report | None,
    about: dict[str, Any],
) -> tuple[TextMap, np.ndarray, np.ndarray]:
    """`texts` and `vectors` go with `copies`. The map keeps the order of `rows`."""
    vectors = unit_rows(vectors.astype(np.float32))
    points = _points(vectors, report)
    grouping, group = groups.Grouping(texts, vectors, language=language), np.zeros(len(copies), int)
    for number, members in enumerate(grouping.members):
        group[members] = number
    shown, text = np.array(sorted((index, at) for at, indices in enumerate(copies) for index in indices)).T
    text_map = TextMap(
        rows=[rows[index] for index in shown.tolist()],
        points=points[text].astype(float).round(5).tolist(),
        groups=group[text].tolist(),
        words=list(map(grouping.words, range(len(grouping.members)))),
        **about,
    )
    return text_map, vectors, np.unique(text, return_index=True)[1]


def _points(vectors: np.ndarray, report: Report | None) -> np.ndarray:
    """The same vectors are laid out once."""
    layouts, key = VectorCache(_LAYOUTS), xxhash.xxh3_128_hexdigest(vectors.tobytes())
    if (points := layouts.get([key]).get(key)) is None:
        points = tsne.in_unit_square(tsne.lay_out(vectors, report=report)).astype(np.float32)
        layouts.put({key: points})
    return points.reshape(-1, 2)
