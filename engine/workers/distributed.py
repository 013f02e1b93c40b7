"""A further device's process in one training: `python -m topotext.engine.workers.distributed FOLDER DEVICE`."""

import os
import sys
import threading
from pathlib import Path
from typing import BinaryIO

from topotext.engine.processes import loading_libraries, take_standard_input
from topotext.engine.runs.folder import Run


def work(run: Run, device: str) -> None:
    """A model whose `fit` gives work to `Trainer.group` has a `run_worker`, which does a share of it here."""
    with loading_libraries():
        from topotext.engine import registry
        from topotext.engine.training.distributed import ProcessGroup

    group, settings, manifest = ProcessGroup(device == "cpu"), run.settings(), run.manifest()
    model = registry.training_class(settings)(settings, manifest.task(), group.device)
    model.run_worker(group)
    group.close()


def _exit_with_first_process(pipe: BinaryIO) -> None:
    os.read(pipe.fileno(), 1)  # Returns when the first process's end of the pipe closes, however it died.
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_first_process, args=[take_standard_input()], daemon=True).start()
    work(Run(Path(sys.argv[1])), sys.argv[2])
