"""Questions asked over a screen. Each is a `ModalScreen` of its answer, and takes its words as text, not markup."""

from topotext.app.tui.dialogs.choose import Choose
from topotext.app.tui.dialogs.confirm import Confirm
from topotext.app.tui.dialogs.pick_run import PickRun
from topotext.app.tui.dialogs.prompt import Prompt

__all__ = ["Choose", "Confirm", "PickRun", "Prompt"]
