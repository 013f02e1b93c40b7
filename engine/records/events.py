"""What a training reports as it goes: one line each in the run's `events.jsonl`."""

import time
from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field

Report = Callable[[str, int, int, str], None]
"""Told a `Progress`: the task, how much is done, the total and their unit. It may raise to cancel."""


class _Event(Struct, frozen=True, kw_only=True, tag_field="event", tag=str.lower, gc=False):
    time: float = field(default_factory=time.time)


class Queued(_Event, frozen=True):
    """The worker holds the run and waits for its turn."""

    pid: int


class Started(_Event, frozen=True):
    device: str


class Progress(_Event, frozen=True):
    """Work with no curve, such as "download", "encode", "build" or "score"."""

    task: str
    done: int
    total: int
    unit: str = "texts"

    def continues(self, earlier: "Progress") -> bool:
        return (self.task, self.total) == (earlier.task, earlier.total)

    def seconds_left(self, began: "Progress") -> float | None:
        """At the pace since the task's first report. A total of 0 is not known."""
        done = self.done - began.done
        return (self.total - self.done) * (self.time - began.time) / done if self.total and done > 0 else None


class Stage(_Event, frozen=True):
    """A curve begins. The `Epoch` events up to the next stage belong to it."""

    name: str
    epochs: int
    patience: int
    """Epochs without a better validation loss before it stops; 0 runs them all."""
    fit: str = ""
    """Which of a run's several fits it is part of, such as "fold 2 of 4" or "final fit"."""
    chance: float | None = None
    """For a learning curve with one label a text, the accuracy of always guessing the commonest label."""
    followed_by: float = 0.0
    """An estimate of the run's work after this stage, in epochs of this stage."""


class Agreement(Struct, frozen=True):
    """Between the complex's and the transformer's vectors of some validation texts."""

    own: float
    """The mean cosine of a text's two vectors."""
    others: float
    """The mean cosine of one text's complex and another's transformer."""
    first: float
    """The share of texts whose complex is nearer to their own transformer vector than to any other text's."""
    texts: int


class Epoch(_Event, frozen=True):
    """One point of the curves. A value that is missing or not finite is None."""

    epoch: int
    """From 1."""
    loss: float | None
    losses: dict[str, float | None] = {}
    """The parts of the loss, such as "label" and "contrast"."""
    validation_loss: float | None = None
    accuracy: float | None = None
    """On validation; with several labels, micro-F1."""
    branches: dict[str, float] = {}
    """Each branch's own validation accuracy."""
    best_epoch: int = 0
    """The epoch whose weights would be kept."""
    stale: int = 0
    """Epochs since the validation loss last improved."""
    rate: float = 0.0
    """Texts a second."""
    seconds: float = 0.0
    memory: int = 0
    """The worker's resident bytes."""
    rows: int | None = None
    """On a learning curve, how many labelled texts the model has at this point. It has no training loss."""
    step: str = ""
    """On a learning curve, what was added once it had them all, such as "unlabelled texts"."""
    agreement: Agreement | None = None
    """For a network with a contrastive loss."""

    @property
    def loss_name(self) -> str:
        return "leave-one-out" if "leave-one-out" in self.losses else "train"


class Notice(_Event, frozen=True):
    """A plain-word remark, of a kind such as "not_finite", "one_label", "chance" or "overfit"."""

    kind: str
    message: str


class Saved(_Event, frozen=True):
    """The run folder has new weights that can be inspected."""

    fit: str = ""
    stage: str = ""
    epoch: int = 0
    """Of that stage, whose weights these are. It is 0 for weights that come from no epoch."""


class Ended(_Event, frozen=True):
    status: Literal["finished", "stopped"]


class Failed(_Event, frozen=True):
    title: str
    cause: str
    advice: str
    exit_code: int = 1


Event = Queued | Started | Progress | Stage | Epoch | Notice | Saved | Ended | Failed
