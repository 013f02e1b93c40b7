"""What those who call a model need to know of it. It names no file and quotes no text."""

from pathlib import PureWindowsPath

from msgspec import Struct

from topotext.engine.records.scores import Scores
from topotext.engine.runs.folder import Run
from topotext.engine.runs.weights import read_encoder_reference
from topotext.engine.scoring.policy import Policy


class EncoderDescription(Struct, frozen=True):
    name: str
    revision: str
    max_tokens: int


class ModelDescription(Struct, frozen=True, kw_only=True):
    name: str
    created: float
    model: str
    preset: str
    network: str
    data: str
    labels: tuple[str, ...]
    multi_label: bool
    id_column: str | None
    counts: dict[str, int]
    scores: Scores | None
    """On the test split or out of fold, or else on the validation split."""
    min_confidence: float
    min_familiarity: float
    encoder: EncoderDescription | None


def describe_model(run: Run, policy: Policy) -> ModelDescription:
    manifest, metrics, encoder = run.manifest(), run.metrics(), None
    if reference := read_encoder_reference(run):
        name = reference["name"]
        if (path := PureWindowsPath(name)).anchor:  # A local folder. This class understands both kinds of slash.
            name = path.name
        encoder = EncoderDescription(name, reference["revision"], reference["max_tokens"])
    shared = ("name", "created", "model", "preset", "network", "data", "labels", "multi_label", "counts")
    return ModelDescription(
        **{field: getattr(manifest, field) for field in shared},
        id_column=manifest.id_column or run.settings().id_column,
        scores=metrics.scores if metrics else None,
        min_confidence=policy.min_confidence,
        min_familiarity=policy.min_familiarity,
        encoder=encoder,
    )
