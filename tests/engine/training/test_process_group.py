import sys
import time
from contextlib import suppress

import pytest

from topotext.engine.training import distributed
from topotext.engine.training.reporter import Stopped

WORKER = """if True:
    import pathlib, sys
    from topotext.engine.training.distributed import ProcessGroup
    group = ProcessGroup(on_cpu=True)
    while group.broadcast(None):
        pass
    pathlib.Path(sys.argv[1]).touch()
    group.close()
"""


@pytest.mark.system
@pytest.mark.parametrize("stopped", [False, True])
def test_no_process_still_waits_for_work_when_the_group_is_destroyed(tmp_path, monkeypatch, stopped):
    """Under NCCL the first process would wait for it for ever. Gloo does not, so here the test does the waiting."""
    import torch

    destroy, released = torch.distributed.destroy_process_group, tmp_path / "released"

    def destroy_together(group):
        deadline = time.monotonic() + 30
        while not released.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        destroy(group)
        assert released.exists()

    monkeypatch.setattr(torch.distributed, "destroy_process_group", destroy_together)
    command = [sys.executable, "-c", WORKER, str(released)]
    with suppress(Stopped), distributed.process_group(2, "cpu", command) as group:
        group.broadcast("a batch")
        if stopped:
            raise Stopped
    assert released.exists()
