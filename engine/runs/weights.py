"""A run's safetensors files: the model with its policy, and its predictions for the run's own rows."""

from dataclasses import dataclass, fields
from typing import Any, Self

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from xxhash import xxh3_64

from topotext.engine.files import replacing
from topotext.engine.mail.preparation import Preparation
from topotext.engine.migrations.runs import checksum_of, held_out_of
from topotext.engine.records.models import State
from topotext.engine.runs.folder import ANSWERS, HELD_OUT, WEIGHTS, Run
from topotext.engine.scoring.policy import NeighbourIndex, Policy

_MODEL = "model."
_ENOUGH_TEST_ROWS = 300


@dataclass(frozen=True)
class Answers:
    """The model's predictions for the run's own rows, for scoring and review without the model."""

    rows: np.ndarray
    """Positions in `Run.rows()`. Every scored row is here, and a bounded number of training and unlabelled ones."""
    probabilities: np.ndarray
    """Calibrated, [rows, labels]."""
    held_out: np.ndarray
    """True where the model that gave the probabilities had not trained on the row's label."""
    familiarity: np.ndarray
    vectors: np.ndarray
    """The saved model's, float16."""

    def where(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class HeldOut:
    """How the model answers usual texts that it has not trained on. It holds no text, and no vector of one."""

    confidence: np.ndarray
    familiarity: np.ndarray
    label_counts: np.ndarray
    """For each label, how many of the texts have it as their best guess."""
    likeliest: np.ndarray | None
    """Each text's likeliest label, for labels' own thresholds."""


def write_model(run: Run, state: State, policy: Policy, index: NeighbourIndex) -> None:
    """One file, so that a reader never finds new weights with an old policy."""
    arrays = {_MODEL + name: array for name, array in state.arrays.items()}
    arrays |= {"values": _packed(state.values), "policy": _packed(policy)}
    if index.names is not None:
        arrays |= {"memory.names": index.names, "memory.name_offset": np.array([index.name_offset], np.float64)}
    _write(run, WEIGHTS, arrays | {"memory.rows": index.rows, "memory.vectors": index.vectors.astype(np.float16)})


def read_model(run: Run) -> tuple[State, Policy, NeighbourIndex]:
    arrays = _read(run, WEIGHTS)
    own = {name.removeprefix(_MODEL): array for name, array in arrays.items() if name.startswith(_MODEL)}
    state = State(own, _unpacked(run, arrays, "values", dict))
    names, [offset] = arrays.get("memory.names"), arrays.get("memory.name_offset", [0.0])
    return (
        state,
        _unpacked(run, arrays, "policy", Policy),
        NeighbourIndex(arrays["memory.rows"], arrays["memory.vectors"], names, float(offset)),
    )


def write_policy(run: Run, policy: Policy) -> None:
    _write(run, WEIGHTS, _read(run, WEIGHTS) | {"policy": _packed(policy)})


def write_encoder_reference(run: Run, reference: dict[str, Any]) -> None:
    arrays = _read(run, WEIGHTS)
    _write(run, WEIGHTS, arrays | {"values": _packed(_unpacked(run, arrays, "values", dict) | {"encoder": reference})})


def weights_hash(run: Run) -> str:
    """Eight digits that tell one model and policy from another."""
    return _checksum(_read(run, WEIGHTS))[:8]


def read_policy(run: Run) -> Policy:
    return _unpacked(run, _read(run, WEIGHTS, "policy"), "policy", Policy)


def read_encoder_reference(run: Run) -> dict[str, Any] | None:
    return _unpacked(run, _read(run, WEIGHTS, "values"), "values", dict).get("encoder")


def read_preparation(run: Run) -> Preparation:
    return Preparation.stored_in(_unpacked(run, _read(run, WEIGHTS, "values"), "values", dict))


def write_answers(run: Run, answers: Answers) -> None:
    _write(run, ANSWERS, vars(answers))


def read_answers(run: Run) -> Answers | None:
    """None for a run that has not finished, or was exported without its texts."""
    return Answers(**_read(run, ANSWERS)) if run.file(ANSWERS).exists() else None


def write_held_out(run: Run, held_out: HeldOut) -> None:
    _write(run, HELD_OUT, {name: array for name, array in vars(held_out).items() if array is not None})


def read_held_out(run: Run) -> HeldOut | None:
    """An export's stored summary, or else one made from the run's answers. None where the run has neither."""
    if run.file(HELD_OUT).exists():
        return HeldOut(**held_out_of(_read(run, HELD_OUT)))
    if (answers := read_answers(run)) is None:
        return None
    rows, labels, policy = run.rows(), set(run.manifest().labels), read_policy(run)
    own = [rows[at] for at in answers.rows]
    # A test row can carry a label that the run never learned, and such a text is not a usual one.
    usual = answers.held_out & np.array([labels.issuperset(row.labels or ()) for row in own], bool)
    # Only the test split is new to the saved model in every way, so it is preferred where it is large enough.
    tested = usual & np.array([row.split == "test" for row in own], bool)
    answers = answers.where(tested if tested.sum() >= _ENOUGH_TEST_ROWS else usual)
    probabilities = answers.probabilities
    counts = policy.chosen(probabilities).sum(0)
    return HeldOut(policy.confidence(probabilities), answers.familiarity, counts, probabilities.argmax(1))


def _packed(value: Any) -> np.ndarray:
    return np.frombuffer(msgspec.json.encode(value), np.uint8)


def _unpacked(run: Run, arrays: dict[str, np.ndarray], name: str, kind: type) -> Any:
    try:
        return msgspec.json.decode(arrays[name].tobytes(), type=kind)
    except (KeyError, ValueError) as error:
        raise run.damaged(WEIGHTS, error) from None


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    digest = xxh3_64()
    for name in sorted(arrays):
        digest.update(arrays[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _write(run: Run, name: str, arrays: dict[str, np.ndarray]) -> None:
    arrays = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    with replacing(run.file(name)) as draft:
        draft.touch()
        mode = draft.stat().st_mode
        save_file(arrays, draft, {"checksum": _checksum(arrays)})
        draft.chmod(mode)  # safetensors makes its files private, which a server run by another user could not read.


def _read(run: Run, name: str, only: str | None = None) -> dict[str, np.ndarray]:
    try:
        with safe_open(run.file(name), "np") as file:
            arrays = {key: file.get_tensor(key) for key in ([only] if only else file.keys())}
            stored = None if only else checksum_of(file.metadata())
    except SafetensorError as error:
        raise run.damaged(name, error) from None
    if stored and stored != _checksum(arrays):
        raise run.damaged(name, "its content does not match its checksum")
    return arrays
