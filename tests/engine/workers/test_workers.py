"""Real worker processes."""

import asyncio
import signal
import subprocess
import sys
import time
from contextlib import aclosing
from functools import partial

import psutil
import pytest

from topotext.engine.errors import TopotextError
from topotext.engine.files import data_home
from topotext.engine.inference.predictor import Predictor
from topotext.engine.presets import resolve
from topotext.engine.records.events import Queued
from topotext.engine.records.questions import Answer, Question, Ready
from topotext.engine.runs import store
from topotext.engine.runs.history import History
from topotext.engine.workers.client import Inspector
from topotext.engine.workers.launch import follow, resume_training, start_training
from topotext.engine.workers.training import queue_lock


@pytest.mark.system
def test_a_run_waits_its_turn_without_torch_and_survives_being_killed(tickets):
    settings = resolve({"data": str(tickets), "model": "tfidf", "shots": 5})
    data_home().mkdir()
    with queue_lock():
        killed, stopped = start_training(settings), start_training(settings)
        assert [killed.status(), stopped.status()] == ["queued", "queued"]
        queued = killed.events.last()
        assert isinstance(queued, Queued)
        worker = psutil.Process(queued.pid)
        if hasattr(worker, "memory_maps"):
            assert not any("libtorch" in each.path for each in worker.memory_maps())
        worker.kill()
        with pytest.raises(TopotextError, match="runs resume"):
            list(follow(killed))
        stopped.request_stop()
        list(follow(stopped))
    assert [killed.status(), stopped.status()] == ["interrupted", "stopped"]
    resume_training(killed)
    list(follow(killed))
    assert killed.status() == "finished"


@pytest.mark.system
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send ctrl+c to one process")
def test_ctrl_c_keeps_the_best_weights_and_exits_130(tickets):
    arguments = ["train", tickets, "--model", "scn", "--shots", "5", "--set", "word_vectors=scratch"]
    arguments += ["--set", "network=message-passing", "--set", "epochs=2000", "--set", "text_budget=0"]
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job inherits it ignored.
    with subprocess.Popen([sys.executable, "-m", "topotext.app.cli.main", *arguments], preexec_fn=listen) as command:
        while not store.list_runs() and command.poll() is None:
            time.sleep(0.1)
        history = History(store.find_run("latest"))
        while not (history.curves and history.curves[0].epochs) and command.poll() is None:
            time.sleep(0.1)
            history.update()
        command.send_signal(signal.SIGINT)
    assert (command.returncode, history.run.status(), history.run.has_weights) == (130, "stopped", True)


async def test_the_inspector_answers_the_newest_question_and_replaces_a_dead_worker(trained):
    run = trained()
    inspector, received = Inspector(run), []
    inspector.ask(Question("stale"))
    inspector.ask(Question("my parcel is late"))
    async with asyncio.timeout(300), aclosing(inspector.replies()) as replies:
        async for reply in replies:
            received.append(reply)
            if len(received) == 3:
                inspector.worker.process.kill()
            elif len(received) == 7:
                break
    assert [type(reply) for reply in received] == [Ready, Answer, Answer, TopotextError, Ready, Answer, Answer]
    quick, final = received[1].explanation, received[2].explanation
    assert (quick.words[1].effect, final.words[1].effect > 0) == (None, True)
    [here] = Predictor.load(run).classify(["my parcel is late"])
    assert final.prediction.probabilities == pytest.approx(here.probabilities, abs=1e-5)
