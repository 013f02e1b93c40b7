"""What reviewing a run finds."""

from typing import Literal

from msgspec import Struct

from topotext.engine.records.datasets import Origin, Row
from topotext.engine.records.scores import ScoredBy

ThresholdSetting = Literal["min_confidence", "min_familiarity"]
Verdict = Literal["better", "worse", "too few rows to tell"]


class Case(Struct, frozen=True):
    """One text, with a prediction for it."""

    row: Row
    guess: tuple[str, ...]
    confidence: float
    """The probability that the guess is right."""
    likeliest: dict[str, float]
    """The few most probable labels and the row's own, most probable first."""


class Suspect(Case, frozen=True):
    doubt: float
    """The leave-one-out probability that the row's label is wrong; with several, that of the worst."""


class Suspects(Struct, frozen=True):
    cases: list[Suspect]
    """The most likely to be wrong first."""
    checked: int
    labelled: int
    """The rows that were open to checking. A very large run keeps vectors for only some of them."""


class Suggestion(Case, frozen=True):
    stands_for: int
    """How many unlabelled texts, itself included, are more similar to it than to any labelled or earlier one."""


class Suggestions(Struct, frozen=True):
    cases: list[Suggestion]
    """Most worth labelling first."""
    unlabelled: int


class ConfusedPair(Struct, frozen=True):
    """A cell of the confusion matrix, off its diagonal."""

    truth: str
    guess: str
    count: int
    share: float
    """Of the true label's texts."""


class ReliabilityBin(Struct, frozen=True):
    """The predictions whose confidence lies in one tenth."""

    confidence: float
    accuracy: float
    rows: int


class ThresholdResult(Struct, frozen=True, kw_only=True):
    """What abstaining below one threshold does by itself."""

    setting: ThresholdSetting
    value: float
    current: bool
    coverage: float
    accuracy: float | None
    """Of the texts that are still answered."""
    caught: int
    """Mistakes that are abstained on."""
    lost: int
    """Right answers that are abstained on."""


class PolicyPart(Struct, frozen=True, kw_only=True):
    """A precision target, or else a rule."""

    precision: float | None = None
    label: str = ""
    phrase: str = ""
    in_run: bool
    kept: bool
    """Whether the next training on the run's data will have it."""
    out_of_reach: bool = False
    shown: bool | None = None
    """False for an aim, and None where the run has no thresholds for this target."""


class PairedAccuracy(Struct, frozen=True, kw_only=True):
    """Two runs on the texts that both held out, against the later run's labels. Texts of a new label are left out."""

    scored_by: ScoredBy
    rests_on: dict[Origin, int] = {}
    rows: int
    before: float
    after: float
    fixed: int
    broken: int
    broken_by_new_labels: int
    """Those of `broken` that are now given a new label. Their own label may be the one that is out of date."""
    verdict: Verdict


class NewLabel(Struct, frozen=True, kw_only=True):
    """How a run does on a label that the run before it lacked."""

    label: str
    held_out: int
    found: int
    """Of its `held_out` texts."""
    unlabelled: int
    predicted: int
    """How many of the `unlabelled` texts are given it."""


class RunComparison(Struct, frozen=True, kw_only=True):
    paired: PairedAccuracy | None
    """None where the two runs held out no text in common."""
    merged: bool
    """Whether labels were merged between the two, and so count as one in both."""
    new_labels: list[NewLabel]


class ChangedAnswer(Struct, frozen=True):
    """A row that just one of two runs gets right."""

    row: int
    id: str | None
    text: str
    labels: list[str]
    before: list[str]
    after: list[str]


class LabelChange(Struct, frozen=True):
    """Among the rows that have one label."""

    rows: int
    before: float
    after: float
    """The recall of the old run, and of the new."""
    fixed: int
    broken: int


class PairedRuns(Struct, frozen=True, kw_only=True):
    """A new run beside an old one, on the labelled rows that neither trained on."""

    verdict: Verdict
    p_value: float
    rows: int
    before: float | None
    after: float | None
    """The accuracy of the old run, and of the new."""
    fixed: int
    broken: int
    fixed_texts: list[ChangedAnswer]
    broken_texts: list[ChangedAnswer]
    per_label: dict[str, LabelChange]
    """The largest loss first."""
    rests_on: dict[Origin, int] = {}
    lost_labels: list[str] = []
    new_labels: list[str] = []
    left_out: int = 0
    """Labelled rows that either run trained on."""
    unlabelled: int = 0
    unlabelled_changed: float | None = None
    """The share of the `unlabelled` texts, which may be a sample, that the two answer differently."""
    notices: list[str] = []
    changed: float | None = None
    """The share of all the data's texts that the two answer differently, estimated where there are very many."""
    loss_ruled_out: bool = False
    """Whether the rows show that the new run has lost less than 5 points."""
    labels_needed: int = 0
    """About how many more labelled rows would show that, where the check lacks only them."""
    failures: list[str] = []
    """Why the new run is not shown to be safe. The check passes where there is none."""
