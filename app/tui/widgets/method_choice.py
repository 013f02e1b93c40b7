"""The four ways to train C-SCN, in plain words, each with an estimate of its time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from textual import events
from textual.binding import Binding
from textual.content import Content

from topotext.app.drawing.figures import rough_range
from topotext.app.tui.widgets.fields import Choice
from topotext.engine.settings import Settings

if TYPE_CHECKING:
    from topotext.engine.splits.statistics import Summary


class Method(NamedTuple):
    title: str
    preset: str
    network: str
    explanation: str


METHODS = (
    Method(
        "the default: a kernel method on the complex",
        *("fast", "matching"),
        "Kernel ridge regression compares texts by their words, edges and triangles, and by a frozen encoder's "
        "vectors. No network is trained.",
    ),
    Method(
        "C-SCN's layers and contrast, encoder frozen",
        *("fast", "message-passing"),
        "The paper's message passing and contrastive loss, trained by epochs beside a frozen encoder. Choose it to "
        "watch the layers at work.",
    ),
    Method(
        "tuning a larger encoder on your labels",
        *("accurate", "tuned"),
        "The default on a larger encoder, mixed with a tuned copy of it. It pays with many labels and many mistakes, "
        "and downloads 440 MB.",
    ),
    Method(
        "C-SCN as published, tuning all of BERT",
        *("paper", "message-passing"),
        "The paper's network and settings, for reproducing it. It trains until the validation loss stops falling, and "
        "downloads 440 MB.",
    ),
)


def method_of(settings: Settings) -> Method | None:
    chosen = settings.model, settings.preset, getattr(settings, "network", None)
    return next((method for method in METHODS if ("cscn", method.preset, method.network) == chosen), None)


def estimated_times(summary: "Summary", shots: int | None) -> list[str]:
    from topotext.engine.jobs.time_estimate import SLOWEST, least_seconds, size_of  # It needs numpy.

    seconds = (least_seconds(size_of(summary, shots), method.preset, method.network) for method in METHODS)
    return [f"about {rough_range(least, SLOWEST * least)}" for least in seconds]


class MethodChoice(Choice):
    """One under another. None is chosen while the model and the preset make something else."""

    BINDINGS = [Binding("right,space", "step(1)", "Choose", key_display="←→", tooltip="Step through the ways to train")]

    def __init__(self) -> None:
        super().__init__((), "", "method")
        self.times: Sequence[str] = ()

    @property
    def method(self) -> Method | None:
        return next((method for method in METHODS if method.title == self.value), None)

    def offer(self, choices: Sequence[str], value: str) -> None:
        self.choices, self.value = [method.title for method in METHODS], value
        self.refresh()

    def render(self) -> Content:
        chosen, longest = self.get_visual_style("choice--chosen"), max(map(len, self.choices))
        return Content("\n").join(
            Content.assemble(
                (f"[{title}]", chosen) if title == self.value else f" {title} ",
                " " * (longest - len(title) + 1),
                self.times[index] if self.times else "",
            )
            for index, title in enumerate(self.choices)
        )

    def action_step(self, step: int) -> None:
        if self.method:
            super().action_step(step)
        else:
            self._choose(self.choices[0])

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        self._choose(self.choices[min(event.y, len(self.choices) - 1)])
