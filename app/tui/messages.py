"""What one screen asks of another. Post one from any widget, and the app acts on it."""

from dataclasses import dataclass

from textual.message import Message

from topotext.engine.runs.folder import Run
from topotext.engine.settings import ReadOptions, Settings


@dataclass
class InspectText(Message):
    """Open Inspect. A run becomes the current run, and None leaves that part as it is.

    The app hands a copy to the Inspect screen, whose `on_inspect_text` takes the text.
    """

    text: str | None = None
    run: Run | None = None


@dataclass
class WatchRun(Message):
    """Open Train on this run, which becomes the current run once it has weights."""

    run: Run


@dataclass
class ChooseData(Message):
    """Open Train's form on this data, leaving its other settings as they are."""

    data: str
    options: ReadOptions


@dataclass
class SetUpTraining(Message):
    """Open Train's form with these settings."""

    settings: Settings


@dataclass
class LabelTexts(Message):
    """Open Label on the `data` and `unlabelled` files of these settings, which a training from there will use."""

    settings: Settings
    first: tuple[str, ...] = ()
    """Texts to show before the others, such as a group of unfamiliar ones."""
    sample: bool = False
    """Whether to open the view of the random sample."""


@dataclass
class CountLabels(Message):
    """Open Count on a file. A run becomes the current run."""

    file: str
    run: Run | None = None


@dataclass
class ChooseRun(Message):
    """Make this the run that Inspect, Review and Topics show."""

    run: Run


@dataclass
class ShowError(Message):
    error: BaseException
