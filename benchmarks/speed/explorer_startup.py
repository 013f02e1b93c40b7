"""How soon the explorer shows something, in a real terminal.

    python -m benchmarks.speed.explorer_startup [REPEATS]

It times the first frame against that of an empty Textual app, and the opening of a run of 100,000 events.
"""

import fcntl
import math
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import psutil

from topotext.engine.presets import resolve
from topotext.engine.records.events import Ended, Epoch, Stage
from topotext.engine.runs.store import create_run
from topotext.engine.splits.assignment import prepare_split

EVENTS = 100_000
EXPLORER = ["-m", "topotext.app.cli.main", "tui"]
EMPTY_APP = [
    "-c",
    "from textual.app import App\n"
    "from textual.widgets import Static\n"
    "class Empty(App):\n"
    "    def compose(self): yield Static('ready')\n"
    "Empty().run()",
]


class Terminal:
    def __init__(self, process: subprocess.Popen, line: int) -> None:
        self._process, self._line = psutil.Process(process.pid), line
        self._since = time.perf_counter(), 0.0

    def press(self, keys: str) -> None:
        self._since = time.perf_counter(), self._cpu()
        os.write(self._line, keys.encode())

    def wait_for(self, words: str) -> tuple[float, float]:
        """Wall and CPU seconds from the launch, or the last key, until the words are drawn."""
        drawn = b""
        while words.encode() not in drawn:
            if not select.select([self._line], [], [], 60)[0]:
                raise TimeoutError(f"{words!r} was never drawn")
            drawn += os.read(self._line, 1 << 16)
        return time.perf_counter() - self._since[0], self._cpu() - self._since[1]

    def drawings(self, words: str, pause: float) -> list[float]:
        """Wall seconds from the last key to each drawing of the words, until there has been none for `pause`."""
        times: list[float] = []
        while (left := self._since[0] + (times[-1] + pause if times else 60) - time.perf_counter()) > 0:
            if select.select([self._line], [], [], left)[0] and words.encode() in os.read(self._line, 1 << 16):
                times.append(time.perf_counter() - self._since[0])
        return times

    def cpu_seconds(self) -> tuple[float, float]:
        """Those of the app so far, and those of its workers."""
        return self._cpu(), sum(sum(child.cpu_times()[:2]) for child in self._process.children())

    def settle(self) -> None:
        """Wait until the app is idle. It is never silent, since a cursor may blink."""
        before = -1.0
        while self._cpu() - before > 0.05:
            before, until = self._cpu(), time.perf_counter() + 1
            while select.select([self._line], [], [], max(0, until - time.perf_counter()))[0]:
                os.read(self._line, 1 << 16)

    def _cpu(self) -> float:
        return sum(self._process.cpu_times()[:2])


@contextmanager
def launched(arguments: list[str]) -> Iterator[Terminal]:
    ours, its = pty.openpty()
    fcntl.ioctl(its, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
    process = subprocess.Popen([sys.executable, *arguments], stdin=its, stdout=its, stderr=its)
    try:
        yield Terminal(process, ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(its)


def write_long_run() -> None:
    settings = resolve({"data": "sample", "shots": 10})
    run = create_run(prepare_split(settings)[1], settings, name="long")
    epochs = []
    for number in range(1, EVENTS + 1):
        loss = 2 * math.exp(-number / 20_000) + 0.1 + 0.05 * math.sin(number)
        branches = {"complex": 0.8 - loss / 4, "transformer": 0.85 - loss / 4}
        epochs.append(Epoch(number, loss, {"label": loss}, loss + 0.2, 0.9 - loss / 4, branches, number))
    events = [Stage("train", EVENTS, 10), *epochs, Ended("stopped")]
    run.events.path.write_bytes(msgspec.json.Encoder().encode_lines(events))


def measure() -> Iterator[tuple[str, tuple[float, float]]]:
    with launched(EMPTY_APP) as terminal:
        yield "empty Textual app", terminal.wait_for("ready")
    with launched(EXPLORER) as terminal:
        yield "explorer, first frame", terminal.wait_for("Catalogue")
        terminal.settle()
        terminal.press("2")
        terminal.settle()
        terminal.press("w")
        terminal.wait_for("long")
        terminal.settle()
        terminal.press("\r")
        yield f"opening {EVENTS:,} events", terminal.wait_for("┤")


def main(repeats: int) -> None:
    times: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"TOPOTEXT_HOME": home, "TERM": "xterm-256color"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled, as Textual is.
        write_long_run()
        list(measure())
        for _ in range(repeats):
            for name, seconds in measure():
                times.setdefault(name, []).append(seconds)
    medians = {
        name: [statistics.median(each) for each in zip(*seconds, strict=True)] for name, seconds in times.items()
    }
    print(f"{f'median of {repeats}':<28}{'wall s':>8}{'CPU s':>8}")
    for name, (wall, cpu) in medians.items():
        print(f"{name:<28}{wall:>8.2f}{cpu:>8.2f}")
    empty, first = medians["empty Textual app"], medians["explorer, first frame"]
    print(f"{'first frame / empty app':<28}{first[0] / empty[0]:>8.2f}{first[1] / empty[1]:>8.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 7)
