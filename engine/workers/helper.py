"""A further device's process in one training: `python -m topotext.engine.workers.helper FOLDER DEVICE`."""

import os
import sys
import threading
from pathlib import Path

from topotext.engine.runs.folder import Run
from topotext.engine.workers.process import load_libraries


def work(run: Run, device: str) -> None:
    load_libraries()
    from topotext.engine.models import registry
    from topotext.engine.models.protocol import SharesTraining, Task
    from topotext.engine.training.team import Team

    team, settings, manifest = Team(device == "cpu"), run.settings(), run.manifest()
    task = Task(manifest.labels, manifest.multi_label)
    model = registry.entry(settings.model).model_class()(settings, task, team.device)
    assert isinstance(model, SharesTraining)
    model.help(team)


def _end_with_the_leader() -> None:
    os.read(sys.stdin.fileno(), 1)  # Returns when the leader's end of the pipe closes, however it died.
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_leader, daemon=True).start()
    work(Run(Path(sys.argv[1])), sys.argv[2])
